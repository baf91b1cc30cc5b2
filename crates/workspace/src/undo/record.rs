//! One turn's record, from its first change to its place in the history.
//!
//! All that is learned goes to a log first, so that another process can finish the record of a run that was killed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use lathe_store::Archive;
use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::scan::Scan;
use super::snapshot::Snapshot;
use super::{Author, Scope, State, UndoError};
use crate::git::Repository;
use crate::versions::Stamp;

pub const SNAPSHOT: &str = "snapshot";
const OPEN_PREFIX: &str = "open-";
const LOG: &str = "log";
/// No command runs longer. It closes the window of one whose end was never seen.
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
    MissedTouches {
        by_agent: bool,
    },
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
    /// A tool of this turn made the file.
    pub is_new: bool,
}

pub struct Record {
    folder: PathBuf,
    /// Locked for as long as the record is in someone's hands.
    log: File,
    pub session_id: String,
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
            Note::MissedTouches { by_agent: true } => attribution.lacks_agents = true,
            Note::MissedTouches { by_agent: false } => attribution.has_gaps = true,
            Note::Saved { path, before } => drop(self.saved.insert(path.into(), before)),
        }
    }

    /// `new_repositories` is given those that commands have made, and may change them before they are recorded.
    pub fn finish(
        self,
        scope: &Scope,
        archive: &mut Archive,
        new_repositories: impl FnOnce(Vec<Repository>),
    ) -> Result<Recorded, UndoError> {
        let scope = Scope { roots: self.roots.clone(), ..scope.clone() };
        // A tree that has grown too large to walk is still compared file by file.
        let scan =
            |snapshot| Scan { scope: &scope, earlier: Some(snapshot), watcher: None, cancelled: &|| false }.run().ok();
        let now = self.snapshot.as_ref().and_then(scan);
        if let Some((snapshot, now)) = self.snapshot.as_ref().zip(now.as_ref()) {
            let is_new = |found: &&Repository| {
                self.attribution.author(&found.top.join(".git")) == Author::Agent
                    && snapshot.repositories.iter().all(|(known, _)| known != *found)
            };
            new_repositories(
                now.repositories.iter().map(|(repository, _)| repository).filter(is_new).cloned().collect(),
            );
        }
        let turn = self.compare(now.as_ref(), archive)?;
        let changes = &turn.changes;
        let agents = || changes.iter().filter(|change| change.author != Author::User);
        let files = || agents().filter(|change| change.is_of_a_file());
        let has_changes = agents().next().is_some() || !turn.moves.is_empty();
        let body = postcard::to_stdvec(&turn)?;
        let number = has_changes.then(|| archive.add_turn(&self.session_id, &self.prompt, self.moved_head(), &body));
        let recorded = Recorded {
            number: number.transpose()?,
            files: files().map(|change| change.path.clone()).collect(),
            unsaved: files()
                .filter(|change| !change.is_saved() && change.before.is_some())
                .map(|change| change.path.clone())
                .collect(),
        };
        fs::remove_dir_all(&self.folder)?;
        Ok(recorded)
    }

    fn moved_head(&self) -> bool {
        let mut repositories = self.snapshot.iter().flat_map(|snapshot| &snapshot.repositories);
        repositories.any(|(repository, _)| {
            Stamp::now(&repository.git_folder.join("logs/HEAD")).is_some_and(|log| {
                log.changed_at >= self.snapshot.as_ref().map_or(0, |snapshot| snapshot.taken_at)
                    && self.attribution.is_in_a_window(log.changed_at)
            })
        })
    }
}
