use std::io::{BufRead, BufReader};
use std::process::Stdio;

use lathe_testkit::*;
use rustix::process::Signal;
use serde_json::json;

use crate::{PNG, assert_has, assert_lacks, project};

#[test]
fn piped_input_reaches_the_model_exactly_after_the_prompt_or_alone() {
    let (project, model) = (project(&[("secret", "hidden")]), ScriptedModel::start([]));
    let piped = "\n\n  indented @secret\r\n\ttabbed  \n\n";
    let texts = || {
        let content = model.last_request().history()[0]["content"].as_array().unwrap().clone();
        content.iter().map(|block| block["text"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    project.lathe(&model, &["review this"]).piping(piped).run().exits(0);
    assert_eq!(texts(), ["review this", piped]);
    project.lathe(&model, &[]).piping(piped).run().exits(0);
    assert_eq!(texts(), [piped]);
    assert_has(&project.lathe(&model, &[]).piping(" \n").run().exits(2).stderr, "there is no prompt");
}

#[test]
fn a_silent_pipe_is_given_up_on_with_a_note() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let (reader, _writer) = std::io::pipe().unwrap();
    let mut lathe = project.lathe(&model, &["hi"]);
    lathe.command.stdin(reader);
    assert_has(&lathe.run().exits(0).stderr, "nothing came on stdin in 3 s");
}

#[test]
fn input_that_cannot_fit_the_model_is_refused_before_any_request() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let run = project
        .lathe(&model, &["--json", "-m", "claude-haiku-4-5", "read"])
        .piping("word ".repeat(200_000))
        .run()
        .exits(2);
    assert_has(run.result()["error"].as_str().unwrap(), "too large for anthropic/claude-haiku-4-5");
    assert!(model.requests().is_empty());
}

#[test]
fn files_are_attached_by_name_and_count_as_read() {
    let project = project(&[
        ("src/a.rs", "fn a() {}\n"),
        ("my notes.txt", "noted"),
        ("task.md", "\u{feff}Fix @src/a.rs.\r\nSee @\"my notes.txt\" (@shot.png), mail a@b.c or @gone.rs\r\n"),
    ]);
    project.write("shot.png", PNG);
    let model = ScriptedModel::start([writes("src/a.rs", "new")]);
    let run = project.lathe(&model, &["-y", "--prompt-file", "task.md"]).run().exits(0);

    let sent = model.requests()[0].text();
    for part in
        ["\nFix @src/a.rs.\nSee", "<attached path=\"src/a.rs\">\n1\tfn a() {}\n</attached>", "noted", "iVBORw0KGgo"]
    {
        assert_has(&sent, part);
    }
    assert_eq!(run.stderr.matches("names no file").count(), 1);
    assert_eq!(project.read("src/a.rs"), "new");
}

#[test]
fn a_slip_on_the_command_line_never_starts_a_paid_run() {
    let (project, model) = (project(&[("bad.json", "{\"type\": 7}")]), ScriptedModel::start([]));
    let cases: [(&[&str], i32, &str); 14] = [
        (&["fix", "the", "test"], 1, "lathe \"fix the test\""),
        (&["histroy"], 1, "`lathe history`"),
        (&["verison"], 1, "lathe version"),
        (&["run", "/nonesuch status"], 1, "no slash command"),
        (&[], 2, "there is no prompt"),
        (&["--max-turn", "3", "hi"], 2, "--max-turns"),
        (&["--max-cost", "free", "hi"], 2, "such as 0.50"),
        (&["--approval-mode", "yes", "hi"], 2, "autopilot"),
        (&["-y", "--approval-mode", "plan", "hi"], 2, "cannot be used with"),
        (&["--workspace", "absent", "hi"], 2, "no folder absent"),
        (&["--prompt-file", "absent"], 2, "cannot read absent"),
        (&["--config", "absent.toml", "hi"], 2, "no file absent.toml"),
        (&["--output-schema", "bad.json", "hi"], 2, "not a JSON Schema"),
        (&["--disallowed-tools", "run_comand", "hi"], 2, "did you mean `run_command`"),
    ];
    for (arguments, code, advice) in cases {
        let run = project.lathe(&model, &[arguments, &["--json"]].concat()).run().exits(code);
        assert_has(&run.stderr, advice);
        assert_eq!(run.result()["status"], "error");
    }
    for flag in ["-v", "-V", "--version", "version"] {
        assert_eq!(
            project.lathe(&model, &[flag]).run().exits(0).stdout,
            format!("lathe {}\n", env!("CARGO_PKG_VERSION"))
        );
    }
    assert_has(&project.lathe(&model, &["help"]).run().exits(0).stdout, "--max-cost");
    assert!(model.requests().is_empty());

    for arguments in [&["hello"][..], &["run", "history"], &["-p", "status"], &["-y", "run", "/etc/hosts is odd"]] {
        project.lathe(&model, arguments).run().exits(0);
        assert_eq!(model.last_request().history()[0]["content"][0]["text"], *arguments.last().unwrap());
    }
}

#[test]
fn ask_offers_no_tools_and_sends_nothing_of_the_workspace() {
    let (project, model) = (project(&[("AGENTS.md", "Use tabs.")]), ScriptedModel::start([writes("a", "x")]));
    project.lathe(&model, &["--ask", "-y", "--append-system-prompt", "- Rhyme.", "hi"]).run().exits(5);
    let request = &model.requests()[0];
    assert!(request.body["tools"].is_null() && !project.has("a"));
    assert_has(&request.body["system"].to_string(), "- Rhyme.");
    assert_lacks(&request.text(), "Use tabs.");
}

#[test]
fn verbose_shows_whole_outputs_and_the_cost_on_stderr() {
    let model = ScriptedModel::start([runs("seq 3")]);
    let run = project(&[]).lathe(&model, &["--verbose", "hi"]).run().exits(0);
    assert_eq!(run.stdout, "Done.\n");
    assert_has(&run.stderr, "> run_command seq 3\n1\n2\n3\n");
    assert_has(&run.stderr, "In all: 2000 prompt (0 cached) + 40 completion = 2040 tokens, $0.0044");
}

#[test]
fn an_answer_is_held_to_its_schema() {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    let project = project(&[("schema.json", &format!("\u{feff}{schema}\r\n"))]);
    let model =
        ScriptedModel::start([says("Three."), says(r#"{"count": "3"}"#), says("Here:\n```json\n{\"count\": 3}\n```")]);
    let run = project
        .lathe(&model, &["--output-schema", "schema.json", "--output-json", "../events", "count"])
        .run()
        .exits(0);
    assert_eq!(run.stdout, "{\"count\":3}\n");
    assert_has(&project.read("../events"), r#""output":{"count":3}"#);
    assert_has(&model.requests()[0].text(), &schema.to_string());
    assert_has(&model.last_request().text(), r#"at $/count: "3" is not of type "integer""#);

    let run = project.lathe(&model, &["--output-schema", "schema.json", "count"]).run().exits(1);
    assert_eq!(run.stdout, "");
    assert_has(&run.stderr, "does not fit --output-schema");
}

#[test]
fn a_closed_stdout_ends_the_run_quietly_and_leaves_no_children() {
    let project = project(&[]);
    let model = ScriptedModel::start([
        runs("sleep 600 & echo $! > child; until [ -e go ]; do sleep 0.01; done"),
        says("x").stalling_before_last(2),
    ]);
    let mut running = project.lathe(&model, &["-y", "--json", "work"]).start();
    let mut stdout = BufReader::new(running.child.stdout.take().unwrap()).lines();
    assert!(stdout.any(|line| line.unwrap().contains("tool-call-request")));
    wait_until("the command runs", || !project.read("child").is_empty());
    drop(stdout);
    project.write("go", "");

    assert_eq!(running.finish().exits(130).stderr, "");
    assert!(!is_alive(&project.read("child")));
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let mut lathe = project.lathe(&model, &["hi"]);
    lathe.command.stdout(std::fs::File::create("/dev/full").unwrap());
    assert_has(&lathe.run().exits(1).stderr, "cannot write the output");
}

#[test]
fn a_signal_ends_with_a_result_line_at_every_stage() {
    let project = project(&[]);
    for script in
        [says("Half of an answer").stalling_before_last(2), fails(429, "Wait").with_headers("retry-after: 500")]
    {
        let model = ScriptedModel::start([script]);
        let running = project.lathe(&model, &["--json", "hi"]).start();
        wait_until("the model is called", || !model.requests().is_empty());
        running.signal(Signal::INT);
        assert_eq!(running.finish().exits(130).result()["summary"], "");
    }
    let model = ScriptedModel::start([]);
    let mut lathe = project.lathe(&model, &["--json", "--config", "../waiting"]);
    lathe.command.stdin(Stdio::piped());
    let mut running = lathe.start();
    let _open_and_silent = running.child.stdin.take();
    wait_until("lathe waits for its input", || project.has("../waiting/lathe.db"));
    running.signal(Signal::TERM);
    assert_eq!(running.finish().exits(130).result()["status"], "interrupted");
}
