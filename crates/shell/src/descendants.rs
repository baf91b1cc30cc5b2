//! Every process that commands start, however it detaches itself.
//!
//! lathe makes itself the parent of their orphans, so a daemon that forks twice and calls `setsid` is still among
//! its descendants and can be stopped. In return it must reap those orphans, as init would have.

use std::collections::HashSet;
use std::sync::{Mutex, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use tokio::signal::unix::{SignalKind, signal};

/// Time to clean up between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
const GIVE_UP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

static ADOPTING: Once = Once::new();
/// The shells that are being waited for, whose exit status the reaper must leave alone.
static LEADERS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn leaders() -> std::sync::MutexGuard<'static, Vec<Pid>> {
    LEADERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A command's shell. Its process id also names the command's group and session.
pub struct Leader(Pid);

impl Leader {
    pub fn spawn(start: impl FnOnce() -> io::Result<Pid>) -> io::Result<Self> {
        ADOPTING.call_once(|| {
            if let Ok(mut exits) = signal(SignalKind::child())
                && process::set_child_subreaper(Some(process::getpid())).is_ok()
            {
                tokio::spawn(async move {
                    while exits.recv().await.is_some() {
                        // One look serves all that end meanwhile, and stays out of the step.
                        tokio::time::sleep(4 * POLL).await;
                        let leaders = leaders();
                        for orphan in orphans().filter_map(Pid::from_raw).filter(|child| !leaders.contains(child)) {
                            let _ = process::waitpid(Some(orphan), WaitOptions::NOHANG);
                        }
                    }
                });
            }
        });
        let mut leaders = leaders();
        let pid = start()?;
        leaders.push(pid);
        Ok(Self(pid))
    }

    /// Loses nothing if it is dropped and called again.
    pub async fn wait(&self) -> io::Result<WaitStatus> {
        let mut exits = signal(SignalKind::child())?;
        loop {
            if let Some((_, status)) = process::waitpid(Some(self.0), WaitOptions::NOHANG)? {
                return Ok(status);
            }
            exits.recv().await;
        }
    }

    pub fn pid(&self) -> Pid {
        self.0
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        leaders().retain(|pid| *pid != self.0);
    }
}

/// lathe's children that came from commands. Those in its own session are collected by whoever started them.
fn orphans() -> impl Iterator<Item = i32> {
    // Orphans become children of the first thread. Not every kernel lists them.
    let own = process::getpid().as_raw_pid();
    let children: Vec<i32> = match fs::read_to_string(format!("/proc/{own}/task/{own}/children")) {
        Ok(listed) => listed.split_whitespace().filter_map(|child| child.parse().ok()).collect(),
        Err(_) => Process::all_with_ended().filter(|other| other.parent == own).map(|child| child.pid).collect(),
    };
    children.into_iter().filter(move |child| session_of(*child) != session_of(own))
}

/// Below zero if there is no such process.
fn session_of(pid: i32) -> i32 {
    // SAFETY: the call takes and returns only numbers.
    unsafe { libc::getsid(pid) }
}

pub fn group_lives(group: Pid) -> bool {
    process::test_kill_process_group(group).is_ok()
}

/// Whether anything that a command started is still there. What has just ended may count too.
pub fn any_alive() -> bool {
    let shells: Vec<_> = leaders().iter().map(|leader| leader.as_raw_pid()).collect();
    ADOPTING.is_completed() && orphans().chain(shells).any(|pid| session_of(pid) >= 0)
}

/// Whether a process is neither lathe nor anything that lathe started. One that is gone cannot be told, and is not.
/// A process of an outer namespace has the id 0.
pub fn is_outsider(mut pid: i32) -> bool {
    while pid != 0 && pid != process::getpid().as_raw_pid() {
        match Process::read(&pid.to_string()) {
            Some(process) => pid = process.parent,
            // Under `hidepid`, an ancestor that is another user's cannot be seen.
            None => {
                return Pid::from_raw(pid)
                    .is_some_and(|pid| process::test_kill_process(pid) == Err(rustix::io::Errno::PERM));
            }
        }
    }
    pid == 0
}

/// Stops one command, with all that it started.
pub fn stop_session(leader: Pid) {
    stop(|process| process.session == leader.as_raw_pid());
}

/// Stops whatever any command has left running. To be called before the program exits.
pub fn stop_all() {
    if any_alive() {
        // Children in lathe's own session are not commands: `lathe > >(tee log)` gives it one.
        let own = process::getpid().as_raw_pid();
        stop(|process| process.parent == own && process.session != session_of(own));
    }
}

/// Stops the processes that `is_root` picks, their descendants, and all that share a session with any of those.
fn stop(is_root: impl Fn(&Process) -> bool) {
    let started = Instant::now();
    let (mut sessions, mut warned) = (HashSet::new(), HashSet::new());
    while started.elapsed() < GIVE_UP {
        let mut others: Vec<_> = Process::all_with_ended().filter(|process| !process.has_ended).collect();
        let mut victims = HashSet::new();
        loop {
            let belongs = |p: &mut Process| is_root(p) || sessions.contains(&p.session) || victims.contains(&p.parent);
            let found: Vec<_> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                break;
            }
            sessions.extend(found.iter().map(|process| process.session));
            victims.extend(found.iter().map(|process| process.pid));
        }
        if victims.is_empty() {
            return;
        }
        for pid in victims.into_iter().filter_map(Pid::from_raw) {
            if started.elapsed() > GRACE {
                let _ = process::kill_process(pid, Signal::KILL);
            } else if warned.insert(pid) {
                let _ = process::kill_process(pid, Signal::TERM);
            }
        }
        thread::sleep(POLL);
    }
}

struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    has_ended: bool,
}

impl Process {
    fn all_with_ended() -> impl Iterator<Item = Self> {
        let names =
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|e| e.file_name().into_string().ok());
        names.filter(|name| name.starts_with(|c: char| c.is_ascii_digit())).filter_map(|pid| Self::read(&pid))
    }

    fn read(pid: &str) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name stands in brackets and can hold anything.
        let (pid, after_name) = (stat.split(' ').next()?, stat.rsplit_once(") ")?.1);
        let [state, parent, _group, session] = after_name.split(' ').take(4).collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            pid: pid.parse().ok()?,
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
            has_ended: state == "Z",
        })
    }
}
