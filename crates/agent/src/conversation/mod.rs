//! What the model is sent, as a view of the journal. A live session and a resumed one take the same records through
//! the same function, so they send the same bytes.

pub mod cache;
mod cuts;
mod gauge;
mod memory;
mod run;

use std::collections::HashSet;

use lathe_protocol::{Block, Brief, Decided, Message, Part, Prefix, Record, ToolCall, ToolResult, note_text};
use serde::{Deserialize, Serialize};

use cache::CacheWatch;
pub use gauge::{Gauge, block_bytes, full_at, message_bytes, tool_bytes};
pub use memory::{Memory, Request};
pub use run::{RunState, Spent};

/// It can be saved and loaded, so that resuming need not read the records before.
#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    pub(crate) prefix: Option<Prefix>,
    /// That of the record that began it.
    pub(crate) prefix_number: u64,
    pub(crate) system: String,
    pub(crate) messages: Vec<Message>,
    /// One for each message.
    pub(crate) entries: Vec<Entry>,
    pub(crate) gauge: Gauge,
    pub(crate) cache: CacheWatch,
    pub(crate) memory: Memory,
    pub(crate) run: RunState,
    /// The number of the next record.
    pub(crate) next: u64,
    /// The latest on each topic.
    pub(crate) told: Vec<Brief>,
    call_ids: HashSet<String>,
    /// The calls of the last reply that have no result yet, and whether each may have started.
    open_calls: Vec<(String, bool)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// That of its record.
    pub number: u64,
    pub bytes: usize,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Form {
    Whole,
    Clipped,
    /// It says only how it differs from the result with this number.
    RefersTo(u64),
    Masked,
}

impl Conversation {
    /// Takes up the stored record with this number. `None` is one that cannot be read.
    pub fn replay(&mut self, number: u64, record: Option<Record>) {
        if record.is_none() || number != self.next {
            // What is lost may have been the decision to run one.
            self.open_calls.iter_mut().for_each(|(_, may_have_started)| *may_have_started = true);
        }
        self.next = number;
        match record {
            Some(record) => self.apply(record),
            None => self.next += 1,
        }
    }

    pub fn apply(&mut self, record: Record) {
        self.run.note(&record);
        self.memory.note(&record, self.next);
        match record {
            Record::Prefix { reason, prefix } => self.change_prefix(reason, prefix),
            Record::Masked(masking) => self.mask(masking),
            Record::Compacted(checkpoint) => self.compact(checkpoint),
            Record::Message(message) => {
                if let Message::ToolResult(result) = &message {
                    self.remember(result, None);
                }
                self.push(message, Form::Whole);
            }
            Record::Abridged { result, whole, refers_to } => {
                self.remember(&result, Some(&whole));
                self.push(Message::ToolResult(result), refers_to.map_or(Form::Clipped, Form::RefersTo));
            }
            Record::Brief(brief) => {
                self.push(Message::note(&brief.text), Form::Whole);
                match self.told.iter_mut().find(|told| told.topic == brief.topic) {
                    Some(told) => *told = brief,
                    None => self.told.push(brief),
                }
            }
            Record::Decision(Decided { call_id, allowed, .. }) => {
                self.open_calls.iter_mut().filter(|(id, _)| *id == call_id).for_each(|(_, started)| *started = allowed);
            }
            Record::ModelCall(call) if !call.is_summary => {
                self.gauge.note_call(&call);
                if call.error.is_none() {
                    self.cache.note_call(&call);
                }
            }
            Record::TurnStarted { .. } => self.gauge.note_turn(),
            Record::ModelCall(_)
            | Record::TurnEnded { .. }
            | Record::FileSeen(_)
            | Record::FileWritten(_)
            | Record::Plan(_) => {}
        }
        self.next += 1;
    }

    /// The model that the last turn began with, and those that it could fall back on. Empty before the first.
    pub fn models(&self) -> &[String] {
        &self.run.models
    }

    /// About how many the next request will have.
    pub fn tokens(&self) -> u64 {
        self.gauge.tokens()
    }

    pub(crate) fn request(&self) -> lathe_providers::Request<'_> {
        lathe_providers::Request {
            system: &self.system,
            tools: self.prefix.as_ref().map_or(&[], |prefix| &prefix.tools),
            messages: &self.messages,
            prefix: Some(self.prefix_number),
            ..Default::default()
        }
    }

    pub fn has_told(&self, topic: &str) -> bool {
        self.told.iter().any(|told| told.topic == topic)
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Whatever records are missing, each call gets one result, right after it, and no result stands alone.
    fn push(&mut self, message: Message, form: Form) {
        if let Message::ToolResult(result) = &message {
            let Some(at) = self.open_calls.iter().position(|(id, _)| *id == result.call_id) else { return };
            self.open_calls.remove(at);
        } else {
            self.missing_results().into_iter().for_each(|result| self.push(Message::ToolResult(result), Form::Whole));
        }
        if let Message::Assistant(blocks) = &message {
            if self.messages.is_empty() {
                self.push(Message::User(vec![Part::Text(note_text("The first message is lost."))]), Form::Whole);
            }
            self.open_calls = blocks.iter().filter_map(Block::as_call).map(|call| (call.id.clone(), false)).collect();
            self.call_ids.extend(self.open_calls.iter().map(|(id, _)| id.clone()));
        }
        let bytes = message_bytes(&message);
        self.gauge.message_bytes += bytes;
        self.entries.push(Entry { number: self.next, bytes, form });
        self.messages.push(message);
    }

    /// The document of the last compaction, which begins the first message.
    pub(crate) fn checkpoint(&self) -> Option<&str> {
        let Message::User(parts) = self.messages.first().filter(|_| self.memory.compactions > 0)? else { return None };
        parts.first()?.as_text()
    }

    fn remember(&mut self, result: &ToolResult, whole: Option<&str>) {
        let reply = self.messages.iter().rev().find_map(Message::as_reply).unwrap_or_default();
        if let Some(call) = find_call(reply, &result.call_id) {
            self.memory.note_result(call, result, whole, self.next);
        }
    }

    /// The call that the result at `place` answers.
    pub(crate) fn call_for(&self, place: usize, call_id: &str) -> Option<&ToolCall> {
        find_call(self.messages[..place].iter().rev().find_map(Message::as_reply)?, call_id)
    }

    /// Those of `briefs` that the model has not been told as they now stand.
    pub(crate) fn news(&self, briefs: Vec<Brief>) -> impl Iterator<Item = Record> {
        briefs.into_iter().filter(|brief| !self.told.contains(brief)).map(Record::Brief)
    }

    /// Results for the calls that an interruption or a crash left without one. None of them is ever run again.
    pub(crate) fn missing_results(&self) -> Vec<ToolResult> {
        let result = |(call_id, started): &(String, bool)| {
            let text = match started {
                true => {
                    "Interrupted while it ran: it may have done all, part or none of its work. Check before you repeat it."
                }
                false => "Interrupted before it ran: it did nothing.",
            };
            ToolResult { call_id: call_id.clone(), text: text.into(), image: None, is_error: true }
        };
        self.open_calls.iter().map(result).collect()
    }

    /// Some servers give no call ids, or the same ones in every reply.
    pub(crate) fn make_call_ids_unique(&self, blocks: &mut [Block]) {
        let mut in_reply = HashSet::new();
        for block in blocks {
            if let Block::Call(call) = block
                && (call.id.is_empty() || self.call_ids.contains(&call.id) || !in_reply.insert(call.id.clone()))
            {
                // Mistral takes nine letters or digits and nothing else.
                call.id = uuid::Uuid::new_v4().simple().to_string()[..9].to_owned();
            }
        }
    }

    pub(crate) fn has_images(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::User(parts) => parts.iter().any(|part| matches!(part, Part::Image(_))),
            Message::ToolResult(result) => result.image.is_some(),
            _ => false,
        })
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        // Gemini keeps it in a signature on the text or the call.
        let is_opaque = |block: &Block| match block {
            Block::Opaque(_) => true,
            Block::Text { native, .. } | Block::Call(ToolCall { native, .. }) => !native.is_empty(),
        };
        self.messages.iter().filter_map(Message::as_reply).flatten().any(is_opaque)
    }

    pub(crate) fn has_loaded(&self, tool: &str) -> bool {
        let loads =
            |message: &Message| matches!(message, Message::ToolsAdded(specs) if specs.iter().any(|s| s.name == tool));
        self.messages.iter().any(loads)
    }
}

fn find_call<'a>(reply: &'a [Block], id: &str) -> Option<&'a ToolCall> {
    reply.iter().filter_map(Block::as_call).find(|call| call.id == id)
}
