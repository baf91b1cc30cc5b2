//! A run from start to exit code. However it ends, the result is printed and no command is left running.

use std::pin::pin;
use std::time::{Duration, Instant};

use lathe_protocol::{Event, Exit, Failure, Operation};
use lathe_runtime::channel::Relay;
use lathe_runtime::host::Overview;
use lathe_runtime::{Started, shut_down};
use lathe_tui::{Palette, Watch, Watched};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::arguments::Arguments;
use crate::background::{self, Caller, Side};
use crate::input::{self, Piped};
use crate::input_json;
use crate::output::{Duties, Printer};

/// After an interruption, how long the turn and a slow reader of stdout have to finish.
const LAST_WORDS: Duration = Duration::from_secs(4);

pub fn run(arguments: Arguments) -> u8 {
    let json = arguments.json || arguments.input_json;
    let printer = match Printer::new(json, arguments.output_json.as_deref(), arguments.verbose) {
        Ok(printer) => printer,
        Err(failure) => return Printer::plain(json).fail(failure),
    };
    let caller = match arguments.background.then(background::split).transpose() {
        Ok(None) => None,
        Ok(Some(Side::Job(caller))) => Some(caller),
        Ok(Some(Side::Caller(code))) => return code,
        Err(failure) => return printer.fail(failure),
    };
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let mut leaves_services = false;
            let code = runtime.block_on(drive(arguments, printer, caller, &mut leaves_services));
            shut_down(leaves_services);
            // A read of stdin or of a file may still be blocked.
            runtime.shutdown_background();
            code
        }
        Err(error) => printer.fail(Failure::error(format!("cannot start: {error}"))),
    }
}

async fn drive(arguments: Arguments, printer: Printer, caller: Option<Caller>, leaves_services: &mut bool) -> u8 {
    let (began, given_timeout) = (Instant::now(), arguments.timeout);
    let mut signalled = match signals() {
        Ok(signalled) => Box::pin(signalled),
        Err(error) => return printer.fail(Failure::error(format!("cannot listen for signals: {error}"))),
    };
    let (asks_here, is_single_turn) = (arguments.asks_here(), !arguments.input_json);
    let drawing = arguments.is_drawn().then(|| (arguments.site.clone().into_options(), arguments.verbose));
    let prepared = tokio::select! {
        biased;
        reason = &mut signalled => Err(reason),
        reason = deadline(began, given_timeout) => Err(reason),
        prepared = prepare(arguments) => prepared,
    };
    let (operations, operations_in) = mpsc::unbounded_channel();
    let watch = |started: &Started, (site, is_verbose)| {
        let (session, operations) = (Overview::of(started), asks_here.then(|| operations.clone()));
        Watch::start(Watched { palette: Palette::from_environment()?, site, session, operations, is_verbose })
    };
    let prepared = prepared
        .and_then(|(started, first)| Ok((drawing.map(|how| watch(&started, how)).transpose()?, started, first)));
    let (printer, Started { agent, info, session_folder, prompts, notices, timeout, .. }, first) = match prepared {
        Ok((watch, started, first)) => (printer.drawing_on(watch), started, first),
        Err(failure) => return printer.fail(failure),
    };
    if let Some(Err(error)) = caller.as_ref().map(|_| rustix::process::setsid()) {
        return printer.fail(Failure::error(format!("cannot leave the terminal: {error}")));
    }
    let interruption = async {
        tokio::select! {
            reason = signalled => reason,
            reason = deadline(began, timeout) => reason,
        }
    };
    *leaves_services = agent.setup.benchmark_profile.is_some();
    let ((events_out, events), (relayed_out, relayed)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    notices.into_iter().for_each(|notice| drop(events_out.send(Event::Notice(notice))));
    first.into_iter().for_each(|first| drop(operations.send(first)));
    if !is_single_turn {
        input_json::read(prompts, operations.clone(), events_out.downgrade());
    }
    let serving = tokio::spawn(agent.serve(operations_in, events_out));
    let relay = Relay::new(session_folder.clone(), info.clone(), &operations, is_single_turn);
    let relaying = tokio::spawn(relay.run(events, relayed_out));

    // Printing has a thread of its own, so that a reader who has stopped reading cannot block a signal.
    let (finished, code) = oneshot::channel();
    let duties =
        Duties { operations: operations.clone(), asks_here, is_single_turn, caller: caller.zip(Some(session_folder)) };
    std::thread::spawn(move || finished.send(printer.follow(info, relayed, duties)));

    let mut code = pin!(code);
    let code = tokio::select! {
        code = &mut code => code.ok(),
        reason = interruption => {
            let exit = reason.exit as u8;
            let _ = operations.send(Operation::Interrupt(reason));
            let _ = operations.send(Operation::Close { drops_queue: true });
            tokio::time::timeout(LAST_WORDS, code).await.ok().and_then(Result::ok).filter(|_| is_single_turn).or(Some(exit))
        }
    };
    // Lets the journal close, and followers get the last lines.
    serving.abort();
    let _ = (serving.await, relaying.await);
    code.unwrap_or(Exit::Error as u8)
}

/// With `--input-json`, the first operation may come later.
async fn prepare(mut arguments: Arguments) -> Result<(Started, Option<Operation>), Failure> {
    if arguments.resumes {
        return Ok((lathe_runtime::start(arguments.into_options()).await?, Some(Operation::Resume)));
    }
    let words = match &arguments.prompt_file {
        Some(file) => Some(input::read_prompt_file(file)?),
        None => arguments.words.pop(),
    };
    let (words, reads_json) = (words.filter(|words| !words.trim().is_empty()), arguments.input_json);
    let no_prompt =
        || Failure::usage("there is no prompt; give one as in: lathe \"explain this project\", or see --help");
    if words.is_none() && !reads_json && !input::may_be_piped() {
        return Err(no_prompt());
    }
    let mut started = lathe_runtime::start(arguments.into_options()).await?;
    let piped = match if reads_json {
        Piped::Nothing
    } else {
        input::read_piped(words.is_some(), started.prompts.max_bytes()).await?
    } {
        Piped::Text(text) => Some(text),
        Piped::TooLarge => return Err(started.prompts.too_large()),
        Piped::Nothing if words.is_none() => return if reads_json { Ok((started, None)) } else { Err(no_prompt()) },
        Piped::Nothing => None,
        Piped::Silent => {
            started.notices.push(input::silence_notice());
            None
        }
    };
    let prompt = started.prompts.build(words, piped, &mut started.notices)?;
    Ok((started, Some(Operation::Prompt(prompt))))
}

async fn deadline(began: Instant, timeout: Option<Duration>) -> Failure {
    let timeout = timeout.unwrap_or(Duration::MAX);
    tokio::time::sleep(timeout.saturating_sub(began.elapsed())).await;
    Failure::new(Exit::Timeout, format!("timed out: not finished after {} s", timeout.as_secs_f64()))
}

/// Listens from the moment that it is called, and resolves at the first signal.
fn signals() -> std::io::Result<impl Future<Output = Failure>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup`, a hangup is not meant to end the run.
    let mut hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        let name = tokio::select! {
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
            Some(()) = async { hangup.as_mut()?.recv().await } => "SIGHUP",
        };
        Failure::new(Exit::Signal, format!("interrupted by {name}"))
    })
}

fn ignores_hangup() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only writes the present one to it.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}
