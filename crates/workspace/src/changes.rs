//! Changes to files, gathered in memory and checked before any of them touches the disk.

use std::fmt::Write;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use lathe_protocol::FileVersion;

use crate::commit::{self, Staged};
use crate::diff::unified;
use crate::edit::{self, Applied, BOM, Edit, Hunk};
use crate::versions::{Knowledge, Stamp};
use crate::{EditError, FileError, MAX_EDITABLE_BYTES, Problem, Workspace};

/// Paths are resolved. Each method returns what to tell the model once [`Changes::commit`] has succeeded.
pub struct Changes<'a> {
    workspace: &'a Workspace,
    staged: Vec<Staged>,
}

impl Workspace {
    pub fn changes(&self) -> Changes<'_> {
        Changes { workspace: self, staged: Vec::new() }
    }
}

impl Changes<'_> {
    /// Applies the edits in order, each to the result of the one before.
    pub fn edit(&mut self, path: &Path, edits: &[Edit]) -> Result<String, FileError> {
        self.update(path, edits, "edit", edit::apply_edit)
    }

    pub fn patch(&mut self, path: &Path, hunks: &[Hunk]) -> Result<String, FileError> {
        let mut cursor = 0;
        self.update(path, hunks, "hunk", |content, hunk| edit::apply_hunk(content, hunk, &mut cursor))
    }

    /// A file that exists keeps its BOM and its kind of line end.
    pub fn write(&mut self, path: &Path, text: &str) -> Result<String, FileError> {
        let name = self.workspace.name(path);
        self.with(path, Access::Overwrite, |staged| {
            let verb = if staged.after.is_some() { "Wrote" } else { "Created" };
            let before = staged.after.take().unwrap_or_default();
            if text.contains('\u{fffd}') && !before.is_utf8() {
                return Err(Problem::NotUtf8);
            }
            let bom = if before.starts_with(BOM) && !text.starts_with('\u{feff}') { BOM } else { b"" };
            let mostly_crlf = before.find_iter("\r\n").count() * 2 > before.find_iter("\n").count();
            let body = if mostly_crlf && !text.contains('\r') { text.replace('\n', "\r\n") } else { text.to_owned() };
            staged.after = Some([bom, body.as_bytes()].concat());
            Ok(format!("{verb} {name} ({} lines).", text.lines().count()))
        })
    }

    /// A link at the end of `path` is deleted itself.
    pub fn delete(&mut self, path: &Path) -> Result<String, FileError> {
        self.with(path, Access::Delete, |staged| staged.after.take().ok_or(Problem::Missing))?;
        Ok(format!("Deleted {}.", self.workspace.name(path)))
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<String, FileError> {
        let (content, template) = self.with(from, Access::Edit, |staged| {
            Ok((staged.after.take().ok_or(Problem::Missing)?, staged.template.clone()))
        })?;
        self.with(to, Access::Delete, |staged| {
            staged.template = template;
            staged.after.replace(content).map_or(Ok(()), |_| Err(Problem::Exists))
        })?;
        Ok(format!("Moved {} to {}.", self.workspace.name(from), self.workspace.name(to)))
    }

    /// What [`Self::commit`] would do, as a unified diff.
    pub fn diff(&self) -> String {
        let of_file = |Staged { path, before, after, .. }: &Staged| {
            // One NUL in a script must not hide the rest of it, as that of a binary file.
            let shown =
                |content: &Vec<u8>| if after.is_some() { content.replace(b"\0", "␀") } else { content.clone() };
            let [before, after] =
                [before.as_ref().map(|(content, _)| content), after.as_ref()].map(|side| side.map(shown));
            unified(&self.workspace.name(path), "", before.as_deref(), after.as_deref()).text
        };
        self.staged.iter().map(of_file).collect()
    }

    /// Each file that will be there afterwards, with its content before and after.
    pub fn contents(&self) -> impl Iterator<Item = (&Path, &[u8], &[u8])> {
        self.staged.iter().filter_map(|Staged { path, before, after, .. }| {
            Some((&**path, before.as_ref().map_or(&[][..], |(content, _)| content), after.as_deref()?))
        })
    }

    /// Returns each file that changed.
    pub fn commit(mut self) -> Result<Vec<FileVersion>, FileError> {
        self.staged.retain(|staged| staged.before.as_ref().map(|(content, _)| content) != staged.after.as_ref());
        commit::commit(&self.staged).map_err(|(path, problem)| self.workspace.error(path, problem))?;
        let record = |Staged { path, after, .. }: &Staged| {
            self.workspace.versions.record(path, after.as_deref().map(blake3::hash), Stamp::now(path))
        };
        Ok(self.staged.iter().map(record).collect())
    }

    fn update<T>(
        &mut self,
        path: &Path,
        steps: &[T],
        noun: &str,
        mut apply: impl FnMut(&mut Vec<u8>, &T) -> Result<Applied, EditError>,
    ) -> Result<String, FileError> {
        let name = self.workspace.name(path);
        self.with(path, Access::Edit, |staged| {
            let content = staged.after.as_mut().ok_or(Problem::Missing)?;
            let (mut places, mut notes) = (Vec::new(), String::new());
            for (nth, step) in steps.iter().enumerate() {
                let place = if steps.len() > 1 { format!("{noun} {} of {}: ", nth + 1, steps.len()) } else { String::new() };
                let is_binary = content.contains(&0);
                let applied = apply(content, step).map_err(|error| match error {
                    EditError::Missing(_) if is_binary => Problem::Binary,
                    error => Problem::Edit { place: place.clone(), error },
                })?;
                places.push(match applied.count {
                    1 => format!("line {}", applied.line),
                    count => format!("{count} places from line {}", applied.line),
                });
                if let Some(lines) = applied.near {
                    let _ = write!(notes, "\n{place}a near match, not an exact one (whitespace or quotes differed). It now reads:\n{lines}");
                }
            }
            Ok(format!("Edited {name} at {}.{notes}", places.join(", ")))
        })
    }

    fn with<T>(
        &mut self,
        path: &Path,
        access: Access,
        change: impl FnOnce(&mut Staged) -> Result<T, Problem>,
    ) -> Result<T, FileError> {
        let at = match self.staged.iter().position(|staged| staged.path == path) {
            // What was never loaded could not be put back if the commit failed.
            Some(at) if self.staged[at].before.as_ref().is_some_and(|(_, metadata)| !is_loadable(metadata)) => {
                return Err(self.workspace.error(path, Problem::NamedTwice));
            }
            Some(at) => at,
            None => {
                self.staged.push(self.load(path, access).map_err(|problem| self.workspace.error(path, problem))?);
                self.staged.len() - 1
            }
        };
        change(&mut self.staged[at]).map_err(|problem| self.workspace.error(path, problem))
    }

    fn load(&self, path: &Path, access: Access) -> Result<Staged, Problem> {
        let staged = |before: Option<(Vec<u8>, Metadata)>| Staged {
            path: path.to_owned(),
            after: before.as_ref().map(|(content, _)| content.clone()),
            template: before.as_ref().map(|_| PathBuf::from(path)),
            before,
        };
        let metadata = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(staged(None)),
            metadata => metadata?,
        };
        let versions = &self.workspace.versions;
        match access {
            _ if metadata.is_dir() => return Err(Problem::NotAFile),
            Access::Delete if !is_loadable(&metadata) => return Ok(staged(Some((Vec::new(), metadata)))),
            _ if !metadata.is_file() => return Err(Problem::NotAFile),
            _ if metadata.len() > MAX_EDITABLE_BYTES => return Err(Problem::TooLarge),
            Access::Edit | Access::Overwrite if metadata.permissions().readonly() => return Err(Problem::ReadOnly),
            _ => {}
        }
        let content = fs::read(path)?;
        // An edit names the text that it replaces, so it can lose nothing unseen. Writing or deleting can.
        match (versions.knowledge(path, &content, Stamp::of(&metadata)), access) {
            (Knowledge::Stale, _) | (Knowledge::ChangedByCommand, Access::Overwrite) => Err(Problem::Stale),
            (Knowledge::Unread, Access::Overwrite) if !content.is_empty() => Err(Problem::Unread),
            _ => Ok(staged(Some((content, metadata)))),
        }
    }
}

fn is_loadable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.len() <= MAX_EDITABLE_BYTES
}

#[derive(Clone, Copy)]
enum Access {
    Edit,
    Overwrite,
    Delete,
}
