//! The command lines that run or list a project's tests.

use std::path::Path;

use lathe_config::text_or_empty;
use lathe_index::Project;
use serde_json::Value;

use crate::target::{cargo_scope, dotnet, go_packages, line_of, node_program, python_program, quoted};
use crate::{Framework, Plan, Target};

pub struct Runner {
    pub framework: Framework,
    pub line: String,
}

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Part of the tests' names, or a whole name as a report or a list gives it.
    pub filter: Option<&'a str>,
    pub only_lists: bool,
}

pub fn has_runner(project: &Project) -> bool {
    matches!(project.kind, "Rust" | "Go" | ".NET" | "Python") || project.test_program.is_some()
}

pub fn runners_for(target: &Target<'_>, wanted: Wanted<'_>) -> Result<Plan<Runner>, String> {
    target.plan(|project, folder| Vec::from_iter(runner(project, folder, target, wanted)))
}

fn runner(
    project: &Project,
    folder: &Path,
    target: &Target<'_>,
    Wanted { filter, only_lists }: Wanted<'_>,
) -> Option<Runner> {
    let is_by_pattern = !matches!(project.kind, "Rust" | ".NET" | "Python");
    let filter = filter.map(|filter| if is_by_pattern { pattern_for(filter) } else { filter.into() });
    let filter = filter.as_deref();
    let filtered = |option: &str| filter.map(|filter| format!("{option}{}", quoted(filter)));
    let (path, either) =
        (target.within(folder).map(|path| quoted(&path)), |list, run| Some(if only_lists { list } else { run }));
    let (framework, line) = match project.kind {
        "Rust" => {
            let is_own_target = target.path.is_file() && target.path.parent() == Some(&folder.join("tests"));
            let own_target = target.path.file_stem().filter(|_| is_own_target);
            let scope = own_target.map(|name| format!("--test={}", quoted(&name.to_string_lossy())));
            let rest = filtered("");
            let rest = line_of([only_lists.then_some("--list"), rest.as_deref()]);
            let rest = Some(format!("-- {rest}")).filter(|_| !rest.is_empty());
            (
                Framework::Cargo,
                line_of([
                    Some("cargo test --no-fail-fast"),
                    scope.as_deref().or(cargo_scope(project)),
                    rest.as_deref(),
                ]),
            )
        }
        "Go" => {
            let filter = filtered(if only_lists { "-list=" } else { "-run=" });
            let filter = filter.as_deref().or(only_lists.then_some("-list=."));
            (
                Framework::Go,
                line_of([
                    Some("go test"),
                    (!only_lists).then_some("-json"),
                    filter,
                    Some(&*go_packages(target, folder)),
                ]),
            )
        }
        ".NET" => {
            let form = either("--list-tests", "--logger 'console;verbosity=normal'");
            (Framework::Dotnet, line_of([Some(&*dotnet("test")), form, filtered("--filter ").as_deref()]))
        }
        "Python" => {
            let form = either("--collect-only --verbosity=-1", "--verbosity=0 --tb=short -rEf");
            let by_words = || line_of([filtered("-k ").as_deref(), path.as_deref()]);
            let by_id = filter.filter(|filter| filter.contains(".py::")).map(quoted);
            let chosen = Some(by_id.unwrap_or_else(by_words)).filter(|chosen| !chosen.is_empty());
            let program = python_program(project, folder, "pytest");
            (Framework::Pytest, line_of([Some(&*program), form, chosen.as_deref()]))
        }
        _ => {
            let name = project.test_program?;
            // Jest takes a path for a pattern.
            let path = if name == "jest" {
                target.within(folder).map(|path| quoted(&format!(".{}", escaped(&path[1..]))))
            } else {
                path
            };
            let (framework, form) = match name {
                "jest" => (Framework::Jest, either("--listTests", "--json")),
                _ => (Framework::Vitest, either("list", "--reporter=dot --reporter=json")),
            };
            let program =
                through_script(project, folder, name).filter(|_| !only_lists).or_else(|| node_program(folder, name))?;
            (framework, line_of([Some(&*program), form, filtered("--testNamePattern=").as_deref(), path.as_deref()]))
        }
    };
    Some(Runner { framework, line })
}

/// The project's own script has its options. Those that are added go to its last command, which must be the program.
fn through_script(project: &Project, folder: &Path, name: &str) -> Option<String> {
    let manifest: Value = serde_json::from_str(&text_or_empty(&folder.join("package.json"))).ok()?;
    let last = manifest["scripts"]["test"].as_str()?.rsplit(['&', ';', '|']).next()?;
    let is_it = last.split_whitespace().any(|word| word == name) && !last.contains("watch");
    is_it.then(|| format!("{} test{}", project.runner, if project.runner.starts_with("npm") { " --" } else { "" }))
}

/// A name as a regular expression, without the file or package that stands before it. `|` still means "or".
fn pattern_for(name: &str) -> String {
    let is_place = |(start, _): &(&str, &str)| !start.contains(' ') && start.contains(['.', '/']);
    let name =
        [": ", " > "].iter().find_map(|mark| name.split_once(mark).filter(is_place)).map_or(name, |(_, name)| name);
    escaped(&name.replace(" > ", " "))
}

fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|letter| r"\.+*?()[]{}$^".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}
