//! The settings' tables on providers and on models.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    /// Its address, with the version where the API has one, such as https://llm.example.com/v1.
    #[serde(deserialize_with = "web_address")]
    pub base_url: Option<String>,
    /// What it speaks, if it is not a built-in provider. The default is chat.
    pub api: Option<Api>,
    /// The variable that holds its key. `lathe keys add NAME` saves one instead.
    pub api_key_env: Option<String>,
    /// The model that `--provider NAME` takes.
    pub default_model: Option<String>,
    /// Further headers for every request.
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Azure,
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
}

lathe_protocol::named!(Api, "an API", {
    Chat => "chat",
    Responses => "responses",
    Anthropic => "anthropic",
    Gemini => "gemini",
    Azure => "azure",
    Ollama => "ollama",
    LlamaCpp => "llamacpp" | "llama.cpp",
    LmStudio => "lmstudio" | "lm studio",
    Vllm => "vllm",
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The size of its window, in tokens. Ollama and LM Studio load the model with it.
    pub context: Option<NonZeroU64>,
    /// Whether it takes images.
    pub images: Option<bool>,
    /// False describes the tools in the prompt and reads calls from the reply, for a server that cannot do so itself.
    pub native_tools: Option<bool>,
    /// How much it reasons. Only --reasoning goes over this.
    pub reasoning: Option<lathe_protocol::Reasoning>,
    pub price: Option<Price>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
    /// Without it, or at 0, that of input.
    #[serde(default, deserialize_with = "dollars")]
    pub cache_read: f64,
    /// Without it, or at 0, that of input.
    #[serde(default, deserialize_with = "dollars")]
    pub cache_write: f64,
}

impl Price {
    /// A model with no cache price of its own charges those tokens as plain input.
    pub fn as_charged(self) -> Self {
        let or_input = |rate: f64| if rate > 0.0 { rate } else { self.input };
        Self { cache_read: or_input(self.cache_read), cache_write: or_input(self.cache_write), ..self }
    }
}

fn dollars<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let rate = Some(f64::deserialize(input)?).filter(|rate| rate.is_finite() && *rate >= 0.0);
    rate.ok_or_else(|| Error::custom("a price is zero or more, in US dollars for a million tokens"))
}

fn web_address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let address = String::deserialize(input)?.trim().to_owned();
    match ["http://", "https://"].iter().any(|scheme| address.to_lowercase().starts_with(scheme)) {
        true => Ok(Some(address)),
        false => Err(Error::custom("an address starts with http:// or https://")),
    }
}
