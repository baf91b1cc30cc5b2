//! How a run ends. Scripts rely on these codes and names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::UsageReport;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Ok = 0,
    Error = 1,
    Usage = 2,
    Credentials = 3,
    StepLimit = 4,
    ToolRefused = 5,
    CostLimit = 6,
    SandboxUnavailable = 7,
    Timeout = 124,
    Signal = 130,
}

impl Exit {
    pub fn of_code(code: u8) -> Option<Self> {
        use Exit::*;
        [Ok, Error, Usage, Credentials, StepLimit, ToolRefused, CostLimit, SandboxUnavailable, Timeout, Signal]
            .into_iter()
            .find(|exit| *exit as u8 == code)
    }

    pub fn status(self) -> Status {
        match self {
            Self::Ok => Status::Ok,
            Self::Error | Self::Usage | Self::Credentials | Self::SandboxUnavailable => Status::Error,
            Self::StepLimit => Status::StepLimit,
            Self::ToolRefused => Status::ToolRefused,
            Self::CostLimit => Status::CostLimit,
            Self::Timeout | Self::Signal => Status::Interrupted,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Error,
    Interrupted,
    StepLimit,
    ToolRefused,
    CostLimit,
}

/// Why a run ended without finishing, in words for the user.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn new(exit: Exit, message: impl ToString) -> Self {
        Self { exit, message: message.to_string() }
    }

    pub fn error(message: impl ToString) -> Self {
        Self::new(Exit::Error, message)
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::new(Exit::Usage, message)
    }
}

/// A tool call that the gate or the user did not let run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub call_id: String,
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub status: Status,
    pub exit_code: u8,
    /// The model's final answer. Empty if the run ended before one.
    pub summary: String,
    /// Null if the run ended before a session began, as is `sessionId`.
    pub model: Option<String>,
    pub session_id: Option<String>,
    pub usage: UsageReport,
    /// Files that the turn changed, by tool or by command, relative to the workspace.
    pub files_changed: Vec<String>,
    pub refused: Vec<Refusal>,
    /// Present with `--max-cost`, if the model's price is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent_usd: Option<f64>,
    /// The answer as JSON. Present with `--output-schema`, once the answer has passed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Why the status is not `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl RunResult {
    /// A result that says only how the run ended.
    pub fn ended_by(failure: Option<Failure>) -> Self {
        let exit = failure.as_ref().map_or(Exit::Ok, |failure| failure.exit);
        Self {
            status: exit.status(),
            exit_code: exit as u8,
            summary: String::new(),
            model: None,
            session_id: None,
            usage: UsageReport::default(),
            files_changed: Vec::new(),
            refused: Vec::new(),
            spent_usd: None,
            output: None,
            error: failure.map(|failure| failure.message),
        }
    }
}
