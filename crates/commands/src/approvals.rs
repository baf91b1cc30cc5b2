//! `approval-history`: the gate's answers, from the journal.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use lathe_protocol::{Decided, Decider, Failure, Record};
use lathe_runtime::Site;
use serde_json::json;

use crate::report::{local_time, one_line};
use crate::{Report, history};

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
    let (store, mut found) = (history::open(site)?, Vec::new());
    let sessions = match &arguments.id {
        Some(id) => store.find(id).map(|session| vec![session]),
        None => store.sessions(Some(site.root()), u32::MAX),
    };
    for session in sessions.map_err(Failure::error)? {
        let read = store.records_backwards(&session, |stored| {
            if found.len() == arguments.limit.get() {
                return ControlFlow::Break(());
            }
            if let Some(Record::Decision(decided)) = stored.is("decision").then(|| stored.record()).flatten() {
                let is_routine = decided.allowed && decided.by == Decider::Policy;
                // A fork's earlier decisions are its parent's.
                let is_inherited = arguments.id.is_none() && stored.at < session.created_at;
                found.extend(
                    (!(is_inherited || arguments.asked && is_routine))
                        .then(|| (session.id.clone(), stored.at, decided)),
                );
            }
            ControlFlow::Continue(())
        });
        read.map_err(Failure::error)?;
    }
    let (mut text, mut decisions) = (String::new(), Vec::new());
    for (session_id, at, decided) in found.into_iter().rev() {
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
