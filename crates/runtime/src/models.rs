//! Which models a run may use.

use lathe_protocol::Failure;
use lathe_providers::Model;

use crate::Site;

/// The first model, and those to fall back on. `of_session` is the same list from a resumed session's last turn.
pub fn choose(
    site: &Site,
    forced_provider: Option<&str>,
    of_session: &[String],
    notices: &mut Vec<String>,
) -> Result<(Model, Vec<Model>), Failure> {
    let Site { settings, flags, providers, .. } = site;
    let is_named = flags.model.is_some() || forced_provider.is_some();
    let first = match of_session.first() {
        _ if is_named => providers.choose(flags.model.as_deref(), forced_provider)?,
        resumed => providers.choose(resumed.or(settings.model.as_ref()).map(String::as_str), None)?,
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

/// Under `--max-cost`, a run never falls back to a model whose calls could not be counted.
pub fn keep_countable(first: &Model, fallback: &mut Vec<Model>, notices: &mut Vec<String>) {
    if first.price(0).is_none() {
        notices.push(format!("the price of {first} is not known, so --max-cost cannot hold; --budget limits tokens"));
    }
    let uncountable = fallback.extract_if(.., |model| model.price(0).is_none());
    notices.extend(uncountable.map(|model| format!("the fallback {model} is left out: --max-cost needs its price")));
}
