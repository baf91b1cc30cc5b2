//! Trying providers, side by side. No try sends anything of the user's, and one that is paid for enters the ledger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lathe_protocol::{Failure, Message, ModelCall, Part, Reasoning};
use lathe_providers::{Client, ErrorKind, Model, Provider, ProviderError, Request};
use lathe_runtime::Site;
use lathe_store::Store;

use crate::block_on;

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
/// The least that the Responses format takes.
const REPLY_TOKENS: u64 = 16;

#[derive(Clone)]
pub struct Probe<'a> {
    pub provider: Arc<Provider>,
    /// Without one, the provider's default, or the first that it lists.
    pub model: Option<Model>,
    /// In place of the provider's own.
    pub key: Option<&'a str>,
    pub depth: Depth,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only as much as it takes to know a model's name.
    Name,
    /// A check of the key, or a local server's list. A short call only where there is neither.
    Cheapest,
    Call,
}

pub struct Tried {
    pub provider: Arc<Provider>,
    pub outcome: Result<Model, ProviderError>,
    pub took: Duration,
}

impl Probe<'_> {
    pub fn of(provider: &Arc<Provider>, depth: Depth) -> Self {
        Self { provider: provider.clone(), model: None, key: None, depth }
    }

    pub fn of_model(model: Model, depth: Depth) -> Self {
        Self { provider: model.provider.clone(), model: Some(model), key: None, depth }
    }

    async fn run(&self, site: &Site, timeout: Duration, paid: &mut Option<ModelCall>) -> Result<Model, ProviderError> {
        let (providers, provider) = (&site.providers, &self.provider);
        let named = self.model.clone().or_else(|| providers.choose(None, Some(&provider.name)).ok());
        if let Some(model) = named.clone().filter(|_| self.depth == Depth::Name) {
            return Ok(model);
        }
        let connection = providers.open(provider, self.key).await?;
        let model = match named {
            Some(model) if provider.is_local() && self.depth == Depth::Cheapest => connection.describe(model).await?,
            Some(model) => model,
            None => connection.models(providers, timeout).await?.into_iter().next().ok_or_else(|| {
                ProviderError::new(
                    ErrorKind::Permanent,
                    "it is running, but has no local chat model; load or download one",
                )
            })?,
        };
        let is_enough = match self.depth {
            Depth::Name => true,
            Depth::Cheapest =>
            // Only a call shows whether a model that the catalogue lacks exists.
            {
                provider.is_local() || (model.facts().is_some() && connection.check_key(timeout).await?)
            }
            Depth::Call => false,
        };
        if is_enough {
            return Ok(model);
        }
        let client = Client::new(providers, connection, model).await?;
        let mut call = client.call(&Request {
            system: "This is a connection test.",
            messages: &[Message::User(vec![Part::Text("Reply with OK.".into())])],
            reasoning: if client.model().facts().is_some() { Reasoning::None } else { Reasoning::Default },
            cache_key: "test",
            max_output: Some(REPLY_TOKENS),
            ..Request::default()
        });
        // It stands if the time runs out.
        *paid = Some(ModelCall { cost_usd: None, ..call.record(Some("timed out".into())) });
        let outcome = call.attempt(|_| {}).await;
        *paid = Some(call.record(outcome.as_ref().err().map(ToString::to_string)));
        outcome.map(|_| client.model().clone())
    }
}

pub fn try_all(site: &Site, probes: &[Probe<'_>], timeout: Duration) -> Result<Vec<Tried>, Failure> {
    let try_one = async |probe: &Probe<'_>| {
        let (started, mut paid) = (Instant::now(), None);
        let outcome = tokio::time::timeout(timeout, probe.run(site, timeout, &mut paid)).await.unwrap_or_else(|_| {
            Err(ProviderError::new(
                ErrorKind::Transient,
                format!("no answer in {} ms; check the network and any proxy", timeout.as_millis()),
            ))
        });
        (Tried { provider: probe.provider.clone(), outcome, took: started.elapsed() }, paid)
    };
    let (tried, paid): (Vec<_>, Vec<_>) = block_on(join_all(probes.iter().map(try_one)))?.into_iter().unzip();
    for call in paid.into_iter().flatten() {
        Store::open(&site.home.folder).and_then(|store| store.add_to_ledger(&call)).map_err(Failure::error)?;
    }
    Ok(tried)
}

/// The model that a new run would use, and those that it could fall back on.
pub fn chain(site: &Site) -> Vec<Result<Model, Failure>> {
    let fallback = site.settings.fallback.iter().flatten().map(|name| ("fallback", Some(&**name)));
    let choose = |(key, name)| usable(site, name).map_err(|failure| site.layers.blame(key, failure));
    [("model", site.settings.model.as_deref())].into_iter().chain(fallback).map(choose).collect()
}

pub fn usable(site: &Site, name: Option<&str>) -> Result<Model, Failure> {
    site.providers.choose(name, None).and_then(|model| model.provider.check_set_up().map(|()| model))
}
