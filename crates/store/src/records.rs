//! Reading a session's records, one at a time. It takes no lock, and works while the session runs.

use std::ops::ControlFlow;

use jiff::Timestamp;
use lathe_protocol::Record;
use rusqlite::OptionalExtension;

use crate::store::keys_of;
use crate::{Session, Store, StoreError};

pub struct Stored<'a> {
    pub number: u64,
    pub at: Timestamp,
    /// JSON, unless it is damaged.
    pub body: &'a [u8],
}

impl Stored<'_> {
    /// `None` if it is damaged.
    pub fn record(&self) -> Option<Record> {
        serde_json::from_slice(self.body).ok()
    }

    pub fn starts_a_turn(&self) -> bool {
        self.is("turnStarted") && matches!(self.record(), Some(Record::TurnStarted { resumes: false, .. }))
    }

    /// Tells a record's kind without reading the rest.
    pub fn is(&self, kind: &str) -> bool {
        self.body
            .strip_prefix(b"{\"")
            .and_then(|rest| rest.strip_prefix(kind.as_bytes()))
            .is_some_and(|rest| rest.starts_with(b"\""))
    }
}

impl Store {
    /// In order, from the number `first` on.
    pub fn records(
        &self,
        session: &Session,
        first: u64,
        visit: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.scan(session, first, "ASC", visit)
    }

    pub fn records_backwards(
        &self,
        session: &Session,
        visit: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.scan(session, 0, "DESC", visit)
    }

    fn scan(
        &self,
        session: &Session,
        first: u64,
        order: &str,
        mut visit: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let [base, last] = keys_of(session.key);
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT key, at, body FROM records WHERE key BETWEEN ?1 AND ?2 ORDER BY key {order}"
        ))?;
        let mut rows = query.query([base.saturating_add_unsigned(first), last])?;
        while let Some(row) = rows.next()? {
            let (number, at) =
                ((row.get::<_, i64>(0)? - base).cast_unsigned(), Timestamp::from_microsecond(row.get(1).unwrap_or(0)));
            if visit(Stored {
                number,
                at: at.unwrap_or_default(),
                body: row.get_ref(2)?.as_bytes().unwrap_or_default(),
            })
            .is_break()
            {
                break;
            }
        }
        Ok(())
    }

    pub fn record(&self, session: &Session, number: u64) -> Result<Option<Record>, StoreError> {
        let mut found = None;
        self.records(session, number, |stored| {
            found = (stored.number == number).then(|| stored.record()).flatten();
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// The number of the record that started the run whose id begins with `id`, the latest of several.
    pub fn start_of_run(&self, session: &Session, id: &str) -> Result<Option<u64>, StoreError> {
        let ([base, last], query) =
            (keys_of(session.key), "SELECT max(key) FROM runs WHERE key BETWEEN ?1 AND ?2 AND instr(id, ?3) = 1");
        let key: Option<i64> =
            self.connection.query_row(query, (base, last, id.trim().to_lowercase()), |row| row.get(0))?;
        Ok(key.map(|key| (key - base).cast_unsigned()))
    }

    /// The number of the record that started the last turn with a prompt.
    pub fn start_of_last_turn(&self, session: &Session) -> Result<u64, StoreError> {
        let mut start = 0;
        self.records_backwards(session, |stored| {
            start = stored.number;
            if stored.starts_a_turn() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(start)
    }

    /// What [`crate::Journal::save_state`] was last given, as `read` takes it, with the number of records that it covers.
    pub fn state<T>(
        &self,
        session: &Session,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<(T, u64)>, StoreError> {
        let state =
            self.connection.query_row("SELECT body, records FROM states WHERE session = ?1", [session.key], |row| {
                Ok(read(row.get_ref(0)?.as_bytes().unwrap_or_default())
                    .zip(Some(row.get::<_, i64>(1)?.cast_unsigned())))
            });
        Ok(state.optional()?.flatten())
    }
}
