//! lathe in a pseudo-terminal, and the screen that a user would see.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use rustix::termios::{LocalModes, tcgetattr};

use crate::{Lathe, wait_until};

const ROWS: u16 = 50;
const COLUMNS: u16 = 120;

pub struct Terminal {
    screen: Arc<Mutex<vt100::Parser>>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn open(lathe: Lathe) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(lathe.command.get_program());
        command.args(lathe.command.get_args());
        command.cwd(lathe.command.get_current_dir().unwrap());
        command.env_clear();
        lathe.command.get_envs().for_each(|(name, value)| command.env(name, value.unwrap_or_default()));
        let child = pair.slave.spawn_command(command).unwrap();

        let screen = Arc::new(Mutex::new(vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0)));
        let (mut output, drawn) = (pair.master.try_clone_reader().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                drawn.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self { screen, keyboard: pair.master.take_writer().unwrap(), child, master: pair.master }
    }

    pub fn screen(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
    }

    pub fn wait_until_echo_is_off(&self) {
        let terminal = std::fs::File::open(self.master.tty_name().unwrap()).unwrap();
        wait_until("the echo is off", || !tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ECHO));
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn exit_code(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}
