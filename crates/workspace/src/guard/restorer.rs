//! Making a guarded path what it should be, and keeping what was there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::node::{Body, Node, capture, children, is_as};
use crate::git::{self, Entry};

pub struct Restorer {
    pub kept: PathBuf,
}

impl Restorer {
    /// Returns what to report, which is nothing if only harmless git settings had changed.
    pub fn restore_top(&self, path: &Path, node: Option<&Node>) -> io::Result<Option<String>> {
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
pub fn write_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    temporary.write_all(content)?;
    temporary.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(temporary.persist(path).map(drop)?)
}
