//! A message as the user sees it, with long pastes and images folded to a label.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Fold>,
    /// It stays out of the saved history.
    #[serde(skip)]
    pub is_private: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fold {
    pub label: String,
    pub content: String,
    /// The content is an `@path` that is to be attached.
    pub attaches: bool,
}

impl From<String> for Draft {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Draft {
    /// Text that the user has not typed, after words that are shown. It can attach nothing and run nothing.
    pub fn quoting(words: &str, label: &str, content: String) -> Self {
        let fold = Fold { label: label.into(), content, attaches: false };
        Self { text: format!("{words}{label}"), folds: vec![fold], is_private: false }
    }

    /// The line after a `!` that is in view. `![` begins an image in Markdown.
    pub fn shell_line(&self) -> Option<String> {
        let is_command =
            self.text.strip_prefix('!').is_some_and(|line| !line.starts_with('[') && !line.trim().is_empty());
        is_command.then(|| self.words()[1..].trim().into())
    }

    /// As it comes back from an editor, with the folds that are still whole closed again.
    pub fn edited(self, text: &str) -> Self {
        let close = |text: String, fold: &Fold| text.replacen(fold.content.trim_end(), &fold.label, 1);
        Self { text: self.folds.iter().fold(text.to_owned(), close).trim_end().into(), ..self }
    }

    /// What the model gets.
    pub fn words(&self) -> String {
        self.unfolded(|_| true)
    }

    /// Where `@paths` count. Those in a folded paste, which the user cannot see, do not.
    pub fn typed(&self) -> String {
        self.unfolded(|fold| fold.attaches)
    }

    /// In one pass, so that a label inside a paste stays as it is.
    fn unfolded(&self, is_opened: impl Fn(&Fold) -> bool) -> String {
        let (mut text, mut rest) = (String::new(), &*self.text);
        let next = |rest: &str| {
            let opened = self.folds.iter().filter(|fold| is_opened(fold));
            opened.filter_map(|fold| Some((rest.find(&fold.label)?, fold))).min_by_key(|(at, _)| *at)
        };
        while let Some((at, fold)) = next(rest) {
            text.extend([&rest[..at], &fold.content]);
            rest = &rest[at + fold.label.len()..];
        }
        text + rest
    }
}
