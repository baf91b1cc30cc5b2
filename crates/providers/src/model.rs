//! The choice of a model.

use std::fmt;

use lathe_protocol::{Exit, Failure, Reasoning, Usage};

use crate::catalogue::{self, Facts};
use crate::provider::{PROVIDERS, Provider};

#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) provider: &'static Provider,
    pub(crate) id: String,
    /// `None` for a model that the catalogue lacks. It still runs.
    pub(crate) facts: Option<Facts>,
}

impl Model {
    /// `name` is `provider/id`, or an id of `provider` or of the catalogue. With neither, the keys decide.
    pub fn choose(name: Option<&str>, provider: Option<&str>) -> Result<Self, Failure> {
        match (name.map(str::trim), provider.map(Provider::named).transpose()?) {
            (Some(name), Some(provider)) => {
                Self::new(provider, name.strip_prefix(&format!("{}/", provider.name)).unwrap_or(name))
            }
            (Some(name), None) => Self::named(name),
            (None, Some(provider)) => Self::new(provider, provider.default_model.unwrap_or_default()),
            (None, None) => Self::from_keys(),
        }
    }

    fn new(provider: &'static Provider, id: &str) -> Result<Self, Failure> {
        if id.is_empty() {
            return Err(Failure::usage(format!("name a model of that provider: -m {}/MODEL", provider.name)));
        }
        Ok(Self { provider, id: id.to_owned(), facts: Facts::of(&format!("{}/{id}", provider.name)) })
    }

    fn named(name: &str) -> Result<Self, Failure> {
        if let Some((provider, id)) = name.split_once('/') {
            return Self::new(Provider::named(provider)?, id);
        }
        let candidates = PROVIDERS.iter().filter_map(|provider| Self::new(provider, name).ok());
        let known: Vec<_> = candidates.filter(|model| model.facts.is_some()).collect();
        known.iter().find(|model| model.provider.key().is_some()).or(known.first()).cloned().ok_or_else(|| {
            let guess =
                catalogue::nearest(name).map(|near| format!("did you mean {near}? If not, ")).unwrap_or_default();
            Failure::usage(format!(
                "`{name}` is not in the catalogue; {guess}name its provider, as in compatible/{name}"
            ))
        })
    }

    fn from_keys() -> Result<Self, Failure> {
        let usable = PROVIDERS
            .iter()
            .filter(|provider| provider.is_set_up())
            .find_map(|provider| provider.default_model.zip(Some(provider)));
        let Some((id, provider)) = usable else {
            let (common, others): (Vec<_>, Vec<_>) = PROVIDERS
                .iter()
                .partition(|provider| ["anthropic", "openai", "google", "compatible"].contains(&provider.name));
            let ways: Vec<_> = common.into_iter().map(Provider::how_to_set_up).collect();
            let others: Vec<_> = others.iter().map(|provider| provider.key_variables[0]).collect();
            let message = format!(
                "no model is set up. Do one of these:\n  - {}\n  - set one of {}",
                ways.join("\n  - "),
                others.join(", ")
            );
            return Err(Failure::new(Exit::Credentials, message));
        };
        Self::new(provider, id)
    }

    /// Every model of the catalogue.
    pub fn all() -> impl Iterator<Item = Self> {
        catalogue::all().filter_map(|facts| {
            let (provider, id) = facts.id.split_once('/')?;
            Some(Self { provider: Provider::named(provider).ok()?, id: id.to_owned(), facts: Some(facts.clone()) })
        })
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.facts.as_ref()
    }

    pub fn is_set_up(&self) -> bool {
        self.provider.is_set_up()
    }

    pub(crate) fn is_claude(&self) -> bool {
        self.id.contains("claude")
    }

    pub fn context_window(&self) -> Option<u64> {
        self.facts.as_ref().map(|facts| facts.context)
    }

    /// A model that the catalogue lacks is tried: if it rejects an image, the image is dropped.
    pub fn takes_images(&self) -> bool {
        self.facts.as_ref().is_none_or(|facts| facts.images)
    }

    /// OpenAI has trained its models on `apply_patch` since GPT-4.1.
    pub fn knows_apply_patch(&self) -> bool {
        let id = self.id.rsplit('/').next().unwrap_or_default();
        let older = ["gpt-3", "gpt-4o", "gpt-4-"].iter().any(|family| id.starts_with(family)) || id == "gpt-4";
        id.contains("codex") || (id.starts_with("gpt-") && !older)
    }

    pub fn cost_usd(&self, usage: Usage) -> Option<f64> {
        self.facts.as_ref().map(|facts| facts.cost_usd(usage))
    }

    pub(crate) fn takes_late_tools(&self) -> bool {
        self.facts.as_ref().is_some_and(|facts| facts.late_tools)
    }

    /// The level to send: the nearest that the model has, the higher of two. `None` leaves it to the model.
    pub(crate) fn level_for(&self, wanted: Reasoning) -> Option<Reasoning> {
        let wanted = match wanted {
            Reasoning::Default => return None,
            Reasoning::On => Reasoning::Medium,
            level => level,
        };
        let Some(facts) = &self.facts else { return Some(wanted) };
        facts.levels.iter().rev().copied().min_by_key(|level| (*level as u8).abs_diff(wanted as u8))
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.provider.name, self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str) -> Model {
        Model::choose(Some(name), None).unwrap()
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
        assert_eq!(model("compatible/meta/llama").id, "meta/llama");
        assert_eq!(Model::choose(Some("meta/llama"), Some("compatible")).unwrap().id, "meta/llama");
        for provider in PROVIDERS.iter().filter(|provider| provider.default_model.is_some()) {
            assert!(Model::choose(None, Some(provider.name)).unwrap().facts.is_some());
        }
    }
}
