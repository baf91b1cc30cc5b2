//! The system calls that confined commands may not make.

use std::collections::BTreeMap;
use std::os::fd::{FromRawFd, OwnedFd};
use std::{env, io};

use lathe_policy::Confinement;
use libc::{c_long, sock_filter};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

type Denied = BTreeMap<c_long, Vec<SeccompRule>>;

const ALWAYS: &[c_long] = &[
    // It can connect and open without the calls that are filtered.
    libc::SYS_io_uring_setup,
    // The kernel's keyrings hold the user's credentials.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];

/// Each takes the target's id first.
const SIGNALLING: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_open,
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
];

/// Landlock does not cover a file's mode, owner, times or attributes.
const METADATA: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    452, // fchmodat2, which like the next two has this number on every architecture
    463, // setxattrat
    466, // removexattrat
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
#[cfg(target_arch = "x86_64")]
const OLD_METADATA: &[c_long] =
    &[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA: &[c_long] = &[];

/// Each with the place of its flags.
const OPENING: &[(c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// What holds for every confined command. `protected` are ids of processes and groups that must not be signalled.
pub fn for_all(protected: &[i32], supervises_sockets: bool) -> Result<BpfProgram, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let mut denied = whole(ALWAYS);
    for call in SIGNALLING {
        let place = u8::from(*call == libc::SYS_ptrace);
        denied.insert(*call, protected.iter().map(|id| rule(&[(place, Eq, *id)])).collect::<Result<_, _>>()?);
    }
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule(&[(1, Eq, request as i32)]));
    denied.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?);
    // A datagram socket can send to any address without connecting. The kernel takes a raw one for the same.
    let datagrams =
        [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule(&[(0, Eq, libc::AF_UNIX), (1, MaskedEq(0xf), kind)]));
    let mut sockets = datagrams.into_iter().collect::<Result<Vec<_>, _>>()?;
    denied.insert(libc::SYS_socketpair, sockets.clone());
    sockets
        .push(rule(&[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| (0, Ne, family)))?);
    if !supervises_sockets {
        sockets.push(rule(&[(0, Eq, libc::AF_UNIX)])?);
    }
    denied.insert(libc::SYS_socket, sockets);
    compile(denied, libc::EPERM)
}

/// What a confinement adds.
pub fn for_command(confinement: Confinement, abi: i32, has_mounts: bool) -> Result<Vec<BpfProgram>, BackendError> {
    let (mut denied, mut absent) = (Denied::new(), Denied::new());
    if !confinement.has_network() {
        denied.insert(libc::SYS_socket, vec![rule(&[(0, SeccompCmpOp::Ne, libc::AF_UNIX)])?]);
    }
    if !has_mounts && confinement == Confinement::ReadOnly {
        denied.extend(whole(&[METADATA, OLD_METADATA].concat()));
    }
    // Before its third version Landlock lets a file be emptied that is not open for writing.
    if !has_mounts && abi < 3 {
        denied.insert(libc::SYS_truncate, Vec::new());
        let mask = SeccompCmpOp::MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        for (call, place) in OPENING {
            let not_writing =
                [libc::O_RDONLY, libc::O_ACCMODE].map(|mode| rule(&[(*place, mask.clone(), mode | libc::O_TRUNC)]));
            denied.insert(*call, not_writing.into_iter().collect::<Result<_, _>>()?);
        }
        // Its flags are in memory, where a filter cannot see them.
        absent.insert(libc::SYS_openat2, Vec::new());
    }
    let filters = [(denied, libc::EPERM), (absent, libc::ENOSYS)].into_iter().filter(|(calls, _)| !calls.is_empty());
    filters.map(|(calls, error)| compile(calls, error)).collect()
}

fn whole(calls: &[c_long]) -> Denied {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

/// Matches if each argument, given by its place, compares so.
fn rule(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let condition = |(place, comparison, value): &(u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(*place, SeccompCmpArgLen::Dword, comparison.clone(), value.cast_unsigned().into())
    };
    SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
}

fn compile(denied: Denied, error: i32) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(denied, SeccompAction::Allow, SeccompAction::Errno(error as u32), env::consts::ARCH.try_into()?)?
        .try_into()
}

/// For the calling thread and all that it starts. Allocates nothing.
pub fn enforce(filter: &BpfProgram) -> io::Result<()> {
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

/// Makes `calls` wait for an answer on the listener that is returned. With none, it only closes the x32 interface,
/// whose other numbers would pass every filter. seccompiler has neither.
pub fn notify(calls: &[c_long]) -> io::Result<Option<OwnedFd>> {
    const X32_CALLS: u32 = 0x4000_0000;
    let step = |code: u32, k: u32, skipped_if_not: u8| sock_filter { code: code as u16, jt: 0, jf: skipped_if_not, k };
    let answer_if = |test: u32, k, answer| [step(libc::BPF_JMP | test, k, 1), step(libc::BPF_RET, answer, 0)];
    let mut program = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    program.extend(answer_if(libc::BPF_JGE, X32_CALLS, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    program.extend(calls.iter().flat_map(|call| answer_if(libc::BPF_JEQ, *call as u32, libc::SECCOMP_RET_USER_NOTIF)));
    program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let install = |flags: libc::c_ulong| {
        // SAFETY: the call reads the program, which outlives it.
        Some(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter) })
            .filter(|done| *done >= 0)
    };
    if calls.is_empty() {
        return install(0).map(|_| None).ok_or_else(io::Error::last_os_error);
    }
    // Since Linux 5.19 a signal need not restart a call that is being answered.
    let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let listener = install(listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|| install(listening));
    // SAFETY: the call has returned a new descriptor, which nothing else owns.
    Ok(Some(unsafe { OwnedFd::from_raw_fd(listener.ok_or_else(io::Error::last_os_error)? as i32) }))
}
