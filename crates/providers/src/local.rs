//! Servers that people run themselves: which models they have, and the window that each really gets.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rows::Dialect;
use crate::{Connection, ErrorKind, Model, ProviderError, Providers, http};

/// For a server that lets lathe choose. Their own default, 4,096, holds little more than the system prompt, and a
/// model's whole window can take more memory than the model does.
const WANTED_CONTEXT: u64 = 32_768;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

impl Connection {
    /// The chat models that the server offers, those that are loaded and can call tools first.
    pub async fn models(&self, providers: &Providers, timeout: Duration) -> Result<Vec<Model>, ProviderError> {
        let mut offered = self.offered(timeout).await?;
        offered.sort_by_key(|offer| (!offer.is_loaded, offer.native_tools == Some(false)));
        let models = offered.into_iter().filter(|offer| !offer.is_remote && !is_embedder(&offer.id));
        Ok(models.filter_map(|offer| Some(offer.describe(providers.model(&self.provider, &offer.id).ok()?))).collect())
    }

    /// Ollama's list leaves the window out.
    pub async fn with_window(&self, model: Model) -> Model {
        if self.provider.row.dialect == Dialect::Ollama {
            self.describe(model.clone()).await.unwrap_or(model)
        } else {
            model
        }
    }

    /// Adds what the server knows of a model.
    pub async fn describe(&self, model: Model) -> Result<Model, ProviderError> {
        Ok(self.offer_for(&model).await?.describe(model))
    }

    /// The same, and LM Studio loads the model, since by itself it would do so with a tiny window.
    pub(crate) async fn prepare(&self, model: Model) -> Result<Model, ProviderError> {
        let offer = self.offer_for(&model).await?;
        let model = offer.describe(model);
        if self.provider.row.dialect == Dialect::LmStudio && !offer.is_loaded && offer.context.is_some() {
            let load = json!({"model": offer.id, "context_length": model.context_window()});
            self.ask(self.at_root("/api/v1/models/load"), Some(load), self.stall_timeout).await?;
        }
        Ok(model)
    }

    async fn offer_for(&self, model: &Model) -> Result<Offer, ProviderError> {
        let dialect = self.provider.row.dialect;
        if dialect == Dialect::Ollama {
            return self.shown_by_ollama(&model.id).await;
        }
        let offered = self.offered(ANSWER_TIMEOUT).await?;
        // With one model, llama.cpp answers to any name.
        let only = offered.first().filter(|_| dialect == Dialect::LlamaCpp && offered.len() == 1);
        let Some(mut offer) = offered.iter().find(|offer| offer.id == model.id).or(only).cloned() else {
            let names: Vec<_> = offered.iter().map(|offer| &*offer.id).collect();
            return Err(self.lacks(&model.id, &names));
        };
        if dialect == Dialect::LlamaCpp {
            let mut url = self.at_root("/props");
            url.query_pairs_mut().append_pair("model", &offer.id);
            let properties = self.ask(url, None, self.stall_timeout).await.unwrap_or_default();
            offer.context =
                properties["default_generation_settings"]["n_ctx"].as_u64().filter(|size| *size > 0).or(offer.context);
            offer.images = properties["modalities"]["vision"].as_bool();
            offer.native_tools = properties["chat_template_caps"]["supports_tools"].as_bool();
        }
        Ok(offer)
    }

    pub(crate) fn at_root(&self, path: &str) -> reqwest::Url {
        let mut root = self.base.clone();
        root.set_path(self.base.path().trim_end_matches("/v1"));
        http::join(&root, path)
    }

    fn lacks(&self, id: &str, names: &[&str]) -> ProviderError {
        let name = &self.provider.name;
        let guess =
            lathe_config::nearest(id, names.iter().copied()).map(|near| format!("did you mean {name}/{near}? "));
        let pull = (self.provider.row.dialect == Dialect::Ollama).then(|| format!(", and `ollama pull {id}` gets one"));
        let (guess, pull) = (guess.unwrap_or_default(), pull.unwrap_or_default());
        ProviderError::new(
            ErrorKind::Permanent,
            format!("{name} has no model `{id}`; {guess}`lathe models {name}` lists its models{pull}"),
        )
    }

    async fn offered(&self, timeout: Duration) -> Result<Vec<Offer>, ProviderError> {
        let list = async |url, field: &str, read: fn(&Value) -> Option<Offer>| {
            let unknown =
                || ProviderError::new(ErrorKind::Permanent, format!("the server there is not {}", self.provider.name));
            Ok(self.ask(url, None, timeout).await?[field]
                .as_array()
                .ok_or_else(unknown)?
                .iter()
                .filter_map(read)
                .collect::<Vec<_>>())
        };
        let listed = async || list(http::join(&self.base, "/models"), "data", Offer::listed).await;
        let offered = match self.provider.row.dialect {
            Dialect::Ollama => list(self.at_root("/api/tags"), "models", Offer::of_ollama).await?,
            Dialect::LmStudio => match list(self.at_root("/api/v1/models"), "models", Offer::of_lm_studio).await {
                // Before version 0.4 it has only the common list.
                Err(ProviderError { kind: ErrorKind::Permanent, .. }) => listed().await?,
                offered => offered?,
            },
            _ => listed().await?,
        };
        Ok(offered)
    }

    async fn shown_by_ollama(&self, id: &str) -> Result<Offer, ProviderError> {
        let shown = match self.ask(self.at_root("/api/show"), Some(json!({"model": id})), ANSWER_TIMEOUT).await {
            Err(error) if error.status == Some(404) => {
                let offered = self.offered(ANSWER_TIMEOUT).await?;
                return Err(self.lacks(id, &Vec::from_iter(offered.iter().map(|offer| &*offer.id))));
            }
            shown => shown?,
        };
        let running = self.ask(self.at_root("/api/ps"), None, ANSWER_TIMEOUT).await.unwrap_or_default();
        let is_meant = |model: &&Value| model["name"] == id || model["name"] == format!("{id}:latest");
        let loaded = running["models"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_meant)
            .and_then(|model| model["context_length"].as_u64());
        let facts = &shown["model_info"];
        let trained =
            facts[format!("{}.context_length", facts["general.architecture"].as_str().unwrap_or_default())].as_u64();
        let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
        let of_modelfile = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let wanted = match shown["remote_host"].is_string() {
            true => trained,
            false => of_modelfile.or(loaded.filter(|size| *size > WANTED_CONTEXT)),
        };
        Ok(Offer {
            context: Some(wanted.unwrap_or(WANTED_CONTEXT).min(trained.unwrap_or(u64::MAX))),
            ..Offer::capable_of(id, &shown)
        })
    }
}

fn is_embedder(id: &str) -> bool {
    id.to_lowercase()
        .split(|letter: char| !letter.is_alphabetic())
        .any(|word| matches!(word, "embed" | "embedding" | "embeddinggemma"))
}

#[derive(Clone, Default)]
struct Offer {
    id: String,
    context: Option<u64>,
    images: Option<bool>,
    native_tools: Option<bool>,
    reasons: Option<bool>,
    is_loaded: bool,
    /// Ollama passes its requests on to a cloud.
    is_remote: bool,
}

impl Offer {
    fn listed(model: &Value) -> Option<Self> {
        let context = [&model["meta"]["n_ctx"], &model["max_model_len"], &model["context_length"]]
            .into_iter()
            .find_map(Value::as_u64);
        Some(Self { id: model["id"].as_str()?.into(), context, ..Self::default() })
    }

    fn of_ollama(model: &Value) -> Option<Self> {
        let is_embedder = model["details"]["family"].as_str().is_some_and(|family| family.contains("bert"));
        Some(Self::capable_of(model["name"].as_str().filter(|_| !is_embedder)?, model))
    }

    fn capable_of(id: &str, model: &Value) -> Self {
        let can = |what: &str| model["capabilities"].as_array().map(|all| all.iter().any(|listed| listed == what));
        let is_remote = model["remote_host"].is_string();
        Self {
            id: id.into(),
            images: can("vision"),
            native_tools: can("tools"),
            reasons: can("thinking"),
            is_remote,
            ..Self::default()
        }
    }

    fn of_lm_studio(model: &Value) -> Option<Self> {
        let loaded = model["loaded_instances"][0]["config"]["context_length"].as_u64();
        Some(Self {
            id: model["key"].as_str().filter(|_| model["type"] != "embedding")?.into(),
            context: loaded.or(model["max_context_length"].as_u64().map(|most| most.min(WANTED_CONTEXT))),
            images: model["capabilities"]["vision"].as_bool(),
            is_loaded: loaded.is_some(),
            ..Self::default()
        })
    }

    /// The user's settings go first, but cannot widen a window that the server has fixed.
    fn describe(&self, mut model: Model) -> Model {
        let is_fixed = self.is_loaded || matches!(model.dialect(), Dialect::LlamaCpp | Dialect::Vllm);
        let (own, served) = (&mut model.own, self.context.and_then(NonZeroU64::new));
        own.context = if is_fixed { own.context.into_iter().chain(served).min() } else { own.context.or(served) };
        own.images = own.images.or(self.images);
        own.native_tools = own.native_tools.or(self.native_tools);
        Model { reasons: self.reasons, ..model }
    }
}
