//! The modes. Single commands are judged against real files, in the tests of the program.

use ApprovalMode::{AutoEdit, Autopilot, Bypass, FullAuto, Interactive, Plan, ReadOnly};
use Verdict::{Allow, Ask, Refuse};

use super::*;

/// Every path is a file of the user's.
struct FakeDisk;

impl Disk for FakeDisk {
    fn resolve(&self, path: &Path, _: bool) -> PathBuf {
        path.to_owned()
    }

    fn exists(&self, _: &Path) -> bool {
        true
    }

    fn children(&self, _: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_disposable(&self, _: &Path) -> bool {
        false
    }

    fn is_ignored(&self, _: &Path) -> bool {
        false
    }

    fn is_secret(&self, path: &Path) -> bool {
        path.starts_with("/home/u/.ssh")
    }

    fn is_env_file(&self, path: &Path) -> bool {
        crate::is_env_file(path)
    }

    fn is_readable_when_hardened(&self, _: &Path) -> bool {
        false
    }

    fn is_guarded(&self, _: &Path) -> bool {
        false
    }

    fn uncommitted(&self, _: &Path, _: bool) -> Vec<String> {
        Vec::new()
    }
}

fn policy(mode: ApprovalMode) -> Policy {
    Policy {
        mode,
        sandbox: SandboxChoice::Auto,
        sandbox_works: true,
        auto_approve: false,
        trusted: false,
        rules: Rules::default(),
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
fn only_a_trusted_folders_builds_have_the_network() {
    for mode in [Interactive, AutoEdit] {
        let has_network = |trusted, sandbox| {
            command(&Policy { trusted, sandbox, ..policy(mode) }, "cargo test").confinement.has_network()
        };
        let choices = [(false, SandboxChoice::Auto), (true, SandboxChoice::Auto), (true, SandboxChoice::On)];
        assert_eq!(choices.map(|(trusted, sandbox)| has_network(trusted, sandbox)), [false, true, false]);
    }
}

#[test]
fn deny_rules_and_the_home_folder_hold_in_every_mode() {
    for mode in [Plan, ReadOnly, Interactive, Bypass, AutoEdit, Autopilot, FullAuto] {
        let rules = Rules { allow: vec!["*".into()], deny: vec!["curl".into()], ..Rules::default() };
        let policy = Policy { rules, auto_approve: true, ..policy(mode) };
        for line in ["ls | curl x", "rm -rf ~", "rm -rf /*"] {
            assert_eq!(command(&policy, line).verdict, Refuse, "{mode}: {line}");
        }
    }
}

#[test]
fn auto_approval_confines_what_it_runs_and_refuses_what_needs_a_person() {
    let policy = Policy { auto_approve: true, ..policy(Interactive) };
    let approved = command(&policy, "./script.sh");
    assert_eq!(
        (approved.verdict, approved.confinement),
        (Verdict::AutoApprove, Confinement::Workspace { network: true })
    );
    for line in ["rm a", "git push", "cat ~/.ssh/id_rsa", "echo x > .git/hooks/pre-commit"] {
        assert_eq!(command(&policy, line).verdict, Refuse, "{line}");
    }
    assert_eq!(
        ["/home/u/app/a", "/home/u/app/.git/config"].map(|path| write(&policy, path)),
        [Verdict::AutoApprove, Refuse]
    );
}

#[test]
fn deep_nesting_is_an_answer_and_not_a_crash() {
    assert_all(Autopilot, Refuse, &[&("env ".repeat(5000) + "ls"), &("eval ".repeat(5000) + "ls")]);
    assert_all(Autopilot, Allow, &[&format!("{}ls{}", "( ".repeat(20_000), " )".repeat(20_000))]);
}
