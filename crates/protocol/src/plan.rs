//! The model's list of steps.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanItem {
    #[serde(alias = "content", alias = "step")]
    pub text: String,
    #[serde(default)]
    pub status: PlanStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    #[default]
    Pending,
    #[serde(alias = "in-progress")]
    InProgress,
    #[serde(alias = "completed")]
    Done,
    #[serde(alias = "cancelled")]
    Dropped,
}

impl PlanStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress)
    }
}

impl fmt::Display for PlanItem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text.replace('\n', " ");
        match self.status {
            PlanStatus::Pending => write!(out, "- [ ] {text}"),
            PlanStatus::InProgress => write!(out, "- [ ] {text} (under way)"),
            PlanStatus::Done => write!(out, "- [x] {text}"),
            PlanStatus::Dropped => write!(out, "- [-] {text} (dropped)"),
        }
    }
}
