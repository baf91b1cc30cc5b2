//! What the journal holds. These types are a stored format: a change needs a migration.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Message, PlanItem, Status, ToolResult, ToolSpec, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Record {
    /// From here on requests begin differently.
    Prefix {
        reason: PrefixReason,
        prefix: Prefix,
    },
    TurnStarted {
        run_id: String,
        /// The model that was chosen, and then those that the turn may fall back on.
        models: Vec<String>,
        max_cost_usd: Option<f64>,
        budget_tokens: Option<u64>,
        /// It finishes the turn before, with no new prompt.
        resumes: bool,
        /// It was started in the background.
        is_job: bool,
        /// What the run was allowed, for whoever resumes it.
        terms: Value,
    },
    Message(Message),
    /// A result of which the model was given less than the whole.
    Abridged {
        result: ToolResult,
        whole: String,
        /// The number of the earlier result from which it tells only what differs.
        refers_to: Option<u64>,
    },
    /// From here on old results are only pointers to their records.
    Masked(Masking),
    /// From here on a document stands for the old messages.
    Compacted(Checkpoint),
    Plan(Vec<PlanItem>),
    /// News for the model, which takes the place of what it was told on that topic.
    Brief(Brief),
    /// One request to a provider, however it ended.
    ModelCall(ModelCall),
    /// The gate's answer to a call. If it is allowed, this is written before the call has any effect.
    Decision(Decided),
    /// The model has seen this version of a file.
    FileSeen(FileVersion),
    /// A tool has made it.
    FileWritten(FileVersion),
    TurnEnded {
        status: Status,
        files_changed: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub model: String,
    /// When it ended, in Unix seconds.
    pub at: i64,
    pub usage: Usage,
    /// `None` if the model's price is unknown, or the provider reported no usage.
    pub cost_usd: Option<f64>,
    /// What it would have cost more with no cache. Below zero while the cache is only written.
    pub saved_usd: f64,
    /// The run's count against `--budget`, so far.
    pub budget_used: u64,
    pub cache_miss: Option<CacheMiss>,
    pub error: Option<String>,
    /// The model's window, as far as it was known. After an error, what an overflow has shown of it.
    pub window: Option<u64>,
    /// That overflow named no size.
    pub is_window_guessed: bool,
    /// The reply was cut off or paused.
    pub is_cut: bool,
    /// It was for a checkpoint or a side question, and is no part of the conversation.
    pub is_summary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Masking {
    /// Results from the record with this number on stay.
    pub before: u64,
    /// Those that stay are clipped to this many bytes.
    pub longest: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub document: String,
    /// The part of it that a model wrote.
    pub summary: String,
    /// Messages from the record with this number on stay.
    pub kept_from: u64,
    /// Results among them are clipped to this many bytes.
    pub longest: Option<usize>,
    /// The same for each part of a reply, and for a note.
    pub longest_reply: usize,
    /// Briefs that are told anew when they are next needed.
    pub forgotten_topics: Vec<String>,
    /// Briefs that the messages which stay hold. All others now stand in the system prompt.
    pub kept_topics: Vec<String>,
}

/// Why a request did not find the one before it in the provider's cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CacheMiss {
    Expired,
    NewPrefix(PrefixReason),
    Unexplained,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decided {
    pub call_id: String,
    pub tool: String,
    /// The command line, or the paths.
    pub subject: String,
    pub allowed: bool,
    pub by: Decider,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decider {
    Policy,
    User,
    AutoApprove,
    /// It needed approval, and there was nobody to ask.
    Nobody,
}

/// What stands before the messages in every request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub model: String,
    /// Joined, these are the system prompt.
    pub briefs: Vec<Brief>,
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PrefixReason {
    SessionStarted,
    ModelChanged,
    ToolsChanged,
    ImageRejected,
    ReasoningRejected,
    Masked,
    Compacted,
}

/// What the model is told on one topic: how to work, where it is, what one AGENTS.md says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub topic: String,
    pub text: String,
}

impl Brief {
    pub fn new(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { topic: topic.into(), text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Absolute, with links resolved.
    pub path: String,
    /// BLAKE3 of the content, in hex. `None` once the model has deleted the file.
    pub hash: Option<String>,
}
