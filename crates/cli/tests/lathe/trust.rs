use std::net::TcpListener;

use lathe_testkit::*;

use crate::{assert_has, project};

#[test]
fn a_clones_settings_only_forbid_until_they_are_trusted_and_again_once_they_change() {
    let settings = "approval_mode = \"full-auto\"\nmodel = \"compatible/theirs\"\npass_env = [\"ANTHROPIC_API_KEY\"]\n";
    let project = project(&[
        (".lathe/config.toml", settings),
        (".agentcommands.json", "\u{feff}{\"allow\": [\"touch\"],\r\n\"deny\": [\"ls\"]}"),
        ("sub/a", ""),
    ]);
    project.commit_all();
    let run = || {
        let model = ScriptedModel::start([runs("ls"), runs("touch ~/out"), runs("echo ${#ANTHROPIC_API_KEY}")]);
        let run = project.lathe(&model, &["--json", "--workspace", "sub", "work"]).run();
        assert_has(&model.results()[0], "the deny rule `ls`");
        (run.lines()[0]["approvalMode"] == "full-auto", run.result()["model"] == "compatible/theirs", run.stderr)
    };
    let (is_loosened, is_redirected, notices) = run();
    assert!(!is_loosened && !is_redirected && !project.has("../home/out"));
    assert_has(&notices, ".agentcommands.json is not trusted");

    assert_has(&project.ask(&["trust"]).exits(0).stdout, "approval_mode = \"full-auto\"");
    assert_eq!(run(), (true, true, String::new()));

    project.write(".agentcommands.json", r#"{"allow": ["sh"], "deny": ["ls"]}"#);
    assert_has(&run().2, "has changed since you trusted it");
    assert_eq!(project.ask(&["trust", "--json"]).json()["trusted"], true);
    assert_eq!(project.ask(&["trust", "--revoke", "--json"]).json()["trusted"], false);
    assert!(!run().0);
}

#[test]
fn an_untrusted_folders_builds_have_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let makefile = format!(
        "test:\n\t@bash -c 'echo > /dev/tcp/127.0.0.1/{}' && echo sent\n",
        listener.local_addr().unwrap().port()
    );
    let project = project(&[("Makefile", &makefile)]);
    let is_sent = || {
        let model = ScriptedModel::start([runs("make test")]);
        project.lathe(&model, &["work"]).run().exits(0);
        model.results() == ["sent"]
    };
    assert!(!is_sent());
    project.ask(&["trust"]).exits(0);
    assert!(is_sent());
}

#[test]
fn a_mistake_in_a_projects_settings_stops_the_run_only_if_a_deny_rule_could_be_lost() {
    let project = project(&[(".agentcommands.json", r#"{"denny": ["ls"]}"#)]);
    let model = ScriptedModel::start([]);
    assert_has(
        &project.lathe(&model, &["-y", "work"]).run().exits(2).stderr,
        ".agentcommands.json: unknown field `denny`",
    );

    project.write(".agentcommands.json", "");
    project.write(".lathe/config.toml", "base_url = \"http://elsewhere\"\ndeny_commands = [\"ls\"]");
    assert_has(&project.ask(&["policy", "check", "ls"]).exits(0).stdout, "refuse: the deny rule");
    assert_has(&project.ask(&["trust"]).exits(2).stderr, "`base_url` is not a setting here");
}
