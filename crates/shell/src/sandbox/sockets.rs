//! Keeps commands from Unix sockets that were made outside: Docker's, D-Bus's, tmux's, an ssh-agent's.
//!
//! Such a socket can lie anywhere, also beside a command's own, so only its history tells them apart. The kernel
//! stops a command at `bind`, `listen` and `connect`, and asks here. The first two are only noted. A connection is
//! made here, on a copy of the socket and of the address, so that the command cannot change either after the check.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use rustix::net::{AddressFamily, SocketAddrUnix, sockopt::socket_domain};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

pub const CALLS: &[libc::c_long] = &[libc::SYS_bind, libc::SYS_listen, libc::SYS_connect];
/// The times of files come from a clock that lags by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// A socket file's device, inode and birth. Inodes are used again.
type FileIdentity = (u64, u64, SystemTime);

struct Supervisor {
    listener: OwnedFd,
    known: Mutex<Known>,
}

/// Sockets are given by their inodes.
#[derive(Default)]
struct Known {
    bound_at: HashMap<u64, SystemTime>,
    files: HashSet<FileIdentity>,
    abstract_names: HashMap<Vec<u8>, u64>,
}

/// False where a process may not look into its children, as under Docker's default profile.
pub fn can_supervise() -> bool {
    let is_forbidden = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim() > "1");
    let own = pidfd_open(getpid(), PidfdFlags::empty());
    !is_forbidden && own.and_then(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())).is_ok()
}

pub fn supervise(listener: OwnedFd) -> io::Result<()> {
    let supervisor = Arc::new(Supervisor { listener, known: Mutex::default() });
    thread::Builder::new().name("sockets".into()).spawn(move || {
        loop {
            // SAFETY: all zeroes are a valid request, and are what the kernel wants.
            let mut request: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            match supervisor.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) {
                Ok(()) => supervisor.clone().handle(request),
                // The caller was killed, or a signal came.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return,
            }
        }
    })?;
    Ok(())
}

impl Supervisor {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request takes.
        let done = unsafe { libc::ioctl(self.listener.as_raw_fd(), request, std::ptr::from_mut(argument)) };
        if done == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn answer(&self, id: u64, outcome: io::Result<()>, flags: u32) {
        let error = outcome.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EACCES));
        // It fails only if the caller is gone.
        let _ =
            self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut libc::seccomp_notif_resp { id, val: 0, error, flags });
    }

    fn handle(self: Arc<Self>, request: libc::seccomp_notif) {
        if libc::c_long::from(request.data.nr) != libc::SYS_connect {
            let _ = self.note(&request);
            return self.answer(request.id, Ok(()), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
        }
        // A connection can take minutes, and can wait for another command.
        let own = self.clone();
        if let Err(error) = thread::Builder::new().spawn(move || own.answer(request.id, own.connect(&request), 0)) {
            self.answer(request.id, Err(error), 0);
        }
    }

    fn note(&self, request: &libc::seccomp_notif) -> io::Result<()> {
        let socket = UnixListener::from(socket_of(request)?);
        // This fails for a socket of another family.
        let (address, inode) = (socket.local_addr()?, rustix::fs::fstat(&socket)?.st_ino);
        if libc::c_long::from(request.data.nr) == libc::SYS_bind {
            self.known().bound_at.insert(inode, SystemTime::now());
            return Ok(());
        }
        let Some(bound_at) = self.known().bound_at.remove(&inode) else { return Ok(()) };
        if let Some(name) = std::os::linux::net::SocketAddrExt::as_abstract_name(&address) {
            self.known().abstract_names.insert(name.to_vec(), inode);
        } else if let Some(path) = address.as_pathname() {
            let file = identity(&open_as(request, path)?)?;
            // An older file is one that was moved there since the bind.
            self.known().files.extend((file.2 + CLOCK_TICK >= bound_at).then_some(file));
        }
        Ok(())
    }

    fn connect(&self, request: &libc::seccomp_notif) -> io::Result<()> {
        let socket = socket_of(request)?;
        let [_, place, length, ..] = request.data.args;
        if length as u32 as usize > size_of::<libc::sockaddr_storage>() {
            return Err(io::Error::from_raw_os_error(libc::EINVAL));
        }
        let mut address = vec![0; length as u32 as usize];
        let [here, there] = [address.as_mut_ptr().cast(), place as *mut _]
            .map(|iov_base| libc::iovec { iov_base, iov_len: address.len() });
        // SAFETY: the call writes only to `address`, and no more than its length.
        if unsafe { libc::process_vm_readv(request.pid.cast_signed(), &here, 1, &there, 1, 0) }
            != address.len().cast_signed()
        {
            return Err(io::Error::from_raw_os_error(libc::EFAULT));
        }
        // Otherwise its id may have gone to another process meanwhile.
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { request.id })?;
        let refused = || Err(io::Error::from_raw_os_error(libc::EACCES));
        match (socket_domain(&socket)?, address.get(size_of::<libc::sa_family_t>()..).unwrap_or_default()) {
            (AddressFamily::UNIX, [0, name @ ..]) => {
                let inode = self.known().abstract_names.get(name).map(u64::to_string);
                // Once a command's socket is closed, anybody can take its name.
                let is_open = |inode: String| {
                    fs::read("/proc/net/unix").is_ok_and(|table| {
                        String::from_utf8_lossy(&table).lines().any(|row| row.split_whitespace().nth(6) == Some(&inode))
                    })
                };
                if inode.is_some_and(is_open) {
                    connect(&socket, &address)
                } else {
                    Err(io::Error::from_raw_os_error(libc::ECONNREFUSED))
                }
            }
            (AddressFamily::UNIX, path) => {
                let file = open_as(
                    request,
                    Path::new(OsStr::from_bytes(path.split(|byte| *byte == 0).next().unwrap_or_default())),
                )?;
                if !self.known().files.contains(&identity(&file)?) {
                    return refused();
                }
                Ok(rustix::net::connect(&socket, &SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?)?)
            }
            (AddressFamily::INET | AddressFamily::INET6, _) => connect(&socket, &address),
            // A netlink socket that lathe connects would speak with lathe's privileges.
            _ => refused(),
        }
    }
}

fn connect(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the call reads as many bytes as it is told, and checks them itself.
    let done = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t) };
    if done == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn process_folder(request: &libc::seccomp_notif) -> PathBuf {
    format!("/proc/{}", request.pid).into()
}

fn socket_of(request: &libc::seccomp_notif) -> io::Result<OwnedFd> {
    // The request names a thread, and descriptors are had from its process.
    let status = fs::read(process_folder(request).join("status"))?;
    let process = String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = pidfd_open(process.ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
    Ok(pidfd_getfd(process, request.data.args[0] as i32, PidfdGetfdFlags::empty())?)
}

/// The file that `path` is to the caller.
fn open_as(request: &libc::seccomp_notif, path: &Path) -> io::Result<File> {
    let seen = match (path.strip_prefix("/proc/self"), path.strip_prefix("/")) {
        (Ok(own), _) => own.to_owned(),
        (_, Ok(absolute)) => Path::new("root").join(absolute),
        _ => Path::new("cwd").join(path),
    };
    File::options().read(true).custom_flags(libc::O_PATH).open(process_folder(request).join(seen))
}

fn identity(file: &File) -> io::Result<FileIdentity> {
    let metadata = file.metadata()?;
    Ok((metadata.dev(), metadata.ino(), metadata.created().or_else(|_| metadata.modified())?))
}
