//! The command lines that give a project's errors and warnings.

use std::path::Path;

use lathe_config::{find_on_path, text_or_empty};
use lathe_index::Project;

use crate::target::{cargo_scope, dotnet, go_packages, line_of, node_program, python_program, quoted};
use crate::{LanguageServer, Plan, Target};

const LIST_FILES: &str = "--listFiles";

pub struct Checker {
    pub line: String,
    /// It prints the path of each file that it checks.
    pub lists_files: bool,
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

pub fn checkers_for(target: &Target<'_>) -> Result<Plan<Checker>, String> {
    let checker = |line: String| Checker { lists_files: line.ends_with(LIST_FILES), line, server: None };
    let mut plan = target.plan(|project, folder| lines(project, folder, target).into_iter().map(checker).collect())?;
    plan.checks.extend(
        LanguageServer::for_file(target).map(|server| Checker { server: Some(server), ..checker(server.line()) }),
    );
    Ok(plan)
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
            let build =
                text_or_empty(&folder.join("tsconfig.json")).contains("\"references\"").then_some("--build --force");
            Vec::from_iter(
                node_program(folder, "tsc")
                    .map(|tsc| line_of([Some(&*tsc), build, Some("--noEmit --pretty false"), Some(LIST_FILES)])),
            )
        }
        "Python" => python_lines(project, folder, target.within(folder).map(|path| quoted(&path)).as_deref()),
        _ => Vec::new(),
    }
}

/// Those that the project has settings for, or else those that are installed.
fn python_lines(project: &Project, folder: &Path, path: Option<&str>) -> Vec<String> {
    let settings = ["pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini"]
        .map(|file| text_or_empty(&folder.join(file)))
        .join("\n");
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
        let section = settings
            .split("\n[")
            .filter(|section| section.lines().next().is_some_and(|title| title.ends_with("mypy]")));
        let key = |line: &str| {
            line.split('=').next().is_some_and(|key| ["files", "packages", "modules"].contains(&key.trim()))
        };
        let knows_its_files = *name == "mypy" && section.flat_map(str::lines).any(key);
        line_of([
            Some(&*python_program(project, folder, name)),
            Some(*options),
            path.or((!knows_its_files).then_some(".")),
        ])
    };
    match Vec::from_iter(tools.iter().filter(is_set_up).map(line)) {
        lines if lines.is_empty() => {
            tools.iter().filter(|tool| is_installed(tool) || find_on_path(tool.0).is_some()).map(line).collect()
        }
        lines => lines,
    }
}
