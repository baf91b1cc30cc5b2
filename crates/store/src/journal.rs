//! One session's records. One process at a time holds a session.

use std::fs::{File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lathe_protocol::Record;
use rusqlite::{TransactionBehavior, params};

use crate::database::create_private;
use crate::{Store, StoreError, ledger};

pub struct Journal {
    store: Store,
    id: String,
    state: State,
    /// The turn under way, in the ledger.
    run: i64,
}

enum State {
    Unsaved {
        workspace: PathBuf,
    },
    /// The kernel drops the lock with the process, however that ends.
    Saved {
        key: i64,
        _lock: File,
    },
}

impl Journal {
    pub(crate) fn unsaved(store: Store, id: String, workspace: &Path) -> Self {
        Self { store, id, state: State::Unsaved { workspace: workspace.to_owned() }, run: 0 }
    }

    pub(crate) fn saved(store: Store, id: String, key: i64) -> Result<Self, StoreError> {
        let state = State::Saved { key, _lock: lock(&store.folder, &id)? };
        Ok(Self { store, id, state, run: 0 })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Hands over the records in order, one at a time.
    pub fn replay(&self, mut visit: impl FnMut(Record)) -> Result<(), StoreError> {
        let State::Saved { key, .. } = self.state else { return Ok(()) };
        let mut statement =
            self.store.connection.prepare("SELECT body FROM records WHERE session = ?1 ORDER BY key")?;
        let mut rows = statement.query([key])?;
        while let Some(row) = rows.next()? {
            visit(serde_json::from_str(row.get_ref(0)?.as_str().map_err(rusqlite::Error::from)?)?);
        }
        Ok(())
    }

    /// Stores all of the records or none.
    pub fn append(&mut self, records: &[Record]) -> Result<(), StoreError> {
        let now = jiff::Timestamp::now().as_microsecond();
        let transaction = self.store.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (key, new_lock) = match &self.state {
            State::Saved { key, .. } => {
                if records.iter().any(|record| matches!(record, Record::TurnStarted { .. })) {
                    transaction.execute("UPDATE sessions SET used_at = ?1 WHERE key = ?2", [now, *key])?;
                }
                (*key, None)
            }
            State::Unsaved { workspace } => {
                let insert = "INSERT INTO sessions (id, workspace, used_at) VALUES (?1, ?2, ?3)";
                transaction.execute(insert, params![self.id, workspace.as_os_str().as_bytes(), now])?;
                (transaction.last_insert_rowid(), Some(lock(&self.store.folder, &self.id)?))
            }
        };
        for record in records {
            transaction
                .prepare_cached("INSERT INTO records (session, at, body) VALUES (?1, ?2, ?3)")?
                .execute(params![key, now, serde_json::to_string(record)?])?;
            ledger::post(&transaction, key, &mut self.run, record)?;
        }
        transaction.commit()?;
        if let Some(_lock) = new_lock {
            self.state = State::Saved { key, _lock };
        }
        Ok(())
    }

    /// Like [`Self::append`], and returns once these records and all before them are on the disk.
    pub fn append_durably(&mut self, records: &[Record]) -> Result<(), StoreError> {
        self.store.connection.set_durable(true)?;
        let appended = self.append(records);
        self.store.connection.set_durable(false)?;
        appended
    }
}

/// For what is too large for records, such as the whole output of commands.
pub fn session_folder(home: &Path, id: &str) -> PathBuf {
    home.join("sessions").join(id)
}

fn lock(home: &Path, id: &str) -> Result<File, StoreError> {
    let path = session_folder(home, id);
    create_private(&path)?;
    let failed = |source| StoreError::Folder { path: path.clone(), source };
    let folder = File::open(&path).map_err(failed)?;
    // A child that a killed run was just starting holds the lock for a moment longer.
    for pause in [0, 5, 25, 100, 400] {
        std::thread::sleep(std::time::Duration::from_millis(pause));
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(source)) => return Err(failed(source)),
        }
    }
    Err(StoreError::InUse(id.to_owned()))
}

#[cfg(test)]
mod tests {
    use lathe_protocol::Message;

    use super::*;

    fn turn(run_id: &str) -> [Record; 2] {
        [
            Record::TurnStarted { run_id: run_id.into(), models: Vec::new(), max_cost_usd: None, budget_tokens: None },
            Record::Message(Message::note(run_id)),
        ]
    }

    #[test]
    fn records_come_back_in_order_and_the_latest_session_is_the_one_used_last() {
        let home = tempfile::tempdir().unwrap();
        let (open, workspace) = (|| Store::open(home.path()).unwrap(), Path::new("/project"));
        let mut first = open().start(workspace);
        assert_eq!(open().latest(workspace).unwrap(), None);
        first.append(&turn("a")).unwrap();
        open().start(workspace).append(&turn("other")).unwrap();
        first.append_durably(&turn("b")).unwrap();

        let id = open().latest(workspace).unwrap().unwrap();
        assert_eq!(id, first.id());
        assert!(matches!(open().resume(&id), Err(StoreError::InUse(_))));
        drop(first);
        let mut records = Vec::new();
        open().resume(&id.to_uppercase()).unwrap().replay(|record| records.push(record)).unwrap();
        assert_eq!(records, [turn("a"), turn("b")].concat());
    }

    #[test]
    fn a_database_from_a_newer_lathe_is_left_alone() {
        let home = tempfile::tempdir().unwrap();
        Store::open(home.path()).unwrap().connection.pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Store::open(home.path()), Err(StoreError::NewerFormat(99))));
    }
}
