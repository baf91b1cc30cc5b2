//! Putting changes on the disk, all or none.
//!
//! Each new content is written and synced beside its file, then renamed over it, so that neither a kill nor a power
//! cut leaves half a file. If one file fails, those before it are put back.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr};
use tempfile::{NamedTempFile, TempPath};

use crate::Problem;
use crate::versions::Stamp;

pub struct Staged {
    pub path: PathBuf,
    /// `None` for a new file.
    pub before: Option<(Vec<u8>, Metadata)>,
    /// `None` to delete it.
    pub after: Option<Vec<u8>>,
    /// The file whose mode, owner and attributes it gets.
    pub template: Option<PathBuf>,
}

pub fn commit(files: &[Staged]) -> Result<(), (&Path, Problem)> {
    let mut undo = Undo::default();
    let mut prepared = Vec::new();
    for file in files {
        prepared.push(prepare(file, &mut undo).map_err(|error| (&*file.path, error.into()))?);
    }
    // Syncing takes long enough for an editor to save meanwhile.
    let has_moved_on = |file: &&Staged| Stamp::now(&file.path) != file.before.as_ref().map(|(_, seen)| Stamp::of(seen));
    if let Some(file) = files.iter().find(has_moved_on) {
        return Err((&file.path, Problem::Stale));
    }
    for (file, temporary) in files.iter().zip(prepared) {
        install(file, temporary, &mut undo).map_err(|error| (&*file.path, error.into()))?;
    }
    undo.forget();
    Ok(())
}

fn prepare(file: &Staged, undo: &mut Undo<'_>) -> io::Result<NamedTempFile> {
    let folder = file.path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    undo.folders.extend(missing.iter().rev().map(|folder| folder.to_path_buf()));
    fs::create_dir_all(folder)?;
    // A private file's content must not be readable even for a moment. A new file's mode is left to the umask.
    let mode = Permissions::from_mode(if file.template.is_some() { 0o600 } else { 0o666 });
    let mut temporary = tempfile::Builder::new().prefix(".lathe-").permissions(mode).tempfile_in(folder)?;
    if let Some(content) = &file.after {
        temporary.write_all(content)?;
        if let Some(template) = &file.template {
            copy_metadata(template, temporary.as_file())?;
        }
        temporary.as_file().sync_all()?;
    }
    Ok(temporary)
}

pub fn copy_metadata(from: &Path, to: &File) -> io::Result<()> {
    let metadata = from.metadata()?;
    // Only root can give a file away, and not every attribute can be set. The content matters more.
    let _ = fchown(to, Some(metadata.uid()), Some(metadata.gid())).or_else(|_| fchown(to, None, Some(metadata.gid())));
    let (mut names, mut value) = (vec![0; 4096], vec![0; 65_536]);
    let length = listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let _ = getxattr(from, name, &mut value[..])
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
    }
    to.set_permissions(metadata.permissions())
}

fn install<'a>(file: &'a Staged, temporary: NamedTempFile, undo: &mut Undo<'a>) -> io::Result<()> {
    match (&file.before, &file.after) {
        (_, None) => {
            fs::rename(&file.path, temporary.path())?;
            undo.files.push((&file.path, Earlier::SetAside(temporary.into_temp_path())));
        }
        (None, Some(_)) => {
            temporary.persist_noclobber(&file.path)?;
            undo.files.push((&file.path, Earlier::Absent));
        }
        // A rename would part the file from its other names.
        (Some((before, metadata)), Some(after)) if metadata.nlink() > 1 => {
            undo.files.push((&file.path, Earlier::Content(before)));
            write_in_place(&file.path, after)?;
        }
        (Some((before, _)), Some(_)) => {
            temporary.persist(&file.path)?;
            undo.files.push((&file.path, Earlier::Content(before)));
        }
    }
    Ok(())
}

fn write_in_place(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}

enum Earlier<'a> {
    Absent,
    Content(&'a [u8]),
    /// Deleted for good when this is dropped.
    SetAside(TempPath),
}

/// Puts things back when it is dropped.
#[derive(Default)]
struct Undo<'a> {
    files: Vec<(&'a Path, Earlier<'a>)>,
    folders: Vec<PathBuf>,
}

impl Undo<'_> {
    fn forget(&mut self) {
        self.files.clear();
        self.folders.clear();
    }
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        for (path, earlier) in self.files.drain(..).rev() {
            let _ = match earlier {
                Earlier::Absent => fs::remove_file(path),
                Earlier::Content(content) => write_in_place(path, content),
                Earlier::SetAside(aside) => {
                    aside.keep().map_err(io::Error::from).and_then(|aside| fs::rename(aside, path))
                }
            };
        }
        for folder in self.folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workspace;

    #[test]
    fn a_failure_at_the_last_file_puts_the_others_back() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::write(at("edited"), "old").unwrap();
        fs::write(at("deleted"), "kept").unwrap();
        fs::write(at("replaced"), "unread").unwrap();
        let workspace = Workspace::new(folder.path().into(), None);
        let mut changes = workspace.changes();
        changes.edit(&at("edited"), &[crate::Edit { old: "old".into(), new: "new".into(), all: false }]).unwrap();
        changes.delete(&at("deleted")).unwrap();
        changes.delete(&at("replaced")).unwrap();
        changes.write(&at("replaced"), "new").unwrap();
        changes.write(&at("deep/er/new"), "new").unwrap();
        // By the time this is put in place, the line above has made it a folder.
        changes.write(&at("deep"), "new").unwrap();

        assert!(changes.commit().is_err());
        let contents = ["edited", "deleted", "replaced"].map(|name| fs::read_to_string(at(name)).unwrap());
        assert_eq!(contents, ["old", "kept", "unread"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
