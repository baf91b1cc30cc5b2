//! What each turn changed, by tool or by command, and taking it back. `docs/undo.md` says what is covered.
//!
//! A [`Recorder`] saves each file before a file tool changes it. Before a turn's first command it takes a snapshot,
//! and at the turn's end it compares the tree with that. [`History`] reads the result.

mod attribution;
mod collect;
mod compare;
mod contents;
mod diff;
mod history;
mod ignores;
mod listing;
mod record;
mod recorder;
mod restore;
mod scan;
mod snapshot;
mod watch;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lathe_store::{BlobId, StoreError};
use serde::{Deserialize, Serialize};

pub use collect::forget_sessions;
pub use history::{History, Plan, Skip, SkipReason, Step};
pub use ignores::is_generated;
pub use lathe_store::ArchivedTurn;
pub use listing::Listed;
pub use record::Recorded;
pub use recorder::{Recorder, Scope};
pub use restore::KEPT_ENDING;

/// Of a larger file, a change is noticed and cannot be taken back.
const MAX_FILE_BYTES: u64 = crate::MAX_EDITABLE_BYTES;
/// What one snapshot copies at most, the smallest files first. The same holds for what a turn leaves.
const MAX_COPIED_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("{0}; check the state folder's permissions and free space")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the data for undo cannot be read ({0}); update lathe")]
    Format(#[from] postcard::Error),
    #[error("the workspace has more than {0} files and folders that are not ignored")]
    TooLarge(usize),
    #[error("it was interrupted")]
    Cancelled,
    #[error("{0}")]
    Nothing(String),
}

/// This and the types in it are a stored format: a change needs a migration.
#[derive(Serialize, Deserialize)]
struct TurnChanges {
    changes: Vec<Change>,
    moves: Vec<Move>,
}

/// Something ignored, or too large to save, that has only changed its place: a nested `.git`, say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    #[serde(with = "crate::paths::as_bytes")]
    pub from: PathBuf,
    #[serde(with = "crate::paths::as_bytes")]
    pub to: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "crate::paths::as_bytes")]
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
    pub author: Author,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    Agent,
    User,
    Both,
    /// The agent moved or made it from something that undo does not cover, so this may be the only copy.
    MovedIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// A link's content is its target. `None` for a folder, and for a file that could not be saved.
    pub content: Option<BlobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Link,
    Folder,
    /// Ignored, or no ordinary file. Only its name is known.
    Other,
}

impl Kind {
    fn has_content(self) -> bool {
        matches!(self, Self::File | Self::Link)
    }
}

impl State {
    fn is_saved(&self) -> bool {
        self.kind == Kind::Folder || self.content.is_some()
    }
}

impl Change {
    /// Whether either side is more than a folder.
    pub fn is_of_a_file(&self) -> bool {
        self.before.iter().chain(&self.after).any(|state| state.kind != Kind::Folder)
    }

    fn is_saved(&self) -> bool {
        self.before.iter().chain(&self.after).all(State::is_saved)
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}
