//! Which version of each file the model has seen, so that it cannot overwrite one that it has not.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use blake3::Hash;
use lathe_protocol::FileVersion;
use serde::{Deserialize, Serialize};

/// Differs after any write to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// In nanoseconds. Unlike the time of modification, no program can set it.
    pub changed_at: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            changed_at: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// False if the file changed so shortly before it was looked at that another change could get the same time.
    pub fn was_settled(&self, looked_at: i64) -> bool {
        let has_whole_seconds = self.changed_at % 1_000_000_000 == 0;
        self.changed_at < looked_at - if has_whole_seconds { 2_000_000_000 } else { 0 }
    }

    pub fn now(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|metadata| Self::of(&metadata))
    }
}

pub(crate) fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}

/// The clock that files get their times from, which lags by a few milliseconds. No later change has an earlier time.
pub(crate) fn file_clock() -> i64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    nanoseconds(now.tv_sec, now.tv_nsec)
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
