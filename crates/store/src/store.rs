//! The database of sessions. `docs/storage.md` describes it.

use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::database::Database;

const FILE: &str = "lathe.db";

/// The key of a record is its session's, shifted left by 32 bits, plus its number. So a session's records lie
/// together and in order, with no index to write. A run has the key of the record that started it.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, workspace BLOB NOT NULL, title TEXT NOT NULL,
        created_at INTEGER NOT NULL, used_at INTEGER NOT NULL, turns INTEGER NOT NULL,
        parent TEXT, parent_turn INTEGER, is_job INTEGER NOT NULL
    );
    CREATE INDEX sessions_by_workspace ON sessions (workspace, used_at);
    CREATE INDEX sessions_by_use ON sessions (used_at);
    CREATE TABLE records (key INTEGER PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE TABLE states (session INTEGER PRIMARY KEY, records INTEGER NOT NULL, body BLOB NOT NULL);
    CREATE TABLE spending (
        day INTEGER, model TEXT, calls INTEGER, failed INTEGER, unpriced INTEGER,
        uncached INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, cost REAL, saved REAL,
        misses_expired INTEGER, misses_changed INTEGER, misses_other INTEGER,
        PRIMARY KEY (day, model)
    ) WITHOUT ROWID;
    CREATE TABLE runs (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL, started_at INTEGER NOT NULL,
        max_cost REAL, budget INTEGER, model TEXT, status TEXT,
        calls INTEGER DEFAULT 0, unpriced INTEGER DEFAULT 0, budget_used INTEGER DEFAULT 0, cost REAL DEFAULT 0
    );
"];

pub struct Store {
    pub(crate) connection: Database,
    pub(crate) folder: PathBuf,
}

/// The first and the last key that a session's records can have.
pub(crate) fn keys_of(session: i64) -> [i64; 2] {
    [session << 32, ((session + 1) << 32) - 1]
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        Ok(Self { connection: Database::open(folder, FILE, MIGRATIONS)?, folder: folder.to_owned() })
    }

    pub fn path(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    /// Whether it can be written to, and its pages are whole.
    pub fn check(&self) -> Result<(), StoreError> {
        self.connection.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?;
        match self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            _ => Err(StoreError::Damaged),
        }
    }
}
