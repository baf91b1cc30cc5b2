use std::time::Duration;

use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, assert_lacks, project};

#[test]
fn the_model_follows_from_the_keys_and_without_one_the_error_says_how_to_get_one() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let lathe = |arguments| project.lathe(&model, arguments);
    assert_eq!(lathe(&["--json", "hi"]).run().result()["model"], MODELS[0]);
    assert_eq!(lathe(&["--json", "hi"]).env("ANTHROPIC_API_KEY", "").run().result()["model"], MODELS[1]);
    assert_eq!(lathe(&["--json", "--provider", "openai", "hi"]).run().result()["model"], MODELS[1]);
    lathe(&["hi"]).env("ANTHROPIC_API_KEY", format!(" {KEY}\n")).run().exits(0);
    assert_eq!(model.last_request().headers["authorization"], format!("Bearer {KEY}"));

    let keyless = lathe(&["hi"]).env("ANTHROPIC_API_KEY", "").env("OPENAI_API_KEY", "").run().exits(3);
    assert_has(&keyless.stderr, "set ANTHROPIC_API_KEY to a key from https://");
    assert_has(&lathe(&["-m", "openai/gpt-5", "hi"]).env("OPENAI_API_KEY", "").run().exits(3).stderr, "OPENAI_API_KEY");
    assert_has(&lathe(&["-m", "antropic/x", "hi"]).run().exits(2).stderr, "did you mean anthropic?");
}

#[test]
fn overload_and_rate_limits_are_retried_over_one_connection() {
    for name in MODELS {
        let script =
            [fails(529, "Overloaded"), runs("echo a"), fails(429, "Slow down"), fails(500, "Oops"), reads(".")];
        let model = ScriptedModel::start(script);
        assert_eq!(project(&[]).lathe(&model, &["-m", name, "hi"]).run().exits(0).stdout, "Done.\n");
        assert_eq!(model.requests().iter().map(|request| request.connection).collect::<Vec<_>>(), [0; 6]);
    }
}

#[test]
fn retry_after_is_waited_out_and_retries_are_bounded() {
    let model = ScriptedModel::start([fails(429, "Slow down").with_headers("retry-after: 1")]);
    project(&[]).lathe(&model, &["hi"]).run().exits(0);
    assert!(model.requests()[1].arrived - model.requests()[0].arrived >= Duration::from_secs(1));

    let model = ScriptedModel::answering(|_| fails(503, "Down"));
    assert_has(&project(&[]).lathe(&model, &["hi"]).run().exits(1).stderr, "503: Down");
    assert_eq!(model.requests().len(), 7);
}

#[test]
fn errors_that_waiting_cannot_cure_end_the_run_at_once() {
    let echoed_key = format!("Incorrect key {KEY}");
    for (status, message, code, advice) in [
        (401, &*echoed_key, 3, "check ANTHROPIC_API_KEY"),
        (404, "model: nonesuch", 1, "check the model name"),
        (429, "insufficient_quota", 1, "insufficient_quota"),
        (400, "prompt is too long", 1, "start a new session"),
        (307, "moved", 1, "ANTHROPIC_BASE_URL"),
    ] {
        let model = ScriptedModel::start([fails(status, message).with_headers("location: /v1/messages")]);
        let run = project(&[]).lathe(&model, &["--json", "hi"]).run().exits(code);
        assert_has(run.result()["error"].as_str().unwrap(), advice);
        assert_eq!(run.lines().iter().rev().nth(1).unwrap()["kind"], "run-error");
        assert_lacks(&(run.stdout + &run.stderr), KEY);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_cut_or_stalled_stream_is_retried_and_no_part_of_it_is_used() {
    for name in MODELS {
        let project = project(&[]);
        let call = || runs("echo ran >> runs");
        let model = ScriptedModel::start([
            call().without_last(2),
            call().stalling_before_last(3),
            call(),
            says("A cut answer").without_last(2),
        ]);
        let run = project.lathe(&model, &["-y", "-m", name, "hi"]).env("LATHE_STALL_TIMEOUT_S", "1").run().exits(0);
        assert_eq!((project.read("runs"), &*run.stdout), ("ran\n".into(), "Done.\n"));
        assert_has(&run.stderr, "sent nothing for 1 s");
    }
}

#[test]
fn a_call_that_the_output_limit_cut_is_not_run_and_cut_text_is_continued() {
    for name in MODELS {
        let project = project(&[]);
        let cut = |reply| Reply { hits_output_limit: true, ..reply };
        let mut half = runs("touch whole").and(runs("touch half"));
        half.calls[1].1.truncate(18);
        let model = ScriptedModel::start([cut(half), cut(says("The first half, ")), says("and the second.")]);
        let run = project.lathe(&model, &["-y", "-m", name, "hi"]).run().exits(0);
        assert_eq!((&*project.shell("ls"), &*run.stdout), ("whole\n", "The first half, and the second.\n"));
        assert_has(&model.results()[1], "output limit");
    }
}

#[test]
fn an_empty_reply_is_asked_about_and_never_taken_for_an_answer() {
    for name in MODELS {
        let model = ScriptedModel::start([says(" ").with_reasoning()]);
        assert_eq!(project(&[]).lathe(&model, &["-m", name, "hi"]).run().exits(0).stdout, "Done.\n");
        let model = ScriptedModel::answering(|_| says(""));
        assert_has(&project(&[]).lathe(&model, &["-m", name, "hi"]).run().exits(1).stderr, "gave no answer");
    }
}

#[test]
fn reasoning_goes_back_as_each_format_wants_it_also_after_a_resume() {
    let expected = [
        r#""thinking":"Let me think.","signature":""#,
        r#""encrypted_content":""#,
        r#""reasoning_content":"Let me think.""#,
    ];
    for (name, expected) in MODELS.into_iter().zip(expected) {
        let (project, model) =
            (project(&[]), ScriptedModel::start([says("Looking.").and(reads(".")).with_reasoning()]));
        project.lathe(&model, &["-m", name, "hi"]).run().exits(0);
        project.lathe(&model, &["-c", "again"]).run().exits(0);
        let sent = model.last_request().body.to_string();
        assert_has(&sent, expected);
        assert_eq!(sent.contains(r#""phase":"commentary""#), name == MODELS[1]);
    }
}

#[test]
fn the_reasoning_level_is_sent_in_each_formats_words() {
    for (name, level, pointer, expected) in [
        ("claude-opus-5-6", "minimal", "/output_config/effort", json!("low")),
        ("claude-opus-5-6", "default", "/thinking/type", json!("adaptive")),
        ("claude-haiku-4-5", "on", "/thinking/budget_tokens", json!(8192)),
        ("claude-haiku-4-5", "none", "/thinking/type", json!("disabled")),
        ("gpt-5.2", "max", "/reasoning/effort", json!("xhigh")),
        ("compatible/local", "HIGH", "/reasoning_effort", json!("high")),
    ] {
        let model = ScriptedModel::start([]);
        project(&[]).lathe(&model, &["-m", name, "--reasoning", level, "hi"]).run().exits(0);
        assert_eq!(model.last_request().body.pointer(pointer), Some(&expected), "{name} {level}");
    }
}

#[test]
fn requests_are_set_up_for_the_cache_and_usage_is_priced() {
    let script = || [reads("."), reads("."), Reply { tokens: Some([500, 10_000, 100]), ..says("Done.") }];
    for name in &MODELS[..2] {
        let model = ScriptedModel::start(script());
        let result = project(&[]).lathe(&model, &["--json", "-m", name, "hi"]).run().exits(0).result();
        let (usage, body) = (&result["usage"], model.last_request().body);
        assert_eq!(
            [&usage["promptTokens"], &usage["cacheReadTokens"], &usage["totalTokens"]],
            [12_500, 10_000, 12_640]
        );
        assert!(
            (usage["costUsd"].as_f64().unwrap() - (2500.0 * 2.0 + 10_000.0 * 0.1 + 140.0 * 10.0) / 1e6).abs() < 1e-12
        );
        if *name == MODELS[0] {
            assert_eq!(body.to_string().matches("cache_control").count(), 4);
            let marked = |message: usize| body["messages"][message]["content"][0]["cache_control"].is_object();
            assert_eq!([0, 2, 4].map(marked), [false, true, true]);
        } else {
            assert_eq!((&body["prompt_cache_key"], &body["store"]), (&result["sessionId"], &json!(false)));
            assert_eq!(body["input"][0]["role"], "developer");
        }
    }
}

#[test]
fn a_kept_alive_connection_that_the_server_closes_is_replaced_without_a_word_but_only_once() {
    for (hang_ups, is_told) in [(1, false), (2, true)] {
        let model = ScriptedModel::start([reads(".")].into_iter().chain((0..hang_ups).map(|_| hangs_up())));
        let run = project(&[]).lathe(&model, &["hi"]).run().exits(0);
        assert_eq!((run.stderr.contains("trying again"), model.requests().len()), (is_told, 2 + hang_ups));
    }
}
