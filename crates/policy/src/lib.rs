//! The gate. Every effect of a tool passes [`Policy::decide`], which answers allow, ask or refuse, with the reason
//! and the confinement. It reads nothing itself: what it must know of the disk comes through [`Disk`].
//!
//! Reading a command line can only catch what is written in it. The sandbox is what holds a program to its limits.

mod allow_list;
mod danger;
mod gate;
mod script;
mod unwrap;

use std::path::{Path, PathBuf};

pub use gate::Policy;

/// What a call would do. Paths are absolute, with links resolved.
#[derive(Clone, Debug)]
pub enum Effect {
    Read(PathBuf),
    Write(Vec<PathBuf>),
    Command { line: String, folder: PathBuf, outside_sandbox: bool },
}

impl Effect {
    /// Where the work takes place.
    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Read(path) | Self::Command { folder: path, .. } => std::slice::from_ref(path),
            Self::Write(paths) => paths,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    Refuse,
}

/// What the kernel holds a command to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    None,
    /// Writes only to a temp folder of its own, and has no network.
    ReadOnly,
    /// Writes only to the workspace, temp folders and package caches.
    Workspace {
        network: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    pub confinement: Confinement,
    /// It changes nothing and waits for nothing, so it may run beside others like it.
    pub only_reads: bool,
}

/// Answers about files, for judging a command that deletes.
pub trait Disk {
    /// The path that deleting `path` would act on.
    fn resolve(&self, path: &Path) -> PathBuf;

    fn exists(&self, path: &Path) -> bool;

    /// Nobody's work is lost with it: a temp file, ignored build output, or a file that this session made.
    fn is_disposable(&self, path: &Path) -> bool;
}
