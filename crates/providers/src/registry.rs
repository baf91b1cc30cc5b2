//! The providers that this user has, and the choice of a model among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lathe_config::{Home, ModelSettings, Settings, Vault, nearest};
use lathe_protocol::{Exit, Failure};

use crate::catalogue::{Catalogue, Facts};
use crate::rows::{ALIASES, Auth, ROWS, Row};
use crate::{Model, Provider, is_fresh};

/// A longer word in the place of a name may be a key.
const LONGEST_NAME: usize = 20;

pub struct Providers {
    pub(crate) home: Home,
    pub(crate) stall_timeout: Duration,
    pub(crate) catalogue: Catalogue,
    pub vault: Vault,
    all: Vec<Arc<Provider>>,
    models: BTreeMap<String, ModelSettings>,
}

impl Providers {
    /// Asks neither the keyring nor the network.
    pub fn load(home: &Home, settings: &Settings, vault: Vault) -> Result<Self, Failure> {
        let provider = |name: &str, row: &'static Row, own| {
            let is_signed_in = row.auth == Auth::ChatGpt
                && vault.chatgpt.as_ref().is_some_and(|tokens| tokens.refresh_token.is_some() || is_fresh(tokens));
            Arc::new(Provider {
                name: name.to_owned(),
                row,
                own,
                saved_key: vault.keys.get(name).cloned(),
                is_signed_in,
            })
        };
        let mut endpoints: BTreeMap<_, _> =
            settings.providers.iter().map(|(name, own)| (provider_name(name), own.clone())).collect();
        let mut all = Vec::from_iter(
            ROWS.iter().map(|row| provider(row.name, row, endpoints.remove(row.name).unwrap_or_default())),
        );
        all.extend(
            endpoints.into_iter().map(|(name, own)| provider(&name, Row::for_api(own.api.unwrap_or_default()), own)),
        );
        all.iter().try_for_each(|provider| check_endpoint(provider, home))?;
        let (stall_timeout, catalogue) = (settings.stall_timeout(), Catalogue::load(home));
        let providers =
            Self { home: home.clone(), stall_timeout, catalogue, vault, all, models: settings.models.clone() };
        for name in providers.models.keys() {
            let owner = name.split_once('/').ok_or_else(|| Failure::usage("write it as provider/id"));
            owner
                .and_then(|(owner, _)| providers.named(owner))
                .map_err(|failure| Failure::usage(format!("[models.{name:?}] in your settings: {failure}")))?;
        }
        Ok(providers)
    }

    /// The built-in ones in the order in which they are preferred, and then the user's own.
    pub fn all(&self) -> &[Arc<Provider>] {
        &self.all
    }

    pub fn named(&self, written: &str) -> Result<&Arc<Provider>, Failure> {
        let name = provider_name(written);
        self.all.iter().find(|provider| provider.name == name).ok_or_else(|| {
            let known: Vec<_> = self.all.iter().map(|provider| &*provider.name).collect();
            let guess = match nearest(&name, known.iter().copied()).filter(|_| name.len() <= LONGEST_NAME) {
                Some(near) if strsim::damerau_levenshtein(near, &name) <= 2 => {
                    format!("there is no provider `{name}` (did you mean {near}?)")
                }
                Some(_) => format!("there is no provider `{name}`"),
                None => "that is not a provider's name".into(),
            };
            Failure::usage(format!("{guess}; use one of: {}", known.join(", ")))
        })
    }

    /// The variables that hold providers' keys, which commands must not see.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.all.iter().flat_map(|provider| {
            provider
                .row
                .key_variables
                .iter()
                .copied()
                .chain(provider.row.shared_key_variable)
                .chain(provider.own.api_key_env.as_deref())
        })
    }

    /// `name` is `provider/id`, or an id of `provider` or of the catalogue. With neither, the keys decide.
    pub fn choose(&self, name: Option<&str>, provider: Option<&str>) -> Result<Model, Failure> {
        match (name.map(str::trim), provider.map(|name| self.named(name)).transpose()?) {
            (Some(name), Some(provider)) => {
                self.model(provider, name.strip_prefix(&format!("{}/", provider.name)).unwrap_or(name))
            }
            (Some(name), None) => self.model_named(name),
            (None, Some(provider)) => self.model(provider, provider.default_model().unwrap_or_default()),
            (None, None) => self.first_set_up(),
        }
    }

    pub fn model(&self, provider: &Arc<Provider>, id: &str) -> Result<Model, Failure> {
        if id.is_empty() {
            let name = &provider.name;
            return Err(Failure::usage(format!(
                "name a model of that provider: -m {name}/MODEL (see `lathe models {name}`)"
            )));
        }
        Ok(self.with_facts(provider, id, self.catalogue.facts(&format!("{}/{id}", provider.row.name))))
    }

    fn with_facts(&self, provider: &Arc<Provider>, id: &str, facts: Option<Facts>) -> Model {
        let is_meant = |name: &str| {
            name.split_once('/').is_some_and(|(owner, own_id)| own_id == id && provider_name(owner) == provider.name)
        };
        let own = self.models.iter().find(|(name, _)| is_meant(name)).map(|(_, own)| *own).unwrap_or_default();
        Model { provider: provider.clone(), id: id.to_owned(), facts, own, reasons: None }
    }

    fn model_named(&self, name: &str) -> Result<Model, Failure> {
        if let Some((provider, id)) = name.split_once('/') {
            return self.model(self.named(provider)?, id);
        }
        let candidates = self.all.iter().filter_map(|provider| self.model(provider, name).ok());
        let known: Vec<_> = candidates.filter(|model| model.facts.is_some() && !model.provider.is_custom()).collect();
        let usable = known.iter().find(|model| model.provider.is_set_up());
        usable.or(known.first()).cloned().ok_or_else(|| {
            let guess =
                self.catalogue.nearest(name).map(|near| format!("did you mean {near}? If not, ")).unwrap_or_default();
            Failure::usage(format!(
                "`{name}` is not in the catalogue; {guess}name its provider, as in ollama/{name} or compatible/{name}"
            ))
        })
    }

    fn first_set_up(&self) -> Result<Model, Failure> {
        let mut usable = self.all.iter().filter(|provider| provider.is_set_up());
        if let Some((provider, id)) = usable.find_map(|provider| Some((provider, provider.default_model()?))) {
            return self.model(provider, id);
        }
        let common = ["anthropic", "openai", "google"].into_iter().filter_map(|name| self.named(name).ok());
        let ways: String = common.map(|provider| format!("\n  - {}", provider.how_to_set_up())).collect();
        let message = format!(
            "no model is set up. Do one of these:\n  - run `lathe quickstart`, which finds your keys and local servers{ways}\n  \
             - run `lathe auth login codex --device` to use a ChatGPT plan\n  - see `lathe config list-providers` for the others"
        );
        Err(Failure::new(Exit::Credentials, message))
    }

    /// Every model of the catalogue, and those that the settings name.
    pub fn catalogued(&self) -> Vec<Model> {
        let listed = self.catalogue.all().into_iter().filter_map(|facts| {
            let (provider, id) = facts.id.split_once('/')?;
            Some(self.with_facts(self.all.iter().find(|known| known.name == provider)?, id, Some(facts.clone())))
        });
        let mut models: Vec<_> = listed.collect();
        let defaults =
            self.all.iter().filter_map(|provider| self.model(provider, provider.own.default_model.as_deref()?).ok());
        for own in self.models.keys().filter_map(|name| self.model_named(name).ok()).chain(defaults) {
            if !models.contains(&own) {
                models.push(own);
            }
        }
        models
    }

    /// The model of the catalogue that a mistyped name most likely means.
    pub fn nearest(&self, name: &str) -> Option<String> {
        self.catalogue.nearest(name)
    }

    /// For a model that its provider's part of the catalogue lacks: the one that was most likely meant.
    pub fn meant_by(&self, model: &Model) -> Option<String> {
        let is_catalogued = model.provider.row.key_page.is_some() && !model.provider.is_custom();
        (is_catalogued && model.facts.is_none()).then(|| self.catalogue.nearest(&model.to_string())).flatten()
    }
}

/// The name that models carry, for a name or an alias as people write it.
pub fn provider_name(written: &str) -> String {
    let name = written.trim().to_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| (*name).into())
}

fn check_endpoint(provider: &Provider, home: &Home) -> Result<(), Failure> {
    let Provider { name, own, .. } = provider;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
    let problem = match provider.is_custom() {
        true if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) => {
            "needs a name of letters, digits and dashes"
        }
        // A slip here would send past the user's gateway what was meant to go through it.
        true if ROWS.iter().any(|row| {
            row.name.len() > 5 && !name.starts_with(row.name) && strsim::damerau_levenshtein(row.name, name) == 1
        }) =>
        {
            "looks like a slip for a built-in provider (see `lathe config list-providers`); correct it, or use a more distinct name"
        }
        true if own.base_url.is_none() => "is not a built-in provider, so it needs a base_url",
        false if own.api.is_some_and(|api| Row::for_api(api).name != name) => {
            "is a built-in provider, whose api is fixed; use another name"
        }
        _ if own.api_key_env.as_ref().is_some_and(|name| {
            name.is_empty() || !name.bytes().all(|letter| matches!(letter, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        }) =>
        {
            "takes the name of a variable, in capitals, in api_key_env; save a key itself with `lathe keys add`"
        }
        _ => return Ok(()),
    };
    Err(Failure::usage(format!("{}: [providers.{name}] {problem}", home.settings_file.display())))
}
