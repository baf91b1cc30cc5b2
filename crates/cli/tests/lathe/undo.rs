use lathe_testkit::*;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, play, project};

/// Every name, kind, mode, link and content outside `.git`.
pub fn tree(project: &Project) -> String {
    project.shell("find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort")
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap()).collect()
}

/// Something that the user does while lathe waits for the model.
fn meanwhile(project: &Project, line: &'static str) -> impl FnOnce() + Send + use<> {
    let root = project.root.clone();
    move || {
        assert!(std::process::Command::new("bash").args(["-ec", line]).current_dir(root).status().unwrap().success())
    }
}

#[test]
fn a_turn_is_shown_undone_and_redone_and_git_is_left_alone() {
    for is_repository in [true, false] {
        let project = project(&[("edited", "one\n"), ("gone", "bye\n"), ("old/name", "same\n"), ("script", "true\n")]);
        if is_repository {
            project.commit_all();
            project.shell("echo stashed > gone; git stash -q; echo staged >> edited; git add edited");
        }
        project.shell("echo unsaved >> edited; echo untracked > draft");
        let git_state = || project.shell("find .git -type f -exec cksum {} + 2>/dev/null | sort");
        let (before, git_before) = (tree(&project), git_state());
        let model = ScriptedModel::start([
            edits("edited", "one", "two"),
            runs("perl -e 'unlink \"gone\"'; mv old new; chmod +x script; echo lost > draft; ln -s draft link"),
            writes("deep/made", "by tool\n"),
        ]);
        let result = project.lathe(&model, &["-y", "--json", "tidy up"]).run().exits(0).result();
        let after = tree(&project);

        let changed = ["deep/made", "draft", "edited", "gone", "link", "new/name", "old/name", "script"];
        assert_eq!(result["filesChanged"], json!(changed));
        assert_eq!(names(&project.ask(&["diff", "--json"]).json()["files"]), changed);
        let diff = project.ask(&["diff"]).exits(0).stdout;
        ["-one\n+two\n", "-untracked\n+lost\n", "--- a/gone\n+++ /dev/null\n", "old mode 100644\nnew mode 100755\n"]
            .iter()
            .for_each(|part| assert_has(&diff, part));

        assert_has(&project.ask(&["undo", "--dry-run"]).exits(0).stdout, "  recreate gone\n");
        assert_eq!(tree(&project), after);
        assert_has(&project.ask(&["undo"]).exits(0).stdout, "  restore  edited\n");
        assert_eq!((tree(&project), git_state()), (before.clone(), git_before));
        assert_has(&project.ask(&["undo"]).exits(1).stderr, "nothing to undo");

        project.lathe(&model, &["-c", "what now?"]).run().exits(0);
        assert_has(&model.last_request().text(), "The user has undone your changes");
        project.ask(&["redo"]).exits(0);
        assert_eq!(tree(&project), after);
        project.ask(&["undo"]).exits(0);
        assert_eq!(tree(&project), before);
    }
}

#[test]
fn undo_goes_back_to_before_a_turn_and_redo_returns() {
    let project = project(&[("a", "0")]);
    for turn in 1..=3 {
        play(&project, [runs(&format!("printf {turn} >> a; touch {turn}"))]);
    }
    play(&project, [reads("a")]);
    assert_eq!(project.ask(&["undo", "--list", "--json"]).json()["turns"].as_array().unwrap().len(), 3);
    assert_has(&project.ask(&["diff", "--to", "2"]).stdout, "-01\n\\ No newline at end of file\n+0123\n");
    assert_has(&project.ask(&["undo", "--to", "9"]).exits(1).stderr, "there is no turn 9");
    let state_after = |words: &[&str]| {
        project.ask(words).exits(0);
        project.shell("cat a; ls | tr -d '\\na'")
    };
    let steps: [&[&str]; 4] = [&["undo", "--to", "2"], &["undo"], &["undo", "redo"], &["redo"]];
    assert_eq!(steps.map(state_after), ["011", "0", "011", "0123123"]);
}

#[test]
fn a_file_changed_since_is_skipped_and_the_clash_is_shown() {
    let project = project(&[("a", "old\n"), ("c", "old\n")]);
    play(&project, [edits("a", "old", "agent"), edits("c", "old", "agent"), runs("mkdir d; touch d/made")]);
    project.shell("echo user >> a; echo user > b; echo user > d/mine");
    let report = project.ask(&["undo"]).exits(0).stdout;

    assert_has(
        &report,
        "  skip     a: it has changed since\n             @@ -1 +1,2 @@\n              agent\n             +user\n",
    );
    assert_eq!(project.shell("cat a b c d/*"), "agent\nuser\nuser\nold\nuser\n");
}

#[test]
fn what_the_user_does_between_tools_is_theirs() {
    let project = project(&[
        ("theirs", "old\n"),
        ("both", "old\n"),
        ("deleted", "old\n"),
        ("ours", "old\n"),
        ("moved/a", "old\n"),
        ("log", "old\n"),
    ]);
    project.write(".gitignore", "log\n");
    let user = "echo user | tee -a theirs both new/made log > created; rm deleted; mv moved renamed";
    let model = ScriptedModel::start([
        runs("mkdir new; echo agent | tee new/made ours").and(edits("log", "old", "agent")),
        runs("echo agent | tee -a both new/made log").after(meanwhile(&project, user)),
    ]);
    let result = project.lathe(&model, &["-y", "--json", "work"]).run().exits(0).result();
    assert_eq!(result["filesChanged"], json!(["both", "log", "new/made", "ours"]));

    let report = project.ask(&["undo", "--json"]).exits(0).json();
    assert_eq!(names(&report["files"]), ["ours"]);
    assert_eq!(
        names(&report["skipped"]),
        ["both", "created", "deleted", "log", "moved/a", "new/made", "renamed/a", "theirs"]
    );
}

#[test]
fn ignored_files_count_only_if_a_file_tool_changed_them_whatever_happens_to_the_rules() {
    let project = project(&[
        (".gitignore", "*.local\nout/\n"),
        ("tool.local", "old"),
        ("command.local", "old"),
        ("out/deep/inner", "only copy"),
        ("out/tracked", "old"),
        ("a", "old"),
    ]);
    project.shell("git init -q; git add -f out/tracked");
    project.commit_all();
    let results = play(
        &project,
        [
            runs(
                "sed -i s/old/new/ command.local; echo new | tee out/built a | tee -a out/tracked; echo a > .gitignore; mv out/deep/inner here; mkdir -p node_modules/x; touch node_modules/x/y",
            ),
            edits("tool.local", "old", "new"),
        ],
    );
    let report = project.ask(&["undo", "--json"]).exits(0).json();

    assert_eq!(names(&report["files"]), [".gitignore", "a", "out/built", "out/tracked", "tool.local"], "{results:?}");
    assert_eq!(names(&report["skipped"]), ["here"]);
    assert_eq!(project.shell("cat tool.local command.local here out/tracked"), "oldnewonly copyold");
}

#[test]
fn a_large_tree_is_not_copied_and_still_comes_back_byte_for_byte() {
    for set_up in
        ["git init -q", "git init -q --object-format=sha256; git config index.version 4; git config core.autocrlf true"]
    {
        let project = project(&[("windows", "a\r\nb\n")]);
        (0..3100).for_each(|nth| project.write(format!("src/{}/{nth}", nth % 7), format!("file {nth}\n").repeat(100)));
        project.shell(set_up);
        project.commit_all();
        project.shell("echo unsaved >> src/1/1");
        let before = tree(&project);
        play(&project, [runs("echo new | tee src/0/0 src/1/1 windows; mv src/2 two; git add -A; git commit -qm x")]);
        assert!(project.shell("du -sk ~/.lathe/undo | cut -f1").trim().parse::<u32>().unwrap() < 2000, "{set_up}");
        // Also from a subfolder, and whatever has become of the settings.
        project.write("../home/.lathe/config.toml", "broken");
        assert_has(&project.ask(&["undo", "--workspace", "src"]).exits(0).stdout, "git's HEAD also moved");
        assert_eq!(tree(&project), before, "{set_up}");
    }
}

#[test]
fn in_a_home_folder_the_data_stays_small_and_leaves_out_secrets_and_lathes_own() {
    let project = project(&[("../home/small", "old"), ("../home/.ssh/id", "canary")]);
    project.shell("truncate -s 10G ~/huge");
    let model = ScriptedModel::start([edits("small", "old", "new"), runs("truncate -s 1 huge")]);
    let run = project.lathe(&model, &["-y", "--json", "--workspace", "../home", "work"]).run().exits(0);

    assert_eq!(run.result()["filesChanged"], json!(["huge", "small"]));
    assert_has(&run.stderr, "undo will skip huge");
    let stored = project.shell("cat ~/.lathe/undo/*/undo.db*");
    assert!(stored.len() < 1 << 20 && !stored.contains("canary"));
    assert_has(
        &project.ask(&["undo", "--workspace", "../home"]).exits(0).stdout,
        "skip     huge: a version of it was not saved",
    );
}

#[test]
fn contents_are_stored_once_and_old_turns_are_collected() {
    let project = project(&[]);
    for turn in 1..=120 {
        play(
            &project,
            [runs(&format!("echo marker-{turn}- > a; [ -e 9 ] || for n in $(seq 9); do seq 30000 > $n; done"))],
        );
    }
    let turns = project.ask(&["undo", "--list", "--json"]).json();
    assert_eq!((turns["turns"].as_array().unwrap().len(), &turns["turns"][0]["turn"]), (100, &json!(21)));
    assert!(project.shell("cat ~/.lathe/undo/*/undo.db").len() < 400_000);
    project.ask(&["undo", "--to", "21"]).exits(0);
    assert_eq!(project.read("a"), "marker-20-\n");
}

#[test]
fn the_turn_of_a_killed_run_can_be_undone() {
    let project = project(&[("a", "old"), ("b", "old"), ("c", "old")]);
    let model = ScriptedModel::start([edits("a", "old", "new"), runs("echo new > b; echo $$ > pid; sleep 600")]);
    let running = project.lathe(&model, &["-y", "work"]).start();
    wait_until("the command has started", || !project.read("pid").is_empty());
    running.signal(Signal::KILL);
    running.finish();
    wait_until("the record is finished", || !project.shell("ls ~/.lathe/undo/*").contains("open-"));
    project.write("c", "user");
    project.ask(&["undo"]).exits(0);
    assert_eq!(project.shell("cat *"), "oldolduser");
}

#[test]
fn at_a_terminal_undo_lists_its_plan_and_waits_and_obeys_no_escape() {
    let project = project(&[("a", "old")]);
    play(&project, [runs("echo new > a; touch $'b\\e[2J'")]);
    let model = ScriptedModel::start([]);
    for (answer, content) in [("n\n", "new\n"), ("y\n", "old")] {
        let mut terminal = Terminal::open(project.lathe(&model, &["undo"]));
        terminal.wait_for("[y/N]");
        assert_has(&terminal.screen(), "  restore  a\n");
        terminal.press(answer);
        assert_eq!((terminal.exit_code(), &*project.read("a")), (0, content));
        assert_lacks(&terminal.screen(), "\x1b");
    }
}

#[test]
fn what_undo_has_no_copy_of_is_moved_back_or_left_alone() {
    let project = project(&[
        (".gitignore", "*.local\n"),
        ("app/a.local", "only copy"),
        ("app/code", "old"),
        ("lib/f", "old"),
        ("proj/pyvenv.cfg", ""),
        ("proj/app.py", "mine"),
    ]);
    project.shell("git init -q lib; truncate -s 40M large");
    let before = tree(&project);
    let results = play(
        &project,
        [
            runs("rm -r proj"),
            runs("mv app web; mv lib lib2; mv large larger; echo new > proj/app.py"),
            edits("web/a.local", "only", "edited"),
        ],
    );
    assert_has(&results[0], "Refused");
    project.ask(&["undo"]).exits(0);
    assert_eq!((tree(&project), project.has("lib/.git/HEAD")), (before, true));

    play(&project, [runs("gzip -1 large")]);
    assert_eq!(names(&project.ask(&["undo", "--json"]).json()["skipped"]), ["large", "large.gz"]);
    assert!(project.has("large.gz"));
}

#[test]
fn a_skipped_file_can_be_undone_later_or_by_force_and_redo_gets_past_it() {
    let project = project(&[("a", "old"), ("b", "old"), ("c", "old")]);
    play(&project, [runs("printf new | tee a b c")]);
    project.shell("printf user | tee a b");
    project.ask(&["undo"]).exits(0);
    project.write("a", "new");
    project.ask(&["undo", "--to", "1"]).exits(0);
    assert_eq!(project.shell("cat *"), "olduserold");
    project.ask(&["undo", "--to", "1", "--force"]).exits(0);
    assert_eq!([project.read("b"), project.read("b.before-undo")], ["old", "user"]);

    project.shell("printf user | tee a b c");
    project.ask(&["redo"]).exits(0);
    project.ask(&["redo"]).exits(1);
}

#[test]
fn a_command_that_touches_more_than_the_kernel_reports_is_still_the_agents() {
    let project = project(&[("src/a", "old"), ("many/a", "")]);
    let flood = runs("seq -f many/%g 9000 | xargs touch; perl -e 'unlink \"src/a\"'");
    play(&project, [flood, says("Done.").after(meanwhile(&project, "sleep 0.02; touch src/.swap; rm src/.swap"))]);
    project.ask(&["undo"]).exits(0);
    assert_eq!(project.shell("ls many src"), "many:\na\n\nsrc:\na\n");
}
