//! The only place where anything that has been sent is changed. Each change ends in [`Conversation::start_prefix`].

use std::collections::HashSet;

use lathe_protocol::{Block, Checkpoint, Masking, Message, Part, Prefix, PrefixReason, ToolCall, clip, record_path};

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
                let stub = format!("[Masked. To see it again: read_file {}]", record_path(self.entries[place].number));
                (result.text, result.image, self.entries[place].form) = (stub, None, Form::Masked);
            }
        }
        self.clip_results(longest);
        self.start_prefix(PrefixReason::Masked, self.prefix.clone().unwrap_or_default());
    }

    pub(super) fn compact(&mut self, Checkpoint { document, kept_from, longest, .. }: Checkpoint) {
        let kept = self.place_of(kept_from);
        let added_tools = |message| if let Message::ToolsAdded(specs) = message { specs } else { Vec::new() };
        let added: Vec<_> = self.messages.drain(..kept).flat_map(added_tools).collect();
        self.entries.drain(..kept);
        self.clip_results(longest);

        let entry = Entry { number: kept_from.saturating_sub(1), bytes: 0, form: Form::Whole };
        let document = Part::Text(lathe_protocol::note_text(&document));
        // Many chat templates refuse two user messages in a row.
        if let Some(Message::User(parts)) = self.messages.first_mut() {
            parts.insert(0, document);
        } else {
            self.messages.insert(0, Message::User(vec![document]));
            self.entries.insert(0, entry);
        }
        if !added.is_empty() {
            self.messages.insert(1, Message::ToolsAdded(added));
            self.entries.insert(1, self.entries[0]);
        }
        let calls = self.messages.iter().filter_map(Message::as_reply).flatten().filter_map(Block::as_call);
        self.call_ids = calls.map(|call| call.id.clone()).collect();
        // What was told in the messages that are gone now stands in the system prompt.
        let prefix = Prefix { briefs: self.told.clone(), ..self.prefix.clone().unwrap_or_default() };
        self.start_prefix(PrefixReason::Compacted, prefix);
    }

    fn place_of(&self, number: u64) -> usize {
        self.entries.partition_point(|entry| entry.number < number)
    }

    fn clip_results(&mut self, longest: Option<usize>) {
        for (message, entry) in self.messages.iter_mut().zip(&mut self.entries) {
            if let Message::ToolResult(result) = message
                && let Some(clipped) = longest.and_then(|longest| clip(&result.text, longest, entry.number))
            {
                (result.text, entry.form) = (clipped, Form::Clipped);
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
        self.prefix = Some(prefix);
    }
}
