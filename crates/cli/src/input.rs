//! Where a run's prompt comes from: an argument or a file, and whatever is piped in.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use lathe_config::{decode_text, read_text};
use lathe_protocol::Failure;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

/// How long piped input may take to start, when there is a prompt to go on with.
const PIPE_WAIT_S: i64 = 3;
const MAX_PROMPT_FILE_BYTES: u64 = 16 << 20;

pub enum Piped {
    Nothing,
    /// The pipe is open but nothing came in time.
    Silent,
    Text(String),
    TooLarge,
}

pub fn silence_notice() -> String {
    format!("nothing came on stdin in {PIPE_WAIT_S} s, so the prompt runs alone; add </dev/null to skip this wait")
}

pub fn read_prompt_file(file: &Path) -> Result<String, Failure> {
    read_text(file, MAX_PROMPT_FILE_BYTES)
        .map_err(|error| Failure::usage(format!("--prompt-file: cannot read {}: {error}", file.display())))
}

/// False for a terminal and for /dev/null.
pub fn may_be_piped() -> bool {
    fstat(io::stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) != FileType::CharacterDevice)
}

/// Reads no more than `limit` bytes, so an endless pipe is refused quickly.
pub async fn read_piped(has_prompt: bool, limit: u64) -> Result<Piped, Failure> {
    if !may_be_piped() {
        return Ok(Piped::Nothing);
    }
    let reading = tokio::task::spawn_blocking(move || {
        let stdin = io::stdin();
        let wait = Timespec { tv_sec: PIPE_WAIT_S, tv_nsec: 0 };
        if has_prompt
            && rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&wait)))? == 0
        {
            return Ok(Piped::Silent);
        }
        let mut bytes = Vec::new();
        stdin.take(limit + 1).read_to_end(&mut bytes)?;
        io::Result::Ok(match decode_text(&bytes) {
            _ if bytes.len() as u64 > limit => Piped::TooLarge,
            text if text.trim().is_empty() => Piped::Nothing,
            text => Piped::Text(text),
        })
    });
    reading.await.map_err(Failure::error)?.map_err(|error| Failure::error(format!("cannot read stdin: {error}")))
}

/// Whether a person is there to see a question and to type the answer.
pub fn is_attended() -> bool {
    let in_ci = lathe_config::variable("CI").is_some_and(|value| !matches!(&*value, "false" | "0"));
    !in_ci && io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn has_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Both outputs go to a terminal, on which lathe is in the foreground.
pub fn owns_the_screen() -> bool {
    io::stderr().is_terminal() && rustix::termios::tcgetpgrp(io::stdout()) == Ok(rustix::process::getpgrp())
}

/// Waits for a line from the terminal.
pub fn read_line() -> String {
    io::stdin().lines().next().and_then(Result::ok).unwrap_or_default().trim().to_owned()
}

pub fn is_yes(answer: &str) -> bool {
    matches!(&*answer.to_lowercase(), "y" | "yes")
}

pub fn agrees_to_fork(session_id: &str) -> bool {
    eprint!("Session {session_id:.8} is open in another lathe process. Go on in a copy of it? [y/N] ");
    is_yes(&read_line())
}
