//! Files that a command may not name without a question: secrets, and what decides what runs later.

use std::path::{Path, PathBuf};

use crate::places::Places;
use crate::script::Script;
use crate::word::{Command, Word};

/// What a project can say about lathe's policy.
pub const PROJECT_SETTINGS: [&str; 2] = [".lathe", ".agentcommands.json"];

/// Programs that show nothing of the files that they are given.
const SHOW_NO_CONTENT: &[&str] =
    &["ls", "test", "stat", "echo", "printf", "touch", "rm", "chmod", "find", "wc", "du", "file", "mkdir", "tee", "cd"];
/// Programs that show or send the files that they are given. Others load a `.env` in order to use it.
const SHOW_CONTENT: &[&str] = &[
    "cat", "head", "tail", "less", "more", "bat", "nl", "tac", "rev", "grep", "egrep", "fgrep", "rg", "sed", "awk",
    "cut", "sort", "uniq", "paste", "column", "diff", "comm", "jq", "base64", "xxd", "od", "hexdump", "strings", "cp",
    "scp", "curl", "dd", "tar", "zip",
];

pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_template =
        ["example", "sample", "template", "dist", "defaults", "schema"].iter().any(|end| name.ends_with(end));
    (name == ".env" || name.starts_with(".env.") || name.ends_with(".env")) && !is_template
}

/// Whether writing here changes what runs, or is allowed, later and outside the sandbox.
pub fn is_guarded(path: &Path, roots: &[PathBuf]) -> bool {
    let inside =
        roots.iter().filter_map(|root| path.strip_prefix(root).ok()).min_by_key(|inside| inside.as_os_str().len());
    let mut parts = inside.into_iter().flatten();
    parts.any(|part| PROJECT_SETTINGS.iter().chain(&[".git"]).any(|name| part.eq_ignore_ascii_case(name)))
}

#[derive(Default)]
pub struct Named {
    pub secret: Option<PathBuf>,
    pub env_file: Option<PathBuf>,
    /// Named as a file to write.
    pub guarded: Option<PathBuf>,
}

pub fn named(script: &Script, places: &Places<'_>, roots: &[PathBuf]) -> Named {
    let (disk, mut named) = (places.disk, Named::default());
    let paths = |word: &Word| {
        // As in `curl -d @file`, `dd if=file` and `--key=file`.
        let text = word.text.rsplit(['=', '@']).next().filter(|_| word.wildcard.is_none()).unwrap_or(&word.text);
        let text = text
            .strip_prefix("~/")
            .zip(places.home)
            .map_or(text.into(), |(rest, home)| home.join(rest).display().to_string());
        places.named_by(&Word { text, ..*word }, true).unwrap_or_default()
    };
    let inputs = script.inputs.iter().map(|word| (word, true));
    let arguments = script.each().flat_map(|command| {
        let is_backup =
            command.program() == "cp" && command.operands().last().is_some_and(|to| is_env_file(Path::new(&to.text)));
        let shows = SHOW_CONTENT.contains(&command.program()) && !is_backup && !script.loads_variables;
        read_by(command).into_iter().map(move |word| (word, shows))
    });
    for (word, shows) in inputs.chain(arguments).filter(|(word, _)| word.text.len() < 4096) {
        // A bare word can name only a file beside the command, and few programs are worth a look at the disk for it.
        for path in (shows || word.text.contains('/')).then(|| paths(word)).into_iter().flatten() {
            if disk.is_secret(&path) {
                named.secret.get_or_insert(path);
            } else if shows && disk.is_env_file(&path) {
                named.env_file.get_or_insert(path);
            }
        }
    }
    let mut written = script.outputs.iter().chain(script.each().flat_map(written_by)).flat_map(paths);
    named.guarded = written.find(|path| is_guarded(path, roots) && !path.ends_with(".git/info/exclude"));
    named
}

fn read_by(command: Command<'_>) -> Vec<&Word> {
    let mut operands: Vec<_> = command.operands().collect();
    match command.program() {
        program if SHOW_NO_CONTENT.contains(&program) => operands.clear(),
        "cp" => drop(operands.pop()),
        // The first is a pattern or a script.
        "grep" | "egrep" | "fgrep" | "rg" | "sed" | "awk" | "jq"
            if !command.has(&["-e", "-f"]) && !operands.is_empty() =>
        {
            operands.remove(0);
        }
        _ => {}
    }
    operands
}

fn written_by(command: Command<'_>) -> Vec<&Word> {
    match command.program() {
        "tee" | "mv" | "chmod" | "touch" | "truncate" => command.operands().collect(),
        "sed" | "perl" if command.has(&["-i", "--in-place"]) => command.operands().collect(),
        "cp" | "ln" | "install" => command.operands().last().into_iter().collect(),
        _ => Vec::new(),
    }
}
