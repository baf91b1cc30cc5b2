//! Opening the interactive session.

use lathe_protocol::{Exit, Failure};
use lathe_runtime::{Options, Resume};

use crate::arguments::Arguments;
use crate::{command, input};

pub fn run(mut arguments: Arguments) -> u8 {
    let prompt = match &arguments.prompt_file {
        Some(file) => input::read_prompt_file(file).map(Some),
        None => Ok(arguments.words.pop()),
    };
    match prompt {
        Ok(prompt) => open(arguments.verbose, prompt, arguments.into_options()),
        Err(failure) => command::fail(&failure, false),
    }
}

pub fn open(is_verbose: bool, prompt: Option<String>, options: Options) -> u8 {
    let resume = match &options.resume {
        Resume::No | Resume::Unfinished(_) => None,
        Resume::Latest => Some("latest".into()),
        Resume::Id(id) => Some(id.clone()),
    };
    let options =
        Options { reaches_user: true, is_watched: true, is_single_turn: false, agrees_to_fork: None, ..options };
    let prompt = prompt.filter(|prompt| !prompt.trim().is_empty());
    let outcome = match (input::has_a_terminal(), options.timeout) {
        (false, _) => Err(Failure::usage(
            "a session needs a terminal for its input and output; for one run, give a prompt and no -i",
        )),
        (_, Some(_)) => Err(Failure::usage("--timeout is for one run, not for a session; give a prompt and no -i")),
        _ => lathe_tui::Session { options, resume, prompt, is_verbose }.run(),
    };
    outcome.map_or_else(|failure| command::fail(&failure, false), |()| Exit::Ok as u8)
}
