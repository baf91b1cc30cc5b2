//! A workspace's recorded turns, and what undoing or redoing some of them would do to the files as they now are.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::PathBuf;

use lathe_store::{Archive, ArchivedTurn, BlobId};

use super::record::{Record, SNAPSHOT};
use super::{Author, Change, Kind, Move, Scope, State, TurnChanges, UndoError, contents};
use crate::versions::Stamp;

pub struct History {
    pub(super) scope: Scope,
    pub(super) archive: Archive,
    /// One process at a time undoes, collects, or finishes a record.
    _turn: File,
}

pub struct Plan {
    pub turns: Vec<ArchivedTurn>,
    pub is_redo: bool,
    /// In order of their paths.
    pub steps: Vec<Step>,
    /// Made after the steps.
    pub moves: Vec<Move>,
    pub skipped: Vec<Skip>,
}

pub struct Step {
    pub path: PathBuf,
    pub from: Option<State>,
    pub to: Option<State>,
    /// The present file is not the turn's, or is not saved, so it is kept under another name.
    pub keeps_present: bool,
    /// The file when it was looked at.
    pub(super) stamp: Option<Stamp>,
}

pub struct Skip {
    pub path: PathBuf,
    pub reason: SkipReason,
}

pub enum SkipReason {
    /// With what it was expected to be.
    ChangedSince(Option<State>),
    UsersChange,
    MovedIn,
    NotSaved,
    Failed(String),
}

impl std::fmt::Display for SkipReason {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::ChangedSince(_) => "it has changed since",
            Self::UsersChange => "it was changed during the turn while no tool was running",
            Self::MovedIn => "it may be the only copy of something that undo does not cover",
            Self::NotSaved => "a version of it was not saved, being too large or unreadable",
            Self::Failed(error) => error,
        })
    }
}

impl History {
    /// First finishes the record of any run that was killed.
    pub fn open(scope: Scope) -> Result<Self, UndoError> {
        let Self { scope, mut archive, _turn } = Self::locked(scope)?;
        for record in Record::open_folders(&scope.archive_folder).filter_map(Record::abandoned) {
            // One that cannot be finished must not stand in the way of every later turn.
            let folder = record.snapshot_file().with_file_name("");
            record.finish(&scope, &mut archive, drop).map(drop).or_else(|_| std::fs::remove_dir_all(folder))?;
            // After a power cut it could name blobs that never reached the disk.
            let _ = std::fs::remove_file(scope.archive_folder.join(SNAPSHOT));
        }
        Ok(Self { scope, archive, _turn })
    }

    pub(super) fn locked(scope: Scope) -> Result<Self, UndoError> {
        let (archive, _turn) =
            (Archive::open(&scope.archive_folder)?, File::create(scope.archive_folder.join("lock"))?);
        _turn.lock()?;
        Ok(Self { scope, archive, _turn })
    }

    /// Whether a run is changing files here.
    pub fn has_open_turns(&self) -> bool {
        Record::open_folders(&self.scope.archive_folder).next().is_some()
    }

    pub(super) fn into_archive(self) -> Archive {
        self.archive
    }

    /// The newest first.
    pub fn turns(&self) -> Result<Vec<ArchivedTurn>, UndoError> {
        Ok(self.archive.turns()?)
    }

    pub fn changes(&self, turn: u32) -> Result<Vec<Change>, UndoError> {
        Ok(self.read(turn)?.changes)
    }

    fn read(&self, turn: u32) -> Result<TurnChanges, UndoError> {
        Ok(postcard::from_bytes(&self.archive.changes(turn)?)?)
    }

    pub(super) fn made_by(&self, session_id: &str) -> Result<HashMap<PathBuf, BlobId>, UndoError> {
        let mut made = HashMap::new();
        for turn in self.turns()?.iter().rev().filter(|turn| turn.session_id == session_id) {
            for Change { path, before, after, author } in self.changes(turn.number)? {
                let was_own =
                    made.remove(&path) == before.map(|before| before.content.unwrap_or_default()) || before.is_none();
                made.extend(
                    after
                        .and_then(|after| after.content)
                        .filter(|_| was_own && author == Author::Agent)
                        .map(|id| (path, id)),
                );
            }
        }
        Ok(made)
    }

    /// The newest first: the last turn that stands, or all back to `to`, also those that are undone.
    pub fn back_to(&self, to: Option<u32>, session_id: Option<&str>) -> Result<Vec<ArchivedTurn>, UndoError> {
        let mut turns = self.turns()?;
        if let Some(to) = to.filter(|to| turns.iter().all(|turn| turn.number != *to)) {
            return Err(UndoError::Nothing(format!("there is no turn {to} here; `lathe undo --list` shows the turns")));
        }
        if let Some(id) = session_id.filter(|id| turns.iter().all(|turn| turn.session_id != *id)) {
            return Err(UndoError::Nothing(format!("no session `{id}` has changed files here; check the id")));
        }
        turns.retain(|turn| {
            (to.is_some() || turn.undone_by.is_none())
                && turn.number >= to.unwrap_or(0)
                && session_id.is_none_or(|id| id == turn.session_id)
        });
        turns.truncate(if to.is_some() { usize::MAX } else { 1 });
        Ok(turns)
    }

    /// The turns of the last undo that stands, the oldest first.
    pub fn last_undone(&self) -> Result<Vec<ArchivedTurn>, UndoError> {
        let turns = self.turns()?;
        let last = turns.iter().filter_map(|turn| turn.undone_by).max();
        Ok(turns.into_iter().rev().filter(|turn| last.is_some() && turn.undone_by == last).collect())
    }

    /// With `force`, a file that would be skipped gets its earlier content too, if that was saved.
    pub fn plan(&self, mut turns: Vec<ArchivedTurn>, is_redo: bool, force: bool) -> Result<Plan, UndoError> {
        let (mut steps, mut skipped, mut moves) = (BTreeMap::<PathBuf, Step>::new(), BTreeMap::new(), Vec::new());
        for turn in &turns {
            let recorded = self.read(turn.number)?;
            // A turn that is undone is gone through again only for what was skipped then.
            let is_retry = !is_redo && turn.undone_by.is_some();
            let oriented = recorded
                .moves
                .into_iter()
                .map(|Move { from, to }| if is_redo { Move { from, to } } else { Move { from: to, to: from } });
            moves.extend(oriented.filter(|moved| !is_retry || moved.from.exists()));
            for change in recorded.changes {
                let (from, to) = if is_redo { (change.before, change.after) } else { (change.after, change.before) };
                let step = steps.entry(change.path.clone()).or_insert_with(|| {
                    let (now, stamp) = contents::identify(&change.path).unzip();
                    Step { path: change.path.clone(), from: now, to: now, keeps_present: false, stamp }
                });
                let reason = match change.author {
                    _ if step.to == to && to.is_none_or(|to| to.is_saved()) => continue,
                    Author::User | Author::Both => SkipReason::UsersChange,
                    Author::MovedIn => SkipReason::MovedIn,
                    Author::Agent if !change.is_saved() => SkipReason::NotSaved,
                    Author::Agent if step.to != from => SkipReason::ChangedSince(from),
                    Author::Agent => {
                        step.to = to;
                        continue;
                    }
                };
                let is_file = |state: Option<State>| state.is_none_or(|state| state.kind != Kind::Folder);
                if force
                    && change.author != Author::User
                    && to.is_some_and(|to| to.content.is_some())
                    && is_file(step.from)
                {
                    (step.to, step.keeps_present) = (to, step.from.is_some());
                } else if change.is_of_a_file() && !is_retry && !(is_redo && change.author != Author::Agent) {
                    skipped.entry(change.path).or_insert(reason);
                }
            }
        }
        let steps: Vec<_> = steps.into_values().filter(|step| step.from != step.to).collect();
        if !is_redo && (steps.is_empty() || turns.iter().any(|turn| turn.undone_by.is_none())) {
            turns.retain(|turn| turn.undone_by.is_none());
        }
        Ok(Plan {
            turns,
            is_redo,
            steps,
            moves,
            skipped: skipped.into_iter().map(|(path, reason)| Skip { path, reason }).collect(),
        })
    }
}

impl Step {
    pub fn is_of_a_file(&self) -> bool {
        self.from.iter().chain(&self.to).any(|state| state.kind != Kind::Folder)
    }
}
