use lathe_protocol::{Block, Native, ToolCall, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::THINKING_PARTS;
use crate::wire::{Decoder, Tally, usage_from_totals};
use crate::{ProviderError, Reply, Stop};

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
    /// Kimi reports it here.
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    /// Text, or at Mistral a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    /// Holds Gemini's thought signature.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// A piece of JSON text, or from some servers the whole object.
    arguments: Option<Value>,
}

#[derive(Default)]
pub struct Draft {
    text: String,
    refusal: String,
    /// By the name that it came under, which is the name that it goes back under.
    reasoning: Native,
    calls: Vec<(Option<u64>, ToolCall)>,
    stop: Option<Stop>,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        if data == "[DONE]" {
            tally.ended = true;
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(error) = chunk.error {
            return Err(ProviderError::from_event(&error));
        }
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            tally.usage = usage(&counts);
            // With the user's own key at the maker, OpenRouter's cost is only its fee.
            let upstream =
                counts["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| counts["is_byok"] == true);
            tally.billed_usd =
                counts["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0)).filter(|cost| *cost >= 0.0);
        }
        let Some(choice) = choice else { return Ok(()) };
        if let Some(delta) = choice.delta {
            self.extend(delta, tally);
        }
        self.stop = match choice.finish_reason.as_deref() {
            None | Some("") => return Ok(()),
            Some("length" | "model_length") => Some(Stop::Length),
            Some("content_filter") => Some(Stop::Refused("the provider's content filter stopped the reply".into())),
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(ProviderError::transient(format!("the provider ended its reply with `{reason}`")));
            }
            Some(_) => Some(Stop::Complete),
        };
        Ok(())
    }

    fn finish(self: Box<Self>, tally: &Tally) -> Option<Reply> {
        // Some servers give no finish reason. Their closing event counts unless a call is visibly unfinished.
        let is_whole = |call: &ToolCall| !call.arguments.is_empty() && call.parse_arguments().is_ok();
        let closed = || tally.ended && self.calls.iter().all(|(_, call)| is_whole(call));
        let stop = self.stop.clone().or_else(|| closed().then_some(Stop::Complete))?;
        let stop = if self.refusal.is_empty() { stop } else { Stop::Refused(self.refusal) };
        let reasoning = (!self.reasoning.is_empty()).then_some(Block::Opaque(self.reasoning));
        let text = (!self.text.is_empty()).then_some(Block::text(self.text));
        let calls = self.calls.into_iter().map(|(_, call)| Block::Call(call));
        Some(Reply { blocks: reasoning.into_iter().chain(text).chain(calls).collect(), stop })
    }
}

impl Draft {
    fn extend(&mut self, delta: Delta, tally: &mut Tally) {
        let shown = self.text.len();
        match delta.content {
            Some(Value::String(text)) => self.text += &text,
            Some(Value::Array(parts)) => parts.iter().for_each(|part| self.extend_by_part(part)),
            _ => {}
        }
        tally.fresh_text += &self.text[shown..];
        self.refusal.extend(delta.refusal);
        for (name, piece) in [
            ("reasoning_content", delta.reasoning_content),
            ("reasoning", delta.reasoning),
            ("reasoning_text", delta.reasoning_text),
        ] {
            if let Some(piece) = piece {
                append(&mut self.reasoning, name, &piece);
            }
        }
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.extend_details(detail));
        delta.tool_calls.into_iter().flatten().for_each(|call| self.extend_call(call));
    }

    fn extend_by_part(&mut self, part: &Value) {
        self.text += part["text"].as_str().unwrap_or_default();
        for thought in part["thinking"].as_array().into_iter().flatten() {
            append(&mut self.reasoning, THINKING_PARTS, thought["text"].as_str().unwrap_or_default());
        }
    }

    /// OpenRouter streams one entry in pieces, and a signature covers the whole of its text.
    fn extend_details(&mut self, detail: Value) {
        let Value::Array(details) = self.reasoning.entry("reasoning_details").or_insert(Value::Array(Vec::new()))
        else {
            return;
        };
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"] && last["index"] == detail["index"] && detail["data"].is_null()
        };
        match (details.last_mut().filter(continues).and_then(Value::as_object_mut), detail.as_object()) {
            (Some(last), Some(fields)) => {
                for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    match (name.as_str(), value.as_str()) {
                        ("text" | "summary", Some(piece)) => append(last, name, piece),
                        _ => drop(last.insert(name.clone(), value.clone())),
                    }
                }
            }
            _ => details.push(detail),
        }
    }

    /// Servers reuse an index for several calls, or send none, or no ids, so no one field tells calls apart.
    fn extend_call(&mut self, delta: CallDelta) {
        let id = delta.id.filter(|id| !id.is_empty());
        let function = delta.function.unwrap_or_default();
        let name = function.name.filter(|name| !name.is_empty());
        let same_index = |index: Option<u64>| delta.index.is_none() || index == delta.index;
        let open = self
            .calls
            .iter()
            .rposition(|(index, call)| same_index(*index) && id.as_ref().is_none_or(|id| *id == call.id));
        // A piece with no name continues a call, whatever its id. A name after whole arguments starts another.
        let open = match (&name, open) {
            (None, None) => self.calls.iter().rposition(|(index, _)| same_index(*index)),
            (Some(_), Some(at)) if id.is_none() && is_complete(&self.calls[at].1.arguments) => None,
            (_, open) => open,
        };
        let at = open.unwrap_or_else(|| {
            self.calls.push((delta.index, ToolCall { id: id.unwrap_or_default(), ..ToolCall::default() }));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at].1;
        if let Some(name) = name {
            call.name = name;
        }
        match function.arguments {
            Some(Value::String(piece)) => call.arguments += &piece,
            Some(whole) => call.arguments = whole.to_string(),
            None => {}
        }
        call.native.extend(delta.extra_content.map(|extra| ("extra_content".to_owned(), extra)));
    }
}

fn is_complete(arguments: &str) -> bool {
    arguments.ends_with('}') && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
}

fn append(fields: &mut Native, name: &str, piece: &str) {
    match fields.get_mut(name) {
        Some(Value::String(text)) => *text += piece,
        _ => drop(fields.insert(name.to_owned(), piece.into())),
    }
}

fn usage(counts: &Value) -> Usage {
    let count = |pointers: &[&str]| pointers.iter().find_map(|at| counts.pointer(at)?.as_u64()).unwrap_or(0);
    usage_from_totals(
        count(&["/prompt_tokens"]),
        count(&["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"]),
        count(&["/prompt_tokens_details/cache_write_tokens"]),
        count(&["/completion_tokens"]),
    )
}
