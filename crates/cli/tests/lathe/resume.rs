//! Crashes, damage and a full disk.

use std::time::Duration;

use lathe_testkit::*;
use rustix::process::Signal;

use crate::{assert_has, project};

fn sql(project: &Project, statement: &str) -> String {
    project.write("../edit.py", format!("import sqlite3, sys\nd = sqlite3.connect(sys.argv[1])\nprint(d.execute({statement:?}).fetchall())\nd.commit()"));
    project.shell("python3 ../edit.py ~/.lathe/lathe.db")
}

#[test]
fn resume_finishes_on_the_same_terms_and_reports_the_command_that_was_cut_off() {
    let project = project(&[("sub/x", "")]);
    let model = ScriptedModel::start([runs("echo ran >> log; sleep 600"), writes("a", "1"), reads("log"), reads("a")]);
    let running = project.lathe(&model, &["-y", "--disallowed-tools=read_file", "--max-turns=3", "the task"]).start();
    wait_until("the command runs", || !project.read("log").is_empty());
    running.signal(Signal::KILL);
    running.finish();
    let id = project.ask(&["history", "--json"]).json()["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    project.lathe(&ScriptedModel::start([]), &["a later task"]).run().exits(0);

    let resumed = project.lathe(&model, &["resume"]).run().exits(4);
    assert_has(&resumed.stderr, "(the task) in autopilot mode");
    assert_eq!((&*project.read("log"), &*project.read("a"), model.requests().len()), ("ran\n", "1", 3));
    assert_has(&model.results()[0], "Interrupted while it ran");
    assert_eq!(model.requests()[1].history().len(), 3, "there is no new prompt");

    let mut elsewhere = project.lathe(&model, &["resume", &id[..8], "--json"]);
    elsewhere.command.current_dir(project.root.join("sub"));
    assert_eq!(elsewhere.run().exits(5).lines()[0]["workspace"], project.root.to_str().unwrap());
    assert_has(&project.lathe(&model, &["resume", &id]).run().exits(1).stderr, "was not cut short");
}

#[test]
fn a_run_that_has_its_answer_is_not_asked_again() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("The answer.")]));
    assert_has(&project.lathe(&model, &["resume"]).run().exits(1).stderr, "no session in");
    project.lathe(&model, &["work"]).run().exits(0);
    sql(&project, "DELETE FROM records WHERE body LIKE '{\"turnEnded%'");
    for _ in 0..2 {
        assert_eq!(project.lathe(&model, &["resume"]).run().exits(0).stdout, "The answer.\n");
    }
    assert_eq!((model.requests().len(), project.ask(&["history", "show"]).stdout.matches("resumed").count()), (1, 1));
}

#[test]
fn whichever_record_is_torn_the_session_goes_on() {
    let project = project(&[("a", "text")]);
    project
        .lathe(&ScriptedModel::start([reads("a").and(runs("echo b")), writes("c", "")]), &["-y", "work"])
        .run()
        .exits(0);
    project.shell("cp -a ~/.lathe ~/whole");
    let records: usize = sql(&project, "SELECT count(*) FROM records")
        .trim_matches(|letter: char| !letter.is_ascii_digit())
        .parse()
        .unwrap();
    for number in 0..records {
        project.shell("rm -r ~/.lathe; cp -a ~/whole ~/.lathe");
        sql(&project, &format!("UPDATE records SET body = substr(body, 1, 20) WHERE key & 65535 = {number}"));
        let model = ScriptedModel::start([]);
        assert_has(&project.lathe(&model, &["-c", "more"]).run().exits(0).stderr, "damaged records (1)");
        assert!(
            model.last_request().history()[0]["role"] == "user"
                && !model.last_request().text().contains("it did nothing"),
            "{number}"
        );
        project.ask(&["history", "export"]).exits(0);
    }
}

#[test]
fn a_long_session_goes_on_from_its_saved_state_with_the_same_bytes_as_from_its_records() {
    let project = project(&[("a", "text")]);
    project.lathe(&ScriptedModel::start((0..60).map(|_| reads("a").with_reasoning())), &["work"]).run().exits(0);
    project.shell("cp -a ~/.lathe ~/whole");
    let changes =
        ["SELECT 1", "UPDATE states SET body = '{'", "UPDATE records SET body = 'never read' WHERE key & 65535 < 200"];
    let requests = changes.map(|change| {
        project.shell("rm -r ~/.lathe; cp -a ~/whole ~/.lathe");
        sql(&project, change);
        let model = ScriptedModel::start([]);
        assert_eq!(project.lathe(&model, &["-c", "more"]).run().exits(0).stderr, "");
        model.last_request().body
    });
    assert!(requests[0] == requests[1] && requests[0] == requests[2]);
}

/// Where the kills fall depends on the machine. What must hold does not.
#[test]
fn after_500_kills_every_session_goes_on_with_no_step_lost_and_no_command_repeated() {
    let session = |seed: u64| {
        let (name, mut random, mut serial) = (ALL_FORMATS[seed as usize % 6], fastrand::Rng::with_seed(seed), 0);
        // The window is small, so that kills also fall into masking and compaction.
        let project = project(&[("../home/.lathe/config.toml", &format!("[models.\"{name}\"]\ncontext = 8192"))]);
        let model = ScriptedModel::answering(move |request| {
            serial += 1;
            let command = |part| runs(&format!("echo {serial}{part} | tee -a ran; seq {serial} 400"));
            match request.tools().is_empty() {
                false if !request.text().contains("now stop") => {
                    says(&"Next. ".repeat(150)).and(command("a")).and(command("b")).with_reasoning()
                }
                _ => says("Done."),
            }
        });
        project.lathe_on(&model, name, &["-y", "--max-turns=1", "work"]).run().exits(4);
        let mut printed = String::new();
        for _ in 0..50 {
            let running = project.lathe_on(&model, name, &["resume", "--json", "--max-turns=9999"]).start();
            std::thread::sleep(Duration::from_micros(random.u64(..150_000)));
            running.signal(Signal::KILL);
            let run = running.finish();
            assert_eq!(run.code, None, "{}", run.stderr);
            printed += &(run.stdout + "\n");
        }
        project.lathe_on(&model, name, &["-y", "-c", "now stop"]).run().exits(0);

        let entries =
            project.ask(&["history", "export", "--json"]).exits(0).json()["entries"].as_array().unwrap().clone();
        let of_kind = |kind: &'static str| entries.iter().filter(move |entry| entry["kind"] == kind);
        assert_eq!(of_kind("call").count(), of_kind("result").count());
        let ran = project.read("ran");
        for command in ran.lines() {
            assert_eq!(ran.lines().filter(|other| *other == command).count(), 1, "{command} ran twice");
            assert!(
                of_kind("decision")
                    .any(|decision| decision["subject"].as_str().unwrap().starts_with(&format!("echo {command} ")))
            );
        }
        let lines = printed.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        for shown in lines.filter(|line| line["kind"] == "tool-result") {
            assert!(
                of_kind("result")
                    .any(|result| result["callId"] == shown["callId"] && result["isError"] == shown["isError"]),
                "{shown}"
            );
        }
        ran.lines().count()
    };
    let lane = |lane: u64| (lane..10).step_by(2).map(session).sum::<usize>();
    let commands: usize = std::thread::scope(|scope| {
        [0, 1].map(|nth| scope.spawn(move || lane(nth))).map(|lane| lane.join().unwrap()).iter().sum()
    });
    assert!(commands > 20);
}

#[test]
fn a_full_disk_is_named_and_damages_nothing() {
    let project = project(&[("big", &"some text on a line\n".repeat(2000))]);
    let mut steps = 0;
    let model = ScriptedModel::answering(move |_| {
        steps += 1;
        if steps > 40 { says("Done.") } else { calls("read_file", serde_json::json!({"path": "big", "offset": steps})) }
    });
    let script = r#"mkdir ../disk; mount -t tmpfs -o size=1m none ../disk; export LATHE_HOME=../disk
        "$0" work; echo "exit $?"; "$0" resume; mount -o remount,size=50m ../disk; "$0" resume && "$0" doctor --offline && "$0" history show"#;
    let run = project.lathe(&model, &[]).inside(&["unshare", "-rm", "sh", "-c", script]).run().exits(0);
    assert_has(&run.stderr, "is full; nothing that was saved is lost");
    assert!(run.stdout.starts_with("exit 1\nDone.\n") && !run.stdout.contains("damaged"), "{}", run.stdout);
}

#[test]
fn twenty_processes_share_one_home() {
    let project = project(&[]);
    let model =
        ScriptedModel::answering(|request| if request.results().len() < 10 { reads(".") } else { says("Done.") });
    let runs: Vec<_> = (0..20).map(|_| project.lathe(&model, &["work"]).start()).collect();
    for command in [&["history", "search", "folder"][..], &["history", "prune", "19"], &["jobs"], &["usage"]] {
        project.ask(command).exits(0);
    }
    runs.into_iter().for_each(|run| assert!(!run.finish().exits(0).stderr.contains("lathe:")));
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["calls"], 220);
}

#[test]
fn a_stored_sample_of_each_format_opens_whole() {
    let (project, samples) = (project(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/1"));
    project.lathe(&ScriptedModel::start([writes("a", "")]), &["-y", "work"]).run().exits(0);
    project.shell(&format!(
        "cd ~/.lathe; rm lathe.db* undo/*/undo.db*; cp {samples}/lathe.db .; cp {samples}/undo.db undo/*/"
    ));
    let listed = project.ask(&["history", "--all", "--json"]).exits(0).json();
    let id = listed["sessions"][0]["sessionId"].as_str().unwrap();
    let exported = project.ask(&["history", "export", id, "--json"]).exits(0).json();
    assert_eq!(
        exported["entries"],
        serde_json::from_str::<serde_json::Value>(&project.read(format!("{samples}/entries.json"))).unwrap()
    );
    assert_has(&project.ask(&["diff"]).exits(0).stdout, "+Hello, sample");
    assert!(project.ask(&["usage", "--range=all", "--json"]).json()["total"]["costUsd"].as_f64() > Some(0.0));

    let model = ScriptedModel::start([]);
    let resumed = project.lathe(&model, &["resume", id, "--workspace", "."]).run().exits(0);
    assert!(resumed.stderr.contains("in autopilot mode") && !resumed.stderr.contains("damaged"));
    ["# Checkpoint", "Greet the sample."].iter().for_each(|part| assert_has(&model.last_request().text(), part));
}

#[test]
fn resume_keeps_the_settings_file_the_timeout_and_a_refusal() {
    let project = project(&[("../strict.toml", "deny_commands = ['touch']")]);
    let model = ScriptedModel::start([
        runs("touch a"),
        runs("touch b"),
        says("never").stalling_before_last(1),
        says("I could not."),
    ]);
    project
        .lathe(&model, &["--config", "../strict.toml", "-y", "--max-turns=1", "--timeout=2s", "work"])
        .run()
        .exits(4);
    project.lathe(&model, &["resume", "--max-turns=9"]).run().exits(124);
    project.shell("mv ../strict.toml ../moved.toml");
    assert_has(&project.lathe(&model, &["resume"]).run().exits(2).stderr, "strict.toml");
    project.lathe(&model, &["resume", "--config", "../moved.toml"]).run().exits(5);
    assert_eq!(project.shell("ls"), "");
}
