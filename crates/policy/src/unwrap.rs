//! Commands that run other commands: `sudo rm`, `xargs rm`, `bash -c "rm"`, `find -exec rm`.

use std::path::Path;

use crate::script::{Command, Script, Word};

const MAX_NESTING: usize = 16;

/// Each with its options that take a value.
const WRAPPERS: &[(&str, &[&str])] = &[
    ("sudo", &["-u", "-g", "-C", "-D", "-h", "-p"]),
    ("doas", &["-u"]),
    ("env", &["-u", "-C"]),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"]),
    ("timeout", &["-k", "-s"]),
    ("nice", &["-n"]),
    ("ionice", &["-c", "-n"]),
    ("stdbuf", &["-i", "-o", "-e"]),
    ("time", &["-f", "-o"]),
    ("exec", &["-a"]),
    ("nohup", &[]),
    ("setsid", &[]),
    ("command", &[]),
    ("builtin", &[]),
    ("busybox", &[]),
];

/// The commands of a script and all that they would run in turn. `None` if they nest too deeply to follow.
pub fn all_commands(script: &Script, home: Option<&Path>) -> Option<Vec<Vec<Word>>> {
    let mut found = script.commands.clone();
    let mut unread = 0;
    for _ in 0..MAX_NESTING {
        let inner: Vec<_> = found[unread..].iter().flat_map(|words| inner_commands(Command(words), home)).collect();
        if inner.is_empty() {
            return Some(found);
        }
        unread = found.len();
        found.extend(inner);
    }
    None
}

fn inner_commands(command: Command<'_>, home: Option<&Path>) -> Vec<Vec<Word>> {
    let arguments = command.arguments();
    match command.program() {
        "sh" | "bash" | "zsh" | "dash" | "ksh" if command.has(&["-c"]) => {
            command.operands().flat_map(|line| Script::parse(&line.text, home).commands).collect()
        }
        "eval" => {
            let words: Vec<_> = arguments.iter().map(|word| &*word.text).collect();
            Script::parse(&words.join(" "), home).commands
        }
        "find" => {
            let actions = arguments.split(|word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir"));
            let until_end =
                |words: &[Word]| words.iter().take_while(|w| !matches!(&*w.text, ";" | "+")).cloned().collect();
            actions.skip(1).map(until_end).collect()
        }
        "command" if command.has(&["-v", "-V"]) => Vec::new(),
        "xargs" => {
            let input = Word { text: "{}".into(), expands: true, wildcard: None };
            wrapped(command).map(|inner| [inner.0, &[input]].concat()).into_iter().collect()
        }
        _ => wrapped(command).map(|inner| inner.0.to_vec()).into_iter().collect(),
    }
}

/// The command that a wrapper such as `timeout 5` stands before.
pub fn wrapped(command: Command<'_>) -> Option<Command<'_>> {
    let (name, valued) = WRAPPERS.iter().find(|(name, _)| *name == command.program())?;
    let mut rest = command.arguments();
    while let Some(word) = rest.first().filter(|word| word.text.starts_with('-') || word.text.contains('=')) {
        rest = rest.get(1 + usize::from(valued.contains(&&*word.text))..)?;
    }
    rest.get(usize::from(*name == "timeout")..).filter(|rest| !rest.is_empty()).map(Command)
}
