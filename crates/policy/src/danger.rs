//! Commands that delete, publish, force-push or discard work. No sandbox makes these safe.

use std::path::{Path, PathBuf};

use crate::Disk;
use crate::script::{Command, Word};

/// A line with more `cd`s than this has too many folders that it could be in.
const MAX_FOLDERS: usize = 64;

/// Programs, and the subcommands with which they publish or destroy something beyond this machine.
const REMOTE_EFFECTS: &[(&[&str], &[&str])] = &[
    (&["npm", "pnpm", "yarn", "bun"], &["publish", "unpublish", "deprecate"]),
    (&["cargo"], &["publish", "yank"]),
    (&["twine"], &["upload"]),
    (&["poetry", "uv", "flit", "hatch", "pdm", "gradle", "gradlew"], &["publish"]),
    (&["gem", "docker", "podman", "nuget", "dotnet", "helm"], &["push"]),
    (&["mvn", "mvnw"], &["deploy"]),
    (&["gh"], &["create", "merge", "delete", "upload"]),
    (&["kubectl"], &["delete"]),
    (&["terraform", "tofu", "pulumi"], &["apply", "destroy", "up"]),
];

#[derive(Debug, PartialEq)]
pub enum Danger {
    /// Refused in every mode.
    Forbidden(String),
    Asks(String),
}

pub struct Judge<'a> {
    disk: &'a dyn Disk,
    home: Option<&'a Path>,
    commands: &'a [Vec<Word>],
    /// Every folder that the line may be in at some point. `None` if that cannot be told.
    folders: Option<Vec<PathBuf>>,
}

impl<'a> Judge<'a> {
    pub fn new(commands: &'a [Vec<Word>], folder: &Path, home: Option<&'a Path>, disk: &'a dyn Disk) -> Self {
        let mut moves = commands.iter().map(|words| Command(words)).filter(|c| matches!(c.program(), "cd" | "pushd"));
        let folders = moves.try_fold(vec![folder.to_owned()], |mut folders, cd| {
            let target = match cd.operands().next() {
                Some(word) if word.expands || word.wildcard.is_some() => return None,
                Some(word) => Path::new(&word.text),
                None => home.filter(|_| cd.arguments().is_empty())?,
            };
            folders.extend(folders.clone().iter().map(|folder| folder.join(target)));
            (folders.len() <= MAX_FOLDERS).then_some(folders)
        });
        Self { disk, home, commands, folders }
    }

    /// The gravest danger in the line.
    pub fn danger(&self) -> Option<Danger> {
        let dangers = self.commands.iter().filter_map(|words| self.danger_of(Command(words)));
        dangers.min_by_key(|danger| matches!(danger, Danger::Asks(_)))
    }

    fn danger_of(&self, command: Command<'_>) -> Option<Danger> {
        let asks = |what: &str| Some(Danger::Asks(what.to_owned()));
        match command.program() {
            "rm" | "unlink" | "shred" => {
                let dangers = command.operands().filter_map(|target| self.deleting(target));
                dangers.min_by_key(|danger| matches!(danger, Danger::Asks(_)))
            }
            "find" if command.has(&["-delete"]) => asks("it deletes the files that it finds"),
            "rsync" if command.arguments().iter().any(|word| word.text.starts_with("--del")) => {
                asks("it deletes files")
            }
            "git" => git_danger(command.git_subcommand()).and_then(asks),
            "dd" if command.arguments().iter().any(|w| w.text.starts_with("of=/dev/") && w.text != "of=/dev/null") => {
                asks("it overwrites a device")
            }
            program if program.starts_with("mkfs") => asks("it erases a device"),
            program => {
                let (_, verbs) = REMOTE_EFFECTS.iter().find(|(programs, _)| programs.contains(&program))?;
                let operands = command.operands().take(2).map(|word| &*word.text);
                // `cargo test publish` runs a test of that name.
                let verb = operands.take_while(|word| *word != "test").find(|word| verbs.contains(word))?;
                let is_rehearsal = command.arguments().iter().any(|word| word.text == "--dry-run");
                (!is_rehearsal)
                    .then(|| Danger::Asks(format!("`{program} {verb}` publishes or deletes beyond this machine")))
            }
        }
    }

    fn deleting(&self, target: &Word) -> Option<Danger> {
        let asks = || Danger::Asks(format!("it deletes {}", target.text));
        // A wildcard is judged by the folder that it stands in.
        let (fixed, pattern) = match target.wildcard {
            Some(at) => target.text.split_at(target.text[..at].rfind('/').map_or(0, |slash| slash + 1)),
            None => (&*target.text, ""),
        };
        let paths: Vec<_> = match &self.folders {
            _ if target.expands || pattern.contains("..") => return Some(asks()),
            _ if fixed.starts_with('/') => vec![self.disk.resolve(Path::new(fixed))],
            Some(folders) => folders.iter().map(|folder| self.disk.resolve(&folder.join(fixed))).collect(),
            None => return Some(asks()),
        };
        let holds_home =
            |path: &&PathBuf| path.parent().is_none() || self.home.is_some_and(|home| home.starts_with(path));
        if let Some(path) = paths.iter().find(holds_home).filter(|_| matches!(pattern, "" | "*")) {
            return Some(Danger::Forbidden(format!("it would delete {}, which is never allowed", path.display())));
        }
        // What is not there yet can only be the line's own making, unless the line moves or links something there.
        let moves = self.commands.iter().any(|words| matches!(Command(words).program(), "mv" | "ln" | "git"));
        let harmless = |path: &PathBuf| if self.disk.exists(path) { self.disk.is_disposable(path) } else { !moves };
        (!paths.iter().all(harmless)).then(asks)
    }
}

fn git_danger(git: Command<'_>) -> Option<&'static str> {
    const DISCARDS: &str = "it discards uncommitted changes";
    let first_operand = git.operands().next().map_or("", |word| &word.text);
    let names_paths = || git.has(&["--"]) || git.operands().any(|word| word.text == "." || word.wildcard.is_some());
    match git.program() {
        "push" if git.has(&["--dry-run", "-n"]) => None,
        "push" => Some("it publishes commits, and can overwrite or delete a remote's"),
        "reset" if git.has(&["--hard", "--merge"]) => Some(DISCARDS),
        "restore" if !git.has(&["--staged", "-S"]) || git.has(&["--worktree", "-W"]) => Some(DISCARDS),
        "checkout" if git.has(&["-f", "--force"]) || names_paths() => Some(DISCARDS),
        "switch" if git.has(&["-f", "--force", "--discard-changes"]) => Some(DISCARDS),
        "rm" if git.has(&["-f", "--force"]) && !git.has(&["--cached"]) => Some(DISCARDS),
        "clean" if !git.has(&["-n", "--dry-run"]) => Some("it deletes untracked files"),
        "stash" if matches!(first_operand, "drop" | "clear") => Some("it deletes stashed work"),
        "branch" if git.has(&["-D"]) || (git.has(&["-d", "--delete"]) && git.has(&["-f", "--force"])) => {
            Some("it deletes a branch that may not be merged")
        }
        "worktree" if first_operand == "remove" && git.has(&["-f", "--force"]) => Some(DISCARDS),
        "reflog" if matches!(first_operand, "expire" | "delete") => Some("it deletes the way back to earlier commits"),
        "filter-branch" | "filter-repo" => Some("it rewrites the repository's history"),
        _ => None,
    }
}
