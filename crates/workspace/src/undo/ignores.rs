//! What a snapshot leaves out: what git would ignore, and folders that tools fill.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::git::Repository;

const GENERATED_FOLDERS: &[&str] = &["node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];
pub const CACHE_MARK: &str = "CACHEDIR.TAG";
pub const VENV_MARK: &str = "pyvenv.cfg";
/// People also make a virtual environment of their project's own folder, so only these count.
const VENV_ENTRIES: &[&str] =
    &["bin", "etc", "include", "lib", "lib64", "share", ".gitignore", ".lock", VENV_MARK, CACHE_MARK];

/// Whether tools have made all that is at `path`, and can make it again.
pub fn is_generated(path: &Path, root: &Path) -> bool {
    has_generated_name(path)
        || (is_venv_entry(path) && path.parent() != Some(root) && path.with_file_name(VENV_MARK).exists())
        || (path.join(CACHE_MARK).exists() && !path.join(VENV_MARK).exists())
}

pub fn has_generated_name(folder: &Path) -> bool {
    GENERATED_FOLDERS.iter().any(|name| folder.ends_with(name))
}

pub fn is_venv_entry(path: &Path) -> bool {
    VENV_ENTRIES.iter().any(|name| path.ends_with(name))
}

type Rules = LazyLock<Gitignore, Box<dyn FnOnce() -> Gitignore + Send>>;

/// The rules that hold in one folder, the nearest first. Each file is compiled when it is first needed.
#[derive(Clone, Default)]
pub struct Ignores(Option<Arc<(Rules, Ignores)>>);

impl Ignores {
    /// What holds at the top of a repository, before its own `.gitignore`.
    pub fn of_repository(repository: &Repository) -> Self {
        let top = repository.top.clone();
        let users = Self::default().with(move || GitignoreBuilder::new(top).build_global().0);
        users.with_file(&repository.top, &repository.common_folder.join("info/exclude"))
    }

    /// What holds in `root` from the folders above it. Nothing does if `root` itself is ignored there.
    pub fn above(root: &Path, repository: &Repository) -> Self {
        let mut folders: Vec<_> = root.ancestors().take_while(|folder| *folder != repository.top).collect();
        let mut ignores = Self::of_repository(repository);
        while let Some(folder) = folders.pop() {
            ignores = ignores.inside(folder.parent().unwrap_or(folder));
            if ignores.has(folder, true) {
                return Self::default();
            }
        }
        ignores
    }

    /// Adds the folder's `.gitignore`.
    pub fn inside(&self, folder: &Path) -> Self {
        self.with_file(folder, &folder.join(".gitignore"))
    }

    pub fn has(&self, path: &Path, is_folder: bool) -> bool {
        let files = std::iter::successors(self.0.as_ref(), |link| link.1.0.as_ref());
        files
            .map(|link| link.0.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    fn with_file(&self, base: &Path, file: &Path) -> Self {
        let (mut builder, file) = (GitignoreBuilder::new(base), file.to_owned());
        self.with(move || {
            if file.is_file() {
                builder.add(file);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }

    fn with(&self, load: impl FnOnce() -> Gitignore + Send + 'static) -> Self {
        Self(Some(Arc::new((LazyLock::new(Box::new(load)), self.clone()))))
    }
}
