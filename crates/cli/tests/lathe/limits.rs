use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, project};

#[test]
fn max_turns_stops_after_that_many_steps_and_the_session_goes_on() {
    let (project, model) = (project(&[]), ScriptedModel::start((0..3).map(|_| runs("echo x >> steps"))));
    let run = project.lathe(&model, &["-y", "--json", "--max-turns", "2", "work"]).run().exits(4);
    assert_eq!((&run.result()["status"], &*project.read("steps")), (&json!("step-limit"), "x\nx\n"));
    assert!(run.lines().iter().any(|line| line["kind"] == "iteration-limit-reached"));
    project.lathe(&model, &["-y", "-c", "--max-turns", "2", "go on"]).run().exits(0);
}

#[test]
fn max_cost_stops_before_the_calls_of_the_reply_that_crosses_it() {
    let (project, model) = (project(&[]), ScriptedModel::answering(|_| runs("echo x >> steps")));
    let run = project.lathe(&model, &["-y", "--json", "--max-cost", "0.005", "work"]).run().exits(6);
    assert_eq!((model.requests().len(), &*project.read("steps")), (3, "x\nx\n"));
    assert_eq!((&run.lines()[0]["maxCostUsd"], &run.result()["status"]), (&json!(0.005), &json!("cost-limit")));
    assert!((run.result()["spentUsd"].as_f64().unwrap() - 0.0066).abs() < 1e-12);
}

#[test]
fn an_unknown_price_is_said_and_never_shown_as_zero() {
    let run = project(&[])
        .lathe(&ScriptedModel::start([]), &["--json", "-m", MODELS[2], "--max-cost", "1", "hi"])
        .run()
        .exits(0);
    assert_has(&run.stderr, "--max-cost cannot hold");
    assert!(run.result()["usage"]["costUsd"].is_null() && run.result()["spentUsd"].is_null());
}

#[test]
fn the_budget_counts_each_token_once() {
    // The first step brings 1,100 tokens, and each later one a result of 50 and a reply of 100.
    let model =
        ScriptedModel::start((0..9).map(|step| Reply { tokens: Some([1000 + step * 150, 0, 100]), ..reads(".") }));
    project(&[]).lathe(&model, &["--budget", "1500", "work"]).run().exits(6);
    assert_eq!(model.requests().len(), 4);

    let silent_on_usage = ScriptedModel::answering(|_| Reply { tokens: Some([0; 3]), ..reads(".") });
    project(&[]).lathe(&silent_on_usage, &["--budget", "2500", "work"]).run().exits(6);
}

#[test]
fn timeout_interrupts_the_run() {
    let model = ScriptedModel::start([runs("sleep 600")]);
    let result = project(&[]).lathe(&model, &["run", "--json", "--timeout", "300", "work"]).run().exits(124).result();
    assert_eq!(result["status"], "interrupted");
}

#[test]
fn a_model_that_repeats_a_failing_call_is_told_and_then_stopped() {
    let model = ScriptedModel::answering(|_| reads("absent").and(reads(".")));
    assert_has(
        &project(&[]).lathe(&model, &["work"]).run().exits(1).stderr,
        "repeated one failing read_file call 5 times",
    );
    let told: Vec<_> = model.results().iter().step_by(2).map(|result| result.contains("You have repeated")).collect();
    assert_eq!(told, [false, false, true, true]);
}

#[test]
fn a_test_that_fails_again_after_each_edit_is_no_repeat() {
    let model = ScriptedModel::start((0..8).map(|attempt| writes("a", &attempt.to_string()).and(runs("false"))));
    project(&[]).lathe(&model, &["-y", "work"]).run().exits(0);
    assert!(model.results().iter().all(|result| !result.contains("You have repeated")));
}
