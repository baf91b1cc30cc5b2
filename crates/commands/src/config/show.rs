//! The settings as they are in force.

use lathe_config::InForce;
use lathe_protocol::ApprovalMode;
use lathe_runtime::Site;
use serde_json::{Map, Value, json};

use crate::Report;
use crate::report::columns;

pub const MODES: [(ApprovalMode, &str); 7] = [
    (ApprovalMode::Plan, "changes nothing, and ends in a plan"),
    (ApprovalMode::ReadOnly, "changes nothing"),
    (ApprovalMode::Interactive, "asks before edits, and before commands that are not on the allow-list"),
    (ApprovalMode::Bypass, "edits, and asks before every command"),
    (ApprovalMode::AutoEdit, "edits, and runs commands in the sandbox with the network cut"),
    (ApprovalMode::Autopilot, "edits, and runs commands in the sandbox with the network on (-y)"),
    (ApprovalMode::FullAuto, "edits, and runs any command with no sandbox"),
];
const HIDDEN: &str = "[hidden]";

pub fn mode(site: &Site) -> Report {
    let mark = |mode| if mode == site.policy.mode { '*' } else { ' ' };
    let list = columns(MODES.iter().map(|(mode, meaning)| [format!("{} {mode}", mark(*mode)), meaning.to_string()]));
    let text = format!("The approval mode is {}. `lathe mode NAME` saves another:\n{list}", site.policy.mode);
    Report::new(text, json!({"approvalMode": site.policy.mode}))
}

pub fn settings(site: &Site) -> Report {
    let mut text = format!("# user: {}\n", site.home.settings_file.display());
    text.extend(site.project.files().map(|file| format!("# project: {}\n", file.path.display())));
    text.extend(site.project.notices().iter().map(|notice| format!("# {notice}\n")));
    let (mut fields, mut sources) = (Map::new(), Map::new());
    for InForce { key, mut value, origins } in site.layers.in_force() {
        if key == "providers" {
            value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(hide_secrets);
        }
        let origin = Vec::from_iter(origins.iter().map(ToString::to_string)).join(", ");
        text.extend(lines(&key, &value).into_iter().map(|line| format!("{line:40}  # {origin}\n")));
        sources.insert(camel_case(&key), origin.into());
        fields.insert(camel_case(&key), value);
    }
    fields.extend([
        ("sources".into(), sources.into()),
        ("file".into(), site.home.settings_file.to_string_lossy().into()),
    ]);
    Report::new(text, fields.into())
}

/// A header's value, and an address's password or query, may be a key.
fn hide_secrets(endpoint: &mut Value) {
    endpoint["headers"].as_object_mut().into_iter().flat_map(Map::values_mut).for_each(|value| *value = HIDDEN.into());
    if let Some((scheme, rest)) = endpoint["base_url"].as_str().and_then(|address| address.split_once("://")) {
        let rest = rest.split_once('?').map_or(rest.into(), |(path, _)| format!("{path}?{HIDDEN}"));
        let rest = rest.rsplit_once('@').map_or(rest.clone(), |(_, host)| format!("{HIDDEN}@{host}"));
        endpoint["base_url"] = format!("{scheme}://{rest}").into();
    }
}

/// As TOML with dotted keys, which `config set` takes too.
fn lines(key: &str, value: &Value) -> Vec<String> {
    let part = |name: &str| {
        if name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            name.into()
        } else {
            json!(name).to_string()
        }
    };
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, inner)| lines(&format!("{key}.{}", part(name)), inner)).collect()
        }
        _ => vec![format!("{key} = {value}")],
    }
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    words.next().map(str::to_owned).into_iter().chain(words.map(|word| word[..1].to_uppercase() + &word[1..])).collect()
}

pub fn providers(site: &Site) -> Report {
    let (mut lines, mut rows) = (Vec::new(), Vec::new());
    for provider in site.providers.all() {
        let (is_set_up, key, address) =
            (provider.is_set_up(), provider.key_source().map(|source| source.to_string()), provider.origin());
        let state = match &key {
            Some(source) if is_set_up => format!("with {source}"),
            None if is_set_up => format!("at {}", address.as_deref().unwrap_or_default()),
            _ => provider.how_to_set_up(),
        };
        lines.push([
            format!("{} {}", if is_set_up { '*' } else { ' ' }, provider.name),
            provider.format().to_string(),
            state,
        ]);
        rows.push(json!({
            "name": provider.name, "format": provider.format().to_string(), "isSetUp": is_set_up, "keySource": key,
            "address": address, "defaultModel": provider.default_model(),
        }));
    }
    Report::new(columns(lines) + "\n* It is set up.\n", json!({"providers": rows}))
}
