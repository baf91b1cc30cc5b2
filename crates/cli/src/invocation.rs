//! Telling a prompt from a command. A slip of the fingers must never start a paid run.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use lathe_commands::Command;
use lathe_protocol::{Failure, SandboxChoice};

use crate::arguments::Arguments;
use crate::command::CommandLine;

/// These are read as a run's arguments are.
const BASIC_COMMANDS: &[&str] = &["run", "resume", "help", "version"];
/// What people type who know other agents' commands. None of these is meant as a prompt.
const RESERVED: &str = "acp completion login mcp review update";

pub enum Invocation {
    Run(Box<Arguments>),
    Session(Box<Arguments>),
    Slash(String, Box<Arguments>),
    Command(Box<CommandLine>),
    Print(String),
}

/// Whether the first word that is neither a flag nor a flag's value is a command's name.
pub fn names_a_command(words: &[OsString]) -> bool {
    let is_name = |word: &OsString| word.to_str().is_some_and(Command::has_subcommand);
    if !words.iter().any(is_name) {
        return false;
    }
    let run = Arguments::command();
    let takes_value = |flag: &str| {
        let is_meant = |known: &&clap::Arg| match flag.strip_prefix("--") {
            Some(long) => known.get_long() == Some(long),
            None => known.get_short().is_some_and(|short| flag.ends_with(short)),
        };
        run.get_arguments()
            .find(is_meant)
            .is_some_and(|known| known.get_action().takes_values() && !known.is_require_equals_set())
    };
    let mut rest = words.iter().skip(1);
    while let Some(word) = rest.next() {
        match word.to_str() {
            Some("--" | "-p" | "--print") => break,
            Some(flag) if flag.starts_with('-') => drop(takes_value(flag).then(|| rest.next())),
            _ => return is_name(word),
        }
    }
    false
}

pub fn parse_command(words: Vec<OsString>) -> Result<Invocation, Failure> {
    // Every command takes these, and listing them for each would bury its own.
    let is_for_runs = |flag: &clap::Arg| flag.get_help_heading() == Some("Permissions");
    let parser = CommandLine::command().mut_args(|flag| if is_for_runs(&flag) { flag.hide(true) } else { flag });
    let line = parser.try_get_matches_from(&words).and_then(|matches| CommandLine::from_arg_matches(&matches));
    line.map(|line| Invocation::Command(Box::new(line))).or_else(|error| help_or_failure(&error, &words))
}

fn help_or_failure(error: &clap::Error, words: &[OsString]) -> Result<Invocation, Failure> {
    let words = Vec::from_iter(words.iter().filter_map(|word| word.to_str()));
    lathe_commands::help_or_failure(error, &words).map(Invocation::Print)
}

fn help() -> Invocation {
    Invocation::Print(
        Command::augment_subcommands(Arguments::command()).disable_help_subcommand(true).render_help().to_string(),
    )
}

pub fn parse_run(words: Vec<OsString>) -> Result<Invocation, Failure> {
    let mut arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => return Ok(help()),
        Err(error) => return help_or_failure(&error, &words),
    };
    match arguments.words.first().map(String::as_str) {
        Some("help")
            if let [_, name] = &arguments.words[..]
                && Command::has_subcommand(name) =>
        {
            return parse_command(["lathe", name, "--help"].map(Into::into).into());
        }
        Some("help") if arguments.words.len() <= 2 => return Ok(help()),
        Some("version") if arguments.words.len() == 1 => {
            return Ok(Invocation::Print(Arguments::command().render_version()));
        }
        Some("resume") if !arguments.headless || words[1] == "resume" => {
            arguments.words.remove(0);
            arguments.resumes = true;
            return match arguments.words.len() > 1
                || arguments.prompt_file.is_some()
                || arguments.words.iter().any(|id| id.contains(' '))
            {
                true => Err(Failure::usage("resume takes no prompt; to give one: lathe --id SESSION \"PROMPT\"")),
                false => Ok(Invocation::Run(Box::new(arguments))),
            };
        }
        Some("run") => {
            arguments.words.remove(0);
            arguments.headless = true;
        }
        Some(first) if !arguments.headless && !arguments.interactive => check_not_a_command(first, words[1] == first)?,
        _ => {}
    }
    match &arguments.words[..] {
        [first, ..] if !arguments.interactive && lathe_commands::slash::split(first).is_some() => {
            Ok(Invocation::Slash(std::mem::take(&mut arguments.words).join(" "), Box::new(arguments)))
        }
        [profile, _, ..]
            if words.iter().any(|word| word == "--sandbox") && profile.parse::<SandboxChoice>().is_ok() =>
        {
            Err(Failure::usage(format!("a profile is joined to its flag: --sandbox={profile}")))
        }
        [_, _, ..] => Err(Failure::error(format!(
            "a prompt is one argument; did you mean: lathe {:?}",
            arguments.words.join(" ")
        ))),
        [_] if arguments.prompt_file.is_some() => Err(Failure::usage("give a prompt or --prompt-file, not both")),
        _ if arguments.opens_a_session() => Ok(Invocation::Session(Box::new(arguments))),
        _ if arguments.resume.as_deref() == Some("") => Err(Failure::usage(
            "--resume alone opens a picker, in a session; for one run, add a session's id or `latest`",
        )),
        _ => Ok(Invocation::Run(Box::new(arguments))),
    }
}

/// After the flags of a run, a word is less likely a command, so it must be closer to count as one.
fn check_not_a_command(word: &str, stands_first: bool) -> Result<(), Failure> {
    if word.contains(' ') {
        return Ok(());
    }
    let (typed, line) = (word.to_lowercase(), CommandLine::command());
    let commands: Vec<_> =
        line.get_subcommands().map(clap::Command::get_name).chain(BASIC_COMMANDS.iter().copied()).collect();
    let slack = match typed.chars().count() {
        7.. if stands_first => 2,
        6.. => 1,
        3.. if stands_first => 1,
        _ => 0,
    };
    // A short word with another first letter is another word, as `work` is to `fork`.
    let names = commands
        .iter()
        .copied()
        .chain(RESERVED.split_whitespace())
        .filter(|name| typed.len() > 4 || typed.starts_with(&name[..1]));
    let distances = names.map(|name| (strsim::damerau_levenshtein(name, &typed), name));
    let Some((_, name)) = distances.filter(|(distance, _)| *distance <= slack).min() else { return Ok(()) };
    let guess = match (commands.contains(&name), name == word) {
        (true, _) => format!("`{word}` is not a command; did you mean `lathe {name}`?"),
        (false, true) => format!("this version has no `{name}` command; see `lathe --help`."),
        (false, false) => {
            format!("`{word}` looks like `{name}`, a command that this version lacks; see `lathe --help`.")
        }
    };
    Err(Failure::error(format!("{guess} To send it as a prompt: lathe run {word:?}")))
}
