use lathe_testkit::*;
use rustix::process::Signal;
use serde_json::json;

use crate::{assert_has, assert_lacks, play, project};

/// Leaves the ids of a shell that ignores SIGTERM, of its child, and of a daemon that has left the session.
const FAMILY: &str =
    "trap '' TERM; sleep 600 & echo $! > pids; (setsid sleep 600 & echo $! >> pids); echo $$ >> pids; echo begun; wait";

fn wait_for_family(project: &Project) -> Vec<String> {
    wait_until("the command has started", || project.read("pids").lines().count() == 3);
    project.read("pids").lines().map(str::to_owned).collect()
}

#[test]
fn output_keeps_its_order_and_says_how_the_command_ended() {
    let project = project(&[("sub/file", "")]);
    let results = play(
        &project,
        [
            runs("echo out; echo err >&2; echo out; exit 3"),
            runs("true"),
            runs("kill -9 $$"),
            calls("run_command", json!({"command": "ls; cat", "cwd": "sub"})),
            runs(r"printf '\033[3'; sleep 0.05; printf '2m1%%\r50%%\r100%%\033[0m\n'"),
            runs("env"),
        ],
    );
    assert_eq!(
        results[..5],
        ["out\nerr\nout\n[exit code 3]", "[exit code 0, no output]", "[killed by signal 9]", "file", "100%"]
    );
    assert_has(&results[5], "PATH=");
    assert_lacks(&results[5], KEY);
}

#[test]
fn a_long_log_is_digested_and_can_be_read_whole() {
    let project = project(&[]);
    let log = "seq -f 'test %g ... ok' 1 2000; echo 'test 2001 ... FAILED'; seq -f 'test %g ... ok' 2002 4000";
    let model = ScriptedModel::answering(move |request| match &request.results()[..] {
        [] => runs(log),
        [digest] => {
            let path = digest.rsplit_once("is in ").unwrap().1.trim_end_matches(']');
            calls("read_file", json!({"path": path, "offset": 1234, "limit": 1}))
        }
        _ => says("Done."),
    });
    project.lathe(&model, &["-y", "test"]).run().exits(0);
    let results = model.results();
    assert!(results[0].contains("(6-2000) …]\ntest 2001 ... FAILED\n") && results[0].len() < 1024, "{}", results[0]);
    assert_has(&results[1], "1234\ttest 1234 ... ok");
}

#[test]
fn a_background_child_holds_up_nothing_lives_on_and_is_gone_at_exit() {
    let project = project(&[]);
    let (sessions, root) = (project.home.join(".lathe/sessions"), project.root.clone());
    let wait_for_log = move || {
        let grep = || std::process::Command::new("grep").args(["-rqx", "late"]).arg(&sessions).status().unwrap();
        std::fs::write(root.join("go"), "").unwrap();
        wait_until("the late output is in its log", || grep().success());
    };
    let results = play(
        &project,
        [
            runs("sleep 600 & echo $! > quiet; echo ok"),
            runs("while :; do echo tick; sleep 0.01; done & echo $! > chatty; echo ok"),
            calls(
                "run_command",
                json!({"command": "echo $$ > server; until [ -e go ]; do sleep 0.01; done; echo late; sleep 600", "background": true}),
            ),
            runs("(setsid sleep 600 >/dev/null 2>&1 & echo $! > daemon)").after(wait_for_log),
            runs("kill -0 $(cat quiet chatty server daemon) && echo alive"),
            // This would never end if orphans were left as zombies.
            runs("kill $(cat quiet); while kill -0 $(cat quiet) 2>/dev/null; do sleep 0.01; done; echo reaped"),
        ],
    );
    results[..3].iter().for_each(|result| assert_has(result, "still running in the background"));
    assert!(results[0].starts_with("ok\n") && results[1].contains("ok\n"));
    assert_eq!(results[4..], ["alive", "reaped"]);
    assert!(!["chatty", "server", "daemon"].iter().any(|file| is_alive(&project.read(file))));
}

#[test]
fn a_command_that_runs_too_long_is_stopped_with_its_children() {
    let project = project(&[]);
    let command = "echo begun; timeout 600 sleep 600 & echo $! > child; wait";
    let results = play(
        &project,
        [
            calls("run_command", json!({"command": command, "timeout_s": 1})),
            runs("while kill -0 $(cat child) 2>/dev/null; do sleep 0.01; done"),
        ],
    );
    assert_has(&results[0], "begun\n[timed out after 1 s");
    assert_eq!(results[1], "[exit code 0, no output]");
}

#[test]
fn a_signal_stops_every_process_and_the_history_is_saved() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let project = project(&[]);
        let model = ScriptedModel::start([runs("echo one").and(runs(FAMILY)).and(runs("touch third"))]);
        let running = project.lathe(&model, &["-y", "--json", "work"]).start();
        let family = wait_for_family(&project);
        running.signal(signal);

        assert_eq!(running.finish().exits(130).result()["status"], "interrupted");
        assert!(!family.iter().any(|pid| is_alive(pid)) && !project.has("third"));
        project.lathe(&model, &["-c", "go on"]).run().exits(0);
        let results = model.results();
        assert_eq!(results[0], "one");
        assert_has(&results[1], "[interrupted and stopped");
        assert_has(&results[2], "Interrupted before it ran");
    }
}

#[test]
fn commands_do_not_outlive_a_killed_lathe() {
    let project = project(&[]);
    let model = ScriptedModel::start([runs(&FAMILY.replace("setsid ", ""))]);
    let running = project.lathe(&model, &["-y", "work"]).start();
    let family = wait_for_family(&project);
    running.signal(Signal::KILL);
    running.finish();
    wait_until("the command is gone", || !family.iter().any(|pid| is_alive(pid)));
}

#[test]
fn calls_that_only_read_run_side_by_side_and_others_in_order() {
    let project = project(&[]);
    project.shell("mkfifo first second");
    // The first reader can end only after the second has begun.
    let [first, second] = ["first", "second"].map(|name| project.root.join(name));
    std::thread::spawn(move || std::fs::write(second, "2").and_then(|()| std::fs::write(first, "1")));
    let results = play(
        &project,
        [
            runs("cat first").and(runs("cat second")),
            runs("sleep 0.1; echo a > file").and(reads("file")).and(edits("file", "a", "b")).and(runs("cat file")),
        ],
    );
    assert_eq!([&results[0], &results[1], &results[3], &results[5]], ["1", "2", "1\ta\n", "b"]);
}
