//! From a response's bytes to a reply. How the bytes are split into chunks makes no difference.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use sse_stream::SseByteStream;

use crate::wire::{Format, Tally};
use crate::{ErrorKind, ProviderError, Reply, aws};

/// Several times the longest reply that any model can give, with the framing of one event for each token.
const MAX_RESPONSE_BYTES: usize = 256 << 20;
/// How long to wait, after the last event, for the end of the body that lets the connection be used again.
const BODY_END_WAIT: Duration = Duration::from_millis(100);

pub async fn decode(
    format: Format,
    bytes: impl Stream<Item = Result<Bytes, ProviderError>>,
    tally: &mut Tally,
    mut on_text: impl FnMut(String),
) -> Result<Reply, ProviderError> {
    let mut received = 0;
    let bounded = bytes.map(move |chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len);
        let too_long = || ProviderError::new(ErrorKind::Permanent, "the provider's reply is longer than 256 MiB");
        if received > MAX_RESPONSE_BYTES { Err(too_long()) } else { chunk }
    });
    let mut events = pin!(match format {
        Format::Bedrock => aws::events(bounded).left_stream().left_stream(),
        Format::Ollama => lines(bounded).right_stream().left_stream(),
        _ => {
            // Some servers leave out the blank line after the last event.
            let events = SseByteStream::new(bounded.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])));
            events.map(|event| event.map(|event| event.data.unwrap_or_default()).map_err(stream_error)).right_stream()
        }
    });
    let mut flush = |tally: &mut Tally| {
        if !tally.fresh_text.is_empty() {
            on_text(std::mem::take(&mut tally.fresh_text));
        }
    };
    let mut decoder = format.decoder();
    let mut broken = None;
    while !tally.ended {
        // Deltas that arrived together are passed on as one.
        let next = match events.next().now_or_never() {
            Some(next) => next,
            None => {
                flush(tally);
                events.next().await
            }
        };
        match next {
            Some(Ok(data)) if data.trim().is_empty() => {}
            Some(Ok(data)) => decoder.feed(data.trim(), tally)?,
            Some(Err(error)) => broken = Some(error),
            None => break,
        }
    }
    flush(tally);
    if tally.ended {
        let _ = tokio::time::timeout(BODY_END_WAIT, async { while events.next().await.is_some() {} }).await;
    }
    let cut = || ProviderError::transient("the provider's reply ended before it was complete");
    decoder.finish(tally).ok_or_else(|| broken.unwrap_or_else(cut))
}

fn lines(
    chunks: impl Stream<Item = Result<Bytes, ProviderError>>,
) -> impl Stream<Item = Result<String, ProviderError>> {
    let mut pending = Vec::new();
    chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n"))])).flat_map(move |chunk| {
        let split = |chunk: Bytes| {
            let whole = chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| pending.len() + at + 1);
            pending.extend_from_slice(&chunk);
            String::from_utf8_lossy(pending.drain(..whole).as_slice()).lines().map(|line| Ok(line.to_owned())).collect()
        };
        stream::iter(chunk.map_or_else(|error| vec![Err(error)], split))
    })
}

fn stream_error(error: sse_stream::Error) -> ProviderError {
    match &error {
        sse_stream::Error::Body(cause) => cause.downcast_ref::<ProviderError>().cloned(),
        _ => None,
    }
    .unwrap_or_else(|| ProviderError::transient(format!("the provider's reply cannot be read: {error}")))
}

#[cfg(test)]
mod tests;
