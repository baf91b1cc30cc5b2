//! What is known of each model: one line of `models.jsonl` each, so a start parses only the line that it needs.

use lathe_protocol::{Reasoning, Usage};
use serde::Deserialize;

const MODELS: &str = include_str!("models.jsonl");
const USD_PER_SEARCH: f64 = 0.01;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Facts {
    /// `provider/id`
    pub id: String,
    pub context: u64,
    pub max_output: u64,
    pub images: bool,
    pub price: Price,
    tier: Option<Tier>,
    /// Empty for a model that does not reason.
    #[serde(default)]
    pub levels: Vec<Reasoning>,
    /// Reasoning is given as a number of tokens rather than a level.
    #[serde(default)]
    pub thinking_budget: bool,
    /// The provider can add tools in mid-conversation.
    #[serde(default)]
    pub late_tools: bool,
}

/// US dollars for a million tokens. The file lists the four in this order.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    /// A model with no cache price of its own charges those tokens as plain input.
    pub fn as_charged(self) -> Self {
        let or_input = |rate: f64| if rate > 0.0 { rate } else { self.input };
        Self { cache_read: or_input(self.cache_read), cache_write: or_input(self.cache_write), ..self }
    }
}

/// Prices the whole of a request whose input is above a size.
#[derive(Clone, Copy, Debug, Deserialize)]
struct Tier {
    above: u64,
    price: Price,
}

impl Facts {
    /// `name` is `provider/id`. A dated snapshot has the facts of its model.
    pub fn of(name: &str) -> Option<Self> {
        let find = |name: &str| {
            let start = format!("{{\"id\":\"{name}\",");
            serde_json::from_str(MODELS[MODELS.find(&start)?..].lines().next()?).ok()
        };
        find(name).or_else(|| find(without_date(name)?))
    }

    pub fn cost_usd(&self, usage: Usage) -> f64 {
        let price = self.tier.filter(|tier| usage.prompt() > tier.above).map_or(self.price, |tier| tier.price);
        let price = price.as_charged();
        let millionths = usage.uncached as f64 * price.input
            + usage.cache_read as f64 * price.cache_read
            + usage.cache_write as f64 * price.cache_write
            + usage.output as f64 * price.output;
        millionths / 1e6 + usage.web_searches as f64 * USD_PER_SEARCH
    }
}

pub fn all() -> impl Iterator<Item = Facts> {
    MODELS.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// The model that a mistyped name, with or without its provider, most likely means.
pub fn nearest(name: &str) -> Option<String> {
    const MOST_SLIPS: usize = 3;
    let name = name.to_lowercase();
    let slips = |full: &str| {
        let spellings = [full, full.split_once('/').map_or(full, |(_, id)| id)];
        spellings.map(|spelling| strsim::damerau_levenshtein(&spelling.to_lowercase(), &name)).into_iter().min()
    };
    all().map(|facts| facts.id).min_by_key(|full| slips(full)).filter(|full| slips(full) <= Some(MOST_SLIPS))
}

fn without_date(name: &str) -> Option<&str> {
    ["-20251101".len(), "-2025-11-01".len()].into_iter().find_map(|length| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        (date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8).then_some(model)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_by_its_id() {
        for line in MODELS.lines() {
            let facts: Facts = serde_json::from_str(line).unwrap();
            assert!(Facts::of(&facts.id).is_some(), "{line}");
        }
    }

    #[test]
    fn a_dated_snapshot_is_its_model_and_another_suffix_is_not() {
        assert!(Facts::of("anthropic/claude-haiku-4-5-20251001").is_some());
        assert!(Facts::of("openai/gpt-4o-2024-11-20").is_some());
        assert!(Facts::of("openai/gpt-4o-audio").is_none());
    }

    #[test]
    fn each_kind_of_token_has_its_price_and_a_tier_prices_the_whole_request() {
        let facts = Facts::of("openai/gpt-6.3-astra").unwrap();
        let small = Usage { uncached: 1000, cache_read: 100_000, cache_write: 2000, output: 500, web_searches: 1 };
        assert!((facts.cost_usd(small) - (0.008 + 0.04 + 0.02 + 0.02 + 0.01)).abs() < 1e-12);
        let large = Usage { uncached: 300_000, output: 1000, ..Usage::default() };
        assert!((facts.cost_usd(large) - (4.8 + 0.06)).abs() < 1e-12);
    }
}
