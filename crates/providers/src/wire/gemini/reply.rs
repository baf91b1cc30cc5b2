use lathe_protocol::{Block, Native, ToolCall};
use serde::Deserialize;
use serde_json::Value;

use super::{CONTINUATION, SIGNATURE};
use crate::wire::{Decoder, Tally, usage_from_totals};
use crate::{ErrorKind, ProviderError, Reply, Stop};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Content,
    finish_reason: Option<String>,
    continuation_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Vec<Native>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub struct Draft {
    blocks: Vec<Block>,
    stop: Option<Stop>,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(error) = chunk.error {
            return Err(ProviderError::from_event(&error));
        }
        // Vertex sends this field without counts until the end.
        if let Some(counts) = chunk.usage_metadata.filter(|counts| counts.prompt_token_count > 0) {
            let output = counts.candidates_token_count.saturating_add(counts.thoughts_token_count);
            tally.usage = usage_from_totals(counts.prompt_token_count, counts.cached_content_token_count, 0, output);
        }
        if let Some(reason) = chunk.prompt_feedback["blockReason"].as_str() {
            self.stop = Some(Stop::Refused(format!("the provider blocked the request ({reason})")));
        }
        let Some(candidate) = chunk.candidates.into_iter().next() else { return Ok(()) };
        candidate.content.parts.into_iter().for_each(|part| self.extend(part, tally));
        self.stop = Some(match (candidate.finish_reason.as_deref(), candidate.continuation_token) {
            (None | Some("FINISH_REASON_UNSPECIFIED"), _) => return Ok(()),
            (Some("STOP"), _) => Stop::Complete,
            (Some("CONTINUATION"), Some(token)) => {
                self.blocks.push(Block::Opaque(Native::from_iter([(CONTINUATION.into(), token.into())])));
                Stop::Paused
            }
            (Some("MAX_TOKENS" | "CONTINUATION"), _) => Stop::Length,
            (Some("MISSING_THOUGHT_SIGNATURE"), _) => {
                return Err(ProviderError::new(
                    ErrorKind::ReasoningRejected,
                    "the provider misses a thought signature",
                ));
            }
            (
                Some(
                    reason @ ("MALFORMED_FUNCTION_CALL"
                    | "MALFORMED_RESPONSE"
                    | "UNEXPECTED_TOOL_CALL"
                    | "TOO_MANY_TOOL_CALLS"
                    | "OTHER"),
                ),
                _,
            ) => {
                return Err(ProviderError::transient(format!("the provider ended its reply with `{reason}`")));
            }
            (Some(reason), _) => Stop::Refused(format!("the provider stopped the reply ({reason})")),
        });
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Tally) -> Option<Reply> {
        Some(Reply { stop: self.stop?, blocks: self.blocks })
    }
}

impl Draft {
    fn extend(&mut self, part: Native, tally: &mut Tally) {
        let signed = Native::from_iter(part.get(SIGNATURE).map(|signature| (SIGNATURE.into(), signature.clone())));
        let is_thought = part.get("thought").is_some_and(|thought| *thought == true);
        match (part.get("functionCall"), part.get("text").and_then(Value::as_str)) {
            (Some(call), _) => {
                let [id, name] = ["id", "name"].map(|field| call[field].as_str().unwrap_or_default().to_owned());
                let arguments = if call["args"].is_null() { "{}".into() } else { call["args"].to_string() };
                self.blocks.push(Block::Call(ToolCall { id, name, arguments, native: signed }));
            }
            (None, Some(piece)) if !is_thought => {
                tally.fresh_text += piece;
                match self.blocks.last_mut() {
                    Some(Block::Text { text, native }) if native.is_empty() || signed.is_empty() => {
                        *text += piece;
                        native.extend(signed);
                    }
                    _ if piece.is_empty() && signed.is_empty() => {}
                    _ => self.blocks.push(Block::Text { text: piece.into(), native: signed }),
                }
            }
            _ if !signed.is_empty() => self.blocks.push(Block::Opaque(part)),
            _ => {}
        }
    }
}
