//! Which version of each file the model has seen, so that it cannot overwrite one that it has not.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use blake3::Hash;
use lathe_protocol::FileVersion;

/// Differs after any write to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp([i64; 4]);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self([metadata.ino().cast_signed(), metadata.size().cast_signed(), metadata.ctime(), metadata.ctime_nsec()])
    }

    pub fn now(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|metadata| Self::of(&metadata))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Unread,
    Current,
    /// Changed only while the model's own commands ran, as by a formatter.
    ChangedByCommand,
    Stale,
}

struct Seen {
    hash: Hash,
    /// The file as the model's reads, edits and commands have left it. Unknown in a resumed session.
    accounted_for: Option<Stamp>,
}

#[derive(Default)]
pub struct Versions {
    seen: Mutex<HashMap<PathBuf, Seen>>,
}

/// The files that nobody else had changed when a command began.
pub struct CommandWatch(Vec<PathBuf>);

impl Versions {
    fn seen(&self) -> MutexGuard<'_, HashMap<PathBuf, Seen>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up a version from the journal.
    pub fn restore(&self, version: &FileVersion) {
        let hash = version.hash.as_ref().and_then(|hex| Hash::from_hex(hex).ok());
        self.record(Path::new(&version.path), hash, None);
    }

    /// `hash` is `None` for a file that is gone.
    pub(crate) fn record(&self, path: &Path, hash: Option<Hash>, stamp: Option<Stamp>) -> FileVersion {
        match hash {
            Some(hash) => self.seen().insert(path.to_owned(), Seen { hash, accounted_for: stamp }),
            None => self.seen().remove(path),
        };
        FileVersion { path: path.display().to_string(), hash: hash.map(|hash| hash.to_string()) }
    }

    pub(crate) fn knowledge(&self, path: &Path, content: &[u8], stamp: Stamp) -> Knowledge {
        match self.seen().get(path) {
            None => Knowledge::Unread,
            Some(seen) if seen.hash == blake3::hash(content) => Knowledge::Current,
            Some(seen) if seen.accounted_for == Some(stamp) => Knowledge::ChangedByCommand,
            Some(_) => Knowledge::Stale,
        }
    }

    pub fn before_command(&self) -> CommandWatch {
        let seen = self.seen();
        let untouched =
            seen.iter().filter(|(path, seen)| seen.accounted_for.is_some_and(|s| Some(s) == Stamp::now(path)));
        CommandWatch(untouched.map(|(path, _)| path.clone()).collect())
    }

    pub fn after_command(&self, watch: CommandWatch) {
        let mut seen = self.seen();
        for path in watch.0 {
            seen.entry(path.clone()).and_modify(|seen| seen.accounted_for = Stamp::now(&path));
        }
    }
}
