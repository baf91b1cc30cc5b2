//! What the loop asks of the user, and what they answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    pub reason: String,
    /// It runs the command line that `arguments` has as `command`.
    #[serde(default)]
    pub is_command: bool,
    /// It is a command, and would run with no sandbox.
    pub is_unconfined: bool,
    /// What it would do to files, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What would let such a call pass unasked. `None` if it must always ask.
    #[serde(skip)]
    pub permit: Option<Permit>,
}

/// A yes that holds for later calls too.
#[derive(Clone, Debug, PartialEq)]
pub enum Permit {
    /// Commands that start with these words.
    Commands(Vec<String>),
    /// Exactly this command line.
    Line(String),
    /// Edits to the files that match this glob.
    Edits(String),
}

/// The model's own question.
#[derive(Clone, Debug)]
pub struct Question {
    pub text: String,
    pub options: Vec<String>,
    pub takes_several: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Yes,
    /// And for the rest of the session.
    Permit(Permit),
    No,
    /// To an approval request, a no with its reason. To a [`Question`], the choice.
    Words(String),
}

impl Answer {
    pub fn new(approved: bool, reason: Option<String>) -> Self {
        if approved { Self::Yes } else { reason.map_or(Self::No, Self::Words) }
    }

    pub fn is_yes(&self) -> bool {
        matches!(self, Self::Yes | Self::Permit(_))
    }
}

impl ApprovalRequest {
    /// The diff, or else every argument in full, since the user approves exactly this.
    pub fn details(&self) -> String {
        self.diff.clone().unwrap_or_else(|| describe(&self.arguments, "  "))
    }

    pub fn question(&self) -> String {
        let how = if self.is_unconfined { " with no sandbox" } else { "" };
        format!("{}:\n{}Allow it{how} ({})?", self.name, self.details(), self.reason)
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
