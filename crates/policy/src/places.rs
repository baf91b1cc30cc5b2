//! The files that a word of a command names.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use crate::Disk;
use crate::script::Script;
use crate::word::Word;

/// A line with more `cd`s than this has too many folders that it could be in.
const MAX_FOLDERS: usize = 64;
/// How many paths are looked at for one line, before the rest count as unknown.
const MAX_ENTRIES: usize = 200_000;

pub struct Places<'a> {
    pub disk: &'a dyn Disk,
    pub home: Option<&'a Path>,
    /// Where the line starts.
    pub start: &'a Path,
    /// Every folder that the line may be in at some point. `None` if that cannot be told.
    folders: Option<Vec<PathBuf>>,
    entries_seen: Cell<usize>,
}

impl<'a> Places<'a> {
    pub fn new(script: &Script, start: &'a Path, home: Option<&'a Path>, disk: &'a dyn Disk) -> Self {
        let mut moves = script.each().filter(|command| match command.program() {
            "env" | "sudo" => command.has(&["-C", "-D", "--chdir"]),
            program => matches!(program, "cd" | "pushd"),
        });
        let folders = moves.try_fold(vec![start.to_owned()], |mut folders, cd| {
            let target = match cd.operands().next() {
                Some(word) if word.expands || word.wildcard.is_some() => return None,
                Some(word) => Path::new(&word.text),
                // `cd -` leads back to a folder that is known.
                None if !cd.arguments().is_empty() => return Some(folders),
                None => home?,
            };
            folders.extend(folders.clone().iter().map(|folder| folder.join(target)));
            (folders.len() <= MAX_FOLDERS).then_some(folders)
        });
        Self { disk, home, start, folders, entries_seen: Cell::new(0) }
    }

    /// For commands that run only once every `cd` has succeeded.
    pub fn after_all_moves(&self) -> Self {
        let folders = self.folders.as_ref().map(|folders| Vec::from_iter(folders.last().cloned()));
        Self { folders, entries_seen: self.entries_seen.clone(), ..*self }
    }

    /// Every path that `word` may name, with wildcards filled in. `None` if that cannot be told.
    pub fn named_by(&self, word: &Word, follow: bool) -> Option<Vec<PathBuf>> {
        self.entries_seen.update(|seen| seen + 1);
        if word.expands || self.entries_seen.get() > MAX_ENTRIES {
            return None;
        }
        let (fixed, pattern) = split_at_wildcard(word);
        let mut paths = match &self.folders {
            _ if fixed.starts_with('/') => vec![PathBuf::from(fixed)],
            folders => folders.as_ref()?.iter().map(|folder| folder.join(fixed)).collect(),
        };
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            let glob = GlobBuilder::new(part).build().ok().filter(|_| !part.contains(".."))?.compile_matcher();
            let shows_hidden = part.starts_with(['.', '{']);
            let fits = |path: &PathBuf| {
                path.file_name()
                    .is_some_and(|name| glob.is_match(name) && (shows_hidden || name.as_encoded_bytes()[0] != b'.'))
            };
            let children = paths.iter().map(|folder| self.children(&self.disk.resolve(folder, true)));
            paths = children.collect::<Option<Vec<_>>>()?.into_iter().flatten().filter(fits).collect();
        }
        let follow = follow || word.text.ends_with('/');
        Some(paths.iter().map(|path| self.disk.resolve(path, follow)).collect())
    }

    /// `None` once the line has cost too much.
    pub fn children(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        let children = (self.entries_seen.get() < MAX_ENTRIES).then(|| self.disk.children(folder))?;
        self.entries_seen.update(|seen| seen + children.len());
        Some(children)
    }
}

/// The folder that is written out, and the rest.
pub fn split_at_wildcard(word: &Word) -> (&str, &str) {
    match word.wildcard {
        Some(at) => word.text.split_at(word.text[..at].rfind('/').map_or(0, |slash| slash + 1)),
        None => (&word.text, ""),
    }
}
