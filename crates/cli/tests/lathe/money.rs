use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, project};

fn costing(tokens: [u64; 3], reply: Reply) -> Reply {
    Reply { tokens: Some(tokens), ..reply }
}

#[test]
fn every_call_is_in_the_ledger_and_an_unknown_price_is_never_zero() {
    let project = project(&[("a", "")]);
    let cut = costing([1000, 0, 1], says("half")).without_last(2);
    let model =
        ScriptedModel::start([cut, costing([1000, 0, 100], reads("a")), costing([500, 4000, 100], says("Done."))]);
    let run = project.lathe(&model, &["--json", "--budget", "50000", "--max-cost", "2", "work"]).run().exits(0);
    let second = project.lathe(&model, &["-c", "-m", "compatible/a,\"b", "go on"]).run().exits(0);
    assert_has(&second.stderr, "missed the provider's cache: the model changed");

    // $2 a million in, $0.10 from the cache and $10 out. The cut reply is paid for too.
    let expected = (2500.0 * 2.0 + 4000.0 * 0.1 + 201.0 * 10.0) / 1e6;
    let report = project.ask(&["usage", "--range", "today", "--json"]).exits(0).json();
    let number = |pointer: &str| report.pointer(pointer).unwrap().as_f64().unwrap();
    assert!(
        (number("/total/costUsd") - expected).abs() < 1e-12
            && (number("/total/cacheSavedUsd") - 4000.0 * 1.9 / 1e6).abs() < 1e-12
    );
    assert_eq!(
        ["calls", "failedCalls", "unpricedCalls", "cacheMisses/prefixChanged"]
            .map(|name| number(&format!("/total/{name}"))),
        [4.0, 1.0, 1.0, 1.0]
    );
    assert_eq!(
        (&report["models"][0]["costUsd"], &report["models"][1]["costUsd"]),
        (&run.result()["usage"]["costUsd"], &json!(null))
    );

    let table = project.ask(&["cost"]).exits(0).stdout;
    ["unknown\n", "over $0.0074", "█", "Caching saved $0.0076"].iter().for_each(|part| assert_has(&table, part));
    let csv =
        project.ask(&["cost", "--format=csv", "--provider", "Compatible", "--since", "2020/1/31"]).exits(0).stdout;
    assert!(csv.lines().count() == 2 && csv.ends_with(",\"compatible/a,\"\"b\",1,0,1000,0,0,20,\n"), "{csv}");
    assert_eq!(project.ask(&["cost", "--format=json", "--since", "2999-01-01"]).json()["total"]["calls"], 0);
    project.ask(&["cost", "--since", "01/02/2027"]).exits(2);

    let id = run.lines()[1]["payload"]["runId"].as_str().unwrap().to_owned();
    assert_has(
        &project.ask(&["budget", &id[..8]]).exits(0).stdout,
        "ok            4600 of 50000 tokens, $0.0074 of $2",
    );
    project.ask(&["budget", "nonesuch"]).exits(1);
}

#[test]
fn runs_at_the_same_time_lose_nothing_and_one_under_way_is_shown() {
    let project = project(&[]);
    let model = ScriptedModel::start([]);
    let running: Vec<_> = (0..8).map(|_| project.lathe(&model, &["work"]).start()).collect();
    running.into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["promptTokens"], 8000);

    let model = ScriptedModel::start([says("never").stalling_before_last(1)]);
    let run = project.lathe(&model, &["work"]).start();
    let status = || project.ask(&["budget", "--json"]).json()["runs"][8]["status"].clone();
    wait_until("the run is shown", || status() == "running");
    run.signal(rustix::process::Signal::KILL);
    run.finish();
    assert_eq!(status(), "killed");
}

#[test]
fn each_formats_usage_is_priced_as_the_price_list_says() {
    // Dollars for a million tokens: input, read from the cache, output.
    let prices = [[2.0, 0.1, 10.0], [2.0, 0.1, 10.0], [3.0, 0.5, 7.0], [4.0, 0.2, 20.0], [2.0, 0.1, 10.0], [0.0; 3]];
    let settings = "[models.\"compatible/local\"]\nprice = { input = 3, cache_read = 0.5, output = 7 }";
    let project = project(&[("../home/.lathe/config.toml", settings)]);
    for (name, [input, cached, output]) in ALL_FORMATS.into_iter().zip(prices) {
        let model = ScriptedModel::start([costing([1234, 56_000, 789], says("Done."))]);
        let result = project.lathe_on(&model, name, &["--json", "work"]).run().exits(0).result();
        let expected = (1234.0 * input + 56_000.0 * cached + 789.0 * output) / 1e6;
        assert!((result["usage"]["costUsd"].as_f64().unwrap() - expected).abs() < 1e-12, "{name}: {result}");
    }
}

#[test]
fn a_cost_that_the_provider_names_is_taken_and_one_that_it_never_reports_is_not_zero() {
    let project = project(&[]);
    let end = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "cost": 0.25}});
    let model = ScriptedModel::start([streams([end]), says("A cut answer").without_last(1)]);
    assert_eq!(project.lathe(&model, &["--json", "-m", MODELS[2], "hi"]).run().result()["usage"]["costUsd"], 0.25);
    project.lathe(&model, &["-m", MODELS[1], "hi"]).run().exits(0);
    assert_has(&project.ask(&["cost", "--provider", "openai"]).stdout, "over $0.0022");

    // Such calls still count towards the limit.
    let model = ScriptedModel::answering(|_| says("A cut answer").without_last(1));
    project.lathe(&model, &["-m", MODELS[1], "--max-cost", "0.001", "hi"]).run().exits(6);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_refreshed_catalogue_prices_runs_and_a_failed_refresh_changes_nothing() {
    let project = project(&[]);
    let entry = |input| {
        let cost = json!({"input": input, "output": 1, "tiers": [{"tier": {"size": 500}, "input": 100, "output": 0}]});
        json!({"tool_call": true, "modalities": {"input": ["text"], "output": ["text"]}, "limit": {"context": 9000, "output": 900}, "cost": cost})
    };
    let list = json!({"anthropic": {"models": {"claude-sonnet-5-6": entry(7), "claude-new": entry(8), "odd": {}}}, "other": 1});
    let model = ScriptedModel::start([]).serving("/api.json", list).serving("/empty", json!({}));
    let refresh = |path| {
        project
            .bare(&["models", "--refresh", "--json"])
            .env("LATHE_CATALOGUE_URL", format!("{}{path}", model.url))
            .run()
    };
    let report = refresh("/api.json").exits(0).json();
    assert_eq!([&report["new"], &report["changed"]], [1, 1]);
    assert_has(&refresh("/empty").exits(1).stderr, "stays as it was");

    let listed = project.ask(&["models", "anthropic/claude-sonnet-5-6", "--json"]).json()["models"][0].clone();
    assert_eq!((&listed["usdPerMillion"]["input"], &listed["reasoning"][0]), (&json!(7.0), &json!("low")));
    assert_eq!(project.lathe(&model, &["--json", "-m", "claude-new", "hi"]).run().result()["usage"]["costUsd"], 0.1);
}
