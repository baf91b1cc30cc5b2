//! What is known of each model: one line of `models.jsonl` each, so a start parses only the line that it needs.

mod refresh;

use std::collections::HashSet;
use std::path::PathBuf;

use lathe_config::{Home, Price};
use lathe_protocol::{Reasoning, VERSION};
use serde::{Deserialize, Serialize};

const BUILT_IN: &str = include_str!("models.jsonl");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Facts {
    /// `provider/id`
    pub id: String,
    pub context: u64,
    pub max_output: u64,
    pub images: bool,
    /// The built-in file lists input, output, cache read and cache write, in this order.
    price: Option<Price>,
    /// In rising order.
    #[serde(default)]
    pub tiers: Vec<Tier>,
    /// Empty for a model that does not reason.
    #[serde(default)]
    pub levels: Vec<Reasoning>,
    /// Reasoning is given as a number of tokens rather than a level.
    #[serde(default)]
    pub thinking_budget: bool,
    /// The provider can add tools in mid-conversation.
    #[serde(default)]
    pub late_tools: bool,
}

/// Prices the whole of a request whose input is above a size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    pub above: u64,
    pub price: Price,
}

impl Facts {
    pub(crate) fn price_at(&self, prompt_tokens: u64) -> Option<Price> {
        self.tiers.iter().rfind(|tier| prompt_tokens > tier.above).map(|tier| tier.price).or(self.price)
    }
}

pub struct Catalogue {
    /// The lines that go over the built-in ones.
    refreshed: String,
}

impl Catalogue {
    /// Each version has its own, so that an old download never goes over a newer built-in list.
    fn file(home: &Home) -> PathBuf {
        home.folder.join(format!("models-{VERSION}.jsonl"))
    }

    pub fn load(home: &Home) -> Self {
        Self { refreshed: std::fs::read_to_string(Self::file(home)).unwrap_or_default() }
    }

    /// `name` is `provider/id`. A dated snapshot has the facts of its model.
    pub fn facts(&self, name: &str) -> Option<Facts> {
        let find = |name: &str| find(&self.refreshed, name).or_else(|| find(BUILT_IN, name));
        find(name).or_else(|| find(without_date(name)?))
    }

    /// By provider, and then by id.
    pub fn all(&self) -> Vec<Facts> {
        let (lines, mut seen) = (self.refreshed.lines().chain(BUILT_IN.lines()), HashSet::new());
        let newest = lines.filter(|line| seen.insert(line.split(',').next()));
        let mut all: Vec<Facts> = newest.filter_map(|line| serde_json::from_str(line).ok()).collect();
        let rank =
            |facts: &Facts| crate::rows::ROWS.iter().position(|row| facts.id.split('/').next() == Some(row.name));
        all.sort_by_cached_key(|facts| (rank(facts), facts.id.clone()));
        all
    }

    /// The model that a mistyped name, with or without its provider, most likely means.
    pub fn nearest(&self, name: &str) -> Option<String> {
        const MOST_SLIPS: usize = 3;
        let name = name.to_lowercase();
        let slips = |full: &str| {
            let spellings = [full, full.split_once('/').map_or(full, |(_, id)| id)];
            spellings.map(|spelling| strsim::damerau_levenshtein(&spelling.to_lowercase(), &name)).into_iter().min()
        };
        let names = || self.all().into_iter().map(|facts| facts.id);
        // A family's name, such as `sonnet`, means its first provider's newest.
        let of_family = || {
            let is_of_family = |full: &String| {
                name.len() > 3
                    && full.split(['/', '-']).skip(1).any(|word| strsim::damerau_levenshtein(word, &name) <= 1)
            };
            let members: Vec<_> = names().filter(is_of_family).collect();
            members.iter().rfind(|full| full.split('/').next() == members[0].split('/').next()).cloned()
        };
        // Of two that are equally near, the longer: a letter is more often dropped than added.
        names()
            .min_by_key(|full| (slips(full), std::cmp::Reverse(full.rsplit('/').next().map(str::len))))
            .filter(|full| slips(full) <= Some(MOST_SLIPS.min(name.len() / 3)))
            .or_else(of_family)
    }
}

fn find(lines: &str, name: &str) -> Option<Facts> {
    let start = format!("{{\"id\":\"{name}\",");
    serde_json::from_str(lines[lines.find(&start)?..].lines().next()?).ok()
}

fn without_date(name: &str) -> Option<&str> {
    ["-20251101".len(), "-2025-11-01".len()].into_iter().find_map(|length| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        (date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8).then_some(model)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_by_its_id() {
        for line in BUILT_IN.lines() {
            let facts: Facts = serde_json::from_str(line).unwrap();
            assert_eq!(find(BUILT_IN, &facts.id), Some(facts));
        }
    }

    #[test]
    fn a_dated_snapshot_is_its_model_and_another_suffix_is_not() {
        let catalogue = Catalogue { refreshed: String::new() };
        assert!(catalogue.facts("anthropic/claude-haiku-4-5-20251001").is_some());
        assert!(catalogue.facts("openai/gpt-4o-2024-11-20").is_some());
        assert!(catalogue.facts("openai/gpt-4o-audio").is_none());
    }
}
