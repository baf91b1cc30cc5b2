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
