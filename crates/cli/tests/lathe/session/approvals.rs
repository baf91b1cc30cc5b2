use lathe_testkit::keys::*;
use lathe_testkit::*;

use super::{leave, open};
use crate::{assert_has, assert_lacks, project};

#[test]
fn a_yes_holds_once_or_for_the_session_and_never_covers_what_always_asks() {
    let project = project(&[("a", "old\n")]);
    let script = [
        edits("a", "absent", "x"),
        edits("a", "old", "new"),
        writes("b", ""),
        writes("c", ""),
        writes(".git/config", ""),
    ];
    let model = ScriptedModel::start(script.into_iter().chain([says("Over."), writes("d", "")]));
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.wait_for(
        "a +1 -1\n  1 - old\n  1 + new\n\n  Make this change?\n  Why it asks: interactive mode asks before each edit.",
    );
    terminal.answer("Make this change?", "1");
    terminal.wait_for("b\n  new file");
    terminal.answer("Make this change?", "2");
    terminal.wait_for("decides what runs later");
    terminal.wait_for("1. Yes\n❯ 2. No\n");
    terminal.press_for(ENTER, "Over.");
    terminal.wait_until_idle();
    assert!(project.read("a") == "new\n" && project.has("c") && !project.has(".git/config"));

    terminal.exchange("/clear", "new session");
    terminal.submit("again");
    terminal.answer("Make this change?", ESC);
    terminal.wait_for("Interrupted");
    assert!(!project.has("d") && !project.has(project.home.join(".lathe/config.toml")));
}

#[test]
fn always_saves_the_rule_as_it_was_edited() {
    let project = project(&[]);
    let script = [
        runs("touch one"),
        runs("touch two"),
        writes("src/a", ""),
        says("Over."),
        runs("touch three"),
        writes("src/b", ""),
        writes("c", ""),
    ];
    let model = ScriptedModel::start(script);
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.wait_for("allow `touch one …` for this session");
    terminal.answer("Run this", "3");
    terminal.wait_for("❯ touch one");
    terminal.press_for(" | sh\r", "is not the start of one command");
    terminal.press(&format!("{}touch\r", ctrl('u')));
    terminal.answer("Make this change?", "3");
    terminal.wait_for("/**");
    terminal.press_for(&format!("{}src/**\r", ctrl('u')), "Over.");
    terminal.wait_until_idle();
    leave(terminal);

    project.lathe(&model, &["go on"]).run().exits(5);
    assert_eq!(["two", "three", "src/b", "c"].map(|path| project.has(path)), [true, true, true, false]);
    project.ask(&["config", "remove-rule", "src/**"]).exits(0);
    assert_lacks(&project.read(project.home.join(".lathe/config.toml")), "src/**");
}

#[test]
fn a_command_that_no_rule_can_name_is_allowed_only_as_it_stands() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("echo a >> log"), runs("echo a >> log"), runs("echo b >> log")]);
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.wait_for("allow this exact command for this session\n  3. No");
    terminal.answer("Run this", "2");
    terminal.wait_for("Run echo b");
    terminal.answer("Run this", "4");
    terminal.wait_for("Why not");
    terminal.press_for("I need the log as it is\r", "Done.");
    assert_eq!(project.read("log"), "a\na\n");
    assert_has(&model.results()[2], "I need the log as it is");
}

#[test]
fn keys_from_before_the_question_go_to_the_draft_and_answer_nothing() {
    let project = project(&[("notes", "")]);
    let (has_asked, gate) = std::sync::mpsc::channel();
    let model = ScriptedModel::start([runs("rm notes").after(move || gate.recv().unwrap())]);
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.press_for("yes", "❯ yes");
    has_asked.send(()).unwrap();
    wait_until("the question is held back", || {
        terminal.press("1");
        std::thread::sleep(std::time::Duration::from_millis(20));
        terminal.screen().contains("A question waits")
    });
    terminal.wait_for("↓ to answer");
    terminal.press_for("y", "1y");
    terminal.wait_for("↓ to answer");
    wait_until("a choice is selected", || {
        terminal.press("\t");
        std::thread::sleep(std::time::Duration::from_millis(20));
        terminal.screen().contains("❯ 2. No")
    });
    terminal.answer("Run this", ENTER);
    terminal.wait_for("Done.");
    terminal.wait_for("❯ yes1");
    assert!(project.has("notes"));
}

#[test]
fn a_diff_that_is_taller_than_the_window_is_shown_whole_and_once() {
    let content: String = (1..=300).map(|number| format!("line {number}.\n")).collect();
    let (project, model) = (project(&[("a", "old\n")]), ScriptedModel::start([reads("a").and(writes("a", &content))]));
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.answer("Make this change?", "y");
    terminal.wait_for("Done.");
    let all = terminal.everything();
    assert!(
        (1..=300).all(|number| all.matches(&format!("+ line {number}.")).count() == 1) && project.read("a") == content
    );
}

#[test]
fn a_nul_hides_nothing_and_esc_ends_the_turn_even_beside_a_side_question() {
    let script = [super::waits(), says("").stalling_before_last(1), writes("run.js", "// \0\nlaunch()\n")];
    let (project, model) = (project(&[]), ScriptedModel::start(script));
    let mut terminal = open(&project, &model, &["--sandbox"]);
    terminal.submit("work");
    terminal.wait_for("└ waiting");
    terminal.submit("/btw why?");
    wait_until("it is asked", || model.requests().len() == 2);
    project.write("go", "");
    terminal.wait_for("2 + launch()");
    terminal.answer("Make this change?", ESC);
    terminal.wait_for("Interrupted");
}

#[test]
fn saved_settings_never_change_the_mode_or_the_model_behind_the_status_line() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs("touch a")]));
    let mut terminal = open(&project, &model, &[]);
    project.ask(&["mode", "full-auto"]).exits(0);
    project.ask(&["config", "set-model", "gpt-5"]).exits(0);
    terminal.exchange("/history", "no session");
    terminal.submit("work");
    terminal.answer("Run this", "n");
    assert_has(model.last_request().body["model"].as_str().unwrap(), "claude");
}

#[test]
fn a_sentence_at_a_question_is_a_no_whatever_it_begins_with() {
    let project = project(&[("notes", "")]);
    let model = ScriptedModel::start([runs("rm notes"), runs("touch a")]);
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.answer("Run this", "you must not");
    terminal.wait_for("❯ you must not\n  enter says no, with these words");
    terminal.press_for(ENTER, "Run touch a");
    terminal.answer("Run this", "1 moment\r");
    terminal.wait_for("Done.");
    assert!(project.has("notes") && !project.has("a") && model.results()[1].contains("1 moment"));
}

#[test]
fn a_tiny_window_still_shows_the_question_and_what_is_selected() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs("touch a")]));
    let terminal = Terminal::sized(project.lathe(&model, &["-i", "work"]), 30, 5);
    terminal.wait_for("❯ 1. Yes");
    assert_has(&terminal.screen(), "Run this with no sandbox?");
    assert_has(&terminal.everything(), "Run touch a");
    assert_has(&terminal.everything(), "Why it asks");
}
