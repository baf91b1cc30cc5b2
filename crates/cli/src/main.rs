//! The `lathe` program: reads the command line, runs one turn, and prints its events.

mod arguments;
mod headless;
mod input;
mod invocation;
mod output;

use std::io::Write;

use lathe_protocol::{Exit, Failure};

use invocation::Invocation;
use output::Printer;

fn main() {
    let words: Vec<_> = std::env::args_os().collect();
    let wants_json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    report_panics(wants_json);
    let code = match invocation::parse(words) {
        Ok(Invocation::Run(arguments)) => headless::run(*arguments),
        Ok(Invocation::Print(text)) => {
            // A reader that has left needs no more.
            let _ = std::io::stdout().write_all(text.as_bytes());
            Exit::Ok as u8
        }
        Err(failure) => Printer::plain(wants_json).fail(failure),
    };
    std::process::exit(code.into());
}

/// Even a bug ends the stream with a result line. The journal and the watchdog take care of the rest.
fn report_panics(wants_json: bool) {
    std::panic::set_hook(Box::new(move |panic| {
        let failure = Failure::error(format!("this is a bug in lathe: {panic}\nThe session is saved; go on with -c"));
        std::process::exit(Printer::plain(wants_json).fail(failure).into());
    }));
}
