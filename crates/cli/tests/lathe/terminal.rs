//! One run, on a terminal.

use lathe_testkit::*;

use crate::{assert_has, assert_lacks, project};

#[test]
fn a_person_at_the_terminal_approves_or_declines_each_call() {
    let project = project(&[("a", "old\n"), ("notes", "keep me")]);
    let model = ScriptedModel::start([edits("a", "old", "new"), runs("rm notes"), says("The **notes** stay.")]);
    let mut terminal = Terminal::open(project.lathe(&model, &["tidy up"]));

    terminal.wait_for("1 - old\n  1 + new");
    terminal.answer("Make this change?", "y");
    terminal.wait_for("Run rm notes\n\n  Run this with no sandbox?\n  Why it asks: it deletes notes.");
    terminal.answer("Run this", keys::ENTER);

    assert_eq!(terminal.exit_code(), 5);
    assert_has(&terminal.screen(), "run_command was refused");
    assert_eq!(terminal.screen().matches("notes stay.").count(), 1);
    assert!(terminal.cell_of("notes stay").bold() && terminal.is_cooked());
    assert_eq!([project.read("a"), project.read("notes")], ["new\n", "keep me"]);
    assert_has(&model.results()[1], "the user said no");
}

#[test]
fn a_dumb_terminal_is_asked_in_plain_words() {
    let (project, model) = (project(&[("a", "old\n")]), ScriptedModel::start([edits("a", "old", "new")]));
    let mut terminal = Terminal::open(project.lathe(&model, &["tidy up"]).env("TERM", "dumb"));
    terminal.wait_for("-old\n+new\nAllow it (interactive mode asks before each edit)? [y/N]");
    terminal.press("y\n");
    assert_eq!((terminal.exit_code(), &*project.read("a")), (0, "new\n"));
    assert_lacks(&terminal.received(), "\x1b");
}

#[test]
fn run_never_asks_and_ctrl_c_ends_a_question() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("touch a"), says("No."), runs("touch a")]);
    let mut run = Terminal::open(project.lathe(&model, &["run", "work"]));
    assert_eq!(run.exit_code(), 5);
    // Other programs may share its terminal, so it only appends.
    assert!(!run.received().contains("\x1b[?") && run.screen().contains("nobody is here"));

    let mut terminal = Terminal::open(project.lathe(&model, &["work"]));
    terminal.answer("Run this", &keys::ctrl('c'));
    assert_eq!((terminal.exit_code(), project.has("a")), (130, false));
    assert_has(&terminal.screen(), "To go on: lathe resume");
}

#[test]
fn neither_a_command_nor_the_model_can_take_over_the_terminal() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("read x </dev/tty"), says("before\x1b[2J\x1b[H after")]);
    let mut terminal = Terminal::open(project.lathe(&model, &["-y", "work"]));

    assert_eq!(terminal.exit_code(), 0);
    assert_has(&model.results()[0], "/dev/tty: No such device");
    assert_has(&terminal.screen(), "Run read x </dev/tty");
    assert_has(&terminal.screen(), "[exit code 1]\n\n  before");
}

#[test]
fn what_is_typed_ahead_of_one_run_is_shown_at_its_end_and_not_sent() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs("until [ -e go ]; do sleep 0.02; done")]));
    let mut terminal = Terminal::open(project.lathe(&model, &["-y", "work"]));
    terminal.wait_for("Working");
    terminal.press_for("git status\r", "only kept");
    project.write("go", "");
    assert_eq!(terminal.exit_code(), 0);
    assert_has(&terminal.screen(), "not sent: git status");
    assert_lacks(&model.last_request().text(), "git status");
}
