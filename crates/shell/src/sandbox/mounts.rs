//! A layout as a mount namespace: everything read-only, the writable places bound back, and secrets covered.
//!
//! Unlike Landlock, a read-only mount also holds a file's mode, owner and times, and works inside a writable folder.
//! A short-lived child builds the namespace once, and each command then only has to enter it.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, move_mount, open_tree,
};
use rustix::process::{DumpableBehavior, Pid, WaitOptions, getegid, geteuid, set_dumpable_behavior, waitpid};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities, move_into_link_name_space, unshare_unsafe};

use super::layout::{Access, Layout};

#[derive(Clone)]
pub struct Namespace {
    /// The user namespace, if one was needed, and then the mount namespace.
    handles: Arc<[File]>,
}

struct Step {
    path: CString,
    access: Access,
    is_folder: bool,
    /// Inside a cover, these folders have to be made first, and then the place itself.
    missing: Option<Vec<CString>>,
    /// The place as it was before anything was changed.
    original: Option<OwnedFd>,
}

impl Namespace {
    pub fn create(layout: &Layout) -> io::Result<Self> {
        let mut steps = plan(layout)?;
        let needs_user = !capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN);
        let flags = if needs_user { UnshareFlags::NEWNS | UnshareFlags::NEWUSER } else { UnshareFlags::NEWNS };
        let (mut parent, mut child) = UnixStream::pair()?;
        // SAFETY: the child makes only system calls, allocates nothing, and leaves by `_exit`.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(parent);
            // Otherwise its files in /proc are root's, and its ids cannot be mapped.
            let _ = set_dumpable_behavior(DumpableBehavior::Dumpable);
            let mut report = |done: rustix::io::Result<()>| {
                child.write_all(&[done.err().map_or(0, |error| error.raw_os_error() as u8)]).is_ok()
                    && child.read_exact(&mut [0]).is_ok()
            };
            // SAFETY: this process has one thread, and its file descriptors are not among what is unshared.
            let _ = report(unsafe { unshare_unsafe(flags) }) && report(build(&mut steps));
            // SAFETY: ends the process at once.
            unsafe { libc::_exit(0) };
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        drop(child);
        let opened = Self::open(&Path::new("/proc").join(pid.as_raw_pid().to_string()), &mut parent, needs_user);
        let _ = parent.shutdown(std::net::Shutdown::Both);
        let _ = waitpid(Some(pid), WaitOptions::empty());
        opened
    }

    fn open(process: &Path, child: &mut UnixStream, needs_user: bool) -> io::Result<Self> {
        let wait = |child: &mut UnixStream| {
            let mut code = [0];
            child.read_exact(&mut code)?;
            if code[0] == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code[0].into())) }
        };
        wait(child)?;
        if needs_user {
            map_ids(process)?;
        }
        child.write_all(&[0])?;
        wait(child)?;
        let kinds = needs_user.then_some("ns/user").into_iter().chain(["ns/mnt"]);
        Ok(Self { handles: kinds.map(|kind| File::open(process.join(kind))).collect::<io::Result<_>>()? })
    }

    /// Moves the calling process to the namespace's root. Allocates nothing.
    pub fn enter(&self) -> io::Result<()> {
        Ok(self.handles.iter().try_for_each(|handle| move_into_link_name_space(handle.as_fd(), None))?)
    }
}

/// Everybody stays who they are. Only root may map others than itself.
fn map_ids(process: &Path) -> io::Result<()> {
    for (map, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let keep = |range: &str| {
            let [first, _, count] = range.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
            Some(format!("{first} {first} {count}\n"))
        };
        let everybody: String =
            fs::read_to_string(Path::new("/proc/self").join(map))?.lines().filter_map(keep).collect();
        if fs::write(process.join(map), everybody).is_err() {
            let _ = fs::write(process.join("setgroups"), "deny");
            fs::write(process.join(map), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

fn plan(layout: &Layout) -> io::Result<Vec<Step>> {
    let name = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let (mut steps, mut holders) = (Vec::new(), Vec::<(&Path, Access)>::new());
    // What hardened commands cannot read is kept from them by Landlock alone.
    for (path, place) in layout
        .entries
        .iter()
        .filter(|(path, place)| place.inode.is_some() && path.parent().is_some() && !path.is_symlink())
    {
        holders.retain(|(holder, _)| path.starts_with(holder));
        let (holder, around) = holders.last().copied().unwrap_or((Path::new("/"), Access::Read));
        // A writable place gets a mount even inside another, so that it cannot be renamed away.
        if place.access == around && place.access != Access::Write {
            continue;
        }
        let between = path.ancestors().skip(1).take_while(|folder| *folder != holder);
        let missing =
            (around == Access::Hidden).then(|| between.map(name).collect::<Result<Vec<_>, _>>()).transpose()?;
        steps.push(Step { path: name(path)?, access: place.access, is_folder: path.is_dir(), missing, original: None });
        holders.push((path, place.access));
    }
    if layout.access(Path::new("/")) == Access::Write {
        return Err(io::Error::other("the whole tree is writable"));
    }
    Ok(steps)
}

fn build(steps: &mut [Step]) -> rustix::io::Result<()> {
    mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
    for step in steps.iter_mut() {
        let source = if step.access == Access::Hidden { c"/dev/null" } else { &step.path };
        if !(step.access == Access::Hidden && step.is_folder) {
            step.original = Some(open_tree(CWD, source, OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE)?);
        }
    }
    restrict(c"/", libc::MOUNT_ATTR_RDONLY, true)?;
    for step in steps.iter() {
        if let Some(folders) = &step.missing {
            for folder in folders.iter().rev().chain(step.is_folder.then_some(&step.path)) {
                let _ = rustix::fs::mkdir(&**folder, Mode::from(0o111));
            }
            if !step.is_folder {
                rustix::fs::open(&*step.path, OFlags::CREATE | OFlags::WRONLY, Mode::empty())?;
            }
        }
        match &step.original {
            Some(original) => move_mount(original, c"", CWD, &*step.path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?,
            None => mount(c"hidden", &*step.path, c"tmpfs", MountFlags::NOEXEC, c"mode=111,size=4k")?,
        }
        match (step.access, step.is_folder) {
            (Access::Read, _) => restrict(&step.path, libc::MOUNT_ATTR_RDONLY, true)?,
            // Opening it then fails, where an empty file would mislead.
            (Access::Hidden, false) => restrict(&step.path, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV, false)?,
            _ => {}
        }
    }
    let mut covers = steps.iter().filter(|step| step.original.is_none());
    covers.try_for_each(|cover| restrict(&cover.path, libc::MOUNT_ATTR_RDONLY, false))
}

fn restrict(path: &CStr, attributes: u64, recursive: bool) -> rustix::io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the call reads the path and the structure, whose size it is given.
    let done = unsafe {
        libc::syscall(libc::SYS_mount_setattr, CWD.as_raw_fd(), path.as_ptr(), flags, &change, size_of_val(&change))
    };
    if done == 0 { Ok(()) } else { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)) }
}
