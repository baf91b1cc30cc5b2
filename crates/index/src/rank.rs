//! Ranking. Cheap signals from the index choose a few dozen files, which are then read and ranked with all signals.
//!
//! Each signal is a share of the best file's, and the score is their weighted sum. `docs/knowledge.md` says where the
//! weights come from.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::cards::{self, Card};
use crate::meaning::Nearness;
use crate::passage::{self, Passage};
use crate::postings::Counts;
use crate::terms::{self, Term};
use crate::{Entry, IndexError, Knowledge, Role};

const READ_CLOSELY: usize = 30;
const SEEDS: usize = 3;

const BODY: usize = 0;
const NAMES: usize = 1;
const FILE_NAME: usize = 2;
const PATH: usize = 3;
const COMMITS: usize = 4;
const MESSAGES: usize = 5;
const ABOUT: usize = 6;
const MEANING: usize = 7;
const COMMIT_MEANING: usize = 8;
const PASSAGE: usize = 9;
const SYMBOL: usize = 10;
const IMPORTS: usize = 11;
const WEIGHTS: [(&str, f32); 12] = [
    ("words", 0.5),
    ("definitions", 0.2),
    ("fileName", 0.1),
    ("path", 0.6),
    ("commits", 0.35),
    ("messages", 0.2),
    ("fileMeaning", 0.5),
    ("symbolMeaning", 0.5),
    ("commitMeaning", 0.55),
    ("passage", 0.65),
    ("symbol", 0.1),
    ("imports", 0.1),
];
/// Texts with a lower cosine have nothing to do with each other.
const LEAST_COSINE: f32 = 0.2;

type Signals = [f32; WEIGHTS.len()];

pub struct Hit {
    pub entry: Entry,
    pub score: f32,
    pub passage: Passage,
    /// The file, as it was read for this query.
    pub text: String,
    signals: Signals,
}

impl Hit {
    /// Each from 0 to 1.
    pub fn signals(&self) -> impl Iterator<Item = (&'static str, f32)> {
        WEIGHTS.iter().map(|(name, _)| *name).zip(self.signals)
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

fn scale<'a>(all: impl Iterator<Item = &'a mut Signals>, which: std::ops::Range<usize>, floor: f32) {
    let mut all = Vec::from_iter(all);
    for signal in which {
        let best = all.iter().map(|signals| signals[signal]).fold(floor.max(f32::MIN_POSITIVE), f32::max);
        all.iter_mut().for_each(|signals| signals[signal] /= best);
    }
}

fn sum(signals: &Signals) -> f32 {
    signals.iter().zip(WEIGHTS).map(|(signal, (_, weight))| signal * weight).sum()
}

impl Knowledge {
    /// The best first.
    pub(crate) fn rank(&self, query: &str, nearness: &Nearness, limit: usize) -> Result<Vec<Hit>, IndexError> {
        let mut terms = terms::of_query(query);
        let mut candidates = self.candidates(&mut terms, nearness)?;
        // A match of one common word is the best of its kind, and still says little.
        let floor = 0.3 * candidates.values().map(|signals| signals[BODY]).fold(0.0, f32::max);
        scale(candidates.values_mut(), BODY..ABOUT, floor);
        let factors = Role::ALL.map(|role| role_factor(role, query));
        let mut chosen = Vec::from_iter(candidates.into_iter().map(|(at, signals)| (sum(&signals), at, signals)));
        let best_first = |one: &(f32, usize, _), other: &(f32, usize, _)| {
            other.0.total_cmp(&one.0).then_with(|| self.files[one.1].path.cmp(&self.files[other.1].path))
        };
        // Telling a role takes longer than all the rest, and no role lifts a file from far down.
        let most = limit.max(READ_CLOSELY);
        if chosen.len() > 100 * most {
            chosen.select_nth_unstable_by(100 * most, best_first);
            chosen.truncate(100 * most);
        }
        chosen.iter_mut().for_each(|(score, at, _)| *score *= factors[Role::of(&self.files[*at].path) as usize]);
        chosen.sort_unstable_by(best_first);
        chosen.truncate(most);

        let hit = |(score, at, signals)| {
            let (entry, near) = (self.entry_of(at)?, nearness.files.get(&at));
            let is_nearest = |card: &Card| near.is_some_and(|near| near.card == cards::hash(&card.text));
            let line = near.and_then(|_| entry.cards(usize::MAX).into_iter().find(is_nearest)?.line).unwrap_or(1);
            Ok(Hit { entry, score, signals, passage: Passage { line, ..Passage::default() }, text: String::new() })
        };
        let (mut hits, root) = (chosen.into_iter().map(hit).collect::<Result<Vec<_>, IndexError>>()?, &self.root);
        hits.par_iter_mut().for_each(|hit| {
            hit.text = root.text(&hit.entry.path);
            hit.passage = passage::best(&hit.text, &hit.entry.outline.symbols, &terms, hit.passage.line);
            (hit.signals[PASSAGE], hit.signals[SYMBOL]) = (hit.passage.score, hit.passage.name_score);
        });
        for at in 0..hits.len() {
            let (own, seeds) = (&hits[at].entry, hits.iter().take(SEEDS).enumerate().filter(|(seed, _)| *seed != at));
            let linked = seeds.filter(|(_, seed)| seed.entry.imports(&own.path) || own.imports(&seed.entry.path));
            hits[at].signals[IMPORTS] = linked.map(|(_, seed)| seed.score).sum();
        }
        scale(hits.iter_mut().map(|hit| &mut hit.signals), PASSAGE..IMPORTS, floor);
        scale(hits.iter_mut().map(|hit| &mut hit.signals), IMPORTS..WEIGHTS.len(), 0.0);
        hits.iter_mut().for_each(|hit| hit.score = sum(&hit.signals) * factors[hit.entry.role as usize]);
        hits.sort_by(|one, other| other.score.total_cmp(&one.score));
        hits.truncate(limit);
        Ok(hits)
    }

    /// By their places among the files. Each term's weight is multiplied by its rarity.
    fn candidates(
        &self,
        terms: &mut [(Term, f32)],
        nearness: &Nearness,
    ) -> Result<HashMap<usize, Signals>, IndexError> {
        let searched = || self.files.iter().filter(|file| file.treatment.is_searched());
        let (count, segments, evidence) =
            (searched().count(), self.tables.segments()?, self.history.evidence(terms, &nearness.commits));
        let usual = [0, 1].map(|field| {
            (searched().map(|file| u64::from(file.lengths[field])).sum::<u64>() as f32 / count as f32).max(1.0)
        });
        let mut candidates = HashMap::<usize, Signals>::new();
        for (term, weight) in terms {
            let having = self.files_with(&segments, *term)?;
            let rarity_in = |has: fn(&Counts) -> bool| {
                *weight * rarity(having.iter().filter(|(_, counts)| has(counts)).count(), count)
            };
            let [anywhere, named, in_path] =
                [rarity_in(|_| true), rarity_in(|counts| counts.in_names > 0), rarity_in(|counts| counts.in_path > 0)];
            for (at, counts) in having {
                let (signals, lengths) = (candidates.entry(at).or_default(), self.files[at].lengths);
                signals[BODY] += anywhere * saturated(counts.in_body.into(), lengths[0] as f32 / usual[0], 0.6);
                signals[NAMES] += named * saturated(counts.in_names.into(), lengths[1] as f32 / usual[1], 0.4);
                signals[FILE_NAME] += if counts.in_path & Counts::IN_NAME > 0 { in_path } else { 0.0 };
                signals[PATH] += if counts.in_path & Counts::IN_PATH > 0 { in_path } else { 0.0 };
            }
            *weight = anywhere;
        }
        let (whole, best) =
            nearness.files.values().fold((0.0, 0.0), |sum, near| (sum.0 + near.whole, sum.1 + near.best));
        // A file that is not embedded yet is taken to be as near as most.
        let usual = [whole, best].map(|sum: f32| sum / nearness.files.len().max(1) as f32);
        for (at, file) in self.files.iter().enumerate().filter(|(_, file)| file.treatment.is_searched()) {
            let (evidence, near) = (evidence.get(&*file.path).copied().unwrap_or_default(), nearness.files.get(&at));
            let is_related = evidence.said > 0.0 || near.is_some_and(|near| near.best >= LEAST_COSINE);
            if let Some(signals) =
                if is_related { Some(candidates.entry(at).or_default()) } else { candidates.get_mut(&at) }
            {
                (signals[COMMITS], signals[MESSAGES]) = (evidence.nearest.sqrt(), evidence.said);
                [signals[ABOUT], signals[MEANING]] =
                    near.map_or(usual, |near| [near.whole, near.best]).map(|cosine| cosine.max(0.0));
                signals[COMMIT_MEANING] = evidence.meant.sqrt().min(1.0);
            }
        }
        Ok(candidates)
    }
}
