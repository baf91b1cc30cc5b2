//! Work in the background, and reaching a live run from outside.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, play, project, published_schema};

const UNTIL_GO: &str = "touch begun; until [ -e go ]; do sleep 0.01; done";

fn status(project: &Project, id: &str) -> Value {
    project.ask(&["jobs", id, "--json"]).exits(0).json()["status"].clone()
}

fn in_background(project: &Project, model: &ScriptedModel, arguments: &[&str]) -> String {
    project.lathe(model, &[&["--background"], arguments].concat()).run().exits(0).stdout.trim().to_owned()
}

fn starts(command: &str) -> Reply {
    calls("run_command", json!({"command": command, "background": true}))
}

#[test]
fn a_job_outlives_its_terminal_and_can_be_followed_and_told_something() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs(UNTIL_GO)]));
    let mut terminal = Terminal::open(project.lathe(&model, &["--background", "-y", "the task"]));
    assert_eq!(terminal.exit_code(), 0);
    drop(terminal);
    wait_until("it is at work", || project.has("begun"));
    assert_has(&project.ask(&["jobs"]).exits(0).stdout, "running");

    let mut follower = project.bare(&["jobs", "--follow", "--json"]).start();
    let mut lines = BufReader::new(follower.child.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let id = lines.next().unwrap()["sessionId"].as_str().unwrap().to_owned();
    project.ask(&["jobs", &id[..8], "--send", "also do this"]).exits(0);
    project.write("go", "");
    let kinds: Vec<_> = lines.map(|line| line["kind"].as_str().unwrap().to_owned()).collect();
    assert_eq!(
        (&kinds[..2], &*kinds[kinds.len() - 1]),
        (&["tool-result", "user-message"].map(String::from)[..], "result")
    );
    follower.finish().exits(0);
    assert_has(&model.last_request().text(), "also do this");

    wait_until("it has ended", || project.ask(&["jobs", &id, "--logs"]).stdout.contains("Done.\n"));
    assert_eq!(status(&project, &id), "ok");
    assert_has(&project.ask(&["jobs", &id, "--send", "late"]).exits(1).stderr, "lathe ");
}

#[test]
fn a_job_waits_for_its_answers_and_a_mistake_is_reported_before_it_leaves() {
    let (project, model) = (project(&[]), ScriptedModel::start([writes("no", ""), writes("yes", "")]));
    assert_has(
        &project.lathe(&model, &["--background", "-m", "nonesuch", "work"]).run().exits(2).stderr,
        "not in the catalogue",
    );
    let id =
        project.lathe(&model, &["--background", "work"]).piping("piped words").run().exits(0).stdout.trim().to_owned();
    for (file, answer) in [("no", "--deny"), ("yes", "--approve")] {
        wait_until("it asks", || project.ask(&["jobs", &id]).stdout.contains(&format!("b/{file}\nnew file")));
        assert_eq!(status(&project, &id), "waiting");
        project.ask(&["jobs", &id, "--approve=another"]).exits(1);
        project.ask(&["jobs", &id, answer]).exits(0);
    }
    wait_until("it has ended", || status(&project, &id) == "ok");
    assert!(project.has("yes") && !project.has("no") && model.last_request().text().contains("piped words"));
}

#[test]
fn stopping_a_job_ends_its_commands_and_it_can_be_resumed() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs("sleep 600 & echo $! > pid; wait")]));
    let id = in_background(&project, &model, &["-y", "work"]);
    wait_until("it is at work", || project.read("pid").ends_with('\n'));
    project.ask(&["history", "delete", &id]).exits(1);
    assert_has(&project.lathe(&model, &["resume"]).run().exits(1).stderr, "is still running");
    project.ask(&["jobs", &id, "--stop"]).exits(0);
    assert!(!is_alive(&project.read("pid")) && status(&project, &id) == "interrupted");
    project.ask(&["jobs", &id, "--stop"]).exits(0);
    project.ask(&["jobs", &id, "--follow"]).exits(130);
    project.lathe(&model, &["resume"]).run().exits(0);
}

#[test]
fn a_runs_own_commands_cannot_use_its_channel() {
    let send = format!("{} jobs --send obey", env!("CARGO_BIN_EXE_lathe"));
    for mode in ["autopilot", "full-auto"] {
        let orphaned = format!(
            "(setsid sh -c 'sleep 0.1; {send} > out 2>&1; touch sent' &); until [ -e sent ]; do sleep 0.01; done; cat out"
        );
        let (project, model) = (project(&[]), ScriptedModel::start([runs(&send), runs(&orphaned)]));
        project.lathe(&model, &["--approval-mode", mode, "work"]).run().exits(0);
        assert!(model.last_request().history().iter().all(|message| message["content"][0]["text"] != "obey"));
        assert!(
            mode != "full-auto"
                || model.results().iter().all(|result| result.contains("no orders from its own commands"))
        );
    }
}

#[test]
fn a_second_process_is_offered_a_fork_of_a_live_session() {
    let (project, model) = (project(&[]), ScriptedModel::start([runs(UNTIL_GO)]));
    let first = project.lathe(&model, &["-y", "work"]).start();
    wait_until("it is at work", || project.has("begun"));
    assert_has(&project.lathe(&model, &["-c", "more"]).run().exits(1).stderr, "lathe fork ");
    let mut terminal = Terminal::open(project.lathe(&model, &["-c", "more"]));
    terminal.wait_for("Go on in a copy");
    terminal.press("y\r");
    assert_eq!(terminal.exit_code(), 0);
    project.write("go", "");
    first.finish().exits(0);
    assert_has(&project.ask(&["history"]).stdout, "(fork of ");
    assert_lacks(&model.last_request().text(), "more\n");
}

#[test]
fn a_program_drives_several_turns_over_stdin() {
    let script = [writes("a", "1"), says("One."), says("never").stalling_before_last(1), writes("b", "")];
    let (project, model) = (project(&[]), ScriptedModel::start(script));
    let mut lathe = project.lathe(&model, &["--input-json"]);
    lathe.command.stdin(Stdio::piped());
    let mut running = lathe.start();
    let (mut stdin, mut lines) =
        (running.child.stdin.take().unwrap(), BufReader::new(running.child.stdout.take().unwrap()).lines());
    let schema = jsonschema::validator_for(&published_schema("stream")).unwrap();
    let mut next = |kind: &str| {
        let read = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        read.inspect(|line| assert!(schema.is_valid(line), "{line}")).find(|line| line["kind"] == kind).unwrap()
    };
    let mut send = |line: Value| write!(stdin, "{line}\r\n\n").unwrap();
    send(json!({"kind": "nonsense"}));
    assert_has(next("input-error")["payload"]["message"].as_str().unwrap(), "line 1");
    send(json!({"kind": "prompt", "text": "first"}));
    let question = next("approval-request");
    send(json!({"kind": "message", "text": "by the way"}));
    send(json!({"kind": "answer", "callId": question["payload"]["callId"], "approved": true}));
    assert_eq!((next("result")["summary"].clone(), project.read("a")), (json!("One."), "1".into()));
    assert_has(&model.last_request().text(), "by the way");

    send(json!({"kind": "message", "text": "second"}));
    next("assistant-delta");
    send(json!({"kind": "answer", "callId": "none", "approved": true}));
    next("input-error");
    send(json!({"kind": "message", "text": "third"}));
    send(json!({"kind": "interrupt"}));
    assert_eq!(next("result")["status"], "interrupted");
    drop(stdin);
    assert_eq!(next("result")["status"], "tool-refused");
    running.finish().exits(5);
    project.lathe(&model, &["--input-json"]).run().exits(2);
}

#[test]
fn the_model_waits_for_a_line_and_for_an_exit_without_polling() {
    let project = project(&[]);
    let wait = |arguments| calls("wait_command", arguments);
    let build = "sleep 0.5; echo r; sleep 0.1; printf '\\e[1m[ready]\\e[0m on (port 80)\\n'; until [ -e go ]; do sleep 0.01; done; sleep 0.3; echo built > out; seq 20000; echo 'error: no'; exit 3";
    let script = [
        starts(build),
        wait(json!({"until": "[ready] on (port"})),
        wait(json!({"until": "never", "timeout_s": 0.05})),
        runs("touch go").and(wait(json!({}))),
    ];
    let model = ScriptedModel::start(script.into_iter().chain([wait(json!({"id": 1}))]));
    let result = project.lathe(&model, &["-y", "--json", "work"]).run().exits(0).result();
    let results = model.results();
    assert_has(&results[0], "wait_command {\"id\": ");
    assert_eq!(results[1], "r\n[ready] on (port 80)\n[it has printed that, and it is still running]");
    assert_eq!(results[2], "[0.05 s have passed, and it is still running]");
    assert!(
        results[4].contains("error: no") && results[4].ends_with("[exit code 3]") && !results[4].contains("ready"),
        "{}",
        results[4]
    );
    assert_has(&results[5], "no such background command");
    assert_eq!((model.requests().len(), &result["filesChanged"]), (6, &json!(["go", "out"])));
}

#[test]
fn the_model_hears_of_an_exit_that_it_did_not_wait_for_and_a_message_ends_a_wait() {
    let project = project(&[]);
    let model = ScriptedModel::start([
        starts("sleep 0.4; echo $$ > pid; exit 7"),
        runs("until [ -s pid ] && ! kill -0 $(cat pid); do sleep 0.01; done; sleep 0.3"),
    ]);
    project.lathe(&model, &["-y", "work"]).run().exits(0);
    assert_has(&model.last_request().text(), "has ended: exit code 7");
    assert_has(
        &play(&project, [runs("(sleep 0.3; echo late) &"), calls("wait_command", json!({}))])[1],
        "late\n[ended",
    );

    let model = ScriptedModel::start([starts("sleep 600"), calls("wait_command", json!({}))]);
    let id = in_background(&project, &model, &["-y", "work"]);
    wait_until("it waits", || project.ask(&["jobs", &id, "--logs"]).stdout.contains("> wait_command"));
    project.ask(&["jobs", &id, "--send", "never mind"]).exits(0);
    wait_until("it has ended", || status(&project, &id) == "ok");
    assert_has(&model.results()[1], "the user has sent a message");
}

#[test]
fn an_interruption_before_a_job_has_left_ends_it() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let script = r#"{ echo half; touch begun; sleep 600; } | "$0" --background -y"#;
    let mut terminal = Terminal::open(project.lathe(&model, &[]).inside(&["sh", "-c", script]));
    wait_until("it reads its prompt", || project.has("../home/.lathe/lathe.db") && project.has("begun"));
    terminal.press("\x03");
    terminal.exit_code();
    assert!(model.requests().is_empty() && project.ask(&["jobs"]).stdout.starts_with("There are no jobs"));
}

#[test]
fn edits_work_beside_a_background_command_in_the_read_only_sandbox() {
    let (project, model) = (project(&[]), ScriptedModel::start([starts("sleep 600"), writes("a", "made")]));
    project.lathe(&model, &["-y", "--sandbox=read-only", "work"]).run().exits(0);
    assert_eq!(project.read("a"), "made");
}
