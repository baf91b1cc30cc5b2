//! The short texts that are embedded for a file. Its code would take a hundred times as long, and say little more.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};

use lathe_syntax::Symbol;

use crate::{Entry, Role, terms};

/// Of a file of source. Others get fewer.
pub const MOST_SYMBOLS: usize = 32;
const NAMES_FOR_A_PURPOSE: usize = 8;

pub struct Card {
    pub text: String,
    /// Of its symbol.
    pub line: Option<u32>,
}

/// Should the hash ever change, all is only embedded again.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Entry {
    /// The largest first.
    fn symbols_with_cards(&self) -> Vec<&Symbol> {
        let mut symbols = Vec::from_iter(self.outline.symbols.iter().filter(|symbol| symbol.kind != "impl"));
        symbols.sort_by_key(|symbol| Reverse(symbol.end_line.saturating_sub(symbol.line)));
        symbols.truncate(match self.role {
            Role::Source => MOST_SYMBOLS,
            Role::Test | Role::Docs => MOST_SYMBOLS / 4,
            Role::Example | Role::Other | Role::Vendored => 0,
        });
        symbols
    }

    /// It differs whenever the cards do.
    pub(crate) fn stamp(&self) -> u64 {
        let symbols = self.symbols_with_cards().into_iter().map(|symbol| (&symbol.parent, &symbol.name, &symbol.doc));
        hash((&self.path, self.purpose(), Vec::from_iter(symbols)))
    }

    /// The first is about the whole file.
    pub(crate) fn cards(&self, most_symbols: usize) -> Vec<Card> {
        let (symbols, stem) =
            (self.symbols_with_cards(), self.path.rsplit_once('.').map_or(&*self.path, |(stem, _)| stem));
        let place = &stem[stem.rmatch_indices('/').nth(2).map_or(0, |(slash, _)| slash)..];
        let names = || {
            Vec::from_iter(symbols.iter().take(NAMES_FOR_A_PURPOSE).map(|symbol| terms::spoken(&symbol.name)))
                .join(", ")
        };
        let about = if self.purpose().is_empty() { names() } else { self.purpose().into() };
        let card = |Symbol { parent, name, doc, line, .. }: &Symbol| Card {
            text: format!("{}. {doc}", terms::spoken(&format!("{} {name}", parent.as_deref().unwrap_or_default()))),
            line: Some(*line),
        };
        let own = Card { text: format!("{}. {about}", terms::spoken(place)), line: None };
        [own].into_iter().chain(symbols.iter().take(most_symbols).copied().map(card)).collect()
    }
}
