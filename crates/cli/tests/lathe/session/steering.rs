use lathe_testkit::keys::*;
use lathe_testkit::*;
use serde_json::json;

use super::{open, ready, waits};
use crate::{assert_has, assert_lacks, project};

#[test]
fn enter_steers_tab_queues_and_both_can_be_edited() {
    let (project, model) =
        (project(&[("a.txt", "its content")]), ScriptedModel::start([waits(), says("First."), says("Second.")]));
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.submit("work");
    terminal.wait_for("└ waiting");
    terminal.submit("use tabs");
    terminal.wait_for("next step: use tabs");
    terminal.press_for(UP, "❯ use tabs");
    terminal.press_for(" in @a.txt \r", "next step: use tabs in");
    terminal.submit_with("then test", "\t");
    terminal.press_for(UP, "❯ then test");
    terminal.press_for(" it\t", "queued: then test it");
    project.write("go", "");
    terminal.wait_for("Second.");

    let [_, steered, queued] = &Vec::from_iter(model.requests().iter().map(Request::text))[..] else { panic!() };
    assert!(
        steered.matches("use tabs").count() == 1 && steered.contains("its content") && !steered.contains("then test")
    );
    assert!(queued.contains("First.") && queued.contains("then test it"));
}

#[test]
fn esc_interrupts_keeps_what_was_done_and_gives_back_what_waited() {
    let project = project(&[]);
    let slow = runs("sleep 600 & echo $! > pid; echo wait''ing; wait");
    let model = ScriptedModel::start([writes("a", "made"), slow, says("I was saying this.\n").stalling_before_last(3)]);
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.submit("work");
    terminal.wait_for("└ waiting");
    terminal.submit("steer");
    terminal.submit_with("later", "\t");
    terminal.press_for(ESC, "Interrupted");
    terminal.wait_for("❯ steer\n  later");
    assert!(project.read("a") == "made" && !is_alive(&project.read("pid")) && model.requests().len() == 2);

    terminal.press_for(ENTER, "I was saying this.");
    terminal.press(ESC);
    terminal.wait_until_idle();
    terminal.exchange("go on", "Done.");
    assert_has(&model.last_request().text(), "I was saying this.");
    assert_eq!(model.results().len(), 2);
}

#[test]
fn shift_tab_changes_the_mode_even_in_the_middle_of_a_turn() {
    let (project, model) = (project(&[]), ScriptedModel::start([waits(), writes("a", ""), says("Stopped.")]));
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.submit("work");
    terminal.wait_for("└ waiting");
    for mode in ["interactive · sandbox ·", "auto-edit · sandbox ·", "plan · sandbox ·"] {
        terminal.press_for(SHIFT_TAB, mode);
    }
    project.write("go", "");
    terminal.wait_for("plan mode changes no files");
    terminal.answer("Go ahead", ESC);
    terminal.press_for(SHIFT_TAB, "autopilot · sandbox+net");
    let requests = model.requests();
    assert!(
        !project.has("a")
            && requests[1].text().contains("The mode is plan")
            && requests[1].parts().starts_with(&requests[0].parts())
    );
}

#[test]
fn plan_mode_ends_in_a_plan_to_edit_and_approve() {
    let project = project(&[("private.txt", "not for the model")]);
    let model = ScriptedModel::start([
        says("First try."),
        says("1. Write old.txt like @private.txt"),
        writes("new.txt", "made"),
    ]);
    let mut terminal = ready(project.lathe(&model, &["--approval-mode", "plan"]).env("EDITOR", "sed -i s/old/new/"));
    terminal.submit("plan it");
    terminal.answer("Go ahead with this plan?", "2 is wrong\r");
    terminal.wait_for("Write old.txt");
    assert_has(&model.last_request().text(), "2 is wrong");
    terminal.answer("Go ahead with this plan?", "3\r");
    terminal.wait_for("1. Write new.txt");
    terminal.answer("Go ahead with this plan?", "1\r");
    terminal.wait_for("Done.");
    terminal.wait_for("auto-edit");
    assert_eq!(project.read("new.txt"), "made");
    assert_has(&model.last_request().text(), "Carry out this version of the plan:\n\n1. Write new.txt");
    assert_lacks(&model.last_request().text(), "not for the model");
}

#[test]
fn rewinding_takes_back_the_conversation_the_files_or_both() {
    for (way, content, remembers) in [("1", "one", false), ("2", "three", false), ("3", "one", true)] {
        let project = project(&[]);
        let script =
            ["one", "two", "three"].into_iter().flat_map(|word| [writes("a", word), says(&format!("Wrote {word}."))]);
        let model = ScriptedModel::start(script);
        let mut terminal = open(&project, &model, &["-y"]);
        terminal.exchange("first task", "Wrote one.");
        terminal.exchange("second task", "Wrote two.");
        // The turns that are taken back then belong to two sessions.
        terminal.exchange("/fork", "is a copy of");
        terminal.exchange("third task", "Wrote three.");
        terminal.press_for(ESC, "esc again");
        terminal.press(ESC);
        terminal.answer("before which prompt?", "2");
        terminal.answer("Take back what?", way);
        if way != "2" {
            terminal.answer("Go on?", "y");
            terminal.wait_for("Undone: 1 file");
        }
        if !remembers {
            wait_until("the prompt is back", || terminal.cursor_row().contains("❯ second task"));
            terminal.press(&ctrl('u'));
        }
        terminal.wait_until_idle();
        terminal.exchange("now what", "Done.");
        let sent = model.last_request().text();
        assert_eq!(
            (&*project.read("a"), sent.contains("first task"), sent.contains("Wrote two.")),
            (content, true, remembers)
        );
        assert_eq!(sent.contains("has undone your changes"), remembers);
    }
}

#[test]
fn a_side_question_is_answered_during_a_turn_and_leaves_no_trace_but_its_cost() {
    let (project, model) = (project(&[]), ScriptedModel::start([waits(), says("It is a sandbox.")]));
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.submit("work");
    terminal.wait_for("└ waiting");
    terminal.submit("/btw what is Landlock?");
    terminal.wait_for("│  It is a sandbox.");
    project.write("go", "");
    terminal.wait_for("Done.");
    terminal.wait_until_idle();

    let requests = model.requests();
    assert!(requests[1].parts().starts_with(&requests[0].parts()) && requests[1].text().contains("what is Landlock?"));
    assert_lacks(&requests[2].text(), "Landlock?");
    assert_lacks(&project.ask(&["history", "show"]).stdout, "It is a sandbox");
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["calls"], 3);
}

#[test]
fn the_model_can_have_the_user_choose() {
    let asks = |text, multiple| {
        calls("ask_user", json!({"question": text, "options": ["Redis", "SQLite", "Files"], "multiple": multiple}))
    };
    let (project, model) = (
        project(&[]),
        ScriptedModel::start([asks("Which store?", false), asks("Which tests?", true), asks("And then?", false)]),
    );
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("work");
    terminal.answer("Which store?", "2");
    terminal.answer("Which tests?", "13\r");
    terminal.answer("And then?", "4");
    terminal.wait_for("enter confirms");
    terminal.press_for("none of them\r", "Done.");
    assert_eq!(
        model.results(),
        ["SQLite", "Redis; Files", "none of them"].map(|choice| format!("The user answers: {choice}"))
    );

    project.lathe(&model, &["work"]).run().exits(0);
    assert_lacks(&model.last_request().text(), "ask_user");
}
