//! The files that the model works on.
//!
//! Files are bytes: an edit changes the bytes that it names and no others, whatever the encoding and line ends.
//! Changes land whole or not at all, and never over a version that the model has not seen.

mod changes;
mod commit;
mod diff;
mod edit;
pub mod git;
mod guard;
mod patch;
mod paths;
mod read;
mod search;
mod secrets;
pub mod undo;
mod versions;

use std::io;
use std::path::{Path, PathBuf};

pub use changes::Changes;
pub use edit::{Edit, EditError};
pub use guard::Guard;
pub use patch::{FilePatch, PatchError, parse_patch};
pub use paths::{is_ignored, resolve, resolve_parent};
pub use read::{Page, PageRange};
pub use search::{Query, SearchError};
pub use secrets::Secrets;
pub use versions::{CommandWatch, Versions};

/// An edit holds the file in memory several times over.
const MAX_EDITABLE_BYTES: u64 = 32 << 20;

pub struct Workspace {
    root: PathBuf,
    home: Option<PathBuf>,
    pub versions: Versions,
}

impl Workspace {
    /// `root` is absolute, with links resolved.
    pub fn new(root: PathBuf, home: Option<PathBuf>) -> Self {
        Self { root, home, versions: Versions::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path as the model or the user wrote it, made absolute. Links are not resolved yet.
    pub fn locate(&self, written: &str) -> PathBuf {
        match (Path::new(written).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(written),
        }
    }

    /// Relative if it is inside the workspace.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }

    fn error(&self, path: &Path, problem: impl Into<Problem>) -> FileError {
        let problem = match problem.into() {
            Problem::Io(error) if error.kind() == io::ErrorKind::NotFound => Problem::Missing,
            problem => problem,
        };
        FileError { path: self.name(path), problem }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct FileError {
    pub path: String,
    pub problem: Problem,
}

impl From<FileError> for String {
    fn from(error: FileError) -> Self {
        error.to_string()
    }
}

/// Each message is for the model, and says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("no such file; search_files with a glob finds files by name")]
    Missing,
    #[error("not a regular file; use run_command for folders, pipes and devices")]
    NotAFile,
    #[error("a binary file, or text in UTF-16; use run_command for it")]
    Binary,
    #[error("larger than 32 MiB, the most that can be edited; use run_command for it")]
    TooLarge,
    #[error("the file is read-only; if it is meant to change, make it writable first")]
    ReadOnly,
    #[error("the file has changed since you read it, and is left as it is; read it again, then redo the change")]
    Stale,
    #[error("the file exists and you have not read it, so writing would lose its content; read it first")]
    Unread,
    #[error("the file exists already; choose another name, or delete it first")]
    Exists,
    #[error("a link or a very large file can only be deleted in a patch; replace it in a call of its own")]
    NamedTwice,
    #[error("the file is not UTF-8, and writing it whole would damage its other characters; use edit_file")]
    NotUtf8,
    #[error("{0}")]
    Image(String),
    #[error("there is no line {offset}: the file has {lines} lines")]
    PastTheEnd { offset: u64, lines: u64 },
    #[error("{place}{error}\nNothing was changed.")]
    Edit { place: String, error: EditError },
    #[error(transparent)]
    Io(#[from] io::Error),
}
