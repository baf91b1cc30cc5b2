//! `budget`: runs against their limits, also while they are under way.

use std::fmt::Write;

use lathe_protocol::Failure;
use lathe_runtime::Site;
use lathe_store::{Store, Totals};
use serde_json::json;

use crate::Report;
use crate::cost::{dollars, known_cost};
use crate::report::local_time;

const RUNS_SHOWN: u32 = 10;

pub fn run(site: &Site, id: Option<&str>) -> Result<Report, Failure> {
    let id = id.map(|id| id.trim().to_lowercase());
    let runs = Store::open(&site.home.folder)
        .and_then(|store| store.runs(site.root(), id.as_deref(), RUNS_SHOWN))
        .map_err(Failure::error)?;
    if let Some(id) = id.filter(|_| runs.is_empty()) {
        return Err(Failure::error(format!("there is no run `{id}`; `lathe budget` lists this workspace's")));
    }
    let (mut text, mut rows) = (String::new(), Vec::new());
    for run in runs.iter().rev() {
        let budget = run.budget_tokens.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let totals = Totals { unpriced: run.unpriced.into(), cost_usd: run.cost_usd, ..Totals::default() };
        let cost = dollars(&totals).replace("unknown", "price unknown");
        let cap = run.max_cost_usd.map(|limit| format!(" of ${limit}")).unwrap_or_default();
        let (started, model) = (local_time(run.started_at), run.model.as_deref().unwrap_or_default());
        let _ = writeln!(
            text,
            "{:.8}  {started}  {:12}  {}{budget} tokens, {cost}{cap}  {model}",
            run.id, run.status, run.budget_used
        );
        rows.push(json!({
            "runId": run.id, "sessionId": run.session_id, "startedAt": run.started_at.to_string(), "status": run.status,
            "model": run.model, "calls": run.calls, "tokens": run.budget_used, "budgetTokens": run.budget_tokens,
            "costUsd": known_cost(&totals), "unpricedCalls": run.unpriced, "maxCostUsd": run.max_cost_usd,
        }));
    }
    if runs.is_empty() {
        text += "There has been no run here yet.\n";
    }
    Ok(Report::new(text, json!({"runs": rows})))
}
