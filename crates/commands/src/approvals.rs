//! `approval-history`: the gate's answers, from the journal.

use std::fmt::Write;
use std::num::NonZeroUsize;

use lathe_protocol::{Decided, Decider, Failure};
use lathe_runtime::Site;
use lathe_store::{PastDecision, Store};
use serde_json::json;

use crate::Report;
use crate::report::{local_time, one_line};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only this session [default: all of this workspace]
    #[arg(long, value_name = "SESSION")]
    id: Option<String>,
    /// Only what needed approval or was refused
    #[arg(long)]
    asked: bool,
    /// How many, from the newest
    #[arg(short = 'n', long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
}

pub fn run(site: &Site, arguments: &Arguments) -> Result<Report, Failure> {
    let mut found = Vec::new();
    let session = arguments.id.as_ref().map(|id| id.trim().to_lowercase());
    let take = |past: PastDecision| {
        let is_routine = past.decided.allowed && past.decided.by == Decider::Policy;
        found.extend((!(arguments.asked && is_routine)).then_some(past));
        found.len() < arguments.limit.get()
    };
    Store::open(&site.home.folder)
        .and_then(|store| store.decisions(site.root(), session.as_deref(), take))
        .map_err(Failure::error)?;
    let (mut text, mut decisions) = (String::new(), Vec::new());
    for PastDecision { session_id, at, decided } in found.into_iter().rev() {
        let Decided { call_id, tool, subject, allowed, by, reason } = decided;
        let outcome = match (allowed, by) {
            (true, Decider::User) => "approved",
            (false, Decider::User) => "declined",
            (true, Decider::AutoApprove) => "auto-approved",
            (true, _) => "allowed",
            (false, _) => "refused",
        };
        let _ =
            writeln!(text, "{}  {outcome:13}  {tool} {}  ({})", local_time(at), one_line(&subject), one_line(&reason));
        decisions.push(json!({
            "at": at.to_string(), "sessionId": session_id, "callId": call_id, "tool": tool, "subject": subject,
            "allowed": allowed, "by": by, "reason": reason,
        }));
    }
    if decisions.is_empty() {
        text += "There are no such decisions here yet.\n";
    }
    Ok(Report::new(text, json!({"decisions": decisions})))
}
