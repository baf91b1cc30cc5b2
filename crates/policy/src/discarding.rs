//! Git commands that discard work or publish it.

use crate::places::Places;
use crate::word::Command;

const NAMED_FILES: usize = 8;

/// Why `git` asks, with the files that would be lost.
pub fn danger(git: Command<'_>, places: &Places<'_>) -> Option<String> {
    let command = git.git_subcommand();
    let verb = command.verbs(1).pop().unwrap_or_default();
    let is_forced = command.has(&["-f", "--force"]);
    let names_files = || {
        let names_file =
            |word| places.named_by(word, false).is_some_and(|paths| paths.iter().any(|path| places.disk.exists(path)));
        command.has(&["--", "--pathspec-from-file"])
            || (!command.has(&["-b", "-B"])
                && command
                    .operands()
                    .any(|word| word.wildcard.is_some() || word.text.contains('*') || names_file(word)))
    };
    let losing = |what: &str, untracked| {
        let options = &git.arguments()[..git.arguments().len() - command.0.len()];
        let moved = options.windows(2).find(|pair| pair[0].text == "-C").map(|pair| places.start.join(&pair[1].text));
        let mut files = places.disk.uncommitted(moved.as_deref().unwrap_or(places.start), untracked);
        let named_paths: Vec<_> = command
            .operands()
            .filter_map(|word| places.named_by(word, false))
            .flatten()
            .filter(|path| places.disk.exists(path))
            .collect();
        if moved.is_none()
            && !named_paths.is_empty()
            && named_paths.iter().all(|path| places.disk.children(path).is_empty())
        {
            files.retain(|file| named_paths.iter().any(|path| path.ends_with(file)));
        }
        let (named, others) = files.split_at(files.len().min(NAMED_FILES));
        match (named, others.len()) {
            ([], _) => what.to_owned(),
            (_, 0) => format!("{what}; there are some in: {}", named.join(", ")),
            (_, more) => format!("{what}; there are some in: {} and {more} more", named.join(", ")),
        }
    };
    let discards = || Some(losing("it discards uncommitted changes", false));
    let says = |what: &str| Some(what.to_owned());
    match command.program() {
        "push" if command.has(&["--dry-run", "-n"]) => None,
        "push" | "send-email" => says("it publishes commits, and can overwrite or delete a remote's"),
        "subtree" if verb == "push" => says("it publishes commits"),
        "reset" if command.has(&["--hard", "--merge"]) => discards(),
        "restore" if !command.has(&["--staged", "-S"]) || command.has(&["--worktree", "-W"]) => discards(),
        "checkout" if is_forced || names_files() => discards(),
        "checkout-index" if is_forced => discards(),
        "read-tree" if command.has(&["--reset"]) && command.has(&["-u"]) => discards(),
        "switch" if is_forced || command.has(&["--discard-changes"]) => discards(),
        "rm" if is_forced && !command.has(&["--cached"]) => discards(),
        "worktree" | "submodule" if is_forced && matches!(verb, "remove" | "deinit") => {
            says("it discards uncommitted changes")
        }
        "clean" if !command.has(&["-n", "--dry-run"]) => Some(losing("it deletes untracked files", true)),
        "stash" if matches!(verb, "drop" | "clear") => says("it deletes stashed work"),
        "branch" if command.has(&["-D"]) || (command.has(&["-d", "--delete"]) && is_forced) => {
            says("it deletes a branch that may not be merged")
        }
        "branch" if is_forced => says("it moves a branch off commits that may not be merged"),
        "update-ref" if command.has(&["-d"]) => says("it deletes a branch that may not be merged"),
        "reflog" if matches!(verb, "expire" | "delete") => says("it deletes the way back to earlier commits"),
        "gc" if command.has(&["--prune"]) => says("it deletes the way back to earlier commits"),
        "prune" => says("it deletes the way back to earlier commits"),
        "filter-branch" | "filter-repo" => says("it rewrites the repository's history"),
        _ => None,
    }
}
