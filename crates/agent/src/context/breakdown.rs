//! What fills the window.

use std::collections::BTreeMap;

use lathe_protocol::{Block, Message};

use crate::Conversation;
use crate::conversation::{Form, block_bytes, tool_bytes};

pub struct Breakdown {
    pub model: String,
    pub tokens: u64,
    /// That of the last call.
    pub window: Option<u64>,
    pub masked_results: usize,
    pub compactions: u32,
    /// The largest first. Their tokens are the whole, shared out by their bytes.
    pub parts: Vec<(String, u64)>,
}

impl Conversation {
    pub fn breakdown(&self) -> Breakdown {
        let (mut parts, prefix) = (BTreeMap::<String, usize>::new(), self.prefix.clone().unwrap_or_default());
        let mut add = |name: &str, bytes| *parts.entry(name.to_owned()).or_default() += bytes;
        for brief in &prefix.briefs {
            add(
                &if brief.topic.contains('/') { brief.topic.clone() } else { "system prompt".into() },
                brief.text.len(),
            );
        }
        add("tool definitions", tool_bytes(&prefix.tools));
        for (place, (message, entry)) in self.messages.iter().zip(&self.entries).enumerate() {
            match message {
                Message::User(_) => {
                    let checkpoint = self.checkpoint().filter(|_| place == 0).map_or(0, str::len);
                    add("checkpoint", checkpoint);
                    add("your messages", entry.bytes - checkpoint);
                }
                Message::Note(_) => add("lathe's notes", entry.bytes),
                Message::ToolsAdded(_) => add("tool definitions", entry.bytes),
                Message::ToolResult(_) if entry.form == Form::Masked => add("masked results", entry.bytes),
                Message::ToolResult(result) => {
                    add(
                        &format!(
                            "results of {}",
                            self.call_for(place, &result.call_id).map_or("tools", |call| &call.name)
                        ),
                        entry.bytes,
                    );
                }
                Message::Assistant(blocks) => blocks.iter().for_each(|block| {
                    let name = match block {
                        Block::Text { .. } => "the model's words",
                        Block::Call(_) => "the model's calls",
                        Block::Opaque(_) => "the model's reasoning",
                    };
                    add(name, block_bytes(block));
                }),
            }
        }
        let (tokens, all_bytes) = (self.gauge.tokens(), parts.values().sum::<usize>().max(1));
        let share = |bytes: usize| (tokens as f64 * bytes as f64 / all_bytes as f64).round() as u64;
        let mut parts: Vec<_> =
            parts.into_iter().filter(|(_, bytes)| *bytes > 0).map(|(name, bytes)| (name, share(bytes))).collect();
        parts.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        let masked_results = self.entries.iter().filter(|entry| entry.form == Form::Masked).count();
        Breakdown {
            model: prefix.model,
            tokens,
            window: self.gauge.window,
            masked_results,
            compactions: self.memory.compactions,
            parts,
        }
    }
}
