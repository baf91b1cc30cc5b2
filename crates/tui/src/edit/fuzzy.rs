use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// The places of the names that match, the best first, and equals in their own order.
pub fn ranked<'a>(query: &str, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut letters) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let score = |(at, name)| Some((pattern.score(Utf32Str::new(name, &mut letters), &mut matcher)?, at));
    let mut scored = Vec::from_iter(names.enumerate().filter_map(score));
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.into_iter().map(|(_, at)| at).collect()
}
