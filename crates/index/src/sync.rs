//! Bringing the index up to date. Each batch is a transaction, so a kill loses only the work on the last ones.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lathe_workspace::undo::Listed;

use crate::entry::Digest;
use crate::reading::Root;
use crate::tables::{Batch, File, Tables};
use crate::{IndexError, Treatment};

const SMALL_SEGMENT: u32 = 100_000;
const MOST_SMALL_SEGMENTS: usize = 8;
/// A large file's tree takes tens of megabytes, so few are parsed at once, however many cores there are.
const LARGE_FILE: u64 = 128 * 1024;
const THREADS_FOR_LARGE: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Indexing,
    /// The model, counted in MiB.
    Fetching,
    Embedding,
    Summarizing,
}

pub trait Watcher: Sync {
    fn progress(&self, _task: Task, _done: usize, _all: usize) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Watcher for () {}

/// How the files differ from the index. Paths are in order.
#[derive(Default)]
pub struct Changes {
    pub new: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Changes {
    pub(crate) fn between(known: &[File], listed: &[Listed]) -> Self {
        let (mut versions, mut changes) =
            (HashMap::<&str, _>::from_iter(known.iter().map(|file| (&*file.path, file.version))), Self::default());
        for Listed { path, version, .. } in listed {
            match versions.remove(&**path) {
                None => changes.new.push(path.clone()),
                Some(known) if known.is_none() || known != *version => changes.changed.push(path.clone()),
                Some(_) => {}
            }
        }
        changes.removed.extend(versions.into_keys().map(String::from));
        [&mut changes.new, &mut changes.changed, &mut changes.removed]
            .into_iter()
            .for_each(|paths| paths.sort_unstable());
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.changed.is_empty() && self.removed.is_empty()
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No other process may be writing.
pub fn apply(
    tables: &mut Tables,
    root: &Root,
    known: &[File],
    listed: &[Listed],
    changes: &Changes,
    watcher: &dyn Watcher,
) -> Result<(), IndexError> {
    let is_in = |lists: [&Vec<String>; 2], path: &String| lists.iter().any(|paths| paths.binary_search(path).is_ok());
    tables.remove(
        known.iter().filter(|file| is_in([&changes.changed, &changes.removed], &file.path)).map(|file| file.id),
    )?;
    let mut due = Vec::from_iter(listed.iter().filter(|file| is_in([&changes.changed, &changes.new], &file.path)));
    due.sort_unstable_by_key(|file| &file.path);
    let (large, small): (Vec<_>, Vec<_>) = due.iter().partition(|file| file.size > LARGE_FILE);

    let (queues, done) = ([large, small].map(|files| Mutex::new(files.into_iter())), AtomicUsize::new(0));
    let (filling, shared) = (Mutex::new(Batch::default()), Mutex::new(&mut *tables));
    let work = |takes_large: bool| {
        let next = || queues.iter().skip(usize::from(!takes_large)).find_map(|queue| locked(queue).next());
        while let Some(&&Listed { ref path, size, version, is_link }) = next().filter(|_| !watcher.is_cancelled()) {
            let digest = if is_link { Digest::left_out(Treatment::Link) } else { Digest::of_file(root, path, size) };
            let full = locked(&filling).add(path.clone(), version, digest);
            full.map(|batch| locked(&shared).add(batch)).transpose()?;
            watcher.progress(Task::Indexing, done.fetch_add(1, Relaxed) + 1, due.len());
        }
        Ok(())
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(due.len().div_ceil(4));
    std::thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|nth| scope.spawn(move || work(nth < THREADS_FOR_LARGE))));
        others
            .into_iter()
            .fold(work(true), |outcome, other| outcome.and(other.join().unwrap_or(Err(IndexError::Cancelled))))
    })?;
    tables.add(std::mem::take(&mut *locked(&filling)))?;
    if watcher.is_cancelled() { Err(IndexError::Cancelled) } else { tidy(tables) }
}

/// Keeps the number of segments, and the share of dead postings, bounded.
fn tidy(tables: &Tables) -> Result<(), IndexError> {
    let (segments, mut alive) = (tables.segments()?, HashMap::<u32, HashSet<u32>>::new());
    tables.files()?.into_iter().for_each(|file| _ = alive.entry(file.segment).or_default().insert(file.id));
    let mut merge =
        |ids: &[u32]| tables.merge(ids, &ids.iter().flat_map(|id| alive.remove(id).unwrap_or_default()).collect());
    let small =
        Vec::from_iter(segments.iter().filter(|segment| segment.postings < SMALL_SEGMENT).map(|segment| segment.id));
    if small.len() > MOST_SMALL_SEGMENTS {
        merge(&small)?;
    }
    let mostly_dead = segments.iter().filter(|segment| {
        segment.postings >= SMALL_SEGMENT && alive.get(&segment.id).map_or(0, HashSet::len) < segment.files as usize / 2
    });
    Vec::from_iter(mostly_dead)
        .into_iter()
        .try_for_each(|segment| tables.merge(&[segment.id], &alive.remove(&segment.id).unwrap_or_default()))
}
