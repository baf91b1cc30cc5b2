//! One workspace's data for undo: the contents of files, each stored once, and what each turn changed.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, TransactionBehavior, params};

use crate::StoreError;
use crate::database::Database;

const MIGRATIONS: &[&str] = &["
    CREATE TABLE blobs (id BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
    CREATE TABLE turns (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        session TEXT NOT NULL,
        prompt TEXT NOT NULL,
        at INTEGER NOT NULL,
        moved_head INTEGER NOT NULL,
        undone_by INTEGER,
        changes BLOB NOT NULL
    );
"];

/// The hash of the content.
pub type BlobId = [u8; 32];

pub struct Archive(Database);

pub struct ArchivedTurn {
    /// Counts the workspace's turns that changed files.
    pub number: u32,
    pub session_id: String,
    pub prompt: String,
    pub at: Timestamp,
    /// It also committed, reset or switched branches.
    pub moved_head: bool,
    /// The same for turns that were undone together, and higher for a later undo.
    pub undone_by: Option<u32>,
}

pub struct Deleted {
    pub id: String,
    /// A fork, which keeps the turns up to this time.
    pub heir: Option<(String, Timestamp)>,
}

impl Archive {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        Database::open(folder, "undo.db", MIGRATIONS).map(Self)
    }

    pub fn put(&mut self, blobs: impl IntoIterator<Item = (BlobId, Vec<u8>)>) -> Result<(), StoreError> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (id, content) in blobs {
            transaction.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?1, ?2)")?.execute(params![id, content])?;
        }
        Ok(transaction.commit()?)
    }

    pub fn get(&self, id: &BlobId) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self
            .0
            .prepare_cached("SELECT content FROM blobs WHERE id = ?1")?
            .query_row([id], |row| row.get(0))
            .optional()?)
    }

    /// Returns its number, once it and its blobs are on the disk.
    pub fn add_turn(
        &mut self,
        session_id: &str,
        prompt: &str,
        moved_head: bool,
        changes: &[u8],
    ) -> Result<u32, StoreError> {
        self.0.set_durable(true)?;
        let insert = "INSERT INTO turns (session, prompt, at, moved_head, changes) VALUES (?1, ?2, ?3, ?4, ?5)";
        self.0.execute(insert, params![session_id, prompt, Timestamp::now().as_microsecond(), moved_head, changes])?;
        Ok(self.0.last_insert_rowid() as u32)
    }

    /// The newest first.
    pub fn turns(&self) -> Result<Vec<ArchivedTurn>, StoreError> {
        let mut query = self
            .0
            .prepare("SELECT number, session, prompt, at, undone_by, moved_head FROM turns ORDER BY number DESC")?;
        let turns = query.query_map([], |row| {
            let at = Timestamp::from_microsecond(row.get(3)?).unwrap_or_default();
            Ok(ArchivedTurn {
                number: row.get(0)?,
                session_id: row.get(1)?,
                prompt: row.get(2)?,
                at,
                undone_by: row.get(4)?,
                moved_head: row.get(5)?,
            })
        })?;
        Ok(turns.collect::<Result<_, _>>()?)
    }

    pub fn changes(&self, turn: u32) -> Result<Vec<u8>, StoreError> {
        Ok(self.0.query_row("SELECT changes FROM turns WHERE number = ?1", [turn], |row| row.get(0))?)
    }

    pub fn set_undone(&mut self, turns: &[u32], undone: bool) -> Result<(), StoreError> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let next: u32 =
            transaction.query_row("SELECT coalesce(max(undone_by), 0) + 1 FROM turns", [], |row| row.get(0))?;
        for turn in turns {
            transaction
                .execute("UPDATE turns SET undone_by = ?1 WHERE number = ?2", params![undone.then_some(next), turn])?;
        }
        Ok(transaction.commit()?)
    }

    /// False if they had no turn here. Their blobs go at the next [`Self::collect`].
    pub fn forget(&mut self, sessions: &[Deleted]) -> Result<bool, StoreError> {
        self.0.pragma_update(None, "secure_delete", "FAST")?;
        let (transaction, mut deleted) = (self.0.transaction_with_behavior(TransactionBehavior::Immediate)?, 0);
        for Deleted { id, heir } in sessions {
            if let Some((heir, until)) = heir {
                transaction.execute(
                    "UPDATE turns SET session = ?2 WHERE session = ?1 AND at <= ?3",
                    (id, heir, until.as_microsecond()),
                )?;
            }
            deleted += transaction.prepare_cached("DELETE FROM turns WHERE session = ?1")?.execute([id])?;
        }
        Ok(transaction.commit().map(|()| deleted > 0)?)
    }

    pub fn bytes(&self) -> Result<u64, StoreError> {
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.0.query_row(query, [], |row| row.get::<_, i64>(0))?.cast_unsigned())
    }

    /// Deletes the turns before `first_turn`, and every blob that is not `needed`.
    pub fn collect(&mut self, first_turn: u32, needed: &HashSet<BlobId>) -> Result<(), StoreError> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute("DELETE FROM turns WHERE number < ?1", [first_turn])?;
        let stored = transaction
            .prepare("SELECT id FROM blobs")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<Vec<BlobId>, _>>()?;
        for id in stored.iter().filter(|id| !needed.contains(*id)) {
            transaction.prepare_cached("DELETE FROM blobs WHERE id = ?1")?.execute([id])?;
        }
        transaction.commit()?;
        self.0.shrink()
    }
}
