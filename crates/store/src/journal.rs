//! Writing one session's records. One process at a time holds a session.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lathe_protocol::{Message, Record, words_of};
use rusqlite::{TransactionBehavior, params};

use crate::lock::lock;
use crate::store::keys_of;
use crate::{Session, Store, StoreError, checkpoints, ledger, session_folder};

const TITLE_CHARACTERS: usize = 70;

pub struct Journal {
    store: Store,
    id: String,
    state: State,
    /// The number of the next record.
    next: i64,
    /// The turn under way or else the last, in the ledger.
    run: i64,
}

enum State {
    Unsaved { workspace: PathBuf },
    Saved { key: i64, _lock: File },
}

impl Store {
    /// The session is stored with its first records, so a run that fails before them leaves none.
    pub fn start(self, workspace: &Path) -> Journal {
        let (id, state) = (uuid::Uuid::new_v4().to_string(), State::Unsaved { workspace: workspace.to_owned() });
        Journal { store: self, id, state, next: 0, run: 0 }
    }

    pub fn resume(self, session: &Session) -> Result<Journal, StoreError> {
        let _lock = lock(&self.folder, &session.id)?;
        // It may have been deleted before the lock was had.
        let (key, query) = (
            self.find(&session.id)?.key,
            "SELECT ifnull(max(key) + 1 - ?1, 0) FROM records WHERE key BETWEEN ?1 AND ?2",
        );
        let next = self.connection.query_row(query, keys_of(key), |row| row.get(0))?;
        let last_run = "SELECT ifnull(max(key), 0) FROM runs WHERE key BETWEEN ?1 AND ?2";
        let run = self.connection.query_row(last_run, keys_of(key), |row| row.get(0))?;
        Ok(Journal { store: self, id: session.id.clone(), state: State::Saved { key, _lock }, next, run })
    }
}

impl Journal {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// How many records it has.
    pub fn length(&self) -> u64 {
        self.next.cast_unsigned()
    }

    /// Stores all of the records or none.
    pub fn append(&mut self, records: &[Record]) -> Result<(), StoreError> {
        let now = jiff::Timestamp::now().as_microsecond();
        let started = records.iter().find_map(|record| {
            if let Record::TurnStarted { resumes, is_job, .. } = record { Some((!resumes, *is_job)) } else { None }
        });
        let transaction = self.store.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (key, new_lock) = match (&self.state, started) {
            (State::Saved { key, .. }, None) => (*key, None),
            (State::Saved { key, .. }, Some((is_new, is_job))) => {
                let update = "UPDATE sessions SET used_at = ?2, turns = turns + ?3, is_job = ?4 WHERE key = ?1";
                transaction.execute(update, (key, now, is_new, is_job))?;
                (*key, None)
            }
            (State::Unsaved { workspace }, _) => {
                let insert = "INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?4, 1, NULL, NULL, ?5)";
                let is_job = started.is_some_and(|(_, is_job)| is_job);
                transaction
                    .execute(insert, params![self.id, workspace.as_os_str().as_bytes(), title(records), now, is_job])?;
                (transaction.last_insert_rowid(), Some(lock(&self.store.folder, &self.id)?))
            }
        };
        for (key, record) in (keys_of(key)[0] + self.next..).zip(records) {
            transaction.prepare_cached("INSERT INTO records VALUES (?1, ?2, ?3)")?.execute(params![
                key,
                now,
                serde_json::to_string(record)?
            ])?;
            ledger::post(&transaction, key, &mut self.run, record)?;
        }
        transaction.commit()?;
        if let Some(_lock) = new_lock {
            self.state = State::Saved { key, _lock };
        }
        for record in records {
            if let Record::Compacted(checkpoint) = record {
                // The run does not need it, and `history export` has it too.
                let _ = std::fs::write(
                    checkpoints::path(&session_folder(&self.store.folder, &self.id), self.length()),
                    &checkpoint.document,
                );
            }
            self.next += 1;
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

    /// Keeps what all records so far add up to, in place of the last such state.
    pub fn save_state(&mut self, body: &[u8]) -> Result<(), StoreError> {
        if let State::Saved { key, .. } = self.state {
            self.store
                .connection
                .execute("INSERT OR REPLACE INTO states VALUES (?1, ?2, ?3)", (key, self.next, body))?;
        }
        Ok(())
    }
}

/// The first words of the first prompt.
fn title(records: &[Record]) -> String {
    let prompt = records
        .iter()
        .find_map(|record| if let Record::Message(Message::User(parts)) = record { words_of(parts) } else { None });
    let line = prompt
        .unwrap_or_default()
        .lines()
        .map(|line| line.trim_start_matches(['#', ' ', '\t']))
        .find(|line| line.contains(char::is_alphanumeric));
    let mut title = String::new();
    for word in line
        .unwrap_or("(untitled)")
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
    {
        let room = TITLE_CHARACTERS.saturating_sub(title.chars().count());
        if word.chars().take(room + 1).count() > room {
            title.extend(word.chars().take(if title.is_empty() { room } else { 0 }));
            return title.trim_end().to_owned() + "…";
        }
        title.extend([word, " "]);
    }
    title.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use lathe_protocol::Part;

    use super::*;

    #[test]
    fn a_title_is_the_first_line_with_words_cut_at_a_word() {
        let title = |prompt: &str| title(&[Record::Message(Message::User(vec![Part::Text(prompt.into())]))]);
        assert_eq!(title("\n---\n## Fix\tthe  \x1bbug\nin detail"), "Fix the bug");
        assert_eq!(title(&"word ".repeat(99)), ["word"; 14].join(" ") + "…");
        assert_eq!(title(&"日".repeat(99)), "日".repeat(70) + "…");
    }

    #[test]
    fn a_database_from_a_newer_lathe_is_left_alone() {
        let home = tempfile::tempdir().unwrap();
        Store::open(home.path()).unwrap().connection.pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Store::open(home.path()), Err(StoreError::NewerFormat(99))));
    }
}
