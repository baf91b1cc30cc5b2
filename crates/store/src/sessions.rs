//! Finding sessions.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Params, Row};

use crate::lock::{is_open, lock};
use crate::{Store, StoreError};

/// A session's runs are the range of keys that begins with its own.
const SELECT: &str = "
    SELECT sessions.key, sessions.id, workspace, title, created_at, used_at, turns, parent, parent_turn, is_job,
        last.id, last.status, last.model, (SELECT total(cost) FROM runs WHERE runs.key BETWEEN sessions.key << 32 AND last.key),
        (SELECT total(unpriced) FROM runs WHERE runs.key BETWEEN sessions.key << 32 AND last.key)
    FROM sessions LEFT JOIN runs AS last
        ON last.key = (SELECT max(key) FROM runs WHERE runs.key BETWEEN sessions.key << 32 AND ((sessions.key + 1) << 32) - 1)";
/// Lists show no run ids, so a shorter start would match one only by chance.
const SHORTEST_RUN_ID: usize = 6;
const MOST_CANDIDATES: usize = 5;

#[derive(Clone)]
pub struct Session {
    pub(crate) key: i64,
    pub id: String,
    pub workspace: PathBuf,
    pub title: String,
    pub created_at: Timestamp,
    pub used_at: Timestamp,
    pub turns: u32,
    /// The session that it was forked from, and how many of its turns it took.
    pub parent: Option<(String, u32)>,
    /// Its last run was started in the background.
    pub is_job: bool,
    /// `None` for a fork that has not run yet.
    pub last_run_id: Option<String>,
    /// That of its last run's result, or `running`, `killed` or `forked`.
    pub status: String,
    pub model: Option<String>,
    pub cost_usd: f64,
    /// Calls whose cost is not in the sum.
    pub unpriced: u64,
}

impl Store {
    /// The last used first: those of one workspace, or of all.
    pub fn sessions(&self, workspace: Option<&Path>, most: u32) -> Result<Vec<Session>, StoreError> {
        match workspace {
            Some(workspace) => self.select(
                "WHERE workspace = ?1 ORDER BY used_at DESC LIMIT ?2",
                (workspace.as_os_str().as_bytes(), most),
            ),
            None => self.select("ORDER BY used_at DESC LIMIT ?1", [most]),
        }
    }

    /// The last used first: those that were started in the background, and whatever else is open.
    pub fn jobs(&self, most: u32) -> Result<Vec<Session>, StoreError> {
        let mut jobs = self.select("WHERE is_job ORDER BY used_at DESC LIMIT ?1", [most])?;
        let unended = self.select("WHERE sessions.key IN (SELECT key >> 32 FROM runs WHERE status IS NULL)", [])?;
        for mut session in unended.into_iter().chain(self.sessions(None, most)?) {
            if jobs.iter().all(|job| job.key != session.key) && is_open(&self.folder, &session.id) {
                session.status = if session.status == "running" { session.status } else { "idle".into() };
                jobs.push(session);
            }
        }
        jobs.sort_by_key(|job| std::cmp::Reverse(job.used_at));
        Ok(jobs)
    }

    pub fn forks_of(&self, id: &str) -> Result<Vec<Session>, StoreError> {
        self.select("WHERE parent = ?1", [id])
    }

    /// By its id or the id of one of its runs, or by a start that only one has.
    pub fn find(&self, written: &str) -> Result<Session, StoreError> {
        let start = written.trim().to_lowercase();
        let mut found =
            self.select("WHERE sessions.id >= ?1 AND sessions.id < ?1 || '~' AND ?1 != '' LIMIT 6", [&start])?;
        if found.is_empty() && start.len() >= SHORTEST_RUN_ID {
            found = self.select(
                "WHERE sessions.key IN (SELECT key >> 32 FROM runs WHERE instr(id, ?1) = 1) AND ?1 != '' LIMIT 6",
                [&start],
            )?;
        }
        match found.len() {
            0 => Err(StoreError::UnknownSession(start)),
            1 => Ok(found.remove(0)),
            _ => {
                let candidates =
                    found.iter().take(MOST_CANDIDATES).map(|session| format!("\n  {}  {}", session.id, session.title));
                Err(StoreError::Ambiguous { start, candidates: candidates.collect() })
            }
        }
    }

    /// True once no process has it open.
    pub fn wait_briefly_for(&self, session: &Session) -> bool {
        lock(&self.folder, &session.id).is_ok()
    }

    pub fn rename(&self, session: &Session, title: &str) -> Result<(), StoreError> {
        self.connection.execute("UPDATE sessions SET title = ?2 WHERE key = ?1", (session.key, title))?;
        Ok(())
    }

    fn select(&self, which: &str, parameters: impl Params) -> Result<Vec<Session>, StoreError> {
        let mut query = self.connection.prepare(&format!("{SELECT} {which}"))?;
        Ok(query.query_map(parameters, |row| self.session(row))?.collect::<Result<_, _>>()?)
    }

    fn session(&self, row: &Row<'_>) -> rusqlite::Result<Session> {
        let time = |column: usize| row.get(column).map(|time| Timestamp::from_microsecond(time).unwrap_or_default());
        let (id, last_run_id): (String, Option<String>) = (row.get(1)?, row.get(10)?);
        let unended = || match last_run_id {
            None => "forked",
            Some(_) if is_open(&self.folder, &id) => "running",
            Some(_) => "killed",
        };
        Ok(Session {
            key: row.get(0)?,
            workspace: OsString::from_vec(row.get(2)?).into(),
            title: row.get(3)?,
            created_at: time(4)?,
            used_at: time(5)?,
            turns: row.get(6)?,
            parent: row.get::<_, Option<_>>(7)?.zip(row.get(8)?),
            is_job: row.get(9)?,
            status: row.get::<_, Option<String>>(11)?.unwrap_or_else(|| unended().into()),
            model: row.get(12)?,
            cost_usd: row.get(13)?,
            unpriced: row.get::<_, f64>(14)? as u64,
            last_run_id,
            id,
        })
    }
}
