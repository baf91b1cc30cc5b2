//! Opening the database, and finding sessions in it.

use std::fs::{DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension};

use crate::{Journal, StoreError};

/// Entry `n` takes the format from version `n` to `n + 1`. Released entries never change.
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
"];

/// Past this size the write-ahead log costs the next start more to read than a checkpoint costs now.
const CHECKPOINT_LOG_BYTES: u64 = 512 * 1024;

pub struct Store {
    pub(crate) connection: Connection,
    pub(crate) folder: PathBuf,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        create_private(folder)?;
        let mut connection = Connection::open(folder.join("lathe.db"))?;
        connection.busy_timeout(Duration::from_secs(30))?;
        // A checkpoint at every close would add several syncs to every run.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        if format_version(&connection)? as usize != MIGRATIONS.len() {
            migrate(&mut connection, folder)?;
        }
        Ok(Self { connection, folder: folder.to_owned() })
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

impl Drop for Store {
    fn drop(&mut self) {
        if self.folder.join("lathe.db-wal").metadata().is_ok_and(|log| log.len() > CHECKPOINT_LOG_BYTES) {
            // If this fails the log stays, and a later run folds it in.
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// Sessions hold the user's code and prompts, so nobody else may enter.
pub(crate) fn create_private(folder: &Path) -> Result<(), StoreError> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|source| StoreError::Folder { path: folder.to_owned(), source })
}

fn format_version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection, folder: &Path) -> Result<(), StoreError> {
    // SQLite does not wait for other processes when it changes the journal mode, so they take turns here.
    let _turn = File::open(folder)
        .and_then(|handle| handle.lock().map(|()| handle))
        .map_err(|source| StoreError::Folder { path: folder.to_owned(), source })?;
    let version = format_version(connection)?;
    let pending = MIGRATIONS.get(version as usize..).ok_or(StoreError::NewerFormat(version))?;
    if pending.is_empty() {
        return Ok(());
    }
    // The folder may be one that the user made and others can enter. SQLite gives its log the same mode.
    let file = folder.join("lathe.db");
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600))
        .map_err(|source| StoreError::Folder { path: file, source })?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    for migration in pending {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}
