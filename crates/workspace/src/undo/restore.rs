//! Carrying out a plan. Only content that is in the archive is ever replaced, so each step can be reversed, and a
//! plan that was cut short is finished by making it again.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{History, Kind, Move, Plan, Skip, SkipReason, State, Step, UndoError, as_path, contents};
use crate::commit::copy_metadata;
use crate::resolve_parent;

pub const KEPT_ENDING: &str = "before-undo";

impl History {
    /// Steps that fail move to the plan's skipped files. An undo that failed or did nothing leaves its turns
    /// standing, so that trying again does not reach further back.
    pub fn apply(&mut self, plan: &mut Plan) -> Result<(), UndoError> {
        let mut failures = BTreeMap::new();
        for step in plan.steps.iter().filter(|step| step.from.is_none_or(|from| from.kind != Kind::Folder)) {
            if contents::look(&step.path).map(|(_, stamp)| stamp) != step.stamp {
                failures.insert(step.path.clone(), SkipReason::ChangedSince(step.from));
            }
        }
        let mut modes = unlock_folders(&plan.steps);
        let removals = plan.steps.iter().rev().map(|step| (step, true));
        for (step, is_removal) in removals.chain(plan.steps.iter().map(|step| (step, false))) {
            if failures.contains_key(&step.path) {
                continue;
            }
            let done = if is_removal { remove(step) } else { step.to.map_or(Ok(()), |to| self.put(&step.path, to)) };
            if let Err(error) = done {
                failures.insert(step.path.clone(), SkipReason::Failed(error.to_string()));
            } else if let Some(to) = step.to.filter(|to| !is_removal && to.kind == Kind::Folder) {
                modes.insert(&step.path, to.mode);
            }
        }
        plan.moves.retain(|Move { from, to }| {
            let moved = fs::create_dir_all(to.with_file_name("")).and_then(|()| rename(from, to));
            moved
                .map_err(|error| {
                    failures.insert(from.clone(), SkipReason::Failed(format!("it cannot be moved: {error}")))
                })
                .is_ok()
        });
        // What has moved out may have left them empty.
        let mut stay = HashSet::new();
        for step in plan.steps.iter().rev().filter(|step| step.to.is_none() && !step.is_of_a_file()) {
            stay.extend((fs::remove_dir(&step.path).is_err() && step.path.exists()).then(|| step.path.clone()));
        }
        for (folder, mode) in
            modes.into_iter().rev().filter(|(folder, _)| folder.symlink_metadata().is_ok_and(|found| found.is_dir()))
        {
            let _ = fs::set_permissions(folder, Permissions::from_mode(mode));
        }
        let has_failed = plan.steps.iter().any(|step| matches!(failures.get(&step.path), Some(SkipReason::Failed(_))));
        plan.steps.retain(|step| !failures.contains_key(&step.path) && !stay.contains(&step.path));
        plan.skipped.extend(failures.into_iter().map(|(path, reason)| Skip { path, reason }));
        let has_done_something =
            plan.skipped.is_empty() || !plan.moves.is_empty() || plan.steps.iter().any(Step::is_of_a_file);
        if plan.is_redo || (has_done_something && !has_failed) {
            let turns = plan.turns.iter().filter(|turn| turn.undone_by.is_some() == plan.is_redo);
            self.archive.set_undone(&Vec::from_iter(turns.map(|turn| turn.number)), !plan.is_redo)?;
        }
        Ok(())
    }

    fn put(&self, path: &Path, state: State) -> io::Result<()> {
        if resolve_parent(path) != path {
            return Err(io::Error::other("a folder on its path is now a link"));
        }
        let Some(id) = state.content else { return fs::create_dir_all(path) };
        let content = self
            .archive
            .get(&id)
            .map_err(io::Error::other)?
            .ok_or_else(|| io::Error::other("its content is no longer stored"))?;
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".lathe-");
        if state.kind == Kind::Link {
            return Ok(builder
                .make_in(folder, |place| std::os::unix::fs::symlink(as_path(&content), place))?
                .persist(path)?);
        }
        let present = path.symlink_metadata().ok().filter(|present| present.is_file());
        let mode = Permissions::from_mode(state.mode);
        // The mode alone is changed in place, so that the file keeps its other names and its times.
        if present.is_some() && contents::read(path).as_ref() == Some(&content) {
            return fs::set_permissions(path, mode);
        }
        let mut temporary = builder.tempfile_in(folder)?;
        temporary.write_all(&content)?;
        present.map(|_| copy_metadata(path, temporary.as_file())).transpose()?;
        temporary.as_file().set_permissions(mode)?;
        Ok(temporary.persist(path).map(drop)?)
    }
}

/// Replaces nothing.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

/// Clears the way where a rename cannot.
fn remove(step: &Step) -> io::Result<()> {
    let is_folder = |state: Option<State>| state.map(|state| state.kind == Kind::Folder);
    match (is_folder(step.from), is_folder(step.to)) {
        _ if step.keeps_present => rename(&step.path, &step.path.with_added_extension(KEPT_ENDING)),
        // It stays for the ignored files in it, or the user's.
        (Some(true), None) => fs::remove_dir(&step.path)
            .or_else(|error| if error.kind() == io::ErrorKind::DirectoryNotEmpty { Ok(()) } else { Err(error) }),
        (Some(true), Some(false)) => fs::remove_dir(&step.path),
        (Some(false), None | Some(true)) => fs::remove_file(&step.path),
        _ => Ok(()),
    }
}

/// Makes the folders of these steps writable, and returns the modes that they had.
fn unlock_folders(steps: &[Step]) -> BTreeMap<&Path, u32> {
    let mut modes = BTreeMap::new();
    for folder in steps.iter().filter_map(|step| step.path.parent()) {
        if let Ok(found) = folder.symlink_metadata()
            && found.is_dir()
            && found.mode() & 0o700 != 0o700
            && fs::set_permissions(folder, Permissions::from_mode(found.mode() | 0o700)).is_ok()
        {
            modes.insert(folder, found.mode());
        }
    }
    modes
}
