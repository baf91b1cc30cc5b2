use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, play, project};

#[test]
fn with_nobody_to_ask_a_call_is_refused_and_both_the_model_and_the_result_say_so() {
    let project = project(&[("a", "old")]);
    let model = ScriptedModel::start([runs("cat a"), edits("a", "old", "new").and(runs("touch b"))]);
    let result = project.lathe(&model, &["--json", "change it"]).run().exits(5).result();

    assert_eq!((project.read("a"), project.has("b")), ("old".into(), false));
    assert_eq!(model.results()[0], "old");
    assert_has(&model.results()[1], "nobody is here to approve it");
    assert_eq!((&result["status"], &result["summary"]), (&json!("tool-refused"), &json!("Done.")));
    assert_eq!([&result["refused"][0]["name"], &result["refused"][1]["name"]], ["edit_file", "run_command"]);
}

#[test]
fn a_call_that_succeeds_after_a_refusal_makes_the_run_ok() {
    let project = project(&[("mine", "work")]);
    let model = ScriptedModel::start([runs("rm mine"), reads("mine")]);
    let result = project.lathe(&model, &["-y", "--json", "tidy"]).run().exits(0).result();
    assert_has(result["refused"][0]["reason"].as_str().unwrap(), "it deletes mine");
    assert!(project.has("mine"));
}

#[test]
fn deleting_what_nobody_would_miss_does_not_ask() {
    let project =
        project(&[(".gitignore", "/target\n.env\n"), ("target/x", ""), (".env", "A=1"), ("build/tracked", "")]);
    project.commit_all();
    play(&project, [runs("rm .env"), runs("rm -r build"), writes("scratch", "x"), runs("rm -r scratch target")]);
    assert_eq!(project.shell("ls -A"), ".env\n.git\n.gitignore\nbuild\n");
}

#[test]
fn file_tools_write_only_inside_whatever_the_path_looks_like() {
    let project = project(&[("../home/notes", "mine"), ("../added/x", "")]);
    project.shell("ln -s ../home door; ln -s ../home/new dangling; git init -q");
    let outside = ["../home/new", "~/new", "door/new", "dangling", "missing/../../home/new", ".git/hooks/pre-commit"];
    let script = outside
        .map(|path| writes(path, "x"))
        .into_iter()
        .chain([edits("door/notes", "mine", "lost"), writes("../added/new", "x")]);
    let model = ScriptedModel::start(script);
    let result = project.lathe(&model, &["-y", "--json", "--add-dir", "../added", "work"]).run().exits(0).result();

    assert_eq!(result["refused"].as_array().unwrap().len(), 7);
    assert_eq!(
        (project.read("../home/notes"), project.has("../home/new"), project.has("../added/new")),
        ("mine".into(), false, true)
    );
}

#[test]
fn plan_mode_changes_nothing_and_still_reads() {
    let project = project(&[("a", "old\n")]);
    project.commit_all();
    project.write("a", "dirty\n");
    let state = || project.shell("ls -A; stat -c '%a %Y' a; cat a");
    let before = state();
    let writers = [
        "echo x | cat > a",
        "sed -i s/d/x/ a",
        "find . -name a -delete",
        "perl -e 'open F, \">b\"'",
        "chmod 777 a",
        "touch -d 2001-01-01 a",
    ];
    let model = ScriptedModel::start(writers.map(runs).into_iter().chain([edits("a", "dirty", "x"), runs("git diff")]));
    project.lathe(&model, &["--approval-mode", "plan", "look"]).run().exits(0);

    assert_eq!(state(), before);
    assert_has(&model.results()[7], "+dirty");
}

#[test]
fn full_auto_has_no_sandbox_and_leaving_one_needs_approval() {
    let project = project(&[]);
    let leaving = || calls("run_command", json!({"command": "touch ~/out", "outside_sandbox": true}));
    project.lathe(&ScriptedModel::start([leaving()]), &["-y", "work"]).run().exits(5);
    assert!(!project.has("../home/out"));
    project
        .lathe(&ScriptedModel::start([runs("touch ~/out")]), &["--approval-mode", "full-auto", "work"])
        .run()
        .exits(0);
    assert!(project.has("../home/out"));
}

#[test]
fn without_landlock_an_asked_for_sandbox_is_exit_7_and_yolo_keeps_to_the_allow_list() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("echo listed"), runs("touch unlisted")]);
    project.lathe(&model, &["--sandbox", "--json", "work"]).on(Kernel::NoLandlock).run().exits(7).result();
    assert!(model.requests().is_empty());

    let run = project.lathe(&model, &["-y", "--json", "work"]).on(Kernel::NoLandlock).run().exits(5);
    assert_eq!((&run.lines()[0]["sandbox"], &*model.results()[0]), (&json!("off"), "listed"));
    assert_has(&run.stderr, "no sandbox here");
}

#[test]
fn what_the_session_made_can_be_deleted_and_what_the_user_made_or_touched_cannot() {
    let project = project(&[
        ("mine", "work"),
        ("moved", "work"),
        ("replaced", "work"),
        (".gitignore", "local.db\n"),
        ("local.db", "rows"),
    ]);
    let root = project.root.clone();
    let model = ScriptedModel::start([
        runs(
            "mkdir -p out/deep && touch out/deep/a now later shared && mv moved new && sed -i s/o/x/ replaced local.db",
        ),
        runs("rm shared").after(move || std::fs::write(root.join("shared"), "the user's").unwrap()),
        runs("rm new"),
        runs("rm replaced"),
        runs("rm local.db"),
        runs("rm -r out now"),
        says("Done."),
        runs("rm later"),
    ]);
    let result = project.lathe(&model, &["-y", "--json", "work"]).run().exits(0).result();
    assert_eq!(result["refused"].as_array().unwrap().len(), 4);
    project.lathe(&model, &["-y", "-c", "go on"]).run().exits(0);
    assert_eq!(project.shell("ls"), "local.db\nmine\nnew\nreplaced\nshared\n");
}

#[test]
fn auto_approval_is_reported_and_every_decision_is_in_the_history() {
    let project = project(&[("mine", "work")]);
    let model = ScriptedModel::start([runs("touch a; touch ~/out"), runs("rm mine"), runs("ls")]);
    let lines = project.lathe(&model, &["run", "--dangerously-auto-approve", "--json", "work"]).run().exits(0).lines();

    assert_eq!([project.has("a"), project.has("../home/out"), project.has("mine")], [true, false, true]);
    assert_eq!(lines[1]["payload"]["dangerouslyAutoApprove"], true);
    let approved: Vec<_> = lines.iter().filter(|line| line["kind"] == "permission-auto-approved").collect();
    assert_eq!((approved.len(), &approved[0]["payload"]["callId"]), (1, &json!("call_0_0")));
    assert!(!project.has("../home/.lathe/config.toml"));

    let history = project.ask(&["approval-history", "--json"]).exits(0).json();
    let decisions = history["decisions"].as_array().unwrap().iter();
    let rows: Vec<_> = decisions.map(|row| json!([row["subject"], row["allowed"], row["by"]])).collect();
    assert_eq!(
        json!(rows),
        json!([["touch a; touch ~/out", true, "auto-approve"], ["rm mine", false, "policy"], ["ls", true, "policy"]])
    );
    assert_has(
        &project.ask(&["approval-history", "--asked", "-n", "1"]).stdout,
        "refused        run_command rm mine  (it deletes mine",
    );
}

#[test]
fn the_benchmark_profile_has_no_sandbox_keeps_deny_rules_and_leaves_services_running() {
    let project = project(&[("old", ""), (".agentcommands.json", r#"{"deny": ["curl"]}"#)]);
    let service =
        "echo $$ > pid; until [ -e stop ]; do echo tick; [ -e ping ] && echo again && touch pong; sleep 0.01; done";
    let model = ScriptedModel::start([
        runs("curl --version"),
        calls("run_command", json!({"command": service, "background": true})),
        runs("rm old; touch ~/out"),
    ]);
    let lines = project
        .lathe(&model, &["run", "--benchmark-profile", "terminal-bench", "--json", "work"])
        .run()
        .exits(0)
        .lines();
    project.write("ping", "");
    wait_until("the service answers", || project.has("pong"));
    project.write("stop", "");
    wait_until("the service has ended", || !is_alive(&project.read("pid")));

    assert_eq!([&lines[0]["sandbox"], &lines[1]["payload"]["benchmarkProfile"]], ["off", "terminal-bench"]);
    assert_has(&model.results()[0], "the deny rule `curl`");
    assert_eq!([project.has("old"), project.has("../home/out")], [false, true]);
    project.lathe(&model, &["run", "--benchmark-profile", "other", "work"]).run().exits(2);
}
