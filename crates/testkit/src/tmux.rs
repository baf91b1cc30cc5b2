//! lathe in a tmux of its own: a terminal that rewraps its lines on a resize.

use std::process::Command;

use tempfile::TempDir;

use crate::{Lathe, wait_until};

pub struct Tmux(TempDir);

impl Tmux {
    pub fn open(lathe: Lathe, columns: u16, rows: u16) -> Self {
        let tmux = Self(tempfile::tempdir().unwrap());
        let (socket, columns, rows) = (tmux.socket(), columns.to_string(), rows.to_string());
        let start =
            ["tmux", "-u", "-f", "/dev/null", "-S", &socket, "new-session", "-d", "-x", &columns, "-y", &rows, "env"];
        lathe.inside(&start).run().exits(0);
        tmux
    }

    fn socket(&self) -> String {
        self.0.path().join("socket").display().to_string()
    }

    pub fn command(&self, arguments: &[&str]) -> String {
        let output = Command::new("tmux").args(["-u", "-S", &self.socket()]).args(arguments).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// The scrollback and the screen, with wrapped lines joined.
    pub fn everything(&self) -> String {
        self.command(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("tmux shows {text:?}"), || self.everything().contains(text));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.command(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("The screen:\n{}", self.everything());
        }
        self.command(&["kill-server"]);
    }
}
