//! Confinement by the kernel: Landlock for files, seccomp for the network. It needs no helper and no privileges.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, io};

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use lathe_policy::Confinement;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use tokio::process::Command;

use crate::find_program;

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// A program, the variable that moves its folder, that folder, and the caches in it. Those without a slash at the end
/// are files. Installed programs and settings stand beside these, and stay read-only.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("cargo", "CARGO_HOME", ".cargo", &["registry/", "git/", ".package-cache", ".package-cache-mutate"]),
    ("npm", "npm_config_cache", ".npm", &["./"]),
    ("pnpm", "XDG_DATA_HOME", ".local/share", &["pnpm/store/"]),
    ("pnpm", "XDG_CACHE_HOME", ".cache", &["pnpm/"]),
    ("yarn", "XDG_CACHE_HOME", ".cache", &["yarn/"]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache/"]),
    ("python3", "XDG_CACHE_HOME", ".cache", &["pip/"]),
    ("uv", "XDG_CACHE_HOME", ".cache", &["uv/"]),
    ("go", "XDG_CACHE_HOME", ".cache", &["go-build/"]),
    ("go", "GOPATH", "go", &["pkg/"]),
    ("mvn", "", ".m2", &["repository/", "wrapper/"]),
    ("java", "GRADLE_USER_HOME", ".gradle", &["caches/", "daemon/", "native/", "wrapper/", ".tmp/"]),
    ("dotnet", "", ".nuget", &["packages/"]),
];

pub struct Sandbox {
    roots: Vec<PathBuf>,
    home: Option<PathBuf>,
    /// The only place that a read-only command can write. The shared temp folder may hold the workspace.
    private_temp: PathBuf,
    rules: Mutex<HashMap<Confinement, Arc<Rules>>>,
}

struct Rules {
    files: OwnedFd,
    calls: Option<BpfProgram>,
}

impl Sandbox {
    /// `roots` are the workspace and the folders added to it. Nothing is prepared until a command needs it.
    pub fn new(roots: Vec<PathBuf>, home: Option<PathBuf>, private_temp: PathBuf) -> Self {
        Self { roots, home, private_temp, rules: Mutex::default() }
    }

    pub fn works() -> bool {
        const ASK_FOR_VERSION: u32 = 1;
        // SAFETY: with this flag the call reads no memory and only returns a number.
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION) > 0 }
    }

    pub fn temp_folders() -> Vec<PathBuf> {
        let folders = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// The command fails to start if the kernel does not take the rules.
    pub(crate) fn confine(&self, command: &mut Command, confinement: Confinement) -> io::Result<()> {
        if confinement == Confinement::None {
            return Ok(());
        }
        if confinement == Confinement::ReadOnly {
            command.env("TMPDIR", &self.private_temp);
        }
        let rules = self.rules_for(confinement)?;
        // SAFETY: `enforce` makes only system calls and allocates nothing.
        unsafe { command.pre_exec(move || rules.enforce()) };
        Ok(())
    }

    fn rules_for(&self, confinement: Confinement) -> io::Result<Arc<Rules>> {
        let mut built = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rules) = built.get(&confinement) {
            return Ok(rules.clone());
        }
        let writable = if confinement == Confinement::ReadOnly {
            fs::create_dir_all(&self.private_temp)?;
            vec![self.private_temp.clone()]
        } else {
            [self.roots.clone(), Self::temp_folders(), self.home.as_deref().map(caches).unwrap_or_default()].concat()
        };
        let files = file_rules(&writable).map_err(io::Error::other)?;
        let rules = Rules {
            files: files.ok_or_else(|| io::Error::other("this kernel has no Landlock"))?,
            calls: call_filter(confinement).map_err(io::Error::other)?,
        };
        Ok(built.entry(confinement).or_insert(Arc::new(rules)).clone())
    }
}

impl Rules {
    fn enforce(&self) -> io::Result<()> {
        // SAFETY: both calls take only numbers.
        let restricted = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::syscall(libc::SYS_landlock_restrict_self, self.files.as_raw_fd(), 0) == 0
        };
        let filtered = restricted && self.calls.as_ref().is_none_or(|calls| seccompiler::apply_filter(calls).is_ok());
        if filtered { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// A rule needs something to hold on to, so the caches of installed programs are created first.
fn caches(home: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (program, variable, default, entries) in CACHES {
        let base = env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
        let base = base.unwrap_or_else(|| home.join(default));
        for entry in *entries {
            let path = base.join(entry);
            if !path.exists() && find_program(program).is_some() {
                let _ = match entry.ends_with('/') {
                    true => fs::create_dir_all(path.components().as_path()),
                    false => fs::File::create_new(&path).map(drop),
                };
            }
            found.push(path);
        }
    }
    found
}

fn file_rules(writable: &[PathBuf]) -> Result<Option<OwnedFd>, landlock::RulesetError> {
    // An older kernel enforces the part of this that it knows.
    let writing = AccessFs::from_write(ABI::V3);
    // A device file made by root would open the disk itself.
    let granted = writing & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let rules = Ruleset::default()
        .handle_access(writing)?
        .create()?
        .add_rules(path_beneath_rules(writable, granted))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::WriteFile | AccessFs::Truncate))?;
    Ok(rules.into())
}

/// Landlock does not cover a file's mode, owner, times or attributes.
const METADATA_CALLS: &[libc::c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    452, // fchmodat2, which has this number on every architecture
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

fn call_filter(confinement: Confinement) -> Result<Option<BpfProgram>, seccompiler::BackendError> {
    if confinement == (Confinement::Workspace { network: true }) {
        return Ok(None);
    }
    let is_not = |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let network_socket = SeccompRule::new(vec![is_not(libc::AF_UNIX)?])?;
    // io_uring can open a socket without the call that is filtered.
    let mut denied = BTreeMap::from([(libc::SYS_socket, vec![network_socket]), (libc::SYS_io_uring_setup, Vec::new())]);
    if confinement == Confinement::ReadOnly {
        denied.extend(METADATA_CALLS.iter().map(|call| (*call, Vec::new())));
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, env::consts::ARCH.try_into()?)?.try_into().map(Some)
}
