use lathe_testkit::*;

use crate::{assert_has, project};

#[test]
fn a_person_at_the_terminal_approves_or_declines_each_call() {
    let project = project(&[("a", "old"), ("notes", "keep me")]);
    let model = ScriptedModel::start([edits("a", "old", "new"), runs("rm notes"), says("The notes stay.")]);
    let mut terminal = Terminal::open(project.lathe(&model, &["tidy up"]));

    terminal.wait_for("old: old\n    new: new\nAllow it (interactive mode asks before each edit)? [y/N]");
    terminal.press("y\n");
    terminal.wait_for("command: rm notes\nAllow it with no sandbox (it deletes notes)? [y/N]");
    terminal.press("\n");
    terminal.wait_for("run_command was refused");

    assert_eq!(terminal.exit_code(), 5);
    assert_eq!(terminal.screen().matches("The notes stay.").count(), 1);
    assert_eq!([project.read("a"), project.read("notes")], ["new", "keep me"]);
    assert_has(&model.results()[1], "the user said no");
}

#[test]
fn run_never_asks_and_ctrl_c_ends_a_question() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("touch a"), says("No."), runs("touch a")]);
    assert_eq!(Terminal::open(project.lathe(&model, &["run", "work"])).exit_code(), 5);

    let mut terminal = Terminal::open(project.lathe(&model, &["work"]));
    terminal.wait_for("[y/N]");
    terminal.press("\x03");
    assert_eq!((terminal.exit_code(), project.has("a")), (130, false));
}

#[test]
fn neither_a_command_nor_the_model_can_take_over_the_terminal() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("read x </dev/tty"), says("before\x1b[2J\x1b[H after")]);
    let mut terminal = Terminal::open(project.lathe(&model, &["-y", "work"]));
    terminal.wait_for("after");

    assert_eq!(terminal.exit_code(), 0);
    assert_has(&model.results()[0], "/dev/tty: No such device");
    assert_has(&terminal.screen(), "> run_command read x </dev/tty\n  [exit code 1]\nbefore");
}
