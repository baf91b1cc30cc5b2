//! `diff`: what turns changed.

use lathe_protocol::Failure;
use lathe_runtime::Site;
use lathe_workspace::undo::UndoError;
use serde_json::json;

use crate::{Report, one_line};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The turn, as `lathe undo --list` numbers them [default: the one that undo would take back]
    turn: Option<u32>,
    /// Show this turn and all later ones together
    #[arg(long, value_name = "TURN", conflicts_with = "turn")]
    to: Option<u32>,
    /// Only this session's turns
    #[arg(long, value_name = "SESSION")]
    id: Option<String>,
    /// Only name the files, with their lines added and removed
    #[arg(long)]
    stat: bool,
}

pub fn run(site: &Site, arguments: &Arguments) -> Result<Report, Failure> {
    let (mut text, mut files, mut numbers) = (String::new(), Vec::new(), Vec::new());
    let workspace = site.workspace();
    let mut describe = |history: lathe_workspace::undo::History| -> Result<(), UndoError> {
        let mut turns = history.standing(arguments.to.or(arguments.turn), arguments.id.as_deref())?;
        if arguments.turn.is_some() {
            turns = history.turns()?.into_iter().filter(|turn| Some(turn.number) == arguments.turn).collect();
        }
        numbers.extend(turns.iter().map(|turn| turn.number));
        for change in history.net_changes(&turns)? {
            let name = workspace.name(&change.path);
            let diff = history.diff(&name, &change)?;
            let status = match (change.before, change.after) {
                (None, _) => "added",
                (_, None) => "deleted",
                _ => "modified",
            };
            text += &if arguments.stat {
                format!("{status:8}  +{:<5} -{:<5} {}\n", diff.added, diff.removed, one_line(&name))
            } else {
                diff.text.clone()
            };
            let patch = (!arguments.stat).then_some(diff.text);
            files.push(
                json!({"path": name, "status": status, "added": diff.added, "removed": diff.removed, "patch": patch}),
            );
        }
        Ok(())
    };
    site.history()?.map(&mut describe).transpose().map_err(Failure::error)?;
    if files.is_empty() {
        text += "There are no changes to show.\n";
    }
    Ok(Report { text, json: json!({"turns": numbers, "files": files}) })
}
