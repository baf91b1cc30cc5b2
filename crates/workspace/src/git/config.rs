//! Git's settings, read and written by git itself, and which of them run programs.

use std::io;
use std::path::Path;

use super::{command, output};

/// Every key of these sections runs a program, reads more settings, or sends credentials elsewhere.
const SECTIONS: &[&str] = &[
    "alias",
    "browser",
    "credential",
    "difftool",
    "filter",
    "guitool",
    "hook",
    "http",
    "imap",
    "include",
    "includeif",
    "instaweb",
    "man",
    "mergetool",
    "pager",
    "protocol",
    "sendemail",
    "url",
];
/// How the other such keys end.
const ENDINGS: &[&str] = &[
    "command",
    "cmd",
    "program",
    "helper",
    "editor",
    "pager",
    "tool",
    "hook",
    "proxy",
    "driver",
    "browser",
    "viewer",
    ".askpass",
    ".external",
    ".textconv",
    ".fsmonitor",
    ".hookspath",
    ".uploadpack",
    ".receivepack",
    ".vcs",
    ".difffilter",
    ".templatedir",
    ".clean",
    ".smudge",
    ".standalonetransferagent",
    ".worktree",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub value: String,
}

pub fn runs_a_program(entry: &Entry) -> bool {
    let key = entry.key.to_lowercase();
    SECTIONS.iter().any(|section| key.split('.').next() == Some(section))
        || ENDINGS.iter().any(|ending| key.ends_with(ending))
        || key.starts_with("lfs.customtransfer.")
        || (key.ends_with(".update") && entry.value.starts_with('!'))
        || entry.value.starts_with("ext::")
}

/// The entries of a settings file's text, without those of the files that it includes.
pub fn entries(text: &[u8]) -> io::Result<Vec<Entry>> {
    Ok(parse(&output(command(Path::new("/"))?.args(["config", "--file", "-", "--no-includes", "--list", "-z"]), text)?))
}

pub(super) fn parse(listing: &[u8]) -> Vec<Entry> {
    let entry = |text: &str| {
        let (key, value) = text.split_once('\n').unwrap_or((text, "true"));
        Entry { key: key.into(), value: value.into() }
    };
    String::from_utf8_lossy(listing).split_terminator('\0').map(entry).collect()
}

/// Gives `key` the values that it has among `wanted`, and no others.
pub fn replace_entries(file: &Path, key: &str, wanted: &[Entry]) -> io::Result<()> {
    let edit =
        |arguments: &[&str]| output(command(Path::new("/"))?.args(["config", "--file"]).arg(file).args(arguments), b"");
    // This fails if the key is not there.
    let _ = edit(&["--unset-all", "--", key]);
    wanted
        .iter()
        .filter(|entry| entry.key == key)
        .try_for_each(|entry| edit(&["--add", "--", key, &entry.value]).map(drop))
}
