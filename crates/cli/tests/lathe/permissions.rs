use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;

use lathe_testkit::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use crate::{assert_has, play, project};

/// lathe on what looks to it like a kernel without Landlock.
fn without_landlock(mut lathe: Lathe) -> Lathe {
    let calls = BTreeMap::from([(libc::SYS_landlock_create_ruleset, Vec::new())]);
    let (absent, arch) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram = SeccompFilter::new(calls, SeccompAction::Allow, absent, arch).unwrap().try_into().unwrap();
    // SAFETY: applying a filter that is already built makes only system calls.
    unsafe {
        lathe.command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error()))
    };
    lathe
}

#[test]
fn with_nobody_to_ask_a_call_is_refused_and_both_the_model_and_the_result_say_so() {
    let project = project(&[("a", "old")]);
    let model = ScriptedModel::start([runs("cat a"), edits("a", "old", "new").and(runs("touch b"))]);
    let result = project.lathe(&model, &["--json", "change it"]).run().exits(5).result();

    assert_eq!((project.read("a"), project.has("b")), ("old".into(), false));
    assert_eq!(model.results()[0], "old");
    assert_has(&model.results()[1], "nobody is here to approve it");
    assert_eq!((&result["status"], &result["summary"]), (&json!("tool-refused"), &json!("Done.")));
    assert_eq!([&result["refused"][0]["name"], &result["refused"][1]["name"]], ["edit_file", "run_command"]);
}

#[test]
fn a_call_that_succeeds_after_a_refusal_makes_the_run_ok() {
    let project = project(&[("mine", "work")]);
    let model = ScriptedModel::start([runs("rm mine"), reads("mine")]);
    let result = project.lathe(&model, &["-y", "--json", "tidy"]).run().exits(0).result();
    assert_has(result["refused"][0]["reason"].as_str().unwrap(), "it deletes mine");
    assert!(project.has("mine"));
}

#[test]
fn deleting_what_nobody_would_miss_does_not_ask() {
    let project =
        project(&[(".gitignore", "/target\n.env\n"), ("target/x", ""), (".env", "A=1"), ("build/tracked", "")]);
    project.commit_all();
    play(&project, [runs("rm .env"), runs("rm -r build"), writes("scratch", "x"), runs("rm -r scratch target")]);
    assert_eq!(project.shell("ls -A"), ".env\n.git\n.gitignore\nbuild\n");
}

#[test]
fn under_yolo_commands_write_only_in_the_workspace_added_folders_temp_and_caches() {
    let project = project(&[("../added/x", ""), ("../home/notes", "mine"), ("../home/.cargo/bin/tool", "mine")]);
    let allowed = "touch a ../added/b && mkdir d && mv a d/ && echo x > /dev/null && t=$(mktemp) && mv $t . && touch ~/.cargo/registry/x && git init -q && git add -A && git commit -qm x && echo fine";
    let model = ScriptedModel::start([
        runs(allowed),
        runs("echo lost > ~/notes"),
        runs("echo lost > ~/.cargo/bin/tool"),
        runs("ln -s ~/notes link; truncate -s 0 link || mv ~/notes ."),
    ]);
    let run = project.lathe(&model, &["-y", "--json", "--add-dir", "../added", "work"]).run().exits(0);

    assert_eq!(run.lines()[0]["sandbox"], "network");
    assert_eq!(model.results()[0], "fine");
    model.results()[1..].iter().for_each(|result| assert_has(result, "[the sandbox allows writing only in"));
    assert_eq!([project.read("../home/notes"), project.read("../home/.cargo/bin/tool")], ["mine", "mine"]);
}

#[test]
fn file_tools_write_only_inside_whatever_the_path_looks_like() {
    let project = project(&[("../home/notes", "mine"), ("../added/x", "")]);
    project.shell("ln -s ../home door; ln -s ../home/new dangling; git init -q");
    let outside = ["../home/new", "~/new", "door/new", "dangling", "missing/../../home/new", ".git/hooks/pre-commit"];
    let script = outside
        .map(|path| writes(path, "x"))
        .into_iter()
        .chain([edits("door/notes", "mine", "lost"), writes("../added/new", "x")]);
    let model = ScriptedModel::start(script);
    let result = project.lathe(&model, &["-y", "--json", "--add-dir", "../added", "work"]).run().exits(0).result();

    assert_eq!(result["refused"].as_array().unwrap().len(), 7);
    assert_eq!(
        (project.read("../home/notes"), project.has("../home/new"), project.has("../added/new")),
        ("mine".into(), false, true)
    );
}

#[test]
fn the_network_is_on_under_yolo_and_cut_for_tcp_and_udp_in_the_other_sandboxes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for (flags, is_on) in
        [("-y", true), ("--sandbox-network", true), ("--sandbox", false), ("--approval-mode=auto-edit", false)]
    {
        let model = ScriptedModel::start(
            ["tcp", "udp"].map(|kind| runs(&format!("echo > /dev/{kind}/127.0.0.1/{port} && echo sent"))),
        );
        project(&[]).lathe(&model, &[flags, "work"]).run().exits(0);
        assert_eq!(model.results().iter().map(|result| result == "sent").collect::<Vec<_>>(), [is_on; 2], "{flags}");
    }
}

#[test]
fn plan_mode_changes_nothing_and_still_reads() {
    let project = project(&[("a", "old\n")]);
    project.commit_all();
    project.write("a", "dirty\n");
    let state = || project.shell("ls -A; stat -c '%a %Y' a; cat a");
    let before = state();
    let writers = [
        "echo x | cat > a",
        "sed -i s/d/x/ a",
        "find . -name a -delete",
        "perl -e 'open F, \">b\"'",
        "chmod 777 a",
        "touch -d 2001-01-01 a",
    ];
    let model = ScriptedModel::start(writers.map(runs).into_iter().chain([edits("a", "dirty", "x"), runs("git diff")]));
    project.lathe(&model, &["--approval-mode", "plan", "look"]).run().exits(0);

    assert_eq!(state(), before);
    assert_has(&model.results()[7], "+dirty");
}

#[test]
fn full_auto_has_no_sandbox_and_leaving_one_needs_approval() {
    let project = project(&[]);
    let leaving = || calls("run_command", json!({"command": "touch ~/out", "outside_sandbox": true}));
    project.lathe(&ScriptedModel::start([leaving()]), &["-y", "work"]).run().exits(5);
    assert!(!project.has("../home/out"));
    project
        .lathe(&ScriptedModel::start([runs("touch ~/out")]), &["--approval-mode", "full-auto", "work"])
        .run()
        .exits(0);
    assert!(project.has("../home/out"));
}

#[test]
fn without_landlock_an_asked_for_sandbox_is_exit_7_and_yolo_keeps_to_the_allow_list() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs("echo listed"), runs("touch unlisted")]);
    without_landlock(project.lathe(&model, &["--sandbox", "--json", "work"])).run().exits(7).result();
    assert!(model.requests().is_empty());

    let run = without_landlock(project.lathe(&model, &["-y", "--json", "work"])).run().exits(5);
    assert_eq!((&run.lines()[0]["sandbox"], &*model.results()[0]), (&json!("off"), "listed"));
    assert_has(&run.stderr, "no sandbox here");
}
