//! Showing a run's events: as text for a person, as lines of JSON for a program, or both.

mod approval;
mod json;
mod text;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use lathe_protocol::{Event, Exit, Failure, Operation, Progress, RunResult, SessionInfo, Status};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use json::JsonLines;
use text::Text;

pub struct Printer {
    streams: Vec<JsonLines>,
    text: Text,
}

impl Printer {
    pub fn plain(json: bool) -> Self {
        Self { streams: Vec::from_iter(json.then(|| JsonLines::new(io::stdout()))), text: Text::new(json, false) }
    }

    pub fn new(json: bool, json_file: Option<&Path>, verbose: bool) -> Result<Self, Failure> {
        let mut printer = Self { text: Text::new(json, verbose), ..Self::plain(json) };
        if let Some(path) = json_file {
            let failed = |error| Failure::usage(format!("--output-json: cannot write {}: {error}", path.display()));
            printer.streams.push(JsonLines::new(File::create(path).map_err(failed)?));
        }
        Ok(printer)
    }

    pub fn begin(&mut self, session: SessionInfo) {
        self.text.begin(&session);
        self.streams.iter_mut().for_each(|stream| stream.begin(session.clone()));
    }

    /// Reports a run that ended before its turn began, and returns its exit code.
    pub fn fail(mut self, failure: Failure) -> u8 {
        if failure.exit.status() == Status::Error {
            let _ = self.show(&Event::Progress(Progress::RunError { message: failure.message.clone() }));
        }
        let code = failure.exit as u8;
        let _ = self.show(&Event::Finished(Box::new(RunResult::ended_by(Some(failure)))));
        code
    }

    /// Shows events up to the end of the turn, and returns the exit code. It blocks.
    pub fn follow(mut self, mut events: UnboundedReceiver<Event>, operations: UnboundedSender<Operation>) -> u8 {
        while let Some(event) = events.blocking_recv() {
            let failure = self.show(&event).err().map(|error| match error.kind() {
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
                (Event::Finished(result), _) => return result.exit_code,
                (_, Some(failure)) => drop(operations.send(Operation::Interrupt(failure))),
                (Event::Approval(request), None) => approval::ask(&request, operations.clone()),
                (_, None) => {}
            }
        }
        self.fail(Failure::error("the run ended without a result"))
    }

    /// One output that fails does not keep the event from the others.
    fn show(&mut self, event: &Event) -> io::Result<()> {
        let outcomes: Vec<_> = self.streams.iter_mut().map(|stream| stream.show(event)).collect();
        outcomes.into_iter().chain([self.text.show(event)]).collect()
    }
}
