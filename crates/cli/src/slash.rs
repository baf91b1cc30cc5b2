//! `lathe run /command`: a slash command with no session open. It is about this folder's latest, or the one named.

use std::sync::mpsc::channel;

use lathe_commands::Report;
use lathe_commands::slash::{self, Done, Intent, Situation};
use lathe_protocol::{Event, Exit, Failure, Operation, RunResult};
use lathe_runtime::host::{Host, News, Order};
use lathe_runtime::{Options, Resume, Site, find_session};
use lathe_store::Store;
use serde_json::json;

use crate::arguments::Arguments;
use crate::command::Console;
use crate::output::Printer;

pub fn run(line: &str, arguments: Arguments) -> u8 {
    let (json, is_present) = (arguments.json, arguments.asks_here());
    let options = Options { is_single_turn: false, reaches_user: false, ..arguments.into_options() };
    let mut console = Console::new(is_present, json);
    console.held = json.then(String::new);
    let outcome = situation(&options).and_then(|situation| {
        let Done { report, intent } = slash::run(line, &situation, &mut console)?;
        let in_a_session = |instead: &str| Err(Failure::usage(format!("that works only inside a session; {instead}")));
        match intent {
            None | Some(Intent::Reload | Intent::ReasoningSaved | Intent::Exit | Intent::Open { id: Some(_), .. }) => {
                Ok(report)
            }
            Some(Intent::Open { id: None, .. } | Intent::Attach(_) | Intent::Stop(_)) => {
                in_a_session("a run without -c is a new one")
            }
            Some(Intent::SetModel(_)) => in_a_session("use -m, or `lathe config set-model`"),
            Some(Intent::SetMode(_)) => in_a_session("use --approval-mode, or `lathe mode`"),
            Some(Intent::Copy(text)) => Ok(Report::saying(text, json!({}))),
            Some(Intent::Compact(focus)) => carry_out(options, situation, Order::Operate(Operation::Compact(focus))),
            Some(Intent::Aside(question)) => carry_out(options, situation, Order::Aside(question)),
        }
    });
    match (console.held.take(), outcome) {
        (None, outcome) => console.conclude(outcome),
        (Some(_), Err(failure)) => Printer::plain(true).fail(failure),
        // Like any run, it ends with a result line.
        (Some(written), Ok(Report { text, json, exit })) => Printer::plain(true).end(RunResult {
            output: if json.is_null() { serde_json::from_str(&written).ok() } else { Some(json) },
            summary: written + &text,
            ..RunResult::ended_by((exit != Exit::Ok).then(|| Failure::new(exit, "the command's check has failed")))
        }),
    }
}

fn situation(options: &Options) -> Result<Situation, Failure> {
    let site = Site::of_sessions(options.site.clone())?;
    let named = if let Resume::Id(id) = &options.resume { Some(&**id) } else { None };
    let store = Store::path(&site.home.folder)
        .exists()
        .then(|| Store::open(&site.home.folder))
        .transpose()
        .map_err(Failure::error)?;
    let session = match store.map(|store| find_session(&store, site.root(), named)) {
        Some(Err(failure)) if named.is_some() => return Err(failure),
        found => found.and_then(Result::ok),
    };
    Ok(Situation {
        options: options.site.clone(),
        session_id: session.map(|session| session.id),
        ..Situation::default()
    })
}

fn carry_out(options: Options, situation: Situation, order: Order) -> Result<Report, Failure> {
    let (tell, told) = channel();
    let (host, mut order, mut text) =
        (Host::start(options, move |news| drop(tell.send(news))), Some(order), String::new());
    let _ = host.orders().send(Order::Open(situation.session_id));
    let outcome = told.iter().find_map(|news| match news {
        News::Opened(..) => {
            host.orders().send(order.take()?).err().map(|_| Err(Failure::error("the session has ended")))
        }
        News::Event(Event::Notice(notice)) => {
            text = notice;
            None
        }
        News::Event(Event::Finished(result)) => {
            Some(result.error.map_or(Ok(text.clone()), |error| Err(Failure::error(error))))
        }
        News::Aside(answer) => Some(answer),
        News::CannotOpen(failure) | News::Failed(failure) => Some(Err(failure)),
        _ => None,
    });
    host.join();
    outcome.unwrap_or_else(|| Err(Failure::error("the session has ended"))).map(|text| Report::saying(text, json!({})))
}
