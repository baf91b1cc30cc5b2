//! Confinement by the kernel, with no helper program and no privileges. `docs/security.md` says what it promises.
//!
//! A [`Layout`] says what a command may do with each path. Landlock enforces it; where namespaces work, mounts
//! enforce it again and cover what Landlock cannot. Seccomp cuts the network and hands connections to lathe, which
//! lets through only those that do not lead to a Unix socket from outside.

mod calls;
mod credentials;
mod files;
mod launcher;
mod layout;
mod mounts;
mod sockets;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::{env, io, thread};

use lathe_policy::Confinement;
use rustix::process::Pid;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::BpfProgram;
use tempfile::TempDir;

use crate::spawn::Program;
pub use credentials::Credentials;
use layout::Layout;
use mounts::Namespace;

/// What root needs to work on files of other owners. None of these lifts a limit of the sandbox.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Landlock's version, or 0 without it.
static ABI: LazyLock<i32> = LazyLock::new(|| {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and only returns a number.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION) };
    version.max(0) as i32
});

/// The places of one session. All are absolute, with links resolved.
#[derive(Clone, Default)]
pub struct Grounds {
    /// The workspace and the folders added to it.
    pub roots: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// Holds the logs of commands, which they may read.
    pub session_folder: PathBuf,
}

/// What git needs of the sandbox.
#[derive(Clone, Default, PartialEq)]
pub struct GitPlaces {
    /// Repositories' own folders, which can lie outside the workspace.
    pub writable: Vec<PathBuf>,
    /// Hooks, and other things that only a person may change.
    pub read_only: Vec<PathBuf>,
}

pub struct Sandbox {
    grounds: Grounds,
    pub credentials: Credentials,
    git: Mutex<GitPlaces>,
    prepared: Mutex<HashMap<Confinement, Arc<Prepared>>>,
    namespaces_fail: OnceLock<()>,
    /// Not in the session's folder, whose path is too long for a Unix socket.
    private_temp: OnceLock<TempDir>,
}

/// What this machine can do.
pub struct Support {
    pub landlock_abi: i32,
    /// Why there are no mounts, if there are none.
    pub mounts: io::Result<()>,
    /// Whether commands can use Unix sockets among themselves.
    pub supervises_sockets: bool,
}

/// One confinement, ready for any number of commands.
struct Prepared {
    layout: Layout,
    namespace: Option<Namespace>,
    files: Option<OwnedFd>,
    calls: Vec<BpfProgram>,
    variables: Vec<(&'static str, PathBuf)>,
    /// The rules name what these folders held, so they are made again when one changes.
    depends_on: Vec<(PathBuf, Option<[i64; 3]>)>,
}

impl Sandbox {
    /// Nothing is prepared until a command needs it.
    pub fn new(grounds: Grounds, credentials: Credentials) -> Self {
        let (git, prepared, namespaces_fail, private_temp) = Default::default();
        Self { grounds, credentials, git, prepared, namespaces_fail, private_temp }
    }

    pub fn works() -> bool {
        *ABI > 0
    }

    /// Tries each mechanism.
    pub fn support() -> Support {
        let supervises_sockets = Self::works() && launcher::shared().is_ok_and(|launcher| launcher.supervises_sockets);
        Support { landlock_abi: *ABI, mounts: Namespace::create(&Layout::default()).map(drop), supervises_sockets }
    }

    pub fn temp_folders() -> Vec<PathBuf> {
        let folders = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    pub fn set_git_places(&self, places: GitPlaces) {
        let mut known = self.git.lock().unwrap_or_else(PoisonError::into_inner);
        if *known != places {
            *known = places;
            self.prepared.lock().unwrap_or_else(PoisonError::into_inner).clear();
        }
    }

    pub fn is_readable_when_hardened(&self, path: &Path) -> bool {
        self.layout(Confinement::Hardened).access(path) > layout::Access::Hidden
    }

    /// Runs lathe's own work on a thread that can reach no more files than a command can, for when a running
    /// command could swap a checked path for a link.
    pub fn restrained<T: Send>(&self, confinement: Confinement, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        let prepared = self.prepare(confinement)?;
        let restrained = || {
            prepared.files.as_ref().map(files::enforce).transpose()?;
            Ok(work())
        };
        thread::scope(|scope| scope.spawn(restrained).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// The command fails to start if the kernel does not take the rules.
    pub(crate) fn spawn(&self, mut program: Program, confinement: Confinement) -> io::Result<Pid> {
        if confinement == Confinement::None {
            // SAFETY: the closure does nothing.
            return unsafe { program.spawn(&|| Ok(())) };
        }
        let prepared = self.prepare(confinement)?;
        program.environment.extend(prepared.variables.iter().map(|(name, value)| (name.into(), value.into())));
        let held = capabilities(None)?.permitted & KEPT_CAPABILITIES;
        // SAFETY: `enter` makes only system calls and allocates nothing.
        launcher::shared()?.run(move || unsafe { program.spawn(&|| prepared.enter(held)) })
    }

    fn layout(&self, confinement: Confinement) -> Layout {
        let git = self.git.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Layout::new(confinement, &self.grounds, &git, &self.credentials, self.private_temp.get().map(TempDir::path))
    }

    fn prepare(&self, confinement: Confinement) -> io::Result<Arc<Prepared>> {
        let cached = self.prepared.lock().unwrap_or_else(PoisonError::into_inner).get(&confinement).cloned();
        let is_current =
            |prepared: &Arc<Prepared>| prepared.depends_on.iter().all(|(path, seen)| files::state(path) == *seen);
        if let Some(prepared) = cached.as_ref().filter(|prepared| is_current(prepared)) {
            return Ok(prepared.clone());
        }
        layout::create_folders(confinement, &self.grounds);
        let private_temp = match self.private_temp.get() {
            Some(folder) => folder,
            None => {
                let folder = tempfile::Builder::new()
                    .prefix(&crate::watchdog::temp_prefix())
                    .permissions(PermissionsExt::from_mode(0o700))
                    .tempdir()?;
                self.private_temp.get_or_init(|| folder)
            }
        };
        let private_temp = private_temp.path().to_owned();
        let layout = self.layout(confinement);
        let namespace = match cached.filter(|old| old.layout == layout).and_then(|old| old.namespace.clone()) {
            None if self.namespaces_fail.get().is_none() => {
                Namespace::create(&layout).inspect_err(|_| _ = self.namespaces_fail.set(())).ok()
            }
            namespace => namespace,
        };
        let rules = files::rules(&layout, *ABI, namespace.is_some())?;
        let mut variables = self.credentials.stand_ins(&self.grounds.session_folder);
        if !matches!(confinement, Confinement::Workspace { .. }) || rules.splits(&env::temp_dir()) {
            variables.push(("TMPDIR", private_temp.clone()));
        }
        if !matches!(confinement, Confinement::Workspace { .. }) {
            variables.push(("XDG_CACHE_HOME", private_temp.join("cache")));
        }
        variables.extend(layout::moved_homes(confinement, &self.grounds));
        // The first Landlock forbids moving a file to another folder, which builds need. Mounts can do its job.
        let needs_landlock = *ABI > 1 || namespace.is_none() || confinement == Confinement::Hardened;
        let prepared = Arc::new(Prepared {
            calls: calls::for_command(confinement, *ABI, namespace.is_some()).map_err(io::Error::other)?,
            files: needs_landlock.then_some(rules.ruleset),
            depends_on: rules.depends_on,
            layout,
            namespace,
            variables,
        });
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner).insert(confinement, prepared.clone());
        Ok(prepared)
    }
}

impl Prepared {
    /// Runs in the child, before `exec`. The launcher has seen to it that `exec` brings back no capability.
    fn enter(&self, kept: CapabilitySet) -> io::Result<()> {
        self.namespace.as_ref().map(Namespace::enter).transpose()?;
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        self.files.as_ref().map(files::enforce).transpose()?;
        self.calls.iter().try_for_each(calls::enforce)
    }
}
