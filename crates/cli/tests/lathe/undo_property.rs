//! Random changes by tool and by command, in a dirty tree, come back exactly.

use fastrand::Rng;
use lathe_testkit::*;
use serde_json::json;

use crate::project;
use crate::undo::tree;

/// Few names, so that changes keep meeting each other.
fn path(random: &mut Rng) -> String {
    let parts = (0..random.usize(1..4)).map(|_| *random.choice(&["a", "b", "c d", "é"]).unwrap());
    parts.collect::<Vec<_>>().join("/")
}

fn command(random: &mut Rng) -> String {
    let (from, to, number) = (path(random), path(random), random.u8(..));
    let choices = [
        format!("mkdir -p \"$(dirname '{from}')\"; printf 'text {number}\\r\\n\\377\\0' > '{from}'"),
        format!("mkdir -p \"$(dirname '{from}')\"; echo text {number} >> '{from}'"),
        format!("[ -f '{from}' ] && printf {} | dd of='{from}' conv=notrunc", number % 10),
        format!("sed -i s/text/next/ '{from}'"),
        format!("rm -rf '{from}'"),
        format!("mv -T '{from}' '{to}'"),
        format!("cp -rT '{from}' '{to}'"),
        format!("mkdir -p '{from}'"),
        format!("ln -sfT 'link{number}' '{from}'"),
        format!("chmod {} '{from}'", random.choice(["700", "755", "711", "750"]).unwrap()),
        format!("echo {number} > $'odd\\377\\nname'"),
    ];
    random.choice(choices).unwrap()
}

fn call(random: &mut Rng) -> Reply {
    let (from, to) = (path(random), path(random));
    match random.u8(..9) {
        0 => reads(&from).and(writes(&from, &format!("text {}\n", random.u8(..)))),
        1 => calls("edit_file", json!({"path": from, "edits": [{"old": "t", "new": "tt", "all": true}]})),
        2 => calls("delete_file", json!({"path": from})),
        3 => calls(
            "apply_patch",
            json!({"input": format!("*** Begin Patch\n*** Update File: {from}\n*** Move to: {to}\n*** End Patch")}),
        ),
        _ => runs(&format!("{}; {}; true", command(random), command(random))),
    }
}

#[test]
fn undo_restores_every_byte_and_mode() {
    for seed in 0..40 {
        let (mut random, project) = (Rng::with_seed(seed), project(&[]));
        let mut by_hand = |count| {
            project.shell(&format!(
                "set +e\n{}\ntrue",
                Vec::from_iter((0..count).map(|_| command(&mut random))).join("\n")
            ))
        };
        by_hand(30);
        if seed % 2 == 0 {
            project.commit_all();
        }
        by_hand(10);

        let mut states = vec![tree(&project)];
        for turn in 0..3 {
            let script: Vec<_> =
                (0..8).map(|_| call(&mut random)).chain([writes(&format!("turn{turn}"), "")]).collect();
            // This mode lets the commands delete. Half the time they are confined, as under `-y`.
            let sandbox = if seed % 4 < 2 { "--sandbox" } else { "--no-sandbox" };
            project
                .lathe(&ScriptedModel::start(script), &["--approval-mode", "full-auto", sandbox, "work"])
                .run()
                .exits(0);
            states.push(tree(&project));
        }
        for (words, state) in [(&["undo"][..], 2), (&["undo", "--to", "1"], 0), (&["redo"], 2), (&["redo"], 3)] {
            let report = project.ask(words).exits(0).stdout;
            assert_eq!(tree(&project), states[state], "seed {seed}, {words:?}:\n{report}");
        }
    }
}
