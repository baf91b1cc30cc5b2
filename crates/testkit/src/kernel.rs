//! Running lathe on the real kernel, with part of what that offers taken away.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::Lathe;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    AsItIs,
    /// Even root then needs a user namespace in order to mount.
    Unprivileged,
    NoNamespaces,
    /// Landlock reports this version, and namespaces work or do not.
    Abi(u8, bool),
    /// As under Docker's default profile: no namespaces, and no looking into children.
    Container,
    NoLandlock,
}

impl Kernel {
    /// Every kind that has a sandbox.
    pub const ALL: [Self; 8] = [
        Self::AsItIs,
        Self::Unprivileged,
        Self::NoNamespaces,
        Self::Abi(1, true),
        Self::Abi(1, false),
        Self::Abi(4, true),
        Self::Abi(4, false),
        Self::Container,
    ];
}

impl Lathe {
    pub fn on(mut self, kernel: Kernel) -> Self {
        if let Kernel::Abi(version, _) = kernel {
            self = self.with_landlock(version);
        }
        let missing = match kernel {
            Kernel::NoNamespaces | Kernel::Abi(_, false) => vec![libc::SYS_unshare],
            Kernel::Container => vec![libc::SYS_unshare, libc::SYS_pidfd_getfd],
            Kernel::NoLandlock => vec![libc::SYS_landlock_create_ruleset],
            _ => Vec::new(),
        };
        let calls: BTreeMap<_, _> = missing.into_iter().map(|call| (call, Vec::new())).collect();
        let (absent, arch) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter: BpfProgram =
            SeccompFilter::new(calls, SeccompAction::Allow, absent, arch).unwrap().try_into().unwrap();
        let restrict = move || {
            if kernel != Kernel::AsItIs {
                // Anybody but root has none to lose.
                let _ = remove_capability_from_bounding_set(CapabilitySet::SYS_ADMIN);
            }
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        };
        // SAFETY: applying a filter that is already built makes only system calls.
        unsafe { self.command.pre_exec(restrict) };
        self
    }

    /// lathe asks for the version once, before anything else. strace changes the answer.
    fn with_landlock(self, version: u8) -> Self {
        let (inner, mut strace) = (&self.command, Command::new("strace"));
        strace.args(["-D", "-qq", "-o", "/dev/null", "-e", "trace=landlock_create_ruleset", "-e"]);
        strace.arg(format!("inject=landlock_create_ruleset:retval={version}:when=1"));
        strace.arg(inner.get_program()).args(inner.get_args()).current_dir(inner.get_current_dir().unwrap());
        strace
            .env_clear()
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(std::process::Stdio::null());
        Self::new(strace)
    }
}
