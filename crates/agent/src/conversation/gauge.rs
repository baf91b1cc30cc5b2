//! How large the next request will be: the provider's last count, and an estimate for what has come since.

use lathe_protocol::{Block, Message, ModelCall, Native, Part, Prefix, PrefixReason, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Code and logs, in the usual tokenizers.
const USUAL_TOKENS_PER_BYTE: f64 = 0.3;
/// A provider that counts fewer has cut the request, or counts only a part.
const FEWEST_TOKENS_PER_BYTE: f64 = 0.2;
/// As text that costs about what an image does.
const IMAGE_BYTES: usize = 5000;
/// For roles, ids and tags.
const FRAME_BYTES: usize = 40;

#[derive(Default, Serialize, Deserialize)]
pub struct Gauge {
    /// Of the system prompt and the tools.
    pub prefix_bytes: usize,
    pub message_bytes: usize,
    /// The tokens of the last request under this prefix, with its bytes.
    counted: Option<(u64, usize)>,
    /// Thousandths of a token for a byte, as last seen.
    density: u64,
    /// The size of the conversation at the last reply, as the provider counted it.
    pub billed_tokens: u64,
    /// The window of the last call.
    pub window: Option<u64>,
    /// What an overflow has shown of this model's window.
    pub learned_window: Option<u64>,
    is_window_guessed: bool,
    is_just_compacted: bool,
    /// Compactions in a row after which the provider still counted a full window.
    pub futile_compactions: u32,
}

/// Above this the window counts as full. The rest is for the reply, and for the error of the estimate.
pub fn full_at(window: u64) -> u64 {
    window / 5 * 4
}

impl Gauge {
    pub fn bytes(&self) -> usize {
        self.prefix_bytes + self.message_bytes
    }

    pub fn tokens(&self) -> u64 {
        let Some((tokens, bytes)) = self.counted else { return self.to_tokens(self.bytes()) };
        let estimate = tokens.saturating_add(self.to_tokens(self.bytes().saturating_sub(bytes)));
        estimate.max((self.bytes() as f64 * FEWEST_TOKENS_PER_BYTE) as u64)
    }

    fn tokens_per_byte(&self) -> f64 {
        (self.density as f64 / 1000.0).clamp(USUAL_TOKENS_PER_BYTE, 1.0)
    }

    pub fn to_tokens(&self, bytes: usize) -> u64 {
        (bytes as f64 * self.tokens_per_byte()) as u64
    }

    pub fn to_bytes(&self, tokens: u64) -> usize {
        (tokens as f64 / self.tokens_per_byte()) as usize
    }

    /// A guess may rest on a passing fault, so it holds for one turn only.
    pub(super) fn note_turn(&mut self) {
        (self.futile_compactions, self.learned_window) = (0, self.learned_window.filter(|_| !self.is_window_guessed));
    }

    pub(super) fn note_call(&mut self, call: &ModelCall) {
        if call.error.is_some() {
            if call.window.is_some() {
                (self.learned_window, self.is_window_guessed) = (call.window, call.is_window_guessed);
            }
            return;
        }
        let tokens = call.usage.prompt();
        (self.billed_tokens, self.window) = (call.usage.total(), call.window);
        self.counted = (tokens > 0).then_some((tokens, self.bytes()));
        self.density = tokens.saturating_mul(1000) / self.bytes().max(1) as u64;
        if std::mem::take(&mut self.is_just_compacted) {
            let is_still_full = call.window.is_some_and(|window| tokens > full_at(window));
            self.futile_compactions = if is_still_full { self.futile_compactions + 1 } else { 0 };
        }
    }

    pub(super) fn note_prefix(&mut self, reason: PrefixReason, prefix: &Prefix, message_bytes: usize) {
        if reason == PrefixReason::ModelChanged {
            (self.density, self.window, self.learned_window) = (0, None, None);
        }
        self.prefix_bytes =
            prefix.briefs.iter().map(|brief| brief.text.len()).sum::<usize>() + tool_bytes(&prefix.tools);
        (self.message_bytes, self.counted) = (message_bytes, None);
        self.is_just_compacted |= reason == PrefixReason::Compacted;
    }
}

pub fn tool_bytes(tools: &[ToolSpec]) -> usize {
    tools.iter().map(|tool| FRAME_BYTES + tool.description.len() + tool.parameters.to_string().len()).sum()
}

pub fn message_bytes(message: &Message) -> usize {
    let part = |part: &Part| part.as_text().map_or(IMAGE_BYTES, str::len);
    FRAME_BYTES
        + match message {
            Message::User(parts) => parts.iter().map(part).sum(),
            Message::Note(text) => text.len(),
            Message::Assistant(blocks) => blocks.iter().map(block_bytes).sum(),
            Message::ToolResult(result) => result.text.len() + result.image.as_ref().map_or(0, |_| IMAGE_BYTES),
            Message::ToolsAdded(specs) => tool_bytes(specs),
        }
}

pub fn block_bytes(block: &Block) -> usize {
    // Signed and encrypted reasoning is longer than the tokens that it stands for.
    let reasoning = |fields: &Native| fields.values().map(string_bytes).sum::<usize>() / 2;
    match block {
        Block::Text { text, .. } => text.len(),
        Block::Call(call) => FRAME_BYTES + call.arguments.len(),
        Block::Opaque(fields) => reasoning(fields),
    }
}

fn string_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(string_bytes).sum(),
        Value::Object(fields) => fields.values().map(string_bytes).sum(),
        _ => 0,
    }
}
