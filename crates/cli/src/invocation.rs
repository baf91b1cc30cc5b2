//! Telling a prompt from a command. A slip of the fingers must never start a paid run.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use lathe_protocol::Failure;

use crate::arguments::Arguments;

const COMMANDS: &[&str] = &["run", "help", "version"];
/// What people type who know other agents' commands. None of these is meant as a prompt.
const RESERVED: &[&str] = &[
    "acp",
    "auth",
    "completion",
    "config",
    "cost",
    "diff",
    "doctor",
    "fork",
    "history",
    "info",
    "init",
    "keys",
    "login",
    "logout",
    "mcp",
    "models",
    "quickstart",
    "resume",
    "review",
    "sandbox",
    "status",
    "undo",
    "update",
    "usage",
];

pub enum Invocation {
    Run(Box<Arguments>),
    Print(String),
}

pub fn parse(words: Vec<OsString>) -> Result<Invocation, Failure> {
    let mut arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            return Err(Failure::usage(error.to_string().trim_start_matches("error: ").trim_end()));
        }
        Err(help) => return Ok(Invocation::Print(help.to_string())),
    };
    match arguments.words.first().map(String::as_str) {
        Some("help") if arguments.words.len() <= 2 => {
            return Ok(Invocation::Print(Arguments::command().render_help().to_string()));
        }
        Some("version") if arguments.words.len() == 1 => {
            return Ok(Invocation::Print(Arguments::command().render_version()));
        }
        Some("run") => {
            arguments.words.remove(0);
            arguments.headless = true;
        }
        Some(first) if !arguments.headless => check_not_a_command(first, words[1] == first)?,
        _ => {}
    }
    match &arguments.words[..] {
        [_, _, ..] => Err(Failure::error(format!(
            "a prompt is one argument; did you mean: lathe {:?}",
            arguments.words.join(" ")
        ))),
        [_] if arguments.prompt_file.is_some() => Err(Failure::usage("give a prompt or --prompt-file, not both")),
        [prompt] if let Some(name) = slash_command(prompt) => Err(Failure::error(format!(
            "there is no slash command /{name}; to send it as a prompt, leave out the slash"
        ))),
        _ => Ok(Invocation::Run(Box::new(arguments))),
    }
}

/// After the flags of a run, a word is less likely a command, so it must be closer to count as one.
fn check_not_a_command(word: &str, stands_first: bool) -> Result<(), Failure> {
    let typed = word.to_lowercase();
    let slack = match typed.chars().count() {
        7.. if stands_first => 2,
        6.. => 1,
        3.. if stands_first => 1,
        _ => 0,
    };
    // A short word with another first letter is another word, as `work` is to `fork`.
    let names = COMMANDS.iter().chain(RESERVED).filter(|name| typed.len() > 4 || typed.starts_with(&name[..1]));
    let distances = names.map(|name| (strsim::damerau_levenshtein(name, &typed), name));
    let Some((_, name)) = distances.filter(|(distance, _)| *distance <= slack).min() else { return Ok(()) };
    let guess = match (COMMANDS.contains(name), *name == word) {
        (true, _) => format!("`{word}` is not a command; did you mean `lathe {name}`?"),
        (false, true) => format!("this version has no `{name}` command; see `lathe --help`."),
        (false, false) => {
            format!("`{word}` looks like `{name}`, a command that this version lacks; see `lathe --help`.")
        }
    };
    Err(Failure::error(format!("{guess} To send it as a prompt: lathe run {word:?}")))
}

/// `/name` or `/name words`, but not a path such as `/etc/hosts` or `/tmp`.
fn slash_command(prompt: &str) -> Option<&str> {
    let word = prompt.split_whitespace().next()?;
    let name = word
        .strip_prefix('/')
        .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '-'))?;
    (!std::path::Path::new(word).exists()).then_some(name)
}
