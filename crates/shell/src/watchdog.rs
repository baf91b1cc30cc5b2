//! Stops the commands if lathe is killed and cannot do so itself.
//!
//! A small shell reads the list of running commands from a pipe. The pipe closes when lathe dies, however it dies.
//! The shell then kills the last list that it read, and any daemon that still carries this run's mark. If there was
//! anything to kill, it runs lathe again, to clean up after them.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;

use crate::descendants::group_lives;

const SCRIPT: &str = r#"
while read -r line; do found=$line; done
for leader in $found; do kill -s KILL -- "-$leader"; pkill -KILL -s "$leader"; done
for marked in $(grep -lsxzF "$0" /proc/[0-9]*/environ | cut -d/ -f3); do kill -s KILL "$marked"; found=1; done
rm -rf -- "${PRIVATE_TEMP:?}"*
[ -z "$found" ] || exec /proc/self/fd/2 "$@"
"#;

pub const MARK_VARIABLE: &str = "LATHE_RUN";
pub static MARK: LazyLock<String> = LazyLock::new(|| {
    format!("{:x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()))
});

/// How the names of this process's private temp folders begin.
pub fn temp_prefix() -> String {
    format!("lathe-{}-", *MARK)
}

struct Watchdog {
    shell: Child,
    leaders: Vec<Pid>,
}

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

fn watchdog() -> MutexGuard<'static, Option<Watchdog>> {
    WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Commands still run if it cannot start: they are then stopped at every exit but a kill.
pub fn start(clean_up: &[OsString]) {
    let mut watchdog = watchdog();
    if watchdog.is_none() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, &format!("{MARK_VARIABLE}={}", *MARK)]).args(clean_up);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        command.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
        command.env("PRIVATE_TEMP", std::env::temp_dir().join(temp_prefix()));
        // The program is handed over open, since a command may be able to replace it at its path.
        command.stderr(std::fs::File::open("/proc/self/exe").map_or(Stdio::null(), Stdio::from));
        // In a group of its own, it survives a kill of lathe's whole group.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
        *watchdog = command.spawn().ok().map(|shell| Watchdog { shell, leaders: Vec::new() });
    }
}

pub fn watch(leader: Pid) {
    update(|leaders| {
        // The id of a group that has ended can be given to a stranger.
        leaders.retain(|earlier| group_lives(*earlier));
        leaders.push(leader);
    });
}

pub fn forget(leader: Pid) {
    update(|leaders| leaders.retain(|other| *other != leader));
}

/// To be called last, when nothing is left to clean up.
pub fn dismiss() {
    if let Some(mut watchdog) = watchdog().take() {
        let _ = watchdog.shell.kill();
        let _ = watchdog.shell.wait();
    }
}

fn update(change: impl FnOnce(&mut Vec<Pid>)) {
    if let Some(Watchdog { shell: Child { stdin: Some(pipe), .. }, leaders }) = &mut *watchdog() {
        change(leaders);
        let line: String =
            leaders.iter().map(|leader| format!("{} ", leader.as_raw_pid())).chain(["\n".into()]).collect();
        let _ = pipe.write_all(line.as_bytes());
    }
}
