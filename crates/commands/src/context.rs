//! `context`: what fills a session's window.

use lathe_protocol::Failure;
use lathe_runtime::{Breakdown, Site, find_session, full_at, load_conversation, opening};
use serde_json::json;

use crate::report::columns;
use crate::{Report, history};

const BAR_CELLS: u64 = 30;

pub fn run(site: &Site, id: Option<&str>) -> Result<Report, Failure> {
    let store = history::open(site)?;
    let session = match find_session(&store, site.root(), id) {
        Err(_) if id.is_none() => None,
        found => Some(found?),
    };
    of(site, session)
}

/// With no session, of a new one.
pub fn of(site: &Site, session: Option<lathe_store::Session>) -> Result<Report, Failure> {
    let load = |session| Ok(load_conversation(&history::open(site)?, session)?.conversation);
    let conversation = session.as_ref().map_or_else(|| opening(site), load)?;
    let Breakdown { model, tokens, window, masked_results, compactions, parts } = conversation.breakdown();
    let window = window.or_else(|| site.providers.choose(Some(&model), None).ok()?.context_window());

    let whose = session.as_ref().map_or("A new session".into(), |session| format!("Session {:.8}", session.id));
    let of = window.map_or("The window's size is not known.".into(), |window| {
        format!(
            "That is {}% of the window of {window}, which counts as full at {}.",
            tokens * 100 / window.max(1),
            full_at(window)
        )
    });
    let on = if model.is_empty() { String::new() } else { format!(" on {model}") };
    let row = |(name, own): &(String, u64)| {
        [name.clone(), format!("{own:>8}"), "█".repeat((own * BAR_CELLS).div_ceil(tokens.max(1)) as usize)]
    };
    let text = format!(
        "{whose}{on} has about {tokens} tokens. {of}\n\n{}\nMasked results: {masked_results}. Compactions: {compactions}.\n",
        columns(parts.iter().map(row))
    );
    let json = json!({
        "sessionId": session.map(|session| session.id), "model": model, "tokens": tokens, "window": window, "fullAt": window.map(full_at),
        "maskedResults": masked_results, "compactions": compactions,
        "parts": Vec::from_iter(parts.iter().map(|(name, tokens)| json!({"name": name, "tokens": tokens}))),
    });
    Ok(Report::new(text, json))
}
