//! One command, from its start to its digest.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use lathe_config::find_program;
use lathe_policy::Confinement;
use rustix::process::WaitStatus;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::background::{BackgroundCommands, Source};
use crate::capture::Capture;
use crate::descendants::{self, Leader};
use crate::live::{self, Live, Watcher};
use crate::log::Log;
use crate::spawn::Program;
use crate::{Sandbox, watchdog};

/// Long enough for a background command to show that it could not start.
const BACKGROUND_WAIT: Duration = Duration::from_millis(300);
/// How long the output may stay open after the shell has gone, as it does for `cmd > >(tee log)`.
pub const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(50);
pub const READ_BYTES: usize = 64 * 1024;

/// Nothing may wait for a key or open a pager or an editor.
const UNATTENDED: &[(&str, &str)] =
    &[("TERM", "dumb"), ("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0")];

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| find_program("bash").unwrap_or_else(|| "/bin/sh".into()));

pub struct Shell {
    pub sandbox: Sandbox,
    /// Variables that commands must not see.
    pub hidden_variables: Vec<OsString>,
    /// More of them, for confined commands.
    pub hidden_when_confined: Vec<OsString>,
    /// Where whole outputs are kept.
    pub log_folder: PathBuf,
    /// The arguments with which lathe is run again if it is killed while commands are running.
    pub clean_up: Vec<OsString>,
    /// What commands start is meant to outlive lathe.
    pub leaves_services: bool,
    pub background: BackgroundCommands,
}

pub struct Job<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    pub confinement: Confinement,
    pub timeout: Duration,
    /// Leave it running, with no time limit.
    pub background: bool,
    /// The user has typed it, so it gets all of their variables.
    pub is_users: bool,
    pub watcher: Option<Watcher<'a>>,
    pub tap: Option<Tap<'a>>,
}

/// For a caller that reads a command's output itself.
pub struct Tap<'a> {
    /// Takes all of it, as it comes.
    pub output: &'a mut (dyn FnMut(&[u8]) + Send),
    /// Becomes its stdin.
    pub input: Option<OwnedFd>,
}

impl<'a> Job<'a> {
    pub fn new(line: &'a str, folder: &'a Path, confinement: Confinement, timeout: Duration) -> Self {
        Self { line, folder, confinement, timeout, background: false, is_users: false, watcher: None, tap: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
    StillRunning,
    /// It was not lathe's child, so its exit code is not known.
    Gone,
}

impl From<WaitStatus> for End {
    fn from(status: WaitStatus) -> Self {
        status.exit_status().map_or_else(|| Self::Signalled(status.terminating_signal().unwrap_or(0)), Self::Exited)
    }
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "exit code {code}"),
            Self::Signalled(signal) => write!(out, "killed by signal {signal}"),
            Self::TimedOut => out.write_str("timed out"),
            Self::Cancelled => out.write_str("interrupted and stopped; it may have done part of its work"),
            Self::StillRunning => out.write_str("still running"),
            Self::Gone => out.write_str("ended, with an exit code that is not known"),
        }
    }
}

pub struct Ran {
    pub end: End,
    /// The digest of stdout and stderr, which share one pipe and so keep their order.
    pub output: String,
    pub left_running: Option<LeftRunning>,
    /// Of a tapped command: says where its whole output is.
    pub pointer: Option<String>,
}

pub struct LeftRunning {
    pub group: i32,
    /// Where its further output goes.
    pub log: PathBuf,
}

impl Shell {
    pub async fn run(&self, mut job: Job<'_>, cancel: &CancellationToken) -> io::Result<Ran> {
        let (leader, pipe) = self.spawn(&mut job)?;
        let group = leader.pid();
        let mut output = Output::new(pipe, Log::new(&self.log_folder), job.watcher, job.tap);
        let deadline = Instant::now() + if job.background { BACKGROUND_WAIT } else { job.timeout };
        let end = tokio::select! {
            biased;
            status = leader.wait() => End::from(status?),
            () = cancel.cancelled() => End::Cancelled,
            () = sleep_until(deadline) => if job.background { End::StillRunning } else { End::TimedOut },
            never = async { output.follow().await; std::future::pending().await } => never,
        };
        let stopped = matches!(end, End::Cancelled | End::TimedOut);
        if stopped {
            let stopping = tokio::task::spawn_blocking(move || descendants::stop_session(group));
            let _ = tokio::join!(stopping, output.read_for(LAST_OUTPUT_WAIT));
        }
        if end != End::StillRunning {
            output.read_for(LAST_OUTPUT_WAIT).await;
        }
        output.show(true);
        let left_running = !stopped && (!output.closed || descendants::group_lives(group));
        let Output { pipe, capture, closed: is_closed, tap, .. } = output;
        let (output, log) = capture.finish(left_running || tap.is_some());
        let pointer = tap.map(|_| log.pointer());
        let left_running = left_running.then(|| LeftRunning { group: group.as_raw_pid(), log: log.path().to_owned() });
        if left_running.is_none() {
            watchdog::forget(group);
        }
        // A child that writes to a full or closed pipe would stall or die.
        let source = match is_closed {
            _ if self.leaves_services && left_running.is_some() => Source::File(follow_for_good(pipe, log.path())?),
            true => Source::Closed,
            false => Source::Pipe(pipe, log),
        };
        if left_running.is_some() || end == End::StillRunning {
            let leader = (end == End::StillRunning).then_some(leader);
            self.background.add(group, job.line, leader, source, &output, &self.log_folder);
        } else if stopped {
            tokio::spawn(async move { leader.wait().await });
        }
        Ok(Ran { end, output, left_running, pointer })
    }

    fn spawn(&self, job: &mut Job<'_>) -> io::Result<(Leader, Receiver)> {
        let (reader, writer) = io::pipe()?;
        let mut environment: BTreeMap<_, _> = std::env::vars_os().collect();
        environment.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        let is_confined = job.confinement != Confinement::None;
        let hidden = self.hidden_variables.iter().filter(|_| !job.is_users);
        for name in hidden.chain(self.hidden_when_confined.iter().filter(|_| is_confined)) {
            environment.remove(name);
        }
        if !self.leaves_services {
            environment.insert(watchdog::MARK_VARIABLE.into(), (&*watchdog::MARK).into());
            watchdog::start(&self.clean_up);
        }
        let arguments = vec![PROGRAM.clone().into(), "-c".into(), job.line.into()];
        let input = job.tap.as_mut().and_then(|tap| tap.input.take());
        let program = Program { arguments, environment, input, folder: job.folder.to_owned(), output: writer.into() };
        let leader = Leader::spawn(|| self.sandbox.spawn(program, job.confinement))?;
        watchdog::watch(leader.pid());
        Ok((leader, Receiver::from_owned_fd(OwnedFd::from(reader))?))
    }
}

struct Output<'a> {
    pipe: Receiver,
    buffer: Vec<u8>,
    capture: Capture,
    live: Option<(Live, Watcher<'a>)>,
    tap: Option<Tap<'a>>,
    closed: bool,
}

impl<'a> Output<'a> {
    fn new(pipe: Receiver, log: Log, watcher: Option<Watcher<'a>>, tap: Option<Tap<'a>>) -> Self {
        let live = watcher.map(|watcher| (Live::default(), watcher));
        Self { pipe, buffer: Vec::with_capacity(READ_BYTES), capture: Capture::new(log), live, tap, closed: false }
    }

    async fn follow(&mut self) {
        while self.live.is_some() && !self.closed {
            self.read_for(live::INTERVAL).await;
            self.show(false);
        }
        self.read_to_end().await;
    }

    fn show(&mut self, is_last: bool) {
        self.live.iter_mut().for_each(|(live, watcher)| live.send(*watcher, is_last));
    }

    /// Loses nothing if it is dropped and called again.
    async fn read_to_end(&mut self) {
        while !self.closed {
            self.buffer.clear();
            match self.pipe.read_buf(&mut self.buffer).await {
                Ok(1..) => {
                    self.capture.push(&self.buffer);
                    self.tap.iter_mut().for_each(|tap| (tap.output)(&self.buffer));
                    self.live.iter_mut().for_each(|(live, _)| live.push(&self.buffer));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => self.closed = true,
            }
        }
    }

    async fn read_for(&mut self, wait: Duration) {
        let _ = tokio::time::timeout(wait, self.read_to_end()).await;
    }
}

/// Hands the pipe to a process that can outlive lathe. Returns the log, opened at the place where that goes on.
fn follow_for_good(pipe: Receiver, log: &Path) -> io::Result<File> {
    let mut rest = File::open(log)?;
    rest.seek(SeekFrom::End(0))?;
    let mut reader = Command::new("cat");
    reader.stdin(pipe.into_blocking_fd()?).stdout(File::options().append(true).open(log)?).stderr(Stdio::null());
    reader.process_group(0).spawn().map(|_| rest)
}
