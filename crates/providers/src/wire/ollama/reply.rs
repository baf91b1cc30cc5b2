use lathe_protocol::{Block, Native, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire::{Decoder, Tally, usage_from_totals};
use crate::{ProviderError, Reply, Stop};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    message: Delta,
    done: bool,
    done_reason: String,
    prompt_eval_count: u64,
    eval_count: u64,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: String,
    thinking: String,
    /// Each arrives whole.
    tool_calls: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct Draft {
    text: String,
    thinking: String,
    calls: Vec<Block>,
    stop: Option<Stop>,
}

impl Decoder for Draft {
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError> {
        let line: Line = serde_json::from_str(data)?;
        if let Some(error) = line.error {
            return Err(ProviderError::from_event(&json!({"error": error})));
        }
        self.text += &line.message.content;
        self.thinking += &line.message.thinking;
        tally.fresh_text += &line.message.content;
        for call in line.message.tool_calls.into_iter().flatten() {
            let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
            let arguments = Some(&call["function"]["arguments"]).filter(|arguments| !arguments.is_null());
            let (id, name, arguments) =
                (text(&call["id"]), text(&call["function"]["name"]), arguments.map(Value::to_string));
            self.calls.push(Block::Call(ToolCall {
                id,
                name,
                arguments: arguments.unwrap_or_default(),
                native: Native::new(),
            }));
        }
        if line.done {
            tally.usage = usage_from_totals(line.prompt_eval_count, 0, 0, line.eval_count);
            tally.ended = true;
            self.stop = Some(if line.done_reason == "length" { Stop::Length } else { Stop::Complete });
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Tally) -> Option<Reply> {
        let thinking = (!self.thinking.is_empty())
            .then_some(Block::Opaque(Native::from_iter([("thinking".into(), self.thinking.into())])));
        let text = (!self.text.is_empty()).then_some(Block::text(self.text));
        Some(Reply { blocks: thinking.into_iter().chain(text).chain(self.calls).collect(), stop: self.stop? })
    }
}
