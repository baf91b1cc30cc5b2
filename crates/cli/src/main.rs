//! The `lathe` program: reads the command line, then opens a session, or runs one turn or one command.

mod arguments;
mod background;
mod command;
mod headless;
mod input;
mod input_json;
mod invocation;
mod output;
mod session;
mod site_flags;
mod slash;

use std::io::Write;

use lathe_protocol::{Exit, Failure};
use lathe_runtime::{CLEAN_UP_COMMAND, clean_up_after_kill};

use invocation::Invocation;
use output::Printer;

fn main() {
    let words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|first| first == CLEAN_UP_COMMAND) {
        std::process::exit(
            clean_up_after_kill(&words[2..]).map_or_else(|failure| command::fail(&failure, false), |()| 0).into(),
        );
    }
    let wants_json =
        words.iter().take_while(|word| *word != "--").any(|word| word == "--json" || word == "--input-json");
    report_panics(wants_json);
    let is_command = invocation::names_a_command(&words);
    let code = match if is_command { invocation::parse_command(words) } else { invocation::parse_run(words) } {
        Ok(Invocation::Run(arguments)) => headless::run(*arguments),
        Ok(Invocation::Session(arguments)) => session::run(*arguments),
        Ok(Invocation::Slash(line, arguments)) => slash::run(&line, *arguments),
        Ok(Invocation::Command(line)) => command::run(*line),
        Ok(Invocation::Print(text)) => {
            // A reader that has left needs no more.
            let _ = std::io::stdout().write_all(text.as_bytes());
            Exit::Ok as u8
        }
        Err(failure) if is_command => command::fail(&failure, wants_json),
        Err(failure) => Printer::plain(wants_json).fail(failure),
    };
    lathe_tui::restore_terminal();
    std::process::exit(code.into());
}

/// Even a bug ends the stream with a result line. The journal and the watchdog take care of the rest.
fn report_panics(wants_json: bool) {
    std::panic::set_hook(Box::new(move |panic| {
        lathe_tui::restore_terminal();
        let failure =
            Failure::error(format!("this is a bug in lathe: {panic}\nThe session is saved; go on with `lathe resume`"));
        std::process::exit(Printer::plain(wants_json).fail(failure).into());
    }));
}
