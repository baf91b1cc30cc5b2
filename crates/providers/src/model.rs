//! One model of one provider, and what is known of it.

use std::fmt;
use std::sync::Arc;

use lathe_config::{ModelSettings, Price};
use lathe_protocol::{Reasoning, Usage};

use crate::Provider;
use crate::catalogue::Facts;
use crate::rows::{Auth, Dialect};
use crate::wire::Format;

#[derive(Clone)]
pub struct Model {
    pub provider: Arc<Provider>,
    pub(crate) id: String,
    /// `None` for a model that the catalogue lacks. It still runs.
    pub(crate) facts: Option<Facts>,
    /// From the settings, or else from a local server. It goes over the catalogue.
    pub(crate) own: ModelSettings,
    /// Whether it reasons, if a local server has said.
    pub(crate) reasons: Option<bool>,
}

impl Model {
    pub fn facts(&self) -> Option<&Facts> {
        self.facts.as_ref()
    }

    pub fn saved_reasoning(&self) -> Option<Reasoning> {
        self.own.reasoning
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.provider.row.dialect
    }

    pub(crate) fn is_claude(&self) -> bool {
        self.id.contains("claude")
    }

    pub fn context_window(&self) -> Option<u64> {
        self.own.context.map(Into::into).or(self.facts.as_ref().map(|facts| facts.context))
    }

    /// With what an overflow has shown. The settings and a local server know better.
    pub fn window_given(&self, learned: Option<u64>) -> Option<u64> {
        self.context_window().into_iter().chain(learned.filter(|_| self.own.context.is_none())).min()
    }

    /// A model that the catalogue lacks is tried: if it rejects an image, the image is dropped.
    pub fn takes_images(&self) -> bool {
        self.own.images.unwrap_or(self.facts.as_ref().is_none_or(|facts| facts.images))
    }

    /// OpenAI has trained its models on `apply_patch` since GPT-4.1.
    pub fn knows_apply_patch(&self) -> bool {
        let id = self.id.rsplit('/').next().unwrap_or_default();
        let older = ["gpt-3", "gpt-4o", "gpt-4-"].iter().any(|family| id.starts_with(family)) || id == "gpt-4";
        id.contains("codex") || (id.starts_with("gpt-") && !older)
    }

    /// The large providers check calls themselves, and bind reasoning to the reply exactly as it was.
    pub(crate) fn may_garble_calls(&self) -> bool {
        let is_elsewhere = self.facts.is_none() && self.provider.written_address().is_some();
        matches!(self.provider.format(), Format::Chat | Format::Ollama) || is_elsewhere
    }

    /// For a request of this many tokens. The user's own server, and a ChatGPT plan, charge nothing for a call.
    pub fn price(&self, prompt_tokens: u64) -> Option<Price> {
        let is_own_server = self.provider.is_local() && !self.provider.is_custom() && !self.id.ends_with("cloud");
        let is_free = is_own_server || self.provider.row.auth == Auth::ChatGpt;
        let listed = || self.facts.as_ref()?.price_at(prompt_tokens);
        self.own.price.or(is_free.then(Price::default)).or_else(listed).map(Price::as_charged)
    }

    pub fn cost_usd(&self, usage: Usage) -> Option<f64> {
        let price = self.price(usage.prompt())?;
        let millionths = usage.uncached as f64 * price.input
            + usage.cache_read as f64 * price.cache_read
            + usage.cache_write as f64 * price.cache_write
            + usage.output as f64 * price.output;
        Some(millionths / 1e6 + usage.web_searches as f64 * self.provider.row.usd_per_search)
    }

    pub(crate) fn takes_late_tools(&self) -> bool {
        self.facts.as_ref().is_some_and(|facts| facts.late_tools)
    }

    /// The level to send: the nearest that the model has, the higher of two. `None` leaves it to the model.
    pub fn level_for(&self, wanted: Reasoning) -> Option<Reasoning> {
        let wanted = match wanted {
            Reasoning::Default => return None,
            Reasoning::On => Reasoning::Medium,
            level => level,
        };
        let Some(facts) = &self.facts else { return Some(wanted).filter(|_| self.reasons != Some(false)) };
        facts.levels.iter().rev().copied().min_by_key(|level| (*level as u8).abs_diff(wanted as u8))
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.provider.name == other.provider.name
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.provider.name, self.id)
    }
}

#[cfg(test)]
mod tests {
    use lathe_config::{Home, Settings};

    use super::*;
    use crate::Providers;

    fn providers() -> Providers {
        Providers::load(&Home::locate(Some("/nonexistent".as_ref())).unwrap(), &Settings::default(), Default::default())
            .unwrap()
    }

    fn model(name: &str) -> Model {
        providers().choose(Some(name), None).unwrap()
    }

    #[test]
    fn a_level_that_the_model_lacks_becomes_the_nearest() {
        assert_eq!(model("claude-opus-5-6").level_for(Reasoning::None), Some(Reasoning::Low));
        assert_eq!(model("gpt-5.1").level_for(Reasoning::Max), Some(Reasoning::High));
        assert_eq!(model("gpt-5.1").level_for(Reasoning::Minimal), Some(Reasoning::Low));
        assert_eq!(model("gpt-4o").level_for(Reasoning::High), None);
        assert_eq!(model("compatible/new").level_for(Reasoning::On), Some(Reasoning::Medium));
    }

    #[test]
    fn an_id_may_hold_slashes_and_every_default_is_in_the_catalogue() {
        let providers = providers();
        assert_eq!(model("compatible/meta/llama").id, "meta/llama");
        assert_eq!(providers.choose(Some("meta/llama"), Some("compatible")).unwrap().id, "meta/llama");
        for provider in providers.all().iter().filter(|provider| provider.default_model().is_some()) {
            assert!(providers.choose(None, Some(&provider.name)).unwrap().facts.is_some());
        }
    }

    #[test]
    fn each_kind_of_token_has_its_price_and_a_tier_prices_the_whole_request() {
        let costs =
            |name, usage, usd: f64| assert!((model(name).cost_usd(usage).unwrap() - usd).abs() < 1e-12, "{name}");
        let small = Usage { uncached: 1000, cache_read: 100_000, cache_write: 2000, output: 500, web_searches: 1 };
        costs("openai/gpt-6.3-astra", small, 0.008 + 0.04 + 0.02 + 0.02 + 0.01);
        costs("openai/gpt-6.3-astra", Usage { uncached: 300_000, output: 1000, ..Usage::default() }, 4.8 + 0.06);
        costs("xai/grok-4.7", small, 0.002 + 0.05 + 0.004 + 0.003 + 0.005);
        costs("ollama/any", Usage { web_searches: 0, ..small }, 0.0);
    }
}
