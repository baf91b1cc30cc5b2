use std::collections::BTreeMap;

use lathe_protocol::{Block, Native, ToolCall, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::wire::{Decoder, Tally, Text};
use crate::{ErrorKind, ProviderError, Reply, Stop};

/// The fields of every kind of event in one struct: a tagged enum would buffer each event before reading it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    index: u64,
    content_block: Option<Native>,
    #[serde(borrow)]
    delta: Delta<'a>,
    message: Option<Value>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    #[serde(borrow)]
    partial_json: Option<Text<'a>>,
    #[serde(borrow)]
    thinking: Option<Text<'a>>,
    signature: Option<String>,
    citation: Option<Value>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
}

#[derive(Default)]
pub struct Draft {
    blocks: BTreeMap<u64, OpenBlock>,
    stop: Option<Stop>,
}

#[derive(Default)]
struct OpenBlock {
    fields: Native,
    /// The text, thinking or arguments so far.
    streamed: String,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        let event: Event<'_> = serde_json::from_str(data)?;
        match &*event.kind {
            "content_block_delta" => {
                let orphan = || ProviderError::transient("the provider sent part of a block that it never began");
                self.blocks.get_mut(&event.index).ok_or_else(orphan)?.extend(event.delta, tally);
            }
            "content_block_start" => {
                let fields = event.content_block.unwrap_or_default();
                let start = |name: &str| fields.get(name).and_then(Value::as_str);
                tally.fresh_text += start("text").unwrap_or_default();
                let streamed = start("text").or(start("thinking")).unwrap_or_default().to_owned();
                self.blocks.insert(event.index, OpenBlock { fields, streamed });
            }
            // Proxies repeat this event. After content, it means that two replies were spliced.
            "message_start" if !self.blocks.is_empty() => {
                return Err(ProviderError::transient("the provider began its reply again in the middle"));
            }
            "message_start" => update_usage(&mut tally.usage, &event.message.unwrap_or_default()["usage"]),
            "message_delta" => {
                update_usage(&mut tally.usage, &event.usage.unwrap_or_default());
                if let Some(reason) = event.delta.stop_reason {
                    self.stop = Some(stop(&reason, event.delta.stop_details.unwrap_or_default())?);
                }
            }
            "message_stop" => tally.ended = true,
            _ => {
                if let Some(error) = event.error {
                    return Err(ProviderError::from_event(&error));
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Tally) -> Option<Reply> {
        Some(Reply { stop: self.stop?, blocks: self.blocks.into_values().map(OpenBlock::close).collect() })
    }
}

impl OpenBlock {
    fn extend(&mut self, delta: Delta<'_>, tally: &mut Tally) {
        if let Some(text) = &delta.text {
            tally.fresh_text += text;
        }
        if let Some(piece) = delta.text.or(delta.partial_json).or(delta.thinking) {
            self.streamed += &piece;
        }
        if let Some(piece) = delta.signature {
            let earlier = self.fields.get("signature").and_then(Value::as_str).unwrap_or_default();
            self.fields.insert("signature".into(), format!("{earlier}{piece}").into());
        }
        if let Some(citation) = delta.citation {
            match self.fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(citation),
                none => *none = vec![citation].into(),
            }
        }
    }

    fn close(self) -> Block {
        let Self { mut fields, streamed } = self;
        let field = |name: &str| fields.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        match field("type").as_str() {
            "text" => {
                let cited = |citations: &Value| citations.as_array().is_some_and(|list| !list.is_empty());
                fields.retain(|name, value| name == "citations" && cited(value));
                Block::Text { text: streamed, native: fields }
            }
            "tool_use" => {
                let whole = || fields.get("input").map(Value::to_string).unwrap_or_default();
                let arguments = if streamed.is_empty() { whole() } else { streamed };
                Block::Call(ToolCall { id: field("id"), name: field("name"), arguments, native: Native::new() })
            }
            "thinking" => {
                fields.insert("thinking".into(), streamed.into());
                Block::Opaque(fields)
            }
            _ => {
                if let Ok(input) = serde_json::from_str(&streamed) {
                    fields.insert("input".into(), input);
                }
                Block::Opaque(fields)
            }
        }
    }
}

fn stop(reason: &str, details: Value) -> Result<Stop, ProviderError> {
    match reason {
        "max_tokens" => Ok(Stop::Length),
        "pause_turn" => Ok(Stop::Paused),
        "refusal" => Ok(Stop::Refused(details["explanation"].as_str().unwrap_or("no reason given").to_owned())),
        "model_context_window_exceeded" => {
            Err(ProviderError::new(ErrorKind::Overflow, "the reply reached the end of the context window"))
        }
        "schema_enforcement_failed" => Err(ProviderError::transient("the provider discarded a malformed reply")),
        _ => Ok(Stop::Complete),
    }
}

/// Counts are running totals, and one that is missing or null keeps its earlier value.
fn update_usage(usage: &mut Usage, counts: &Value) {
    for (count, value) in [
        (&mut usage.uncached, &counts["input_tokens"]),
        (&mut usage.cache_read, &counts["cache_read_input_tokens"]),
        (&mut usage.cache_write, &counts["cache_creation_input_tokens"]),
        (&mut usage.output, &counts["output_tokens"]),
        (&mut usage.web_searches, &counts["server_tool_use"]["web_search_requests"]),
    ] {
        *count = value.as_u64().unwrap_or(*count);
    }
}
