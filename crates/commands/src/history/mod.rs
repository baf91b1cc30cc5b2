//! `history` and `fork`: the saved sessions.

pub mod entries;
mod export;
mod search;
pub mod show;

use std::path::Path;

use lathe_protocol::Failure;
use lathe_runtime::{Site, find_session};
use lathe_store::{Deleted, Session, Store, StoreError, Totals};
use serde_json::{Value, json};

use crate::cost::{dollars, known_cost};
use crate::report::{columns, local_time, one_line};
use crate::{Choice, Report, User};

/// A shorter one could be a count or a row's number.
const SHORTEST_ID_TO_DELETE: usize = 4;
const MOST_TO_PICK_FROM: u32 = 500;
const LONGEST_TITLE: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Every folder's sessions, not only this one's
    #[arg(long, global = true)]
    all: bool,
    /// List or find at most this many
    #[arg(long, global = true, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the sessions, the last used first
    List,
    /// Show a session's conversation
    #[command(visible_alias = "view")]
    Show {
        /// A session's or a run's id, or its start [default: this folder's latest]
        id: Option<String>,
    },
    /// Find the sessions that have all of these words or quoted phrases
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Write out a whole session
    Export(export::Arguments),
    /// Give a session another title
    Rename {
        id: String,
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Copy a session, to go on in another direction
    Fork(Fork),
    /// Delete sessions, with their outputs and their data for undo. Their forks stay whole
    #[command(alias = "rm")]
    Delete {
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// Delete all but the last used sessions
    Prune {
        /// How many to keep
        keep: u32,
    },
}

#[derive(Debug, clap::Args)]
pub struct Fork {
    /// A session's id, or its start
    id: Option<String>,
    /// This folder's latest session
    #[arg(long, conflicts_with = "id")]
    last: bool,
    /// Keep only the turns up to this one, as `history show` numbers them
    #[arg(long, value_name = "TURN")]
    at: Option<u32>,
}

pub fn open(site: &Site) -> Result<Store, Failure> {
    Store::open(&site.home.folder).map_err(Failure::error)
}

pub fn run(site: &Site, Arguments { action, all, limit }: Arguments, user: &mut dyn User) -> Result<Report, Failure> {
    let (store, folder) = (open(site)?, (!all).then_some(site.root()));
    let find = |id: Option<&str>| find_session(&store, site.root(), id);
    match action.unwrap_or(Action::List) {
        Action::List => list(&store, folder, limit),
        Action::Show { id } => show::conversation(&store, &find(id.as_deref())?, user),
        Action::Search { words } => search::run(&store, folder, &words, limit),
        Action::Export(arguments) => export::run(&store, &find(arguments.id.as_deref())?, &arguments, user),
        Action::Rename { id, title } => rename(&store, &find(Some(&id))?, &title.join(" ")),
        Action::Fork(arguments) => fork(site, &arguments, user),
        Action::Delete { ids } => {
            let mut sessions = Vec::<Session>::new();
            for id in ids.iter().map(|id| id.trim().to_lowercase()) {
                let session = find(Some(&id))?;
                if id.len() < SHORTEST_ID_TO_DELETE || !session.id.starts_with(&id) {
                    return Err(Failure::usage(format!(
                        "to delete a session, give {SHORTEST_ID_TO_DELETE} or more characters of its own id, from `lathe history`"
                    )));
                }
                sessions.retain(|earlier| earlier.id != session.id);
                sessions.push(session);
            }
            delete(site, store, sessions, true)
        }
        Action::Prune { keep } => {
            let old: Vec<_> =
                store.sessions(folder, u32::MAX).map_err(Failure::error)?.into_iter().skip(keep as usize).collect();
            let place = folder.map_or("all folders".into(), |folder| folder.display().to_string());
            let what = format!(
                "Deleting the {} oldest sessions of {place}, with their outputs and their data for undo.\n",
                old.len()
            );
            let is_agreed = old.is_empty() || user.confirm(&what);
            delete(site, store, if is_agreed { old } else { Vec::new() }, false)
        }
    }
}

pub fn totals(session: &Session) -> Totals {
    Totals { cost_usd: session.cost_usd, unpriced: session.unpriced, ..Totals::default() }
}

pub fn fields(session: &Session) -> Value {
    json!({
        "sessionId": session.id, "title": session.title, "workspace": session.workspace.to_string_lossy(),
        "createdAt": session.created_at.to_string(), "usedAt": session.used_at.to_string(), "turns": session.turns,
        "status": session.status, "model": session.model, "costUsd": known_cost(&totals(session)), "runId": session.last_run_id,
        "forkedFrom": session.parent.as_ref().map(|(id, turn)| json!({"sessionId": id, "turn": turn})),
    })
}

/// A line for each, with its folder unless they all share `folder`.
pub fn table<'a>(sessions: impl IntoIterator<Item = &'a Session>, folder: Option<&Path>) -> String {
    columns(sessions.into_iter().map(|session| {
        let fork = session.parent.as_ref().map(|(id, _)| format!("  (fork of {id:.8})")).unwrap_or_default();
        let place = if folder.is_some() { String::new() } else { format!("  in {}", session.workspace.display()) };
        let turns = format!("{} turn{}", session.turns, if session.turns == 1 { "" } else { "s" });
        let title = one_line(&format!("{}{fork}{place}", session.title));
        [
            format!("{:.8}", session.id),
            local_time(session.used_at),
            session.status.clone(),
            turns,
            dollars(&totals(session)),
            title,
        ]
    }))
}

fn list(store: &Store, folder: Option<&Path>, limit: u32) -> Result<Report, Failure> {
    let mut sessions = store.sessions(folder, limit.saturating_add(1)).map_err(Failure::error)?;
    let has_more = sessions.len() > limit as usize;
    sessions.truncate(limit as usize);
    let note = match (sessions.is_empty(), folder) {
        _ if has_more => "There are older ones; --limit N lists more.\n",
        (true, Some(_)) => "There is no session in this folder; --all lists every folder's.\n",
        (true, None) => "There is no session yet.\n",
        (false, _) => "",
    };
    Ok(Report::new(
        table(&sessions, folder) + note,
        json!({"sessions": Value::from_iter(sessions.iter().map(fields)), "hasMore": has_more}),
    ))
}

fn rename(store: &Store, session: &Session, typed: &str) -> Result<Report, Failure> {
    let title = Vec::from_iter(lathe_runtime::plain_text(typed).split_whitespace()).join(" ");
    if title.is_empty() || title.chars().count() > LONGEST_TITLE {
        return Err(Failure::usage(format!("a title has 1 to {LONGEST_TITLE} characters")));
    }
    store.rename(session, &title).map_err(Failure::error)?;
    Ok(Report::saying(
        format!("Session {:.8} is now called: {title}", session.id),
        json!({"sessionId": session.id, "title": title}),
    ))
}

pub fn choice(session: &Session) -> Choice {
    let Session { id, title, turns, status, used_at, parent, .. } = session;
    let state = if status == "ok" { String::new() } else { format!(" · {status}") };
    let (kind, plural) = (if parent.is_some() { " · fork" } else { "" }, if *turns == 1 { "" } else { "s" });
    Choice::new(title, format!("{} · {turns} turn{plural}{state}{kind} · {id:.8}", local_time(*used_at)))
}

/// Among this folder's sessions, but for `own`.
pub fn pick(
    store: &Store,
    site: &Site,
    own: Option<&str>,
    question: &str,
    user: &mut dyn User,
) -> Result<Option<Session>, Failure> {
    let mut sessions = store.sessions(Some(site.root()), MOST_TO_PICK_FROM).map_err(Failure::error)?;
    sessions.retain(|session| Some(&*session.id) != own);
    if sessions.is_empty() {
        return Err(Failure::error(
            "there is no earlier session in this folder; `lathe history --all` lists other folders'",
        ));
    }
    Ok(user.pick(question, &Vec::from_iter(sessions.iter().map(choice)), 0).map(|at| sessions.swap_remove(at)))
}

pub fn fork(site: &Site, Fork { id, last, at }: &Fork, user: &mut dyn User) -> Result<Report, Failure> {
    let mut store = open(site)?;
    let parent = match id.is_some() || *last {
        true => Some(find_session(&store, site.root(), id.as_deref())?),
        false => {
            user.is_present().then(|| pick(&store, site, None, "Copy which session?", user)).transpose()?.flatten()
        }
    };
    let parent = parent.ok_or_else(|| {
        Failure::usage("name the session: `lathe fork --last`, or `lathe fork ID` with an id from `lathe history`")
    })?;
    if at.is_some_and(|turn| !(1..=parent.turns).contains(&turn)) {
        return Err(Failure::usage(format!(
            "--at: that session has the turns 1 to {}; `lathe history show {:.8}` shows them",
            parent.turns, parent.id
        )));
    }
    let fork = store.fork(&parent, *at).map_err(Failure::error)?;
    let (id, turn) = (&fork.id, fork.turns);
    let files = if turn < parent.turns { "\nFiles are as they are now; `lathe undo` takes changes back." } else { "" };
    Ok(Report::saying(
        format!(
            "Session {id} is a copy of {:.8} up to turn {turn}.{files}\nTo go on: lathe --id {id:.8} \"PROMPT\"",
            parent.id
        ),
        fields(&fork),
    ))
}

/// One that is open is an error if it was named, and is otherwise left.
fn delete(site: &Site, mut store: Store, sessions: Vec<Session>, are_named: bool) -> Result<Report, Failure> {
    let (mut deleted, mut open, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
    for session in sessions {
        match store.delete(&session) {
            Ok(()) => deleted.push(session),
            Err(StoreError::InUse(id)) => open.push(id),
            Err(error) => outcome = Err(Failure::error(error)),
        }
    }
    let with_heir = |session: &Session| {
        Ok(Deleted { id: session.id.clone(), heir: store.heir_of(&session.id).map_err(Failure::error)? })
    };
    site.forget_undo_of(&deleted.iter().map(with_heir).collect::<Result<Vec<_>, Failure>>()?)?;
    store.shrink().map_err(Failure::error)?;
    outcome?;
    let left: String = open
        .iter()
        .map(|id| format!("\nSession {id:.8} is running, so it stays; `lathe jobs {id:.8} --stop` ends it."))
        .collect();
    let named: String = deleted
        .iter()
        .filter(|_| are_named)
        .map(|session| format!("\n  {:.8}  {}", session.id, session.title))
        .collect();
    let deleted: Vec<_> = deleted.into_iter().map(|session| session.id).collect();
    let message =
        format!("Deleted {} session{}.{named}{left}", deleted.len(), if deleted.len() == 1 { "" } else { "s" });
    Ok(Report::saying(message, json!({"deleted": deleted, "running": open})).failing_if(are_named && !open.is_empty()))
}
