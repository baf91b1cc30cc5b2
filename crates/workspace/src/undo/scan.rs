//! Walking the workspace, on every core, with one system call for each file.

use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, statat};

use super::ignores::{CACHE_MARK, Ignores, VENV_MARK, has_generated_name, is_venv_entry};
use super::snapshot::{Entry, Snapshot, Source};
use super::watch::Watcher;
use super::{Kind, Scope, UndoError, as_bytes, as_path};
use crate::git::{Index, Repository};
use crate::versions::{Stamp, file_clock, nanoseconds};

const KERNEL_FOLDERS: &[&[u8]] = &[b"/dev", b"/proc", b"/run", b"/sys"];
const MAX_ENTRIES: usize = 1_000_000;

pub struct Scan<'a> {
    pub scope: &'a Scope,
    /// At a turn's end, the snapshot from its start. What was in scope then still is, whatever the rules now say.
    pub earlier: Option<&'a Snapshot>,
    pub watcher: Option<&'a Watcher>,
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    found: Mutex<Snapshot>,
    entries: AtomicUsize,
}

/// What a folder has from those above it.
#[derive(Clone, Default)]
struct Surroundings {
    ignores: Ignores,
    /// The repository's place in the snapshot's list, the length of its top's path, and its index.
    repository: Option<Arc<(u32, usize, Index)>>,
    /// The folder is ignored, and is entered only for files that are tracked nevertheless.
    is_ignored: bool,
}

impl Scan<'_> {
    pub fn run(&self) -> Result<Snapshot, UndoError> {
        let found = Mutex::new(Snapshot { taken_at: file_clock(), ..Snapshot::default() });
        let walk = Walk { scan: self, found, entries: AtomicUsize::new(0) };
        let roots = &self.scope.roots;
        rayon::scope(|tasks| {
            for root in roots.iter().filter(|root| !roots.iter().any(|other| other != *root && root.starts_with(other)))
            {
                let outer = root.parent().filter(|_| !root.join(".git").exists()).and_then(Repository::around);
                let around =
                    outer.map(|outer| Surroundings { ignores: Ignores::above(root, &outer), ..walk.enter(outer) });
                walk.visit(tasks, as_bytes(root).to_vec(), around.unwrap_or_default(), true);
            }
        });
        match walk.entries.into_inner() {
            _ if (self.cancelled)() => Err(UndoError::Cancelled),
            MAX_ENTRIES.. => Err(UndoError::TooLarge(MAX_ENTRIES)),
            _ => Ok(walk.found.into_inner().unwrap_or_else(PoisonError::into_inner)),
        }
    }
}

impl<'a> Walk<'a> {
    fn enter(&self, repository: Repository) -> Surroundings {
        let index = if self.scan.earlier.is_none() { Index::read(&repository) } else { Index::default() };
        let (ignores, top_length) = (Ignores::of_repository(&repository), as_bytes(&repository.top).len());
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.repositories.push((repository, index.has_attributes));
        Surroundings {
            ignores,
            repository: Some(Arc::new((found.repositories.len() as u32 - 1, top_length, index))),
            is_ignored: false,
        }
    }

    fn visit(&'a self, tasks: &rayon::Scope<'a>, path: Vec<u8>, mut around: Surroundings, is_root: bool) {
        if self.entries.load(Relaxed) >= MAX_ENTRIES || (self.scan.cancelled)() {
            return;
        }
        let folder = as_path(&path);
        self.scan.watcher.inspect(|watcher| watcher.add(folder));
        // A folder that is not in the snapshot's list is one of which nothing is known.
        let Some(mut entries) = list(folder) else { return };
        self.entries.fetch_add(entries.len(), Relaxed);
        let has = |entries: &[Entry], name: &[u8]| Entry::find(entries, name).is_some();
        if let Some(repository) = has(&entries, b".git").then(|| Repository::at(folder)).flatten() {
            around = self.enter(repository);
        }
        if has(&entries, b".gitignore") {
            around.ignores = around.ignores.inside(folder);
        }
        let is_venv = !is_root && has(&entries, VENV_MARK.as_bytes());
        around.is_ignored |= !is_root && !is_venv && has(&entries, CACHE_MARK.as_bytes());

        let earlier = self.scan.earlier.and_then(|earlier| earlier.folders.get(&path));
        let tracked = |path: &[u8]| {
            let (_, top_length, index) = &**around.repository.as_ref()?;
            index.folder(path.get(top_length + 1..).unwrap_or_default())
        };
        let tracked_here = tracked(&path).zip(around.repository.as_deref());
        let mut child = [&path[..], if path == b"/" { b"" } else { b"/" }].concat();
        let name_start = child.len();
        for entry in entries.iter_mut().filter(|entry| entry.kind != Kind::Other) {
            child.truncate(name_start);
            child.extend_from_slice(&entry.name);
            let is_folder = entry.kind == Kind::Folder;
            let by_rules = || {
                let child = as_path(&child);
                around.is_ignored
                    || (is_folder && has_generated_name(child))
                    || (is_venv && is_venv_entry(child))
                    || around.ignores.has(child, is_folder)
            };
            let in_git = tracked_here
                .filter(|_| !is_folder)
                .and_then(|(files, (number, _, index))| Some((*number, index.find(files, &entry.name)?)));
            let is_left_out = match earlier.and_then(|earlier| Entry::find(earlier, &entry.name)) {
                Some(earlier) => earlier.kind == Kind::Other,
                None if in_git.is_some() => false,
                None => {
                    entry.name == b".git"
                        || (is_folder && KERNEL_FOLDERS.contains(&&child[..]))
                        || (self.scan.scope.is_private)(as_path(&child))
                        || (by_rules() && !(is_folder && tracked(&child).is_some()))
                }
            };
            if is_left_out {
                entry.kind = Kind::Other;
            } else if is_folder {
                let (child, around) = (child.clone(), Surroundings { is_ignored: by_rules(), ..around.clone() });
                tasks.spawn(move |tasks| self.visit(tasks, child, around, false));
            } else if let Some((repository, blob)) =
                in_git.and_then(|(number, tracked)| Some((number, tracked.blob(entry.stamp)?)))
            {
                entry.source = Source::Git { repository, blob };
            }
        }
        self.found.lock().unwrap_or_else(PoisonError::into_inner).folders.insert(path, entries);
    }
}

/// In order of their names.
fn list(folder: &Path) -> Option<Vec<Entry>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::open(folder, flags, Mode::empty()).ok()?;
    let (mut buffer, mut entries) = ([MaybeUninit::uninit(); 16 * 1024], Vec::new());
    let mut listing = RawDir::new(&handle, &mut buffer);
    while let Some(found) = listing.next() {
        let found = found.ok()?;
        let name = found.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let stat = match statat(&handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => continue,
            stat => stat.ok()?,
        };
        entries.push(Entry {
            name: name.to_bytes().to_vec(),
            kind: Kind::of(FileType::from_raw_mode(stat.st_mode)),
            mode: stat.st_mode & 0o7777,
            stamp: Stamp {
                inode: stat.st_ino,
                size: stat.st_size.cast_unsigned(),
                changed_at: nanoseconds(stat.st_ctime, stat.st_ctime_nsec.cast_signed()),
            },
            source: Source::Nowhere,
        });
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Some(entries)
}

impl Kind {
    pub(super) fn of(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Link,
            FileType::Directory => Self::Folder,
            _ => Self::Other,
        }
    }
}
