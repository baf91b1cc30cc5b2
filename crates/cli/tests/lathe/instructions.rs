use lathe_testkit::*;

use crate::{assert_has, assert_lacks, project};

#[test]
fn instructions_come_from_the_user_then_from_the_root_down_and_from_a_subfolder_once_it_is_reached() {
    let project = project(&[
        ("../home/.lathe/AGENTS.md", "rule of the user"),
        ("../AGENTS.md", "rule from beyond the repository"),
        ("AGENTS.md", "\u{feff}rule of\r\nthe root"),
        ("CLAUDE.md", "rule that AGENTS.md shadows"),
        ("app/agents.md", "rule of the app"),
        ("app/Cargo.toml", "[package]"),
        ("app/ui/AGENTS.md", "rule of the ui"),
        ("app/ui/deep/a.rs", ""),
    ]);
    project.commit_all();
    let model = ScriptedModel::start([reads("Cargo.toml"), reads("ui/deep/a.rs"), reads("ui/deep/a.rs")]);
    project.lathe(&model, &["--workspace", "app", "work"]).run().exits(0);

    let first = model.requests()[0].text();
    let rules: Vec<_> = first.lines().filter(|line| line.starts_with("rule ")).collect();
    assert_eq!(rules, ["rule of the user", "rule of", "rule of the app"]);
    assert_has(&first, "- ./ (Rust) `cargo build` `cargo test`");
    let mentions: Vec<_> =
        model.requests().iter().map(|request| request.text().matches("rule of the ui").count()).collect();
    assert_eq!(mentions, [0, 0, 1, 1]);
}

#[test]
fn claude_md_stands_in_with_its_imports_which_cannot_leave_the_repository() {
    let project = project(&[
        ("CLAUDE.md", "See @docs/style.md, not `@code.md`.\n```\n@code.md\n```\n@~/private @../home/private @link"),
        ("docs/style.md", "Use tabs. @more.md @../CLAUDE.md"),
        ("docs/more.md", "Be brief."),
        ("code.md", "not an import"),
        ("../home/private", "a private file"),
        ("sub/a", ""),
    ]);
    project.shell("ln -s ../home/private link; ln -s ../../home/private sub/AGENTS.md");
    let model = ScriptedModel::start([reads("sub/a")]);
    project.lathe(&model, &["work"]).run().exits(0);

    let sent = model.last_request().text();
    assert_eq!(["Use tabs.", "Be brief.", "See @docs"].map(|rule| sent.matches(rule).count()), [1; 3]);
    assert_lacks(&sent, "not an import");
    assert_lacks(&sent, "a private file");
}

#[test]
fn a_resumed_session_is_told_only_what_has_changed() {
    let (project, model) = (project(&[("AGENTS.md", "Use tabs.")]), ScriptedModel::start([]));
    project.lathe(&model, &["one"]).run().exits(0);
    project.write("AGENTS.md", "Use spaces.");
    project.lathe(&model, &["-c", "-y", "two"]).run().exits(0);

    let news = model.last_request().history()[2].to_string();
    assert_has(&news, "Use spaces.");
    assert_has(&news, "The mode is autopilot");
    assert_lacks(&news, "# Workspace");
}
