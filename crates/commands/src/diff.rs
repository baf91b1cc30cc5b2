//! `diff`: what turns changed.

use lathe_protocol::Failure;
use lathe_runtime::Site;
use lathe_workspace::resolve_parent;
use lathe_workspace::undo::UndoError;
use serde_json::json;

use crate::Report;
use crate::report::one_line;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A turn, as `lathe undo --list` numbers them [default: the one that undo would take back], and files or folders
    #[arg(value_name = "TURN|PATH")]
    selection: Vec<String>,
    /// Show this turn and all later ones together
    #[arg(long, value_name = "TURN")]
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
    let turn = arguments.selection.first().and_then(|first| first.parse::<u32>().ok());
    let paths = arguments.selection.iter().skip(usize::from(turn.is_some()));
    let paths: Vec<_> =
        paths.filter_map(|path| std::path::absolute(path).ok()).map(|path| resolve_parent(&path)).collect();
    let mut describe = |history: lathe_workspace::undo::History| -> Result<(), UndoError> {
        let mut turns = history.back_to(arguments.to.or(turn), arguments.id.as_deref())?;
        turns.retain(|listed| if turn.is_some() { Some(listed.number) == turn } else { listed.undone_by.is_none() });
        numbers.extend(turns.iter().map(|turn| turn.number));
        for change in history
            .net_changes(&turns)?
            .into_iter()
            .filter(|change| paths.is_empty() || paths.iter().any(|path| change.path.starts_with(path)))
        {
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
    Ok(Report::new(text, json!({"turns": numbers, "files": files})))
}
