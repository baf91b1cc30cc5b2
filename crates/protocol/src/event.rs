//! What a front end and the agent loop say to each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Answer, ApprovalMode, ApprovalRequest, BenchmarkProfile, Failure, FileVersion, ModelCall, Part, PlanItem, Question,
    RunResult, ToolResult, UsageReport,
};

#[derive(Debug)]
pub enum Operation {
    /// Starts a turn, after the one under way.
    Prompt(Prompt),
    /// Finishes the last turn, which was cut short.
    Resume,
    /// Replaces old messages by a checkpoint, after the turn under way. The words say what to keep.
    Compact(String),
    /// Joins the turn under way at its next step. With none under way, it starts one.
    Message(Prompt),
    /// Takes back the messages that have not joined yet.
    Withdraw,
    /// It holds from the next call on.
    SetMode(ApprovalMode),
    /// Records a model call that was made beside the conversation.
    Charge(ModelCall),
    /// Nothing more will come: questions are answered with no, and the loop ends when it is idle.
    Close { drops_queue: bool },
    /// Ends the turn under way, for this reason.
    Interrupt(Failure),
    /// Answers a [`Progress::ApprovalRequest`] or an [`Event::Question`].
    Answer { call_id: String, answer: Answer },
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub parts: Vec<Part>,
    /// The files that are attached among the parts, which the model has thereby read.
    pub attached: Vec<FileVersion>,
}

impl From<String> for Prompt {
    fn from(words: String) -> Self {
        Self { parts: vec![Part::Text(words)], ..Self::default() }
    }
}

impl Prompt {
    pub fn words(&self) -> &str {
        crate::words_of(&self.parts).unwrap_or_default()
    }
}

/// Only [`Self::Progress`], [`Self::ToolResult`] and [`Self::Finished`] are in the JSON stream.
#[derive(Clone, Debug)]
pub enum Event {
    Progress(Progress),
    ToolResult(ToolResult),
    /// Something that the user should know and that does not end the run.
    Notice(String),
    /// What a running command has printed: the lines that have ended since the last time, and the one that has not.
    Output {
        call_id: String,
        lines: String,
        open_line: String,
    },
    /// What a call has done to files, as a unified diff. Its result follows.
    Edited {
        call_id: String,
        diff: String,
    },
    Question {
        call_id: String,
        question: Question,
    },
    /// How full the window is.
    Gauge {
        tokens: u64,
        window: Option<u64>,
    },
    /// A turn has begun with these words.
    Prompted(String),
    /// The words of the messages that [`Operation::Withdraw`] has taken back.
    Withdrawn(Vec<String>),
    /// The last event of a turn.
    Finished(Box<RunResult>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "payload", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Progress {
    RunStarted {
        run_id: String,
        dangerously_auto_approve: bool,
        benchmark_profile: Option<BenchmarkProfile>,
    },
    /// A model call begins. A retry begins again with the same step.
    AssistantStart {
        step: u64,
    },
    AssistantDelta {
        text: String,
    },
    /// The whole text of the reply.
    AssistantDone {
        text: String,
    },
    /// The model asks for a tool. Arguments that are not a JSON object are given as a string.
    ToolCallRequest {
        call_id: String,
        name: String,
        arguments: Value,
    },
    /// `--dangerously-auto-approve` said yes to a call that would have asked, for this reason.
    PermissionAutoApproved {
        call_id: String,
        name: String,
        reason: String,
    },
    /// Reserved for delegation and the web tools.
    ToolCallStart {
        call_id: String,
        name: String,
        arguments: Value,
    },
    /// Reserved for delegation and the web tools.
    ToolCallDone {
        call_id: String,
        name: String,
        is_error: bool,
    },
    /// What one model call used, also one that failed.
    Usage(UsageReport),
    IterationLimitReached {
        limit: u64,
    },
    /// A model call failed: discard its deltas. `retryInMs` is null if it will not be tried again.
    TurnError {
        message: String,
        retry_in_ms: Option<u64>,
    },
    /// A model has an outage or is out of quota, and the turn goes on with the next of the user's chain.
    ModelFallback {
        from: String,
        to: String,
        reason: String,
    },
    /// The run waits for an answer. It comes only where one can be given: with `--input-json`, or in a job.
    ApprovalRequest(ApprovalRequest),
    ApprovalAnswered {
        call_id: String,
        approved: bool,
    },
    /// A message that was sent during the turn has joined the conversation.
    UserMessage {
        text: String,
    },
    /// The model has written its plan anew.
    Plan {
        items: Vec<PlanItem>,
    },
    /// Old results have been replaced by pointers. Both sizes are estimates.
    ContextMasked {
        tokens_before: u64,
        tokens_after: u64,
    },
    /// Old messages have been replaced by a checkpoint.
    ContextCompacted {
        tokens_before: u64,
        tokens_after: u64,
    },
    /// A line of `--input-json` was not taken.
    InputError {
        message: String,
    },
    /// The run ends with status `error`.
    RunError {
        message: String,
    },
}
