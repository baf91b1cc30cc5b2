//! What speaks for a file, and how much. Most signals are a share of the best file's, and the score is their weighted
//! sum. `docs/knowledge.md` says where the weights come from.

use crate::{NOTES, Role, terms};

pub const BODY: usize = 0;
pub const NAMES: usize = 1;
pub const FILE_NAME: usize = 2;
pub const PATH: usize = 3;
pub const COMMITS: usize = 4;
pub const MESSAGES: usize = 5;
pub const ABOUT: usize = 6;
pub const MEANING: usize = 7;
pub const COMMIT_MEANING: usize = 8;
pub const PASSAGE: usize = 9;
pub const SYMBOL: usize = 10;
pub const IMPORTS: usize = 11;
pub const EXACT_NAME: usize = 12;
/// For a short query, whose few words may well not be the code's, and for a long one.
pub const WEIGHTS: [(&str, f32, f32); 13] = [
    ("words", 0.27, 0.41),
    ("definitions", 0.03, 0.12),
    ("fileName", 0.08, 0.0),
    ("path", 0.1, 0.58),
    ("commits", 0.24, 0.32),
    ("messages", 0.04, 0.22),
    ("fileMeaning", 0.63, 0.42),
    ("symbolMeaning", 0.47, 0.38),
    ("commitMeaning", 0.58, 0.52),
    ("passage", 0.46, 0.63),
    ("symbol", 0.02, 0.13),
    ("imports", 0.06, 0.19),
    ("exactName", 0.65, 0.18),
];
const WORDS_OF_A_SHORT_QUERY: f32 = 3.0;
const WORDS_OF_A_LONG_QUERY: f32 = 15.0;

pub type Signals = [f32; WEIGHTS.len()];

/// The weights for one query.
pub struct Scales {
    /// From 0 for a short query to 1 for a long one.
    length: f32,
    signals: Signals,
    roles: [f32; Role::ALL.len()],
}

impl Scales {
    pub fn new(query: &str) -> Self {
        let words = terms::identifiers(query).count() as f32;
        let length =
            ((words - WORDS_OF_A_SHORT_QUERY) / (WORDS_OF_A_LONG_QUERY - WORDS_OF_A_SHORT_QUERY)).clamp(0.0, 1.0);
        Self {
            length,
            signals: WEIGHTS.map(|(_, short, long)| short + (long - short) * length),
            roles: Role::ALL.map(|role| role_factor(role, query)),
        }
    }

    /// What a file of source would get.
    pub fn sum(&self, signals: &Signals) -> f32 {
        signals.iter().zip(self.signals).map(|(signal, weight)| signal * weight).sum()
    }

    /// A short query is best served by the nearest file, however near. A long one is near to something by chance.
    pub fn of_cosine(&self, cosine: f32, best: f32) -> f32 {
        (1.0 - self.length) * (cosine / best).min(1.0).powi(2) + self.length * cosine
    }

    /// By its role. The team's notes count as much as source.
    pub fn of_file(&self, path: &str) -> f32 {
        self.roles[Role::of(path) as usize].max(if path.starts_with(NOTES) { 1.0 } else { 0.0 })
    }
}

/// BM25's weight for a term that `having` of `all` documents have.
pub fn rarity(having: usize, all: usize) -> f32 {
    (1.0 + (all.saturating_sub(having) as f32 + 0.5) / (having as f32 + 0.5)).ln()
}

/// BM25's weight for a count, in a document of this length against the usual.
pub fn saturated(count: f32, length: f32, length_matters: f32) -> f32 {
    const K: f32 = 1.2;
    count * (K + 1.0) / (count + K * (1.0 - length_matters + length_matters * length))
}

fn role_factor(role: Role, query: &str) -> f32 {
    let usual = match role {
        Role::Source => 1.0,
        Role::Other | Role::Test | Role::Example | Role::Docs => 0.5,
        Role::Vendored => 0.4,
    };
    usual + (1.25 - usual) * role.wanted_by(query)
}

/// Makes each of these a share of the best, or of `floor` if that is more.
pub fn scale<'a>(all: impl Iterator<Item = &'a mut Signals>, which: std::ops::Range<usize>, floor: f32) {
    let mut all = Vec::from_iter(all);
    for signal in which {
        let best = all.iter().map(|signals| signals[signal]).fold(floor.max(f32::MIN_POSITIVE), f32::max);
        all.iter_mut().for_each(|signals| signals[signal] /= best);
    }
}
