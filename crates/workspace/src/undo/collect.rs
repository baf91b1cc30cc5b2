//! Keeping the data for undo small.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use lathe_store::{Archive, Deleted};

use super::record::{Record, SNAPSHOT};
use super::snapshot::Snapshot;
use super::{History, Scope, UndoError};

const KEPT_TURNS: usize = 100;
const COLLECTED_EVERY: u32 = 20;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_WORKSPACE_BYTES: u64 = 1 << 30;
const MAX_TOTAL_BYTES: u64 = 4 << 30;

pub fn is_due(turn: Option<u32>, archive: &Archive) -> Result<bool, UndoError> {
    Ok(turn.is_some_and(|number| number % COLLECTED_EVERY == 0) || archive.bytes()? > MAX_WORKSPACE_BYTES)
}

impl History {
    /// Keeps the newest turns that fit in half the cap, and always the last.
    pub(super) fn collect(mut self) -> Result<(), UndoError> {
        // A turn under way needs blobs that nothing names yet.
        if self.has_open_turns() {
            return Ok(());
        }
        let mut needed: HashSet<_> =
            Snapshot::load(&self.scope.archive_folder.join(SNAPSHOT)).unwrap_or_default().blobs().collect();
        let (mut bytes, mut first_kept) = (0, None);
        for turn in self.archive.turns()?.iter().take(KEPT_TURNS) {
            let changes = self.changes(turn.number)?;
            let sides = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
            let blobs: HashSet<_> = sides
                .filter_map(|state| Some((state.content.filter(|id| !needed.contains(id))?, state.size)))
                .collect();
            bytes += blobs.iter().map(|(_, size)| size).sum::<u64>();
            if bytes > MAX_WORKSPACE_BYTES / 2 && first_kept.is_some() {
                break;
            }
            needed.extend(blobs.into_iter().map(|(id, _)| id));
            first_kept = Some(turn.number);
        }
        Ok(self.archive.collect(first_kept.unwrap_or(0), &needed)?)
    }
}

/// Deletes these sessions' turns, and the contents that only they needed, from one workspace's data.
pub fn forget_sessions(scope: Scope, sessions: &[Deleted]) -> Result<(), UndoError> {
    let mut history = History::locked(scope)?;
    let is_theirs =
        |record: &Record| sessions.iter().any(|session| session.id == record.session_id && session.heir.is_none());
    let folder = history.scope.archive_folder.clone();
    let cut_short: Vec<_> = Record::open_folders(&folder).filter_map(Record::abandoned).filter(is_theirs).collect();
    cut_short.iter().try_for_each(|record| fs::remove_dir_all(record.snapshot_file().with_file_name("")))?;
    if !history.archive.forget(sessions)? && cut_short.is_empty() {
        return Ok(());
    }
    // It is only a cache, and names contents that those sessions saw.
    if !history.has_open_turns() {
        let _ = fs::remove_file(folder.join(SNAPSHOT));
    }
    history.collect()
}

/// Deletes the data of workspaces that have not been used for long, and of the least recent once all are too much.
pub fn other_workspaces(own_folder: &Path) {
    let folders = fs::read_dir(own_folder.with_file_name("")).into_iter().flatten().flatten();
    let mut used: Vec<_> =
        folders.filter_map(|folder| Some((folder.metadata().ok()?.modified().ok()?, folder.path()))).collect();
    used.sort();
    let mut total = 0;
    for (used_at, folder) in used.into_iter().rev() {
        total += fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len())
            .sum::<u64>();
        let is_old = SystemTime::now().duration_since(used_at).is_ok_and(|age| age > KEPT_FOR);
        if is_old || (total > MAX_TOTAL_BYTES && Record::open_folders(&folder).next().is_none()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
