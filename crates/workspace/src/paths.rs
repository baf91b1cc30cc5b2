//! Where a path really leads.

use std::path::{Component, Path, PathBuf};

use ignore::gitignore::Gitignore;

/// The kernel's own limit. A path with more links is left as it is, and fails when it is opened.
const MAX_LINKS: u32 = 40;

/// Follows links and `..` as the kernel would, also through parts that do not exist yet. `path` is absolute.
pub fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| resolve_from(PathBuf::new(), path, &mut 0))
}

/// Like [`resolve`], but a link at the end is left a link, as deleting and renaming leave it.
pub fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.components().next_back()) {
        (Some(parent), Some(Component::Normal(name))) if !path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            resolve(parent).join(name)
        }
        _ => resolve(path),
    }
}

fn resolve_from(mut resolved: PathBuf, path: &Path, links: &mut u32) -> PathBuf {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            part => {
                resolved.push(part);
                if let Some(target) = resolved.read_link().ok().filter(|_| *links < MAX_LINKS) {
                    *links += 1;
                    resolved.pop();
                    resolved = resolve_from(resolved, &target, links);
                }
            }
        }
    }
    resolved
}

/// Whether the nearest `.gitignore` that speaks of `path` ignores it.
pub fn is_ignored(path: &Path) -> bool {
    let is_folder = path.is_dir();
    for folder in path.ancestors().skip(1) {
        let (rules, _) = Gitignore::new(folder.join(".gitignore"));
        let verdict = rules.matched_path_or_any_parents(path, is_folder);
        if !verdict.is_none() || folder.join(".git").exists() {
            return verdict.is_ignore();
        }
    }
    false
}

/// Stores a path whatever its encoding, for `#[serde(with)]`.
pub(crate) mod as_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(input).map(PathBuf::from)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_even_where_their_target_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("far/away")).unwrap();
        symlink("far/away", root.join("door")).unwrap();
        symlink("/nowhere/file", root.join("dangling")).unwrap();
        symlink("circle", root.join("circle")).unwrap();

        assert_eq!(resolve(&root.join("door/../new.txt")), root.join("far/new.txt"));
        assert_eq!(resolve(&root.join("missing/../door/new.txt")), root.join("far/away/new.txt"));
        assert_eq!(resolve(&root.join("dangling")), Path::new("/nowhere/file"));
        assert_eq!(resolve(&root.join("circle")), root.join("circle"));
        assert_eq!(resolve_parent(&root.join("door")), root.join("door"));
        assert_eq!(resolve_parent(&root.join("door/")), root.join("far/away"));
    }
}
