//! Ranking. Cheap signals from the index choose a few dozen files, which are then read and ranked with all signals.

use std::collections::HashMap;

use lathe_syntax::Symbol;
use rayon::prelude::*;

use crate::cards::{self, Card};
use crate::meaning::Nearness;
use crate::passage::{self, Passage};
use crate::postings::Counts;
use crate::signals::*;
use crate::terms::{self, Term};
use crate::{Entry, IndexError, Knowledge};

const READ_CLOSELY: usize = 30;
const SEEDS: usize = 3;
/// Texts with a lower cosine have nothing to do with each other.
const LEAST_COSINE: f32 = 0.2;
/// The best file gets the whole weight of meaning only from this on.
const CLEAR_COSINE: f32 = 0.3;

pub struct Hit {
    pub entry: Entry,
    pub score: f32,
    pub passage: Passage,
    /// The file, as it was read for this query.
    pub text: String,
    signals: Signals,
}

impl Hit {
    pub(crate) fn has_a_word(&self) -> bool {
        self.signals[BODY..COMMITS].iter().any(|signal| *signal > 0.0)
    }

    /// Each from 0 to 1.
    pub fn signals(&self) -> impl Iterator<Item = (&'static str, f32)> {
        WEIGHTS.iter().map(|(name, ..)| *name).zip(self.signals)
    }
}

impl Knowledge {
    /// The best first.
    pub(crate) fn rank(&self, query: &str, nearness: &Nearness, limit: usize) -> Result<Vec<Hit>, IndexError> {
        let (mut terms, scales) = (terms::of_query(query), Scales::new(query));
        let mut candidates = self.candidates(&mut terms, nearness)?;
        // A match of one common word is the best of its kind, and still says little.
        let floor = 0.3 * candidates.values().map(|signals| signals[BODY]).fold(0.0, f32::max);
        scale(candidates.values_mut(), BODY..ABOUT, floor);
        let chosen = self.choose(candidates, &scales, limit.max(READ_CLOSELY));
        let hit = |&(score, at, signals): &(f32, usize, Signals)| {
            Ok(Hit { entry: self.entry_of(at)?, score, signals, passage: Passage::default(), text: String::new() })
        };
        let (mut hits, root) = (chosen.iter().map(hit).collect::<Result<Vec<_>, IndexError>>()?, &self.root);
        let names = terms::names_in(query);
        hits.par_iter_mut().for_each(|hit| {
            let symbols = &hit.entry.outline.symbols;
            hit.text = root.text(&hit.entry.path);
            hit.passage = passage::best(&hit.text, symbols, &terms);
            (hit.signals[PASSAGE], hit.signals[SYMBOL]) = (hit.passage.score, hit.passage.name_score);
            let is_named = |symbol: &&Symbol| symbol.kind != "impl" && names.contains(&&*symbol.name);
            if let Some(named) = symbols.iter().find(is_named) {
                hit.signals[EXACT_NAME] = 1.0;
                hit.passage.move_to(symbols, named.line);
            }
        });
        for at in 0..hits.len() {
            let (own, seeds) = (&hits[at].entry, hits.iter().take(SEEDS).enumerate().filter(|(seed, _)| *seed != at));
            let linked = seeds.filter(|(_, seed)| seed.entry.imports(&own.path) || own.imports(&seed.entry.path));
            hits[at].signals[IMPORTS] = linked.map(|(_, seed)| seed.score).sum();
        }
        scale(hits.iter_mut().map(|hit| &mut hit.signals), PASSAGE..IMPORTS, floor);
        scale(hits.iter_mut().map(|hit| &mut hit.signals), IMPORTS..EXACT_NAME, 0.0);
        // A single word that some file has is most likely meant as it is written.
        let is_literal = terms::identifiers(query).count() == 1 && hits.iter().any(Hit::has_a_word);
        for (hit, (_, at, _)) in hits.iter_mut().zip(&chosen) {
            let doubt = if is_literal && !hit.has_a_word() { 0.3 } else { 1.0 };
            hit.score = scales.sum(&hit.signals) * scales.of_file(&hit.entry.path) * doubt;
            let is_by_meaning = hit.signals[MEANING] > 1.5 * hit.signals[PASSAGE] && hit.signals[EXACT_NAME] == 0.0;
            let near = nearness.files.get(at).filter(|_| is_by_meaning);
            let nearest =
                |card: u64| hit.entry.cards(usize::MAX).into_iter().find(|own| cards::hash(&own.text) == card);
            if let Some(Card { line: Some(line), .. }) = near.and_then(|near| nearest(near.card)) {
                hit.passage.move_to(&hit.entry.outline.symbols, line);
            }
        }
        hits.sort_by(|one, other| other.score.total_cmp(&one.score));
        hits.truncate(limit);
        Ok(hits)
    }

    /// The best first, each with its score so far and its place among the files.
    fn choose(&self, candidates: HashMap<usize, Signals>, scales: &Scales, most: usize) -> Vec<(f32, usize, Signals)> {
        let mut chosen =
            Vec::from_iter(candidates.into_iter().map(|(at, signals)| (scales.sum(&signals), at, signals)));
        let best_first = |one: &(f32, usize, _), other: &(f32, usize, _)| {
            other.0.total_cmp(&one.0).then_with(|| self.files[one.1].path.cmp(&self.files[other.1].path))
        };
        // Telling a role takes longer than all the rest, and no role lifts a file from far down.
        if chosen.len() > 100 * most {
            chosen.select_nth_unstable_by(100 * most, best_first);
            chosen.truncate(100 * most);
        }
        let factors = Vec::from_iter(chosen.iter().map(|(_, at, _)| scales.of_file(&self.files[*at].path)));
        for signal in [ABOUT, MEANING] {
            let cosines = chosen.iter().zip(&factors).map(|((.., signals), factor)| signals[signal] * factor.min(1.0));
            let best = cosines.fold(CLEAR_COSINE, f32::max);
            chosen.iter_mut().for_each(|(.., signals)| signals[signal] = scales.of_cosine(signals[signal], best));
        }
        chosen.iter_mut().zip(factors).for_each(|((score, _, signals), factor)| *score = scales.sum(signals) * factor);
        chosen.sort_unstable_by(best_first);
        chosen.truncate(most);
        chosen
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
