//! What a front end and the agent loop say to each other.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{BenchmarkProfile, Failure, FileVersion, Part, RunResult, ToolResult, UsageReport};

#[derive(Debug)]
pub enum Operation {
    /// Starts a turn, after the one under way.
    Prompt(Prompt),
    /// Ends the turn under way, for this reason.
    Interrupt(Failure),
    /// Answers an [`Event::Approval`].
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
    Approval(ApprovalRequest),
    /// Something that the user should know and that does not end the run.
    Notice(String),
    /// The last event of a turn.
    Finished(Box<RunResult>),
}

#[derive(Debug)]
pub struct ApprovalRequest {
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    pub reason: String,
    /// It is a command, and would run with no sandbox.
    pub is_unconfined: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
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
    /// The run ends with status `error`.
    RunError {
        message: String,
    },
}
