//! The thread that starts every confined command.
//!
//! Seccomp and Landlock restrict a thread and what it starts. What holds for all commands is put on this thread once,
//! which saves doing so for each, and makes them one family: they can signal each other, and nobody else.

use std::sync::LazyLock;
use std::sync::mpsc::{Sender, SyncSender, channel, sync_channel};
use std::{io, thread};

use rustix::process::{DumpableBehavior, Pid, getpid, set_dumpable_behavior};

use super::{ABI, calls, files, sockets};

type Order = (Box<dyn FnOnce() -> io::Result<Pid> + Send>, SyncSender<io::Result<Pid>>);

pub struct Launcher {
    orders: Sender<Order>,
    pub supervises_sockets: bool,
}

pub fn shared() -> io::Result<&'static Launcher> {
    static SHARED: LazyLock<io::Result<Launcher>> = LazyLock::new(Launcher::start);
    SHARED.as_ref().map_err(|error| io::Error::other(format!("the sandbox cannot start: {error}")))
}

impl Launcher {
    fn start() -> io::Result<Self> {
        let ((orders, queue), (ready, started)) = (channel::<Order>(), sync_channel(1));
        let abi = *ABI;
        thread::Builder::new().name("launcher".into()).spawn(move || {
            let _ = ready.send(restrict(abi));
            for (start, reply) in queue {
                let _ = reply.send(start());
            }
        })?;
        let listener = started.recv().map_err(io::Error::other)??;
        let supervises_sockets = listener.map(sockets::supervise).transpose()?.is_some();
        Ok(Self { orders, supervises_sockets })
    }

    pub fn run(&self, start: impl FnOnce() -> io::Result<Pid> + Send + 'static) -> io::Result<Pid> {
        let (reply, child) = sync_channel(1);
        self.orders.send((Box::new(start), reply)).map_err(|_| io::Error::other("the launcher has ended"))?;
        child.recv().map_err(io::Error::other)?
    }
}

/// Returns the listener for socket calls, if they can be supervised.
fn restrict(abi: i32) -> io::Result<Option<std::os::fd::OwnedFd>> {
    // A child has lathe's memory until it execs, and no other command may look into it meanwhile.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::thread::set_no_new_privs(true)?;
    // Only one listener can watch a process, so there is none inside another such sandbox.
    let listener = sockets::can_supervise().then(|| calls::notify(sockets::CALLS).ok()).flatten().flatten();
    if listener.is_none() {
        calls::notify(&[])?;
    }
    let (lathe, this_thread, everybody) = (getpid().as_raw_pid(), rustix::thread::gettid().as_raw_pid(), -1);
    // SAFETY: the call only returns a number, which is 0 for a group outside this PID namespace.
    let group = unsafe { libc::getpgrp() };
    let protected: Vec<_> = [lathe, this_thread, -group, everybody].into_iter().filter(|id| *id != 0).collect();
    calls::enforce(&calls::for_all(&protected, listener.is_some()).map_err(io::Error::other)?)?;
    files::signal_scope(abi)?.as_ref().map(files::enforce).transpose()?;
    Ok(listener)
}
