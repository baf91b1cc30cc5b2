use lathe_testkit::*;

use crate::{assert_has, project};

fn chained() -> Project {
    let settings = format!("model = '{}'\nfallback = ['groq/x', '{}', '{}']", MODELS[0], MODELS[2], MODELS[1]);
    project(&[("../home/.lathe/config.toml", &settings)])
}

/// Anthropic makes one call, and then fails in this way.
fn failing(status: u16, message: &'static str) -> ScriptedModel {
    ScriptedModel::answering(move |request| match request.route() {
        "/v1/messages" if request.results().is_empty() => runs("echo once >> ran").with_reasoning(),
        "/v1/messages" => fails(status, message),
        _ => says("Done."),
    })
}

#[test]
fn an_outage_or_a_spent_quota_hands_the_turn_to_the_next_model_and_says_so() {
    for (status, message, requests) in
        [(529, "Overloaded", 5), (429, "insufficient_quota", 3), (400, "Your credit balance is too low", 3)]
    {
        let (project, model) = (chained(), failing(status, message));
        let run = project.lathe(&model, &["-y", "--json", "work"]).run().exits(0);
        assert_eq!((&run.result()["model"], model.requests().len()), (&MODELS[2].into(), requests));
        assert_eq!((&*project.read("ran"), model.results().len()), ("once\n", 1));
        assert_has(&run.stderr, "the fallback groq/x is left out");
        assert_has(&run.stderr, "falling back to compatible/local");
        assert!(
            run.lines().iter().any(|line| line["kind"] == "model-fallback" && line["payload"]["from"] == MODELS[0])
        );

        // The next turn tries the first choice again.
        project.lathe(&model, &["-y", "-c", "more"]).run().exits(0);
        assert_eq!(model.requests()[requests].path, "/v1/messages");
    }
}

#[test]
fn no_code_goes_to_a_model_that_was_not_chosen_for_the_run() {
    let (project, model) = (chained(), failing(503, "Down"));
    let lathe = |arguments: &[&str]| project.lathe(&model, &[&["-y"], arguments, &["work"]].concat());
    lathe(&["-m", MODELS[0]]).run().exits(1);
    lathe(&["-c"]).run().exits(1);
    lathe(&["--provider", "anthropic"]).run().exits(1);
    lathe(&["--fallback", "none"]).run().exits(1);
    lathe(&[]).env("LATHE_MODEL", MODELS[0]).run().exits(1);
    project.ask(&["config", "unset", "fallback"]).exits(0);
    project.write(".lathe/config.toml", format!("fallback = ['{}']", MODELS[1]));
    lathe(&[]).run().exits(1);
    assert!(model.requests().iter().all(|request| request.path == "/v1/messages"));
    lathe(&["-m", MODELS[0], "--fallback", MODELS[1]]).run().exits(0);
}

#[test]
fn a_fault_of_the_request_or_the_key_is_no_reason_to_fall_back() {
    chained().lathe(&failing(401, "Bad key"), &["-y", "work"]).run().exits(3);
    chained().lathe(&failing(400, "Bad request"), &["-y", "work"]).run().exits(1);
}

#[test]
fn a_cost_limit_skips_an_unpriced_fallback_and_a_stopped_local_server_is_an_outage() {
    let model = failing(503, "Down");
    assert_eq!(
        chained().lathe(&model, &["-y", "--json", "--max-cost", "5", "work"]).run().exits(0).result()["model"],
        MODELS[1]
    );
    let run =
        project(&[]).lathe(&model, &["-m", "ollama/a", "--fallback", "vllm/b,openai/gpt-5", "work"]).run().exits(0);
    assert_has(&run.stderr, "ollama serve");
}
