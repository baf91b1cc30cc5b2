//! Starting a command's shell without copying lathe.
//!
//! The standard library must `fork` in order to run code before `exec`, which costs a millisecond or more at every
//! step and grows with lathe's memory. Here the child borrows lathe's memory until it execs, as with `posix_spawn`.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null;

use rustix::process::{Pid, WaitOptions};

const STACK_BYTES: usize = 128 * 1024;

pub struct Program {
    /// The first is its path.
    pub arguments: Vec<OsString>,
    pub environment: BTreeMap<OsString, OsString>,
    pub folder: PathBuf,
    /// Without it, it reads nothing.
    pub input: Option<OwnedFd>,
    /// Becomes its stdout and stderr.
    pub output: OwnedFd,
}

struct Child<'a> {
    arguments: &'a [*const c_char],
    environment: &'a [*const c_char],
    folder: &'a CString,
    input: BorrowedFd<'a>,
    output: BorrowedFd<'a>,
    confine: &'a dyn Fn() -> io::Result<()>,
    failure: Option<io::Error>,
}

impl Program {
    /// Starts it in a session of its own, which is a process group of its own with no terminal to ask on.
    ///
    /// # Safety
    /// `confine` runs in the child, in lathe's memory. It may make system calls, and must not allocate, lock or panic.
    pub unsafe fn spawn(self, confine: &dyn Fn() -> io::Result<()>) -> io::Result<Pid> {
        let strings = |all: Vec<Vec<u8>>| all.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>();
        let arguments = strings(self.arguments.into_iter().map(OsString::into_vec).collect())?;
        let assignment = |(name, value): (OsString, OsString)| [name.into_vec(), value.into_vec()].join(&b'=');
        let environment = strings(self.environment.into_iter().map(assignment).collect())?;
        let pointers = |all: &[CString]| all.iter().map(|text| text.as_ptr()).chain([null()]).collect::<Vec<_>>();
        let folder = CString::new(self.folder.into_os_string().into_vec())?;
        let input = self.input.map_or_else(|| File::open("/dev/null").map(OwnedFd::from), Ok)?;
        let mut child = Child {
            arguments: &pointers(&arguments),
            environment: &pointers(&environment),
            folder: &folder,
            input: input.as_fd(),
            output: self.output.as_fd(),
            confine,
            failure: None,
        };
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
        let (top, flags) = (stack.spare_capacity_mut().as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
        // SAFETY: this thread is suspended until the child has exec'd or ended, so the stack and `child` are the
        // child's alone until then. lathe's signal handlers only set a flag and write to a pipe.
        let pid = unsafe { libc::clone(run_child, top.cast(), flags | libc::SIGCHLD, (&raw mut child).cast()) };
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        child.failure.map_or(Ok(pid), |failure| {
            let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
            Err(failure)
        })
    }
}

extern "C" fn run_child(child: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Child`, and does not touch it meanwhile.
    let child = unsafe { &mut *child.cast::<Child<'_>>() };
    let Err(failure) = child.exec();
    child.failure = Some(failure);
    1
}

impl Child<'_> {
    fn exec(&self) -> io::Result<std::convert::Infallible> {
        rustix::process::setsid()?;
        rustix::stdio::dup2_stdin(self.input)?;
        rustix::stdio::dup2_stdout(self.output)?;
        rustix::stdio::dup2_stderr(self.output)?;
        (self.confine)()?;
        rustix::process::chdir(self.folder)?;
        // SAFETY: both lists end with a null pointer, and their strings outlive the call.
        unsafe {
            // Rust ignores this signal, and a child would inherit that.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            // What lathe's own parent left open could be a way out of the sandbox.
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            libc::execve(self.arguments[0], self.arguments.as_ptr(), self.environment.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}
