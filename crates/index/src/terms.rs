//! Text as the words that are searched for. `parseHTTPHeaders` gives `parse`, `http` and `header`, and itself whole.
//!
//! Only a word's hash is kept.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub type Term = u64;
pub type TermMap<T> = HashMap<Term, T, BuildHasherDefault<AlreadyHashed>>;

const LONGEST_WORD: usize = 64;
const MOST_QUERY_TERMS: usize = 200;
const COMMON_WORDS: &str = "a an the and or of to in on for with by from at as is are be was were it its this that these those \
    we you i do does did not no so if when then than but also which what where how why who can could should would will has have \
    had there their they our into about just now only some any all";

#[derive(Default)]
pub struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = hash(bytes);
    }

    fn write_u64(&mut self, term: u64) {
        self.0 = term;
    }
}

/// FNV-1a with a last mixing. It is part of the index's format.
fn hash(bytes: &[u8]) -> Term {
    let sum = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |sum: u64, byte| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3));
    (sum ^ (sum >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1
}

/// So that `parse`, `parses`, `parsed`, `parser` and `parsing` meet. The word is in lower case.
fn stem(mut word: &[u8]) -> &[u8] {
    let strip = |word: &mut &[u8], endings: &[&str], least: usize| {
        let ending =
            endings.iter().find(|ending| word.len() >= ending.len() + least && word.ends_with(ending.as_bytes()));
        *word = &word[..word.len() - ending.map_or(0, |ending| ending.len())];
        ending.is_some()
    };
    if word.len() > 3 {
        if !word.ends_with(b"ss") && !word.ends_with(b"us") {
            strip(&mut word, &["s"], 3);
        }
        let is_cut = strip(&mut word, &["ing", "ed"], 3) || strip(&mut word, &["ion", "er", "or"], 4);
        if is_cut && matches!(word, [.., last @ (b'b' | b'g' | b'm' | b'n' | b'p' | b'r' | b't'), same] if last == same)
        {
            word = &word[..word.len() - 1];
        }
        strip(&mut word, &["ie", "e", "y", "i"], 3);
    }
    word
}

/// A word, or an identifier without its underscores.
pub fn term(word: &str) -> Term {
    let (mut lower, mut length) = ([0; LONGEST_WORD], 0);
    let lowered = (!word.is_ascii()).then(|| word.to_lowercase());
    for byte in lowered.as_deref().unwrap_or(word).bytes().filter(|byte| *byte != b'_').take(LONGEST_WORD) {
        (lower[length], length) = (byte.to_ascii_lowercase(), length + 1);
    }
    hash(stem(&lower[..length]))
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty() && word.len() <= 4 * LONGEST_WORD)
}

/// Scripts that write no blanks are searched letter by letter.
fn stands_alone(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn parts(identifier: &str) -> impl Iterator<Item = &str> {
    let mut rest = identifier;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches('_');
        let mut letters = rest.char_indices().peekable();
        let (_, mut before) = letters.next()?;
        let mut end = rest.len();
        while let Some((at, letter)) = letters.next() {
            let starts_word = letter.is_uppercase()
                && (!before.is_uppercase() || letters.peek().is_some_and(|(_, next)| next.is_lowercase()));
            if letter == '_'
                || starts_word
                || letter.is_ascii_digit() != before.is_ascii_digit()
                || stands_alone(letter)
                || stands_alone(before)
            {
                end = at;
                break;
            }
            before = letter;
        }
        let part;
        (part, rest) = rest.split_at(end);
        Some(part)
    })
}

/// As words, for a model: `parseHTTP_body` is "parse HTTP body".
pub fn spoken(text: &str) -> String {
    Vec::from_iter(identifiers(text).flat_map(parts)).join(" ")
}

/// With whether the term is a whole identifier of several words.
pub fn each(text: &str, mut take: impl FnMut(Term, bool)) {
    for identifier in identifiers(text).filter(|word| !word.as_bytes()[0].is_ascii_digit() || word.len() < 5) {
        let mut count = 0;
        for part in parts(identifier) {
            count += 1;
            if part.len() > 1 {
                take(term(part), false);
            }
        }
        if count > 1 {
            take(term(identifier), true);
        }
    }
}

/// The words of a query that can only be names in code: those of several parts, or its only word.
pub fn names_in(query: &str) -> Vec<&str> {
    let words = Vec::from_iter(identifiers(query).take(MOST_QUERY_TERMS));
    words.iter().copied().filter(|word| words.len() == 1 || parts(word).count() > 1).collect()
}

/// Each term of a query once, with how much it counts.
pub fn of_query(query: &str) -> Vec<(Term, f32)> {
    let is_common = |word: &&str| COMMON_WORDS.split(' ').any(|common| common.eq_ignore_ascii_case(word));
    let words = Vec::from_iter(identifiers(query).take(MOST_QUERY_TERMS));
    let has_others = !words.iter().all(is_common);
    let mut terms = Vec::<(Term, f32)>::new();
    for (at, word) in words.iter().enumerate().filter(|(_, word)| !(has_others && is_common(word))) {
        // What comes first says most, as in a title.
        let weight = 0.4 + 0.6 / (1.0 + (at as f32 / 12.0).powi(2));
        let mut add = |term, weight: f32| match terms.iter_mut().find(|(known, _)| *known == term) {
            Some((_, sum)) => *sum += weight / 3.0,
            None => terms.push((term, weight)),
        };
        let share = if parts(word).count() > 1 { 0.6 } else { 1.0 };
        each(word, |term, is_whole| add(term, if is_whole { weight } else { weight * share }));
        // "base url" is also `base_url`.
        if let Some(next) = words.get(at + 1).filter(|next| !is_common(next)) {
            add(term(&format!("{word}{next}")), weight * 0.6);
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_split_and_forms_of_a_word_meet() {
        assert_eq!(
            Vec::from_iter(parts("__parseHTTPHeaders_v2日本")),
            ["parse", "HTTP", "Headers", "v", "2", "日", "本"]
        );
        for forms in [
            "parse parses Parsed parser parsing",
            "retry retries retried",
            "map maps mapped",
            "base_url BaseURL",
            "Größe größe",
        ] {
            assert!(forms.split(' ').all(|form| term(form) == term(forms.split(' ').next().unwrap())), "{forms}");
        }
        assert_ne!(term("class"), term("clas"));
    }
}
