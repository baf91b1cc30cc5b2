//! Looking at the session, and going over to another.

use std::ops::ControlFlow;

use lathe_protocol::{Block, Failure, Message, Record};
use lathe_runtime::host::Running;
use lathe_runtime::{Site, find_session};
use lathe_store::{Session, is_open, session_folder};
use serde_json::json;

use super::{Call, Done, Intent, Outcome, nothing};
use crate::cost::dollars;
use crate::report::one_line;
use crate::{Choice, Report, history};

const MOST_JOBS: u32 = 50;

pub fn opening(session: &Session, message: String) -> Done {
    let report = Report::saying(message, history::fields(session));
    Done { report, intent: Some(Intent::Open { id: Some(session.id.clone()), draft: None }) }
}

pub fn clear(call: &mut Call<'_>) -> Outcome {
    let way_back = call.situation.session_id.as_ref().map(|id| format!(" /resume {id:.8} goes back."));
    let report = Report::saying(format!("This is a new session.{}", way_back.unwrap_or_default()), json!({}));
    Ok(Done { report, intent: Some(Intent::Open { id: None, draft: None }) })
}

pub fn resume(call: &mut Call<'_>) -> Outcome {
    let (site, own) = (Site::of_sessions(call.situation.options.clone())?, call.situation.session_id.as_deref());
    let mut store = history::open(&site)?;
    let session = match call.words {
        "" if !call.user.is_present() => return call.exactly(&["history"]),
        "" => match history::pick(&store, &site, own, "Go on with which session?", call.user)? {
            Some(session) => session,
            None => return nothing(),
        },
        id => find_session(&store, site.root(), Some(id))?,
    };
    if own == Some(&session.id) {
        return Err(Failure::error("that is this session"));
    } else if is_open(&site.home.folder, &session.id) && !store.wait_briefly_for(&session) {
        let ways = [Choice::new("Go on in a copy of it", ""), Choice::new("Watch and steer it from here", "")];
        return match call.user.pick(&format!("Session {:.8} is open in another lathe process.", session.id), &ways, 0) {
            Some(0) => Ok(opening_a_fork(&store.fork(&session, None).map_err(Failure::error)?, &session.id)),
            Some(_) => Ok(attaching(&site, &session)),
            None => nothing(),
        };
    }
    Ok(opening(&session, format!("Session {:.8}: {}", session.id, session.title)))
}

pub fn fork(call: &mut Call<'_>) -> Outcome {
    let parent = if call.words.is_empty() { call.session_id()? } else { call.words.into() };
    let site = Site::of_sessions(call.situation.options.clone())?;
    let mut store = history::open(&site)?;
    let parent = find_session(&store, site.root(), Some(&parent))?;
    Ok(opening_a_fork(&store.fork(&parent, None).map_err(Failure::error)?, &parent.id))
}

fn opening_a_fork(fork: &Session, parent: &str) -> Done {
    opening(fork, format!("Session {:.8} is a copy of {parent:.8}, which stays as it was.", fork.id))
}

pub fn jobs(call: &mut Call<'_>) -> Outcome {
    let words = call.words.split_whitespace().filter(|word| !["attach", "--follow", "-f"].contains(word));
    let words = Vec::from_iter(words);
    if !call.user.is_present() || words.len() > 1 || words.iter().any(|word| word.starts_with('-')) {
        return call.command("jobs", &[]);
    }
    let site = Site::of_sessions(call.situation.options.clone())?;
    let store = history::open(&site)?;
    let mut jobs = match words.first() {
        Some(id) => vec![find_session(&store, site.root(), Some(id))?],
        None => store.jobs(MOST_JOBS).map_err(Failure::error)?,
    };
    jobs.retain(|job| Some(&job.id) != call.situation.session_id.as_ref());
    let own = if words.is_empty() { &call.situation.background[..] } else { &[] };
    let stop = |command: &Running| Choice::new(format!("Stop: {}", one_line(&command.line)), "started in this session");
    let choices = Vec::from_iter(jobs.iter().map(history::choice).chain(own.iter().map(stop)));
    let question = if own.is_empty() { "Attach to which run?" } else { "Attach to a run, or stop a command?" };
    let chosen = match (choices.len(), words.is_empty()) {
        (0, _) => {
            return Err(Failure::error("nothing runs in the background; `lathe --background \"TASK\"` starts a job"));
        }
        (1, false) => Some(0),
        _ => call.user.pick(question, &choices, 0),
    };
    let Some(at) = chosen else { return nothing() };
    let Some(job) = jobs.get(at) else { return Ok(Intent::Stop(own[at - jobs.len()].id).into()) };
    match is_open(&site.home.folder, &job.id) {
        true => Ok(attaching(&site, job)),
        false => call.exactly(&["jobs", &job.id, "--logs"]),
    }
}

fn attaching(site: &Site, job: &Session) -> Done {
    let report = Report::saying(format!("Attached to {:.8}: {}", job.id, job.title), history::fields(job));
    Done { report, intent: Some(Intent::Attach(session_folder(&site.home.folder, &job.id))) }
}

pub fn aside(call: &mut Call<'_>) -> Outcome {
    match call.words {
        "" => Err(Failure::usage("give the question, as in: /btw what does that flag do?")),
        question => call.session_id().map(|_| Intent::Aside(question.into()).into()),
    }
}

pub fn compact(call: &mut Call<'_>) -> Outcome {
    call.session_id().map(|_| Intent::Compact(call.words.into()).into())
}

pub fn context(call: &mut Call<'_>) -> Outcome {
    let mut options = call.situation.options.clone();
    options.settings.model = call.situation.model.clone().or(options.settings.model);
    let site = Site::load(options)?;
    let session = call.situation.session_id.as_ref().map(|id| history::open(&site)?.find(id).map_err(Failure::error));
    crate::context::of(&site, session.transpose()?).map(Done::from)
}

pub fn cost(call: &mut Call<'_>) -> Outcome {
    if !call.words.is_empty() {
        return call.command("cost", &[]);
    }
    let mut today = call.exactly(&["usage", "--range", "today"])?.report;
    if let Some(id) = &call.situation.session_id {
        let session = history::open(&call.site()?)?.find(id).map_err(Failure::error)?;
        today.text = format!("This session: {}.\n\n{}", dollars(&history::totals(&session)), today.text);
        today.json["session"] = history::fields(&session);
    }
    Ok(today.into())
}

pub fn copy(call: &mut Call<'_>) -> Outcome {
    let (store, mut reply) = (history::open(&call.site()?)?, String::new());
    let read = store.records_backwards(&store.find(&call.session_id()?).map_err(Failure::error)?, |stored| {
        if let Some(Record::Message(Message::Assistant(blocks))) =
            stored.is("message").then(|| stored.record()).flatten()
        {
            reply = blocks.iter().filter_map(Block::as_text).collect();
        }
        if reply.trim().is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    read.map_err(Failure::error)?;
    if reply.trim().is_empty() { Err(Failure::error("there is no reply yet")) } else { Ok(Intent::Copy(reply).into()) }
}

pub fn export(call: &mut Call<'_>) -> Outcome {
    let (id, site) = (call.session_id()?, Site::of_sessions(call.situation.options.clone())?);
    let numbered =
        (1..).map(|nth| format!("lathe-{id:.8}{}.md", if nth == 1 { String::new() } else { format!("-{nth}") }));
    let file = match call.words.trim_matches(['"', '\'']) {
        "" => numbered.map(|name| site.root().join(name)).find(|file| !file.exists()).unwrap_or_default(),
        written => site.workspace().locate(written),
    };
    call.exactly(&["history", "export", &id, "--output", &file.to_string_lossy()])
}
