//! Opening a database, and bringing its format up to date.

use std::fs::{DirBuilder, File};
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::StoreError;

/// Past this size the write-ahead log costs the next start more to read than a checkpoint costs now.
const CHECKPOINT_LOG_BYTES: u64 = 512 * 1024;

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Database {
    connection: Connection,
    log: PathBuf,
}

impl Database {
    /// Migration `n` takes the format from version `n` to `n + 1`. Released ones never change.
    pub fn open(folder: &Path, name: &str, migrations: &[&str]) -> Result<Self, StoreError> {
        create_private(folder)?;
        let mut connection = Connection::open(folder.join(name))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // A checkpoint at every close would add several syncs to every run.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        if format_version(&connection)? as usize != migrations.len() {
            migrate(&mut connection, folder.join(name), migrations)?;
        }
        Ok(Self { connection, log: folder.join(format!("{name}-wal")) })
    }

    /// Cuts the free pages off the file, and empties the log unless another process is reading it.
    pub fn shrink(&self) -> Result<(), StoreError> {
        // It frees one page for each row that is asked of it.
        self.connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        self.connection.busy_timeout(Duration::from_secs(1))?;
        self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(self.connection.busy_timeout(BUSY_TIMEOUT)?)
    }

    /// While this is on, a commit returns once it and all before it are on the disk.
    pub fn set_durable(&self, durable: bool) -> rusqlite::Result<()> {
        self.connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Database {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.log.metadata().is_ok_and(|log| log.len() > CHECKPOINT_LOG_BYTES) {
            // If this fails the log stays, and a later run folds it in.
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// Sessions hold the user's code and prompts, so nobody else may enter.
pub fn create_private(folder: &Path) -> Result<(), StoreError> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|source| StoreError::Folder { path: folder.to_owned(), source })
}

fn format_version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection, file: PathBuf, migrations: &[&str]) -> Result<(), StoreError> {
    let folder = file.parent().unwrap_or(&file);
    // SQLite does not wait for other processes when it changes the journal mode, so they take turns here.
    let _turn = File::open(folder)
        .and_then(|handle| handle.lock().map(|()| handle))
        .map_err(|source| StoreError::Folder { path: folder.to_owned(), source })?;
    let version = format_version(connection)?;
    let pending = migrations.get(version as usize..).ok_or(StoreError::NewerFormat(version))?;
    if pending.is_empty() {
        return Ok(());
    }
    // The folder may be one that the user made and others can enter. SQLite gives its log the same mode.
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600))
        .map_err(|source| StoreError::Folder { path: file, source })?;
    // So that the file can shrink. It takes effect only in a new database.
    connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    for migration in pending {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}
