//! Taking the terminal, and giving it back as it was found, from any thread.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

pub const BRACKETED_PASTE: Mode = Mode { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/// It tells Shift+Enter from Enter.
pub const KITTY_KEYS: Mode = Mode { on: "\x1b[>1u", off: "\x1b[<u" };
pub const OTHER_SCREEN: Mode = Mode { on: "\x1b[?1049h", off: "\x1b[?1049l" };
/// What a frame that was cut short could leave on.
const DRAWING: Mode = Mode { on: "", off: "\x1b[?2026l\x1b[m\x1b[?7h\x1b[?25h" };

#[derive(Clone, Copy, PartialEq)]
pub struct Mode {
    on: &'static str,
    off: &'static str,
}

struct Taken {
    found: Termios,
    modes: Vec<Mode>,
}

static TAKEN: Mutex<Option<Taken>> = Mutex::new(None);

fn taken() -> MutexGuard<'static, Option<Taken>> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A terminal that is gone is noticed by reading it.
pub fn send(text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(io::stdout(), rest) {
            Ok(written) => rest = &rest[written..],
            Err(rustix::io::Errno::INTR) => {}
            // Another program has left the terminal non-blocking.
            Err(rustix::io::Errno::AGAIN) => std::thread::sleep(std::time::Duration::from_millis(1)),
            Err(_) => return,
        }
    }
}

/// What has been typed already stays to be read.
pub fn take_keys() -> io::Result<()> {
    let _ = io::stdout().flush();
    change_input(Termios::make_raw)?;
    [DRAWING, BRACKETED_PASTE].into_iter().for_each(turn_on);
    Ok(())
}

pub fn hide_typing() {
    let _ = change_input(|input| input.local_modes.remove(LocalModes::ECHO));
}

fn change_input(change: impl FnOnce(&mut Termios)) -> io::Result<()> {
    let present = termios::tcgetattr(io::stdin())?;
    let mut input = taken().get_or_insert(Taken { found: present, modes: Vec::new() }).found.clone();
    change(&mut input);
    Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, &input)?)
}

pub fn forget_typed() {
    let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
}

pub fn turn_on(mode: Mode) {
    if let Some(Taken { modes, .. }) = taken().as_mut().filter(|taken| !taken.modes.contains(&mode)) {
        modes.push(mode);
        send(mode.on);
    }
}

pub fn turn_off(mode: Mode) {
    if taken().as_mut().is_some_and(|taken| taken.modes.extract_if(.., |on| *on == mode).count() > 0) {
        send(mode.off);
    }
}

/// Puts the terminal back as it was found. It does nothing if it has not been taken.
pub fn restore() {
    if let Some(Taken { found, modes }) = taken().take() {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &found);
        send(&String::from_iter(modes.iter().rev().map(|mode| mode.off)));
    }
}

/// For an end in mid-frame, such as a panic, whose message must not land in the live area.
pub fn abandon() {
    let was_drawing = taken().as_ref().is_some_and(|taken| taken.modes.contains(&DRAWING));
    restore();
    send(if was_drawing { "\n\x1b[J" } else { "" });
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

/// Stops the job, as Ctrl+Z would have, and returns when it is continued.
pub fn suspend() {
    // SAFETY: both calls take only numbers. The first stops whatever started lathe in its group.
    with_stop_signal(libc::SIG_IGN, || unsafe { libc::kill(0, libc::SIGTSTP) });
    // SAFETY: as above.
    stoppable(|| unsafe { libc::raise(libc::SIGTSTP) });
}

/// While `work` runs, Ctrl+Z stops lathe like any other program.
pub fn stoppable<T>(work: impl FnOnce() -> T) -> T {
    with_stop_signal(libc::SIG_DFL, work)
}

fn with_stop_signal<T>(disposition: libc::sighandler_t, work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes are a valid `sigaction`, and the handler that is put back is the one that was there.
    unsafe {
        let (mut usual, mut meanwhile): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        meanwhile.sa_sigaction = disposition;
        libc::sigaction(libc::SIGTSTP, &meanwhile, &mut usual);
        let outcome = work();
        libc::sigaction(libc::SIGTSTP, &usual, std::ptr::null_mut());
        outcome
    }
}
