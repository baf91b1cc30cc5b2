//! One turn from start to exit code. However it ends, the result is printed and no command is left running.

use std::pin::pin;
use std::time::Duration;

use lathe_protocol::{Event, Exit, Failure, Operation, Prompt};
use lathe_runtime::{Started, shut_down};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::arguments::Arguments;
use crate::input::{self, Piped};
use crate::output::Printer;

/// After an interruption, how long the turn and a slow reader of stdout have to finish.
const LAST_WORDS: Duration = Duration::from_secs(4);

pub fn run(arguments: Arguments) -> u8 {
    let printer = match Printer::new(arguments.json, arguments.output_json.as_deref(), arguments.verbose) {
        Ok(printer) => printer,
        Err(failure) => return Printer::plain(arguments.json).fail(failure),
    };
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let leaves_services = arguments.site.benchmark_profile.is_some();
            let code = runtime.block_on(drive(arguments, printer));
            shut_down(leaves_services);
            // A read of stdin or of a file may still be blocked.
            runtime.shutdown_background();
            code
        }
        Err(error) => printer.fail(Failure::error(format!("cannot start: {error}"))),
    }
}

async fn drive(arguments: Arguments, mut printer: Printer) -> u8 {
    let mut interruption = match interruption(arguments.timeout) {
        Ok(interruption) => Box::pin(interruption),
        Err(error) => return printer.fail(Failure::error(format!("cannot listen for signals: {error}"))),
    };
    let prepared = tokio::select! {
        biased;
        reason = &mut interruption => Err(reason),
        prepared = prepare(arguments) => prepared,
    };
    let (started, prompt) = match prepared {
        Ok(prepared) => prepared,
        Err(failure) => return printer.fail(failure),
    };
    let (operations, operations_in) = mpsc::unbounded_channel();
    let (events_out, events) = mpsc::unbounded_channel();
    for notice in started.notices {
        let _ = events_out.send(Event::Notice(notice));
    }
    let _ = operations.send(Operation::Prompt(prompt));
    let serving = tokio::spawn(started.agent.serve(operations_in, events_out));

    // Printing has a thread of its own, so that a reader who has stopped reading cannot block a signal.
    let (finished, code) = oneshot::channel();
    printer.begin(started.info);
    let from_printer = operations.clone();
    std::thread::spawn(move || finished.send(printer.follow(events, from_printer)));

    let mut code = pin!(code);
    let code = tokio::select! {
        code = &mut code => code.ok(),
        reason = interruption => {
            let exit = reason.exit as u8;
            let _ = operations.send(Operation::Interrupt(reason));
            tokio::time::timeout(LAST_WORDS, code).await.map_or(Some(exit), Result::ok)
        }
    };
    // Lets the journal close.
    serving.abort();
    let _ = serving.await;
    code.unwrap_or(Exit::Error as u8)
}

async fn prepare(mut arguments: Arguments) -> Result<(Started, Prompt), Failure> {
    let words = match &arguments.prompt_file {
        Some(file) => Some(input::read_prompt_file(file)?),
        None => arguments.words.pop(),
    };
    let words = words.filter(|words| !words.trim().is_empty());
    let no_prompt =
        || Failure::usage("there is no prompt; give one as in: lathe \"explain this project\", or see --help");
    if words.is_none() && !input::may_be_piped() {
        return Err(no_prompt());
    }
    let can_ask = !arguments.headless && !arguments.json && input::is_attended();
    let mut started = lathe_runtime::start(arguments.into_options(can_ask)).await?;
    let piped = match input::read_piped(words.is_some(), started.prompts.max_bytes()).await? {
        Piped::Text(text) => Some(text),
        Piped::TooLarge => return Err(started.prompts.too_large()),
        Piped::Nothing if words.is_none() => return Err(no_prompt()),
        Piped::Nothing => None,
        Piped::Silent => {
            started.notices.push(input::silence_notice());
            None
        }
    };
    let prompt = started.prompts.build(words, piped, &mut started.notices)?;
    Ok((started, prompt))
}

/// Listens from the moment that it is called, and resolves at the first signal or at the deadline.
fn interruption(timeout: Option<Duration>) -> std::io::Result<impl Future<Output = Failure>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup`, a hangup is not meant to end the run.
    let mut hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    let deadline = tokio::time::sleep(timeout.unwrap_or(Duration::MAX));
    Ok(async move {
        let name = tokio::select! {
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
            Some(()) = async { hangup.as_mut()?.recv().await } => "SIGHUP",
            () = deadline => {
                let seconds = timeout.unwrap_or_default().as_secs_f64();
                return Failure::new(Exit::Timeout, format!("timed out: not finished after {seconds} s"));
            }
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
