//! What could follow `/` or `@`.

use std::ops::Range;

use lathe_commands::{Choice, slash};

use super::files::Files;
use super::fuzzy;

const MOST_FILES: usize = 50;

pub struct Completion {
    /// The bytes of the draft that a choice replaces.
    pub word: Range<usize>,
    pub choices: Vec<Choice>,
    pub selected: usize,
    is_command: bool,
}

/// The start of the `@path` that ends at the caret.
pub fn mention_start(before_caret: &str) -> Option<usize> {
    let word = before_caret.rsplit(|letter: char| letter.is_whitespace() || letter == '(').next()?;
    word.starts_with('@').then_some(before_caret.len() - word.len())
}

impl Completion {
    pub fn of(before_caret: &str, files: Option<&Files>) -> Option<Self> {
        let name =
            before_caret.strip_prefix('/').filter(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '-'));
        let (start, choices) = match name {
            Some(name) => {
                let all = slash::all();
                let mut order = fuzzy::ranked(name, all.iter().map(|slash| &*slash.name));
                order.sort_by_key(|at| (all[*at].name != name, !all[*at].name.starts_with(name)));
                let choice =
                    |slash: &slash::Slash| Choice::new(format!("/{} {}", slash.name, slash.arguments), &slash.about);
                (0, Vec::from_iter(order.into_iter().map(|at| choice(&all[at]))))
            }
            None => {
                let start = mention_start(before_caret)?;
                let paths = files?.matching(before_caret[start + 1..].trim_start_matches('"'), MOST_FILES);
                (start, paths.into_iter().map(|path| Choice::new(path, "")).collect())
            }
        };
        (!choices.is_empty()).then_some(Self {
            word: start..before_caret.len(),
            choices,
            selected: 0,
            is_command: name.is_some(),
        })
    }

    /// With whether the message can be sent as it then is.
    pub fn chosen(&self) -> (String, bool) {
        match &*self.choices[self.selected].label {
            label if self.is_command => {
                (label.split_inclusive(' ').next().unwrap_or_default().into(), !label.contains('<'))
            }
            path if path.contains(char::is_whitespace) => (format!("@\"{path}\" "), false),
            folder if folder.ends_with('/') => (format!("@{folder}"), false),
            path => (format!("@{path} "), false),
        }
    }
}
