//! What speaks for a file, and how much. Most signals are a share of the best file's, and the score is their weighted
//! sum. `docs/knowledge.md` says where the weights come from.

use crate::{Role, terms};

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
    ("words", 0.25, 0.42),
    ("definitions", 0.05, 0.1),
    ("fileName", 0.15, 0.0),
    ("path", 0.1, 0.55),
    ("commits", 0.2, 0.32),
    ("messages", 0.05, 0.22),
    ("fileMeaning", 0.55, 0.5),
    ("symbolMeaning", 0.45, 0.5),
    ("commitMeaning", 0.5, 0.5),
    ("passage", 0.42, 0.6),
    ("symbol", 0.05, 0.1),
    ("imports", 0.02, 0.13),
    ("exactName", 0.65, 0.2),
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

    pub fn of_role(&self, role: Role) -> f32 {
        self.roles[role as usize]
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
