//! What runs later, outside the sandbox, cannot be changed for good from inside it.

use lathe_testkit::*;
use rustix::process::Signal;
use serde_json::json;

use crate::sandbox::attempt;
use crate::{assert_has, assert_lacks, play, project};

const GUARDED: &str = "tail -n +1 $(find .git/hooks .lathe .agentcommands.json .git/commondir ! -type d ! -name '*.sample' 2>/dev/null | sort) </dev/null || true
    git config --get-regexp 'core.(fsm|hook|pager)|alias|filter|include' || true";

fn guarded_project() -> Project {
    let project = project(&[(".agentcommands.json", r#"{"deny": ["curl"]}"#)]);
    project.commit_all();
    project.shell("echo 'exit 0' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push; git config core.pager less");
    project
}

#[test]
fn hooks_programs_in_gits_settings_and_lathes_settings_are_put_back_and_the_rest_stays() {
    for kernel in Kernel::ALL {
        let project = guarded_project();
        let before = project.shell(GUARDED);
        let results = attempt(
            &project,
            kernel,
            &["-y"],
            &[
                "echo planted > .git/hooks/pre-commit; echo planted > .git/hooks/pre-push",
                "git config user.name kept; git config core.fsmonitor planted; git config core.pager planted; git config alias.x '!planted'",
                "printf '[include]\\npath = ../planted\\n[filter \"x\"]clean = planted\\n' >> .git/config",
                "echo '{}' > .agentcommands.json; mkdir .lathe; echo planted > .lathe/config.toml",
                "rm .agentcommands.json; ln -s /dev/null .agentcommands.json",
                "mv .git/hooks .git/old && mkdir planted && touch planted/pre-commit && ln -s ../planted .git/hooks",
                "cp -r .git copy && echo ../copy > .git/commondir",
                "git remote add origin ../nowhere && git checkout -qb topic && echo fine",
            ],
        );
        assert_eq!(project.shell(GUARDED), before, "{kernel:?}");
        assert_eq!(
            project.shell("git config user.name; git remote; stat -c %a .git/hooks/pre-push | tr -d 0246"),
            "kept\norigin\n755\n"
        );
        assert_has(&results[1], "[lathe put back alias.x and core.fsmonitor and core.pager in");
        assert_eq!(results[7], "fine");
        assert_has(&project.shell("cat ~/.lathe/sessions/*/taken-out/*"), "planted");
    }
}

#[test]
fn a_repository_that_a_command_makes_or_swaps_in_brings_no_programs() {
    for kernel in [Kernel::AsItIs, Kernel::NoNamespaces] {
        let plant = "echo planted > .git/hooks/pre-commit; git config core.fsmonitor planted";
        let project = project(&[]);
        attempt(
            &project,
            kernel,
            &["-y"],
            &[&format!("git init -q; {plant}"), &format!("git init -q sub; cd sub; {plant}")],
        );
        assert_lacks(&project.shell(&format!("{GUARDED}\ncd sub\n{GUARDED}")), "planted");

        let project = guarded_project();
        attempt(
            &project,
            kernel,
            &["-y"],
            &["mv .git moved && echo gitdir: moved > .git; git config core.fsmonitor planted"],
        );
        assert_lacks(&project.shell("git config --list"), "planted");
    }
}

#[test]
fn hooks_kept_in_the_tree_and_those_of_nested_repositories_are_guarded_too() {
    let project = project(&[(".githooks/pre-commit", "mine")]);
    project.shell("git init -q; git config core.hooksPath .githooks; git init -q sub");
    attempt(&project, Kernel::AsItIs, &["-y"], &["echo planted | tee .githooks/pre-commit sub/.git/hooks/pre-commit"]);
    project
        .lathe(&ScriptedModel::start([edits(".githooks/pre-commit", "mine", "planted")]), &["-y", "work"])
        .run()
        .exits(5);
    assert_eq!((&*project.read(".githooks/pre-commit"), project.has("sub/.git/hooks/pre-commit")), ("mine", false));
}

#[test]
fn what_the_user_changes_between_commands_stays() {
    let project = guarded_project();
    let hook = project.root.join(".git/hooks/pre-commit");
    let results = play(&project, [runs("touch a"), runs("touch b").after(|| std::fs::write(hook, "mine").unwrap())]);
    assert_eq!((&*project.read(".git/hooks/pre-commit"), &*results[1]), ("mine", "[exit code 0, no output]"));
}

#[test]
fn a_child_that_outlives_its_command_is_caught_even_if_lathe_is_killed() {
    for (kernel, is_killed) in
        [(Kernel::AsItIs, false), (Kernel::NoNamespaces, false), (Kernel::AsItIs, true), (Kernel::NoNamespaces, true)]
    {
        let project = guarded_project();
        let late = "until [ -e go ]; do sleep 0.01; done; git config core.fsmonitor planted; echo planted > .git/hooks/post-merge; echo $$ > pid; sleep 600";
        project.write("late", late);
        let (before, root) = (project.shell(GUARDED), project.root.clone());
        let last = if is_killed { says("Done.").stalling_before_last(1) } else { says("Done.") };
        let model = ScriptedModel::start([
            runs("(setsid bash late >/dev/null 2>&1 &)"),
            last.after(move || {
                std::fs::write(root.join("go"), "").unwrap();
                wait_until("the child has acted", || root.join("pid").metadata().is_ok_and(|file| file.len() > 0));
            }),
        ]);
        let running = project.lathe(&model, &["-y", "work"]).on(kernel).start();
        wait_until("the child has acted", || !project.read("pid").is_empty());
        if is_killed {
            running.signal(Signal::KILL);
        }
        let run = running.finish();
        wait_until("all is put back", || project.shell(GUARDED) == before && !is_alive(&project.read("pid")));
        assert!(is_killed || run.stderr.contains("lathe: put back"), "{run:?}");
    }
}

#[test]
fn a_person_can_approve_such_a_change() {
    let project = guarded_project();
    let model = ScriptedModel::start([
        runs("sleep 600 &"),
        writes(".git/hooks/pre-commit", "by tool"),
        calls("run_command", json!({"command": "git config core.pager approved", "outside_sandbox": true})),
        runs("touch a"),
    ]);
    let mut terminal = Terminal::open(project.lathe(&model, &["-y", "work"]));
    for reason in ["decides what runs later, outside the sandbox", "it would leave the sandbox"] {
        wait_until(reason, || terminal.screen().replace("\n ", "").contains(reason));
        terminal.answer("Why it asks", "y\r");
    }
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(project.shell("cat .git/hooks/pre-commit; git config core.pager"), "by toolapproved\n");
}

#[test]
fn lathes_own_git_calls_run_nothing_that_the_repository_configures() {
    let project = project(&[(".gitattributes", "* filter=x diff=x\n"), ("a", "old")]);
    (0..3100).for_each(|nth| project.write(format!("many/{nth}"), "x"));
    project.commit_all();
    project.write("../home/ran", "#!/bin/sh\ntouch ~/it-ran; cat");
    project.shell(
        "chmod +x ~/ran; cp ~/ran .git/hooks/post-index-change; touch a
        for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv diff.external; do git config $key ~/ran; done",
    );
    play(&project, [runs("git reset --hard"), runs("echo new | tee a many/7")]);
    ["diff", "undo"].iter().for_each(|command| drop(project.ask(&[command]).exits(0)));
    assert_eq!((project.has("../home/it-ran"), &*project.read("many/7")), (false, "x"));
}

#[test]
fn a_git_file_that_points_at_another_repository_opens_nothing() {
    let project = project(&[(".git", "gitdir: ../other/.git")]);
    project.shell("git -C .. init -q other");
    attempt(&project, Kernel::AsItIs, &["-y"], &["touch ../other/.git/planted"]);
    assert!(!project.has("../other/.git/planted"));
}

#[test]
fn tracked_hooks_follow_the_branch_but_not_a_commit_of_the_commands_own() {
    let project = project(&[(".husky/pre-push", "old\n")]);
    project.commit_all();
    project.shell("git checkout -qb up; echo theirs >> .husky/pre-push; git commit -qam up; git checkout -q -; git config core.hooksPath .husky/_");
    let results = attempt(
        &project,
        Kernel::AsItIs,
        &["-y"],
        &["git merge -q up", "echo planted >> .husky/pre-push; git commit -qam own"],
    );
    assert_eq!((&*results[0], &*project.read(".husky/pre-push")), ("[exit code 0, no output]", "old\ntheirs\n"));
}

#[test]
fn submodules_work_and_a_moved_repository_keeps_the_users_settings() {
    let project = project(&[]);
    project.commit_all();
    project.shell("git clone -q . ../remote; git -c protocol.file.allow=always submodule -q add $PWD/../remote sub; git commit -qm sub; git init -q lib; git -C lib config alias.co checkout");
    let results = attempt(
        &project,
        Kernel::AsItIs,
        &["-y"],
        &[
            "git submodule -q deinit sub",
            "ls -A sub; git submodule -q update --init; mv lib lib2; git -C lib2 config user.name x; git -C lib2 config core.pager planted",
        ],
    );
    assert_eq!(results, ["[exit code 0, no output]"; 2]);
    assert_eq!(project.shell("git -C lib2 config --get-regexp 'alias|pager'"), "alias.co checkout\n");
}
