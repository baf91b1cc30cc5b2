//! The gate. Every effect of a tool passes [`Policy::decide`], which answers allow, ask or refuse, with the reason
//! and the confinement. It reads nothing itself: what it must know of the disk comes through [`Disk`].
//!
//! Reading a command line can only catch what is written in it. The sandbox is what holds a program to its limits.

mod allow_list;
mod danger;
mod deleting;
mod discarding;
mod gate;
mod permits;
mod places;
mod rules;
mod script;
mod sensitive;
mod unwrap;
mod word;

use std::path::{Path, PathBuf};

pub use gate::Policy;
pub use permits::{LivePolicy, check_glob};
pub use rules::{Rules, check_rule, is_built_in};
pub use sensitive::{PROJECT_SETTINGS, is_env_file};

/// What a call would do. Paths are absolute, with links resolved.
#[derive(Clone, Debug)]
pub enum Effect {
    Read(PathBuf),
    Write(Vec<PathBuf>),
    Command {
        line: String,
        folder: PathBuf,
        outside_sandbox: bool,
    },
    /// It concerns only the session itself: its plan, its journal, a command that was allowed before.
    Session {
        only_reads: bool,
    },
}

impl Effect {
    /// The command line, or the paths.
    pub fn subject(&self) -> String {
        match self {
            Self::Command { line, .. } => line.clone(),
            _ => self.paths().iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "),
        }
    }

    /// Where the work takes place.
    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Read(path) | Self::Command { folder: path, .. } => std::slice::from_ref(path),
            Self::Write(paths) => paths,
            Self::Session { .. } => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// It would ask, but the user has said yes beforehand, with `--dangerously-auto-approve`.
    AutoApprove,
    Ask,
    Refuse,
}

/// What the kernel holds a command to. Each but `None` also hides secrets and sockets that were made outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    None,
    /// Writes only to a temp folder of its own, and has no network.
    ReadOnly,
    /// Writes only to the workspace, temp folders and package caches.
    Workspace {
        network: bool,
    },
    /// Has no network and no shared temp folder, and reads only the workspace, the system and toolchains.
    Hardened,
}

impl Confinement {
    pub fn profile(self) -> &'static str {
        match self {
            Self::None => "full-access",
            Self::ReadOnly => "read-only",
            Self::Workspace { .. } => "workspace-write",
            Self::Hardened => "hardened",
        }
    }

    pub fn has_network(self) -> bool {
        matches!(self, Self::None | Self::Workspace { network: true })
    }

    /// Completes "The sandbox …".
    pub fn limits(self) -> Option<&'static str> {
        Some(match self {
            Self::None => return None,
            Self::ReadOnly => "allows no writing and no network",
            Self::Workspace { network: false } => {
                "allows no network, and writing only in the workspace, temp folders and package caches"
            }
            Self::Workspace { network: true } => {
                "allows writing only in the workspace, temp folders and package caches, with the network on"
            }
            Self::Hardened => {
                "allows no network, writing only in the workspace and $TMPDIR, and reading only those, the system and toolchains"
            }
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    pub confinement: Confinement,
    /// It changes nothing and waits for nothing, so it may run beside others like it.
    pub only_reads: bool,
    /// What it does to git hooks and project settings is to be put back, because nobody approved that.
    pub guarded: bool,
}

/// Answers about files.
pub trait Disk {
    /// Where `path` leads. With `follow` off, a link at its end is left a link, as deleting leaves it.
    fn resolve(&self, path: &Path, follow: bool) -> PathBuf;

    fn exists(&self, path: &Path) -> bool;

    /// The paths in a folder. Empty for a file or a link.
    fn children(&self, folder: &Path) -> Vec<PathBuf>;

    /// Nobody's work is lost with it: a temp file, build output, or a file that this session made.
    fn is_disposable(&self, path: &Path) -> bool;

    fn is_ignored(&self, path: &Path) -> bool;

    /// It holds credentials, and the user has not allowed reading it.
    fn is_secret(&self, path: &Path) -> bool;

    /// It is a `.env` file, and the user has not allowed reading it.
    fn is_env_file(&self, path: &Path) -> bool;

    /// It is in the workspace, the system or a toolchain.
    fn is_readable_when_hardened(&self, path: &Path) -> bool;

    /// It decides what runs later, although its name does not say so: a hook in `core.hooksPath`, say.
    fn is_guarded(&self, path: &Path) -> bool;

    /// The files with uncommitted changes in the repository around `folder`, or with `untracked` those not in it.
    fn uncommitted(&self, folder: &Path, untracked: bool) -> Vec<String>;
}
