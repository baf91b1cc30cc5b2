//! `info` and `status`: how lathe is set up. Neither contacts a provider or creates anything.

use lathe_config::Vault;
use lathe_protocol::{Exit, Failure, VERSION};
use lathe_runtime::Site;
use lathe_store::{Store, Totals, today};
use serde_json::{Value, json};

use crate::probe::chain;
use crate::report::columns;
use crate::{Report, cost};

/// A line for a person, and a field for a program.
struct Fact {
    label: &'static str,
    text: String,
    field: &'static str,
    value: Value,
}

fn fact(label: &'static str, field: &'static str, value: impl ToString) -> Fact {
    Fact { label, text: value.to_string(), field, value: value.to_string().into() }
}

fn report(facts: Vec<Fact>) -> Report {
    let lines = facts.iter().flat_map(|fact| {
        let labels = [fact.label].into_iter().chain(std::iter::repeat(""));
        labels.zip(fact.text.lines()).map(|(label, line)| [label.to_owned(), line.to_owned()])
    });
    Report::new(columns(lines), facts.into_iter().map(|fact| (fact.field, fact.value)).collect())
}

fn in_common(site: &Site) -> Vec<Fact> {
    let model = chain(site).remove(0);
    let model_text = model.as_ref().map_or_else(|failure| format!("none that works: {failure}"), ToString::to_string);
    let fallback = site.settings.fallback.clone().unwrap_or_default();
    let keys = || {
        site.providers.all().iter().filter_map(|provider| Some((&*provider.name, provider.key_source()?.to_string())))
    };
    let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
    let keys_text = or_none(keys().map(|(name, source)| format!("{name}, from {source}\n")).collect());
    vec![
        fact("version", "version", VERSION),
        fact("workspace", "workspace", site.root().display()),
        Fact {
            label: "model",
            text: model_text,
            field: "model",
            value: json!(model.ok().map(|model| model.to_string())),
        },
        Fact { label: "fallback", text: or_none(fallback.join(", ")), field: "fallback", value: json!(fallback) },
        Fact { label: "keys", text: keys_text, field: "keys", value: keys().collect() },
    ]
}

pub fn info(site: &Site) -> Result<Report, Failure> {
    if let Some(mistake) = chain(site).into_iter().filter_map(Result::err).find(|failure| failure.exit == Exit::Usage) {
        return Err(mistake);
    }
    let user_file = &site.home.settings_file;
    let trust = if site.project.is_trusted() { "trusted" } else { "not trusted, so only its rules that forbid apply" };
    let mut layers = vec![("user", user_file, if user_file.exists() { "valid" } else { "not there" })];
    layers.extend(site.project.files().map(|file| ("project", &file.path, trust)));
    let settings = Fact {
        label: "settings",
        text: layers.iter().map(|(layer, file, state)| format!("{layer}: {} ({state})\n", file.display())).collect(),
        field: "layers",
        value: layers
            .iter()
            .map(|(layer, file, state)| json!({"layer": layer, "file": file.to_string_lossy(), "state": state}))
            .collect(),
    };
    let mut facts = in_common(site);
    facts.extend([
        settings,
        fact("state", "stateFolder", site.home.folder.display()),
        fact("sessions", "sessions", Store::path(&site.home.folder).display()),
        fact("logs", "logs", lathe_store::session_folder(&site.home.folder, "").display()),
        fact("credentials", "credentials", Vault::path(&site.home).display()),
    ]);
    Ok(report(facts))
}

pub fn status(site: &Site) -> Result<Report, Failure> {
    let mut totals = Totals::default();
    cost::spending(site, Some(today()))?.into_iter().for_each(|row| totals += row.totals);
    let (policy, mut facts) = (&site.policy, in_common(site));
    let confinement = policy.confinement();
    facts.extend([
        fact("reasoning", "reasoning", site.settings.reasoning.unwrap_or_default()),
        fact("mode", "approvalMode", policy.mode),
        Fact {
            text: format!(
                "{}, network {}",
                confinement.profile(),
                if confinement.has_network() { "on" } else { "cut" }
            ),
            ..fact("sandbox", "sandbox", confinement.profile())
        },
        Fact {
            label: "today",
            text: format!("{}, model calls: {}", cost::dollars(&totals), totals.calls),
            field: "today",
            value: cost::fields(&totals),
        },
    ]);
    Ok(report(facts))
}
