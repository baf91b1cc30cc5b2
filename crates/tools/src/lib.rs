//! The model's tools, a file each. A tool's description is a prompt: change it with the care of one.

mod apply_patch;
mod delete_file;
mod edit_file;
mod read_file;
mod run_command;
mod search_files;
mod write_file;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use lathe_agent::{Action, Offer, Outcome, Tool};
use lathe_policy::Effect;
use lathe_shell::Shell;
use lathe_workspace::{Changes, FileError, Workspace, resolve};

/// What the tools of one session work on.
pub struct Context {
    pub workspace: Workspace,
    pub shell: Shell,
    pub takes_images: bool,
    /// The files that the file tools have created in this run.
    pub created: Mutex<HashSet<PathBuf>>,
}

/// Every tool, with how it is offered unless the user says otherwise.
pub fn all(context: &Arc<Context>, knows_apply_patch: bool) -> Vec<(Box<dyn Tool>, Offer)> {
    let patch_offer = if knows_apply_patch { Offer::Listed } else { Offer::Unannounced };
    vec![
        (Box::new(read_file::ReadFile(context.clone())), Offer::Listed),
        (Box::new(write_file::WriteFile(context.clone())), Offer::Listed),
        (Box::new(edit_file::EditFile(context.clone())), Offer::Listed),
        (Box::new(apply_patch::ApplyPatch(context.clone())), patch_offer),
        (Box::new(search_files::SearchFiles(context.clone())), Offer::Listed),
        (Box::new(run_command::RunCommand(context.clone())), Offer::Listed),
        (Box::new(delete_file::DeleteFile(context.clone())), Offer::OnDemand),
    ]
}

impl Context {
    /// Where a path that the model wrote leads.
    fn resolve(&self, written: &str) -> PathBuf {
        resolve(&self.workspace.locate(written))
    }

    pub fn has_created(&self, path: &Path) -> bool {
        self.created.lock().unwrap_or_else(PoisonError::into_inner).contains(path)
    }

    /// An action that changes `paths`, all or none. It runs without a pause, so no interruption can split it from
    /// its result.
    fn change(
        self: &Arc<Self>,
        paths: Vec<PathBuf>,
        stage: impl FnOnce(&mut Changes<'_>) -> Result<String, FileError> + Send + 'static,
    ) -> Action {
        let context = self.clone();
        Action::new(Effect::Write(paths), async move |_| {
            let mut changes = context.workspace.changes();
            let mut outcome = Outcome::text(stage(&mut changes).map_err(|error| error.to_string())?);
            for (version, is_new) in changes.commit().map_err(|error| error.to_string())? {
                let path = PathBuf::from(&version.path);
                outcome.changed.push(context.workspace.name(&path));
                context.created.lock().unwrap_or_else(PoisonError::into_inner).extend(is_new.then_some(path));
                outcome.seen.push(version);
            }
            if outcome.changed.is_empty() {
                outcome.text += "\nThe content is the same as before.";
            }
            Ok(outcome)
        })
    }

    /// An action that reads `path` on another thread, and is abandoned if the turn is interrupted.
    fn look(
        self: &Arc<Self>,
        path: PathBuf,
        read: impl FnOnce(&Self, &(dyn Fn() -> bool + Sync)) -> Result<Outcome, String> + Send + 'static,
    ) -> Action {
        let context = self.clone();
        Action::new(Effect::Read(path), async move |grant| {
            let cancel = grant.cancel.clone();
            let reading = tokio::task::spawn_blocking(move || read(&context, &|| cancel.is_cancelled()));
            let finished = grant.cancel.run_until_cancelled(reading).await.filter(|_| !grant.cancel.is_cancelled());
            finished.ok_or("Interrupted before it finished.")?.map_err(|error| error.to_string())?
        })
    }
}
