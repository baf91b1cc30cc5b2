//! What a compaction must not leave to a model's summary. It is taken from the records as they come.

use std::collections::BTreeMap;

use lathe_protocol::{FileVersion, Message, Part, PlanItem, Record, Status, ToolCall, ToolResult, clip};
use serde::{Deserialize, Serialize};

/// No checkpoint has room for more.
const MOST_REQUEST_BYTES: usize = 2 << 20;
const FAILURE_BYTES: usize = 3000;

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// Counts the prompts. Resuming is the same turn.
    pub turn: u32,
    pub requests: Vec<Request>,
    pub forgotten_requests: usize,
    pub plan: Vec<PlanItem>,
    pub plan_turn: u32,
    /// By path.
    pub files: BTreeMap<String, File>,
    /// Of earlier turns, and as the user would name them.
    pub changed_by_commands: Vec<String>,
    pub failure: Option<LastFailure>,
    pub summary: String,
    pub compactions: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub number: u64,
    pub turn: u32,
    pub words: String,
    /// What was piped in or attached. It is let go when the next turn begins.
    pub attached: String,
    pub has_attachments: bool,
    /// How its turn ended.
    pub status: Option<Status>,
}

impl Request {
    pub fn bytes(&self) -> usize {
        self.words.len() + self.attached.len()
    }
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub hash: Option<String>,
    pub is_changed: bool,
    /// Of the record that named it last.
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub struct LastFailure {
    pub call: ToolCall,
    pub output: String,
    pub number: u64,
    pub turn: u32,
    pub has_passed_since: bool,
}

impl Memory {
    /// The versions of files that the model knows.
    pub fn versions(&self) -> impl Iterator<Item = FileVersion> {
        self.files.iter().map(|(path, file)| FileVersion { path: path.clone(), hash: file.hash.clone() })
    }

    pub(super) fn note(&mut self, record: &Record, number: u64) {
        match record {
            Record::TurnStarted { resumes: false, .. } => {
                self.turn += 1;
                self.requests
                    .iter_mut()
                    .rev()
                    .take_while(|request| request.turn + 1 == self.turn)
                    .for_each(|request| request.attached = String::new());
            }
            Record::TurnEnded { status, files_changed } => {
                self.requests
                    .iter_mut()
                    .rev()
                    .take_while(|request| request.turn == self.turn)
                    .for_each(|request| request.status = Some(*status));
                const MOST_NAMED: usize = 200;
                self.changed_by_commands.splice(..0, files_changed.iter().take(MOST_NAMED).cloned());
                self.changed_by_commands.truncate(MOST_NAMED);
            }
            Record::Message(Message::User(parts)) => {
                let Some(words) = lathe_protocol::words_of(parts) else { return };
                let others = parts.iter().filter_map(Part::as_text).filter(|text| !std::ptr::eq(*text, words));
                let (words, attached) = (words.to_owned(), Vec::from_iter(others).join("\n\n"));
                self.requests.push(Request {
                    number,
                    turn: self.turn,
                    words,
                    attached,
                    has_attachments: parts.len() > 1,
                    status: None,
                });
            }
            Record::FileSeen(version) | Record::FileWritten(version) => {
                let was_changed = self.files.get(&version.path).is_some_and(|file| file.is_changed);
                let is_changed = was_changed || matches!(record, Record::FileWritten(_));
                self.files.insert(version.path.clone(), File { hash: version.hash.clone(), is_changed, number });
            }
            Record::Plan(plan) => (self.plan, self.plan_turn) = (plan.clone(), self.turn),
            Record::Compacted(checkpoint) => {
                (self.summary, self.compactions) = (checkpoint.summary.clone(), self.compactions + 1);
                let mut bytes: usize = self.requests.iter().map(|request| request.words.len()).sum();
                while bytes > MOST_REQUEST_BYTES && self.requests.first().is_some_and(|oldest| oldest.turn != self.turn)
                {
                    bytes -= self.requests.remove(0).words.len();
                    self.forgotten_requests += 1;
                }
            }
            _ => {}
        }
    }

    pub(super) fn note_result(&mut self, call: &ToolCall, result: &ToolResult, whole: Option<&str>, number: u64) {
        if result.is_error {
            let whole = whole.unwrap_or(&result.text);
            let output = clip(whole, FAILURE_BYTES, number).unwrap_or_else(|| whole.to_owned());
            self.failure = Some(LastFailure {
                call: ToolCall { native: Default::default(), ..call.clone() },
                output,
                number,
                turn: self.turn,
                has_passed_since: false,
            });
        } else if let Some(failure) = self
            .failure
            .as_mut()
            .filter(|failure| failure.call.name == call.name && failure.call.arguments == call.arguments)
        {
            failure.has_passed_since = true;
        }
    }
}
