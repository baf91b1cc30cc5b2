//! What a turn has spent, against what it may.

use lathe_protocol::{Exit, Failure, ModelCall, Usage, UsageReport};
use serde::{Deserialize, Serialize};

use crate::conversation::Spent;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub steps: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Counts each token once, when it first enters the conversation.
    pub tokens: Option<u64>,
}

#[derive(Default)]
pub struct Meter {
    limits: Limits,
    usage: Usage,
    /// Of the calls whose cost is known.
    cost_usd: f64,
    /// It counts only towards the limit: an estimate for calls with no reported usage, and what an earlier run spent.
    unshown_usd: f64,
    /// A model with no known price has been used, or a whole reply had no usage.
    is_unknown: bool,
    conversation_tokens: u64,
    pub new_tokens: u64,
}

impl Meter {
    /// `earlier` is what the turn had spent before it was cut short.
    pub fn new(limits: Limits, conversation_tokens: u64, earlier: Spent) -> Self {
        Self {
            limits,
            conversation_tokens,
            unshown_usd: earlier.cost_usd,
            new_tokens: earlier.tokens,
            ..Self::default()
        }
    }

    /// For every attempt, since failed ones are billed too.
    pub fn charge(&mut self, call: &ModelCall, estimate_usd: Option<f64>) {
        self.usage += call.usage;
        match call.cost_usd {
            Some(cost) => self.cost_usd += cost,
            None => self.unshown_usd += estimate_usd.unwrap_or(0.0),
        }
        self.is_unknown |= call.cost_usd.is_none() && (estimate_usd.is_none() || call.error.is_none());
    }

    /// For every reply that joins the conversation.
    pub fn grow(&mut self, usage: Usage) {
        self.new_tokens += usage.prompt().saturating_sub(self.conversation_tokens) + usage.output;
        self.conversation_tokens = usage.total();
    }

    /// After masking or compaction, what is added is counted from the smaller size.
    pub fn shrink(&mut self, tokens: u64) {
        self.conversation_tokens = self.conversation_tokens.saturating_sub(tokens);
    }

    pub fn check(&self) -> Result<(), Failure> {
        let reached = |message| Err(Failure::new(Exit::CostLimit, message));
        let spent = self.cost_usd + self.unshown_usd;
        match (self.limits.cost_usd, self.limits.tokens) {
            (Some(limit), _) if spent >= limit => {
                reached(format!("spent ${spent:.4}, which reaches --max-cost {limit}"))
            }
            (_, Some(limit)) if self.new_tokens >= limit => {
                reached(format!("used {} tokens, which reaches --budget {limit}", self.new_tokens))
            }
            _ => Ok(()),
        }
    }

    pub fn report(&self) -> UsageReport {
        UsageReport::new(self.usage, (!self.is_unknown).then_some(self.cost_usd))
    }
}
