//! The commands that run without a question: those that only read, and each ecosystem's builds and checks.

use crate::script::{Command, Script};
use crate::unwrap::wrapped;

/// In rising order of what a command can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Reads,
    /// Changes nothing, but is meant to come between other calls.
    Waits,
    /// Runs the project's own code.
    Builds,
    Unlisted,
}

const READERS: &[&str] = &[
    "basename",
    "cat",
    "cd",
    "cmp",
    "column",
    "comm",
    "cut",
    "df",
    "diff",
    "dirname",
    "du",
    "echo",
    "egrep",
    "false",
    "fgrep",
    "grep",
    "head",
    "id",
    "jq",
    "ls",
    "md5sum",
    "nl",
    "nproc",
    "od",
    "paste",
    "pwd",
    "readlink",
    "realpath",
    "rev",
    "seq",
    "sha1sum",
    "sha256sum",
    "stat",
    "tac",
    "tail",
    "tr",
    "true",
    "type",
    "uname",
    "wc",
    "which",
    "whoami",
];

/// Readers, unless given one of these options.
const READERS_UNLESS: &[(&str, &[&str])] = &[
    ("find", &["-delete", "-exec", "-execdir", "-ok", "-okdir", "-fls", "-fprint", "-fprint0", "-fprintf"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--output", "--compress-program"]),
    ("tree", &["-o", "-R"]),
    ("file", &["-C", "--compile"]),
    ("printf", &["-v"]),
];

const GIT_READERS: &[&str] = &[
    "blame",
    "cat-file",
    "check-ignore",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
];

/// Each is a program, then the words that may follow it, separated by `|`. Further arguments are free.
const BUILDS: &[&str] = &[
    "cargo build|check|test|clippy|bench|doc|tree|metadata|nextest",
    "cargo fmt --check",
    "go build|test|vet|list",
    "golangci-lint run",
    "dotnet build|test",
    "npm|pnpm|yarn|bun test",
    "npm|pnpm|yarn|bun run build|test|lint|check|typecheck|type-check",
    "pnpm|yarn build|lint|typecheck",
    "npx tsc|eslint|jest|vitest",
    "tsc|eslint|jest|vitest",
    "node --test",
    "deno test|check|lint",
    "pytest|mypy|pyright|flake8|pylint|tox",
    "ruff check",
    "python|python3 -m pytest|unittest|mypy",
    "uv|poetry run pytest|mypy",
    "mvn|./mvnw compile|test|verify|package",
    "gradle|./gradlew build|test|check|assemble",
    "make build|test|check|lint|all",
    "cmake --build",
    "ctest",
    "swift build|test",
    "bundle exec rspec|rubocop",
    "rake|mix|composer test",
    "rspec|rubocop|phpunit|vendor/bin/phpunit",
];

/// Goals that a build tool takes after a listed one, and that do more than build.
const BEYOND_BUILDING: &[&str] = &["install", "deploy", "publish", "release", "clean", "--fix"];

pub fn listing(script: &Script) -> Listing {
    let each = script.commands.iter().map(|words| listing_of(Command(words)));
    if script.opaque { Listing::Unlisted } else { each.max().unwrap_or(Listing::Reads) }
}

fn listing_of(command: Command<'_>) -> Listing {
    let Some(name) = command.0.first().filter(|name| !name.expands && name.wildcard.is_none()) else {
        return Listing::Unlisted;
    };
    // An expansion could turn out to be any option.
    let is_written_out = command.arguments().iter().all(|word| !word.expands && !word.text.contains('{'));
    let reads = match &*name.text {
        "sleep" => return Listing::Waits,
        "timeout" if is_written_out => {
            return wrapped(command).filter(|inner| inner.program() != "timeout").map_or(Listing::Unlisted, listing_of);
        }
        name if READERS.contains(&name) => true,
        _ if !is_written_out => return Listing::Unlisted,
        "git" => git_reads(command),
        "sed" => sed_prints_lines(command),
        "uniq" => command.operands().count() <= 1,
        name => READERS_UNLESS.iter().any(|(reader, writing)| *reader == name && !command.has(writing)),
    };
    match reads {
        true => Listing::Reads,
        false if builds(command) => Listing::Builds,
        false => Listing::Unlisted,
    }
}

fn builds(command: Command<'_>) -> bool {
    let starts_with = |pattern: &&str| {
        let mut words = command.0.iter();
        pattern.split(' ').all(|choices| words.next().is_some_and(|word| choices.split('|').any(|c| c == word.text)))
    };
    BUILDS.iter().any(starts_with) && !command.arguments().iter().any(|word| BEYOND_BUILDING.contains(&&*word.text))
}

fn git_reads(git: Command<'_>) -> bool {
    let subcommand = git.git_subcommand();
    let before = &git.arguments()[..git.arguments().len() - subcommand.0.len()];
    let only = |allowed: &[&str]| subcommand.arguments().iter().all(|word| allowed.contains(&&*word.text));
    let plain_options =
        before.iter().all(|word| !word.text.starts_with('-') || matches!(&*word.text, "--no-pager" | "-C"));
    plain_options
        && match subcommand.program() {
            "branch" => only(&["-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"]),
            "remote" => only(&["-v"]),
            "tag" => only(&["-l", "--list"]),
            "stash" => !subcommand.arguments().is_empty() && only(&["list"]),
            name => {
                GIT_READERS.contains(&name)
                    && !subcommand.has(&["--output", "--ext-diff", "--open-files-in-pager", "-O"])
            }
        }
}

/// Only `sed -n 10,20p FILE...`: a sed script can write files and run commands.
fn sed_prints_lines(sed: Command<'_>) -> bool {
    let [quiet, script, files @ ..] = sed.arguments() else { return false };
    let is_range =
        script.text.strip_suffix('p').is_some_and(|range| range.bytes().all(|b| b"0123456789,$".contains(&b)));
    quiet.text == "-n" && is_range && files.iter().all(|file| !file.text.starts_with('-'))
}
