//! Where a repository keeps its own files. Found by reading them, which is quicker and safer than asking git.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use lathe_config::text_or_empty;
use serde::{Deserialize, Serialize};

use super::entries;
use crate::resolve;

const MAX_BRANCHES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    /// The root of its working tree.
    #[serde(with = "crate::paths::as_bytes")]
    pub top: PathBuf,
    /// Has the index and HEAD.
    #[serde(with = "crate::paths::as_bytes")]
    pub git_folder: PathBuf,
    /// Has the objects, hooks and settings. It differs from `git_folder` in a linked worktree.
    #[serde(with = "crate::paths::as_bytes")]
    pub common_folder: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    pub fn at(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let git_folder = match entry.metadata().ok()?.is_dir() {
            true => resolve(&entry),
            false => resolve(&top.join(text_or_empty(&entry).strip_prefix("gitdir:")?.trim())),
        };
        let common_folder = resolve(&git_folder.join(text_or_empty(&git_folder.join("commondir")).trim()));
        Some(Self { top: top.to_owned(), git_folder, common_folder })
    }

    /// Whether its folders say that they belong to this working tree. Anybody who can write in a folder can put a
    /// `.git` file there that points anywhere.
    pub fn is_genuine(&self) -> bool {
        let entry = self.top.join(".git");
        if self.git_folder != self.common_folder {
            let back = resolve(&self.git_folder.join(text_or_empty(&self.git_folder.join("gitdir")).trim()));
            return back == entry && self.git_folder.parent() == Some(&self.common_folder.join("worktrees"));
        }
        let is_submodule =
            || self.setting("core.worktree").iter().any(|top| resolve(&self.git_folder.join(top)) == self.top);
        self.git_folder == entry || is_submodule()
    }

    /// The user's settings and then the repository's, as text.
    fn settings(&self) -> [String; 4] {
        let home = lathe_config::user_home().unwrap_or_default();
        [
            "/etc/gitconfig".into(),
            user_folder().join("config"),
            home.join(".gitconfig"),
            self.common_folder.join("config"),
        ]
        .map(|file| text_or_empty(&file))
    }

    /// The values of the keys that end with `ending`. Git is started only for a file that may have one.
    pub(crate) fn setting(&self, ending: &str) -> Vec<String> {
        let name = ending.rsplit('.').next().unwrap_or_default();
        let likely = self.settings().into_iter().filter(|text| text.to_lowercase().contains(name));
        let entries = likely.flat_map(|text| entries(text.as_bytes()).unwrap_or_default());
        entries.filter(|entry| entry.key.ends_with(ending)).map(|entry| entry.value).collect()
    }

    /// The files and folders from which git takes hooks and further settings, besides the usual ones.
    pub(crate) fn hooks_and_includes(&self) -> Vec<PathBuf> {
        let locate = |base: &Path, written: &str| match (written.strip_prefix("~/"), lathe_config::user_home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => base.join(written),
        };
        let hooks = self.setting("core.hookspath").into_iter().filter(|folder| !folder.is_empty());
        // Husky's generated hooks, in `_`, run the scripts beside that folder.
        let hooks = hooks.map(|folder| locate(&self.top, folder.strip_suffix("/_").unwrap_or(&folder)));
        let includes = self.settings().concat().to_lowercase().contains("[include").then(|| self.setting(".path"));
        let includes = includes.into_iter().flatten().map(|file| locate(&self.common_folder, &file));
        hooks.chain(includes).map(|path| resolve(&path)).filter(|path| *path != self.top).collect()
    }

    pub(crate) fn has_long_ids(&self) -> bool {
        self.setting("extensions.objectformat").iter().any(|format| format == "sha256")
    }

    /// Whether anything outside the tree could make a file's bytes differ from its blob's.
    pub(crate) fn may_convert(&self) -> bool {
        let settings = self.settings().concat().to_lowercase();
        ["autocrlf", "attributesfile", "[include"].iter().any(|word| settings.contains(word))
            || [self.common_folder.join("info/attributes"), user_folder().join("attributes")]
                .iter()
                .any(|file| file.exists())
    }

    /// The commits that its local and remote branches are at.
    pub(crate) fn branch_tips(&self) -> BTreeSet<String> {
        let packed = text_or_empty(&self.common_folder.join("packed-refs"));
        let mut tips: Vec<_> = packed
            .lines()
            .filter(|line| !line.contains(" refs/tags/"))
            .filter_map(|line| Some(line.split_once(" refs/")?.0.to_owned()))
            .collect();
        let most = tips.len() + MAX_BRANCHES;
        let mut unvisited = vec![self.git_folder.join("HEAD")];
        unvisited.extend(["refs/heads", "refs/remotes"].map(|kind| self.common_folder.join(kind)));
        while let Some(path) = unvisited.pop().filter(|_| tips.len() < most) {
            match fs::read_dir(&path) {
                Ok(entries) => {
                    unvisited.extend(entries.flatten().map(|entry| entry.path()).filter(|path| !path.is_symlink()))
                }
                Err(_) => tips.push(text_or_empty(&path).trim().to_owned()),
            }
        }
        tips.into_iter().filter(|tip| !tip.is_empty() && tip.bytes().all(|digit| digit.is_ascii_hexdigit())).collect()
    }

    /// Its own folders, with those of its submodules and other worktrees.
    pub(crate) fn all_folders(&self) -> Vec<PathBuf> {
        let inside = |folder: PathBuf| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
        };
        let (mut found, mut unvisited) = (vec![self.git_folder.clone()], vec![self.common_folder.clone()]);
        while let Some(folder) = unvisited.pop() {
            if folder == self.common_folder || folder.join("HEAD").exists() {
                unvisited.extend(["modules", "worktrees"].into_iter().flat_map(|name| inside(folder.join(name))));
                found.push(folder);
            } else {
                unvisited.extend(inside(folder));
            }
        }
        found
    }
}

fn user_folder() -> PathBuf {
    let settings = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    settings.unwrap_or_else(|| lathe_config::user_home().unwrap_or_default().join(".config")).join("git")
}
