//! Each compaction's document, as a file that the user can read. The journal has its own copy.

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) fn path(session_folder: &Path, record: u64) -> PathBuf {
    session_folder.join(format!("checkpoint-{record}.md"))
}

/// The oldest first, each with the number of its record.
pub fn list(session_folder: &Path) -> Vec<(u64, PathBuf)> {
    let numbered = |file: PathBuf| {
        Some((file.file_name()?.to_str()?.strip_prefix("checkpoint-")?.strip_suffix(".md")?.parse().ok()?, file))
    };
    let mut files: Vec<_> = fs::read_dir(session_folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| numbered(entry.path()))
        .collect();
    files.sort();
    files
}
