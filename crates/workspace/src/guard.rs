//! Puts back what commands do to git hooks, to the git settings that run programs, and to lathe's project settings.
//!
//! These lie inside the workspace, where Landlock cannot protect them, and git must be able to rewrite its other
//! settings. So they are compared after each command. What is taken out is kept, in case it was the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{self, Entry, Repository};
use crate::versions::{Stamp, file_clock};
use crate::{MAX_EDITABLE_BYTES, resolve, resolve_parent};

const SAVED_STATE: &str = "guard";
const KEPT_FOLDER: &str = "taken-out";

#[derive(Serialize, Deserialize)]
pub struct Guard {
    /// Where commands can write, and what in there is lathe's own.
    writable: Vec<OsString>,
    state_folder: OsString,
    session_folder: OsString,
    repositories: Vec<Repository>,
    /// Each guarded path as it should be.
    approved: BTreeMap<OsString, Option<Node>>,
    since: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Node {
    mode: u32,
    stamp: Stamp,
    /// An equal stamp proves that the body is still true.
    is_settled: bool,
    body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
enum Body {
    File(Vec<u8>),
    Link(Vec<u8>),
    Folder(BTreeMap<OsString, Node>),
    /// Too large, unreadable or no ordinary file.
    Unknown,
}

impl Guard {
    /// `settings` are lathe's own files to guard. `writable` are the workspace's roots and their git folders.
    pub fn new(writable: &[PathBuf], settings: Vec<PathBuf>, state_folder: &Path, session_folder: &Path) -> Self {
        let mut guard = Self {
            writable: writable.iter().map(Into::into).collect(),
            state_folder: state_folder.into(),
            session_folder: session_folder.into(),
            repositories: Vec::new(),
            approved: BTreeMap::new(),
            since: file_clock(),
        };
        settings.into_iter().for_each(|path| guard.add(path, i64::MAX));
        guard.approve();
        guard.save();
        guard
    }

    /// The guard of a run that was killed.
    pub fn load(session_folder: &Path) -> Option<Self> {
        postcard::from_bytes(&fs::read(session_folder.join(SAVED_STATE)).ok()?).ok()
    }

    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|holder| self.approved.contains_key(holder.as_os_str()))
    }

    /// Takes things as they now stand for the user's will.
    pub fn approve(&mut self) {
        let mut changed = self.watch_roots(i64::MAX);
        for (path, node) in &mut self.approved {
            if !is_as(Path::new(path), node.as_ref()) {
                (*node, changed) = (capture(Path::new(path), i64::MAX), true);
            }
        }
        if changed {
            // The settings may now name other hooks.
            for repository in std::mem::take(&mut self.repositories) {
                self.watch(repository, i64::MAX);
            }
            self.save();
        }
    }

    /// Guards repositories inside the workspace too. Of those that a command has made, nothing new is approved.
    pub fn watch_nested(&mut self, repositories: Vec<Repository>, are_made_by_commands: bool) {
        let approved_before = if are_made_by_commands { self.since } else { i64::MAX };
        if repositories.into_iter().filter(|repository| self.watch(repository.clone(), approved_before)).count() > 0 {
            self.save();
        }
    }

    /// Says what was put back, if anything.
    pub fn restore(&mut self) -> Option<String> {
        let mut changed = self.watch_roots(i64::MIN);
        let mut reports = Vec::new();
        for (path, node) in &mut self.approved {
            let path = Path::new(path);
            // With its folder gone, or become a link, there is nowhere to put it.
            if is_as(path, node.as_ref()) || !path.with_file_name("").is_dir() || resolve_parent(path) != path {
                continue;
            }
            let restorer = Restorer { kept: Path::new(&self.session_folder).join(KEPT_FOLDER) };
            match restorer.restore_top(path, node.as_ref()) {
                Ok(what) => {
                    reports.extend(what);
                    (*node, changed) = (capture(path, i64::MAX), true);
                }
                Err(error) => reports.push(format!("{} (which failed: {error}; check it by hand)", path.display())),
            }
        }
        if changed {
            self.save();
        }
        let kept = Path::new(&self.session_folder).join(KEPT_FOLDER);
        (!reports.is_empty()).then(|| {
            format!(
                "put back {}: commands may not change what runs later, outside the sandbox. What was taken out is in {}",
                reports.join(", "),
                kept.display()
            )
        })
    }

    /// Follows the repository of each root, which a command can replace. True if there is a new one.
    fn watch_roots(&mut self, approved_before: i64) -> bool {
        let tops: Vec<PathBuf> = self.writable.iter().map(Into::into).collect();
        let is_plainly_known = |top: &&PathBuf| {
            self.repositories.iter().any(|known| {
                known.top == **top
                    && top.join(".git").symlink_metadata().is_ok_and(|entry| entry.is_dir())
                        == (known.git_folder == top.join(".git"))
            })
        };
        let found: Vec<_> =
            tops.iter().filter(|top| !is_plainly_known(top)).filter_map(|top| Repository::at(top)).collect();
        found.into_iter().filter(|repository| self.watch(repository.clone(), approved_before)).count() > 0
    }

    /// Of what is not guarded yet, only what last changed before `approved_before` may stay. True if it is new.
    pub fn watch(&mut self, repository: Repository, approved_before: i64) -> bool {
        if self.repositories.contains(&repository) {
            return false;
        }
        let entry = repository.top.join(".git");
        if !entry.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            self.add(entry, if repository.is_genuine() { i64::MAX } else { approved_before });
        }
        for folder in repository.all_folders() {
            ["hooks", "config", "config.worktree"]
                .into_iter()
                .for_each(|name| self.add(folder.join(name), approved_before));
            let is_linked = folder.parent().is_some_and(|parent| parent.ends_with("worktrees"));
            self.add(folder.join("commondir"), if is_linked { i64::MAX } else { approved_before });
        }
        if approved_before == i64::MAX {
            let hooks = repository.common_folder.join("hooks");
            let linked = fs::read_dir(&hooks)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
            let targets: Vec<_> = linked.map(|hook| hook.path()).chain([hooks]).map(|link| resolve(&link)).collect();
            targets.into_iter().chain(repository.hooks_and_includes()).for_each(|path| self.add(path, i64::MAX));
        }
        self.repositories.push(repository);
        true
    }

    fn add(&mut self, path: PathBuf, approved_before: i64) {
        let is_own = |folder: &OsString| Path::new(folder).starts_with(&path) || path.starts_with(folder);
        if self.writable.iter().any(|root| path.starts_with(root)) && !is_own(&self.state_folder) && !self.covers(&path)
        {
            self.approved.insert(path.clone().into(), capture(&path, approved_before));
        }
    }

    /// For the watchdog, should lathe be killed.
    fn save(&self) {
        let file = Path::new(&self.session_folder).join(SAVED_STATE);
        let _ = postcard::to_stdvec(self).map(|bytes| write_whole(&file, &bytes, 0o600));
    }
}

/// Git never runs the samples that `git init` leaves.
fn children(folder: &Path) -> BTreeSet<OsString> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|name| !name.as_bytes().ends_with(b".sample")).collect()
}

/// Leaves out the files that have changed since `before`.
fn capture(path: &Path, before: i64) -> Option<Node> {
    let (looked_at, metadata) = (file_clock(), path.symlink_metadata().ok()?);
    let (stamp, kind) = (Stamp::of(&metadata), metadata.file_type());
    let body = if kind.is_dir() {
        Body::Folder(
            children(path)
                .into_iter()
                .filter_map(|name| Some((name.clone(), capture(&path.join(name), before)?)))
                .collect(),
        )
    } else if stamp.changed_at >= before {
        return None;
    } else if kind.is_symlink() {
        path.read_link().map_or(Body::Unknown, |target| Body::Link(target.into_os_string().into_vec()))
    } else if kind.is_file() && stamp.size <= MAX_EDITABLE_BYTES {
        fs::read(path).map_or(Body::Unknown, Body::File)
    } else {
        Body::Unknown
    };
    Some(Node { mode: metadata.mode(), stamp, is_settled: before == i64::MAX && stamp.was_settled(looked_at), body })
}

fn is_as(path: &Path, node: Option<&Node>) -> bool {
    let (node, metadata) = match (node, path.symlink_metadata()) {
        (Some(node), Ok(metadata)) => (node, metadata),
        (None, Ok(metadata)) => return metadata.is_dir() && children(path).is_empty(),
        (node, Err(_)) => return node.is_none(),
    };
    let is_untouched = node.is_settled && node.stamp == Stamp::of(&metadata);
    node.mode == metadata.mode()
        && match &node.body {
            Body::Folder(inside) => {
                (is_untouched || children(path).iter().eq(inside.keys()))
                    && inside.iter().all(|(name, node)| is_as(&path.join(name), Some(node)))
            }
            _ if is_untouched => true,
            Body::File(content) => {
                metadata.len() == content.len() as u64 && fs::read(path).is_ok_and(|now| now == *content)
            }
            Body::Link(target) => path.read_link().is_ok_and(|now| now.as_os_str().as_bytes() == target),
            Body::Unknown => node.stamp == Stamp::of(&metadata),
        }
}

struct Restorer {
    kept: PathBuf,
}

impl Restorer {
    /// Returns what to report, which is nothing if only harmless git settings had changed.
    fn restore_top(&self, path: &Path, node: Option<&Node>) -> io::Result<Option<String>> {
        let is_git_settings = path.ends_with("config") || path.ends_with("config.worktree");
        match is_git_settings.then(|| self.restore_keys(path, node)) {
            Some(Ok(keys)) if keys.is_empty() => Ok(None),
            Some(Ok(keys)) => Ok(Some(format!("{} in {}", keys.join(" and "), path.display()))),
            Some(Err(_)) | None => self.restore(path, node).map(|()| Some(path.display().to_string())),
        }
    }

    /// Returns the keys that it put back. It fails if the file is no longer one that git can read.
    fn restore_keys(&self, path: &Path, node: Option<&Node>) -> io::Result<Vec<String>> {
        let text = |node: Option<&Node>| match node.map(|node| &node.body) {
            Some(Body::File(text)) => Ok(text.clone()),
            None => Ok(Vec::new()),
            Some(_) => Err(io::Error::from(io::ErrorKind::InvalidData)),
        };
        // A submodule's settings say where its working tree is.
        let is_submodule = path.iter().any(|part| part == "modules");
        let guarded = |text: &[u8]| -> io::Result<Vec<Entry>> {
            let entries = git::entries(text)?.into_iter().filter(git::runs_a_program);
            Ok(entries.filter(|entry| !(is_submodule && entry.key == "core.worktree")).collect())
        };
        let present = capture(path, i64::MAX).ok_or(io::ErrorKind::NotFound)?;
        let (wanted, found) = (guarded(&text(node)?)?, guarded(&text(Some(&present))?)?);
        let values =
            |entries: &[Entry], key: &str| entries.iter().filter(|entry| entry.key == key).cloned().collect::<Vec<_>>();
        let differing = |found: &[Entry]| -> BTreeSet<String> {
            wanted
                .iter()
                .chain(found)
                .map(|entry| entry.key.clone())
                .filter(|key| values(&wanted, key) != values(found, key))
                .collect()
        };
        let keys = differing(&found);
        if !keys.is_empty() {
            // The copy is mended where no command can reach it.
            let mended = self.keep(path)?.with_extension("mended");
            fs::write(&mended, text(Some(&present))?)?;
            keys.iter().try_for_each(|key| git::replace_entries(&mended, key, &wanted))?;
            let text = fs::read(&mended)?;
            fs::remove_file(mended)?;
            if !differing(&guarded(&text)?).is_empty() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            write_whole(path, &text, present.mode)?;
        }
        Ok(keys.into_iter().collect())
    }

    fn restore(&self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let body = node.map(|node| &node.body);
        if is_as(path, node) || matches!(body, Some(Body::Unknown)) && !path.exists() {
            return Ok(());
        }
        let nothing = BTreeMap::new();
        let wanted_inside = if let Some(Body::Folder(inside)) = body { inside } else { &nothing };
        match path.symlink_metadata() {
            Ok(present) if present.is_dir() => {
                let _ = fs::set_permissions(path, Permissions::from_mode(present.mode() | 0o700));
                for name in children(path).into_iter().filter(|name| !wanted_inside.contains_key(name)) {
                    self.restore(&path.join(name), None)?;
                }
                if !matches!(body, Some(Body::Folder(_))) {
                    fs::remove_dir_all(path)?;
                }
            }
            Ok(_) => self.keep(path).and_then(|_| fs::remove_file(path))?,
            Err(_) => {}
        }
        match node.map(|node| (&node.body, node.mode)) {
            Some((Body::File(content), mode)) => write_whole(path, content, mode),
            Some((Body::Link(target), _)) => std::os::unix::fs::symlink(OsString::from_vec(target.clone()), path),
            Some((Body::Folder(inside), mode)) => {
                fs::create_dir_all(path)?;
                inside.iter().try_for_each(|(name, node)| self.restore(&path.join(name), Some(node)))?;
                fs::set_permissions(path, Permissions::from_mode(mode))
            }
            Some((Body::Unknown, _)) | None => Ok(()),
        }
    }

    /// Returns where the copy is.
    fn keep(&self, path: &Path) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.kept)?;
        let mut name = path.file_name().unwrap_or_default().to_owned();
        name.push("-");
        let (mut copy, place) = tempfile::Builder::new().prefix(&name).tempfile_in(&self.kept)?.keep()?;
        if let Some(Node { body: Body::File(content) | Body::Link(content), .. }) = capture(path, i64::MAX) {
            copy.write_all(&content)?;
        }
        Ok(place)
    }
}

/// Replaces the name, and never writes through it.
fn write_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    temporary.write_all(content)?;
    temporary.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(temporary.persist(path).map(drop)?)
}
