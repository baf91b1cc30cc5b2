//! The journal: every session's records, appended to one SQLite database.
//!
//! An append is in the kernel's hands when it returns, so a killed process loses nothing. A power cut can take
//! the newest appends but corrupts nothing, and takes none up to the last [`Journal::append_durably`].

mod archive;
pub mod checkpoints;
mod database;
mod journal;
mod ledger;
mod lineage;
mod lock;
mod records;
mod sessions;
mod store;

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

pub use archive::{Archive, ArchivedTurn, BlobId, Deleted};
pub use database::{Database, create_private};
pub use journal::Journal;
pub use ledger::{Run, Spending, Totals, today};
pub use lock::{is_open, session_folder};
pub use records::Stored;
pub use sessions::Session;
pub use store::Store;

/// In the folder of a session that has run in the background.
pub const JOB_LOG: &str = "job.log";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}; check its permissions and free space, or set LATHE_HOME", path.display())]
    Folder { path: PathBuf, source: io::Error },
    #[error("the session journal failed: {0}; check the state folder's permissions and free space")]
    Database(rusqlite::Error),
    #[error("a record cannot be written to the session journal: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the session journal has format {0}, from a newer lathe; update lathe")]
    NewerFormat(u32),
    #[error(
        "a database in the state folder (see `lathe info`) is damaged; move it aside with its -wal file, and lathe starts a new one"
    )]
    Damaged,
    #[error(
        "the disk with the state folder is full; nothing that was saved is lost, so make room and go on with `lathe resume`"
    )]
    DiskFull,
    #[error("there is no session `{0}`; `lathe history --all` lists them")]
    UnknownSession(String),
    #[error("several sessions begin with `{start}`; give more of the id:{candidates}")]
    Ambiguous { start: String, candidates: String },
    #[error(
        "session {0:.8} is open in another lathe process. Do one of these:\n  - go on in a copy: lathe fork {0:.8}\n  \
         - send it a message: lathe jobs {0:.8} --send \"TEXT\"\n  - end it: lathe jobs {0:.8} --stop"
    )]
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
