//! Going back. The conversation goes on in a copy that ends before the chosen prompt, so nothing is lost.

use std::ops::ControlFlow;

use jiff::Timestamp;
use lathe_protocol::{Failure, Message, Record, words_of};
use lathe_runtime::Site;
use lathe_store::{ArchivedTurn, Session, Store};
use serde_json::json;

use super::{Call, Done, Intent, Outcome, nothing};
use crate::report::{local_time, one_line};
use crate::{Choice, Report, history, undo};

struct Turn {
    prompt: Option<String>,
    began: Timestamp,
}

fn turns_of(store: &Store, session: &Session) -> Result<Vec<Turn>, Failure> {
    let mut turns = Vec::<Turn>::new();
    let read = store.records(session, 0, |stored| {
        if stored.starts_a_turn() {
            turns.push(Turn { prompt: None, began: stored.at });
        } else if let Some(turn) = turns.last_mut().filter(|turn| turn.prompt.is_none())
            && let Some(Record::Message(Message::User(parts))) = stored.record()
        {
            turn.prompt = words_of(&parts).map(Into::into);
        }
        ControlFlow::Continue(())
    });
    read.map(|()| turns).map_err(Failure::error)
}

/// The session's changes to files from then on that still stand, the newest first.
fn changes_of(site: &Site, store: &Store, session: &Session, since: Timestamp) -> Result<Vec<ArchivedTurn>, Failure> {
    let mut turns =
        site.history()?.map(|history| history.turns()).transpose().map_err(Failure::error)?.unwrap_or_default();
    turns.retain(|turn| turn.undone_by.is_none() && turn.at >= since);
    store.keep_turns_of(session, &mut turns).map(|()| turns).map_err(Failure::error)
}

/// `diff` or `undo`, kept from the turns of other sessions in this folder.
pub fn of_own_turns(call: &mut Call<'_>, name: &str) -> Outcome {
    if call.words.starts_with(|first: char| first == '-' || first.is_ascii_digit()) || call.words == "redo" {
        return call.command(name, &[]);
    }
    let site = Site::of_sessions(call.situation.options.clone())?;
    let store = history::open(&site)?;
    let session = store.find(&call.session_id()?).map_err(Failure::error)?;
    let changes = changes_of(&site, &store, &session, Timestamp::MIN)?;
    match (changes.into_iter().next(), name) {
        (None, _) => Ok(Report::saying("No change of this session stands.", json!({"turns": [], "files": []})).into()),
        (Some(last), "undo") if call.words.is_empty() => undo::take_back(&site, vec![last], call.user).map(Done::from),
        (Some(last), _) => {
            let words = format!("{} {}", last.number, call.words);
            Call { words: &words, situation: call.situation, user: call.user }.command(name, &[])
        }
    }
}

pub fn run(call: &mut Call<'_>) -> Outcome {
    let site = Site::of_sessions(call.situation.options.clone())?;
    let mut store = history::open(&site)?;
    let session = store.find(&call.session_id()?).map_err(Failure::error)?;
    let mut turns = turns_of(&store, &session)?;
    let wrong = || Failure::usage(format!("give a turn from 1 to {}, as in: /rewind 1", turns.len()));
    let kept = match call.words {
        "" if call.user.is_present() => {
            let choice = |(at, turn): (usize, &Turn)| {
                let prompt: String = one_line(turn.prompt.as_deref().unwrap_or_default()).chars().take(200).collect();
                Choice::new(prompt, format!("turn {} · {}", at + 1, local_time(turn.began)))
            };
            let choices = Vec::from_iter(turns.iter().enumerate().rev().map(choice));
            let Some(at) = call.user.pick("Go back to before which prompt?", &choices, 0) else { return nothing() };
            turns.len() - 1 - at
        }
        written => written.parse().ok().filter(|turn| (1..=turns.len()).contains(turn)).ok_or_else(wrong)? - 1,
    };
    let changes = changes_of(&site, &store, &session, turns[kept].began)?;
    let ways = [
        Choice::new("The conversation and the files", ""),
        Choice::new("Only the conversation", "files stay as they are"),
        Choice::new("Only the files", "the model keeps what it has learned"),
    ];
    let is_asked = !changes.is_empty() && call.user.is_present();
    let Some(way) = (if is_asked { call.user.pick("Take back what?", &ways, 0) } else { Some(1) }) else {
        return nothing();
    };
    let mut text = String::new();
    if way != 1 {
        let undone = undo::take_back(&site, changes, call.user)?;
        if way == 2 || undone.json["applied"] != true {
            return Ok(undone.into());
        }
        text = undone.text;
    }
    let fork = (kept > 0).then(|| store.fork(&session, Some(kept as u32))).transpose().map_err(Failure::error)?;
    text += &format!("Back before turn {}. /resume {:.8} has the conversation as it was.", kept + 1, session.id);
    let id = fork.map(|fork| fork.id);
    let report = Report::saying(text, json!({"sessionId": id, "turns": kept}));
    Ok(Done { report, intent: Some(Intent::Open { id, draft: turns.swap_remove(kept).prompt }) })
}
