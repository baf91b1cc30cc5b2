use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, play, project};

#[test]
fn a_bad_call_comes_back_as_an_error_that_says_what_to_do() {
    let broken = Reply { calls: vec![("read_file".into(), "{\"path\": 'a'}".into())], ..says("") };
    let cases = [
        (calls("frobnicate", json!({})), "no tool `frobnicate`. The tools are: read_file,"),
        (broken, "not a JSON object"),
        (calls("run_command", json!({"cmd": "ls"})), "unknown field `cmd`, expected one of `command`"),
        (calls("write_file", json!({"path": "a"})), "missing field `content`"),
        (calls("edit_file", json!({"path": "a", "edits": [{"old": 1, "new": ""}]})), "edits[0].old: invalid type"),
        (calls("run_command", json!({"command": "ls", "cwd": "absent"})), "there is no folder"),
        (calls("search_files", json!({"glob": "{a"})), "`glob` takes patterns"),
        (calls("use_tool", json!({"name": "nonesuch", "arguments": {}})), "no tool `nonesuch`"),
        (calls("apply_patch", json!({"input": "--- a"})), "*** Begin Patch"),
    ];
    let (script, advice): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    play(&project(&[]), script).iter().zip(advice).for_each(|(result, advice)| assert_has(result, advice));
}

#[test]
fn a_tool_on_demand_is_announced_found_added_and_called() {
    let mechanisms = [Some("tool_addition"), Some("additional_tools"), None];
    for (name, mechanism) in MODELS.into_iter().zip(mechanisms) {
        let project = project(&[("a", ""), ("b", "")]);
        let model = ScriptedModel::start([
            calls("find_tools", json!({"query": "delete"})).and(calls("find_tools", json!({"query": "delete_file"}))),
            calls("use_tool", json!({"name": "delete_file", "arguments": {"path": "a"}})),
            calls("delete_file", json!({"path": "b"})),
        ]);
        let result = project.lathe(&model, &["-y", "--json", "-m", name, "tidy"]).run().exits(0).result();

        let last = model.last_request();
        assert_has(&model.requests()[0].text(), "\n- delete_file: Delete one file");
        assert!(!last.tools().contains(&"delete_file"));
        assert_eq!(last.tools().contains(&"apply_patch"), name == MODELS[1]);
        assert_has(&last.results()[0], r#""parameters":{"type":"object""#);
        let added: Vec<_> =
            mechanisms.into_iter().flatten().flat_map(|kind| vec![kind; last.text().matches(kind).count()]).collect();
        assert_eq!(added, Vec::from_iter(mechanism));
        assert_eq!((&result["filesChanged"], &*project.shell("ls")), (&json!(["a", "b"]), ""));
    }
}

#[test]
fn a_tool_that_is_turned_off_cannot_be_reached_by_any_route() {
    let project = project(&[("a", "old\n")]);
    let routes = || {
        let edit = json!({"path": "a", "edits": [{"old": "old", "new": "new"}]});
        let patch = json!({"input": "*** Begin Patch\n*** Update File: a\n-old\n+new\n*** End Patch"});
        [
            calls("edit_file", edit.clone()),
            calls("use_tool", json!({"name": "edit_file", "arguments": edit})),
            calls("apply_patch", patch),
        ]
    };
    for (flags, listed) in [
        (&["--allowed-tools", "read_file, search_files"][..], &["read_file", "search_files"][..]),
        (
            &["--disallowed-tools=edit_file,read_file,search_files"],
            &["write_file", "run_command", "find_tools", "use_tool"],
        ),
        (&["--allowed-tools=Read,edit_file", "--disallowed-tools=Edit"], &["read_file"]),
        (
            &["--disallowed-tools=edit_file"],
            &["read_file", "write_file", "search_files", "search_code", "run_command", "find_tools", "use_tool"],
        ),
    ] {
        let model = ScriptedModel::start(routes());
        let run = project.lathe(&model, &[flags, &["-y", "--json", "-m", MODELS[1], "edit"]].concat()).run().exits(5);
        assert_eq!(model.last_request().tools(), listed);
        assert_eq!((run.result()["refused"].as_array().unwrap().len(), &*project.read("a")), (3, "old\n"));
    }
}
