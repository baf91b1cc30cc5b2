//! A yes that lasts: proposing one for a call, and taking one in while the session runs.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use globset::GlobBuilder;
use lathe_protocol::Permit;

use crate::allow_list::{Listing, Lists};
use crate::script::Script;
use crate::word::Command;
use crate::{Disk, Effect, Policy, Verdict};

/// After these, the next word is the program that runs.
const LAUNCHERS: &[&str] = &["run", "exec", "-m", "npx", "uvx", "bunx"];
/// A rule that ends with one of these would allow any program.
const INTERPRETERS: &str =
    "sh bash dash zsh fish python node deno bun ruby perl php lua awk env xargs sudo eval exec run npx uvx bunx";

/// The policy of a running session, which the user can change between any two calls.
#[derive(Clone)]
pub struct LivePolicy(Arc<RwLock<Arc<Policy>>>);

impl LivePolicy {
    pub fn new(policy: Policy) -> Self {
        Self(Arc::new(RwLock::new(policy.into())))
    }

    pub fn now(&self) -> Arc<Policy> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Policy)) {
        change(Arc::make_mut(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)));
    }

    /// What the user has permitted for the session stays.
    pub fn replace(&self, fresh: Policy) {
        self.change(|policy| {
            std::mem::replace(policy, fresh).rules.permits.into_iter().for_each(|permit| policy.grant(permit));
        });
    }
}

impl Policy {
    pub fn grant(&mut self, permit: Permit) {
        match &permit {
            Permit::Commands(rules) => self.rules.allow.extend_from_slice(rules),
            Permit::Edits(glob) => self.rules.allow_edits.push(glob.clone()),
            Permit::Line(_) => {}
        }
        self.rules.permits.push(permit);
    }

    /// A narrow permit under which the gate would allow `effect`. Some calls ask whatever is permitted.
    pub fn permit_for(&self, effect: &Effect, disk: &dyn Disk) -> Option<Permit> {
        let candidates = match effect {
            Effect::Command { line, .. } => vec![Permit::Commands(self.rules_for(line)), Permit::Line(line.clone())],
            Effect::Write(_) => vec![Permit::Edits(globset::escape(&self.roots[0].to_string_lossy()) + "/**")],
            Effect::Read(_) | Effect::Session { .. } => Vec::new(),
        };
        candidates.into_iter().find(|permit| {
            let mut trial = self.clone();
            trial.grant(permit.clone());
            trial.decide(effect, disk).verdict == Verdict::Allow
        })
    }

    fn rules_for(&self, line: &str) -> Vec<String> {
        let home = self.home.as_deref();
        let (script, lists) = (Script::parse(line, home), Lists { rules: &self.rules, home });
        let unlisted = script.each().filter(|command| lists.listing_of(*command) == Listing::Unlisted);
        let mut rules = Vec::from_iter(unlisted.filter_map(rule_for));
        rules.dedup();
        rules
    }

    pub(crate) fn allows_edit(&self, path: &Path) -> bool {
        self.rules.allow_edits.iter().any(|written| {
            let name = if written.starts_with('/') { Some(path) } else { path.strip_prefix(&self.roots[0]).ok() };
            let glob = GlobBuilder::new(written.trim_start_matches("./")).literal_separator(true).build().ok();
            glob.zip(name).is_some_and(|(glob, name)| glob.compile_matcher().is_match(name))
        })
    }
}

/// The program and its subcommand, or else all of its words. `None` if no rule would be both plain and narrow.
fn rule_for(command: Command<'_>) -> Option<String> {
    let words = Vec::from_iter(command.0.iter().map(|word| &*word.text));
    let named = 1 + words.iter().skip(1).take_while(|word| LAUNCHERS.contains(word)).count();
    let ends_the_name = words.get(named).is_some_and(|word| !word.starts_with('-'));
    let words = if ends_the_name { &words[..=named] } else { &words[..] };
    let is_plain =
        |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c));
    let last = words.iter().rfind(|word| !word.starts_with('-'))?.rsplit('/').next()?;
    let name = last.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    (words.iter().all(is_plain) && INTERPRETERS.split(' ').all(|interpreter| interpreter != name))
        .then(|| words.join(" "))
}

/// Says what is wrong with a pattern for `allow_edits`.
pub fn check_glob(glob: &str) -> Result<(), String> {
    globset::Glob::new(glob).map(drop).map_err(|error| format!("{error}; write a pattern such as \"src/**\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proposed_rule_names_one_job_and_never_a_whole_interpreter() {
        for (line, rule) in [
            ("npm run lint -- --fix", Some("npm run lint")),
            ("python3 -m http.server 80", Some("python3 -m http.server")),
            ("python3 tools/gen.py a", Some("python3 tools/gen.py")),
            ("git -C other fetch", Some("git -C other fetch")),
            ("python3 -c 'print(1)'", None),
            ("/usr/bin/python3.12 -u -", None),
            ("uv run python x.py", None),
            ("bash", None),
        ] {
            assert_eq!(Script::parse(line, None).each().next().and_then(rule_for).as_deref(), rule, "{line}");
        }
    }
}
