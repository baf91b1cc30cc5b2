//! Forking and deleting. A fork is a copy, so no session needs another.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{TransactionBehavior, params};

use crate::lock::lock;
use crate::store::keys_of;
use crate::{ArchivedTurn, Session, Store, StoreError, checkpoints, session_folder};

impl Store {
    /// A new session with the first `turns` turns of `parent`, or all that it has.
    pub fn fork(&mut self, parent: &Session, turns: Option<u32>) -> Result<Session, StoreError> {
        let turns = turns.unwrap_or(parent.turns);
        let (mut end, mut ended_at, mut begun) = (u64::from(u32::MAX), None, 0);
        if turns < parent.turns {
            self.records(parent, 0, |stored| {
                begun += u32::from(stored.starts_a_turn());
                if begun <= turns {
                    return ControlFlow::Continue(());
                }
                (end, ended_at) = (stored.number, Some(stored.at));
                ControlFlow::Break(())
            })?;
        }
        let (id, now) = (uuid::Uuid::new_v4().to_string(), Timestamp::now().as_microsecond());
        let (_lock, folder) = (lock(&self.folder, &id)?, session_folder(&self.folder, &id));
        let copied = share_files(&session_folder(&self.folder, &parent.id), &folder, end, ended_at).and_then(|()| {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let copy =
                "INSERT INTO sessions (id, workspace, title, created_at, used_at, turns, parent, parent_turn, is_job)
                SELECT ?1, workspace, title, ?2, ?2, ?3, id, ?3, 0 FROM sessions WHERE id = ?4";
            if transaction.execute(copy, params![id, now, turns, parent.id])? == 0 {
                return Err(StoreError::UnknownSession(parent.id.clone()));
            }
            let (key, [from, _], end) = (transaction.last_insert_rowid(), keys_of(parent.key), end.cast_signed());
            let records =
                "INSERT INTO records SELECT key - ?1 + ?2, at, body FROM records WHERE key >= ?1 AND key < ?1 + ?3";
            transaction.execute(records, [from, keys_of(key)[0], end])?;
            transaction.execute(
                "INSERT INTO states SELECT ?2, records, body FROM states WHERE session = ?1 AND records <= ?3",
                [parent.key, key, end],
            )?;
            Ok(transaction.commit()?)
        });
        copied.inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;
        self.find(&id)
    }

    /// With its folder. What its calls have cost stays in the ledger. It fails for one that is open.
    pub fn delete(&mut self, session: &Session) -> Result<(), StoreError> {
        let (_lock, folder) = (lock(&self.folder, &session.id)?, session_folder(&self.folder, &session.id));
        // This blanks what shares a page with other sessions. `shrink` cuts off the rest.
        self.connection.pragma_update(None, "secure_delete", "FAST")?;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if transaction.execute("DELETE FROM sessions WHERE key = ?1 AND id = ?2", (session.key, &session.id))? > 0 {
            transaction.execute("DELETE FROM states WHERE session = ?1", [session.key])?;
            for table in ["records", "runs"] {
                transaction
                    .execute(&format!("DELETE FROM {table} WHERE key BETWEEN ?1 AND ?2"), keys_of(session.key))?;
            }
        }
        transaction.commit()?;
        fs::remove_dir_all(&folder).map_err(|source| StoreError::Folder { path: folder, source })
    }

    /// The fork that has the most of a session's turns, with the time of the last record that it has from there.
    pub fn heir_of(&self, id: &str) -> Result<Option<(String, Timestamp)>, StoreError> {
        let mut heir = None;
        for fork in self.forks_of(id)? {
            heir = heir.take().max(self.last_inherited(&fork)?.map(|at| (at, fork.id)));
        }
        Ok(heir.map(|(at, id)| (id, at)))
    }

    /// The time of the last record that a fork has from its parent.
    fn last_inherited(&self, fork: &Session) -> Result<Option<Timestamp>, StoreError> {
        let mut last = None;
        self.records_backwards(fork, |stored| {
            last = Some(stored.at).filter(|at| *at < fork.created_at);
            if last.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(last)
    }

    /// Keeps those of `turns` that are part of the session: its own, and those that it has from its ancestors.
    pub fn keep_turns_of(&self, session: &Session, turns: &mut Vec<ArchivedTurn>) -> Result<(), StoreError> {
        let (mut shares, mut child) = (vec![(session.id.clone(), Timestamp::MAX)], session.clone());
        let has_others = turns.iter().any(|turn| turn.session_id != session.id);
        while let Some(parent) = child.parent.as_ref().filter(|_| has_others).and_then(|(id, _)| self.find(id).ok()) {
            let until = self.last_inherited(&child)?.unwrap_or(Timestamp::MIN).min(shares[shares.len() - 1].1);
            shares.push((parent.id.clone(), until));
            child = parent;
        }
        turns.retain(|turn| shares.iter().any(|(id, until)| *id == turn.session_id && turn.at <= *until));
        Ok(())
    }

    /// After deleting: gives the space back, and leaves nothing of it in the files.
    pub fn shrink(&self) -> Result<(), StoreError> {
        self.connection.shrink()
    }
}

/// Links the saved outputs and the checkpoints from before record `end`, which was written at `ended_at`.
fn share_files(from: &Path, to: &Path, end: u64, ended_at: Option<Timestamp>) -> Result<(), StoreError> {
    let is_output = |file: &std::path::PathBuf| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"output-"))
    };
    let outputs = fs::read_dir(from).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_output);
    let born = |file: &Path| {
        file.metadata()
            .and_then(|file| file.created().or(file.modified()))
            .ok()
            .and_then(|time| Timestamp::try_from(time).ok())
    };
    let outputs = outputs.filter(|file| ended_at.is_none() || born(file) < ended_at);
    let earlier = checkpoints::list(from).into_iter().filter(|(number, _)| *number < end).map(|(_, file)| file);
    for file in outputs.chain(earlier) {
        let path = to.join(file.file_name().unwrap_or_default());
        let shared = fs::hard_link(&file, &path).or_else(|_| fs::copy(&file, &path).map(drop));
        shared.map_err(|source| StoreError::Folder { path, source })?;
    }
    Ok(())
}
