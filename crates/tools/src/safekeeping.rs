//! What happens around every tool that changes things: undo records it, and the guard checks what it did.

use std::path::{Path, PathBuf};

use lathe_policy::{Decision, PROJECT_SETTINGS};
use lathe_shell::{GitPlaces, any_alive};
use lathe_workspace::git::Repository;
use lathe_workspace::undo::{Recorded, Recorder, UndoError};
use lathe_workspace::{Guard, resolve};

pub struct Safekeeping {
    pub recorder: Recorder,
    roots: Vec<PathBuf>,
    /// The user's settings, which can lie in the workspace.
    settings_file: PathBuf,
    state_folder: PathBuf,
    session_folder: PathBuf,
    /// Made when it is first needed.
    guarding: Option<(Guard, GitPlaces)>,
    /// A guarded command, or something that it started, may be running. If not, a change is the user's.
    is_armed: bool,
}

impl Safekeeping {
    pub fn new(
        recorder: Recorder,
        roots: Vec<PathBuf>,
        settings_file: PathBuf,
        state_folder: PathBuf,
        session_folder: PathBuf,
    ) -> Self {
        Self { recorder, roots, settings_file, state_folder, session_folder, guarding: None, is_armed: false }
    }

    fn guarding(&mut self) -> &mut (Guard, GitPlaces) {
        self.guarding.get_or_insert_with(|| {
            let repositories: Vec<_> = self.roots.iter().filter_map(|root| Repository::around(root)).collect();
            let genuine = || repositories.iter().filter(|repository| repository.is_genuine());
            let settings_file = resolve(&self.settings_file);
            let places = GitPlaces {
                writable: genuine().map(|repository| repository.common_folder.clone()).collect(),
                read_only: genuine().map(|repository| repository.common_folder.join("hooks")).collect(),
            };
            let named = self.roots.iter().flat_map(|root| PROJECT_SETTINGS.map(|name| root.join(name)));
            let settings = named.flat_map(|path| [resolve(&path), path]).chain([settings_file]).collect();
            let mut guard = Guard::new(
                &[&self.roots[..], &places.writable].concat(),
                settings,
                &self.state_folder,
                &self.session_folder,
            );
            guard.watch_nested(repositories, false);
            (guard, places)
        })
    }

    pub fn git_places(&mut self) -> GitPlaces {
        self.guarding().1.clone()
    }

    pub fn is_guarded(&mut self, path: &Path) -> bool {
        self.guarding().0.covers(path)
    }

    /// Brings the guard up to date, by putting things back or by taking them for the user's will.
    fn check(&mut self, restores: bool) -> Option<String> {
        // Asked first, so that nothing can act between the last look and its end.
        self.is_armed = self.is_armed && any_alive();
        let (guard, _) = self.guarding.as_mut()?;
        if restores {
            return guard.restore();
        }
        guard.approve();
        None
    }

    pub fn is_armed(&self) -> bool {
        self.is_armed
    }

    /// Puts back what a guarded command may have changed since the last look.
    pub fn patrol(&mut self) -> Option<String> {
        self.is_armed.then(|| self.check(true)).flatten()
    }

    pub(crate) fn before_write(&mut self, paths: &[PathBuf]) -> Result<Vec<String>, String> {
        self.recorder.before_write(paths).map_err(not_run)?;
        Ok(Vec::from_iter(self.patrol()))
    }

    pub(crate) fn after_write(&mut self, paths: &[PathBuf]) -> Vec<String> {
        // The gate has had a change to these approved.
        if paths.iter().any(|path| self.is_armed && self.is_guarded(path)) {
            self.check(false);
        }
        Vec::from_iter(self.recorder.after_tool().err().map(not_recorded))
    }

    pub(crate) fn needs_snapshot(&self) -> bool {
        self.recorder.needs_snapshot()
    }

    pub(crate) fn take_snapshot(&mut self, cancelled: &(dyn Fn() -> bool + Sync)) -> Result<Option<String>, String> {
        match self.recorder.take_snapshot(cancelled) {
            Ok(repositories) => self.guarding().0.watch_nested(repositories, false),
            Err(error @ UndoError::TooLarge(_)) => {
                return Ok(Some(format!("cannot undo what commands do here: {error}")));
            }
            Err(error) => return Err(not_run(error)),
        }
        Ok(None)
    }

    pub(crate) fn before_command(&mut self, decision: &Decision) -> Result<Option<String>, String> {
        if !decision.only_reads {
            self.recorder.before_command().map_err(not_run)?;
        }
        let notice = self.check(self.is_armed);
        self.guarding();
        self.is_armed |= decision.guarded;
        Ok(notice)
    }

    pub(crate) fn after_command(&mut self, decision: &Decision) -> Vec<String> {
        let put_back = self.check(decision.guarded);
        let failure = (!decision.only_reads).then(|| self.recorder.after_tool().err()).flatten();
        put_back.into_iter().chain(failure.map(not_recorded)).collect()
    }

    /// What a background command changes while the model waits for it is the agent's, like any command's work.
    pub(crate) fn before_wait(&mut self) -> Result<(), String> {
        if self.needs_snapshot() { Ok(()) } else { self.recorder.before_command().map_err(not_run) }
    }

    pub(crate) fn after_wait(&mut self) -> Vec<String> {
        let put_back = self.check(self.is_armed);
        let failure = (!self.needs_snapshot()).then(|| self.recorder.after_tool().err()).flatten();
        put_back.into_iter().chain(failure.map(not_recorded)).collect()
    }

    /// With notices. `guards` says whether commands were guarded as a rule.
    pub fn end_turn(&mut self, guards: bool) -> (Recorded, Vec<String>) {
        let mut notices = Vec::from_iter(self.patrol());
        let guard = self.guarding.as_mut().map(|(guard, _)| guard).filter(|_| guards);
        let recorded = self.recorder.finish_turn(|repositories| {
            if let Some(guard) = guard.filter(|_| !repositories.is_empty()) {
                guard.approve();
                guard.watch_nested(repositories, true);
                notices.extend(guard.restore());
            }
        });
        (recorded.map_err(|error| notices.push(not_recorded(error))).unwrap_or_default(), notices)
    }
}

fn not_run(error: UndoError) -> String {
    format!("Nothing was done, because lathe could not first save the files for undo: {error}.")
}

fn not_recorded(error: UndoError) -> String {
    format!("could not record the changes for undo: {error}")
}
