//! How near a query is in meaning to each file and commit.

use std::collections::HashMap;
use std::fmt;

use crate::embedding::Subject;
use crate::vectors::{Vector, Vectors};
use crate::{Hit, IndexError, Knowledge, Place, Watcher, terms};

/// A query embeds what has changed by itself if it is no more than this, which takes a fifth of a second.
const MOST_CARDS_AT_ONCE: usize = 40;
const QUERY_WORDS: usize = 30;

/// Gives a vector for each text.
pub type Embed = Box<dyn Fn(&[String]) -> Result<Vec<Vec<f32>>, String> + Send + Sync>;

pub trait Embedder: Send + Sync {
    fn name(&self) -> String;

    /// It differs whenever the vectors would.
    fn identity(&self) -> String {
        self.name()
    }

    /// False until it has been fetched.
    fn is_ready(&self) -> bool {
        true
    }

    fn fetch(&self, _watcher: &dyn Watcher) -> Result<(), String> {
        Ok(())
    }

    fn open(&self) -> Result<Embed, String>;
}

/// How far a search can go by meaning.
#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Off,
    Ready,
    /// Of the files and commits.
    Pending {
        done: usize,
        all: usize,
    },
    Failed(String),
}

impl fmt::Display for Meaning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => out.write_str("Searching by words only: embedding_model is off."),
            Self::Ready => out.write_str("Searching by words and by meaning."),
            Self::Pending { done: 0, .. } => out.write_str("Searching by words only: the embeddings are not made yet."),
            Self::Pending { done, all } => {
                write!(out, "Searching by words, and by meaning in {done} of {all} files and commits.")
            }
            Self::Failed(reason) => write!(out, "Searching by words only: {reason}."),
        }
    }
}

/// Cosines, for what has been embedded.
#[derive(Default)]
pub struct Nearness {
    /// By their places among the files.
    pub files: HashMap<usize, Near>,
    /// By their places in the history.
    pub commits: Vec<(usize, f32)>,
}

#[derive(Clone, Copy)]
pub struct Near {
    /// The file as a whole.
    pub whole: f32,
    pub best: f32,
    /// The hash of the best symbol's card.
    pub card: u64,
}

impl Place {
    /// Like [`Self::ask`], with the best files for any text.
    pub fn search<T>(
        &self,
        watcher: &dyn Watcher,
        query: &str,
        limit: usize,
        then: impl Fn(&Knowledge, Vec<Hit>, Meaning) -> Result<T, IndexError>,
    ) -> Result<T, IndexError> {
        let words = Vec::from_iter(query.split_whitespace().take(QUERY_WORDS).map(terms::spoken)).join(" ");
        let embed_query = || {
            let embedder = self.embedder.as_ref().filter(|embedder| embedder.is_ready() && !words.trim().is_empty())?;
            let with_query =
                |embed: Embed| Ok((Vector::new("", &embed(std::slice::from_ref(&words))?.concat()), embed));
            Some(embedder.open().and_then(with_query))
        };
        std::thread::scope(|scope| {
            let mut embedding = Some(scope.spawn(embed_query));
            let mut embedded = None;
            self.ask(watcher, |knowledge| {
                if let Some(embedding) = embedding.take() {
                    embedded = embedding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                }
                let (nearness, meaning) = match &embedded {
                    Some(Ok((query, embed))) => self.nearness(knowledge, query, embed)?,
                    Some(Err(reason)) => (Nearness::default(), Meaning::Failed(String::clone(reason))),
                    None => (Nearness::default(), self.meaning(knowledge)?),
                };
                then(knowledge, knowledge.rank(query, &nearness, limit)?, meaning)
            })
        })
    }

    pub(crate) fn vectors(&self) -> Result<Option<Vectors>, IndexError> {
        self.embedder.as_ref().map(|embedder| Vectors::open(&self.folder, &embedder.identity())).transpose()
    }

    pub fn meaning(&self, knowledge: &Knowledge) -> Result<Meaning, IndexError> {
        let (Some(embedder), Some(vectors)) = (&self.embedder, self.vectors()?) else { return Ok(Meaning::Off) };
        let mut due = knowledge.subjects();
        let all = due.len();
        if embedder.is_ready() {
            vectors.each(|stamp, _| _ = due.remove(&stamp))?;
        }
        Ok(self.meaning_with(due.len(), all))
    }

    fn meaning_with(&self, due: usize, all: usize) -> Meaning {
        match (due, self.recent_failure()) {
            (0, _) => Meaning::Ready,
            (_, Some(reason)) if due == all => Meaning::Failed(reason),
            _ => Meaning::Pending { done: all - due, all },
        }
    }

    fn nearness(
        &self,
        knowledge: &Knowledge,
        query: &Vector,
        embed: &Embed,
    ) -> Result<(Nearness, Meaning), IndexError> {
        let Some(vectors) = self.vectors()? else { return Ok((Nearness::default(), Meaning::Off)) };
        let (mut due, mut nearness) = (knowledge.subjects(), Nearness::default());
        let all = due.len();
        let mut compare = |due: &mut HashMap<u64, Subject>| {
            vectors.each(|stamp, vectors| {
                let Some(subject) = due.remove(&stamp) else { return };
                let mut cosines = vectors.iter().map(|vector| (query.cosine(vector), vector.card));
                let (whole, _) = cosines.next().unwrap_or_default();
                let (best, card) = cosines.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default();
                let best = best.max(whole);
                match subject {
                    Subject::File(at) => drop(nearness.files.insert(at, Near { whole, best, card })),
                    Subject::Commit(at) => nearness.commits.push((at, best)),
                }
            })
        };
        compare(&mut due)?;
        if (1..=MOST_CARDS_AT_ONCE).contains(&due.len()) {
            let work = knowledge.work_for(&vectors, &mut due.values().copied(), MOST_CARDS_AT_ONCE + 1)?;
            match (work.texts.len() <= MOST_CARDS_AT_ONCE).then(|| work.finish(embed, &vectors)) {
                Some(Ok(())) => compare(&mut due)?,
                Some(Err(IndexError::Embedding(_))) | None => {}
                Some(Err(error)) => return Err(error),
            }
        }
        Ok((nearness, self.meaning_with(due.len(), all)))
    }
}
