//! The interactive session, by what its screen shows.

mod approvals;
mod commands;
mod life;
mod reading;
mod steering;
mod typing;

use lathe_testkit::{Lathe, Project, Reply, ScriptedModel, Terminal, runs};

/// At 100 by 40, with its prompt ready.
fn open(project: &Project, model: &ScriptedModel, arguments: &[&str]) -> Terminal {
    ready(project.lathe(model, arguments))
}

fn ready(lathe: Lathe) -> Terminal {
    let terminal = Terminal::sized(lathe, 100, 40);
    terminal.wait_until_idle();
    terminal
}

/// A command that prints `waiting`, and ends when the test writes the file `go`.
fn waits() -> Reply {
    runs("echo wait''ing; until [ -e go ]; do sleep 0.02; done")
}

fn leave(mut terminal: Terminal) {
    terminal.press(&lathe_testkit::keys::ctrl('d'));
    assert_eq!(terminal.exit_code(), 0);
}
