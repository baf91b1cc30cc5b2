//! What the model sees in place of a secret.

use std::ops::Range;

const OPENING: &str = "<secret:";
pub const PLACEHOLDER_DIGITS: usize = 12;

/// `digits` are [`PLACEHOLDER_DIGITS`] of hex.
pub fn placeholder(digits: &str) -> String {
    format!("{OPENING}{digits}>")
}

/// Where the placeholders in `text` stand.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(OPENING).filter_map(|(start, _)| {
        let end = start + OPENING.len() + PLACEHOLDER_DIGITS + 1;
        let digits = text.get(start + OPENING.len()..end)?.strip_suffix('>')?;
        digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(start..end)
    })
}
