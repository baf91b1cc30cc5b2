//! Finding sessions, and what they hold.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use lathe_protocol::{Decided, Record};
use rusqlite::OptionalExtension;

use crate::database::Database;
use crate::{Journal, StoreError};

const MIGRATIONS: &[&str] = &["
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        workspace BLOB NOT NULL,
        used_at INTEGER NOT NULL
    );
    CREATE INDEX sessions_by_workspace ON sessions (workspace, used_at);
    CREATE TABLE records (
        key INTEGER PRIMARY KEY,
        session INTEGER NOT NULL,
        at INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX records_by_session ON records (session);
    CREATE TABLE spending (
        day INTEGER, model TEXT, calls INTEGER, failed INTEGER, unpriced INTEGER,
        uncached INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, cost REAL, saved REAL,
        misses_expired INTEGER, misses_changed INTEGER, misses_other INTEGER,
        PRIMARY KEY (day, model)
    ) WITHOUT ROWID;
    CREATE TABLE runs (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL, session INTEGER NOT NULL, started_at INTEGER NOT NULL,
        max_cost REAL, budget INTEGER, model TEXT, status TEXT,
        calls INTEGER DEFAULT 0, unpriced INTEGER DEFAULT 0, budget_used INTEGER DEFAULT 0, cost REAL DEFAULT 0
    );
"];

const FILE: &str = "lathe.db";

pub struct Store {
    pub(crate) connection: Database,
    pub(crate) folder: PathBuf,
}

pub struct PastDecision {
    pub session_id: String,
    pub at: Timestamp,
    pub decided: Decided,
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

    /// The gate's answers, the newest first, until `visit` returns false. They are those of one session if it is
    /// given, and else of the workspace's.
    pub fn decisions(
        &self,
        workspace: &Path,
        session: Option<&str>,
        mut visit: impl FnMut(PastDecision) -> bool,
    ) -> Result<(), StoreError> {
        let mut sessions = self.connection.prepare(
            "SELECT key, id FROM sessions WHERE id = ?2 OR (?2 IS NULL AND workspace = ?1) ORDER BY used_at DESC",
        )?;
        let mut records = self.connection.prepare(
            r#"SELECT at, body FROM records WHERE session = ?1 AND body GLOB '{"decision"*' ORDER BY key DESC"#,
        )?;
        let (mut found, mut is_known) = (sessions.query((workspace.as_os_str().as_bytes(), session))?, false);
        while let Some(row) = found.next()? {
            is_known = true;
            let mut rows = records.query([row.get::<_, i64>(0)?])?;
            while let Some(record) = rows.next()? {
                let at = Timestamp::from_microsecond(record.get(0)?).unwrap_or_default();
                if let Record::Decision(decided) = serde_json::from_str(&record.get::<_, String>(1)?)?
                    && !visit(PastDecision { session_id: row.get(1)?, at, decided })
                {
                    return Ok(());
                }
            }
        }
        session.filter(|_| !is_known).map_or(Ok(()), |id| Err(StoreError::UnknownSession(id.into())))
    }

    /// The id of the session that was used last among those started in `workspace`.
    pub fn latest(&self, workspace: &Path) -> Result<Option<String>, StoreError> {
        let query = "SELECT id FROM sessions WHERE workspace = ?1 ORDER BY used_at DESC LIMIT 1";
        Ok(self.connection.query_row(query, [workspace.as_os_str().as_bytes()], |row| row.get(0)).optional()?)
    }

    /// The session is stored with its first records, so a run that fails before them leaves none.
    pub fn start(self, workspace: &Path) -> Journal {
        Journal::unsaved(self, uuid::Uuid::new_v4().to_string(), workspace)
    }

    pub fn resume(self, id: &str) -> Result<Journal, StoreError> {
        let id = id.trim().to_lowercase();
        let key = self.connection.query_row("SELECT key FROM sessions WHERE id = ?1", [&id], |row| row.get(0));
        let key = key.optional()?.ok_or_else(|| StoreError::UnknownSession(id.clone()))?;
        Journal::saved(self, id, key)
    }
}
