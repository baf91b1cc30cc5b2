use lathe_testkit::keys::*;
use lathe_testkit::*;

use super::{leave, open, ready, waits};
use crate::{assert_has, assert_lacks, project};

#[test]
fn the_model_changes_for_the_session_and_reasoning_is_saved_for_each() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("A.").with_reasoning(), says("B."), says("C.")]));
    let mut terminal = open(&project, &model, &["-m", MODELS[0]]);
    terminal.exchange("one", "A.");
    terminal.submit("/model");
    terminal.answer("Which model?", "gpt-6.2-sol");
    terminal.press_for(ENTER, "· gpt-6.2-sol ·");
    terminal.submit("/reasoning");
    terminal.answer("How much should", "xhigh");
    terminal.press_for(ENTER, "gpt-6.2-sol xhigh");
    terminal.exchange("two", "B.");
    let request = model.last_request();
    assert!(
        request.body["model"] == "gpt-6.2-sol"
            && request.body["reasoning"]["effort"] == "xhigh"
            && request.text().contains("A.")
    );

    terminal.exchange("/model groq/any", "GROQ_API_KEY");
    terminal.exchange(&format!("/model {}", MODELS[0]), "· claude-sonnet-5-6 ·");
    leave(terminal);
    for (flags, effort) in [(&[][..], "xhigh"), (&["--reasoning", "low"], "low")] {
        project.lathe_on(&model, MODELS[1], &[flags, &["three"]].concat()).run().exits(0);
        assert_eq!(model.last_request().body["reasoning"]["effort"], effort);
    }
}

#[test]
fn sessions_are_cleared_resumed_forked_and_exported() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("Apples."), says("Pears."), says("Plums.")]));
    let mut terminal = open(&project, &model, &[]);
    terminal.exchange("about fruit", "Apples.");
    terminal.exchange("/clear", "new session");
    terminal.exchange("other things", "Pears.");
    assert_lacks(&model.last_request().text(), "Apples.");
    terminal.exchange("/history", "1 turn  $");
    leave(terminal);

    let mut terminal = Terminal::open(project.lathe(&model, &["--resume"]));
    terminal.answer("which session?", "fruit");
    terminal.press_for(ENTER, "❯ about fruit");
    terminal.wait_for("Apples.");
    terminal.exchange("more", "Plums.");
    assert_has(&model.last_request().text(), "Apples.");
    terminal.exchange("/export my notes.md", "is in");
    assert_has(&project.read("my notes.md"), "> Plums.");
    terminal.exchange("/cost", "This session: $0.0");
    terminal.submit("quit");
    assert_eq!(terminal.exit_code(), 0);
    assert_has(&terminal.screen(), "To go on: lathe --resume ");

    let fork = open(&project, &model, &["fork", "--last"]);
    fork.wait_for("Plums.");
    assert_has(&project.ask(&["history"]).stdout, "(fork of ");
    let mut second = Terminal::open(project.lathe(&model, &["-c"]));
    second.answer("is open in another lathe process", ESC);
    assert_eq!(second.exit_code(), 0);
    assert_eq!(Terminal::open(project.lathe(&model, &["--id", "ffffffff"])).exit_code(), 1);
}

#[test]
fn diff_and_undo_keep_to_this_sessions_turns_and_the_model_is_told() {
    let project = project(&[("a", "old\n")]);
    let model =
        ScriptedModel::start([edits("a", "old", "new"), says("Edited."), writes("theirs", "x"), says("Theirs.")]);
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.exchange("work", "Changed a");
    project.lathe(&model, &["-y", "another run"]).run().exits(0);
    terminal.exchange("/diff", "  a +1 -1\n  1 - old");
    terminal.exchange("/fork", "is a copy of");
    terminal.submit("/undo");
    terminal.answer("Go on?", ENTER);
    terminal.wait_for("Undone: 1 file");
    assert_eq!([project.read("a"), project.read("theirs")], ["old\n", "x"]);
    terminal.exchange("and now?", "Done.");
    assert_has(&model.last_request().text(), "The user has undone your changes");
}

#[test]
fn compact_replaces_the_history_and_a_failure_leaves_it() {
    let project = project(&[("a", &"filler\n".repeat(500))]);
    let model = ScriptedModel::start([reads("a"), says("Read it."), fails(400, "no"), says("It is all filler.")]);
    let mut terminal = open(&project, &model, &[]);
    terminal.exchange("look at a", "Read it.");
    terminal.exchange("/compact", "left as it is");
    terminal.exchange("/compact keep the file names", "compacted the conversation");
    assert_has(&model.last_request().text(), "keep the file names");
    terminal.exchange("go on", "Done.");
    let sent = model.last_request().text();
    assert!(sent.contains("It is all filler.") && sent.contains("look at a") && !sent.contains("filler\n"));
    terminal.exchange("/context", "Compactions: 1");
}

#[test]
fn a_job_is_attached_to_answered_and_steered() {
    let project = project(&[]);
    let model = ScriptedModel::start([writes("a", "from the job\n"), waits()]);
    project.lathe(&model, &["--background", "--sandbox", "the job"]).run().exits(0);
    let mut terminal = open(&project, &model, &[]);
    terminal.submit("/jobs");
    terminal.answer("Attach to which run?", ENTER);
    terminal.wait_for("+ from the job");
    terminal.answer("Make this change?", ESC);
    terminal.wait_until_idle();
    terminal.submit("/jobs");
    terminal.answer("Attach to which run?", ENTER);
    terminal.wait_for("Make this change?");
    terminal.answer("Make this change?", "y\r");
    terminal.wait_for("Run echo");
    terminal.press(ESC);
    terminal.wait_until_idle();
    terminal.submit("/jobs");
    terminal.answer("Attach to which run?", ENTER);
    terminal.wait_for("esc detaches");
    terminal.submit("one more thing");
    terminal.wait_for("next step: one more thing");
    project.write("go", "");
    terminal.wait_for("Done.");
    terminal.wait_until_idle();
    assert!(project.has("a") && model.last_request().text().contains("one more thing"));
}

#[test]
fn a_first_run_leads_from_no_key_to_an_answer() {
    let (project, model) = (
        project(&[]),
        ScriptedModel::start([says("Hello there.")]).serving("/v1/models", serde_json::json!({"data": []})),
    );
    let mut terminal = Terminal::open(project.bare(&["-i", "say hello"]).env("ANTHROPIC_BASE_URL", &model.url));
    terminal.answer("How should lathe reach a model?", "1");
    terminal.answer("Which provider?", "anthropic");
    terminal.press_for(ENTER, "it stays hidden");
    terminal.press_for(&paste(&format!("{KEY}\n")), "•••");
    terminal.press(ENTER);
    terminal.answer("Which model?", ENTER);
    terminal.wait_for("Hello there.");
    terminal.wait_until_idle();
    terminal.exchange("/keys", "anthropic  from");
    terminal.exchange("/keys remove anthropic", "is removed");
    assert_lacks(&(terminal.received() + &project.read(project.home.join(".lathe/prompts.jsonl"))), KEY);
}

#[test]
fn a_slip_is_never_sent_and_a_path_is_no_command() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let mut terminal = ready(project.lathe(&model, &[]));
    terminal.exchange("/histroy", "did you mean /history?");
    terminal.exchange("/mode sloppy", "is not an approval mode");
    terminal.exchange("/Help", "Flags, when you start lathe");
    terminal.exchange("/sandbox status", "Profiles for commands");
    assert!(model.requests().is_empty());
    terminal.exchange("/etc/hosts is what?", "Done.");
    project.lathe(&model, &["/API returns 500"]).run().exits(0);
}

#[test]
fn run_takes_the_same_commands() {
    let project = project(&[]);
    let model =
        ScriptedModel::start([writes("a", "made\n"), says("**Made**."), says("A summary."), says("On the side.")]);
    let run = |words: &[&str]| project.lathe(&model, &[&["run"], words].concat()).run();
    assert_has(&run(&["/copy"]).exits(1).stderr, "nothing has been said");
    run(&["-y", "make a"]).exits(0);
    assert_eq!(run(&["/copy"]).exits(0).stdout, "**Made**.\n");
    assert_has(&run(&["/diff"]).exits(0).stdout, "+made");
    assert_has(&run(&["/compact"]).exits(0).stdout, "compacted");
    assert_eq!(run(&["/btw", "why?"]).exits(0).stdout, "On the side.\n");
    assert_has(&run(&["/mode", "plan"]).exits(2).stderr, "--approval-mode");
    assert_eq!(run(&["--json", "/context"]).result()["output"]["compactions"], 1);
    let listed = run(&["--json", "/help"]).result()["output"]["commands"].to_string();
    ["model", "rewind", "doctor"].iter().for_each(|name| assert_has(&listed, &format!("\"name\":\"{name}\"")));
}
