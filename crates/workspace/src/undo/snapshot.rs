//! The workspace at one moment: each file's stamp, and where its content can be had.
//!
//! Little is copied. A file with the stamp that it had in the last snapshot is in the archive already, and in a large
//! tree a file with the stamp that git's index gives it is in git.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use lathe_store::{Archive, BlobId};
use serde::{Deserialize, Serialize};

use super::{Kind, MAX_COPIED_BYTES, MAX_FILE_BYTES, Move, State, UndoError, as_bytes, as_path, contents};
use crate::git::{self, ObjectId, Repository};
use crate::versions::Stamp;

/// Up to this many files and bytes, all are copied, so that they come back even if a command destroys `.git`.
const SMALL_TREE: (usize, u64) = (3000, 16 << 20);

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub taken_at: i64,
    /// Each with whether it tracks a `.gitattributes`.
    pub repositories: Vec<(Repository, bool)>,
    /// By absolute path, with entries in order of their names.
    pub folders: HashMap<Vec<u8>, Vec<Entry>>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    pub stamp: Stamp,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Nowhere,
    Archive(BlobId),
    Git { repository: u32, blob: ObjectId },
}

pub enum Lookup<'a> {
    Found(&'a Entry),
    Absent,
    OutOfScope,
}

impl Entry {
    pub fn find<'a>(entries: &'a [Self], name: &[u8]) -> Option<&'a Self> {
        entries.binary_search_by(|entry| entry.name[..].cmp(name)).ok().map(|at| &entries[at])
    }

    pub fn state(&self) -> State {
        let content = if let Source::Archive(id) = self.source { Some(id) } else { None };
        State {
            kind: self.kind,
            mode: self.mode,
            size: if self.kind.has_content() { self.stamp.size } else { 0 },
            content,
        }
    }
}

impl Snapshot {
    pub fn load(file: &Path) -> Option<Self> {
        postcard::from_bytes(&fs::read(file).ok()?).ok()
    }

    pub fn lookup(&self, path: &Path) -> Lookup<'_> {
        for (depth, step) in path.ancestors().enumerate() {
            let Some((entries, name)) =
                step.parent().and_then(|folder| self.folders.get(as_bytes(folder))).zip(step.file_name())
            else {
                continue;
            };
            return match Entry::find(entries, name.as_encoded_bytes()) {
                Some(entry) if entry.kind == Kind::Other => Lookup::OutOfScope,
                Some(entry) if depth == 0 => Lookup::Found(entry),
                Some(entry) if entry.kind == Kind::Folder => Lookup::OutOfScope,
                _ => Lookup::Absent,
            };
        }
        Lookup::OutOfScope
    }

    pub fn entries(&self) -> impl Iterator<Item = (PathBuf, &Entry)> {
        self.folders.iter().flat_map(|(folder, entries)| {
            entries.iter().map(|entry| (as_path(folder).join(as_path(&entry.name)), entry))
        })
    }

    /// What is ignored or could not be saved, with its inode.
    pub fn uncovered(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        self.folders.iter().flat_map(|(folder, entries)| {
            let uncovered =
                entries.iter().filter(|entry| entry.kind != Kind::Folder && entry.source == Source::Nowhere);
            uncovered.map(|entry| (as_path(folder).join(as_path(&entry.name)), entry.stamp.inode))
        })
    }

    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.folders.values().flatten().filter_map(|entry| entry.state().content)
    }

    /// Finds or saves each file's content. False if `last` says all that this one does.
    pub fn save_contents(
        &mut self,
        last: &Self,
        archive: &mut Archive,
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<bool, UndoError> {
        let files = || self.folders.values().flatten().filter(|entry| entry.kind.has_content());
        let is_small =
            files().count() <= SMALL_TREE.0 && files().map(|entry| entry.stamp.size).sum::<u64>() <= SMALL_TREE.1;
        let converts: Vec<_> = self
            .repositories
            .iter()
            .map(|(repository, has_attributes)| !is_small && (*has_attributes || repository.may_convert()))
            .collect();
        let (mut wanting, mut doubted) = (Vec::new(), Vec::from_iter(converts.iter().map(|_| Vec::new())));
        let (mut room, mut is_new) =
            (MAX_COPIED_BYTES, self.folders.len() != last.folders.len() || self.repositories != last.repositories);
        for (folder, entries) in &mut self.folders {
            let earlier = last.folders.get(folder).map_or(&[][..], Vec::as_slice);
            is_new |= earlier.len() != entries.len();
            for entry in entries {
                let same =
                    Entry::find(earlier, &entry.name).filter(|same| (same.kind, same.mode) == (entry.kind, entry.mode));
                let known = same
                    .filter(|same| same.stamp == entry.stamp && same.stamp.was_settled(last.taken_at))
                    .map(|same| same.source);
                match (known, entry.source) {
                    _ if !entry.kind.has_content() => is_new |= same.is_none(),
                    (Some(Source::Archive(id)), _) => {
                        (entry.source, room) = (Source::Archive(id), room.saturating_sub(entry.stamp.size))
                    }
                    (Some(Source::Git { blob: checked, .. }), Source::Git { blob, .. })
                        if checked == blob && !is_small => {}
                    (_, Source::Git { repository, .. }) if !is_small && entry.stamp.size <= MAX_FILE_BYTES => {
                        is_new = true;
                        doubted[repository as usize].extend(converts[repository as usize].then_some((folder, entry)));
                    }
                    _ => wanting.push((folder, entry)),
                }
            }
        }
        // Line ends and filters make a file differ from its blob, and change its size in doing so.
        for ((repository, _), doubted) in
            self.repositories.iter().zip(doubted).filter(|(_, doubted)| !doubted.is_empty())
        {
            let blobs = doubted
                .iter()
                .filter_map(|(_, entry)| if let Source::Git { blob, .. } = entry.source { Some(blob) } else { None });
            let mut sizes = Vec::new();
            let _ = git::read_objects(&repository.git_folder, blobs, false, |found| {
                sizes.push(found.map(|(size, _)| size))
            });
            let differing = doubted
                .into_iter()
                .enumerate()
                .filter(|(nth, (_, entry))| sizes.get(*nth) != Some(&Some(entry.stamp.size)));
            wanting.extend(differing.map(|(_, file)| file));
        }
        let path = |(folder, entry): &(&Vec<u8>, &mut Entry)| as_path(folder).join(as_path(&entry.name));
        let files: Vec<(PathBuf, u64)> = wanting.iter().map(|file| (path(file), file.1.stamp.size)).collect();
        for ((_, entry), id) in wanting.iter_mut().zip(contents::save_all(&files, room, archive, cancelled)?) {
            entry.source = id.map_or(Source::Nowhere, Source::Archive);
        }
        Ok(is_new || !wanting.is_empty())
    }

    /// The paths that may differ in `now`.
    pub fn differences(&self, now: &Self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (one, other, is_forward) in [(self, now, true), (now, self, false)] {
            for (folder, entries) in &one.folders {
                let path = |entry: &Entry| as_path(folder).join(as_path(&entry.name));
                let counterparts = other.folders.get(folder);
                for entry in entries.iter().filter(|entry| entry.kind != Kind::Other) {
                    let differs = match counterparts.map(|entries| Entry::find(entries, &entry.name)) {
                        Some(Some(_)) if !is_forward => false,
                        Some(Some(same)) if (same.kind, same.mode) == (entry.kind, entry.mode) => {
                            entry.kind.has_content()
                                && (same.stamp != entry.stamp
                                    || (!entry.stamp.was_settled(self.taken_at) && entry.source != Source::Nowhere))
                        }
                        Some(_) => true,
                        None => matches!(other.lookup(&path(entry)), Lookup::Absent),
                    };
                    paths.extend(differs.then(|| path(entry)));
                }
            }
        }
        paths
    }

    /// The states of these entries, with the contents that were left in git brought into the archive.
    pub fn states(&self, entries: &[&Entry], moves: &[Move], archive: &mut Archive) -> Result<Vec<State>, UndoError> {
        let mut states: Vec<_> = entries.iter().map(|entry| entry.state()).collect();
        let mut by_repository = HashMap::<u32, Vec<_>>::new();
        for (at, entry) in entries.iter().enumerate() {
            if let Source::Git { repository, blob } = entry.source {
                by_repository.entry(repository).or_default().push((at, blob));
            }
        }
        for (repository, wanted) in by_repository {
            for batch in contents::batches(&wanted, |(at, _)| entries[*at].stamp.size) {
                let (mut places, mut blobs) = (batch.iter().map(|(at, _)| *at), Vec::new());
                let git_folder = &self.repositories[repository as usize].0.git_folder;
                let git_folder =
                    moves.iter().find(|moved| moved.from == *git_folder).map_or(git_folder, |moved| &moved.to);
                // What git no longer has stays unsaved, and undo says so.
                let _ = git::read_objects(git_folder, batch.iter().map(|(_, blob)| *blob), true, |found| {
                    if let Some((at, (_, bytes))) =
                        places.next().zip(found).filter(|(at, (_, bytes))| bytes.len() as u64 == states[*at].size)
                    {
                        let blob = contents::blob(bytes);
                        states[at].content = Some(blob.0);
                        blobs.push(blob);
                    }
                });
                archive.put(blobs)?;
            }
        }
        Ok(states)
    }
}
