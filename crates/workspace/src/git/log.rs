//! What past commits say, and which files they changed.

use std::io;
use std::path::Path;

use super::{command, output};

pub struct Commit {
    pub id: String,
    pub message: String,
    /// From the folder that was asked about.
    pub paths: Vec<String>,
}

pub fn head_at(folder: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&output(command(folder)?.args(["rev-parse", "--verify", "-q", "HEAD"]), b"")?)
        .trim()
        .into())
}

/// The newest first, without merges, and without those that `known` has.
pub fn commits(folder: &Path, head: &str, known: Option<&str>, most: usize) -> io::Result<Vec<Commit>> {
    let mut log = command(folder)?;
    // The plumbing command heeds none of the settings that would run a program, such as for signatures.
    let listed = output(
        log.args(["rev-list", "--no-merges", &format!("-{most}"), head])
            .args(known.map(|known| format!("^{known}")))
            .arg("--"),
        b"",
    )?;
    let mut changes = command(folder)?;
    changes.args([
        "diff-tree",
        "--stdin",
        "-r",
        "-z",
        "--root",
        "--relative",
        "--no-renames",
        "--name-only",
        "--format=%x00%H%n%B",
    ]);
    let text = output(&mut changes, &listed)?;
    let commit = |record: &str| {
        let mut fields = record.trim_start_matches('\0').split('\0');
        let (id, message) = fields.next()?.split_once('\n')?;
        let paths = fields.map(|path| path.trim_start_matches('\n')).filter(|path| !path.is_empty()).map(Into::into);
        Some(Commit { id: id.into(), message: message.into(), paths: paths.collect() })
    };
    Ok(String::from_utf8_lossy(&text).split("\0\0").filter_map(commit).collect())
}
