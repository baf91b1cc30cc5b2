//! What a front end and the agent loop say to each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BenchmarkProfile, Failure, FileVersion, Part, PlanItem, RunResult, ToolResult, UsageReport};

#[derive(Debug)]
pub enum Operation {
    /// Starts a turn, after the one under way.
    Prompt(Prompt),
    /// Finishes the last turn, which was cut short.
    Resume,
    /// Joins the turn under way at its next step. With none under way, it starts one.
    Message(String),
    /// Nothing more will come: questions are answered with no, and the loop ends when it is idle.
    Close { drops_queue: bool },
    /// Ends the turn under way, for this reason.
    Interrupt(Failure),
    /// Answers an [`Progress::ApprovalRequest`].
    Answer { call_id: String, approved: bool },
}

#[derive(Debug, Default)]
pub struct Prompt {
    pub parts: Vec<Part>,
    /// The files that are attached among the parts, which the model has thereby read.
    pub attached: Vec<FileVersion>,
}

#[derive(Debug)]
pub enum Event {
    Progress(Progress),
    ToolResult(ToolResult),
    /// Something that the user should know and that does not end the run.
    Notice(String),
    /// The last event of a turn.
    Finished(Box<RunResult>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    pub reason: String,
    /// It is a command, and would run with no sandbox.
    pub is_unconfined: bool,
}

impl ApprovalRequest {
    /// Every argument in full, since the user approves exactly this, and then the question.
    pub fn question(&self) -> String {
        let how = if self.is_unconfined { " with no sandbox" } else { "" };
        format!("{}:\n{}Allow it{how} ({})?", self.name, describe(&self.arguments, "  "), self.reason)
    }

    /// For a user who is not at the run's own terminal.
    pub fn how_to_answer(&self, session_id: &str) -> String {
        format!("{}\nAnswer with: lathe jobs {session_id:.8} --approve={:?}, or --deny", self.question(), self.call_id)
    }
}

fn describe(value: &Value, indent: &str) -> String {
    match value {
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| match describe(value, &format!("{indent}  ")) {
                text if text.lines().count() > 1 => format!("{indent}{name}:\n{text}"),
                text => format!("{indent}{name}: {}\n", text.trim()),
            };
            fields.iter().map(field).collect()
        }
        Value::Array(items) => items.iter().map(|item| describe(item, indent)).collect(),
        Value::String(text) => text.lines().map(|line| format!("{indent}{line}\n")).collect(),
        other => format!("{indent}{other}\n"),
    }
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
