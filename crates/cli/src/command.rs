//! A command other than a run: reading it, and showing its report.

use std::io::{self, ErrorKind, IsTerminal, Write};

use clap::Parser;
use lathe_commands::Command;
use lathe_protocol::{Exit, Failure};
use lathe_runtime::plain_text;
use serde_json::json;

use crate::input;
use crate::site_flags::SiteFlags;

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

pub fn run(CommandLine { command, json, site }: CommandLine) -> u8 {
    let asks = !json && !site.yolo && input::is_attended();
    let mut confirm = |what: &str| {
        if !asks {
            return json || print(what).is_ok();
        }
        let _ = write!(io::stderr(), "{}Go on? [y/N] ", plain_text(what));
        input::read_yes()
    };
    let report = command.run(site.into_options(), &mut confirm);
    match report.and_then(|report| print(&if json { format!("{}\n", report.json) } else { report.text })) {
        Ok(()) => Exit::Ok as u8,
        Err(failure) => fail(&failure, json),
    }
}

pub fn fail(failure: &Failure, json: bool) -> u8 {
    if json {
        let _ = print(&format!("{}\n", json!({"error": failure.message, "exitCode": failure.exit as u8})));
    }
    let _ = writeln!(io::stderr(), "lathe: {}", plain_text(&failure.message));
    failure.exit as u8
}

/// A pipe gets the text exactly, so that a diff can be applied.
fn print(text: &str) -> Result<(), Failure> {
    let text = if io::stdout().is_terminal() { plain_text(text) } else { text.into() };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::error(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
