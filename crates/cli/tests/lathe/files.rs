use std::fs;

use lathe_testkit::*;
use serde_json::json;

use crate::{PNG, assert_has, assert_lacks, play, project};

fn patches(body: &str) -> Reply {
    calls("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

fn searches(arguments: serde_json::Value) -> Reply {
    calls("search_files", arguments)
}

#[test]
fn a_failing_test_is_found_fixed_and_run_again_on_every_format() {
    for name in MODELS {
        let project =
            project(&[("add.sh", "echo $(($1 - $2))\n"), ("Makefile", "test:\n\ttest `sh add.sh 2 3` = 5\n")]);
        let model = ScriptedModel::start([
            says("First the test.").and(runs("make test")).with_reasoning(),
            searches(json!({"pattern": "echo"})).and(reads("add.sh")).with_reasoning(),
            edits("add.sh", "$1 - $2", "$1 + $2").and(runs("make test")),
            says("Fixed the sign."),
        ]);
        let run = project.lathe(&model, &["-y", "-m", name, "fix the failing test"]).run().exits(0);

        assert_eq!(run.stdout, "Fixed the sign.\n");
        assert_has(&run.stderr, "First the test.\n> run_command make test\n  [exit code 2]\n");
        assert_has(&run.stderr, "Changed: add.sh");
        let results = model.results();
        assert_eq!(
            results[1..4],
            ["add.sh\n1:echo $(($1 - $2))\n", "1\techo $(($1 - $2))\n", "Edited add.sh at line 1."]
        );
        assert_lacks(&results[4], "exit code");
        assert_eq!(project.shell("ls -A"), "Makefile\nadd.sh\n");
    }
}

#[test]
fn line_ends_a_bom_and_foreign_bytes_are_hidden_from_the_model_and_kept_on_disk() {
    let project = project(&[("mixed", "a\r\nb\r\nc\n"), ("bom", "\u{feff}first\r\nsecond\r\n")]);
    project.write("latin", b"caf\xE9\nx=1\n");
    project.write("wide", b"\xFF\xFEh\0i\0\n\0");
    let results = play(
        &project,
        [
            reads("bom").and(searches(json!({"pattern": "^first$"}))).and(reads("wide")).and(reads("latin")),
            edits("bom", "first", "1st").and(edits("mixed", "a\nb", "x\ny")).and(edits("latin", "x=1", "x=2")),
            writes("latin", "caf\u{fffd}\n").and(edits("wide", "hi", "ho")),
        ],
    );
    assert_eq!(results[..3], ["1\tfirst\n2\tsecond\n", "bom\n1:first\n", "1\thi\n"]);
    assert_eq!(
        (project.read("bom"), project.read("mixed")),
        ("\u{feff}1st\r\nsecond\r\n".into(), "x\r\ny\r\nc\n".into())
    );
    assert_eq!(fs::read(project.root.join("latin")).unwrap(), b"caf\xE9\nx=2\n");
    assert_has(&results[7], "not UTF-8");
    assert_has(&results[8], "UTF-16");

    play(&project, [reads("bom"), writes("bom", "whole\nfile\n")]);
    assert_eq!(project.read("bom"), "\u{feff}whole\r\nfile\r\n");
}

#[test]
fn a_near_match_is_said_and_a_miss_shows_the_real_lines() {
    let project = project(&[("a.go", "func f() {\n\treturn total(1)\n}\n")]);
    let results = play(
        &project,
        [edits("a.go", "    return total(1)", "    return total(2)"), edits("a.go", "return totl(2)", "x")],
    );
    assert_eq!(project.read("a.go"), "func f() {\n\treturn total(2)\n}\n");
    assert_has(&results[0], "near match");
    assert_has(&results[1], "closest lines are:\n2\t\treturn total(2)");
}

#[test]
fn links_and_modes_survive_an_edit() {
    let project = project(&[("real.sh", "echo old\n"), ("one", "old\n"), ("locked", "old\n")]);
    project.shell("chmod 750 real.sh; ln -s real.sh link.sh; ln one two; chmod 444 locked");
    let results = play(&project, ["link.sh", "one", "locked"].map(|path| edits(path, "old", "new")));
    assert_eq!(
        project.shell("readlink link.sh; stat -c %a real.sh; cat real.sh two locked"),
        "real.sh\n750\necho new\nnew\nold\n"
    );
    assert_has(&results[2], "read-only");

    play(&project, [calls("delete_file", json!({"path": "link.sh"}))]);
    assert!(!project.has("link.sh") && project.has("real.sh"));
}

#[test]
fn a_file_that_the_user_changed_is_left_alone_until_it_is_read_again() {
    let project = project(&[("plan", "draft\n"), ("unread", "mine\n")]);
    let path = project.root.join("plan");
    let results = play(
        &project,
        [
            reads("plan"),
            runs("touch other").after(move || fs::write(path, "draft\nthe user's line\n").unwrap()),
            writes("plan", "lost")
                .and(edits("plan", "draft", "lost"))
                .and(calls("delete_file", json!({"path": "plan"}))),
            writes("unread", "lost"),
            reads("plan").and(edits("plan", "draft", "final")).and(edits("plan", "line", "words")),
        ],
    );
    results[2..5].iter().for_each(|result| assert_has(result, "changed since you read it"));
    assert_has(&results[5], "have not read it");
    assert_eq!((project.read("plan"), project.read("unread")), ("final\nthe user's words\n".into(), "mine\n".into()));
}

#[test]
fn the_models_own_command_does_not_make_a_file_stale_for_an_edit() {
    let project = project(&[("a", "one\n")]);
    play(&project, [reads("a"), runs("echo formatted >> a"), edits("a", "one", "two")]);
    assert_eq!(project.read("a"), "two\nformatted\n");
}

#[test]
fn edits_and_patches_are_all_or_nothing() {
    let project = project(&[("a", "one\ntwo\n"), ("b", "keep\r\nold\r\n"), ("gone", "x")]);
    project.shell("chmod 755 b");
    let patch = |old| {
        format!(
            "*** Add File: new/c\n+hello\n*** Delete File: gone\n*** Update File: b\n*** Move to: d\n keep\n-{old}\n+new"
        )
    };
    let results = play(
        &project,
        [
            calls(
                "edit_file",
                json!({"path": "a", "edits": [{"old": "one", "new": "1"}, {"old": "three", "new": "3"}]}),
            ),
            patches(&patch("absent")),
            runs("ls -A; cat a"),
            patches(&patch("old")),
        ],
    );
    assert_has(&results[0], "edit 2 of 2: the text was not found");
    assert_eq!(results[2], "a\nb\ngone\none\ntwo");
    assert_eq!(project.shell("ls -A; cat new/c d; stat -c %a d"), "a\nd\nnew\nhello\nkeep\r\nnew\r\n755\n");
}

#[test]
fn a_patch_cannot_move_a_link_or_land_on_another_file() {
    let project = project(&[("a", "one\n"), ("b", "two\n")]);
    project.shell("ln -s a link");
    let results = play(
        &project,
        [patches("*** Update File: a\n*** Move to: b"), patches("*** Update File: link\n*** Move to: c")],
    );
    assert_has(&results[0], "exists already");
    assert_has(&results[1], "not a regular file");
    assert_eq!(project.shell("ls -A; cat link b"), "a\nb\nlink\none\ntwo\n");
}

#[test]
fn reading_is_paged_and_odd_files_are_explained() {
    let project = project(&[("empty", ""), ("fake.png", "<html>"), ("binary", "a\0b"), ("long", &"x".repeat(100_000))]);
    project.shell("seq 5000 > numbers; mkfifo pipe");
    let page = |offset| calls("read_file", json!({"path": "numbers", "offset": offset, "limit": 2}));
    let odd = ["empty", "fake.png", "binary", "long", "pipe", "absent", "."].map(reads);
    let results = play(&project, [reads("numbers"), page(4999), page(6000)].into_iter().chain(odd));
    assert!(results[0].ends_with("2000\t2000\n[Lines 1-2000 of 5000. To go on, use offset 2001.]"));
    assert_eq!(results[1], "4999\t4999\n5000\t5000\n");
    let explanations = [
        "has 5000 lines",
        "is empty",
        "not an image",
        "binary",
        "more bytes",
        "not a regular file",
        "no such file",
        "fake.png\nlong\n",
    ];
    results[2..].iter().zip(explanations).for_each(|(result, explanation)| assert_has(result, explanation));
}

#[test]
fn an_image_is_shown_on_every_format_and_dropped_if_it_is_rejected() {
    for name in MODELS {
        let project = project(&[]);
        project.write("shot", PNG);
        let model = ScriptedModel::start([
            reads("shot").and(reads("shot")).with_reasoning(),
            fails(400, "Could not process image"),
        ]);
        project.lathe(&model, &["-m", name, "look"]).run().exits(0);
        assert_eq!(model.requests()[1].text().matches("iVBORw0KGgo").count(), 2);
        project.lathe(&model, &["-c", "again"]).run().exits(0);
        assert_lacks(&model.last_request().text(), "iVBORw0KGgo");
    }
}

#[test]
fn search_respects_ignore_files_and_is_bounded() {
    let bundle = format!("{0}needle(){0}", "x".repeat(500_000));
    let project = project(&[
        (".gitignore", "out/\n"),
        ("out/a.js", "needle"),
        (".ci/b.js", "needle"),
        ("bundle.js", &bundle),
        ("c.bin", "\0needle"),
    ]);
    project.commit_all();
    project.shell("mkdir many; for n in $(seq 100 400); do seq -f 'hay %g' 100 > many/$n.txt; done");
    let results = play(
        &project,
        [
            searches(json!({"pattern": "needle"})),
            searches(json!({"glob": "*.js"})),
            searches(json!({"pattern": "needle", "path": "out"})),
            searches(json!({"pattern": "needle("})),
            searches(json!({"pattern": "hay", "glob": "many/*.txt"})),
            searches(json!({"pattern": "refs/heads"})),
        ],
    );
    assert!(
        results[0].starts_with(".ci/b.js\n1:needle\nbundle.js\n1:…xxx") && results[0].len() < 400,
        "{}",
        results[0]
    );
    assert!(results[0].contains("needle()") && results[0].ends_with("[line cut]\n"));
    assert_eq!(results[1..3], [".ci/b.js\nbundle.js\n", "out/a.js\n1:needle\n"]);
    assert_has(&results[3], "plain text.]\nbundle.js");
    assert!(results[4].starts_with("many/100.txt\n1:hay 1\n") && results[4].len() < 4000);
    assert_has(&results[4], "the first 5 of 301 files, with 30100 matching lines");
    assert_has(&results[5], "No matches");
}
