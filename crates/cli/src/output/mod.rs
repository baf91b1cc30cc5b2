//! Showing a run's events: as text for a person, as lines of JSON for a program, or both.

mod approval;
mod json;
mod text;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lathe_protocol::{Event, Exit, Failure, Operation, Progress, RunResult, SessionInfo, Status};
use lathe_tui::Watch;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

pub use text::Text;

use crate::background::Caller;
use json::JsonLines;

pub struct Printer {
    stdout: Option<JsonLines>,
    file: Option<JsonLines>,
    text: Text,
    /// While it draws the run, the text is silent.
    watch: Option<Watch>,
}

/// What else a run's events are for.
pub struct Duties {
    pub operations: UnboundedSender<Operation>,
    /// A person at this terminal answers questions.
    pub asks_here: bool,
    pub is_single_turn: bool,
    /// Who waits for a job to begin, with the session's folder.
    pub caller: Option<(Caller, PathBuf)>,
}

impl Printer {
    pub fn plain(json: bool) -> Self {
        Self {
            stdout: json.then(|| JsonLines::new(io::stdout())),
            file: None,
            text: Text::new(json, false),
            watch: None,
        }
    }

    pub fn new(json: bool, json_file: Option<&Path>, verbose: bool) -> Result<Self, Failure> {
        let create = |path: &Path| {
            File::create(path)
                .map_err(|error| Failure::usage(format!("--output-json: cannot write {}: {error}", path.display())))
        };
        Ok(Self {
            file: json_file.map(create).transpose()?.map(JsonLines::new),
            text: Text::new(json, verbose),
            ..Self::plain(json)
        })
    }

    pub fn drawing_on(self, watch: Option<Watch>) -> Self {
        Self { watch, ..self }
    }

    /// Reports a run that ended before its turn began, and returns its exit code.
    pub fn fail(mut self, failure: Failure) -> u8 {
        if failure.exit.status() == Status::Error {
            let _ = self.show(&Event::Progress(Progress::RunError { message: failure.message.clone() }));
        }
        self.end(RunResult::ended_by(Some(failure)))
    }

    pub fn end(mut self, result: RunResult) -> u8 {
        let code = result.exit_code;
        let _ = self.show(&Event::Finished(Box::new(result)));
        code
    }

    /// Shows events up to the end of the last turn, and returns its exit code. It blocks.
    pub fn follow(mut self, session: SessionInfo, mut events: UnboundedReceiver<Event>, mut duties: Duties) -> u8 {
        self.text.begin(&session, duties.asks_here);
        self.stdout.iter_mut().chain(&mut self.file).for_each(|stream| stream.begin(session.clone()));
        let mut code = None;
        while let Some(event) = events.blocking_recv() {
            let has_begun = matches!(event, Event::Progress(Progress::RunStarted { .. }));
            let released = duties.caller.take_if(|_| has_begun).map_or(Ok(()), |(caller, folder)| {
                let released = caller.release(&session, &folder, self.stdout.take().is_some());
                self.text.become_a_log();
                released
            });
            let failure = released.and_then(|()| self.show(&event)).err().map(|error| match error.kind() {
                ErrorKind::BrokenPipe => {
                    self.text.fall_silent();
                    Failure::new(Exit::Signal, "the reader of the output went away")
                }
                _ => Failure::error(format!("cannot write the output: {error}")),
            });
            match (event, failure) {
                (Event::Finished(_), Some(failure)) if failure.exit == Exit::Error => {
                    return Self::plain(false).fail(failure);
                }
                (Event::Finished(result), failure) if duties.is_single_turn || failure.is_some() => {
                    return result.exit_code;
                }
                (Event::Finished(result), _) => code = Some(result.exit_code),
                (_, Some(failure)) => drop(duties.operations.send(Operation::Interrupt(failure))),
                (Event::Progress(Progress::ApprovalRequest(request)), None)
                    if duties.asks_here && self.watch.is_none() =>
                {
                    approval::ask(&request, duties.operations.clone())
                }
                (_, None) => {}
            }
        }
        code.unwrap_or_else(|| self.fail(Failure::usage("the input ended before any prompt")))
    }

    /// One output that fails does not keep the event from the others.
    fn show(&mut self, event: &Event) -> io::Result<()> {
        let outcomes: Vec<_> = self.stdout.iter_mut().chain(&mut self.file).map(|stream| stream.show(event)).collect();
        self.watch.iter().for_each(|watch| watch.show(event.clone()));
        if let Event::Finished(result) = event
            && let Some(watch) = self.watch.take()
        {
            watch.finish();
            self.text.follow_drawing(&result.summary);
        }
        outcomes.into_iter().chain(self.watch.is_none().then(|| self.text.show(event))).collect()
    }
}
