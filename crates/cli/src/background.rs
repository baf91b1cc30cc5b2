//! `--background`: the run leaves its terminal, once it is sure to have begun.
//!
//! Until then it has the caller's input, output and Ctrl+C, so a mistake is reported as in any run.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use lathe_protocol::{Exit, Failure, SessionInfo};
use lathe_store::JOB_LOG;
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use serde_json::json;

/// The child's hold on the caller, who waits until this is released or the child ends.
pub struct Caller(PipeWriter);

pub enum Side {
    /// With its exit code.
    Caller(u8),
    Job(Caller),
}

/// To be called while the process has only one thread.
pub fn split() -> Result<Side, Failure> {
    let failed = |error: io::Error| Failure::error(format!("cannot start in the background: {error}"));
    let (mut reader, writer) = io::pipe().map_err(failed)?;
    // SAFETY: there is no other thread, whose locks the child could inherit.
    match unsafe { libc::fork() } {
        ..0 => Err(failed(io::Error::last_os_error())),
        0 => Ok(Side::Job(Caller(writer))),
        child => {
            drop(writer);
            if reader.read_exact(&mut [0]).is_ok() {
                return Ok(Side::Caller(Exit::Ok as u8));
            }
            let ended = waitpid(Pid::from_raw(child), WaitOptions::empty()).ok().flatten();
            Ok(Side::Caller(
                ended.and_then(|(_, status)| status.exit_status()).map_or(Exit::Error as u8, |code| code as u8),
            ))
        }
    }
}

impl Caller {
    /// Names the job to the caller. All later output goes to the job's log.
    pub fn release(mut self, session: &SessionInfo, session_folder: &Path, json: bool) -> io::Result<()> {
        let (id, path) = (&session.session_id, session_folder.join(JOB_LOG));
        let log = File::options().create(true).append(true).open(&path)?;
        // The job does not depend on anybody reading this.
        let _ = match json {
            true => writeln!(io::stdout(), "{}", json!({"jobId": id, "sessionId": id, "pid": std::process::id(), "log": path.to_string_lossy()})),
            false => writeln!(io::stdout(), "{id}").and_then(|()| {
                writeln!(io::stderr(), "Running in the background. `lathe jobs {id:.8}` takes --follow, --logs, --send, --approve and --stop.")
            }),
        };
        let nothing = File::open("/dev/null")?;
        dup2_stdin(&nothing)?;
        // Whoever reads a pipe that the caller passed on would wait for the job. lathe's own are all close-on-exec.
        let open =
            std::fs::read_dir("/proc/self/fd")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        for number in open.filter(|number| *number > 2) {
            // SAFETY: the calls take only numbers, and replace no descriptor that anything in this process owns.
            unsafe { (libc::fcntl(number, libc::F_GETFD) == 0).then(|| libc::dup2(nothing.as_raw_fd(), number)) };
        }
        dup2_stdout(&log)?;
        dup2_stderr(&log)?;
        let _ = self.0.write_all(&[0]);
        Ok(())
    }
}
