//! The command lines that give a project's errors and warnings.

use std::path::{Path, PathBuf};

use lathe_config::{find_on_path, text_or_empty};
use lathe_index::Project;

use crate::target::{cargo_scope, dotnet, go_packages, line_of, node_program, python_program, quoted};
use crate::{LanguageServer, Target};

pub struct Checker {
    pub line: String,
    /// If the line starts one.
    pub server: Option<LanguageServer>,
}

pub fn has_checker(project: &Project) -> bool {
    match project.kind {
        "Rust" | "Go" | ".NET" | "Python" | "TypeScript" => true,
        "CMake" | "Make" => find_on_path("clangd").is_some(),
        _ => false,
    }
}

/// With the folder that they are to run in.
pub fn checkers_for(target: &Target<'_>) -> Result<(PathBuf, Vec<Checker>), String> {
    let (folder, lines) = target.nearest(|project, folder| lines(project, folder, target))?;
    let server = LanguageServer::for_file(target).map(|server| Checker { line: server.line(), server: Some(server) });
    Ok((folder, lines.into_iter().map(|line| Checker { line, server: None }).chain(server).collect()))
}

fn lines(project: &Project, folder: &Path, target: &Target<'_>) -> Vec<String> {
    match project.kind {
        "Rust" => {
            vec![line_of([Some("cargo check --all-targets --keep-going --message-format=short"), cargo_scope(project)])]
        }
        // vet stops at a package's first error, and build leaves out the tests.
        "Go" => ["build -o /dev/null", "vet"].map(|verb| format!("go {verb} {}", go_packages(target, folder))).into(),
        // A project that is up to date would not repeat its warnings.
        ".NET" => vec![dotnet("build") + " --no-incremental"],
        "TypeScript" => {
            // Without it, a tsconfig.json that only names others checks nothing.
            let build = text_or_empty(&folder.join("tsconfig.json")).contains("\"references\"").then_some("--build");
            Vec::from_iter(
                node_program(folder, "tsc").map(|tsc| line_of([Some(&*tsc), build, Some("--noEmit --pretty false")])),
            )
        }
        "Python" => python_lines(project, folder, &target.within(folder).map_or(".".into(), |path| quoted(&path))),
        _ => Vec::new(),
    }
}

/// Those that the project has settings for, or else those that are installed.
fn python_lines(project: &Project, folder: &Path, path: &str) -> Vec<String> {
    let settings = ["pyproject.toml", "setup.cfg"].map(|file| text_or_empty(&folder.join(file))).concat();
    let tools = [
        // A project's settings can turn fixing on.
        ("ruff", "toml", "check --no-fix --no-fix-only --output-format=concise"),
        ("mypy", "ini", "--show-column-numbers --no-pretty"),
    ];
    let is_set_up = |(name, ending, _): &&(&str, &str, &str)| {
        let has_own_file = ["", "."].iter().any(|dot| folder.join(format!("{dot}{name}.{ending}")).exists());
        has_own_file || settings.contains(&format!("[tool.{name}")) || settings.contains(&format!("[{name}]"))
    };
    let is_installed = |(name, ..): &&(&str, &str, &str)| folder.join(".venv/bin").join(name).exists();
    let line = |(name, _, options): &(&str, &str, &str)| {
        let is_only_on_path = !folder.join(".venv/bin").join(name).exists() && project.runner.starts_with(".venv");
        format!("{} {options} {path}", if is_only_on_path { (*name).into() } else { python_program(project, name) })
    };
    match Vec::from_iter(tools.iter().filter(is_set_up).map(line)) {
        lines if lines.is_empty() => {
            tools.iter().filter(|tool| is_installed(tool) || find_on_path(tool.0).is_some()).map(line).collect()
        }
        lines => lines,
    }
}
