//! The place in a file that answers a query best.

use lathe_syntax::Symbol;

use crate::terms::{self, Term, TermMap};

const WINDOW_LINES: usize = 20;

#[derive(Clone, Default)]
pub struct Passage {
    /// Counted from 1.
    pub line: u32,
    /// The innermost one around that line.
    pub symbol: Option<Symbol>,
    /// How much of the query stands close together there.
    pub(crate) score: f32,
    /// How much of it the best name of a symbol has.
    pub(crate) name_score: f32,
}

impl Passage {
    pub(crate) fn move_to(&mut self, symbols: &[Symbol], line: u32) {
        (self.line, self.symbol) = (line, around(symbols, line).cloned());
    }
}

/// `query` has each term's weight with its rarity.
pub fn best(text: &str, symbols: &[Symbol], query: &[(Term, f32)]) -> Passage {
    let places = TermMap::from_iter(query.iter().enumerate().map(|(at, (term, _))| (*term, at)));
    let terms_of = |text: &str| {
        let mut found = Vec::new();
        terms::each(text, |term, _| found.extend(places.get(&term).copied().filter(|at| !found.contains(at))));
        found
    };
    let weight_of = |found: &[usize]| found.iter().map(|at| query[*at].1).sum::<f32>();
    let terms_of_symbol = |Symbol { name, parent, .. }: &Symbol| match (terms_of(name), parent) {
        (own, Some(parent)) if !own.is_empty() => terms_of(&format!("{parent} {name}")),
        (own, _) => own,
    };
    let lines = Vec::from_iter(text.lines().map(terms_of));
    let (mut counts, mut score, mut end) = (vec![0_u32; query.len()], 0.0, 0);
    for (at, entering) in lines.iter().enumerate() {
        at.checked_sub(WINDOW_LINES).iter().flat_map(|leaving| &lines[*leaving]).for_each(|term| counts[*term] -= 1);
        entering.iter().for_each(|term| counts[*term] += 1);
        if !entering.is_empty() {
            let here = counts
                .iter()
                .zip(query)
                .map(|(count, (_, weight))| weight * *count as f32 / (*count as f32 + 0.5))
                .sum();
            (score, end) = if here > score { (here, at) } else { (score, end) };
        }
    }
    let window = ((end + 1).saturating_sub(WINDOW_LINES)..lines.len().min(end + 1)).rev();
    let (best_line, line_score) = window
        .map(|at| (at as u32 + 1, weight_of(&lines[at])))
        .max_by(|one, other| one.1.total_cmp(&other.1))
        .unwrap_or((1, 0.0));
    let named = symbols
        .iter()
        .rev()
        .filter(|symbol| symbol.kind != "impl")
        .map(|symbol| (symbol.line, weight_of(&terms_of_symbol(symbol))));
    let (named_line, name_score) = named.max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or((1, 0.0));
    // A definition is worth more than a use with as many of the words.
    let line = if name_score > 0.0 && name_score >= 0.7 * line_score { named_line } else { best_line };
    Passage { line, symbol: around(symbols, line).cloned(), score, name_score }
}

pub fn around(symbols: &[Symbol], line: u32) -> Option<&Symbol> {
    symbols.iter().rfind(|symbol| (symbol.line..=symbol.end_line).contains(&line))
}
