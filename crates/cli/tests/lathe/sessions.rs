use lathe_testkit::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustix::process::Signal;
use serde_json::json;

use crate::{PNG, assert_has, assert_lacks, project};

#[test]
fn a_session_is_found_by_its_id_or_as_the_folders_latest() {
    let (project, model) = (project(&[("other/x", "")]), ScriptedModel::start([]));
    let lathe = |arguments: &[&str]| project.lathe(&model, &[&["--json"], arguments].concat()).run();
    assert_has(&lathe(&["-c", "hi"]).exits(1).stderr, "no session in");
    let first = lathe(&["-m", MODELS[1], "apples"]).result()["sessionId"].as_str().unwrap().to_owned();
    let second = lathe(&["pears"]).result()["sessionId"].clone();
    lathe(&["--workspace", "other", "plums"]).exits(0);

    assert_eq!(lathe(&["-c", "hi"]).result()["sessionId"], second);
    assert_eq!(lathe(&["--id", &first, "hi"]).result()["model"], MODELS[1]);
    assert_eq!(lathe(&["--resume", "latest", "hi"]).result()["sessionId"], *first);
    assert_has(&model.last_request().text(), "apples");
    assert_lacks(&model.last_request().text(), "pears");
    assert_has(
        lathe(&["--resume", "nonesuch", "hi"]).exits(1).result()["error"].as_str().unwrap(),
        "no session `nonesuch`",
    );
}

#[test]
fn state_is_private_and_goes_where_it_is_told() {
    let (project, model) = (project(&[("../own.toml", "model = \"compatible/mine\"")]), ScriptedModel::start([]));
    project.lathe(&model, &["--config", "../state", "hi"]).run().exits(0);
    project.lathe(&model, &["hi"]).env("LATHE_HOME", "../moved").run().exits(0);
    assert!(project.has("../moved/lathe.db") && !project.has("../home/.lathe"));
    assert_eq!(project.shell("stat -c %a ../state ../state/lathe.db; ls -A"), "700\n600\n");
    assert_eq!(
        project.lathe(&model, &["--json", "--config", "../own.toml", "hi"]).run().result()["model"],
        "compatible/mine"
    );
}

#[test]
fn a_change_of_model_keeps_the_history_and_drops_the_old_reasoning() {
    let project = project(&[]);
    let model =
        ScriptedModel::answering(|request| match request.history().last().unwrap().to_string().contains("look") {
            true => reads(".").with_reasoning(),
            false => says("Done.").with_reasoning(),
        });
    project.lathe(&model, &["look"]).run().exits(0);
    for (turn, name) in ["claude-opus-5-6", MODELS[1], MODELS[2], MODELS[0]].into_iter().enumerate() {
        project.lathe(&model, &["-c", "-m", name, "look"]).run().exits(0);
        assert_eq!(model.results().len(), turn + 2);
        assert_eq!(model.last_request().text().matches("Let me think.").count(), 1);
    }
}

#[test]
fn reasoning_that_the_provider_rejects_is_dropped() {
    let model =
        ScriptedModel::start([reads(".").with_reasoning(), fails(400, "block is bound to a different conversation")]);
    project(&[]).lathe(&model, &["hi"]).run().exits(0);
    assert_lacks(&model.last_request().text(), "Let me think.");
}

#[test]
fn what_was_read_is_remembered_across_runs() {
    let project = project(&[("same", "a"), ("changed", "a")]);
    let model = ScriptedModel::start([
        reads("same").and(reads("changed")),
        says("Read."),
        writes("same", "b").and(edits("changed", "a", "b")),
    ]);
    project.lathe(&model, &["-y", "read"]).run().exits(0);
    project.write("changed", "a, by the user");
    project.lathe(&model, &["-y", "-c", "write"]).run().exits(0);
    assert_eq!([project.read("same"), project.read("changed")], ["b", "a, by the user"]);
}

#[test]
fn after_a_kill_in_the_second_of_three_calls_each_has_one_result() {
    for name in ALL_FORMATS {
        let project = project(&[]);
        let model = ScriptedModel::start([runs("echo one")
            .and(runs("echo ran >> second; sleep 600"))
            .and(runs("touch third"))
            .with_reasoning()]);
        let running = project.lathe_on(&model, name, &["-y", "work"]).start();
        wait_until("the second call runs", || !project.read("second").is_empty());
        running.signal(Signal::KILL);
        running.finish();

        project.lathe_on(&model, name, &["-y", "-c", "go on"]).run().exits(0);
        let results = model.results();
        assert_eq!((&*results[0], &*project.read("second"), project.has("third")), ("one", "ran\n", false));
        assert_has(&results[1], "Interrupted while it ran");
        assert_has(&results[2], "Interrupted before it ran");
    }
}

fn step(kind: u8) -> Reply {
    match kind {
        0 => reads("sub/a").and(reads("shot.png")),
        1 => says("Running it.").and(runs("echo é >> log; cat log")),
        2 => calls("find_tools", json!({"query": "delete a file"})),
        3 => calls("use_tool", json!({"name": "delete_file", "arguments": {"path": "log"}})),
        4 => Reply { calls: vec![("edit_file".into(), "{\"path\": ".into())], ..says("") },
        5 => writes("AGENTS.md", "Be brief."),
        6 => says(""),
        7 => Reply { hits_output_limit: true, ..says("Half of") },
        8 => fails(500, "Oops"),
        9 => fails(400, "This ends the run"),
        _ => says("Done."),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_request_of_a_session_begins_with_the_one_before(
        name in prop::sample::select(&ALL_FORMATS[..]),
        steps in prop::collection::vec((0..11u8, any::<bool>()), 4..16),
        later_flags in prop::collection::vec(prop::sample::select(&[
            "-y", "--approval-mode=plan", "--ask", "--disallowed-tools=run_command", "--max-turns=1",
            "--append-system-prompt=Rhyme.", "--workspace=sub", "--output-schema=schema.json",
        ][..]), 3),
    ) {
        let project = project(&[("sub/a", "text"), ("sub/AGENTS.md", "Use tabs."), ("schema.json", "{}")]);
        project.write("shot.png", PNG);
        let model = ScriptedModel::start(steps.into_iter().map(|(kind, reasons)| Reply { reasons, ..step(kind) }));
        let first = project.lathe_on(&model, name, &["-y", "--json", "--max-turns=4", "start"]).run().result();
        for flag in later_flags {
            project.lathe_on(&model, name, &["--json", "--id", first["sessionId"].as_str().unwrap(), flag, "go on"]).run().result();
        }
        let requests: Vec<_> = model.requests().iter().map(Request::parts).collect();
        prop_assert!(requests.len() >= 4);
        for pair in requests.windows(2) {
            prop_assert_eq!(&pair[0][..], &pair[1][..pair[0].len()]);
        }
    }
}
