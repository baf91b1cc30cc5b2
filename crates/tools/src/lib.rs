//! The model's tools, a file each. A tool's description is a prompt: change it with the care of one.

mod apply_patch;
mod ask_user;
mod context;
mod delete_file;
mod edit_file;
mod find_symbol;
mod read_file;
mod recall;
mod run_command;
mod safekeeping;
mod search_code;
mod search_files;
mod todo;
mod wait_command;
mod write_file;

use std::sync::Arc;

use lathe_agent::{Offer, Tool};

pub use ask_user::AskUser;
pub use context::Context;
pub use safekeeping::Safekeeping;

/// Every tool, with how it is offered unless the user says otherwise.
pub fn all(context: &Arc<Context>, knows_apply_patch: bool) -> Vec<(Box<dyn Tool>, Offer)> {
    let patch_offer = if knows_apply_patch { Offer::Listed } else { Offer::Unannounced };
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
        (Box::new(todo::Todo), Offer::OnDemand),
    ]
}
