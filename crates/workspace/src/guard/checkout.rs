//! Telling a checkout from tampering. Hooks and settings can be tracked files, which change with the branch, and to
//! put those back would leave a change that the next commit takes along.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::node::{Node, capture, leaves};
use crate::git::{self, Repository};

#[derive(Clone, Serialize, Deserialize)]
pub struct Watched {
    pub repository: Repository,
    /// Of its git folder, by which it is known after a move.
    pub inode: Option<u64>,
    /// The commits of its branches before any command ran. A command can make commits, but not these.
    pub tips: BTreeSet<String>,
}

impl Watched {
    /// Whether each file that differs from `approved` is as HEAD has it, and as one of the branches had it.
    pub fn has_checked_out(&self, path: &Path, approved: Option<&Node>) -> bool {
        let present = capture(path, i64::MAX);
        let (was, is) = (leaves(path, approved), leaves(path, present.as_ref()));
        let mut differing = was.keys().chain(is.keys()).filter(|file| was.get(*file) != is.get(*file)).peekable();
        differing.peek().is_some()
            && differing.all(|file| {
                let name = file.strip_prefix(&self.repository.top).ok().filter(|name| !name.starts_with(".git"));
                let Some(name) = name.and_then(Path::to_str).filter(|name| !name.contains('\n')) else { return false };
                let commits = ["HEAD"].into_iter().chain(self.tips.iter().map(String::as_str));
                let mut agrees = Vec::new();
                let compare = |found: Option<(u64, Vec<u8>)>| agrees.push(found.as_ref().map(|(_, bytes)| Some(&bytes[..])) == is.get(file).copied());
                let asked = git::read_objects(&self.repository.git_folder, commits.map(|commit| format!("{commit}:{name}")), true, compare);
                // A file that no commit has is the user's own, and no checkout removes it.
                let is_tracked = is.contains_key(file) || agrees.contains(&false);
                asked.is_ok() && is_tracked && matches!(&agrees[..], [true, tips @ ..] if tips.contains(&true) && (is.contains_key(file) || self.is_at_a_tip()))
            })
    }

    fn is_at_a_tip(&self) -> bool {
        git::head(&self.repository.git_folder).is_ok_and(|head| self.tips.contains(&head))
    }
}
