//! Providers as data, and the choice of a model.

use std::fmt;

use lathe_config::variable;
use lathe_protocol::{Exit, Failure, Reasoning, Usage};

use crate::catalogue::Facts;
use crate::wire::Format;

#[derive(Debug)]
pub(crate) struct Provider {
    pub name: &'static str,
    pub format: Format,
    pub key_variables: &'static [&'static str],
    /// Where to get a key. `None` if the provider works without one.
    pub key_page: Option<&'static str>,
    pub url_variable: &'static str,
    pub default_url: Option<&'static str>,
    pub default_model: Option<&'static str>,
}

/// With no model named, the first that has a key is used.
const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        format: Format::Anthropic,
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        key_page: Some("https://platform.claude.com/settings/keys"),
        url_variable: "ANTHROPIC_BASE_URL",
        default_url: Some("https://api.anthropic.com"),
        default_model: Some("claude-sonnet-5-6"),
    },
    Provider {
        name: "openai",
        format: Format::Responses,
        key_variables: &["OPENAI_API_KEY"],
        key_page: Some("https://platform.openai.com/api-keys"),
        url_variable: "OPENAI_BASE_URL",
        default_url: Some("https://api.openai.com/v1"),
        default_model: Some("gpt-6.2-sol"),
    },
    Provider {
        name: "compatible",
        format: Format::Chat,
        key_variables: &["LATHE_COMPATIBLE_API_KEY"],
        key_page: None,
        url_variable: "LATHE_COMPATIBLE_BASE_URL",
        default_url: None,
        default_model: None,
    },
];

/// The variables that hold providers' keys, which commands must not see.
pub fn secret_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().flat_map(|provider| provider.key_variables).copied()
}

/// Keys of other providers, of clouds and of agents. Confined commands do not see these either.
pub const OTHER_SECRET_VARIABLES: &str = "
    GEMINI_API_KEY GOOGLE_API_KEY AZURE_OPENAI_API_KEY XAI_API_KEY DEEPSEEK_API_KEY MISTRAL_API_KEY GROQ_API_KEY
    OPENROUTER_API_KEY TOGETHER_API_KEY FIREWORKS_API_KEY CEREBRAS_API_KEY CLAUDE_CODE_OAUTH_TOKEN CODEX_API_KEY
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK AZURE_CLIENT_SECRET
    LATHE_LICENSE_KEY";

impl Provider {
    fn named(name: &str) -> Result<&'static Self, Failure> {
        PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
            Failure::usage(format!("there is no provider `{name}`; use one of: {}", known.join(", ")))
        })
    }

    pub fn key(&self) -> Option<String> {
        self.key_variables.iter().find_map(|name| variable(name))
    }

    pub fn how_to_set_up(&self) -> String {
        match self.key_page {
            Some(page) => format!("set {} to a key from {page}", self.key_variables[0]),
            None => format!(
                "set {} to a Chat Completions server, such as http://localhost:11434/v1, and pass -m {}/MODEL",
                self.url_variable, self.name
            ),
        }
    }
}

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
        let mut candidates = PROVIDERS.iter().filter_map(|provider| Self::new(provider, name).ok());
        candidates.find(|model| model.facts.is_some()).ok_or_else(|| {
            Failure::usage(format!(
                "name the provider of `{name}`: anthropic/{name}, openai/{name} or compatible/{name}"
            ))
        })
    }

    fn from_keys() -> Result<Self, Failure> {
        let usable =
            PROVIDERS.iter().find_map(|provider| provider.key().and(provider.default_model).zip(Some(provider)));
        let Some((id, provider)) = usable else {
            let ways: Vec<_> = PROVIDERS.iter().map(Provider::how_to_set_up).collect();
            let message = format!("no model is set up. Do one of these:\n  - {}", ways.join("\n  - "));
            return Err(Failure::new(Exit::Credentials, message));
        };
        Self::new(provider, id)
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
