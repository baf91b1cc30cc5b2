//! What the gate may know of the real disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lathe_policy::Disk;
use lathe_shell::Sandbox;
use lathe_tools::Context;
use lathe_workspace::{is_ignored, resolve_parent};

/// Being ignored is not enough: so are `.env` and local databases, which no build brings back.
const BUILD_OUTPUT: &[&str] = &[
    "target",
    "node_modules",
    "dist",
    "build",
    "out",
    "obj",
    "bin",
    "coverage",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "venv",
    ".next",
    ".gradle",
];

pub struct RealDisk {
    pub context: Arc<Context>,
    pub roots: Vec<PathBuf>,
}

impl Disk for RealDisk {
    fn resolve(&self, path: &Path) -> PathBuf {
        resolve_parent(path)
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_disposable(&self, path: &Path) -> bool {
        match self.roots.iter().find_map(|root| path.strip_prefix(root).ok()) {
            Some(inside) => {
                let is_built = inside.iter().any(|part| BUILD_OUTPUT.iter().any(|name| part == *name));
                self.context.has_created(path) || (is_built && is_ignored(path))
            }
            // The workspace itself can be in a temp folder.
            None => {
                !self.roots.iter().any(|root| root.starts_with(path))
                    && Sandbox::temp_folders().iter().any(|temp| path.starts_with(temp))
            }
        }
    }
}
