//! Finding the projects in a workspace, with a look that costs the same however large the workspace is.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use crate::ecosystems::{Folder, recognise};

const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 100;
const MAX_ENTRIES_OF_A_FOLDER: usize = 1000;
const MAX_PROJECTS: usize = 20;
/// A folder of packages shows itself early. After this many children that are none, the rest are taken for source.
const PATIENCE: usize = 5;

const NOT_PROJECTS: &[&str] = &[
    "node_modules",
    "target",
    "vendor",
    "third_party",
    "dist",
    "build",
    "out",
    "bin",
    "obj",
    "venv",
    "__pycache__",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "examples",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    /// Relative to the workspace.
    pub folder: PathBuf,
    pub kind: &'static str,
    /// To be run in that folder.
    pub commands: Vec<String>,
    /// What those begin with.
    pub runner: String,
    /// They also build the projects of its kind below it.
    pub covers_members: bool,
    /// Of a JavaScript project: jest or vitest.
    pub test_program: Option<&'static str>,
}

/// Those of this very folder.
pub fn projects_in(folder: &Path) -> Vec<Project> {
    recognise(&Folder { path: folder, files: &list(folder).0 })
}

/// Outermost first. The members of a workspace that builds them all are not listed.
pub fn find_projects(root: &Path) -> Vec<Project> {
    let mut projects = Vec::new();
    // Each entry holds one folder's children, their depth, and the kinds of project that already cover them.
    let mut queue = VecDeque::from([(vec![root.to_owned()], 0, Vec::new())]);
    let mut visited = 0;
    while let Some((siblings, depth, covered)) = queue.pop_front() {
        let mut misses = 0;
        for path in siblings {
            if visited == MAX_FOLDERS || projects.len() >= MAX_PROJECTS {
                return projects;
            }
            if depth > 1 && misses == PATIENCE {
                break;
            }
            visited += 1;
            let (files, children) = list(&path);
            let found = recognise(&Folder { path: &path, files: &files });
            let new: Vec<_> = found.into_iter().filter(|found| !covered.contains(&found.kind)).collect();
            misses = if new.is_empty() { misses + 1 } else { 0 };
            let mut covered = covered.clone();
            covered.extend(new.iter().filter(|found| found.covers_members).map(|found| found.kind));
            // Below the top, a project's subfolders are its source.
            if depth < MAX_DEPTH && (depth == 0 || new.is_empty()) {
                queue.push_back((children, depth + 1, covered));
            }
            let folder = path.strip_prefix(root).unwrap_or(&path);
            projects.extend(new.into_iter().map(|found| Project { folder: folder.into(), ..found }));
        }
    }
    projects
}

fn list(folder: &Path) -> (Vec<String>, Vec<PathBuf>) {
    let (mut files, mut children) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES_OF_A_FOLDER) {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.push(name);
        } else if !name.starts_with('.') && !NOT_PROJECTS.contains(&&*name) {
            children.push(entry.path());
        }
    }
    files.sort();
    children.sort();
    (files, children)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_monorepo_lists_each_project_once_with_its_own_commands() {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in [
            ("Cargo.toml", "[workspace]\n"),
            ("Makefile", "all:\n\ttrue\ntest: all\n\ttrue\n"),
            ("crates/a/Cargo.toml", "[package]\n"),
            ("services/api/go.mod", ""),
            ("services/ml/pyproject.toml", "[tool.ruff]\n"),
            ("services/ml/uv.lock", ""),
            ("web/package.json", "\u{feff}{\"scripts\": {\"test\": \"vitest\", \"dev\": \"vite\"}}\r\n"),
            ("web/pnpm-lock.yaml", ""),
            ("node_modules/x/package.json", "{}"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let line = |project: Project| format!("{}: {}", project.folder.display(), project.commands.join("; "));
        assert_eq!(
            find_projects(root.path()).into_iter().map(line).collect::<Vec<_>>(),
            [
                ": cargo build --workspace; cargo test --workspace",
                ": make; make test",
                "web: pnpm run test",
                "services/api: go build ./...; go test ./...",
                "services/ml: uv run pytest; uv run ruff check",
            ]
        );
    }
}
