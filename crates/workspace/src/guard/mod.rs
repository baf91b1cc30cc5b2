//! Puts back what commands do to git hooks, to the git settings that run programs, and to lathe's project settings.
//!
//! These lie inside the workspace, where Landlock cannot protect them, and git must be able to rewrite its other
//! settings. So they are compared after each command. What is taken out is kept, in case it was the user's.

mod checkout;
mod node;
mod restorer;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::versions::{Stamp, file_clock};
use crate::{resolve, resolve_parent};
use checkout::Watched;
use node::{Node, capture, is_as};
use restorer::{Restorer, write_whole};

const SAVED_STATE: &str = "guard";
const KEPT_FOLDER: &str = "taken-out";

#[derive(Serialize, Deserialize)]
pub struct Guard {
    /// Where commands can write, and what in there is lathe's own.
    writable: Vec<OsString>,
    state_folder: OsString,
    session_folder: OsString,
    repositories: Vec<Watched>,
    /// Each guarded path as it should be.
    approved: BTreeMap<OsString, Option<Node>>,
    since: i64,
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
            if !is_as(Path::new(path), node.as_ref()) && !is_away(Path::new(path), &self.writable) {
                (*node, changed) = (capture(Path::new(path), i64::MAX), true);
            }
        }
        if changed {
            // The settings may now name other hooks.
            for Watched { repository, .. } in self.repositories.clone() {
                self.add_places_of(&repository, i64::MAX);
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
            if is_as(path, node.as_ref()) || is_away(path, &self.writable) {
                continue;
            }
            if self.repositories.iter().any(|watched| watched.has_checked_out(path, node.as_ref())) {
                (*node, changed) = (capture(path, i64::MAX), true);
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
                "put back {}: commands may not change what runs later, outside the sandbox. If git now shows that as a change, \
                 leave it out of commits. What was taken out is in {}",
                reports.join(", "),
                kept.display()
            )
        })
    }

    /// Follows the repository of each root, which a command can replace. True if there is a new one.
    fn watch_roots(&mut self, approved_before: i64) -> bool {
        let tops: Vec<PathBuf> = self.writable.iter().map(Into::into).collect();
        let is_plainly_known = |top: &&PathBuf| {
            self.repositories.iter().any(|Watched { repository: known, .. }| {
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
    fn watch(&mut self, repository: Repository, approved_before: i64) -> bool {
        if self.repositories.iter().any(|known| known.repository == repository) {
            return false;
        }
        let inode = Stamp::now(&repository.git_folder).map(|stamp| stamp.inode);
        let has_moved = |known: &Watched| known.inode == inode && !known.repository.git_folder.exists();
        if let Some(old_top) =
            self.repositories.iter().find(|known| has_moved(known)).map(|known| known.repository.top.clone())
        {
            let moved: Vec<_> = self
                .approved
                .iter()
                .filter_map(|(path, node)| {
                    Some((repository.top.join(Path::new(path).strip_prefix(&old_top).ok()?), node.clone()))
                })
                .collect();
            for (path, node) in moved {
                self.approved.entry(path.into()).or_insert(node);
            }
        }
        self.add_places_of(&repository, approved_before);
        let tips = if approved_before == i64::MAX { repository.branch_tips() } else { Default::default() };
        self.repositories.push(Watched { repository, inode, tips });
        true
    }

    fn add_places_of(&mut self, repository: &Repository, approved_before: i64) {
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

/// Its folder is gone or has become a link, or it is a submodule's `.git`, which `git submodule deinit` removes. It
/// is guarded again if it comes back.
fn is_away(path: &Path, roots: &[OsString]) -> bool {
    let folder = path.parent().unwrap_or(path);
    let is_submodules = path.ends_with(".git") && !roots.iter().any(|root| folder == root);
    !folder.is_dir() || resolve_parent(path) != path || (is_submodules && !path.exists())
}
