//! Commands that run other commands: `sudo rm`, `xargs rm`, `bash -c "rm"`, `find -exec rm`, `echo rm | sh`.

use std::path::Path;

use crate::script::Script;
use crate::word::{Command, Word};

const MAX_NESTING: usize = 16;
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh"];
pub const FIND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];

/// A program, its options that take a value, and how many operands of its own stand before the command.
const WRAPPERS: &[(&str, &[&str], usize)] = &[
    ("sudo", &["-u", "-g", "-C", "-D", "-h", "-p", "--user"], 0),
    ("doas", &["-u"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s", "--max-args", "--max-procs"], 0),
    ("parallel", &["-j", "-n"], 0),
    ("timeout", &["-k", "-s", "--kill-after", "--signal"], 1),
    ("flock", &["-w", "-E"], 1),
    ("taskset", &[], 1),
    ("nice", &["-n"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("time", &["-f", "-o"], 0),
    ("exec", &["-a"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
    ("busybox", &[], 0),
];

/// Programs that run a project's tool, after one of these words if there are any.
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["uv", "poetry", "pdm", "pipenv", "hatch", "pipx"], &["run"]),
    (&["bundle", "npm", "pnpm", "yarn"], &["exec", "dlx"]),
    (&["python", "python3"], &["-m"]),
    (&["npx", "bunx", "uvx"], &[]),
];

/// The script with all that its commands would run in turn. `None` if they nest too deeply to follow.
pub fn unwrapped(line: &str, home: Option<&Path>) -> Option<Script> {
    let mut script = Script::parse(line, home);
    let mut unread = 0;
    for _ in 0..MAX_NESTING {
        let mut inner = Script::default();
        script.each().skip(unread).for_each(|command| inner.absorb(inner_script(command, home)));
        if script.each().any(runs_its_input) {
            std::mem::take(&mut script.fed_text).iter().for_each(|text| inner.absorb(Script::parse(text, home)));
        }
        unread = script.commands.len();
        script.absorb(inner);
        if script.commands.len() == unread {
            return Some(script);
        }
    }
    None
}

pub fn is_runner(command: Command<'_>) -> bool {
    RUNNERS.iter().any(|(programs, _)| programs.contains(&command.program())) && wrapped(command).is_some()
}

fn runs_its_input(command: Command<'_>) -> bool {
    SHELLS.contains(&command.program()) && (command.has(&["-s"]) || command.operands().next().is_none())
}

/// What one command runs directly.
pub fn inner_script(command: Command<'_>, home: Option<&Path>) -> Script {
    let arguments = command.arguments();
    let of = |commands| Script { commands, ..Script::default() };
    let parse_operands = || {
        let mut script = Script::default();
        command.operands().for_each(|line| script.absorb(Script::parse(&line.text, home)));
        script
    };
    match command.program() {
        program if (SHELLS.contains(&program) || program == "su") && command.has(&["-c"]) => parse_operands(),
        "trap" | "watch" | "ssh" if command.operands().any(|word| word.text.contains(' ')) => parse_operands(),
        "env" if arguments.first().is_some_and(|first| first.text == "-S") => parse_operands(),
        "eval" => Script::parse(&Word::join(arguments), home),
        "find" => of(find_actions(command).map(|action| action.0.iter().map(found_or).collect()).collect()),
        "command" if command.has(&["-v", "-V"]) => Script::default(),
        "xargs" | "parallel" => {
            of(Vec::from_iter(wrapped(command).map(|inner| [inner.0, &[Word::unknown()]].concat())))
        }
        _ => of(Vec::from_iter(wrapped(command).map(|inner| inner.0.to_vec()))),
    }
}

fn find_actions(find: Command<'_>) -> impl Iterator<Item = Command<'_>> {
    let actions = find.arguments().split(|word| FIND_ACTIONS.contains(&&*word.text)).skip(1);
    actions.filter_map(|words| words.split(|word| matches!(&*word.text, ";" | "+")).next()).map(Command)
}

fn found_or(word: &Word) -> Word {
    Word { expands: word.expands || word.text.contains("{}"), ..word.clone() }
}

/// The command that a wrapper such as `timeout 5` stands before.
fn wrapped(command: Command<'_>) -> Option<Command<'_>> {
    let (program, mut rest) = (command.program(), command.arguments());
    let (valued, own_operands) = match WRAPPERS.iter().find(|(name, ..)| *name == program) {
        Some((_, valued, own_operands)) => (*valued, *own_operands),
        None => {
            let (_, verbs) = RUNNERS.iter().find(|(programs, _)| programs.contains(&program))?;
            if !verbs.is_empty() {
                rest = rest.split_first().filter(|(verb, _)| verbs.contains(&&*verb.text))?.1;
            }
            (&["--with", "--from", "-p", "--package"][..], 0)
        }
    };
    while let Some(word) = rest.first().filter(|word| word.text.starts_with('-') || word.text.contains('=')) {
        rest = rest.get(1 + usize::from(valued.contains(&&*word.text))..)?;
    }
    rest.get(own_operands..).filter(|rest| !rest.is_empty()).map(Command)
}
