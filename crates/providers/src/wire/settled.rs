//! Encoding only the new end of a long conversation, so that a step does not cost more for each one before it.
//!
//! In every format the messages are the body's last field, and a run of them that begins with a call, after a result,
//! encodes the same by itself as within the whole.

use lathe_protocol::Message;

use crate::Request;

const END: &[u8] = b"]}";
/// Cache markers move along the last of these.
const UNSETTLED_REPLIES: usize = 3;

#[derive(Default)]
pub struct Settled {
    prefix: Option<u64>,
    /// A body with no messages, without its end.
    stem: Vec<u8>,
    /// The stem and the first `messages`.
    bytes: Vec<u8>,
    messages: usize,
}

impl Settled {
    /// The same as `encode(request)`.
    pub fn encode(&mut self, request: &Request<'_>, encode: impl Fn(&Request<'_>) -> Vec<u8>) -> Vec<u8> {
        let body = self.spliced(request, &encode).unwrap_or_else(|| encode(request));
        debug_assert!(body == encode(request));
        body
    }

    fn spliced(&mut self, request: &Request<'_>, encode: impl Fn(&Request<'_>) -> Vec<u8>) -> Option<Vec<u8>> {
        let messages = request.messages;
        let is_a_seam = |place: &usize| {
            let has_call =
                messages[*place].as_reply().is_some_and(|reply| reply.iter().any(|block| block.as_call().is_some()));
            has_call && matches!(messages[place - 1], Message::ToolResult(_))
        };
        let seam =
            (1..messages.len()).rev().filter(is_a_seam).nth(UNSETTLED_REPLIES).filter(|_| request.prefix.is_some())?;
        let stem = encode(&Request { messages: &[], ..*request }).strip_suffix(END)?.to_vec();
        if self.prefix != request.prefix || self.stem != stem || self.messages > seam {
            *self = Self { prefix: request.prefix, bytes: stem.clone(), stem, messages: 0 };
        }
        let more = encode(&Request { messages: &messages[self.messages..seam], is_settled: true, ..*request });
        let more = more.strip_prefix(&*self.stem)?.strip_suffix(END)?;
        let comma = comma_between(&self.bytes, more);
        self.bytes.extend(comma.iter().chain(more));
        self.messages = seam;

        let last = encode(&Request { messages: &messages[seam..], ..*request });
        let last = last.strip_prefix(&*self.stem)?;
        Some([&self.bytes, comma_between(&self.bytes, last), last].concat())
    }
}

/// Where the system prompt is the list's first item, each run brings its own comma.
fn comma_between(before: &[u8], after: &[u8]) -> &'static [u8] {
    if before.ends_with(b"[") || !after.starts_with(b"{") { b"" } else { b"," }
}
