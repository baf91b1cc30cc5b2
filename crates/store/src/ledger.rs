//! What model calls have cost, summed by day and model, and by run. The sums are kept in the transaction that stores
//! each record, so they never differ from the journal, and a report need not read it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::Timestamp;
use lathe_protocol::{CacheMiss, ModelCall, Record, Usage};
use rusqlite::{Connection, params};

use crate::{Store, StoreError, is_open};

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: u64,
    /// Of the calls. They count with whatever usage the provider had reported.
    pub failed: u64,
    /// Of the calls. Their cost is in no sum.
    pub unpriced: u64,
    pub usage: Usage,
    pub cost_usd: f64,
    pub saved_usd: f64,
    /// Of the cache: expired, after a change to the prefix, and for no known reason.
    pub misses: [u64; 3],
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.unpriced += other.unpriced;
        self.usage += other.usage;
        self.cost_usd += other.cost_usd;
        self.saved_usd += other.saved_usd;
        self.misses.iter_mut().zip(other.misses).for_each(|(own, other)| *own += other);
    }
}

pub struct Spending {
    /// Days since 1970, by the clock on the wall when the calls were made.
    pub day: i64,
    pub model: String,
    pub totals: Totals,
}

pub struct Run {
    pub id: String,
    pub session_id: String,
    pub started_at: Timestamp,
    pub model: Option<String>,
    /// A result's status, `running`, or `killed`.
    pub status: String,
    pub calls: u32,
    pub budget_used: u64,
    pub budget_tokens: Option<u64>,
    /// Of the calls. Their cost is not in the sum.
    pub unpriced: u32,
    pub cost_usd: f64,
    pub max_cost_usd: Option<f64>,
}

pub fn today() -> i64 {
    local_day(Timestamp::now().as_second())
}

/// The C library knows the offset without listing every time zone, which would take longer than a step.
fn local_day(second: i64) -> i64 {
    // SAFETY: all zeroes are a valid `tm`, and the call writes only to it.
    let offset = unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&second, &mut local);
        local.tm_gmtoff
    };
    (second + offset).div_euclid(24 * 3600)
}

/// `key` is the record's, and `run` that of the turn under way.
pub(crate) fn post(database: &Connection, key: i64, run: &mut i64, record: &Record) -> Result<(), StoreError> {
    match record {
        Record::TurnStarted { run_id, max_cost_usd, budget_tokens, .. } => {
            let budget = budget_tokens.map(|tokens| i64::try_from(tokens).unwrap_or(i64::MAX));
            let insert = "INSERT INTO runs (id, key, started_at, max_cost, budget) VALUES (?1, ?2, ?3, ?4, ?5)";
            database.execute(insert, params![run_id, key, Timestamp::now().as_second(), max_cost_usd, budget])?;
            *run = key;
        }
        Record::ModelCall(call) => {
            add_call(database, call)?;
            let update = "UPDATE runs SET calls = calls + 1, model = ?2, budget_used = ?3, cost = cost + ifnull(?4, 0),
                unpriced = unpriced + (?4 IS NULL) WHERE key = ?1";
            database.prepare_cached(update)?.execute(params![
                *run,
                call.model,
                count(call.budget_used),
                call.cost_usd
            ])?;
        }
        Record::TurnEnded { status, .. } => {
            database.execute(
                "UPDATE runs SET status = ?2 WHERE key = ?1",
                params![*run, serde_json::to_value(status)?.as_str()],
            )?;
        }
        _ => {}
    }
    Ok(())
}

/// No true count comes near the limit, and no sum of them can then overflow.
fn count(tokens: u64) -> i64 {
    tokens.min(u32::MAX.into()) as i64
}

fn add_call(database: &Connection, call: &ModelCall) -> Result<(), StoreError> {
    let Usage { uncached, cache_read, cache_write, output, .. } = call.usage;
    let mut add = database.prepare_cached(
        "INSERT INTO spending VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
                 ON CONFLICT DO UPDATE SET calls = calls + 1, failed = failed + ?3, unpriced = unpriced + ?4,
                    uncached = uncached + ?5, cache_read = cache_read + ?6, cache_write = cache_write + ?7,
                    output = output + ?8, cost = cost + ?9, saved = saved + ?10, misses_expired = misses_expired + ?11,
                    misses_changed = misses_changed + ?12, misses_other = misses_other + ?13",
    )?;
    add.execute(params![
        local_day(call.at),
        call.model,
        call.error.is_some(),
        call.cost_usd.is_none(),
        count(uncached),
        count(cache_read),
        count(cache_write),
        count(output),
        call.cost_usd.unwrap_or(0.0),
        call.saved_usd,
        call.cache_miss == Some(CacheMiss::Expired),
        matches!(call.cache_miss, Some(CacheMiss::NewPrefix(_))),
        call.cache_miss == Some(CacheMiss::Unexplained),
    ])?;
    Ok(())
}

impl Store {
    /// For a call outside any session, such as the test of a key.
    pub fn add_to_ledger(&self, call: &ModelCall) -> Result<(), StoreError> {
        add_call(&self.connection, call)
    }

    /// In order of days, from `first_day` on.
    pub fn spending(&self, first_day: i64) -> Result<Vec<Spending>, StoreError> {
        let mut query = self.connection.prepare("SELECT * FROM spending WHERE day >= ?1")?;
        let rows = query.query_map([first_day], |row| {
            let count = |column: usize| row.get::<_, i64>(column).map(i64::cast_unsigned);
            let usage = Usage {
                uncached: count(5)?,
                cache_read: count(6)?,
                cache_write: count(7)?,
                output: count(8)?,
                web_searches: 0,
            };
            let totals = Totals {
                calls: count(2)?,
                failed: count(3)?,
                unpriced: count(4)?,
                usage,
                cost_usd: row.get(9)?,
                saved_usd: row.get(10)?,
                misses: [count(11)?, count(12)?, count(13)?],
            };
            Ok(Spending { day: row.get(0)?, model: row.get(1)?, totals })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The newest first: those whose id starts with `id`, or else the workspace's.
    pub fn runs(&self, workspace: &Path, id: Option<&str>, most: u32) -> Result<Vec<Run>, StoreError> {
        let mut query = self.connection.prepare(
            "SELECT runs.id, sessions.id, started_at, model, status, calls, budget_used, budget, cost, max_cost,
                status IS NULL AND NOT EXISTS (SELECT 1 FROM runs AS later WHERE later.key > runs.key AND later.key < (sessions.key + 1) << 32),
                unpriced
             FROM runs CROSS JOIN sessions ON sessions.key = runs.key >> 32
             WHERE iif(?2 IS NULL, workspace = ?1, instr(runs.id, ?2) = 1) ORDER BY started_at DESC, runs.key DESC LIMIT ?3",
        )?;
        let runs = query.query_map(params![workspace.as_os_str().as_bytes(), id, most], |row| {
            let session_id: String = row.get(1)?;
            let is_latest = row.get(10)?;
            let status = row.get::<_, Option<String>>(4)?.unwrap_or_else(|| {
                if is_latest && is_open(&self.folder, &session_id) { "running" } else { "killed" }.into()
            });
            Ok(Run {
                id: row.get(0)?,
                started_at: Timestamp::from_second(row.get(2)?).unwrap_or_default(),
                model: row.get(3)?,
                calls: row.get(5)?,
                budget_used: row.get::<_, i64>(6)?.cast_unsigned(),
                budget_tokens: row.get::<_, Option<i64>>(7)?.map(i64::cast_unsigned),
                cost_usd: row.get(8)?,
                unpriced: row.get(11)?,
                max_cost_usd: row.get(9)?,
                status,
                session_id,
            })
        })?;
        Ok(runs.collect::<Result<_, _>>()?)
    }
}
