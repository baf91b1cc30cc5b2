//! One turn's record, from its first change to its place in the history.
//!
//! All that is learned goes to a log first, so that another process can finish the record of a run that was killed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use lathe_store::Archive;
use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::scan::Scan;
use super::snapshot::{Lookup, Snapshot, Source};
use super::{Author, Change, Kind, MAX_COPIED_BYTES, Scope, State, UndoError, contents};
use crate::git::Repository;
use crate::versions::Stamp;

pub const SNAPSHOT: &str = "snapshot";
const OPEN_PREFIX: &str = "open-";
const LOG: &str = "log";
/// No tool runs longer. It closes the window of one whose end was never seen.
const LONGEST_TOOL_NS: i64 = 11 * 60 * 1_000_000_000;

#[derive(Serialize, Deserialize)]
pub enum Note {
    Began {
        session_id: String,
        prompt: String,
        roots: Vec<OsString>,
    },
    ToolStarted(i64),
    ToolEnded(i64),
    Touched {
        by_agent: bool,
        paths: Vec<OsString>,
    },
    MissedTouches,
    /// A file tool is about to change this path for the first time.
    Saved {
        path: OsString,
        before: Saved,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Saved {
    pub found: Option<(State, Stamp)>,
    /// The snapshot is older, and so knows better what the turn began with.
    pub follows_snapshot: bool,
}

pub struct Record {
    folder: PathBuf,
    /// Locked for as long as the record is in someone's hands.
    log: File,
    session_id: String,
    prompt: String,
    roots: Vec<PathBuf>,
    pub attribution: Attribution,
    pub saved: BTreeMap<PathBuf, Saved>,
    pub snapshot: Option<Snapshot>,
}

#[derive(Default)]
pub struct Recorded {
    /// The turn's number, if it changed anything.
    pub number: Option<u32>,
    /// The files that the agent changed.
    pub files: Vec<PathBuf>,
    /// Those of them that undo cannot bring back.
    pub unsaved: Vec<PathBuf>,
}

impl Record {
    pub fn begin(archive_folder: &Path, began: Note) -> Result<Self, UndoError> {
        let folder = archive_folder.join(format!("{OPEN_PREFIX}{}", uuid::Uuid::new_v4()));
        fs::create_dir(&folder)?;
        let log = File::create_new(folder.join(LOG))?;
        log.lock()?;
        let mut record = Self::new(folder, log);
        record.note(began)?;
        Ok(record)
    }

    /// The folders of records that are not finished.
    pub fn open_folders(archive_folder: &Path) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(archive_folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(OPEN_PREFIX.as_bytes()))
            .map(|entry| entry.path())
    }

    /// `None` if its run is alive.
    pub fn abandoned(folder: PathBuf) -> Option<Self> {
        let log = File::open(folder.join(LOG)).ok().filter(|log| log.try_lock().is_ok())?;
        let bytes = fs::read(folder.join(LOG)).ok()?;
        let mut record = Self { snapshot: Snapshot::load(&folder.join(SNAPSHOT)), ..Self::new(folder, log) };
        let mut rest = &bytes[..];
        while let Ok((note, after)) = postcard::take_from_bytes(rest) {
            record.apply(note);
            rest = after;
        }
        record.attribution.has_gaps = true;
        Some(record)
    }

    fn new(folder: PathBuf, log: File) -> Self {
        let (session_id, prompt, roots, attribution, saved) = Default::default();
        Self { folder, log, session_id, prompt, roots, attribution, saved, snapshot: None }
    }

    pub fn snapshot_file(&self) -> PathBuf {
        self.folder.join(SNAPSHOT)
    }

    pub fn note(&mut self, note: Note) -> Result<(), UndoError> {
        self.log.write_all(&postcard::to_stdvec(&note)?)?;
        self.apply(note);
        Ok(())
    }

    fn apply(&mut self, note: Note) {
        let attribution = &mut self.attribution;
        match note {
            Note::Began { session_id, prompt, roots } => {
                (self.session_id, self.prompt, self.roots) =
                    (session_id, prompt, roots.into_iter().map(Into::into).collect());
            }
            Note::ToolStarted(at) => attribution.windows.push(at..=at + LONGEST_TOOL_NS),
            Note::ToolEnded(at) => {
                attribution.windows.last_mut().into_iter().for_each(|window| *window = *window.start()..=at)
            }
            Note::Touched { by_agent: true, paths } => {
                attribution.by_agent.extend(paths.into_iter().map(PathBuf::from))
            }
            Note::Touched { by_agent: false, paths } => {
                attribution.by_user.extend(paths.into_iter().map(PathBuf::from))
            }
            Note::MissedTouches => attribution.has_gaps = true,
            Note::Saved { path, before } => drop(self.saved.insert(path.into(), before)),
        }
    }

    /// Whether nothing was at `path` when the turn first changed things.
    pub fn was_absent(&self, path: &Path) -> bool {
        matches!(self.origin(path), Origin::Known(None))
    }

    fn origin(&self, path: &Path) -> Origin<'_> {
        let saved = self.saved.get(path);
        let snapshot = self.snapshot.as_ref().filter(|_| saved.is_none_or(|saved| saved.follows_snapshot));
        let stamp = saved.and_then(|saved| saved.found).map(|(_, stamp)| stamp);
        match (snapshot.map_or(Lookup::OutOfScope, |snapshot| snapshot.lookup(path)), saved) {
            (Lookup::Found(entry), _) if entry.source != Source::Nowhere || stamp != Some(entry.stamp) => {
                Origin::Snapshot(entry)
            }
            (Lookup::Absent, _) => Origin::Known(None),
            (_, Some(saved)) => Origin::Known(saved.found),
            (_, None) => Origin::Unknown,
        }
    }

    /// `new_repositories` is given those that commands have made, and may change them before they are recorded.
    pub fn finish(
        self,
        scope: &Scope,
        archive: &mut Archive,
        new_repositories: impl FnOnce(Vec<Repository>),
    ) -> Result<Recorded, UndoError> {
        let mut paths: BTreeSet<_> = self.saved.keys().cloned().collect();
        if let Some(snapshot) = &self.snapshot {
            let scope = Scope { roots: self.roots.clone(), ..scope.clone() };
            let now = Scan { scope: &scope, earlier: Some(snapshot), watcher: None, cancelled: &|| false }.run()?;
            paths.extend(snapshot.differences(&now));
            let is_new = |found: &Repository| {
                self.attribution.author(&found.top.join(".git")) == Author::Agent
                    && snapshot.repositories.iter().all(|(known, _)| known != found)
            };
            new_repositories(now.repositories.into_iter().map(|(repository, _)| repository).filter(is_new).collect());
        }
        let changes = self.changes(paths, archive)?;
        let agents = || changes.iter().filter(|change| change.author != Author::User);
        let files = || agents().filter(|change| change.is_of_a_file());
        let number = agents().next().map(|_| {
            archive.add_turn(&self.session_id, &self.prompt, &postcard::to_stdvec(&changes)?).map_err(UndoError::from)
        });
        let recorded = Recorded {
            number: number.transpose()?,
            files: files().map(|change| change.path.clone()).collect(),
            unsaved: files()
                .filter(|change| change.before.is_some_and(|state| !state.is_saved()))
                .map(|change| change.path.clone())
                .collect(),
        };
        fs::remove_dir_all(&self.folder)?;
        Ok(recorded)
    }

    fn changes(&self, paths: BTreeSet<PathBuf>, archive: &mut Archive) -> Result<Vec<Change>, UndoError> {
        let origins: Vec<_> = paths.iter().map(|path| self.origin(path)).collect();
        let entries: Vec<_> = origins
            .iter()
            .filter_map(|origin| if let Origin::Snapshot(entry) = origin { Some(*entry) } else { None })
            .collect();
        let mut in_snapshot = self
            .snapshot
            .as_ref()
            .map(|snapshot| snapshot.states(&entries, archive))
            .transpose()?
            .into_iter()
            .flatten();
        let mut found: Vec<_> = paths.iter().map(|path| contents::look(path)).collect();
        let has_content = |(state, _): &(State, Stamp)| matches!(state.kind, Kind::File | Kind::Link);
        let files: Vec<_> = paths
            .iter()
            .zip(&found)
            .filter_map(|(path, found)| Some((path.clone(), found.filter(has_content)?.0.size)))
            .collect();
        let ids = contents::save_all(&files, MAX_COPIED_BYTES, archive, &|| false)?;
        found
            .iter_mut()
            .flatten()
            .filter(|found| has_content(found))
            .zip(ids)
            .for_each(|((state, _), id)| state.content = id);

        let (mut changes, mut restorable_inodes) = (Vec::new(), HashSet::new());
        for ((path, origin), after) in paths.iter().zip(origins).zip(found) {
            let before = match origin {
                Origin::Snapshot(entry) => in_snapshot.next().map(|state| (state, entry.stamp)),
                Origin::Known(before) => before,
                Origin::Unknown => continue,
            };
            let state = |side: Option<(State, Stamp)>| side.map(|(state, _)| state);
            let is_same =
                state(before) == state(after) && (before == after || state(after).is_none_or(|state| state.is_saved()));
            let author = if is_same { Author::Agent } else { self.attribution.author(path) };
            let inode = |side: Option<(State, Stamp)>| {
                side.filter(|(state, _)| state.kind != Kind::Folder).map(|(_, stamp)| stamp.inode)
            };
            restorable_inodes.extend(inode(before.filter(|(state, _)| state.is_saved() && author == Author::Agent)));
            if !is_same {
                let arrived = inode(after).filter(|_| inode(after) != inode(before));
                changes
                    .push((Change { path: path.clone(), before: state(before), after: state(after), author }, arrived));
            }
        }
        let judge = |(change, arrived): (Change, Option<u64>)| {
            let is_foreign = arrived.is_some_and(|inode| {
                !restorable_inodes.contains(&inode) && !self.attribution.was_born_in_a_window(&change.path)
            });
            Change {
                author: if is_foreign && change.author == Author::Agent { Author::MovedIn } else { change.author },
                ..change
            }
        };
        Ok(changes.into_iter().map(judge).collect())
    }
}

/// What a path held when the turn began.
enum Origin<'a> {
    Snapshot(&'a super::snapshot::Entry),
    Known(Option<(State, Stamp)>),
    Unknown,
}
