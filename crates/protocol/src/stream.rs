//! The lines of `--json`. `docs/stream.schema.json` is derived from these types.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApprovalMode, Event, Progress, RunResult, SandboxState, ToolResult};

const OUTPUT_CHARACTERS: usize = 32_000;

/// One line of lathe's JSON stream.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Line {
    Event {
        /// Counts the run's events from 1.
        seq: u64,
        #[serde(flatten)]
        progress: Progress,
    },
    Own(OwnLine),
}

/// The lines that have no `seq`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum OwnLine {
    /// The first line, unless the run ends before a session begins.
    Session(SessionInfo),
    ToolResult(ToolResultLine),
    /// Always the last line.
    Result(Box<RunResult>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub session_id: String,
    pub model: String,
    pub workspace: String,
    pub version: String,
    pub approval_mode: ApprovalMode,
    pub web_search: bool,
    pub sandbox: SandboxState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolResultLine {
    pub call_id: String,
    pub is_error: bool,
    /// The first 32,000 characters of what the model was given.
    pub output: String,
    pub truncated: bool,
}

impl From<&ToolResult> for ToolResultLine {
    fn from(result: &ToolResult) -> Self {
        let cut = result.text.char_indices().nth(OUTPUT_CHARACTERS).map(|(at, _)| at);
        Self {
            call_id: result.call_id.clone(),
            is_error: result.is_error,
            output: result.text[..cut.unwrap_or(result.text.len())].to_owned(),
            truncated: cut.is_some(),
        }
    }
}

impl Line {
    /// For a follower. The first line is no event.
    pub fn into_event(self) -> Result<Event, SessionInfo> {
        Ok(match self {
            Self::Own(OwnLine::Session(session)) => return Err(session),
            Self::Own(OwnLine::ToolResult(ToolResultLine { call_id, is_error, output, .. })) => {
                Event::ToolResult(ToolResult { call_id, text: output, image: None, is_error })
            }
            Self::Own(OwnLine::Result(result)) => Event::Finished(result),
            Self::Event { progress, .. } => Event::Progress(progress),
        })
    }
}

/// Turns events into lines.
#[derive(Default)]
pub struct Numbering(u64);

impl Numbering {
    pub fn skip(&mut self, event: &Event) {
        self.0 += u64::from(matches!(event, Event::Progress(_)));
    }

    pub fn line(&mut self, event: &Event) -> Option<Line> {
        self.skip(event);
        match event {
            Event::Progress(progress) => Some(Line::Event { seq: self.0, progress: progress.clone() }),
            Event::ToolResult(result) => Some(Line::Own(OwnLine::ToolResult(result.into()))),
            Event::Finished(result) => Some(Line::Own(OwnLine::Result(result.clone()))),
            _ => None,
        }
    }
}

/// One line of `--input-json`. The control channel takes the same.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Input {
    /// A turn of its own, after those before it.
    Prompt {
        text: String,
    },
    /// Joins the turn under way, or starts one.
    Message {
        text: String,
    },
    Answer {
        call_id: String,
        approved: bool,
        /// Why not, for the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    Interrupt,
}
