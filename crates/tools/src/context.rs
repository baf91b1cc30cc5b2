//! What the tools of one session work on, and the steps that they share.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use lathe_agent::{Action, Grant, Outcome};
use lathe_index::{IndexError, Language, Place, Watcher};
use lathe_policy::{Confinement, Effect, LivePolicy, is_env_file};
use lathe_protocol::Record;
use lathe_shell::{Shell, any_alive};
use lathe_workspace::{Changes, Secrets, Workspace, resolve, resolve_parent};
use tokio_util::sync::CancellationToken;

use crate::Safekeeping;

/// Turns the placeholders in the model's text back into their secrets.
pub type Reveal<'a> = &'a (dyn Fn(&str) -> Result<String, String> + Sync);

type Stage = dyn Fn(&mut Changes<'_>, Reveal<'_>) -> Result<String, String> + Send + Sync;

/// A larger file would hold up the step for a tenth of a second.
const LARGEST_CHECKED_BYTES: usize = 300 * 1024;

struct Until(CancellationToken);

impl Watcher for Until {
    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

pub struct Context {
    pub workspace: Workspace,
    pub knowledge: Place,
    pub shell: Shell,
    pub secrets: Secrets,
    pub safekeeping: Mutex<Safekeeping>,
    pub policy: LivePolicy,
    pub takes_images: AtomicBool,
    /// Reads the record with this number from the session's journal.
    pub recall: Box<dyn Fn(u64) -> Result<Option<Record>, String> + Send + Sync>,
}

impl Context {
    pub fn takes_images(&self) -> bool {
        self.takes_images.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Where a path that the model wrote leads.
    pub(crate) fn resolve(&self, written: &str) -> PathBuf {
        let (path, own_logs) = (resolve(&self.workspace.locate(written)), &self.shell.log_folder);
        // A fork's history names the logs of the session that it came from, and it has its own links to them.
        let is_a_sessions = path.parent().and_then(Path::parent) == own_logs.parent();
        let own = path.file_name().filter(|_| is_a_sessions).map(|name| own_logs.join(name));
        own.filter(|own| own.is_file()).unwrap_or(path)
    }

    pub fn safekeeping(&self) -> MutexGuard<'_, Safekeeping> {
        self.safekeeping.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        self.shell.sandbox.credentials.covers(path)
    }

    pub fn is_env_file(&self, path: &Path) -> bool {
        is_env_file(path) && path.is_file() && !self.shell.sandbox.credentials.is_allowed(path)
    }

    /// To be called for a file that is about to be shown.
    pub fn note_secrets_in(&self, path: &Path) {
        if is_env_file(path) {
            self.secrets.learn_from(path);
        }
    }

    /// An action that changes `paths`, all or none. It runs without a pause, so no interruption can split it from
    /// its result.
    pub(crate) fn change(
        self: &Arc<Self>,
        paths: Vec<PathBuf>,
        stage: impl Fn(&mut Changes<'_>, Reveal<'_>) -> Result<String, String> + Send + Sync + 'static,
    ) -> Action {
        let (context, stage) = (self.clone(), Arc::new(stage));
        let preview = {
            let (context, paths, stage) = (context.clone(), paths.clone(), stage.clone());
            move || context.preview(&paths, &*stage)
        };
        let action = Action::new(Effect::Write(paths.clone()), async move |grant| {
            let mut notices = context.safekeeping().before_write(&paths)?;
            let is_private = paths.iter().any(|path| context.is_env_file(path));
            let committed = context.as_judged(&paths, || {
                let mut changes = context.workspace.changes();
                let copied = OnceLock::new();
                let text = stage(&mut changes, &|text| {
                    context.secrets.reveal(text, &paths, &|name| _ = copied.set(name.to_owned()))
                })?;
                let diff = grant.watcher.is_some().then(|| context.secrets.mask(changes.diff()));
                let (text, seen) = (text + &context.syntax_errors(&changes), changes.commit()?);
                let note = if seen.is_empty() { "\nThe content is the same as before." } else { "" };
                let names = || Vec::from_iter(paths.iter().map(|path| context.workspace.name(path))).join(", ");
                let notices =
                    Vec::from_iter(copied.get().map(|name| format!("wrote the real value of {name} into {}", names())));
                Ok(with_notices(Outcome { seen, diff, ..Outcome::text(text + note) }, notices))
            });
            notices.extend(context.safekeeping().after_write(&paths));
            let mut outcome = committed.unwrap_or_else(Outcome::error);
            // A near match or a miss quotes the file, which must not stand in for reading it.
            if let Some(end) = outcome.text.find('\n').filter(|_| is_private) {
                outcome.text.replace_range(end.., " [The lines of a .env file are not shown.]");
            }
            Ok(with_notices(outcome, notices))
        });
        action.with_preview(Box::new(preview))
    }

    fn preview(&self, paths: &[PathBuf], stage: &Stage) -> Result<Option<String>, String> {
        let staged = self.as_judged(paths, || {
            let mut changes = self.workspace.changes();
            stage(&mut changes, &|text| self.secrets.reveal(text, paths, &|_| {}))?;
            Ok(Outcome { diff: Some(self.secrets.mask(changes.diff())), ..Outcome::default() })
        });
        match staged {
            // Whether an edit fits a `.env` file must not be found out unasked.
            Err(_) if paths.iter().any(|path| self.is_env_file(path)) => Ok(None),
            staged => staged.map(|outcome| outcome.diff),
        }
    }

    /// An action that reads `path` on another thread, and is abandoned if the turn is interrupted.
    pub(crate) fn look(
        self: &Arc<Self>,
        path: PathBuf,
        read: impl FnOnce(&Self, &(dyn Fn() -> bool + Sync)) -> Result<Outcome, String> + Send + 'static,
    ) -> Action {
        let context = self.clone();
        Action::new(Effect::Read(path.clone()), async move |grant| {
            let cancel = grant.cancel.clone();
            let reading = tokio::task::spawn_blocking(move || {
                context.as_judged(&[path], || read(&context, &|| cancel.is_cancelled()))
            });
            let finished = grant.cancel.run_until_cancelled(reading).await.filter(|_| !grant.cancel.is_cancelled());
            finished.ok_or("Interrupted before it finished.")?.map_err(|error| error.to_string())?
        })
    }

    /// An action that asks the knowledge base, which follows no link and so needs no restraint.
    pub(crate) fn consult(
        &self,
        question: impl FnOnce(&Place, &dyn Watcher) -> Result<String, IndexError> + Send + 'static,
    ) -> Action {
        let place = self.knowledge.clone();
        Action::new(Effect::Read(self.workspace.root().into()), async move |grant| {
            let until = Until(grant.cancel.clone());
            let asking = tokio::task::spawn_blocking(move || question(&place, &until));
            let answer = grant.cancel.run_until_cancelled(asking).await.ok_or("Interrupted before it finished.")?;
            answer
                .map_err(|error| error.to_string())?
                .map(Outcome::text)
                .map_err(|error| format!("{error}. Use search_files."))
        })
    }

    /// What the model should know of files that it has just broken.
    fn syntax_errors(&self, changes: &Changes<'_>) -> String {
        let note = |(path, before, after): (&Path, &[u8], &[u8])| {
            let name = self.workspace.name(path);
            let language = Language::of(&name).filter(|_| after.len() <= LARGEST_CHECKED_BYTES)?;
            let line =
                language.broken_by_edit(&lathe_config::decode_text(before), &lathe_config::decode_text(after))?;
            Some(format!("\n[{name} now seems to have a syntax error, near line {line}.]"))
        };
        changes.contents().filter_map(note).collect()
    }

    /// Works on the very paths that the gate has judged. While a command runs, which could swap a folder for a link
    /// at any moment, the kernel holds the work to that command's limits.
    fn as_judged(
        &self,
        paths: &[PathBuf],
        work: impl FnOnce() -> Result<Outcome, String> + Send,
    ) -> Result<Outcome, String> {
        if let Some(moved) = paths.iter().find(|path| resolve_parent(path) != **path) {
            return Err(format!(
                "{}: a folder on this path has become a link; make the call again.",
                self.workspace.name(moved)
            ));
        }
        paths.iter().for_each(|path| self.note_secrets_in(path));
        let policy = self.policy.now();
        match policy.confinement() {
            // No command can change a path then. In a read-only mode, one from before the mode still can.
            Confinement::ReadOnly if !policy.mode.is_read_only() => work(),
            confinement if confinement != Confinement::None && any_alive() => {
                self.shell.sandbox.restrained(confinement, work).map_err(|error| error.to_string())?
            }
            _ => work(),
        }
    }

    /// Returns notices. A turn's first command waits for the snapshot.
    pub(crate) async fn before_command(self: &Arc<Self>, grant: &Grant) -> Result<Vec<String>, String> {
        let mut notices = Vec::new();
        if !grant.decision.only_reads && self.safekeeping().needs_snapshot() {
            let (context, cancel) = (self.clone(), grant.cancel.clone());
            let taking =
                tokio::task::spawn_blocking(move || context.safekeeping().take_snapshot(&|| cancel.is_cancelled()));
            notices.extend(taking.await.map_err(|error| error.to_string())??);
        }
        let mut safekeeping = self.safekeeping();
        notices.extend(safekeeping.before_command(&grant.decision)?);
        self.shell.sandbox.set_git_places(safekeeping.git_places());
        Ok(notices)
    }
}

/// Tells both the model and the user.
pub fn with_notices(mut outcome: Outcome, notices: Vec<String>) -> Outcome {
    outcome.text.extend(notices.iter().map(|notice| format!("\n[lathe {notice}]")));
    outcome.notices.extend(notices);
    outcome
}
