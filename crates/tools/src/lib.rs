//! The model's tools, a file each. A tool's description is a prompt: change it with the care of one.

mod apply_patch;
mod ask_user;
mod checking;
mod context;
mod delete_file;
mod edit_file;
mod find_symbol;
mod get_diagnostics;
mod read_file;
mod recall;
mod run_command;
mod run_tests;
mod safekeeping;
mod search_code;
mod search_files;
mod todo;
mod wait_command;
mod workspace_graph;
mod write_file;

use std::sync::Arc;

use lathe_agent::{Offer, Tool};
use lathe_checks::{has_checker, has_runner};
use lathe_index::Project;

pub use ask_user::AskUser;
pub use context::Context;
pub use safekeeping::Safekeeping;

/// Every tool, with how it is offered unless the user says otherwise.
pub fn all(context: &Arc<Context>, knows_apply_patch: bool, projects: &[Project]) -> Vec<(Box<dyn Tool>, Offer)> {
    let patch_offer = if knows_apply_patch { Offer::Listed } else { Offer::Unannounced };
    let where_any =
        |applies: fn(&Project) -> bool| if projects.iter().any(applies) { Offer::OnDemand } else { Offer::Unannounced };
    let has_graph = |project: &Project| matches!(project.kind, "Rust" | "Go" | ".NET" | "JavaScript" | "TypeScript");
    vec![
        (Box::new(read_file::ReadFile(context.clone())), Offer::Listed),
        (Box::new(write_file::WriteFile(context.clone())), Offer::Listed),
        (Box::new(edit_file::EditFile(context.clone())), Offer::Listed),
        (Box::new(apply_patch::ApplyPatch(context.clone())), patch_offer),
        (Box::new(search_files::SearchFiles(context.clone())), Offer::Listed),
        (Box::new(search_code::SearchCode(context.clone())), Offer::Listed),
        (Box::new(run_command::RunCommand(context.clone())), Offer::Listed),
        (Box::new(delete_file::DeleteFile(context.clone())), Offer::OnDemand),
        (Box::new(wait_command::WaitCommand(context.clone())), Offer::OnDemand),
        (Box::new(find_symbol::FindSymbol(context.clone())), Offer::OnDemand),
        (Box::new(run_tests::RunTests(context.clone())), where_any(has_runner)),
        (Box::new(get_diagnostics::GetDiagnostics(context.clone())), where_any(has_checker)),
        (Box::new(workspace_graph::WorkspaceGraph(context.clone())), where_any(has_graph)),
        (Box::new(todo::Todo), Offer::OnDemand),
    ]
}
