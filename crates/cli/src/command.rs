//! A command other than a run: reading it, putting its questions to the user, and showing its report.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};

use clap::Parser;
use lathe_commands::{Choice, Command, Report, User};
use lathe_protocol::{Failure, Line};
use lathe_runtime::{Options, Resume, plain_text};
use serde_json::json;

use crate::output::Text;
use crate::site_flags::SiteFlags;
use crate::{input, session};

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

pub struct Console {
    is_present: bool,
    json: bool,
    /// For a run that is followed.
    text: Text,
    /// What has been written, if it is to be part of a result line.
    pub held: Option<String>,
}

impl Console {
    pub fn new(is_present: bool, json: bool) -> Self {
        Self { is_present, json, text: Text::new(false, false), held: None }
    }

    fn ask(&self, question: &str) -> Option<String> {
        self.is_present.then(|| {
            let _ = write!(io::stderr(), "{}", plain_text(question));
            input::read_line()
        })
    }

    /// Shows how a command has ended, and returns its exit code.
    pub fn conclude(&self, outcome: Result<Report, Failure>) -> u8 {
        let shown = outcome.and_then(|report| {
            print(&if self.json && !report.json.is_null() { format!("{}\n", report.json) } else { report.text })
                .map(|_| report.exit as u8)
        });
        shown.unwrap_or_else(|failure| fail(&failure, self.json))
    }
}

impl User for Console {
    fn is_present(&self) -> bool {
        self.is_present
    }

    fn ends_with_the_command(&self) -> bool {
        true
    }

    fn wants_json(&self) -> bool {
        self.json
    }

    fn write(&mut self, text: &str) -> Result<bool, Failure> {
        self.held.as_mut().map_or_else(
            || print(text),
            |held| {
                *held += text;
                Ok(true)
            },
        )
    }

    fn follow(&mut self, line: Line) -> bool {
        if self.json {
            return print(&format!("{}\n", json!(line))) == Ok(true);
        }
        match line.into_event() {
            Ok(event) => self.text.show(&event).is_ok(),
            Err(session) => {
                self.text.begin(&session, false);
                true
            }
        }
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

    fn pick(&mut self, question: &str, choices: &[Choice], _: usize) -> Option<usize> {
        let row = |(at, choice): (usize, &Choice)| {
            format!("{:3}  {}  {}", at + 1, choice.label, choice.detail).trim_end().to_owned() + "\n"
        };
        let answer = self.ask(&format!("{}{question} ", String::from_iter(choices.iter().enumerate().map(row))))?;
        let numbered =
            answer.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).filter(|at| *at < choices.len());
        numbered.or_else(|| choices.iter().position(|choice| choice.label.eq_ignore_ascii_case(&answer)))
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
    let is_attended = !json && input::is_attended();
    let (mut console, site) = (Console::new(is_attended && !site.yolo, json), site.into_options());
    let opens_a_session = command.opens_a_session() && is_attended && input::has_a_terminal();
    match command.run(site.clone(), &mut console) {
        Ok(report) if opens_a_session => {
            let resume = Resume::Id(report.json["sessionId"].as_str().unwrap_or_default().into());
            let _ = print(report.text.split_inclusive('\n').next().unwrap_or_default());
            session::open(false, None, Options { site, resume, ..Options::default() })
        }
        outcome => console.conclude(outcome),
    }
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
