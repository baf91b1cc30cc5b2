//! `history show` and `debug intent`: a session in the terminal. Both are written as they are read.

use lathe_protocol::{Decided, Decider, Failure, subject};
use lathe_runtime::{Site, find_session};
use lathe_store::{Session, Store};
use serde_json::json;

use super::entries::{self, Entry};
use super::{export, open};
use crate::report::local_time;
use crate::{Report, User};

const LINE_CHARACTERS: usize = 160;
const RESULT_LINES: usize = 6;

pub fn conversation(store: &Store, session: &Session, user: &mut dyn User) -> Result<Report, Failure> {
    if user.wants_json() {
        return export::json(store, session, 0, |_| true, &mut |text| user.write(text)).map(|()| Report::written());
    }
    user.write(&heading(session))?;
    entries::read(store, session, 0, |entry| user.write(&in_short(&entry)))?;
    Ok(Report::written())
}

/// Of one run if `id` is a run's, and else of a session's last turn.
pub fn intent(site: &Site, id: Option<&str>, user: &mut dyn User) -> Result<Report, Failure> {
    let store = open(site)?;
    let session = find_session(&store, site.root(), id)?;
    let of_run =
        id.filter(|id| !session.id.starts_with(&id.trim().to_lowercase())).map(|id| store.start_of_run(&session, id));
    let of_run = of_run.transpose().map_err(Failure::error)?.flatten();
    let first = of_run.map_or_else(|| store.start_of_last_turn(&session), Ok).map_err(Failure::error)?;
    let mut runs = 0;
    let mut is_in_it = |entry: &Entry| {
        runs += usize::from(matches!(entry, Entry::Turn { .. }));
        of_run.is_none() || runs <= 1
    };
    if user.wants_json() {
        return export::json(&store, &session, first, is_in_it, &mut |text| user.write(text))
            .map(|()| Report::written());
    }
    user.write(&heading(&session))?;
    entries::read(&store, &session, first, |entry| Ok(is_in_it(&entry) && user.write(&as_a_link(&entry))?))?;
    Ok(Report::written())
}

fn heading(session: &Session) -> String {
    let fork =
        session.parent.as_ref().map(|(id, turn)| format!(", forked from {id:.8} at turn {turn}")).unwrap_or_default();
    format!("{}\nSession {} in {}, {}{fork}\n", session.title, session.id, session.workspace.display(), session.status)
}

fn first_line(text: &str) -> String {
    let line: String = text.trim().lines().next().unwrap_or_default().chars().take(LINE_CHARACTERS).collect();
    if line.len() < text.trim().len() { line + " …" } else { line }
}

fn labelled(label: &str, text: &str) -> String {
    format!("{label:10}{}\n", text.trim().replace('\n', &format!("\n{:10}", "")))
}

fn in_short(entry: &Entry) -> String {
    match entry {
        Entry::Turn { turn, model, resumes, at, .. } => {
            let (how, time) = (if *resumes { ", resumed" } else { "" }, local_time(at.parse().unwrap_or_default()));
            format!("\n── Turn {turn}{how}, {time}, {}\n", model.as_deref().unwrap_or_default())
        }
        Entry::Prompt { text } => labelled("you", text),
        Entry::Reply { text } => labelled("lathe", text),
        Entry::Call { name, arguments, .. } => labelled("", &format!("> {name} {}", first_line(&subject(arguments)))),
        Entry::Result { is_error: true, output, .. } => labelled("", &format!("! {}", first_line(output))),
        Entry::Plan { items } => labelled("plan", &String::from_iter(items.iter().map(|item| format!("{item}\n")))),
        Entry::Masked => labelled("", "[old results were masked]"),
        Entry::Checkpoint { .. } => labelled("", "[compacted; `lathe checkpoint` shows what was kept]"),
        Entry::FailedCall { model, error } => labelled("", &format!("[{model}: {}]", first_line(error))),
        Entry::End { status, files_changed } => {
            let changed = if files_changed.is_empty() {
                String::new()
            } else {
                format!("; changed {}", files_changed.join(", "))
            };
            labelled("end", &first_line(&format!("{}{changed}", json!(status).as_str().unwrap_or_default())))
        }
        Entry::Damaged => labelled("", "[a damaged record]"),
        Entry::Reasoning { .. } | Entry::Decision(_) | Entry::Result { .. } => String::new(),
    }
}

/// The same with the causes: reasoning, whole arguments, the gate's decision, and the result.
fn as_a_link(entry: &Entry) -> String {
    match entry {
        Entry::Turn { run_id, model, .. } => format!("\n── Run {run_id}, {}\n", model.as_deref().unwrap_or_default()),
        Entry::Prompt { text } => labelled("prompt", text),
        Entry::Reasoning { text } => labelled("reasoning", text),
        Entry::Call { call_id, name, arguments } => {
            labelled("call", &format!("{name} {} ({call_id})", first_line(&arguments.to_string())))
        }
        Entry::Decision(Decided { call_id, allowed, by, reason, .. }) => {
            let who = match by {
                Decider::Policy => "by the rules",
                Decider::User => "by you",
                Decider::AutoApprove => "by --dangerously-auto-approve",
                Decider::Nobody => "for want of an answer",
            };
            labelled("gate", &format!("{} {who}: {reason} ({call_id})", if *allowed { "allowed" } else { "refused" }))
        }
        Entry::Result { call_id, is_error, output } => {
            let (shown, more) = (
                output.lines().take(RESULT_LINES).map(|line| first_line(line) + "\n"),
                output.lines().count().saturating_sub(RESULT_LINES),
            );
            let more = if more > 0 { format!("… {more} more lines ") } else { String::new() };
            labelled(
                if *is_error { "error" } else { "result" },
                &format!("{}{more}({call_id})", String::from_iter(shown)),
            )
        }
        other => in_short(other),
    }
}
