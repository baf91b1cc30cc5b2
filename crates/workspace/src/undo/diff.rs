//! Changes as text, in git's form.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use lathe_store::ArchivedTurn;
use similar::{ChangeTag, TextDiff};

use super::{Author, Change, History, Kind, State, UndoError, contents};

/// After this the diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct FileDiff {
    pub text: String,
    pub added: usize,
    pub removed: usize,
}

type Side = Option<(State, Option<Vec<u8>>)>;

impl History {
    /// What the agent did to files over `turns`, which are given the newest first.
    pub fn net_changes(&self, turns: &[ArchivedTurn]) -> Result<Vec<Change>, UndoError> {
        let mut net = BTreeMap::new();
        for turn in turns {
            for change in self.changes(turn.number)?.into_iter().filter(|change| change.author != Author::User) {
                let before = change.before;
                net.entry(change.path.clone()).or_insert(change).before = before;
            }
        }
        Ok(net
            .into_values()
            .filter(|change| change.is_of_a_file() && (change.before != change.after || !change.is_saved()))
            .collect())
    }

    pub fn diff(&self, name: &str, change: &Change) -> Result<FileDiff, UndoError> {
        Ok(render(name, self.side(change.before)?, self.side(change.after)?))
    }

    /// How the file at `path` now differs from `expected`.
    pub fn clash(&self, name: &str, path: &Path, expected: Option<State>) -> Result<FileDiff, UndoError> {
        let now = contents::look(path).filter(|(state, _)| state.kind.has_content());
        Ok(render(name, self.side(expected)?, now.map(|(state, _)| (state, contents::read(path)))))
    }

    fn side(&self, state: Option<State>) -> Result<Side, UndoError> {
        let Some(state) = state.filter(|state| state.kind != Kind::Folder) else { return Ok(None) };
        Ok(Some((state, state.content.map(|id| self.archive.get(&id)).transpose()?.flatten())))
    }
}

fn render(name: &str, old: Side, new: Side) -> FileDiff {
    let name = if name.contains(char::is_control) { name.escape_debug().to_string() } else { name.to_owned() };
    let mut diff = FileDiff { text: format!("diff --git a/{name} b/{name}\n"), added: 0, removed: 0 };
    let mode = |side: &Side| {
        side.as_ref().map(|(state, _)| if state.kind == Kind::Link { 0o120_000 } else { 0o100_000 | state.mode })
    };
    let _ = match (mode(&old), mode(&new)) {
        (None, Some(mode)) => writeln!(diff.text, "new file mode {mode:o}"),
        (Some(mode), None) => writeln!(diff.text, "deleted file mode {mode:o}"),
        (Some(old), Some(new)) if old != new => writeln!(diff.text, "old mode {old:o}\nnew mode {new:o}"),
        _ => Ok(()),
    };
    let [from, to] = [("a", &old), ("b", &new)]
        .map(|(prefix, side)| side.as_ref().map_or("/dev/null".into(), |_| format!("{prefix}/{name}")));
    let [Some(old), Some(new)] = [old, new].map(|side| side.map_or(Some(Vec::new()), |(_, content)| content)) else {
        diff.text += "The content was not saved, being too large or unreadable.\n";
        return diff;
    };
    if old != new && (old.contains(&0) || new.contains(&0)) {
        let _ = writeln!(diff.text, "Binary files {from} and {to} differ");
        return diff;
    }
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    (diff.added, diff.removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
    let _ = write!(diff.text, "{}", lines.unified_diff().header(&from, &to));
    diff
}
