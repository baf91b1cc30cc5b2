//! How far the last turn got, so that a resumed one goes on from there and under the same limits.

use lathe_protocol::{Decided, Message, Record, Refusal, Status};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct RunState {
    pub models: Vec<String>,
    pub spent: Spent,
    /// The last reply was cut off or paused, so it is no final answer.
    pub is_mid_reply: bool,
    pub is_finished: bool,
    /// No call has succeeded since.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub steps: u64,
    pub cost_usd: f64,
    pub tokens: u64,
}

impl RunState {
    pub(super) fn note(&mut self, record: &Record) {
        match record {
            Record::TurnStarted { models, resumes, .. } => {
                self.models.clone_from(models);
                self.is_finished = false;
                if !resumes {
                    (self.spent, self.refusal) = (Spent::default(), None);
                }
            }
            Record::Decision(Decided { allowed: false, call_id, tool, reason, .. }) => {
                self.refusal = Some(Refusal { call_id: call_id.clone(), name: tool.clone(), reason: reason.clone() });
            }
            Record::Message(Message::ToolResult(result)) | Record::Abridged { result, .. } if !result.is_error => {
                self.refusal = None
            }
            Record::TurnEnded { status: Status::Ok, .. } => self.is_finished = true,
            Record::ModelCall(call) => {
                self.spent.cost_usd += call.cost_usd.unwrap_or(0.0);
                self.spent.tokens = call.budget_used;
                if !call.is_summary {
                    self.spent.steps += u64::from(call.error.is_none());
                    self.is_mid_reply = call.is_cut || (self.is_mid_reply && call.error.is_some());
                }
            }
            // Whoever resumes a run that has reached a limit grants it as much again.
            Record::TurnEnded { status: Status::StepLimit | Status::CostLimit, .. } => self.spent = Spent::default(),
            _ => {}
        }
    }
}
