//! The commands that run without a question: those that only read, and each ecosystem's builds and checks.

use std::path::Path;

use crate::Rules;
use crate::script::{PLAIN_VARIABLES, Script};
use crate::unwrap::{FIND_ACTIONS, inner_script, is_runner};
use crate::word::Command;

/// Wrappers that add nothing to what their command does, if they have none of these options.
const PLAIN_WRAPPERS: &[(&str, &[&str])] = &[
    ("timeout", &[]),
    ("nice", &[]),
    ("time", &["-o", "--output"]),
    ("command", &[]),
    ("xargs", &["--process-slot-var"]),
];

/// In rising order of what a command can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Reads,
    /// Changes nothing, but is meant to come between other calls.
    Waits,
    /// A rule of the user's allows it.
    Allowed,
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
    ("find", &["-delete", "-fls", "-fprint", "-fprint0", "-fprintf"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--output", "--compress-program"]),
    ("tree", &["-o", "-R"]),
    ("file", &["-C", "--compile"]),
    ("printf", &["-v"]),
    ("date", &["-s", "--set"]),
    ("test", &["-v"]),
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
    "dotnet format --verify-no-changes",
    "npm|pnpm|yarn|bun test",
    "npm|pnpm|yarn|bun run build|test|lint|check|typecheck|type-check",
    "pnpm|yarn build|lint|typecheck",
    "npx tsc|eslint|jest|vitest",
    "tsc|eslint|jest|vitest",
    "node --test",
    "deno test|check|lint",
    "pytest|mypy|pyright|flake8|pylint|tox",
    "ruff check",
    "black|prettier --check",
    "shellcheck",
    "python|python3 -m pytest|unittest|mypy",
    "python|python3 -m ruff check",
    "uv|poetry run pytest|mypy",
    "uv|poetry run ruff check",
    "gopls serve",
    "clangd --background-index=false",
    "pyright-langserver|basedpyright-langserver|typescript-language-server --stdio",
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
const BEYOND_BUILDING: &[&str] = &["install", "deploy", "publish", "release", "clean", "--fix", "--write"];
/// Options with which a build tool runs a program of the caller's choice.
const RUNS_ANOTHER: &[&str] =
    &["--config", "-exec", "-toolexec", "-vettool", "--eval", "--script-shell", "--init-script"];

pub struct Lists<'a> {
    pub rules: &'a Rules,
    pub home: Option<&'a Path>,
}

impl Lists<'_> {
    /// The caller has checked that the script's nesting is bounded.
    pub fn listing(&self, script: &Script) -> Listing {
        let each = script.each().map(|command| self.listing_of(command));
        if script.opaque { Listing::Unlisted } else { each.max().unwrap_or(Listing::Reads) }
    }

    pub fn listing_of(&self, command: Command<'_>) -> Listing {
        let Some(name) = command.0.first().filter(|name| !name.expands && name.wildcard.is_none()) else {
            return Listing::Unlisted;
        };
        // An expansion could turn out to be any option.
        let is_written_out =
            command.arguments().iter().all(|word| !word.expands && (word.text == "{}" || !word.text.contains('{')));
        let inner = || self.listing(&inner_script(command, self.home));
        let lacks_options = |table: &[(&str, &[&str])]| {
            table.iter().any(|(program, options)| *program == name.text && !command.has(options))
        };
        let built_in = match &*name.text {
            _ if self.rules.disallows(command) => return Listing::Unlisted,
            "sleep" => Listing::Waits,
            name if READERS.contains(&name) => Listing::Reads,
            _ if !is_written_out => Listing::Unlisted,
            "sh" | "bash" if matches!(command.arguments(), [option, _] if option.text == "-c") => inner(),
            "env" if sets_plain_variables(command) => inner(),
            _ if lacks_options(PLAIN_WRAPPERS) => inner(),
            "find" if lacks_options(READERS_UNLESS) && command.has(FIND_ACTIONS) => inner(),
            "git" if git_reads(command) => Listing::Reads,
            "sed" if sed_prints_lines(command) => Listing::Reads,
            "uniq" if command.operands().count() <= 1 => Listing::Reads,
            _ if lacks_options(READERS_UNLESS) => Listing::Reads,
            _ if builds(command) => Listing::Builds,
            _ => Listing::Unlisted,
        };
        if built_in <= Listing::Allowed || self.rules.allow.is_empty() {
            return built_in;
        }
        let wrapped = inner_script(command, self.home);
        let is_allowed = match self.rules.allowing(command) {
            // To allow `xargs` or `find` is not to allow whatever they run.
            Some(rule) => {
                is_runner(command)
                    || (!wrapped.opaque
                        && wrapped.each().all(|inner| {
                            rule.iter().any(|word| word == inner.program())
                                || self.listing_of(inner) < Listing::Unlisted
                        }))
            }
            None => is_runner(command) && wrapped.each().all(|inner| self.rules.allowing(inner).is_some()),
        };
        if is_allowed { Listing::Allowed } else { built_in }
    }
}

fn sets_plain_variables(env: Command<'_>) -> bool {
    let mut leading = env.arguments().iter().take_while(|word| word.text.starts_with('-') || word.text.contains('='));
    leading.all(|word| word.text.split_once('=').is_some_and(|(name, _)| PLAIN_VARIABLES.contains(&name)))
        && env.operands().any(|word| !word.text.contains('='))
}

fn builds(command: Command<'_>) -> bool {
    let starts_with = |pattern: &&str| {
        let mut words = command.0.iter();
        pattern.split(' ').all(|choices| words.next().is_some_and(|word| choices.split('|').any(|c| c == word.text)))
    };
    let mut names = command.arguments().iter().filter_map(|word| word.text.split('=').next());
    BUILDS.iter().any(starts_with) && !names.any(|name| BEYOND_BUILDING.contains(&name) || RUNS_ANOTHER.contains(&name))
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
