//! Verdicts only: none of these commands is ever run.

use std::path::Component;

use ApprovalMode::{AutoEdit, Autopilot, Bypass, FullAuto, Interactive, Plan, ReadOnly};
use Verdict::{Allow, Ask, Refuse};

use super::*;

/// Everything exists, but for names that start with `new`.
struct FakeDisk;

impl Disk for FakeDisk {
    fn resolve(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |resolved, part| match part {
            Component::ParentDir => resolved.parent().unwrap_or(&resolved).to_owned(),
            part => resolved.join(part),
        })
    }

    fn exists(&self, path: &Path) -> bool {
        !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"new"))
    }

    fn is_disposable(&self, path: &Path) -> bool {
        path.starts_with("/tmp") || path.starts_with("/home/u/app/target")
    }
}

fn policy(mode: ApprovalMode) -> Policy {
    Policy {
        mode,
        sandbox: SandboxChoice::Auto,
        sandbox_works: true,
        roots: vec!["/home/u/app".into(), "/srv/added".into()],
        home: Some("/home/u".into()),
        state_folder: "/home/u/.lathe".into(),
    }
}

fn command(policy: &Policy, line: &str) -> Decision {
    policy
        .decide(&Effect::Command { line: line.into(), folder: "/home/u/app".into(), outside_sandbox: false }, &FakeDisk)
}

fn write(policy: &Policy, path: &str) -> Verdict {
    policy.decide(&Effect::Write(vec![path.into()]), &FakeDisk).verdict
}

fn assert_all(mode: ApprovalMode, verdict: Verdict, lines: &[&str]) {
    for line in lines {
        let decision = command(&policy(mode), line);
        assert_eq!(decision.verdict, verdict, "{line}: {}", decision.reason);
    }
}

#[test]
fn each_mode_follows_the_table() {
    let (free, read) = (Confinement::None, Confinement::ReadOnly);
    let (cut, online) = (Confinement::Workspace { network: false }, Confinement::Workspace { network: true });
    // The mode; an edit; a build; an unlisted command; that command where no sandbox works.
    let table = [
        (Plan, Refuse, (Allow, read), (Allow, read), Refuse),
        (ReadOnly, Refuse, (Allow, read), (Allow, read), Refuse),
        (Interactive, Ask, (Allow, cut), (Ask, free), Ask),
        (Bypass, Allow, (Ask, free), (Ask, free), Ask),
        (AutoEdit, Allow, (Allow, cut), (Allow, cut), Ask),
        (Autopilot, Allow, (Allow, online), (Allow, online), Ask),
        (FullAuto, Allow, (Allow, free), (Allow, free), Allow),
    ];
    for (mode, edit, build, other, other_unconfined) in table {
        let outcome = |line| {
            let decision = command(&policy(mode), line);
            (decision.verdict, decision.confinement)
        };
        assert_eq!(write(&policy(mode), "/home/u/app/a.rs"), edit, "{mode}");
        assert_eq!((outcome("cargo test"), outcome("./script.sh")), (build, other), "{mode}");
        let no_sandbox = Policy { sandbox_works: false, ..policy(mode) };
        assert_eq!(command(&no_sandbox, "./script.sh").verdict, other_unconfined, "{mode}");
    }
}

#[test]
fn a_sandbox_that_was_asked_for_lets_any_command_run_and_leaving_it_asks() {
    for mode in [Interactive, Bypass, AutoEdit, Autopilot, FullAuto] {
        let policy = Policy { sandbox: SandboxChoice::On, ..policy(mode) };
        let inside = command(&policy, "./script.sh");
        assert_eq!((inside.verdict, inside.confinement), (Allow, Confinement::Workspace { network: false }));
        let leaving = Effect::Command { line: "ls".into(), folder: "/home/u/app".into(), outside_sandbox: true };
        assert_eq!(policy.decide(&leaving, &FakeDisk).verdict, Ask);
    }
}

#[test]
fn edits_stay_inside_the_roots_and_guarded_files_ask() {
    let policy = policy(Autopilot);
    assert_eq!(write(&policy, "/srv/added/a"), Allow);
    assert_eq!(write(&policy, "/home/u/app/.github/ci.yml"), Allow);
    assert_eq!(write(&policy, "/home/u/app-other/a"), Refuse);
    assert_eq!(write(&policy, "/home/u/app/.git/hooks/pre-commit"), Ask);
    assert_eq!(write(&policy, "/home/u/app/.lathe/config.toml"), Ask);
}

#[test]
fn readers_and_builds_are_listed() {
    assert_all(
        Interactive,
        Allow,
        &[
            "git log --oneline -5 && git --no-pager diff HEAD~1 | head -50",
            "cd web && CI=1 npm test 2>&1 | tail -n 20",
            "rg -n 'fn main\\(' src 2>/dev/null; sed -n '10,20p' a.rs",
            "find . -name '*.rs' | sort | uniq -c",
            "timeout 60 python3 -m pytest -x tests/",
            "echo $(git rev-parse HEAD) \"$PWD\"",
            "wc -l < a.txt",
        ],
    );
}

#[test]
fn every_part_of_a_line_is_judged() {
    assert_all(
        Interactive,
        Ask,
        &[
            "git log && touch x",
            "git log; touch x",
            "git log | tee x",
            "git log\ntouch x",
            "git log $(touch x)",
            "git log `touch x`",
            "A=$(touch x) git log",
            "cat <(touch x)",
            "cat <<EOF\n$(touch x)\nEOF",
            "cat <<EOF\n`touch x`\nEOF",
            "git log > x",
            "git log >& x",
            "git log --output=x",
            "git -c core.pager=sh log",
            "git branch new",
            "PATH=. ls",
            "ls() { true; }; ls",
            "./ls",
            "$CMD",
            "sed -i s/a/b/ f",
            "sed -n '1w x' f",
            "sort -ro x f",
            "sort --out=x f",
            "find . -exec touch {} +",
            "find . 2>/dev/null -fprint x",
            "find . $ARGS",
            "find . -fpr\\\nint x",
            "uniq a b",
            "mvn test install",
            "echo 'unclosed",
            "timeout 5 touch x",
        ],
    );
}

#[test]
fn deleting_publishing_and_discarding_ask_under_autopilot() {
    assert_all(
        Autopilot,
        Ask,
        &[
            "rm -rf src",
            "/bin/rm a.rs",
            "\\rm a.rs",
            "rm *.rs",
            "rm -- -f",
            "rm \"$file\"",
            "rm target/../src/a.rs",
            "(cd /tmp); rm -rf src",
            "cd $X; rm new",
            "mv src new && rm -r new",
            "ls | xargs rm",
            "sudo -u x rm a",
            "env A=1 bash -lc 'rm a'",
            "eval rm a",
            "find . -delete",
            "find . -exec rm {} \\;",
            "git push",
            "git -C x push --force",
            "git >/dev/null push -f",
            "git reset --hard",
            "git restore .",
            "git checkout -- .",
            "git clean -fdx",
            "git stash drop",
            "git branch -D old",
            "npm publish",
            "cargo publish",
            "gh pr merge 1",
            "dotnet nuget push a.nupkg",
        ],
    );
}

#[test]
fn everyday_work_does_not_ask_under_autopilot() {
    assert_all(
        Autopilot,
        Allow,
        &[
            "rm -rf target",
            "rm -f target/*.o /tmp/x.log",
            "touch new && rm new",
            "git checkout -b fix",
            "git stash",
            "git add -A && git commit -m 'rm -rf /'",
            "git restore --staged a",
            "git reset HEAD~1",
            "git clean -n",
            "npm install && npm test",
            "cargo publish --dry-run",
            "cargo test publish",
            "echo rm -rf ~",
            "command -v rm",
            "cat > x.sh <<'EOF'\nrm -rf src\nEOF",
        ],
    );
}

#[test]
fn deleting_the_root_or_the_home_folder_is_refused_in_every_mode() {
    let lines = [
        "rm -rf ~",
        "rm -rf ~/",
        "rm -rf ~/*",
        "ls\nrm -rf \"$HOME\"\nls",
        "rm -r ${HOME}",
        "rm -rf /",
        "rm -rf /*",
        "rm -rf ..",
        "rm -rf /home",
        "rm a; sudo sh -c 'rm -rf ~'",
        "cd && rm -rf *",
    ];
    for mode in [Plan, Interactive, Autopilot, FullAuto] {
        assert_all(mode, Refuse, &lines);
    }
    assert!(command(&policy(FullAuto), "rm -rf ~").reason.contains("/home/u"));
    assert_all(FullAuto, Allow, &["rm -rf '~'", "rm -rf ./~", "rm -rf ~/.cache/x"]);
}

#[test]
fn deep_nesting_is_an_answer_and_not_a_crash() {
    assert_all(Autopilot, Ask, &[&"env ".repeat(5000).chars().chain("ls".chars()).collect::<String>()]);
    assert_all(Autopilot, Allow, &[&format!("{}ls{}", "( ".repeat(20_000), " )".repeat(20_000))]);
}
