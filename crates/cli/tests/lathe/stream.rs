use lathe_testkit::*;
use serde_json::json;

use crate::{assert_published, project, published_schema};

#[test]
fn the_published_schema_is_that_of_the_types() {
    let generator = schemars::generate::SchemaSettings::default().for_serialize().into_generator();
    assert_published("stream", &generator.into_root_schema_for::<lathe_protocol::Line>().to_value());
}

#[test]
fn the_stream_tells_the_whole_run_and_fits_its_schema() {
    let project = project(&[("long", &"twenty characters...\n".repeat(2000))]);
    let model = ScriptedModel::start([says("Writing.").and(writes("a", "x")), fails(500, "Oops"), reads("long")]);
    let run = project.lathe(&model, &["-y", "--json", "--output-json", "../events", "work"]).run().exits(0);
    let lines = run.lines();

    let kinds: Vec<_> = lines.iter().map(|line| line["kind"].as_str().unwrap()).collect();
    let expected = "session run-started \
        assistant-start assistant-delta assistant-done usage tool-call-request tool-result \
        assistant-start turn-error assistant-start assistant-done usage tool-call-request tool-result \
        assistant-start assistant-delta assistant-done usage result";
    assert_eq!(kinds.join(" "), expected);
    assert!(lines.iter().filter_map(|line| line["seq"].as_u64()).eq(1..=16));
    let id = &lines[0]["sessionId"];
    let session = json!({
        "kind": "session", "sessionId": id, "model": MODELS[0], "workspace": project.root,
        "version": env!("CARGO_PKG_VERSION"), "approvalMode": "autopilot", "webSearch": false, "sandbox": "network",
    });
    assert_eq!(lines[0], session);
    assert_eq!(
        lines[6]["payload"],
        json!({"callId": "call_0_0", "name": "write_file", "arguments": {"path": "a", "content": "x"}})
    );
    assert_eq!((&lines[14]["truncated"], lines[14]["output"].as_str().unwrap().len()), (&json!(true), 32_000));
    let result = run.result();
    assert_eq!(
        [&result["sessionId"], &result["summary"], &result["filesChanged"]],
        [id, &json!("Done."), &json!(["a"])]
    );
    assert_eq!((project.read("../events"), &*run.stderr), (run.stdout.clone(), ""));

    let validator = jsonschema::validator_for(&published_schema("stream")).unwrap();
    let failed = project.lathe(&model, &["--json", "--nonesuch"]).run().lines();
    lines.iter().chain(&failed).for_each(|line| assert!(validator.is_valid(line), "{line}"));
    assert!(!validator.is_valid(&json!({"kind": "result"})));
}
