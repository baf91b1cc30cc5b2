//! lathe's own use of git. A repository's settings can name programs, and none of them is ever run from here.

mod config;
mod index;
mod log;
mod repository;

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

pub(crate) use config::{Entry, entries, replace_entries, runs_a_program};
pub(crate) use index::{Index, ObjectId};
pub use log::{Commit, commits, head_at};
pub use repository::Repository;

const NO_PROGRAMS: &[&str] = &["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.untrackedCache=false"];

fn command(folder: &Path) -> io::Result<Command> {
    let mut git = Command::new(lathe_config::find_program("git").ok_or(io::ErrorKind::NotFound)?);
    let kept = ["HOME", "XDG_CONFIG_HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    // With no protocol allowed, a partial clone cannot start a remote's helper. With no optional locks, nothing
    // writes the index.
    git.env_clear().envs(kept).envs([
        ("GIT_ALLOW_PROTOCOL", "none"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_OPTIONAL_LOCKS", "0"),
    ]);
    git.args(["--no-pager", "--no-replace-objects"]).args(NO_PROGRAMS.iter().flat_map(|setting| ["-c", setting]));
    git.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(git)
}

/// Gives `input` to the command while `read` takes its output.
fn exchange<T>(
    git: &mut Command,
    input: &[u8],
    read: impl FnOnce(&mut dyn io::BufRead) -> io::Result<T>,
) -> io::Result<T> {
    let mut child = git.spawn()?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let answer = std::thread::scope(|scope| {
        scope.spawn(move || { stdin }.write_all(input).is_ok());
        read(&mut io::BufReader::new(stdout))
    });
    if child.wait()?.success() { answer } else { Err(io::Error::other("git failed")) }
}

fn output(git: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    exchange(git, input, |out| {
        let mut bytes = Vec::new();
        out.read_to_end(&mut bytes).map(|_| bytes)
    })
}

/// The files with uncommitted changes, or with `untracked` those that git does not know.
pub fn uncommitted(folder: &Path, untracked: bool) -> io::Result<Vec<String>> {
    let mut status = command(folder)?;
    // To compare a file, git would pass it through the repository's filters.
    let settings = config::parse(&output(command(folder)?.args(["config", "--list", "-z"]), b"")?);
    let filters: Vec<_> = settings.iter().filter(|entry| entry.key.starts_with("filter.")).collect();
    if filters.iter().any(|entry| entry.key.contains('\u{fffd}')) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    for (nth, entry) in filters.iter().enumerate() {
        status.env(format!("GIT_CONFIG_KEY_{nth}"), &entry.key).env(format!("GIT_CONFIG_VALUE_{nth}"), "");
    }
    status.env("GIT_CONFIG_COUNT", filters.len().to_string());
    status.args([
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignore-submodules=all",
        if untracked { "-unormal" } else { "-uno" },
    ]);
    let listed = output(&mut status, b"")?;
    let wanted = listed.split(|byte| *byte == 0).filter(|line| line.starts_with(b"??") == untracked);
    Ok(wanted.filter_map(|line| line.get(3..)).map(|name| String::from_utf8_lossy(name).into()).collect())
}

pub(crate) fn head(git_folder: &Path) -> io::Result<String> {
    let id = output(command(git_folder)?.args(["--git-dir=.", "rev-parse", "HEAD"]), b"")?;
    Ok(String::from_utf8_lossy(&id).trim().to_owned())
}

/// Hands over each object's size, and with `contents` its bytes. An object that is missing gives `None`.
pub(crate) fn read_objects(
    git_folder: &Path,
    ids: impl Iterator<Item = impl std::fmt::Display>,
    contents: bool,
    mut take: impl FnMut(Option<(u64, Vec<u8>)>),
) -> io::Result<()> {
    let names: String = ids.map(|id| format!("{id}\n")).collect();
    let mut git = command(git_folder)?;
    git.args([
        "--git-dir=.",
        "cat-file",
        "--buffer",
        if contents { "--batch=%(objectsize)" } else { "--batch-check=%(objectsize)" },
    ]);
    exchange(&mut git, names.as_bytes(), |out| {
        let mut line = String::new();
        while out.read_line(&mut line)? > 0 {
            let (size, mut bytes) = (line.trim_end().parse::<u64>().ok(), Vec::new());
            if let Some(size) = size.filter(|_| contents) {
                out.take(size).read_to_end(&mut bytes)?;
                out.skip_until(b'\n')?;
            }
            take(size.map(|size| (size, bytes)));
            line.clear();
        }
        Ok(())
    })
}
