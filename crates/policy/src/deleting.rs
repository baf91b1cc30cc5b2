//! Commands that delete files. They ask, unless nobody would miss the files.

use std::path::{Path, PathBuf};

use globset::Glob;

use crate::danger::{Danger, gravest};
use crate::places::{Places, split_at_wildcard};
use crate::script::Script;
use crate::unwrap::{FIND_ACTIONS, inner_script};
use crate::word::{Command, Word};

const DELETERS: &[&str] = &["rm", "unlink", "shred", "rimraf", "trash"];

pub fn danger(script: &Script, places: &Places<'_>) -> Option<Danger> {
    // In `cd build && rm -r *`, nothing is deleted where the line starts.
    let mut from_first_change = script.each().skip_while(|command| matches!(command.program(), "cd" | "mkdir"));
    let moves_first = script.is_chain
        && script.each().all(|command| {
            command.program() != "cd" || !command.arguments().iter().any(|word| word.text.starts_with('-'))
        })
        && from_first_change.all(|command| !matches!(command.program(), "cd" | "pushd" | "popd" | "env" | "sudo"));
    let deleting = Deleting { script, places: if moves_first { &places.after_all_moves() } else { places } };
    // What `find` has run on its finds is judged by what is found, and so not again by its unknown operand.
    let mut run_on_finds = Vec::new();
    let mut dangers = Vec::new();
    for (at, find) in script.each().enumerate().filter(|(_, command)| command.program() == "find") {
        let mut actions = inner_script(find, None);
        let prints_paths = script.piped.contains(&at) && actions.commands.is_empty() && !find.has(&["-printf", "-ls"]);
        let xargs = script
            .each()
            .nth(at + 1)
            .filter(|next| prints_paths && next.program() == "xargs" && !next.has(&["-a", "-I", "-i"]));
        actions.commands.extend(xargs.into_iter().flat_map(|xargs| inner_script(xargs, None).commands));
        if find.has(&["-delete"]) || actions.each().any(|action| DELETERS.contains(&action.program())) {
            dangers.extend(deleting.by_find(find));
            run_on_finds.extend(actions.commands);
        }
    }
    for command in script.each().filter(|command| DELETERS.contains(&command.program())) {
        let is_fed = run_on_finds.iter().position(|words| words == command.0).map(|at| run_on_finds.swap_remove(at));
        let targets = command.operands().filter(|word| is_fed.is_none() || word.text != "{}");
        dangers.extend(targets.filter_map(|target| deleting.by_name(target)));
    }
    gravest(dangers.into_iter().chain(deleting.by_replacing()))
}

struct Deleting<'a> {
    script: &'a Script,
    places: &'a Places<'a>,
}

impl Deleting<'_> {
    fn by_name(&self, target: &Word) -> Option<Danger> {
        let is_harmless = |paths: Vec<PathBuf>| paths.iter().all(|path| self.is_harmless(path));
        self.forbidden(target).or_else(|| {
            let may_gain_matches = target.wildcard.is_some() && self.moves_files_to(None);
            let asks = may_gain_matches || !self.places.named_by(target, false).is_some_and(is_harmless);
            asks.then(|| Danger::Asks(format!("it deletes {}", target.text)))
        })
    }

    /// The root, the home folder, a folder that holds it, or all that is in one of those.
    fn forbidden(&self, target: &Word) -> Option<Danger> {
        let (fixed, pattern) = split_at_wildcard(target);
        let folder = Word { text: fixed.into(), wildcard: None, ..*target };
        let paths = self.places.named_by(&folder, false).filter(|_| matches!(pattern, "" | "*" | "*/" | ".*"))?;
        let holds_home =
            |path: &&PathBuf| path.parent().is_none() || self.places.home.is_some_and(|home| home.starts_with(path));
        let path = paths.iter().find(holds_home)?;
        Some(Danger::Forbidden(format!("it would delete {}, which is never allowed", path.display())))
    }

    /// What is not there yet can only be the line's own making, unless the line moves or links something there.
    fn is_harmless(&self, path: &Path) -> bool {
        let disk = self.places.disk;
        (!disk.exists(path) || disk.is_disposable(path)) && !self.moves_files_to(Some(path))
    }

    fn moves_files_to(&self, path: Option<&Path>) -> bool {
        let overlaps = |target: &PathBuf| path.is_none_or(|path| path.starts_with(target) || target.starts_with(path));
        self.script.each().any(|command| {
            let mover = if command.program() == "git" { command.git_subcommand() } else { command };
            let brings_work = |word| {
                let paths = self.places.named_by(word, false);
                paths.is_none_or(|paths| {
                    paths.iter().any(|path| self.places.disk.exists(path) && !self.places.disk.is_disposable(path))
                })
            };
            let operands: Vec<_> = mover.operands().collect();
            let (Some((target, sources)), "mv" | "ln") = (operands.split_last(), mover.program()) else { return false };
            mover.has(&["-t", "--target-directory"])
                || (sources.iter().any(|source| brings_work(source))
                    && self.places.named_by(target, true).is_none_or(|targets| targets.iter().any(overlaps)))
        })
    }

    /// Undo does not cover ignored files, so to write over one, or to move it to a temp folder, is to delete it.
    fn by_replacing(&self) -> Option<Danger> {
        let mut targets: Vec<_> = self.script.emptied.iter().collect();
        for command in self.script.each() {
            let operands: Vec<_> = command.operands().collect();
            let is_temp = |word| {
                self.paths(word).iter().any(|path| {
                    self.places.disk.is_disposable(&path.join("moved"))
                        && !self.places.disk.is_ignored(path)
                        && !path.starts_with(self.places.start)
                })
            };
            match (command.program(), operands.split_last()) {
                ("cp" | "mv", _) if command.has(&["-n", "--no-clobber"]) => {}
                ("mv", Some((last, _))) if is_temp(last) => targets.extend(operands),
                ("cp" | "mv", Some((last, _)))
                    if self.paths(last).iter().all(|path| self.places.disk.children(path).is_empty()) =>
                {
                    targets.push(last)
                }
                ("tee", _) if command.has(&["-a", "--append"]) => {}
                ("tee" | "truncate", _) => targets.extend(operands),
                _ => {}
            }
        }
        let disk = self.places.disk;
        let is_lost = |path: &PathBuf| disk.exists(path) && disk.is_ignored(path) && !disk.is_disposable(path);
        let target = targets.into_iter().find(|target| self.paths(target).iter().any(is_lost))?;
        Some(Danger::Asks(format!("it does away with {}, which is ignored and so cannot be undone", target.text)))
    }

    fn paths(&self, word: &Word) -> Vec<PathBuf> {
        self.places.named_by(word, true).unwrap_or_default()
    }

    fn by_find(&self, find: Command<'_>) -> Option<Danger> {
        let (starts, tests) = find
            .arguments()
            .split_at(find.arguments().iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
        let here = [Word { text: ".".into(), ..Word::default() }];
        let starts = if starts.is_empty() { &here } else { starts };
        // Only a name that every deleted file must have narrows the search.
        let negates_name = |pair: &[Word]| {
            matches!(&*pair[0].text, "!" | "-not") && matches!(&*pair[1].text, "-name" | "(" | "!" | "-not")
        };
        let has_choices = find.has(&["-o", "-or", ",", "-L", "-H", "-follow"]) || tests.windows(2).any(negates_name);
        let before_action = tests
            .split(|word| {
                matches!(&*word.text, "-delete" | "-print" | "-print0") || FIND_ACTIONS.contains(&&*word.text)
            })
            .next()?;
        let name = before_action.windows(2).find(|pair| pair[0].text == "-name" && !pair[1].expands && !has_choices);
        let Some(name) = name.and_then(|pair| Glob::new(&pair[1].text).ok()).map(|glob| glob.compile_matcher()) else {
            let is_narrowed =
                before_action.iter().any(|word| !matches!(&*word.text, "-type" | "-mindepth" | "f" | "1"));
            return gravest(starts.iter().filter_map(|start| self.by_name(start))).map(|danger| match danger {
                Danger::Forbidden(_) if is_narrowed => Danger::Asks("it deletes the files that it finds".into()),
                danger => danger,
            });
        };
        let all_harmless = || {
            let mut unvisited =
                starts.iter().map(|start| self.places.named_by(start, false)).collect::<Option<Vec<_>>>()?.concat();
            while let Some(path) = unvisited.pop() {
                if path.file_name().is_some_and(|file| name.is_match(file)) {
                    self.is_harmless(&path).then_some(())?;
                } else {
                    unvisited.extend(self.places.children(&path)?);
                }
            }
            Some(())
        };
        all_harmless().is_none().then(|| Danger::Asks("it deletes the files that it finds".into()))
    }
}
