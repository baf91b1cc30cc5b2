//! How each kind of project is recognised, built and tested.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Project;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const TEST_PROGRAMS: [&str; 2] = ["vitest", "jest"];
const CHECK_NAMES: &[&str] = &["build", "test", "lint", "typecheck", "type-check", "check"];

/// Projects that their manifest's name says all about: the name, the kind, the commands.
const BY_NAME: &[(&str, &str, &[&str])] = &[
    ("go.mod", "Go", &["go build ./...", "go test ./..."]),
    ("Package.swift", "Swift", &["swift build", "swift test"]),
    ("mix.exs", "Elixir", &["mix compile", "mix test"]),
    ("composer.json", "PHP", &["vendor/bin/phpunit"]),
    ("deno.json", "Deno", &["deno test"]),
    ("build.zig", "Zig", &["zig build", "zig build test"]),
];

pub struct Folder<'a> {
    pub path: &'a Path,
    pub files: &'a [String],
}

impl Folder<'_> {
    fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file == name)
    }

    /// Empty if it cannot be read: the project is there all the same.
    fn read(&self, name: &str) -> Option<String> {
        let path = self.has(name).then(|| self.path.join(name)).filter(|path| path.is_file())?;
        Some(lathe_config::read_text(&path, MAX_MANIFEST_BYTES).unwrap_or_default())
    }

    fn first<'a>(&self, choices: &[(&str, &'a str)]) -> Option<&'a str> {
        choices.iter().find(|(file, _)| self.has(file)).map(|(_, choice)| *choice)
    }
}

pub fn recognise(folder: &Folder<'_>) -> Vec<Project> {
    let named = BY_NAME.iter().filter(|(file, ..)| folder.has(file));
    let others =
        [rust, node, python, jvm, dotnet, ruby, cmake, make].into_iter().filter_map(|recognise| recognise(folder));
    named.map(|(_, kind, commands)| project(kind, "", commands, false)).chain(others).collect()
}

fn project(kind: &'static str, runner: &str, commands: &[&str], covers_members: bool) -> Project {
    let commands = commands.iter().map(|command| format!("{runner} {command}").trim().to_owned()).collect();
    Project { folder: PathBuf::new(), kind, commands, runner: runner.into(), covers_members, test_program: None }
}

fn rust(folder: &Folder<'_>) -> Option<Project> {
    let is_workspace = folder.read("Cargo.toml")?.contains("[workspace");
    let commands = if is_workspace { ["build --workspace", "test --workspace"] } else { ["build", "test"] };
    Some(project("Rust", "cargo", &commands, is_workspace))
}

fn node(folder: &Folder<'_>) -> Option<Project> {
    let manifest: Value =
        serde_json::from_str(&folder.read("package.json").or(folder.has("tsconfig.json").then(String::new))?)
            .unwrap_or_default();
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    // A member of a workspace has its lock file at the top.
    let has_above = |file: &str| folder.path.ancestors().take(3).any(|above| above.join(file).exists());
    let manager = locks.iter().find(|(file, _)| has_above(file)).map_or("npm", |(_, manager)| manager);
    let scripts: Vec<_> = CHECK_NAMES.iter().copied().filter(|name| manifest["scripts"][*name].is_string()).collect();
    let kind = if folder.has("tsconfig.json") { "TypeScript" } else { "JavaScript" };
    let is_in_script = |name: &&str| manifest["scripts"]["test"].as_str().is_some_and(|script| script.contains(name));
    let is_needed =
        |name: &&str| ["devDependencies", "dependencies"].iter().any(|table| manifest[table][name].is_string());
    let test_program =
        TEST_PROGRAMS.into_iter().find(is_in_script).or_else(|| TEST_PROGRAMS.into_iter().find(is_needed));
    Some(Project { test_program, ..project(kind, &format!("{manager} run"), &scripts, false) })
}

fn python(folder: &Folder<'_>) -> Option<Project> {
    let manifests = [
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "tox.ini",
        "pytest.ini",
        "requirements.txt",
        "conftest.py",
        "ruff.toml",
        "mypy.ini",
    ];
    let manifest = manifests.iter().find_map(|name| folder.read(name))?;
    let own_interpreter = || folder.path.join(".venv").is_dir().then_some(".venv/bin/python -m");
    let runner = folder.first(&[("uv.lock", "uv run"), ("poetry.lock", "poetry run")]).or_else(own_interpreter);
    let tools = [("", "pytest"), ("[tool.ruff", "ruff check"), ("[tool.mypy", "mypy")];
    let commands: Vec<_> = tools.iter().filter(|(mark, _)| manifest.contains(mark)).map(|(_, tool)| *tool).collect();
    Some(project("Python", runner.unwrap_or("python3 -m"), &commands, false))
}

fn jvm(folder: &Folder<'_>) -> Option<Project> {
    if folder.has("pom.xml") {
        return Some(project(
            "Maven",
            folder.first(&[("mvnw", "./mvnw")]).unwrap_or("mvn"),
            &["compile", "test"],
            true,
        ));
    }
    let is_gradle =
        folder.files.iter().any(|file| file.starts_with("build.gradle") || file.starts_with("settings.gradle"));
    is_gradle.then(|| {
        project("Gradle", folder.first(&[("gradlew", "./gradlew")]).unwrap_or("gradle"), &["assemble", "test"], true)
    })
}

fn dotnet(folder: &Folder<'_>) -> Option<Project> {
    let has_any = |ends: &[&str]| folder.files.iter().any(|file| ends.iter().any(|end| file.ends_with(end)));
    let is_solution = has_any(&[".sln", ".slnx"]);
    (is_solution || has_any(&[".csproj", ".fsproj"]))
        .then(|| project(".NET", "dotnet", &["build", "test"], is_solution))
}

fn ruby(folder: &Folder<'_>) -> Option<Project> {
    let tests = if folder.read("Gemfile")?.contains("rspec") || folder.has(".rspec") { "rspec" } else { "rake test" };
    Some(project("Ruby", "bundle exec", &[tests], false))
}

fn cmake(folder: &Folder<'_>) -> Option<Project> {
    let commands = ["cmake -B build && cmake --build build", "ctest --test-dir build"];
    folder.has("CMakeLists.txt").then(|| project("CMake", "", &commands, true))
}

fn make(folder: &Folder<'_>) -> Option<Project> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| folder.read(name))?;
    let has_target =
        |name: &&str| makefile.lines().any(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(':')));
    let targets: Vec<_> = [""].into_iter().chain(CHECK_NAMES.iter().copied().filter(has_target)).collect();
    Some(project("Make", "make", &targets, true))
}
