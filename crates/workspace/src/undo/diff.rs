//! What turns have changed, as text.

use std::collections::BTreeMap;
use std::path::Path;

use lathe_store::ArchivedTurn;

use super::{Author, Change, History, Kind, State, UndoError, contents};
use crate::diff::{FileDiff, unified};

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
    let mode = |side: &Side| {
        side.as_ref().map(|(state, _)| if state.kind == Kind::Link { 0o120_000 } else { 0o100_000 | state.mode })
    };
    let modes = match (mode(&old), mode(&new)) {
        (None, Some(mode)) => format!("new file mode {mode:o}\n"),
        (Some(mode), None) => format!("deleted file mode {mode:o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    match [old, new].map(|side| side.map(|(_, content)| content)) {
        [Some(None), _] | [_, Some(None)] => {
            unified(name, &(modes + "The content was not saved, being too large or unreadable.\n"), None, None)
        }
        [old, new] => unified(name, &modes, old.flatten().as_deref(), new.flatten().as_deref()),
    }
}
