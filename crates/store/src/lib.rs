//! The journal: every session's records, appended to one SQLite database.
//!
//! An append is in the kernel's hands when it returns, so a killed process loses nothing. A power cut can take
//! the newest appends but corrupts nothing, and takes none up to the last [`Journal::append_durably`].

mod archive;
mod database;
mod journal;
mod ledger;
mod sessions;

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

pub use archive::{Archive, ArchivedTurn, BlobId};
pub use journal::{Journal, session_folder};
pub use ledger::{Run, Spending, Totals, today};
pub use sessions::{PastDecision, Store};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}; check its permissions and free space, or set LATHE_HOME", path.display())]
    Folder { path: PathBuf, source: io::Error },
    #[error("the session journal failed: {0}; check the state folder's permissions and free space")]
    Database(rusqlite::Error),
    #[error("the session journal holds a record that this lathe cannot read ({0}); update lathe")]
    Record(#[from] serde_json::Error),
    #[error("the session journal has format {0}, from a newer lathe; update lathe")]
    NewerFormat(u32),
    #[error(
        "a database in the state folder (see `lathe info`) is damaged; move it aside with its -wal file, and lathe starts a new one"
    )]
    Damaged,
    #[error("the disk with the state folder is full; nothing that was saved is lost, so make room and go on with -c")]
    DiskFull,
    #[error("there is no session `{0}`; check the id, or leave it out (-c goes on with this folder's latest)")]
    UnknownSession(String),
    #[error("session {0} is open in another lathe process; wait for it to end, or start a new session")]
    InUse(String),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Self::Damaged,
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            _ => Self::Database(error),
        }
    }
}
