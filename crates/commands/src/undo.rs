//! `undo` and `redo`.

use std::fmt::Write;

use lathe_protocol::Failure;
use lathe_runtime::Site;
use lathe_workspace::Workspace;
use lathe_workspace::undo::{ArchivedTurn, History, KEPT_ENDING, Move, Plan, Skip, SkipReason, Step, UndoError};
use serde_json::{Value, json};

use crate::report::{local_time, one_line};
use crate::{Report, User};

const CLASH_LINES: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The same as `lathe redo`
    #[arg(value_parser = only_redo, value_name = "redo", conflicts_with_all = ["to", "id", "list"])]
    redo: Option<String>,
    /// Go back to before this turn, taking back it and all later ones
    #[arg(long, value_name = "TURN")]
    to: Option<u32>,
    /// Only this session's turns
    #[arg(long, value_name = "SESSION")]
    id: Option<String>,
    /// List the turns that changed files here
    #[arg(long, conflicts_with_all = ["to", "dry_run"])]
    list: bool,
    #[command(flatten)]
    manner: Manner,
}

#[derive(Debug, Default, clap::Args)]
pub struct Manner {
    /// Only say what would be done
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Also restore files that would be skipped, keeping each as it is now in NAME.before-undo
    #[arg(long)]
    force: bool,
    /// The user is counting a session's turns, so the workspace's numbers would mislead.
    #[arg(skip)]
    hides_numbers: bool,
}

fn only_redo(word: &str) -> Result<String, &'static str> {
    (word == "redo").then(|| word.to_owned()).ok_or("to go back to before a turn, use --to TURN")
}

pub fn undo(site: &Site, arguments: &Arguments, user: &mut dyn User) -> Result<Report, Failure> {
    if arguments.redo.is_some() {
        return redo(site, &arguments.manner, user);
    }
    let (history, session) = (site.history()?, arguments.id.as_deref());
    if arguments.list {
        return list(history.as_ref(), session).map_err(Failure::error);
    }
    let turns =
        history.as_ref().map(|history| history.back_to(arguments.to, session)).transpose().map_err(Failure::error)?;
    let nothing = || Failure::error(format!("there is nothing to undo in {}", site.root().display()));
    let (history, turns) = history.zip(turns.filter(|turns| !turns.is_empty())).ok_or_else(nothing)?;
    carry_out(history, turns, false, &arguments.manner, &site.workspace(), user).map_err(Failure::error)
}

/// `turns` are given the newest first.
pub fn take_back(site: &Site, turns: Vec<ArchivedTurn>, user: &mut dyn User) -> Result<Report, Failure> {
    let history = site.history()?.ok_or_else(|| Failure::error("there is nothing to undo"))?;
    carry_out(history, turns, false, &Manner { hides_numbers: true, ..Manner::default() }, &site.workspace(), user)
        .map_err(Failure::error)
}

pub fn redo(site: &Site, manner: &Manner, user: &mut dyn User) -> Result<Report, Failure> {
    let history = site.history()?;
    let turns = history.as_ref().map(History::last_undone).transpose().map_err(Failure::error)?;
    let nothing = || Failure::error(format!("there is nothing to redo in {}", site.root().display()));
    let (history, turns) = history.zip(turns.filter(|turns| !turns.is_empty())).ok_or_else(nothing)?;
    carry_out(history, turns, true, manner, &site.workspace(), user).map_err(Failure::error)
}

fn carry_out(
    mut history: History,
    turns: Vec<ArchivedTurn>,
    is_redo: bool,
    manner: &Manner,
    workspace: &Workspace,
    user: &mut dyn User,
) -> Result<Report, UndoError> {
    let mut plan = history.plan(turns, is_redo, manner.force)?;
    let (mut text, foreseen) = (describe(&plan, &history, manner, workspace)?, plan.skipped.len());
    let has_work = !plan.steps.is_empty() || !plan.moves.is_empty();
    if plan.turns.is_empty() && !has_work {
        return Err(UndoError::Nothing("those turns are undone already".into()));
    }
    let is_applied = !manner.dry_run && (!has_work || user.confirm(&std::mem::take(&mut text)));
    if is_applied {
        history.apply(&mut plan)?;
    }
    text.extend(plan.skipped[foreseen..].iter().map(|skip| skip_line(skip, workspace)));
    let done: Vec<_> = plan.steps.iter().filter(|step| step.is_of_a_file()).collect();
    let count = done.len() + plan.moves.len();
    let count = format!("{count} file{}", if count == 1 { "" } else { "s" });
    text += &match (is_applied, is_redo) {
        (false, _) => "Nothing was changed.\n".into(),
        (true, false) if done.is_empty() && plan.moves.is_empty() && !plan.skipped.is_empty() => {
            "Nothing was changed. `--force` restores skipped files too, and `--to TURN` reaches earlier turns.\n".into()
        }
        (true, false) => format!("Undone: {count}. `lathe redo` reverses this.\n"),
        (true, true) => format!("Redone: {count}.\n"),
    };
    let skipped = |skip: &Skip| json!({"path": workspace.name(&skip.path), "reason": skip.reason.to_string()});
    let json = json!({
        "turns": Vec::from_iter(plan.turns.iter().map(|turn| turn.number)),
        "applied": is_applied,
        "files": Vec::from_iter(done.iter().map(|step| json!({"path": workspace.name(&step.path), "action": verb(step)}))),
        "moved": Vec::from_iter(plan.moves.iter().map(|moved| json!({"from": workspace.name(&moved.from), "to": workspace.name(&moved.to)}))),
        "skipped": Vec::from_iter(plan.skipped.iter().map(skipped)),
    });
    Ok(Report::new(text, json))
}

fn describe(plan: &Plan, history: &History, manner: &Manner, workspace: &Workspace) -> Result<String, UndoError> {
    let what = if plan.is_redo { "Redo" } else { "Undo" };
    let heading = |turn: &ArchivedTurn| match manner.hides_numbers {
        true => format!("{what}: {:.70}\n", one_line(&turn.prompt)),
        false => format!("{what} turn {}\n", turn_line(turn)),
    };
    let mut text: String = plan.turns.iter().map(heading).collect();
    for step in &plan.steps {
        let slash = if step.is_of_a_file() { "" } else { "/" };
        let kept =
            if step.keeps_present { format!(", keeping the present one as *.{KEPT_ENDING}") } else { String::new() };
        let if_empty = if step.to.is_none() && !step.is_of_a_file() { ", if that leaves it empty" } else { "" };
        let _ = writeln!(text, "  {:8} {}{slash}{kept}{if_empty}", verb(step), one_line(&workspace.name(&step.path)));
    }
    for Move { from, to } in &plan.moves {
        let _ = writeln!(text, "  move     {} to {}", one_line(&workspace.name(from)), one_line(&workspace.name(to)));
    }
    if !plan.is_redo && plan.turns.iter().any(|turn| turn.moved_head) {
        text += "  note     git's HEAD also moved (a commit, reset or checkout). That stays; see `git reflog`\n";
    }
    for skip in &plan.skipped {
        text += &skip_line(skip, workspace);
        if let SkipReason::ChangedSince(expected) = skip.reason {
            let clash = history.clash("", &skip.path, expected)?.text;
            let mut lines = clash.lines().skip_while(|line| !line.starts_with("@@"));
            text.extend(lines.by_ref().take(CLASH_LINES).map(|line| format!("             {line}\n")));
            text.extend(lines.next().map(|_| "             …\n"));
        }
    }
    Ok(text)
}

fn verb(step: &Step) -> &'static str {
    match (step.from, step.to) {
        (None, _) => "recreate",
        (_, None) => "remove",
        _ => "restore",
    }
}

fn skip_line(skip: &Skip, workspace: &Workspace) -> String {
    format!("  skip     {}: {}\n", one_line(&workspace.name(&skip.path)), skip.reason)
}

fn turn_line(turn: &ArchivedTurn) -> String {
    let prompt: String = one_line(&turn.prompt).chars().take(70).collect();
    format!("{}  {}  {prompt}", turn.number, local_time(turn.at))
}

fn list(history: Option<&History>, session: Option<&str>) -> Result<Report, UndoError> {
    let (mut text, mut turns) = (String::new(), Vec::<Value>::new());
    for history in history.into_iter() {
        for turn in history.turns()?.into_iter().rev().filter(|turn| session.is_none_or(|id| id == turn.session_id)) {
            let (files, is_undone) =
                (history.net_changes(std::slice::from_ref(&turn))?.len(), turn.undone_by.is_some());
            let _ =
                writeln!(text, "{}  ({files} changed{})", turn_line(&turn), if is_undone { ", undone" } else { "" });
            turns.push(json!({
                "turn": turn.number, "at": turn.at.to_string(), "sessionId": turn.session_id, "prompt": turn.prompt,
                "files": files, "undone": is_undone,
            }));
        }
    }
    if turns.is_empty() {
        text += "No turn has changed files here.\n";
    }
    Ok(Report::new(text, json!({"turns": turns})))
}
