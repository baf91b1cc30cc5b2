//! Which models a run may use.

use lathe_protocol::Failure;
use lathe_providers::Model;

use crate::Site;

/// The first model, and those to fall back on. `of_session` is the same list from a resumed session's last turn.
pub async fn choose(
    site: &Site,
    forced_provider: Option<&str>,
    of_session: &[String],
    notices: &mut Vec<String>,
) -> Result<(Model, Vec<Model>), Failure> {
    let Site { settings, flags, providers, .. } = site;
    let is_named = flags.model.is_some() || forced_provider.is_some();
    let first = match of_session.first() {
        _ if is_named => match (providers.choose(flags.model.as_deref(), forced_provider), forced_provider) {
            (Err(failure), Some(name)) if flags.model.is_none() => first_served(site, name).await.ok_or(failure)?,
            (chosen, _) => chosen?,
        },
        Some(resumed) => providers.choose(Some(resumed), None)?,
        None => {
            providers.choose(settings.model.as_deref(), None).map_err(|failure| site.layers.blame("model", failure))?
        }
    };
    first.provider.check_set_up()?;

    let names = if is_named { &flags.fallback } else { &settings.fallback };
    // A session that was begun on one model by name does not gain others by being continued.
    let is_chosen =
        |model: &Model| flags.fallback.is_some() || of_session.is_empty() || of_session.contains(&model.to_string());
    let mut fallback = Vec::new();
    for name in names.iter().flatten() {
        match providers.choose(Some(name), None).and_then(|model| model.provider.check_set_up().map(|()| model)) {
            Ok(model) if model != first && !fallback.contains(&model) && is_chosen(&model) => fallback.push(model),
            Ok(_) => {}
            Err(failure) => notices.push(format!("the fallback {name} is left out: {failure}")),
        }
    }
    Ok((first, fallback))
}

/// A provider with no default model may have one to offer.
async fn first_served(site: &Site, provider: &str) -> Option<Model> {
    let connection = site.providers.open(site.providers.named(provider).ok()?, None).await.ok()?;
    connection.models(&site.providers, std::time::Duration::from_secs(10)).await.ok()?.into_iter().next()
}

/// Under `--max-cost`, a run never falls back to a model whose calls could not be counted.
pub fn keep_countable(first: &Model, fallback: &mut Vec<Model>, notices: &mut Vec<String>) {
    if first.price(0).is_none() {
        notices.push(format!("the price of {first} is not known, so --max-cost cannot hold; --budget limits tokens"));
    }
    let uncountable = fallback.extract_if(.., |model| model.price(0).is_none());
    notices.extend(uncountable.map(|model| format!("the fallback {model} is left out: --max-cost needs its price")));
}
