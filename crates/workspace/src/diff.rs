//! Two versions of a file as a diff in git's form.

use std::fmt::Write;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

/// After this the diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct FileDiff {
    pub text: String,
    pub added: usize,
    pub removed: usize,
}

/// `None` is no file. `headers` are lines to follow the first.
pub fn unified(name: &str, headers: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> FileDiff {
    let name = if name.contains(char::is_control) { name.escape_debug().to_string() } else { name.to_owned() };
    let mut diff = FileDiff { text: format!("diff --git a/{name} b/{name}\n{headers}"), added: 0, removed: 0 };
    let [from, to] =
        [("a", old), ("b", new)].map(|(prefix, side)| side.map_or("/dev/null".into(), |_| format!("{prefix}/{name}")));
    if headers.is_empty() && old.is_some() != new.is_some() {
        diff.text += if old.is_none() { "new file\n" } else { "deleted file\n" };
    }
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    if old != new && (old.contains(&0) || new.contains(&0)) {
        let _ = writeln!(diff.text, "Binary files {from} and {to} differ");
        return diff;
    }
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    (diff.added, diff.removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
    let _ = write!(diff.text, "{}", lines.unified_diff().header(&from, &to));
    diff
}
