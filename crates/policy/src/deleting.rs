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
    let deleting = Deleting { script, places };
    // A deleter that `find` runs is judged by what is found, and so is not judged again by its unknown operand.
    let mut run_by_find: Vec<_> = script
        .each()
        .filter(|command| command.program() == "find")
        .flat_map(|find| inner_script(find, None).commands)
        .collect();
    gravest(script.each().filter_map(|command| match command.program() {
        "find" => deleting.by_find(command),
        program if DELETERS.contains(&program) => {
            let is_fed = run_by_find.iter().position(|words| words == command.0).map(|at| run_by_find.swap_remove(at));
            let targets = command.operands().filter(|word| is_fed.is_none() || word.text != "{}");
            gravest(targets.filter_map(|target| deleting.by_name(target)))
        }
        _ => None,
    }))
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

    fn by_find(&self, find: Command<'_>) -> Option<Danger> {
        let runs_deleter = inner_script(find, None).each().any(|action| DELETERS.contains(&action.program()));
        if !runs_deleter && !find.has(&["-delete"]) {
            return None;
        }
        let (starts, tests) = find
            .arguments()
            .split_at(find.arguments().iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
        let here = [Word { text: ".".into(), ..Word::default() }];
        let starts = if starts.is_empty() { &here } else { starts };
        // Only a name that every deleted file must have narrows the search.
        let has_choices = find.has(&["-o", "-or", "!", "-not", ",", "-L", "-H", "-follow"]);
        let before_action = tests.split(|word| word.text == "-delete" || FIND_ACTIONS.contains(&&*word.text)).next()?;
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
