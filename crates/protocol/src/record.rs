//! What the journal holds. These types are a stored format: a change needs a migration.

use serde::{Deserialize, Serialize};

use crate::{Message, Status, ToolSpec, Usage};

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
    },
    Message(Message),
    /// News for the model, which takes the place of what it was told on that topic.
    Brief(Brief),
    /// One request to a provider, however it ended.
    ModelCall(ModelCall),
    /// The gate's answer to a call. If it is allowed, this is written before the call has any effect.
    Decision(Decided),
    /// The model has seen, or made, this version of a file.
    FileSeen(FileVersion),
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
