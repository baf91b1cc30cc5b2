//! Making the vectors that are missing. Each batch is saved, so the work goes on wherever it was cut off.

use std::collections::HashMap;
use std::fs::{self, File};
use std::time::Duration;

use crate::cards::{self, MOST_SYMBOLS};
use crate::knowledge::{DELETING, IN_USE};
use crate::vectors::{Vector, Vectors};
use crate::{Embed, IndexError, Knowledge, Meaning, Place, Role, Task, Watcher};

/// Every query reads them all, so the files of a large tree get fewer each, down to one.
const USUAL_MOST_CARDS: usize = 40_000;
const MOST_COMMITS: usize = 1000;
const CARDS_IN_A_BATCH: usize = 256;
const FAILURE: &str = "embedding.failed";
/// The lock of whoever embeds in the background.
const IN_BACKGROUND: &str = "embedding";
/// The lock of whoever does so while a user waits.
const IN_A_HURRY: &str = "hurrying";
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3600);
const LOWEST_PRIORITY: i32 = 19;

/// With its place among its kind.
#[derive(Clone, Copy)]
pub enum Subject {
    File(usize),
    Commit(usize),
}

#[derive(Default)]
pub struct Work {
    /// Each with its key, its stamp and the hashes of its cards.
    rows: Vec<(u64, u64, Vec<u64>)>,
    known: HashMap<u64, Vector>,
    /// Of the cards that are not known.
    pub texts: Vec<String>,
}

impl Work {
    pub fn finish(mut self, embed: &Embed, vectors: &Vectors) -> Result<(), IndexError> {
        let made =
            if self.texts.is_empty() { Vec::new() } else { embed(&self.texts).map_err(IndexError::Embedding)? };
        let made = self.texts.iter().zip(made).map(|(text, numbers)| Vector::new(text, &numbers));
        self.known.extend(made.map(|vector| (vector.card, vector)));
        let of = |cards: Vec<u64>| cards.iter().filter_map(|card| self.known.get(card).cloned()).collect();
        vectors.put(self.rows.into_iter().map(|(key, stamp, cards)| (key, stamp, of(cards))))
    }
}

impl Knowledge {
    /// All that should have vectors, by stamp.
    pub(crate) fn subjects(&self) -> HashMap<u64, Subject> {
        let files = (0..self.files.len()).filter(|at| self.files[*at].treatment.is_searched()).map(Subject::File);
        let commits = (0..self.history.commits().min(MOST_COMMITS)).map(Subject::Commit);
        files.chain(commits).map(|subject| (self.stamp_of(subject), subject)).collect()
    }

    fn stamp_of(&self, subject: Subject) -> u64 {
        match subject {
            Subject::File(at) => self.files[at].stamp,
            Subject::Commit(_) => self.key_of(subject),
        }
    }

    fn key_of(&self, subject: Subject) -> u64 {
        cards::hash(match subject {
            Subject::File(at) => &*self.files[at].path,
            Subject::Commit(at) => self.history.id_and_title(at).0,
        })
    }

    /// Takes subjects until there are `enough` texts.
    pub(crate) fn work_for(
        &self,
        vectors: &Vectors,
        due: &mut dyn Iterator<Item = Subject>,
        enough: usize,
    ) -> Result<Work, IndexError> {
        let (mut work, most_symbols) =
            (Work::default(), (USUAL_MOST_CARDS / self.files.len().max(1)).saturating_sub(1));
        while work.texts.len() < enough
            && work.rows.len() < enough
            && let Some(subject) = due.next()
        {
            let texts: Vec<_> = match subject {
                Subject::File(at) => {
                    self.entry_of(at)?.cards(most_symbols.min(MOST_SYMBOLS)).into_iter().map(|card| card.text).collect()
                }
                Subject::Commit(at) => vec![self.history.id_and_title(at).1.into()],
            };
            let key = self.key_of(subject);
            work.rows.push((key, self.stamp_of(subject), texts.iter().map(cards::hash).collect()));
            work.known.extend(vectors.of(key)?);
            work.texts.extend(texts.into_iter().filter(|text| !work.known.contains_key(&cards::hash(text))));
        }
        Ok(work)
    }
}

/// Background work ends once a user waits for the same, or wants the index deleted.
struct GivesWay<'a>(&'a Place);

impl Watcher for GivesWay<'_> {
    fn is_cancelled(&self) -> bool {
        !self.0.is_built() || self.0.is_taken(IN_A_HURRY) || self.0.is_taken(DELETING)
    }
}

impl Place {
    fn is_taken(&self, turn: &str) -> bool {
        File::open(self.folder.join(turn)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub(crate) fn recent_failure(&self) -> Option<String> {
        let (file, model) = (self.folder.join(FAILURE), self.embedder.as_ref()?.identity());
        let is_recent = file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age < PAUSE_AFTER_FAILURE);
        Some(fs::read_to_string(file).ok().filter(|_| is_recent)?.strip_prefix(&(model + "\n"))?.into())
    }

    /// Whether [`Self::embed_gently`] has something to do, and nobody is at it.
    pub fn wants_embedding(&self, meaning: &Meaning) -> bool {
        matches!(meaning, Meaning::Pending { .. })
            && self.recent_failure().is_none()
            && !self.is_taken(IN_BACKGROUND)
            && !self.is_taken(IN_A_HURRY)
    }

    /// On all cores. A model that fails is no error, since all else works without it.
    pub fn embed(&self, watcher: &dyn Watcher) -> Result<Meaning, IndexError> {
        if self.embedder.is_none() {
            return Ok(Meaning::Off);
        }
        self.ask(watcher, |knowledge| {
            let _turn = self.take_turn(IN_A_HURRY, File::try_lock, watcher)?;
            self.embed_what_is_due(knowledge, watcher)
        })
    }

    /// On one core, at the lowest priority. It blocks, and a failure shows in later searches.
    pub fn embed_gently(&self) {
        let Some(_turn) = File::create(self.folder.join(IN_BACKGROUND)).ok().filter(|lock| lock.try_lock().is_ok())
        else {
            return;
        };
        let step_back = |_| _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), LOWEST_PRIORITY);
        if let Ok(pool) = rayon::ThreadPoolBuilder::new().num_threads(1).start_handler(step_back).build() {
            let _ = pool.install(|| {
                let _in_use = self.take_turn(IN_USE, File::try_lock_shared, &GivesWay(self))?;
                self.embed_what_is_due(&self.open()?, &GivesWay(self))
            });
        }
    }

    fn embed_what_is_due(&self, knowledge: &Knowledge, watcher: &dyn Watcher) -> Result<Meaning, IndexError> {
        let (Some(embedder), Some(vectors)) = (&self.embedder, self.vectors()?) else { return Ok(Meaning::Off) };
        let mut due = knowledge.subjects();
        vectors.keep_mostly(&due.values().map(|subject| knowledge.key_of(*subject)).collect())?;
        vectors.each(|stamp, _| _ = due.remove(&stamp))?;
        let mut due = Vec::from_iter(due.into_values());
        due.sort_by_cached_key(|subject| match *subject {
            Subject::File(at) => (Role::of(&knowledge.files[at].path) as usize, at),
            Subject::Commit(at) => (usize::MAX, at),
        });
        let (all, mut due) = (due.len(), due.into_iter());
        let mut work = || {
            if !embedder.is_ready() {
                embedder.fetch(watcher).map_err(IndexError::Embedding)?;
            }
            let embed = embedder.open().map_err(IndexError::Embedding)?;
            while due.len() > 0 && !watcher.is_cancelled() {
                knowledge.work_for(&vectors, &mut due, CARDS_IN_A_BATCH)?.finish(&embed, &vectors)?;
                watcher.progress(Task::Embedding, all - due.len(), all);
            }
            Ok(())
        };
        match work() {
            _ if watcher.is_cancelled() => Err(IndexError::Cancelled),
            Ok(()) => {
                let _ = fs::remove_file(self.folder.join(FAILURE));
                Ok(Meaning::Ready)
            }
            Err(IndexError::Embedding(reason)) => {
                fs::write(self.folder.join(FAILURE), format!("{}\n{reason}", embedder.identity()))?;
                Ok(Meaning::Failed(reason))
            }
            Err(error) => Err(error),
        }
    }
}
