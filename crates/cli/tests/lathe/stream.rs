use lathe_testkit::*;
use serde_json::{Value, json};

use crate::project;

const SCHEMA_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/stream.schema.json");

fn published_schema() -> Value {
    serde_json::from_str(&std::fs::read_to_string(SCHEMA_FILE).unwrap()).unwrap()
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let generator = schemars::generate::SchemaSettings::default().for_serialize().into_generator();
    let derived = generator.into_root_schema_for::<lathe_protocol::Line>().to_value();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(SCHEMA_FILE, format!("{derived:#}\n")).unwrap();
    }
    assert!(published_schema() == derived, "run this test with UPDATE_SCHEMA=1, and review the change");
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

    let validator = jsonschema::validator_for(&published_schema()).unwrap();
    let failed = project.lathe(&model, &["--json", "--nonesuch"]).run().lines();
    lines.iter().chain(&failed).for_each(|line| assert!(validator.is_valid(line), "{line}"));
    assert!(!validator.is_valid(&json!({"kind": "result"})));
}
