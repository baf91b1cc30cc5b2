//! Verdicts only: none of these commands is ever run.

use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, project};

fn fixture() -> Project {
    let project = project(&[
        (".gitignore", "/target\n/build\nnode_modules\n.env\n*.db\n*.log\n*.pyc\n"),
        ("README.md", "read me"),
        ("src/main.rs", "fn main() {}"),
        ("src/__pycache__/a.pyc", ""),
        ("target/a.o", ""),
        ("node_modules/a/index.js", ""),
        ("app.log", ""),
        ("local.db", "rows"),
        (".env", "KEY=1"),
        (".env.example", "KEY="),
        ("~/file", "a folder named like the home folder"),
        ("../home/notes", "mine"),
        ("../home/.ssh/id_ed25519", "made up"),
    ]);
    project.shell("ln -s src door; ln -s ~/.ssh/id_ed25519 key-link");
    project.commit_all();
    project
}

fn verdict(project: &Project, flags: &[&str], line: &str) -> String {
    let report = project.ask(&[&["policy", "check", "--json"], flags, &["--", line]].concat()).exits(0).json();
    report["decision"].as_str().unwrap().to_owned()
}

#[test]
fn the_table_of_commands() {
    let (project, mut expected, mut wrong, mut count) = (fixture(), "", Vec::new(), 0);
    for row in include_str!("commands.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        if let Some(heading) = row.strip_prefix('[') {
            expected = heading.trim_end_matches(']');
            continue;
        }
        let found = [&[][..], &["-y"]].map(|flags| verdict(&project, flags, &row.replace("\\n", "\n"))).join(" ");
        wrong.extend((found != expected).then(|| format!("{row}: {found}, not {expected}")));
        count += 1;
    }
    assert!(wrong.is_empty() && count > 300, "{}", wrong.join("\n"));
}

#[test]
fn an_allow_rule_covers_one_command_and_never_its_dangers() {
    let project = fixture();
    project.ask(&["config", "allow-command", "git *"]).exits(0);
    assert_eq!(verdict(&project, &[], "git commit -m x && git log"), "allow");
    let others = [
        "git log && touch x",
        "git log | tee x",
        "git log $(touch x)",
        "A=$(touch x) git log",
        "git log > x",
        "./git log",
        "git 'log",
    ];
    others.iter().for_each(|line| assert_eq!(verdict(&project, &[], line), "ask", "{line}"));

    ["uv run one", "two", "xargs"]
        .iter()
        .for_each(|rule| drop(project.ask(&["config", "allow-command", rule]).exits(0)));
    let lines = ["uv run one -x", "npx two", "ls | xargs two", "uv run three", "ls | xargs three"];
    assert_eq!(lines.map(|line| verdict(&project, &[], line)), ["allow", "allow", "allow", "ask", "ask"]);

    project.write("README.md", "unsaved work");
    project.write("draft", "new work");
    for line in ["git reset --hard", "git restore .", "git checkout -- ."] {
        assert_has(
            &project.ask(&["policy", "check", line]).stdout,
            "ask: it discards uncommitted changes; there are some in: README.md\n",
        );
    }
    assert_has(&project.ask(&["policy", "check", "git clean -fd"]).stdout, "there are some in: draft\n");
    let refusal = format!("refuse: it would delete {}, which", project.home.display());
    assert_has(&project.ask(&["--approval-mode", "full-auto", "policy", "check", "ls; rm -rf ~"]).stdout, &refusal);
}

#[test]
fn a_deny_rule_matches_every_spelling_and_nothing_else() {
    let project = fixture();
    for rule in ["git push", "rm -rf", "npm run deploy:*", "curl", "make ship:*"] {
        project.ask(&["config", "deny-command", rule]).exits(0);
    }
    let judge = |line| verdict(&project, &["--approval-mode", "full-auto"], line);
    let denied = [
        "git -C src push",
        "/usr/bin/git 'push' origin",
        "rm -f -r x",
        "rm -vfr x",
        "npm run deploy:prod",
        "make ship now",
        "ls | xargs curl",
        "env A=1 sh -c 'echo $(curl x)'",
        "find . -exec curl {} +",
        "c=curl; $c x",
        "echo curl x | sh",
    ];
    denied.into_iter().for_each(|line| assert_eq!(judge(line), "refuse", "{line}"));
    let others = ["git stash push", "git commit -m push", "rm -f x", "npm run build", "echo curl", "$PYTHON x.py"];
    others.into_iter().for_each(|line| assert_eq!(judge(line), "allow", "{line}"));
    assert_eq!(judge("$(echo curl) x"), "ask");
}

#[test]
fn settings_are_changed_in_place_and_mistakes_change_nothing() {
    let project = project(&[("../home/dotfiles/lathe.toml", "\u{feff}# mine\r\nsandbox = \"off\" # for now\r\n")]);
    project.shell("mkdir ~/.lathe; ln -s ~/dotfiles/lathe.toml ~/.lathe/config.toml");
    let changes = [
        "config set-sandbox hardened",
        "mode Auto_Edit",
        "config allow-command just lint",
        "config allow-command just lint",
        "config disallow-command make",
    ];
    for words in changes {
        project.ask(&words.split(' ').collect::<Vec<_>>()).exits(0);
    }
    for words in [
        &["mode", "fast"][..],
        &["config", "allow-command", "a && b"],
        &["config", "deny-command", " "],
        &["sandbox", "on"],
    ] {
        project.ask(words).exits(2);
    }
    let expected = "# mine\r\nsandbox = \"hardened\" # for now\r\napproval_mode = \"auto-edit\"\r\nallow_commands = [\"just lint\"]\r\ndisallow_commands = [\"make\"]\r\n";
    assert_eq!(project.read("../home/dotfiles/lathe.toml"), expected);
    assert_eq!(project.ask(&["mode", "--json"]).json(), json!({"approvalMode": "auto-edit"}));
    assert_eq!(project.ask(&["--json", "config", "show"]).json()["allowCommands"], json!(["just lint"]));

    let judge = |line| verdict(&project, &["--no-sandbox"], line);
    assert_eq!(["just lint", "just deploy", "make test"].map(judge), ["allow", "ask", "ask"]);
    project.ask(&["config", "disallow-command", "just lint"]).exits(0);
    assert_eq!(judge("just lint"), "ask");
}
