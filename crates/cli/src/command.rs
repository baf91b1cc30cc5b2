//! A command other than a run: reading it, putting its questions to the user, and showing its report.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};

use clap::Parser;
use lathe_commands::{Command, User};
use lathe_protocol::{Event, Failure, Line, OwnLine, ToolResult, ToolResultLine};
use lathe_runtime::plain_text;
use serde_json::json;

use crate::input;
use crate::output::Text;
use crate::site_flags::SiteFlags;

const MAX_SECRET_BYTES: u64 = 64 << 10;

#[derive(Debug, Parser)]
#[command(name = "lathe", args_override_self = true, disable_help_subcommand = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    #[command(flatten)]
    site: SiteFlags,
}

struct Console {
    is_present: bool,
    json: bool,
    /// For a run that is followed.
    text: Text,
}

impl User for Console {
    fn is_present(&self) -> bool {
        self.is_present
    }

    fn wants_json(&self) -> bool {
        self.json
    }

    fn write(&mut self, text: &str) -> Result<bool, Failure> {
        print(text)
    }

    fn follow(&mut self, line: Line) -> bool {
        let event = match line {
            line if self.json => return print(&format!("{}\n", json!(line))) == Ok(true),
            Line::Own(OwnLine::Session(session)) => {
                self.text.begin(&session, false);
                return true;
            }
            Line::Own(OwnLine::ToolResult(ToolResultLine { call_id, is_error, output, .. })) => {
                Event::ToolResult(ToolResult { call_id, text: output, image: None, is_error })
            }
            Line::Own(OwnLine::Result(result)) => Event::Finished(result),
            Line::Event { progress, .. } => Event::Progress(progress),
        };
        self.text.show(&event).is_ok()
    }

    fn tell(&mut self, text: &str) {
        let _ = if self.json { write!(io::stderr(), "{}", plain_text(text)).is_ok() } else { print(text).is_ok() };
    }

    fn confirm(&mut self, what: &str) -> bool {
        if self.is_present { self.agrees(&format!("{what}Go on?")) } else { self.json || print(what).is_ok() }
    }

    fn agrees(&mut self, question: &str) -> bool {
        self.ask(&format!("{question} [y/N] ")).is_some_and(|answer| input::is_yes(&answer))
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.is_present.then(|| {
            let _ = write!(io::stderr(), "{}", plain_text(question));
            input::read_line()
        })
    }

    fn secret(&mut self, prompt: &str) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        let read = match io::stdin().is_terminal() {
            true => rpassword::prompt_password(prompt),
            false => {
                io::stdin().take(MAX_SECRET_BYTES).read_to_end(&mut bytes).map(|_| lathe_config::decode_text(&bytes))
            }
        };
        read.map_err(|error| Failure::error(format!("cannot read the key: {error}")))
    }
}

pub fn run(CommandLine { command, json, site }: CommandLine) -> u8 {
    let mut console =
        Console { is_present: !json && !site.yolo && input::is_attended(), json, text: Text::new(false, false) };
    let shown = command.run(site.into_options(), &mut console).and_then(|report| {
        print(&if json && !report.json.is_null() { format!("{}\n", report.json) } else { report.text })
            .map(|_| report.exit as u8)
    });
    shown.unwrap_or_else(|failure| fail(&failure, json))
}

pub fn fail(failure: &Failure, json: bool) -> u8 {
    if json {
        let _ = print(&format!("{}\n", json!({"error": failure.message, "exitCode": failure.exit as u8})));
    }
    let _ = writeln!(io::stderr(), "lathe: {}", plain_text(&failure.message));
    failure.exit as u8
}

/// A pipe gets the text exactly, so that a diff can be applied. False if its reader has left.
fn print(text: &str) -> Result<bool, Failure> {
    let text = if io::stdout().is_terminal() { plain_text(text) } else { text.into() };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::error(format!("cannot write the output: {error}")))
        }
        written => Ok(written.is_ok()),
    }
}
