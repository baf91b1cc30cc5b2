//! The user's own rules. Each is the first words of a command, and `*` in a word stands for any text.
//!
//! An allow rule must match exactly, since it grants. A deny rule also matches other spellings of the same command.

use lathe_protocol::Permit;

use crate::allow_list::{Listing, Lists};
use crate::script::Script;
use crate::word::{Command, Word};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allow: Vec<String>,
    /// Taken off the built-in allow-list.
    pub disallow: Vec<String>,
    pub deny: Vec<String>,
    /// Globs, from the workspace unless they are absolute.
    pub allow_edits: Vec<String>,
    /// What the user has permitted in this session. Its rules are in the lists above too.
    pub permits: Vec<Permit>,
}

/// Says what is wrong with a rule that could never match.
pub fn check_rule(rule: &str) -> Result<(), String> {
    let script = Script::parse(rule, None);
    match script.commands.len() {
        1 if !script.opaque && script.inputs.is_empty() => Ok(()),
        _ => Err(format!("`{rule}` is not the start of one command; write a rule such as \"npm run lint\"")),
    }
}

/// Whether the allow-list has this command without any rule.
pub fn is_built_in(line: &str) -> bool {
    crate::unwrap::unwrapped(line, None).is_some()
        && Lists { rules: &Rules::default(), home: None }.listing(&Script::parse(line, None)) < Listing::Unlisted
}

impl Rules {
    /// The words of the allow rule that a command matches.
    pub(crate) fn allowing(&self, command: Command<'_>) -> Option<Vec<String>> {
        self.allow.iter().map(|rule| words_of(rule)).find(|rule| {
            let mut words = command.0.iter();
            !rule.is_empty()
                && rule.iter().all(|wanted| words.next().is_some_and(|word| !word.expands && fits(wanted, &word.text)))
        })
    }

    pub(crate) fn disallows(&self, command: Command<'_>) -> bool {
        self.disallow.iter().any(|rule| matches(rule, command))
    }

    /// The deny rule that one of the script's commands matches.
    pub(crate) fn denial(&self, script: &Script) -> Option<&str> {
        self.find_denial(|rule| script.each().any(|command| covers(rule, command)))
    }

    /// A deny rule whose words are all in a line that makes a command's first words as it runs.
    pub(crate) fn possible_denial(&self, script: &Script, line: &str) -> Option<&str> {
        self.find_denial(|rule| {
            script.each().any(|command| command.0.iter().take(rule.len()).any(|word| word.expands))
                && rule.iter().all(|word| line.contains(word.trim_matches('*')))
        })
    }

    fn find_denial(&self, matches: impl Fn(&[String]) -> bool) -> Option<&str> {
        self.deny.iter().map(String::as_str).find(|rule| matches(&words_of(rule)))
    }
}

/// As a deny rule would.
pub(crate) fn matches(rule: &str, command: Command<'_>) -> bool {
    covers(&words_of(rule), command)
}

/// A last word of `*` says nothing, since any words may follow a rule.
fn words_of(rule: &str) -> Vec<String> {
    let mut words: Vec<_> = match rule.contains(['"', '\'']) {
        true => Script::parse(rule, None).commands.into_iter().flatten().map(|word| word.text).collect(),
        false => rule.split_whitespace().map(str::to_owned).collect(),
    };
    if words.len() > 1 {
        words.pop_if(|last| last == "*");
    }
    words
}

/// Whatever folder the program is in, wherever options stand, and however their letters are grouped.
fn covers(rule: &[String], command: Command<'_>) -> bool {
    let Some((program, rest)) = rule.split_first() else { return false };
    // `pip` is also `pip3`.
    let names = [command.program(), command.program().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')];
    if !names.iter().any(|name| fits(program.rsplit('/').next().unwrap_or_default(), name)) {
        return false;
    }
    let (options, operands): (Vec<_>, Vec<_>) = rest.iter().partition(|word| word.starts_with('-'));
    let has_option = |option: &&String| {
        let has_letters = || option[1..].chars().all(|letter| command.has(&[&format!("-{letter}")]));
        command.arguments().iter().any(|word| fits(option, &word.text))
            || if option.starts_with("--") { command.has(&[option]) } else { has_letters() }
    };
    let mut wanted = operands.iter().peekable();
    let mut follows_option = false;
    for Word { text, .. } in command.arguments() {
        let is_option = text.starts_with('-');
        let is_wanted = wanted.next_if(|wanted| fits(wanted, text)).is_some();
        // The word after an option may be its value.
        if !is_wanted && !is_option && !follows_option {
            break;
        }
        follows_option = is_option;
    }
    wanted.peek().is_none() && options.iter().all(has_option)
}

/// Other agents' rules end in `:*`, as in `git push:*`.
fn fits(pattern: &str, text: &str) -> bool {
    pattern == text
        || pattern.strip_suffix(":*") == Some(text)
        || (pattern.contains('*')
            && globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text)))
}
