//! lathe in a pseudo-terminal, and the screen that a user would see. Like xterm, it does not rewrap on a resize.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use crate::{Lathe, wait_until};

const SCROLLBACK_ROWS: usize = 20_000;

pub mod keys {
    pub const ENTER: &str = "\r";
    pub const ESC: &str = "\x1b";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const LEFT: &str = "\x1b[D";
    pub const BACKSPACE: &str = "\x7f";
    pub const SHIFT_TAB: &str = "\x1b[Z";

    pub fn ctrl(letter: char) -> String {
        char::from(letter as u8 & 0x1f).into()
    }

    pub fn paste(text: &str) -> String {
        format!("\x1b[200~{text}\x1b[201~")
    }
}

struct Display {
    parser: vt100::Parser,
    received: Vec<u8>,
    is_closed: bool,
}

/// If a test fails, it shows its screen.
pub struct Terminal {
    display: Arc<Mutex<Display>>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn open(lathe: Lathe) -> Self {
        Self::sized(lathe, 120, 50)
    }

    pub fn sized(lathe: Lathe, cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(lathe.command.get_program());
        command.args(lathe.command.get_args());
        command.cwd(lathe.command.get_current_dir().unwrap());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        lathe.command.get_envs().for_each(|(name, value)| command.env(name, value.unwrap_or_default()));
        let child = pair.slave.spawn_command(command).unwrap();

        let parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), SCROLLBACK_ROWS);
        let display = Arc::new(Mutex::new(Display { parser, received: Vec::new(), is_closed: false }));
        let (mut output, drawn) = (pair.master.try_clone_reader().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 65_536];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                let mut display = drawn.lock().unwrap();
                display.parser.process(&buffer[..count]);
                display.received.extend_from_slice(&buffer[..count]);
            }
            drawn.lock().unwrap().is_closed = true;
        });
        Self { display, keyboard: pair.master.take_writer().unwrap(), child, master: pair.master }
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn look<T>(&self, at: impl FnOnce(&vt100::Screen) -> T) -> T {
        at(self.display().parser.screen())
    }

    pub fn screen(&self) -> String {
        self.look(vt100::Screen::contents)
    }

    /// The scrollback, and then the screen.
    pub fn everything(&self) -> String {
        let (mut display, mut text) = (self.display(), String::new());
        let screen = display.parser.screen_mut();
        screen.set_scrollback(usize::MAX);
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            text.extend(screen.rows(0, u16::MAX).take(1).map(|row| row + "\n"));
        }
        screen.set_scrollback(0);
        text + &screen.contents()
    }

    /// Every byte that the program has written.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.display().received).into()
    }

    /// The first cell of `text` on the screen.
    #[track_caller]
    pub fn cell_of(&self, text: &str) -> vt100::Cell {
        self.look(|screen| {
            let place = |(row, line): (usize, String)| Some((row, line[..line.find(text)?].chars().count()));
            let (row, column) = screen.rows(0, u16::MAX).enumerate().find_map(place).expect(text);
            screen.cell(row as u16, column as u16).unwrap().clone()
        })
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
    }

    #[track_caller]
    pub fn wait_until_gone(&self, text: &str) {
        wait_until(&format!("the screen is rid of {text:?}"), || !self.screen().contains(text));
    }

    /// Whether it edits and echoes lines, as a shell leaves it.
    pub fn is_cooked(&self) -> bool {
        let terminal = std::fs::File::open(self.master.tty_name().unwrap()).unwrap();
        tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    pub fn wait_until_echo_is_off(&self) {
        wait_until("the echo is off", || !self.is_cooked());
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Presses keys, and waits for what they lead to.
    #[track_caller]
    pub fn press_for(&mut self, keys: &str, text: &str) {
        self.press(keys);
        self.wait_for(text);
    }

    /// The row that the cursor is on.
    pub fn cursor_row(&self) -> String {
        self.look(|screen| screen.rows(0, u16::MAX).nth(screen.cursor_position().0.into()).unwrap_or_default())
    }

    /// Types a line at the prompt, and sends it with `key`.
    #[track_caller]
    pub fn submit_with(&mut self, text: &str, key: &str) {
        self.press(text);
        wait_until("it is typed", || self.cursor_row().contains(text.trim_end()));
        self.press(key);
        wait_until("it is sent", || !self.cursor_row().contains(text.trim_end()));
    }

    #[track_caller]
    pub fn submit(&mut self, text: &str) {
        self.submit_with(text, keys::ENTER);
    }

    /// Sends a line, and waits until `reply` is there and the prompt is free again.
    #[track_caller]
    pub fn exchange(&mut self, text: &str, reply: &str) {
        self.submit(text);
        self.wait_for(reply);
        self.wait_until_idle();
    }

    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_until("the prompt is free", || {
            self.cursor_row().contains("Describe a task") && self.screen().contains("sandbox")
        });
    }

    /// Waits until the question takes keys, presses these, and waits until it is gone or has changed.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) {
        let asked = || self.screen().rsplit_once(question).map(|(_, rest)| rest.to_owned());
        wait_until(&format!("{question:?} takes an answer"), || {
            asked().is_some_and(|rest| rest.contains("❯ ") && rest.contains(" · esc "))
        });
        let before = self.display().received.len();
        self.press(keys);
        wait_until("the answer is taken", || self.display().received.len() > before);
        wait_until("a lone key has counted", || keys.len() > 1 || self.cursor_row().trim_end() != format!("❯ {keys}"));
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        let mut display = self.display();
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        display.parser.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// Also waits for its last output.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_until("it has ended", || self.child.try_wait().unwrap().is_some() && self.display().is_closed);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("The screen:\n{}", self.screen());
        }
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = (self.child.kill(), self.child.wait());
        }
    }
}
