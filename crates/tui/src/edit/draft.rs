//! A message as the user sees it, with long pastes and images folded to a label.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Fold>,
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
        Self { text, folds: Vec::new() }
    }
}

impl Draft {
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
