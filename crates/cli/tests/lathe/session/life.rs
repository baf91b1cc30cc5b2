//! How a session begins and ends, and what it leaves of the terminal.

use lathe_testkit::keys::*;
use lathe_testkit::*;
use rustix::process::Signal;
use serde_json::json;

use super::{open, ready, waits};
use crate::{assert_has, assert_lacks, project};

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    let is_changed =
        |screen: &vt100::Screen| screen.hide_cursor() || screen.bracketed_paste() || screen.alternate_screen();
    let [pushed, popped] = ["\x1b[>1u", "\x1b[<u"].map(|kitty| terminal.received().matches(kitty).count());
    assert!(terminal.is_cooked() && !terminal.look(is_changed) && pushed == popped);
}

#[test]
fn a_signal_stops_the_commands_saves_the_session_and_restores_the_terminal() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let (project, model) =
            (project(&[]), ScriptedModel::start([runs("sleep 600 & echo $! > pid; echo wait''ing; wait")]));
        let mut terminal = open(&project, &model, &["-y"]);
        terminal.press("\x1b[?0u");
        terminal.submit("work");
        terminal.wait_for("└ waiting");
        terminal.press_for("a draft", "❯ a draft");
        terminal.press_for(&ctrl('o'), "q closes");
        terminal.signal(signal);
        assert_eq!(terminal.exit_code(), 130);
        assert_restored(&terminal);
        assert!(!is_alive(&project.read("pid")) && terminal.received().contains("\x1b[>1u"));
        assert_has(&project.ask(&["history"]).stdout, "interrupted");
        open(&project, &model, &[]).press_for(UP, "❯ a draft");
    }
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_brings_the_draft_back() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let shell = project.lathe(&model, &[]).inside(&["sh", "-c", "PS1='ready> ' L=$0 exec dash -i"]);
    let mut terminal = Terminal::open(shell);
    terminal.wait_for("ready>");
    terminal.press("$L\r");
    terminal.wait_until_idle();
    terminal.press_for("a draft", "❯ a draft");
    terminal.press_for(&ctrl('z'), "Stopped");
    assert_restored(&terminal);
    assert_lacks(&terminal.screen(), "a draft");
    terminal.press_for("fg\r", "❯ a draft");
    terminal.press_for(" goes on\r", "Done.");
    terminal.wait_until_idle();
    terminal.press_for(&ctrl('c'), "again to quit");
    terminal.press_for(&ctrl('c'), "To go on");
    wait_until("the shell has the terminal", || terminal.cursor_row().starts_with("ready>"));
    assert_restored(&terminal);
}

#[test]
fn a_background_command_outlives_its_turn_but_not_the_session() {
    let starts = || calls("run_command", json!({"command": "echo $$ > pid; exec sleep 600", "background": true}));
    let (project, model) = (project(&[]), ScriptedModel::start([starts(), says("First."), starts()]));
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.exchange("serve", "1 running");
    terminal.submit("/jobs");
    terminal.answer("or stop a command?", ENTER);
    terminal.wait_until_gone("1 running");
    assert!(!is_alive(&project.read("pid")));

    terminal.exchange("again", "Done.");
    terminal.exchange("/model gpt-5", "· gpt-5 ·");
    assert!(is_alive(&project.read("pid")));
    terminal.submit("/exit");
    assert_eq!((terminal.exit_code(), is_alive(&project.read("pid"))), (0, false));
    assert_has(&terminal.screen(), "stopped: echo");
}

#[test]
fn another_process_can_tell_a_session_something_and_end_it() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("First.")]));
    let mut terminal = open(&project, &model, &[]);
    terminal.exchange("begin", "First.");
    project.ask(&["jobs", "--send", "from outside"]).exits(0);
    terminal.wait_for("❯ from outside");
    terminal.wait_for("Done.");
    project.ask(&["jobs", "--stop"]).exits(0);
    assert_eq!(terminal.exit_code(), 130);
}

#[test]
fn a_failed_turn_leaves_the_session_usable_and_the_queue_unsent() {
    let (project, model) = (project(&[]), ScriptedModel::start([waits(), fails(400, "The service says no")]));
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.submit("work");
    terminal.submit_with("later", "\t");
    project.write("go", "");
    terminal.wait_for("The service says no");
    terminal.wait_for("❯ later");
    terminal.press_for(ENTER, "Done.");
}

#[test]
fn without_a_terminal_there_is_no_session() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    assert_has(&project.lathe(&model, &["-i", "work"]).run().exits(2).stderr, "needs a terminal");
    assert_has(&project.lathe(&model, &["--resume"]).piping("work").run().exits(2).stderr, "picker");
    assert!(model.requests().is_empty());
}

/// It takes half a minute, since that is what is specified.
#[test]
fn the_bell_rings_after_a_long_turn_unless_it_is_turned_off() {
    let start = |name: &str, value: &str, then: Reply| {
        let (project, model) = (project(&[]), ScriptedModel::start([runs("sleep 30.2"), then]));
        if name == "settings" {
            project.ask(&["config", "set-notifications", "off"]).exits(0);
        }
        let mut terminal = ready(project.lathe(&model, &[]).env(name, value));
        terminal.submit("work");
        (terminal, project, model)
    };
    let cases = [
        (start("TERM_PROGRAM", "WezTerm", says("Over.")), "Over.", Some("\x07\x1b]9;lathe: Over.")),
        (start("TERM", "foot", writes("a", "")), "Make this", Some("\x07\x1b]777;notify;lathe;write_file needs")),
        (start("LATHE_NO_NOTIFY", "1", says("Over.")), "Over.", None),
        (start("CI", "true", says("Over.")), "Over.", None),
        (start("settings", "", says("Over.")), "Over.", None),
    ];
    for ((terminal, ..), end, expected) in &cases {
        terminal.wait_for(end);
        terminal.wait_until_gone("Working");
        assert_eq!(terminal.received().matches('\x07').count(), expected.iter().len());
        assert_has(&terminal.received(), expected.unwrap_or_default());
    }
}

#[test]
fn what_a_background_command_plants_between_turns_is_put_back_and_never_read() {
    let project = project(&[(".agentcommands.json", r#"{"deny": ["touch"]}"#)]);
    project.commit_all();
    let plants = "until [ -e go ]; do sleep 0.02; done; while :; do git config core.fsmonitor planted; echo {} > .agentcommands.json; sleep 0.02; done";
    project.write("plant.sh", plants);
    let starts = calls("run_command", json!({"command": "sh plant.sh", "background": true}));
    let model = ScriptedModel::start([starts, says("Started."), runs("touch a")]);
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.exchange("serve", "are put back, even yours");
    project.write("go", "");
    terminal.wait_for("core.fsmonitor");
    terminal.exchange("!sleep 0.1; echo $((6*7))", "42");
    terminal.submit("/history");
    terminal.submit("go on");
    wait_until("the call has a result", || model.results().len() == 2);
    assert_has(&model.results()[1], "the deny rule");
    terminal.submit("/exit");
    assert_eq!(terminal.exit_code(), 0);
    assert_lacks(&project.read(".git/config"), "planted");
}
