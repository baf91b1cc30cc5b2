//! The only place where anything that has been sent is changed. Each change ends in [`Conversation::start_prefix`].

use std::collections::HashSet;

use lathe_protocol::{
    Block, Checkpoint, Masking, Message, Part, Prefix, PrefixReason, ToolCall, ToolResult, clip, note_text, record_path,
};
use serde_json::json;

use super::{Conversation, Entry, Form, message_bytes};

const IMAGE_GONE: &str = "[An image was here. The provider would not take it, so it cannot be shown.]";
/// A shorter result costs little more than the words that would stand for it.
const SHORTEST_MASKED_BYTES: usize = 400;

impl Conversation {
    pub(super) fn change_prefix(&mut self, reason: PrefixReason, prefix: Prefix) {
        for message in self.messages.iter_mut().filter(|_| reason == PrefixReason::ImageRejected) {
            match message {
                Message::User(parts) => {
                    let images = parts.iter_mut().filter(|part| matches!(part, Part::Image(_)));
                    images.for_each(|part| *part = Part::Text(IMAGE_GONE.into()));
                }
                Message::ToolResult(result) if result.image.is_some() => {
                    (result.image, result.text) = (None, IMAGE_GONE.into())
                }
                _ => {}
            }
        }
        let untold: Vec<_> = prefix.briefs.iter().filter(|brief| !self.has_told(&brief.topic)).cloned().collect();
        self.told.extend(untold);
        self.start_prefix(reason, prefix);
    }

    /// The places of the results before `recent` that masking would replace. One that a recent result refers to stays.
    pub(crate) fn maskable(&self, recent: usize) -> impl DoubleEndedIterator<Item = usize> {
        let referred = |entry: &Entry| if let Form::RefersTo(number) = entry.form { Some(number) } else { None };
        let needed: HashSet<_> = self.entries[recent..].iter().filter_map(referred).collect();
        (0..recent).filter(move |place| {
            let Entry { number, bytes, .. } = self.entries[*place];
            bytes > SHORTEST_MASKED_BYTES
                && matches!(self.messages[*place], Message::ToolResult(_))
                && !needed.contains(&number)
        })
    }

    pub(super) fn mask(&mut self, Masking { before, longest }: Masking) {
        for place in Vec::from_iter(self.maskable(self.place_of(before))) {
            if let Message::ToolResult(result) = &mut self.messages[place] {
                to_pointer(result, &mut self.entries[place]);
            }
        }
        self.clip_results(longest, 0);
        self.start_prefix(PrefixReason::Masked, self.prefix.clone().unwrap_or_default());
    }

    pub(super) fn compact(&mut self, checkpoint: Checkpoint) {
        let Checkpoint { document, kept_from, longest, longest_reply, forgotten_topics, kept_topics, .. } = checkpoint;
        let kept = self.place_of(kept_from);
        if let (0, true, Some(Message::User(parts))) = (kept, self.memory.compactions > 1, self.messages.first_mut()) {
            parts.remove(0);
        }
        // The pictures that came with the open request stay with it.
        let turn_began = self
            .memory
            .requests
            .iter()
            .find(|request| request.turn == self.memory.turn)
            .map_or(u64::MAX, |request| request.number);
        let (mut opening, mut added) = (vec![Part::Text(note_text(&document))], Vec::new());
        for (message, entry) in self.messages.drain(..kept).zip(self.entries.drain(..kept)) {
            match message {
                Message::User(parts) if entry.number >= turn_began => {
                    opening.extend(parts.into_iter().filter(|part| part.as_text().is_none()))
                }
                Message::ToolsAdded(specs) => added.extend(specs),
                _ => {}
            }
        }
        self.clip_results(longest, kept_from);
        self.clip_replies(longest_reply);

        // Many chat templates refuse two user messages in a row.
        if let Some(Message::User(parts)) = self.messages.first_mut() {
            parts.splice(..0, opening);
        } else {
            self.messages.insert(0, Message::User(opening));
            self.entries.insert(0, Entry { number: kept_from.saturating_sub(1), bytes: 0, form: Form::Whole });
        }
        if !added.is_empty() {
            self.messages.insert(1, Message::ToolsAdded(added));
            self.entries.insert(1, self.entries[0]);
        }
        let calls = self.messages.iter().filter_map(Message::as_reply).flatten().filter_map(Block::as_call);
        self.call_ids = calls.map(|call| call.id.clone()).collect();
        // What was told in the messages that are gone now stands in the system prompt.
        self.told.retain(|brief| !forgotten_topics.contains(&brief.topic));
        let briefs = self.told.iter().filter(|brief| !kept_topics.contains(&brief.topic)).cloned().collect();
        let prefix = Prefix { briefs, ..self.prefix.clone().unwrap_or_default() };
        self.start_prefix(PrefixReason::Compacted, prefix);
    }

    fn place_of(&self, number: u64) -> usize {
        self.entries.partition_point(|entry| entry.number < number)
    }

    /// One that only tells what differs cannot be clipped, and says nothing once the other is before `first_kept`.
    fn clip_results(&mut self, longest: Option<usize>, first_kept: u64) {
        for (message, entry) in self.messages.iter_mut().zip(&mut self.entries) {
            let Message::ToolResult(result) = message else { continue };
            match (entry.form, longest.and_then(|longest| clip(&result.text, longest, entry.number))) {
                (Form::RefersTo(other), clipped) if other < first_kept || clipped.is_some() => {
                    to_pointer(result, entry)
                }
                (_, Some(clipped)) => (result.text, entry.form) = (clipped, Form::Clipped),
                (_, None) => {}
            }
        }
    }

    fn clip_replies(&mut self, longest: usize) {
        for (message, entry) in self.messages.iter_mut().zip(&self.entries) {
            let shorten =
                |text: &mut String| clip(text, longest, entry.number).into_iter().for_each(|clipped| *text = clipped);
            match message {
                Message::Note(text) => shorten(text),
                Message::Assistant(blocks) => blocks.iter_mut().for_each(|block| match block {
                    Block::Text { text, .. } => shorten(text),
                    Block::Call(call) if call.arguments.len() > longest => {
                        call.arguments = json!({"too long to show; it began": call.brief()}).to_string();
                    }
                    _ => {}
                }),
                _ => {}
            }
        }
    }

    /// Providers bind reasoning to all that came before it, so none of it outlives its prefix.
    fn start_prefix(&mut self, reason: PrefixReason, prefix: Prefix) {
        for (message, entry) in self.messages.iter_mut().zip(&mut self.entries) {
            if let Message::Assistant(blocks) = message {
                blocks.retain_mut(|block| match block {
                    Block::Opaque(_) => false,
                    Block::Text { native, .. } | Block::Call(ToolCall { native, .. }) => {
                        native.clear();
                        true
                    }
                });
            }
            entry.bytes = message_bytes(message);
        }
        self.system = prefix.briefs.iter().map(|brief| brief.text.trim()).collect::<Vec<_>>().join("\n\n");
        self.cache.note_prefix(reason);
        self.gauge.note_prefix(reason, &prefix, self.entries.iter().map(|entry| entry.bytes).sum());
        (self.prefix, self.prefix_number) = (Some(prefix), self.next);
    }
}

fn to_pointer(result: &mut ToolResult, entry: &mut Entry) {
    result.text = format!("[Masked. To see it again: read_file {}]", record_path(entry.number));
    (result.image, entry.form) = (None, Form::Masked);
}
