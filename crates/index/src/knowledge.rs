//! The knowledge base of one workspace. Any number of processes may use it, and they take turns to write.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lathe_store::StoreError;
use lathe_workspace::git;
use lathe_workspace::undo::{Listed, Scope, UndoError};

use crate::history::History;
use crate::postings::Counts;
use crate::reading::Root;
use crate::tables::{self, Segment, Tables};
use crate::terms::Term;
use crate::{Changes, Embedder, Entry, Meaning, Role, Treatment, Watcher, sync};

const HISTORY: &str = "history";
const WRITING: &str = "writing";
/// Shared by all who have a database open, since SQLite's files must not be deleted under it.
pub const IN_USE: &str = "using";
/// Held by whoever waits to delete them.
pub const DELETING: &str = "deleting";

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error("the index cannot be used: {0}; check the state folder's permissions and free space")]
    Io(#[from] io::Error),
    #[error("the index cannot be used: {0}; check the state folder's free space, or run `lathe kb reset`")]
    Database(#[from] rusqlite::Error),
    #[error("the index cannot be opened ({0}); `lathe kb reset` deletes it")]
    Store(#[from] StoreError),
    #[error("the index is damaged ({0}); `lathe kb reset` deletes it")]
    Format(#[from] postcard::Error),
    #[error("the files cannot be listed: {0}")]
    Listing(#[from] UndoError),
    #[error("{0}")]
    Embedding(String),
    #[error("{} is not a summary of lathe's, or is behind a link; move it away", .0.display())]
    InTheWay(PathBuf),
    #[error("it was interrupted; what was indexed so far is kept")]
    Cancelled,
}

impl IndexError {
    fn is_damage(&self) -> bool {
        use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly};
        match self {
            Self::Database(error) => {
                !matches!(error.sqlite_error_code(), Some(CannotOpen | DatabaseBusy | DiskFull | ReadOnly))
            }
            Self::Store(error) => matches!(error, StoreError::Damaged | StoreError::NewerFormat(_)),
            Self::Format(_) => true,
            Self::Io(_) | Self::Listing(_) | Self::Embedding(_) | Self::InTheWay(_) | Self::Cancelled => false,
        }
    }
}

/// Where a knowledge base is, and of what.
#[derive(Clone)]
pub struct Place {
    /// Its first root is indexed.
    pub scope: Scope,
    pub folder: PathBuf,
    pub embedder: Option<Arc<dyn Embedder>>,
}

/// The index, as it was just after it had caught up.
pub struct Knowledge {
    pub(crate) tables: Tables,
    pub(crate) root: Root,
    /// In the order of their ids.
    pub(crate) files: Vec<tables::File>,
    pub(crate) history: History,
    /// What it has caught up with.
    pub changes: Changes,
}

pub struct Status {
    pub is_built: bool,
    pub changes: Changes,
    /// Each file that the index knows.
    pub files: Vec<(String, Treatment)>,
    pub commits: usize,
    pub bytes: u64,
    /// Each file that has one, with whether it is stale.
    pub summaries: Vec<(String, bool)>,
    pub meaning: Meaning,
}

impl Place {
    pub(crate) fn root(&self) -> &Path {
        &self.scope.roots[0]
    }

    pub(crate) fn is_built(&self) -> bool {
        self.folder.join(tables::FILE).exists()
    }

    /// A file of the workspace, to which no link may lead. Empty if it cannot be read.
    pub fn text_of(&self, path: &str) -> String {
        Root::open(self.root()).map(|root| root.text(path)).unwrap_or_default()
    }

    /// Brings the index up to date, and then asks it. One that turns out to be damaged is built again.
    pub fn ask<T>(
        &self,
        watcher: &dyn Watcher,
        mut question: impl FnMut(&Knowledge) -> Result<T, IndexError>,
    ) -> Result<T, IndexError> {
        let mut attempt = || {
            let _in_use = self.take_turn(IN_USE, File::try_lock_shared, watcher)?;
            question(&self.catch_up(watcher)?)
        };
        match attempt() {
            Err(error) if error.is_damage() => self.reset(watcher).and_then(|_| attempt()),
            outcome => outcome,
        }
    }

    fn list(&self, watcher: &dyn Watcher) -> Result<Vec<Listed>, IndexError> {
        let mut listed =
            Scope { roots: vec![self.root().into()], ..self.scope.clone() }.list(&|| watcher.is_cancelled())?;
        self.fold_in_summaries(&mut listed);
        Ok(listed)
    }

    pub(crate) fn open(&self) -> Result<Knowledge, IndexError> {
        let tables = Tables::open(&self.folder)?;
        tables.hold_still()?;
        let history = tables.extra(HISTORY)?.map(|bytes| postcard::from_bytes(&bytes)).transpose()?.unwrap_or_default();
        Ok(Knowledge {
            files: tables.files()?,
            root: Root::open(self.root())?,
            history,
            tables,
            changes: Changes::default(),
        })
    }

    fn catch_up(&self, watcher: &dyn Watcher) -> Result<Knowledge, IndexError> {
        let head =
            || git::Repository::around(self.root()).and_then(|_| git::head_at(self.root()).ok()).unwrap_or_default();
        let look = || -> Result<_, IndexError> {
            let ((knowledge, head), listed) = std::thread::scope(|scope| {
                let opening = scope.spawn(|| (self.open(), head()));
                let listed = self.list(watcher);
                (opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), listed)
            });
            let (mut knowledge, listed) = (knowledge?, listed?);
            knowledge.changes = Changes::between(&knowledge.files, &listed);
            Ok((knowledge, listed, head))
        };
        let (mut knowledge, mut listed, mut head) = look()?;
        if knowledge.changes.is_empty() && knowledge.history.head == head {
            return Ok(knowledge);
        }
        let _turn = self.take_turn(WRITING, File::try_lock, watcher)?;
        if knowledge.tables.has_been_written_since()? {
            drop(knowledge);
            (knowledge, listed, head) = look()?;
        }
        let Knowledge { tables, root, files, history, changes } = &mut knowledge;
        tables.let_go()?;
        let has_moved = history.head != head;
        std::thread::scope(|scope| {
            scope.spawn(|| has_moved.then(|| history.advance(self.root(), head)));
            sync::apply(tables, root, files, &listed, changes, watcher)
        })?;
        if has_moved {
            tables.set_extra(HISTORY, &postcard::to_stdvec(history)?)?;
        }
        tables.hold_still()?;
        *files = tables.files()?;
        Ok(knowledge)
    }

    pub(crate) fn take_turn(
        &self,
        name: &str,
        try_lock: fn(&File) -> Result<(), fs::TryLockError>,
        watcher: &dyn Watcher,
    ) -> Result<File, IndexError> {
        lathe_store::create_private(&self.folder)?;
        let lock = File::create(self.folder.join(name))?;
        while let Err(error) = try_lock(&lock) {
            match error {
                fs::TryLockError::Error(error) => return Err(error.into()),
                fs::TryLockError::WouldBlock if watcher.is_cancelled() => return Err(IndexError::Cancelled),
                fs::TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        Ok(lock)
    }

    /// Without the locks, which have no dot.
    fn own_files(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().filter(|entry| entry.path().extension().is_some())
    }

    /// It does not catch up. A damaged index counts as none.
    pub fn status(&self) -> Result<Status, IndexError> {
        let _in_use = self.folder.exists().then(|| self.take_turn(IN_USE, File::try_lock_shared, &())).transpose()?;
        let knowledge = match self.is_built().then(|| self.open()) {
            Some(Err(error)) if error.is_damage() => None,
            opened => opened.transpose()?,
        };
        let (is_built, commits) =
            (knowledge.is_some(), knowledge.as_ref().map_or(0, |knowledge| knowledge.history.commits()));
        let meaning = match knowledge.as_ref().map(|knowledge| self.meaning(knowledge)) {
            Some(Ok(meaning)) => meaning,
            _ if self.embedder.is_none() => Meaning::Off,
            _ => Meaning::Pending { done: 0, all: 0 },
        };
        let files = knowledge.map(|knowledge| knowledge.files).unwrap_or_default();
        let (changes, bytes) = (
            Changes::between(&files, &self.list(&())?),
            self.own_files().flat_map(|entry| entry.metadata()).map(|file| file.len()).sum(),
        );
        Ok(Status {
            is_built,
            changes,
            meaning,
            summaries: files.iter().filter_map(|file| Some((file.path.clone(), file.summary_is_stale?))).collect(),
            files: files.into_iter().map(|file| (file.path, file.treatment)).collect(),
            commits,
            bytes,
        })
    }

    /// False if there was none.
    pub fn reset(&self, watcher: &dyn Watcher) -> Result<bool, IndexError> {
        self.delete("", watcher)
    }

    /// The next query reads every file again. What has been embedded stays.
    pub fn forget_files(&self, watcher: &dyn Watcher) -> Result<bool, IndexError> {
        self.delete(tables::FILE, watcher)
    }

    fn delete(&self, prefix: &str, watcher: &dyn Watcher) -> Result<bool, IndexError> {
        let _turns =
            [self.take_turn(DELETING, File::try_lock, watcher)?, self.take_turn(IN_USE, File::try_lock, watcher)?];
        let mut files = self.own_files().filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        Ok(files.try_fold(false, |_, entry| fs::remove_file(entry.path()).map(|()| true))?)
    }
}

impl Knowledge {
    pub fn searched_files(&self) -> usize {
        self.files.iter().filter(|file| file.treatment.is_searched()).count()
    }

    pub(crate) fn entry_of(&self, at: usize) -> Result<Entry, IndexError> {
        let (path, (outline, summary)) = (&self.files[at].path, self.tables.outline(self.files[at].id)?);
        Ok(Entry { path: path.clone(), role: Role::of(path), outline, summary })
    }

    /// Their places among the files.
    pub(crate) fn files_with(&self, segments: &[Segment], term: Term) -> Result<Vec<(usize, Counts)>, IndexError> {
        let place = |file: u32| self.files.binary_search_by_key(&file, |known| known.id).ok();
        Ok(self
            .tables
            .postings(segments, term)?
            .into_iter()
            .filter_map(|posting| Some((place(posting.file)?, posting.counts)))
            .collect())
    }
}
