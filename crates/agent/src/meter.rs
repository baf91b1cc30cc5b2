//! What a turn has spent, against what it may.

use lathe_protocol::{Exit, Failure, ModelCall, Usage, UsageReport};

#[derive(Clone, Copy, Debug, Default)]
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
    /// Of the calls for which the provider reported no usage. It counts towards the limit, and is never shown.
    estimated_usd: f64,
    /// A model with no known price has been used, or a whole reply had no usage.
    is_unknown: bool,
    conversation_tokens: u64,
    pub new_tokens: u64,
}

impl Meter {
    pub fn new(limits: Limits, conversation_tokens: u64) -> Self {
        Self { limits, conversation_tokens, ..Self::default() }
    }

    /// For every attempt, since failed ones are billed too.
    pub fn charge(&mut self, call: &ModelCall, estimate_usd: Option<f64>) {
        self.usage += call.usage;
        match call.cost_usd {
            Some(cost) => self.cost_usd += cost,
            None => self.estimated_usd += estimate_usd.unwrap_or(0.0),
        }
        self.is_unknown |= call.cost_usd.is_none() && (estimate_usd.is_none() || call.error.is_none());
    }

    /// For every reply that joins the conversation.
    pub fn grow(&mut self, usage: Usage) {
        self.new_tokens += usage.prompt().saturating_sub(self.conversation_tokens) + usage.output;
        self.conversation_tokens = usage.total();
    }

    pub fn check(&self) -> Result<(), Failure> {
        let reached = |message| Err(Failure::new(Exit::CostLimit, message));
        let spent = self.cost_usd + self.estimated_usd;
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
