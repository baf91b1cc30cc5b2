//! What the model is sent, as a view of the journal. A live session and a resumed one take the same records through
//! the same function, so they send the same bytes.

use std::collections::{HashMap, HashSet};

use lathe_protocol::{Block, Brief, Decided, Message, Part, Prefix, PrefixReason, Record, ToolResult};

use crate::cache::CacheWatch;

const IMAGE_GONE: &str = "[An image was here. The provider would not take it, so it cannot be shown.]";

#[derive(Default)]
pub struct Conversation {
    pub(crate) prefix: Option<Prefix>,
    pub(crate) system: String,
    pub(crate) messages: Vec<Message>,
    /// The size of the conversation at the last reply, as the provider counted it.
    pub(crate) tokens: u64,
    pub(crate) cache: CacheWatch,
    models: Vec<String>,
    told: HashMap<String, String>,
    call_ids: HashSet<String>,
    /// The calls of the last reply that have no result yet, and whether each was allowed to start.
    open_calls: Vec<(String, bool)>,
}

impl Conversation {
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Prefix { reason, prefix } => self.start_prefix(reason, prefix),
            Record::Message(message) => self.push(message),
            Record::Brief(Brief { topic, text }) => {
                self.messages.push(Message::note(&text));
                self.told.insert(topic, text);
            }
            Record::Decision(Decided { call_id, allowed, .. }) => {
                self.open_calls.iter_mut().filter(|(id, _)| *id == call_id).for_each(|(_, started)| *started = allowed);
            }
            Record::ModelCall(call) if call.error.is_none() => {
                self.tokens = call.usage.total();
                self.cache.note_call(&call);
            }
            Record::TurnStarted { models, .. } => self.models = models,
            Record::ModelCall(_) | Record::TurnEnded { .. } | Record::FileSeen(_) => {}
        }
    }

    /// The model that the last turn began with, and those that it could fall back on. Empty before the first.
    pub fn models(&self) -> &[String] {
        &self.models
    }

    pub fn has_told(&self, topic: &str) -> bool {
        self.told.contains_key(topic)
    }

    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The only place where anything that has been sent is changed. Providers bind reasoning to all that came
    /// before it, so none of it outlives its prefix.
    fn start_prefix(&mut self, reason: PrefixReason, prefix: Prefix) {
        self.cache.note_prefix(reason);
        let drops_images = reason == PrefixReason::ImageRejected;
        for message in &mut self.messages {
            match message {
                Message::Assistant(blocks) => blocks.retain_mut(|block| match block {
                    Block::Opaque(_) => false,
                    Block::Text { native, .. } | Block::Call(lathe_protocol::ToolCall { native, .. }) => {
                        native.clear();
                        true
                    }
                }),
                Message::User(parts) if drops_images => {
                    let images = parts.iter_mut().filter(|part| matches!(part, Part::Image(_)));
                    images.for_each(|part| *part = Part::Text(IMAGE_GONE.into()));
                }
                Message::ToolResult(result) if drops_images && result.image.is_some() => {
                    (result.image, result.text) = (None, IMAGE_GONE.into());
                }
                _ => {}
            }
        }
        self.system = prefix.briefs.iter().map(|brief| brief.text.trim()).collect::<Vec<_>>().join("\n\n");
        for Brief { topic, text } in &prefix.briefs {
            self.told.entry(topic.clone()).or_insert_with(|| text.clone());
        }
        self.prefix = Some(prefix);
    }

    fn push(&mut self, message: Message) {
        match &message {
            Message::Assistant(blocks) => {
                self.open_calls =
                    blocks.iter().filter_map(Block::as_call).map(|call| (call.id.clone(), false)).collect();
                self.call_ids.extend(self.open_calls.iter().map(|(id, _)| id.clone()));
            }
            Message::ToolResult(result) => self.open_calls.retain(|(id, _)| *id != result.call_id),
            _ => {}
        }
        self.messages.push(message);
    }

    /// Those of `briefs` that the model has not been told as they now stand.
    pub(crate) fn news(&self, briefs: Vec<Brief>) -> impl Iterator<Item = Record> {
        briefs.into_iter().filter(|brief| self.told.get(&brief.topic) != Some(&brief.text)).map(Record::Brief)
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
            Block::Text { native, .. } | Block::Call(lathe_protocol::ToolCall { native, .. }) => !native.is_empty(),
        };
        self.messages
            .iter()
            .any(|message| matches!(message, Message::Assistant(blocks) if blocks.iter().any(is_opaque)))
    }

    pub(crate) fn has_loaded(&self, tool: &str) -> bool {
        let loads =
            |message: &Message| matches!(message, Message::ToolsAdded(specs) if specs.iter().any(|s| s.name == tool));
        self.messages.iter().any(loads)
    }
}
