//! How far the last turn got, so that a resumed one goes on from there and under the same limits.

use lathe_protocol::{Record, Status};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct RunState {
    pub models: Vec<String>,
    pub spent: Spent,
    /// The last reply was cut off or paused, so it is no final answer.
    pub is_mid_reply: bool,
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
                self.spent = if *resumes { self.spent } else { Spent::default() };
            }
            Record::ModelCall(call) => {
                self.spent.cost_usd += call.cost_usd.unwrap_or(0.0);
                self.spent.tokens = call.budget_used;
                if call.error.is_none() && !call.is_summary {
                    (self.spent.steps, self.is_mid_reply) = (self.spent.steps + 1, call.is_cut);
                }
            }
            // Whoever resumes a run that has reached a limit grants it as much again.
            Record::TurnEnded { status: Status::StepLimit | Status::CostLimit, .. } => self.spent = Spent::default(),
            _ => {}
        }
    }
}
