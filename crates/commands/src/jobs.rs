//! `jobs`: runs in the background, and any other run while it is live.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use lathe_protocol::{ApprovalRequest, Exit, Failure, Input, Line, OwnLine, Progress};
use lathe_runtime::channel::{Ask, Connection};
use lathe_runtime::{Site, find_session};
use lathe_store::{JOB_LOG, Session, is_open, session_folder};
use serde_json::{Value, json};

use crate::history::{self, fields, table};
use crate::{Report, User};

const JOBS_SHOWN: u32 = 20;
const STOP_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action").args(["logs", "follow", "send", "approve", "deny", "stop"]))]
pub struct Arguments {
    /// A job's id, which is its session's, or its start [default, with an action: the only one that it can be]
    id: Option<String>,
    /// Print what it has done so far
    #[arg(long)]
    logs: bool,
    /// Show its events as they come, until it ends
    #[arg(short, long)]
    follow: bool,
    /// Give it a message, which it reads at its next step
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    send: Option<String>,
    /// Say yes to the question that it is waiting on. With a call's id, only if it is about that call
    #[arg(long, value_name = "CALL", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    approve: Option<String>,
    /// Say no to it
    #[arg(long, value_name = "CALL", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    deny: Option<String>,
    /// End it, and the commands that it started
    #[arg(long)]
    stop: bool,
}

pub fn run(site: &Site, arguments: Arguments, user: &mut dyn User) -> Result<Report, Failure> {
    let Arguments { id, logs, follow, send, approve, deny, stop } = arguments;
    let (store, home) = (history::open(site)?, &site.home.folder);
    let answer = approve.map(|call| (call, true)).or(deny.map(|call| (call, false)));
    let is_an_order = stop || send.is_some() || answer.is_some();
    let mut job = match id {
        Some(id) => find_session(&store, site.root(), Some(&id))?,
        None if is_an_order || logs || follow => {
            only_one(store.jobs(JOBS_SHOWN).map_err(Failure::error)?, is_an_order)?
        }
        None => return Ok(list(store.jobs(JOBS_SHOWN).map_err(Failure::error)?, home)),
    };
    let (folder, is_live, short) = (session_folder(home, &job.id), is_open(home, &job.id), format!("{:.8}", job.id));
    let done = |message: String| Ok(Report::saying(message, json!({"sessionId": job.id})));
    if logs {
        return print_log(&job, &folder, user);
    } else if follow {
        return match is_live.then(|| Connection::open(&folder, &Ask::Follow)) {
            Some(Ok(connection)) => follow_live(connection, user),
            // It may have ended in the meantime.
            Some(Err(failure)) if !store.wait_briefly_for(&job) => Err(failure),
            _ => {
                let job = store.find(&job.id).map_err(Failure::error)?;
                let report = print_log(&job, &folder, user)?;
                Ok(Report { exit: exit_of(&job.status), ..report })
            }
        };
    } else if stop && !is_live {
        return done(format!("Job {short} is not running."));
    } else if is_an_order && !is_live {
        return Err(Failure::error(format!("job {short} is not running; go on with: lathe --id {short} \"PROMPT\"")));
    } else if let Some(text) = send {
        Connection::open(&folder, &Ask::Input(Input::Message { text }))?;
        return done(format!("Job {short} will read that at its next step."));
    } else if let Some((call, approved)) = answer {
        let waiting = question(&folder).filter(|request| call.is_empty() || call == request.call_id);
        let request = waiting.ok_or_else(|| {
            Failure::error(format!("job {short} is not waiting for that answer; `lathe jobs {short}` shows its state"))
        })?;
        Connection::open(
            &folder,
            &Ask::Input(Input::Answer { call_id: request.call_id.clone(), approved, reason: None }),
        )?;
        return done(format!(
            "{}: {} {}",
            if approved { "Approved" } else { "Denied" },
            request.name,
            request.arguments
        ));
    } else if stop {
        Connection::open(&folder, &Ask::Stop)?;
        wait_for_end(home, &job.id)?;
        return done(format!("Job {short} is stopped. `lathe resume {short}` goes on with it."));
    }
    let request = mark_if_waiting(&mut job, home);
    let asked = request.as_ref().map(|request| format!("\n{}\n", request.how_to_answer(&job.id))).unwrap_or_default();
    Ok(Report::new(table([&job], None) + &asked, job_fields(&job, request)))
}

/// An order goes only to a job that cannot be mistaken.
fn only_one(jobs: Vec<Session>, is_an_order: bool) -> Result<Session, Failure> {
    let (mut running, ended): (Vec<_>, Vec<_>) =
        jobs.into_iter().partition(|job| matches!(&*job.status, "running" | "idle"));
    match (running.len(), ended.into_iter().next()) {
        (1, _) => Ok(running.remove(0)),
        (0, Some(latest)) if !is_an_order => Ok(latest),
        (0, _) => Err(Failure::error("no job is running; `lathe --background \"TASK\"` starts one")),
        _ => Err(Failure::usage(format!("name one of these:\n{}", table(&running, None).trim_end()))),
    }
}

fn question(folder: &Path) -> Option<ApprovalRequest> {
    Connection::open(folder, &Ask::Status).ok()?.answer.approval
}

fn mark_if_waiting(job: &mut Session, home: &Path) -> Option<ApprovalRequest> {
    let request = (job.status == "running").then(|| question(&session_folder(home, &job.id)))??;
    job.status = "waiting".into();
    Some(request)
}

fn job_fields(job: &Session, approval: Option<ApprovalRequest>) -> Value {
    let mut fields = fields(job);
    (fields["jobId"], fields["isBackground"], fields["approval"]) = (json!(job.id), json!(job.is_job), json!(approval));
    fields
}

fn list(mut jobs: Vec<Session>, home: &Path) -> Report {
    let requests: Vec<_> = jobs.iter_mut().map(|job| mark_if_waiting(job, home)).collect();
    let note = match requests.iter().any(Option::is_some) {
        _ if jobs.is_empty() => "There are no jobs. `lathe --background \"TASK\"` starts one.\n",
        true => "`lathe jobs ID` shows what a waiting job asks.\n",
        false => "",
    };
    Report::new(
        table(&jobs, None) + note,
        json!({"jobs": Value::from_iter(jobs.iter().zip(requests).map(|(job, request)| job_fields(job, request)))}),
    )
}

fn print_log(job: &Session, folder: &Path, user: &mut dyn User) -> Result<Report, Failure> {
    let missing = |_| {
        Failure::error(format!(
            "that run was not in the background, so it has no log; see `lathe history show {:.8}`",
            job.id
        ))
    };
    let log = BufReader::new(File::open(folder.join(JOB_LOG)).map_err(missing)?);
    let lines = log.split(b'\n').map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned() + "\n");
    if user.wants_json() {
        return Ok(Report::new(
            String::new(),
            json!({"sessionId": job.id, "status": job.status, "log": String::from_iter(lines)}),
        ));
    }
    for line in lines {
        if !user.write(&line)? {
            break;
        }
    }
    Ok(Report::written())
}

/// A timeout and a signal have one status, and a job that was killed has none.
fn exit_of(status: &str) -> Exit {
    let exits = [Exit::Ok, Exit::StepLimit, Exit::ToolRefused, Exit::CostLimit, Exit::Signal];
    exits.into_iter().find(|exit| json!(exit.status()) == status).unwrap_or(Exit::Error)
}

/// Exits as the run does.
fn follow_live(mut connection: Connection, user: &mut dyn User) -> Result<Report, Failure> {
    let (mut waiting, mut exit) = (connection.answer.approval.take(), None);
    for line in connection.lines() {
        exit = if let Line::Own(OwnLine::Result(result)) = &line { Exit::of_code(result.exit_code) } else { None };
        // The question came before this process did, so it has no number in its stream.
        let asked = waiting.take().map(|request| Line::Event { seq: 0, progress: Progress::ApprovalRequest(request) });
        if ![line].into_iter().chain(asked).all(|line| user.follow(line)) {
            return Ok(Report::written());
        }
    }
    let cut = || Failure::error("the run was killed, or this reader fell too far behind; `lathe jobs` shows which");
    Ok(Report { exit: exit.ok_or_else(cut)?, ..Report::written() })
}

fn wait_for_end(home: &Path, id: &str) -> Result<(), Failure> {
    let deadline = Instant::now() + STOP_WAIT;
    while is_open(home, id) {
        if Instant::now() > deadline {
            return Err(Failure::error(
                "the job has been told to stop, and is still saving its changes; see `lathe jobs` again shortly",
            ));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
