//! What the gate may know of the real disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lathe_policy::{Disk, Policy};
use lathe_shell::Sandbox;
use lathe_tools::Context;
use lathe_workspace::undo::is_generated;
use lathe_workspace::{git, is_ignored, resolve, resolve_parent};

/// Being ignored is not enough: so are `.env` and local databases, which no build brings back.
const BUILD_FOLDERS: &str = "
    target dist build _build out obj bin coverage htmlcov vendor .tox .nox .next .nuxt .svelte-kit .turbo
    .parcel-cache .cache .gradle .build .coverage";
const BUILD_ENDINGS: &str = ".o .a .so .pyc .class .jar .out .log .tmp .tsbuildinfo .egg-info .profraw";
/// A folder with more entries than this is not looked through.
const MAX_ENTRIES: usize = 20_000;

pub struct RealDisk {
    pub context: Arc<Context>,
    pub policy: Policy,
}

impl RealDisk {
    fn is_build_output(root: &Path, path: &Path) -> bool {
        let inside = || path.ancestors().take_while(|holder| *holder != root);
        let has_built_name = |holder: &Path| {
            let name = holder.file_name().unwrap_or_default().to_string_lossy();
            BUILD_FOLDERS.split_whitespace().any(|built| name == built)
                || BUILD_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
        };
        inside().any(|holder| is_generated(holder, root)) || (inside().any(has_built_name) && is_ignored(path))
    }
}

impl Disk for RealDisk {
    fn resolve(&self, path: &Path, follow: bool) -> PathBuf {
        if follow { resolve(path) } else { resolve_parent(path) }
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn children(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = (!folder.is_symlink()).then(|| fs::read_dir(folder).ok()).flatten();
        entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    fn is_disposable(&self, path: &Path) -> bool {
        let Policy { roots, home, state_folder, .. } = &self.policy;
        // Any of these can be in a temp folder.
        let mut precious = roots.iter().chain(home).chain([state_folder]);
        if precious.clone().any(|place| place.starts_with(path)) {
            return false;
        }
        let Some(root) = roots.iter().find(|root| path.starts_with(root)) else {
            // What is in a temp folder together with one of those is there for a reason too.
            let entry_of = |temp: &PathBuf| Some(temp.join(path.strip_prefix(temp).ok()?.iter().next()?));
            let entry = Sandbox::temp_folders().iter().filter_map(entry_of).max();
            return entry
                .is_some_and(|entry| !precious.any(|place| place.starts_with(&entry) || path.starts_with(place)));
        };
        let mut unvisited = vec![path.to_owned()];
        for _ in 0..MAX_ENTRIES {
            match unvisited.pop() {
                None => return true,
                Some(path) if Self::is_build_output(root, &path) => {}
                Some(path) if path.is_dir() && !path.is_symlink() => unvisited.extend(self.children(&path)),
                Some(path) if self.context.safekeeping().recorder.has_made(&path) => {}
                Some(_) => break,
            }
        }
        false
    }

    fn is_ignored(&self, path: &Path) -> bool {
        is_ignored(path)
    }

    fn is_secret(&self, path: &Path) -> bool {
        self.context.is_secret(path)
    }

    fn is_env_file(&self, path: &Path) -> bool {
        self.context.is_env_file(path)
    }

    fn is_readable_when_hardened(&self, path: &Path) -> bool {
        self.context.shell.sandbox.is_readable_when_hardened(path)
    }

    fn is_guarded(&self, path: &Path) -> bool {
        self.context.safekeeping().is_guarded(path)
    }

    fn uncommitted(&self, folder: &Path, untracked: bool) -> Vec<String> {
        git::uncommitted(folder, untracked).unwrap_or_default()
    }
}
