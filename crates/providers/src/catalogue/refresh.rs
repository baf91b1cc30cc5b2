//! Bringing the catalogue up to date from models.dev.

use std::time::Duration;

use lathe_config::{Price, variable, write_whole};
use lathe_protocol::{Failure, Reasoning};
use reqwest::Url;
use serde_json::Value;

use super::{BUILT_IN, Catalogue, Facts, Tier, find};
use crate::rows::ROWS;
use crate::{Providers, http, provider_name};

const SOURCE: &str = "https://models.dev/api.json";
const SOURCE_VARIABLE: &str = "LATHE_CATALOGUE_URL";
const TIMEOUT: Duration = Duration::from_secs(60);

impl Providers {
    /// Returns how many models are new, and how many have changed. If it fails, the catalogue stays as it was.
    pub async fn refresh_catalogue(&self) -> Result<[usize; 2], Failure> {
        let source = variable(SOURCE_VARIABLE).unwrap_or_else(|| SOURCE.into());
        let url = Url::parse(&source).map_err(|error| Failure::usage(format!("{SOURCE_VARIABLE}: {error}")))?;
        let failed = |problem: String| Failure::error(format!("the catalogue stays as it was: {problem}"));
        let request = http::client(&url, TIMEOUT).map_err(Failure::error)?.get(url.clone());
        let list = http::fetch(request, TIMEOUT).await.map_err(|error| failed(error.message))?;

        let known = list.as_object().into_iter().flatten().map(|(name, provider)| (provider_name(name), provider));
        let hosted = known.filter(|(name, _)| ROWS.iter().any(|row| row.name == name && row.key_page.is_some()));
        let models: Vec<_> = hosted
            .flat_map(|(name, provider)| {
                let models = provider["models"].as_object().into_iter().flatten();
                models.filter_map(move |(id, model)| facts(format!("{name}/{id}"), model))
            })
            .collect();
        if models.is_empty() {
            return Err(failed(format!(
                "{} lists no models in the form of models.dev",
                url.origin().ascii_serialization()
            )));
        }
        let before: Vec<_> = models.iter().map(|facts| self.catalogue.facts(&facts.id)).collect();
        let new = before.iter().filter(|old| old.is_none()).count();
        let changed = models
            .iter()
            .zip(&before)
            .filter(|(now, old)| old.as_ref().is_some_and(|old| old.id == now.id && old != *now))
            .count();
        let differing = models.iter().filter(|facts| find(BUILT_IN, &facts.id).as_ref() != Some(facts));
        let lines: String =
            differing.filter_map(|facts| serde_json::to_string(facts).ok()).map(|line| line + "\n").collect();
        self.home.create("")?;
        write_whole(&Catalogue::file(&self.home), &lines, None).map(|()| [new, changed])
    }
}

/// `None` for a model that lathe could not work with.
fn facts(id: String, model: &Value) -> Option<Facts> {
    let has = |direction: &str, kind: &str| {
        model["modalities"][direction].as_array().is_some_and(|kinds| kinds.iter().any(|listed| listed == kind))
    };
    // A model with a `provider` of its own is served at another address, or in another format.
    let is_usable = model["tool_call"] == true
        && has("output", "text")
        && model["status"] != "deprecated"
        && model["provider"]["npm"].is_null();
    let limit = |name: &str| model["limit"][name].as_u64().filter(|tokens| is_usable && *tokens > 0);
    let tier = |tier: &Value| Some(Tier { above: tier["tier"]["size"].as_u64()?, price: price(tier)? });
    let mut tiers: Vec<_> = model["cost"]["tiers"].as_array().into_iter().flatten().filter_map(tier).collect();
    tiers.sort_by_key(|tier| tier.above);

    let option = |kind: &str| model["reasoning_options"].as_array()?.iter().find(|option| option["type"] == kind);
    let efforts = option("effort").and_then(|option| option["values"].as_array()).into_iter().flatten();
    let mut levels: Vec<Reasoning> = efforts.filter_map(|level| level.as_str()?.parse().ok()).collect();
    levels.retain(|level| *level != Reasoning::Default);
    let thinking_budget = levels.is_empty() && option("budget_tokens").is_some();
    if thinking_budget {
        levels = vec![Reasoning::None, Reasoning::Low, Reasoning::Medium, Reasoning::High];
    }
    levels.sort_by_key(|level| *level as u8);

    let (context, max_output, price) = (limit("input").or(limit("context"))?, limit("output")?, price(&model["cost"]));
    if !id.chars().all(|letter| letter.is_ascii_graphic() && !matches!(letter, '"' | '\\' | ',')) {
        return None;
    }
    let listed = Facts {
        context,
        max_output,
        images: has("input", "image"),
        price,
        tiers,
        levels,
        thinking_budget,
        late_tools: false,
        id,
    };
    // How to speak to a model is known better here than there.
    Some(match find(BUILT_IN, &listed.id) {
        Some(own) if price.is_none() => Facts { context, max_output, ..own },
        Some(own) => Facts { context, max_output, price, tiers: listed.tiers, ..own },
        None => listed,
    })
}

fn price(cost: &Value) -> Option<Price> {
    let rate = |name: &str| cost[name].as_f64().filter(|rate| *rate >= 0.0);
    let [cache_read, cache_write] = ["cache_read", "cache_write"].map(|name| rate(name).unwrap_or(0.0));
    Some(Price { input: rate("input")?, output: rate("output")?, cache_read, cache_write })
}
