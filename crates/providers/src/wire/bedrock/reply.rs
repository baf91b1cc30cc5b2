use std::collections::BTreeMap;

use lathe_protocol::{Block, Native, ToolCall, Usage};
use serde_json::{Value, json};

use crate::wire::{Decoder, Tally};
use crate::{ErrorKind, ProviderError, Reply, Stop};

#[derive(Default)]
pub struct Draft {
    pieces: BTreeMap<u64, Piece>,
    /// An error waits for the usage, since that call is billed too.
    stop: Option<Result<Stop, ProviderError>>,
    has_usage: bool,
}

/// One block. Only a call is announced, so the deltas say what the others are.
#[derive(Default)]
struct Piece {
    text: String,
    call: Option<ToolCall>,
    thought: String,
    signature: String,
    redacted: String,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        let event: Native = serde_json::from_str(data)?;
        let Some((kind, fields)) = event.iter().next() else { return Ok(()) };
        let text = |pointer: &str| fields.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let index = fields["contentBlockIndex"].as_u64().unwrap_or(0);
        match kind.as_str() {
            "contentBlockStart" if fields["start"]["toolUse"].is_object() => {
                let (id, name) = (text("/start/toolUse/toolUseId").into(), text("/start/toolUse/name").into());
                self.pieces.entry(index).or_default().call = Some(ToolCall { id, name, ..ToolCall::default() });
            }
            "contentBlockDelta" => {
                let piece = self.pieces.entry(index).or_default();
                piece.text += text("/delta/text");
                tally.fresh_text += text("/delta/text");
                piece.thought += text("/delta/reasoningContent/text");
                piece.signature += text("/delta/reasoningContent/signature");
                piece.redacted += text("/delta/reasoningContent/redactedContent");
                piece.call.iter_mut().for_each(|call| call.arguments += text("/delta/toolUse/input"));
            }
            "messageStop" => self.stop = Some(stop(text("/stopReason"))),
            "metadata" => {
                let [uncached, cache_read, cache_write, output] =
                    ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens"]
                        .map(|name| fields["usage"][name].as_u64().unwrap_or(0));
                (tally.usage, self.has_usage) =
                    (Usage { uncached, cache_read, cache_write, output, web_searches: 0 }, true);
            }
            kind if kind.ends_with("Exception") || kind.ends_with("Error") => {
                return Err(ProviderError::from_event(
                    &json!({"type": kind, "message": format!("{kind}: {}", text("/message"))}),
                ));
            }
            _ => {}
        }
        // These two come in either order.
        tally.ended = self.has_usage && self.stop.is_some();
        self.stop.clone().filter(|_| tally.ended).transpose().map(drop)
    }

    fn finish(self: Box<Self>, _: &Tally) -> Option<Reply> {
        Some(Reply {
            stop: self.stop?.ok()?,
            blocks: self.pieces.into_values().filter_map(Piece::into_block).collect(),
        })
    }
}

impl Piece {
    fn into_block(self) -> Option<Block> {
        let reasoning = match (self.redacted.is_empty(), self.signature.is_empty(), self.thought.is_empty()) {
            (false, ..) => json!({"redactedContent": self.redacted}),
            (_, false, _) => json!({"reasoningText": {"text": self.thought, "signature": self.signature}}),
            (_, _, false) => json!({"reasoningText": {"text": self.thought}}),
            _ => return self.call.map(Block::Call).or_else(|| (!self.text.is_empty()).then(|| Block::text(self.text))),
        };
        Some(Block::Opaque(Native::from_iter([("reasoningContent".into(), reasoning)])))
    }
}

fn stop(reason: &str) -> Result<Stop, ProviderError> {
    match reason {
        "max_tokens" => Ok(Stop::Length),
        "guardrail_intervened" | "content_filtered" | "refusal" => {
            Ok(Stop::Refused(format!("the provider stopped the reply ({reason})")))
        }
        "model_context_window_exceeded" => {
            Err(ProviderError::new(ErrorKind::Overflow, "the reply filled the model's window"))
        }
        _ if reason.starts_with("malformed") => {
            Err(ProviderError::transient(format!("the provider ended its reply with `{reason}`")))
        }
        _ => Ok(Stop::Complete),
    }
}
