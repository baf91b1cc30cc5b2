use lathe_protocol::{Block, Native, ToolCall, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::wire::{Decoder, Tally, Text, usage_from_totals};
use crate::{ProviderError, Reply, Stop};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    /// Not a string in every kind of event.
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    item: Option<Value>,
    response: Option<Value>,
    error: Option<Value>,
}

/// Deltas are only for show. The reply is made of the finished items.
#[derive(Default)]
pub struct Draft {
    items: Vec<Value>,
    stop: Option<Stop>,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        let event: Event<'_> = serde_json::from_str(data)?;
        match (&*event.kind, event.delta) {
            ("response.output_text.delta" | "response.refusal.delta", Some(delta)) => {
                tally.fresh_text += &serde_json::from_str::<Text<'_>>(delta.get())?;
            }
            ("response.output_item.done", _) => self.items.extend(event.item),
            ("response.completed" | "response.done" | "response.incomplete" | "response.failed", _) => {
                let response = event.response.unwrap_or_default();
                tally.usage = usage(&response);
                if &*event.kind == "response.failed" {
                    return Err(ProviderError::from_event(&response["error"]));
                }
                self.complete(&response);
                tally.ended = true;
            }
            (kind, _) if kind == "error" || event.error.is_some() => {
                return Err(ProviderError::from_event(&event.error.map_or_else(|| serde_json::from_str(data), Ok)?));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Tally) -> Option<Reply> {
        let mut blocks: Vec<_> = self.items.into_iter().filter_map(block).collect();
        // The provider refuses reasoning that comes back without the item that followed it.
        while matches!(blocks.last(), Some(Block::Opaque(item)) if item.get("type") == Some(&"reasoning".into())) {
            blocks.pop();
        }
        Some(Reply { blocks, stop: self.stop? })
    }
}

impl Draft {
    fn complete(&mut self, response: &Value) {
        let output = response["output"].as_array().map_or(&[][..], Vec::as_slice);
        // The final list can be empty, or be the only place with an item or with its encrypted reasoning.
        if output.len() > self.items.len() {
            self.items = output.to_vec();
        }
        for item in self.items.iter_mut().filter(|item| item["type"] == "reasoning") {
            if let (true, Some(whole)) =
                (item["encrypted_content"].is_null(), output.iter().find(|whole| whole["id"] == item["id"]))
            {
                *item = whole.clone();
            }
        }
        let refusal = self.items.iter().flat_map(parts).find_map(|part| part["refusal"].as_str());
        self.stop = Some(match (response["incomplete_details"]["reason"].as_str(), refusal) {
            (Some("max_output_tokens"), _) => Stop::Length,
            (Some(reason), _) | (None, Some(reason)) => Stop::Refused(reason.to_owned()),
            (None, None) if response["status"] == "incomplete" => Stop::Length,
            (None, None) => Stop::Complete,
        });
    }
}

fn parts(item: &Value) -> impl Iterator<Item = &Value> {
    item["content"].as_array().into_iter().flatten()
}

fn block(item: Value) -> Option<Block> {
    let field = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
    let keep = |names: &[&str]| -> Native {
        names
            .iter()
            .filter(|name| !item[**name].is_null())
            .map(|name| (name.to_string(), item[*name].clone()))
            .collect()
    };
    let call = |name, arguments, native| Some(Block::Call(ToolCall { id: field("call_id"), name, arguments, native }));
    match item["type"].as_str()? {
        "message" => {
            let text = parts(&item).filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect();
            Some(Block::Text { text, native: keep(&["id", "phase", "status"]) })
        }
        "function_call" => call(field("name"), field("arguments"), keep(&["id"])),
        // These two go back as function calls, where their item ids would be refused.
        "custom_tool_call" => call(field("name"), json!({"input": field("input")}).to_string(), Native::new()),
        "apply_patch_call" => {
            call("apply_patch".into(), json!({"input": patch(&item["operation"])}).to_string(), Native::new())
        }
        _ => item.as_object().cloned().map(Block::Opaque),
    }
}

/// An operation of the provider's own patch tool, as the patch that lathe's takes.
fn patch(operation: &Value) -> String {
    let field = |name: &str| operation[name].as_str().unwrap_or_default();
    let verb = match field("type") {
        "create_file" => "Add",
        "delete_file" => "Delete",
        _ => "Update",
    };
    let lines: String = field("diff").lines().flat_map(|line| [line, "\n"]).collect();
    format!("*** Begin Patch\n*** {verb} File: {}\n{lines}*** End Patch\n", field("path"))
}

fn usage(response: &Value) -> Usage {
    let count = |pointer: &str| response.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let tokens = usage_from_totals(
        count("/usage/input_tokens"),
        count("/usage/input_tokens_details/cached_tokens"),
        count("/usage/input_tokens_details/cache_write_tokens"),
        count("/usage/output_tokens"),
    );
    Usage { web_searches: count("/tool_usage/web_search/num_requests"), ..tokens }
}
