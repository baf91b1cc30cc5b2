//! What a running session tells undo: a tool is about to change things, it has done so, the turn is over.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lathe_store::{Archive, BlobId};

use super::record::{Note, Record, Recorded, SNAPSHOT, Saved};
use super::scan::Scan;
use super::snapshot::Snapshot;
use super::watch::{Heard, Watcher};
use super::{Author, History, MAX_COPIED_BYTES, UndoError, collect, contents};
use crate::git::Repository;
use crate::versions::{Stamp, file_clock};

const PROMPT_CHARACTERS: usize = 200;

#[derive(Clone)]
pub struct Scope {
    /// The workspace and the folders added to it.
    pub roots: Vec<PathBuf>,
    /// Where this workspace's data is kept. Other workspaces' folders stand beside it.
    pub archive_folder: PathBuf,
    /// What no snapshot may read: credentials, and lathe's own state.
    pub is_private: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
}

pub struct Recorder {
    scope: Scope,
    session_id: String,
    prompt: String,
    /// There from the turn's first change.
    open: Option<Open>,
    /// The files that the session's earlier turns made, as they left them.
    made_earlier: Option<HashMap<PathBuf, BlobId>>,
}

struct Open {
    archive: Archive,
    record: Record,
    watcher: Option<Watcher>,
    /// The paths that file tools have changed, as the last tool left them. They may be ignored, and so unwatched.
    followed: HashMap<PathBuf, Option<Stamp>>,
    is_too_large: bool,
}

impl Recorder {
    pub fn new(scope: Scope, session_id: String) -> Self {
        Self { scope, session_id, prompt: String::new(), open: None, made_earlier: None }
    }

    /// Touches no file, so a turn that changes nothing costs nothing.
    pub fn begin_turn(&mut self, prompt: &str) {
        (self.prompt, self.made_earlier) = (prompt.chars().take(PROMPT_CHARACTERS).collect(), None);
    }

    fn open(&mut self) -> Result<&mut Open, UndoError> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                if !self.scope.archive_folder.exists() {
                    collect::other_workspaces(&self.scope.archive_folder);
                }
                let history = History::open(self.scope.clone())?;
                let roots = self.scope.roots.iter().map(Into::into).collect();
                let began = Note::Began { session_id: self.session_id.clone(), prompt: self.prompt.clone(), roots };
                let record = Record::begin(&self.scope.archive_folder, began)?;
                Open {
                    archive: history.into_archive(),
                    record,
                    watcher: None,
                    followed: HashMap::new(),
                    is_too_large: false,
                }
            }
        };
        Ok(self.open.insert(open))
    }

    /// Before a file tool changes `paths`.
    pub fn before_write(&mut self, paths: &[PathBuf]) -> Result<(), UndoError> {
        let open = self.open()?;
        open.listen(false)?;
        let missing_folders =
            paths.iter().flat_map(|path| path.ancestors().skip(1).take_while(|folder| !folder.exists()));
        let all: BTreeSet<_> = paths.iter().map(PathBuf::as_path).chain(missing_folders).collect();
        for path in all {
            if open.followed.contains_key(path) {
                continue;
            }
            let mut found = contents::look(path);
            if let Some((state, _)) = found.as_mut().filter(|(state, _)| state.kind.has_content()) {
                state.content =
                    contents::save_all(&[(path.to_owned(), state.size)], MAX_COPIED_BYTES, &mut open.archive, &|| {
                        false
                    })?[0];
            }
            let before = Saved {
                found,
                follows_snapshot: open.record.snapshot.is_some(),
                is_new: open.record.attribution.was_born_in_a_window(path),
            };
            open.record.note(Note::Saved { path: path.into(), before })?;
            open.followed.insert(path.to_owned(), file_stamp(path));
        }
        open.record.note(Note::ToolStarted(file_clock()))
    }

    pub fn needs_snapshot(&self) -> bool {
        self.open.as_ref().is_none_or(|open| open.record.snapshot.is_none() && !open.is_too_large)
    }

    /// Returns the repositories in the workspace.
    pub fn take_snapshot(&mut self, cancelled: &(dyn Fn() -> bool + Sync)) -> Result<Vec<Repository>, UndoError> {
        let scope = self.scope.clone();
        let (open, last_file) = (self.open()?, scope.archive_folder.join(SNAPSHOT));
        let (watcher, own_file) = (Watcher::start(), open.record.snapshot_file());
        // Linked first, so that it is the one that is read even if another run replaces it meanwhile.
        let _ = fs::remove_file(&own_file);
        let _ = fs::hard_link(&last_file, &own_file);
        let scan = Scan { scope: &scope, earlier: None, watcher: watcher.as_ref(), cancelled };
        let (scanned, last) = rayon::join(|| scan.run(), || Snapshot::load(&own_file));
        let saved = scanned.and_then(|mut snapshot| {
            let is_new = snapshot.save_contents(&last.unwrap_or_default(), &mut open.archive, cancelled)?;
            if is_new {
                let temporary = tempfile::NamedTempFile::new_in(own_file.with_file_name(""))?;
                fs::write(&temporary, postcard::to_stdvec(&snapshot)?)?;
                let _ = fs::remove_file(&last_file).or(Ok(())).and_then(|()| fs::hard_link(&temporary, &last_file));
                let _ = fs::remove_file(&own_file);
                temporary.persist(&own_file).map_err(std::io::Error::from)?;
            }
            Ok(snapshot)
        });
        let snapshot = saved.inspect_err(|error| {
            open.is_too_large = matches!(error, UndoError::TooLarge(_));
            let _ = fs::remove_file(&own_file);
        })?;
        let repositories = snapshot.repositories.iter().map(|(repository, _)| repository.clone()).collect();
        (open.record.snapshot, open.watcher) = (Some(snapshot), watcher);
        Ok(repositories)
    }

    pub fn before_command(&mut self) -> Result<(), UndoError> {
        let open = self.open()?;
        open.listen(false)?;
        open.record.note(Note::ToolStarted(file_clock()))
    }

    pub fn after_tool(&mut self) -> Result<(), UndoError> {
        let open = self.open()?;
        open.listen(true)?;
        open.record.note(Note::ToolEnded(jiff::Timestamp::now().as_nanosecond() as i64))
    }

    /// Some of the files that the turn's tools were heard to touch, in order of their paths.
    pub fn touched(&self) -> Vec<PathBuf> {
        const MOST: usize = 200;
        let mut paths: Vec<_> = self.open.iter().flat_map(|open| &open.record.attribution.by_agent).collect();
        paths.sort();
        paths
            .into_iter()
            .filter(|path| path.is_file())
            .take(MOST)
            .filter(|path| !crate::is_ignored(path))
            .cloned()
            .collect()
    }

    /// Whether the session made this file, and nobody else has changed it.
    pub fn has_made(&mut self, path: &Path) -> bool {
        if let Some(open) = &mut self.open
            && open.listen(false).is_ok()
            && open.record.was_absent(path)
        {
            let attribution = &open.record.attribution;
            return attribution.was_born_in_a_window(path) && attribution.author(path) == Author::Agent;
        }
        let made = self.made_earlier.get_or_insert_with(|| {
            let history = self.scope.archive_folder.exists().then(|| History::open(self.scope.clone()).ok()).flatten();
            history.and_then(|history| history.made_by(&self.session_id).ok()).unwrap_or_default()
        });
        made.get(path).is_some_and(|id| contents::identify(path).is_some_and(|(state, _)| state.content == Some(*id)))
    }

    /// `new_repositories` is given those that commands have made.
    pub fn finish_turn(&mut self, new_repositories: impl FnOnce(Vec<Repository>)) -> Result<Recorded, UndoError> {
        let Some(mut open) = self.open.take() else { return Ok(Recorded::default()) };
        open.listen(false)?;
        let Open { mut archive, record, watcher, .. } = open;
        // Closing it waits for the kernel for several milliseconds.
        watcher.map(|watcher| std::thread::spawn(move || drop(watcher)));
        let recorded = record.finish(&self.scope, &mut archive, new_repositories)?;
        if collect::is_due(recorded.number, &archive)? {
            History::open(self.scope.clone())?.collect()?;
        }
        Ok(recorded)
    }
}

impl Open {
    /// Notes what has been touched since the last call as the agent's doing, or as the user's.
    fn listen(&mut self, by_agent: bool) -> Result<(), UndoError> {
        let Heard { mut paths, has_missed_some } = self.watcher.as_ref().map(Watcher::drain).unwrap_or_default();
        for (path, seen) in &mut self.followed {
            let now = file_stamp(path);
            paths.extend((std::mem::replace(seen, now) != now).then(|| path.clone()));
        }
        let attribution = &self.record.attribution;
        let known = if by_agent { &attribution.by_agent } else { &attribution.by_user };
        let paths: BTreeSet<_> =
            paths.into_iter().filter(|path| !known.contains(path)).map(PathBuf::into_os_string).collect();
        if !paths.is_empty() {
            self.record.note(Note::Touched { by_agent, paths: paths.into_iter().collect() })?;
        }
        if has_missed_some { self.record.note(Note::MissedTouches { by_agent }) } else { Ok(()) }
    }
}

/// A folder's own stamp changes with every entry in it, so only its identity counts.
fn file_stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    let stamp = Stamp::of(&metadata);
    Some(if metadata.is_dir() { Stamp { size: 0, changed_at: 0, ..stamp } } else { stamp })
}
