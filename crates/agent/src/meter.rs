//! What a turn has spent, against what it may.

use lathe_protocol::{Exit, Failure, Usage, UsageReport};

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub steps: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Counts each token once, when it first enters the conversation.
    pub tokens: Option<u64>,
}

pub struct Meter {
    limits: Limits,
    usage: Usage,
    /// `None` if the model has no known price.
    cost_usd: Option<f64>,
    conversation_tokens: u64,
    pub new_tokens: u64,
}

impl Meter {
    pub fn new(limits: Limits, is_priced: bool, conversation_tokens: u64) -> Self {
        Self { limits, usage: Usage::default(), cost_usd: is_priced.then_some(0.0), conversation_tokens, new_tokens: 0 }
    }

    /// For every attempt, since failed ones are billed too.
    pub fn charge(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage += usage;
        self.cost_usd = self.cost_usd.zip(cost_usd).map(|(spent, cost)| spent + cost);
    }

    /// For every reply that joins the conversation.
    pub fn grow(&mut self, usage: Usage) {
        self.new_tokens += usage.prompt().saturating_sub(self.conversation_tokens) + usage.output;
        self.conversation_tokens = usage.total();
    }

    pub fn check(&self) -> Result<(), Failure> {
        let reached = |message| Err(Failure::new(Exit::CostLimit, message));
        match (self.limits.cost_usd.zip(self.cost_usd), self.limits.tokens) {
            (Some((limit, spent)), _) if spent >= limit => {
                reached(format!("spent ${spent:.4}, which reaches --max-cost {limit}"))
            }
            (_, Some(limit)) if self.new_tokens >= limit => {
                reached(format!("used {} tokens, which reaches --budget {limit}", self.new_tokens))
            }
            _ => Ok(()),
        }
    }

    pub fn report(&self) -> UsageReport {
        UsageReport::new(self.usage, self.cost_usd)
    }
}
