use lathe_testkit::*;
use serde_json::Value;

use crate::{assert_has, assert_lacks, project};

/// Returns the session's id.
fn turn(project: &Project, arguments: &[&str], script: impl IntoIterator<Item = Reply>) -> String {
    let run = project.lathe(&ScriptedModel::start(script), &[&["-y", "--json"], arguments].concat()).run().exits(0);
    run.result()["sessionId"].as_str().unwrap().to_owned()
}

fn titles(project: &Project, arguments: &[&str]) -> Vec<String> {
    let report = project.ask(&[&["history", "--json"], arguments].concat()).exits(0).json();
    report["sessions"].as_array().unwrap().iter().map(|session| session["title"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn sessions_are_listed_by_folder_renamed_and_found_by_a_unique_start() {
    let project = project(&[("other/x", "")]);
    assert_has(&project.ask(&["history"]).exits(0).stdout, "no session in this folder");
    let first = turn(&project, &["Fix the\x1b[2J bug\nin detail"], []);
    turn(&project, &["--workspace", "other", "elsewhere"], []);
    turn(&project, &["second"], []);
    assert_eq!(titles(&project, &["list"]), ["second", "Fix the [2J bug"]);
    assert_eq!(titles(&project, &["--all", "--limit", "2"]), ["second", "elsewhere"]);

    project.ask(&["history", "rename", &first[..6].to_uppercase(), "A", "better\ntitle"]).exits(0);
    assert_eq!(turn(&project, &["--id", &first[..6], "more"], []), first);
    let line = project.ask(&["history"]).stdout.lines().next().unwrap().to_owned();
    assert!(line.starts_with(&first[..8]) && line.ends_with("ok  2 turns  $0.0044  A better title"), "{line}");

    (0..17).for_each(|_| drop(project.ask(&["fork", &first]).exits(0)));
    let is_ambiguous =
        |digit: char| project.ask(&["history", "show", &digit.to_string()]).stderr.contains("give more of the id");
    assert!("0123456789abcdef".chars().any(is_ambiguous));
    assert_ne!(project.ask(&["history", "delete", &first[..3]]).code, Some(0));
    ["", "%", "nonesuch"].iter().for_each(|id| drop(project.ask(&["history", "delete", id]).exits(1)));
}

#[test]
fn a_session_is_shown_searched_and_exported_whole() {
    let project = project(&[("a", "Grüße from \"the\" file\n````\n")]);
    let id = turn(
        &project,
        &["read it"],
        [says("Looking.").and(reads("a")), runs("echo 'c:\\dir'"), says("It has <img src=x>.")],
    );
    turn(&project, &["unrelated"], []);
    let shown = project.ask(&["history", "view", &id]).exits(0).stdout;
    ["Turn 1", "you       read it", "> read_file a", "It has <img"].iter().for_each(|part| assert_has(&shown, part));

    for words in [&["GRÜßE"][..], &["from \"the\" file", "looking"], &["c:\\dir"]] {
        assert_eq!(titles(&project, &[&["search"], words].concat()), ["read it"], "{words:?}");
    }
    // The system prompt and the names of fields are in every session, and are no hit.
    for words in [&["grüße", "unrelated"][..], &["coding agent"], &["callId"], &[".*"]] {
        assert_eq!(titles(&project, &[&["search"], words].concat()), [""; 0], "{words:?}");
    }
    let markdown = project.ask(&["history", "export", &id]).exits(0).stdout;
    ["`````\n1\tGrüße", "```\nIt has <img src=x>.\n```", "> Looking."]
        .iter()
        .for_each(|part| assert_has(&markdown, part));
    project.ask(&["history", "export", &id, "-o", "out.json"]).exits(0);
    let exported: Value = serde_json::from_str(&project.read("out.json")).unwrap();
    let kinds: Vec<_> =
        exported["entries"].as_array().unwrap().iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds.join(" "), "turn prompt reply call decision result call decision result reply end");
    project.ask(&["history", "export", &id, "-o", "a"]).exits(1);
    assert_has(&project.read("a"), "Grüße");
}

#[test]
fn a_fork_goes_its_own_way_from_any_turn_and_keeps_the_cache() {
    let (project, model) = (project(&[]), ScriptedModel::start([reads(".").with_reasoning()]));
    let parent = project.lathe(&model, &["--json", "one"]).run().result()["sessionId"].clone();
    project.lathe(&model, &["-c", "two"]).run().exits(0);
    let fork = project.ask(&["fork", "--last", "--at", "1", "--json"]).exits(0).json();
    assert_eq!((&fork["forkedFrom"]["sessionId"], &fork["turns"]), (&parent, &1.into()));

    project.lathe(&model, &["--id", fork["sessionId"].as_str().unwrap(), "three"]).run().exits(0);
    assert!(
        model.last_request().parts().starts_with(&model.requests()[1].parts())
            && !model.last_request().text().contains("two\n")
    );
    assert_lacks(&project.ask(&["history", "show", parent.as_str().unwrap()]).stdout, "three");
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["calls"], 4);
    assert_has(&project.ask(&["fork"]).exits(2).stderr, "--last");
    assert_has(&project.ask(&["history", "fork", "--last", "--at", "9"]).exits(2).stderr, "turns 1 to 2");
}

#[test]
fn deleting_leaves_nothing_of_a_session_and_its_fork_whole() {
    let project = project(&[]);
    let kept = turn(&project, &["kept"], [writes("kept", "1")]);
    let parent = turn(&project, &["parent"], [runs("seq 100000; touch shared")]);
    turn(
        &project,
        &["--id", &parent, "private-words"],
        [runs("echo private-content > f; yes private-output | cat -n | head -50000")],
    );
    project.shell("rm f");
    let fork = project.ask(&["fork", &parent, "--at=1", "--json"]).json()["sessionId"].as_str().unwrap().to_owned();
    project.ask(&["history", "delete", &parent]).exits(0);
    project.shell(&format!("! grep -ra private- ~/.lathe && test ! -e ~/.lathe/sessions/{parent}"));
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["calls"], 6);

    let model = ScriptedModel::answering(|request| match &request.results()[..] {
        [output] => reads(output.rsplit_once(" in ").unwrap().1.trim_end_matches(']')),
        _ => says("Done."),
    });
    project.lathe(&model, &["--id", &fork, "read the log"]).run().exits(0);
    assert_has(&model.results()[1], "1500\t1500\n");
    project.ask(&["undo", "-y"]).exits(0);
    assert!(!project.has("shared") && project.has("kept"));
    project.ask(&["undo", "-y"]).exits(0);
    assert!(!project.has("kept") && project.ask(&["history", "show", &kept]).code == Some(0));
}

#[test]
fn pruning_keeps_the_latest_other_folders_and_whatever_is_running() {
    let project = project(&[("other/x", "")]);
    let stalled = ScriptedModel::start([says("never").stalling_before_last(1)]);
    let running = project.lathe(&stalled, &["running"]).start();
    wait_until("it is under way", || !stalled.requests().is_empty());
    turn(&project, &["--workspace", "other", "elsewhere"], []);
    ["old", "new"].iter().for_each(|prompt| drop(turn(&project, &["-p", prompt], [])));
    assert_has(&project.ask(&["history", "prune", "1"]).exits(0).stdout, "is running, so it stays");
    assert_eq!(titles(&project, &["--all"]), ["new", "elsewhere", "running"]);
    running.signal(rustix::process::Signal::KILL);
    running.finish();
}

#[test]
fn intent_shows_the_chain_from_prompt_to_result_in_every_format() {
    for name in ALL_FORMATS.into_iter().filter(|name| !name.starts_with("google")) {
        let project = project(&[("../home/.lathe/config.toml", "deny_commands = ['git push']")]);
        let model = ScriptedModel::start([runs("git push").with_reasoning(), runs("echo fine")]);
        let run = project.lathe_on(&model, name, &["-y", "--json", "ship it"]).run().exits(0);
        project.lathe_on(&model, name, &["-c", "another turn"]).run().exits(0);
        let chain =
            project.ask(&["debug", "intent", run.lines()[1]["payload"]["runId"].as_str().unwrap()]).exits(0).stdout;
        let links = [
            "prompt    ship it",
            "reasoning Let me think.",
            "call      run_command",
            "refused by the rules",
            "`git push`",
            "allowed by",
            "result    fine",
        ];
        assert!(
            links.map(|link| chain.find(link).expect(&chain)).is_sorted() && !chain.contains("another turn"),
            "{chain}"
        );
        assert_eq!(project.ask(&["debug", "intent", "--json"]).json()["entries"][1]["text"], "another turn");
    }
}
