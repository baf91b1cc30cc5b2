//! `models`: the catalogue, and what local servers offer.

use std::fmt::Write;
use std::time::Duration;

use futures_util::future::join_all;
use lathe_config::Price;
use lathe_protocol::Failure;
use lathe_providers::{Model, Provider, provider_name};
use lathe_runtime::Site;
use serde_json::{Value, json};

use crate::probe::USUAL_TIMEOUT;
use crate::{Report, block_on};

/// For a server that the user has not asked about.
const GLANCE: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only models whose name has all of these words. A provider's name also asks that server for its models
    filter: Vec<String>,
    /// Print one name a line, and nothing else
    #[arg(long)]
    ids_only: bool,
    /// First update prices and context sizes from models.dev
    #[arg(long)]
    refresh: bool,
}

pub fn run(site: &Site, arguments: &Arguments) -> Result<Report, Failure> {
    if arguments.refresh {
        let [new, changed] = block_on(site.providers.refresh_catalogue())??;
        let message = format!("The catalogue is up to date: {new} models are new and {changed} have changed.");
        return Ok(Report::saying(message, json!({"new": new, "changed": changed})));
    }
    let words: Vec<_> = arguments.filter.iter().flat_map(|words| words.split_whitespace()).collect();
    let mut models = served(site, &words)?;
    let served = models.len();
    let catalogued = site.providers.catalogued().into_iter().filter(|model| !models.contains(model));
    models.splice(..0, Vec::from_iter(catalogued));
    let first_served = models.len() - served;

    let fits = |name: &str| {
        words
            .iter()
            .all(|word| name.contains(&word.to_lowercase()) || name.starts_with(&format!("{}/", provider_name(word))))
    };
    let set_up: Vec<_> =
        site.providers.all().iter().filter(|provider| provider.is_set_up()).map(|provider| &provider.name).collect();
    let rows = models
        .iter()
        .enumerate()
        .map(|(at, model)| (model.to_string(), model, at >= first_served || set_up.contains(&&model.provider.name)));
    let rows: Vec<_> = rows.filter(|(name, ..)| fits(&name.to_lowercase())).collect();
    let width = rows.iter().map(|(name, ..)| name.len()).max().ok_or_else(|| {
        let guess =
            site.providers.nearest(&words.join("-")).map(|near| format!("did you mean {near}? ")).unwrap_or_default();
        Failure::error(format!(
            "no model matches `{}`; {guess}Models outside the catalogue run too, as provider/id",
            words.join(" ")
        ))
    })?;
    let json = json!({"models": Value::from_iter(rows.iter().map(|(name, model, is_usable)| fields(name, model, *is_usable)))});
    if arguments.ids_only {
        return Ok(Report::new(rows.iter().flat_map(|(name, ..)| [name, "\n"]).collect(), json));
    }
    let mut text =
        format!("  {:width$}  {:>9}  {:>8} {:>8} {:>8}  reasoning\n", "model", "context", "input", "cached", "output");
    for (name, model, is_usable) in &rows {
        let rate = |of: fn(Price) -> f64| {
            model.price(0).map_or("unknown".into(), |price| ((of(price) * 1e4).round() / 1e4).to_string())
        };
        let [input, cached, output] =
            [rate(|price| price.input), rate(|price| price.cache_read), rate(|price| price.output)];
        let (mark, context) = (
            if *is_usable { '*' } else { ' ' },
            model.context_window().map_or("unknown".into(), |tokens| tokens.to_string()),
        );
        let line = format!(
            "{mark} {name:width$}  {context:>9}  {input:>8} {cached:>8} {output:>8}  {}",
            levels(model).join(" ")
        );
        let _ = writeln!(text, "{}", line.trim_end());
    }
    text += "\nPrices are US dollars for a million tokens; some rise for long requests. * It is set up.\n";
    Ok(Report::new(text, json))
}

/// Those of the providers that are set up, and those that local servers offer.
pub fn usable(site: &Site) -> Result<Vec<Model>, Failure> {
    let mut models = site.providers.catalogued();
    let served = served(site, &[])?;
    models.retain(|model| model.provider.is_set_up() && !served.contains(model));
    Ok([models, served].concat())
}

/// Local servers get a glance. One that the filter names is waited for, and asked about each model.
fn served(site: &Site, words: &[&str]) -> Result<Vec<Model>, Failure> {
    let is_named = |provider: &Provider| {
        words.iter().any(|word| provider_name(word.split('/').next().unwrap_or(word)) == provider.name)
    };
    let has_own_list = |provider: &Provider| provider.is_custom() || provider.default_model().is_none();
    let asked = site
        .providers
        .all()
        .iter()
        .filter(|provider| provider.is_local() || (is_named(provider) && has_own_list(provider)));
    let ask = async |provider| {
        let timeout = if is_named(provider as &std::sync::Arc<Provider>) { USUAL_TIMEOUT } else { GLANCE };
        let listed = async {
            let connection = site.providers.open(provider, None).await?;
            let models = connection.models(&site.providers, timeout).await?;
            Ok::<_, lathe_providers::ProviderError>(match is_named(provider) {
                true => join_all(models.into_iter().map(|model| connection.with_window(model))).await,
                false => models,
            })
        };
        match listed.await {
            Err(error) if is_named(provider) && provider.is_local() => Err(Failure::error(error)),
            listed => Ok(listed.unwrap_or_default()),
        }
    };
    Ok(block_on(join_all(asked.map(ask)))?.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

fn levels(model: &Model) -> Vec<String> {
    model.facts().iter().flat_map(|facts| &facts.levels).map(ToString::to_string).collect()
}

fn fields(name: &str, model: &Model, is_usable: bool) -> Value {
    let rates = |price: Price| json!({"input": price.input, "output": price.output, "cacheRead": price.cache_read, "cacheWrite": price.cache_write});
    let tiers = model.facts().into_iter().flat_map(|facts| &facts.tiers);
    let tiers =
        tiers.map(|tier| json!({"aboveTokens": tier.above, "usdPerMillion": model.price(tier.above + 1).map(rates)}));
    Value::from_iter([
        ("id", name.into()),
        ("hasKey", is_usable.into()),
        ("context", model.context_window().into()),
        ("maxOutput", model.facts().map(|facts| facts.max_output).into()),
        ("images", model.takes_images().into()),
        ("reasoning", levels(model).into()),
        ("usdPerMillion", model.price(0).map(rates).into()),
        ("tiers", Value::from_iter(tiers)),
    ])
}
