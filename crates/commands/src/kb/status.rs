//! What the index holds and lacks, in words.

use std::collections::BTreeMap;

use lathe_index::{Changes, Meaning, Place, Status, Treatment};
use serde_json::{Value, json};

use super::NAMED_PATHS;
use crate::Report;
use crate::report::one_line;

pub fn meaning_fields(place: &Place, meaning: &Meaning) -> Value {
    let state = match meaning {
        Meaning::Off => "off",
        Meaning::Ready => "ready",
        Meaning::Pending { .. } => "pending",
        Meaning::Failed(_) => "failed",
    };
    json!({"state": state, "model": place.embedder.as_ref().map(|embedder| embedder.name()), "message": meaning.to_string()})
}

pub fn changed(Changes { new, changed, removed }: &Changes) -> Value {
    json!({"new": new, "changed": changed, "removed": removed})
}

fn some_of(label: &str, paths: &[String], most: usize) -> String {
    let named = paths.iter().take(most).map(|path| format!("  {label:13} {}\n", one_line(path)));
    named
        .chain(paths.get(most).map(|_| format!("  {label:13} and {} more (--json has all)\n", paths.len() - most)))
        .collect()
}

pub fn listed(changes: &Changes, most: usize) -> String {
    let lists = [("new", &changes.new), ("changed", &changes.changed), ("removed", &changes.removed)]
        .map(|(label, paths)| some_of(label, paths, most));
    if changes.is_empty() { "Every file is current.\n".into() } else { format!("Not current:\n{}", lists.concat()) }
}

pub fn describe(place: &Place, status: &Status) -> Report {
    let mut by_treatment = BTreeMap::<Treatment, Vec<String>>::new();
    status.files.iter().for_each(|(path, treatment)| by_treatment.entry(*treatment).or_default().push(path.clone()));
    by_treatment.values_mut().for_each(|paths| paths.sort_unstable());
    let name = |treatment: &Treatment| json!(treatment).as_str().unwrap_or_default().to_owned();
    let counts =
        Vec::from_iter(by_treatment.iter().map(|(treatment, paths)| format!("{} {}", paths.len(), name(treatment))));
    let unusual =
        || by_treatment.iter().filter(|(treatment, _)| !matches!(treatment, Treatment::Parsed | Treatment::Text));
    let mut text = match status.is_built {
        true if counts.is_empty() => "The index is empty: there are no files here that are not ignored.\n".into(),
        true => format!(
            "Files: {}. Commits: {}. Size: {:.1} MiB.\n",
            counts.join(", "),
            status.commits,
            status.bytes as f64 / 1048576.0
        ),
        false => "There is no index yet. The first query builds it, as `lathe kb sync` does.\n".into(),
    };
    text.extend(unusual().map(|(treatment, paths)| some_of(&name(treatment), paths, NAMED_PATHS / 4)));
    let mut stale =
        Vec::from_iter(status.summaries.iter().filter(|(_, is_stale)| *is_stale).map(|(path, _)| path.clone()));
    stale.sort_unstable();
    text.extend(
        (!status.summaries.is_empty())
            .then(|| format!("Summaries: {}.\n{}", status.summaries.len(), some_of("stale", &stale, NAMED_PATHS))),
    );
    text += &format!("{}\n", status.meaning);
    let json = json!({
        "meaning": meaning_fields(place, &status.meaning), "summaries": {"count": status.summaries.len(), "stale": stale},
        "built": status.is_built, "folder": place.folder.to_string_lossy(), "bytes": status.bytes, "commits": status.commits,
        "counts": Value::from_iter(by_treatment.iter().map(|(treatment, paths)| (name(treatment), paths.len()))),
        "unusual": Value::from_iter(unusual().map(|(treatment, paths)| (name(treatment), paths.clone()))), "stale": changed(&status.changes),
    });
    Report::new(text + &listed(&status.changes, NAMED_PATHS), json)
}
