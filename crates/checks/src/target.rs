//! Which project a path belongs to, and how that project's own programs are started.

use std::path::{Path, PathBuf};

use lathe_config::find_on_path;
use lathe_index::{Project, find_projects, projects_in};

const ENDINGS: &[(&str, &str)] = &[
    ("Rust", "rs"),
    ("Go", "go"),
    (".NET", "cs fs vb csproj fsproj sln slnx"),
    ("Python", "py pyi"),
    ("TypeScript", "ts tsx mts cts js jsx mjs cjs"),
    ("JavaScript", "ts tsx mts cts js jsx mjs cjs"),
];

pub struct Plan<Check> {
    /// Where they are to run.
    pub folder: PathBuf,
    pub checks: Vec<Check>,
    /// The folders of further projects below the path.
    pub others: Vec<String>,
}

/// Both are absolute.
pub struct Target<'a> {
    pub root: &'a Path,
    /// A file or a folder in it.
    pub path: &'a Path,
}

impl<Check> Plan<Check> {
    /// To follow the results, if there are other projects.
    pub fn caveat(&self) -> Option<String> {
        let others = Some(self.others.join(", ")).filter(|others| !others.is_empty())?;
        Some(format!("\n[this may not cover the projects in {others}; name one as `path`]"))
    }
}

impl Target<'_> {
    /// Whether it is such a file, or a folder that has one.
    pub(crate) fn holds(&self, endings: &str) -> bool {
        let is_such = |entry: ignore::DirEntry| {
            entry
                .path()
                .extension()
                .is_some_and(|own| endings.split(' ').any(|ending| own.eq_ignore_ascii_case(ending)))
        };
        ignore::Walk::new(self.path).flatten().any(is_such)
    }

    /// What `make` gives for the projects in the nearest folder around the path where it gives anything, or else for
    /// those in the only such folder below it.
    pub(crate) fn plan<Check>(&self, make: impl Fn(&Project, &Path) -> Vec<Check>) -> Result<Plan<Check>, String> {
        let made_in = |folder: &Path| {
            let is_meant = |project: &Project| {
                folder.starts_with(self.path)
                    || ENDINGS.iter().any(|(kind, endings)| *kind == project.kind && self.holds(endings))
            };
            let made = Vec::from_iter(
                projects_in(folder).into_iter().filter(is_meant).flat_map(|project| make(&project, folder)),
            );
            (!made.is_empty()).then(|| (folder.to_owned(), made))
        };
        let around = self.path.ancestors().take_while(|folder| folder.starts_with(self.root)).find_map(made_in);
        let inner = find_projects(self.path).into_iter().filter(|project| project.folder != Path::new(""));
        let mut folders = Vec::from_iter(inner.map(|project| self.path.join(project.folder)));
        folders.dedup();
        let mut below = Vec::from_iter(folders.iter().filter_map(|folder| made_in(folder)));
        let chosen = around.or_else(|| (below.len() == 1).then(|| below.remove(0)));
        let others = Vec::from_iter(
            below.iter().map(|(folder, _)| folder.strip_prefix(self.root).unwrap_or(folder).display().to_string()),
        );
        if chosen.is_none() && !others.is_empty() {
            return Err(format!("There are several projects. Name one as `path`: {}.", others.join(", ")));
        }
        let (folder, checks) = chosen.unwrap_or((self.root.into(), Vec::new()));
        Ok(Plan { folder, checks, others })
    }

    /// The path from `folder`, in a form that no program takes for an option. `None` for the whole folder.
    pub(crate) fn within(&self, folder: &Path) -> Option<String> {
        let inner = self.path.strip_prefix(folder).ok().filter(|inner| !inner.as_os_str().is_empty())?;
        Some(format!("./{}", inner.to_string_lossy()))
    }
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}

pub fn line_of<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

/// `None` if it is not installed, since npx would then fetch whatever has that name.
pub fn node_program(folder: &Path, name: &str) -> Option<String> {
    let is_own = folder.ancestors().any(|above| above.join("node_modules/.bin").join(name).exists());
    is_own.then(|| format!("npx {name}")).or_else(|| find_on_path(name).map(|_| name.into()))
}

/// As a module of the project's interpreter, unless it is installed apart from that, as pipx does it.
pub fn python_program(project: &Project, folder: &Path, name: &str) -> String {
    let folder_of = |name: &str| find_on_path(name).map(|file| file.with_file_name(""));
    let lacks_manager = project.runner.strip_suffix(" run").is_some_and(|manager| folder_of(manager).is_none());
    let runner = match lacks_manager {
        true if folder.join(".venv").is_dir() => ".venv/bin/python -m",
        true => "python3 -m",
        false => &project.runner,
    };
    let stands_apart = match runner {
        "python3 -m" => folder_of(name) != folder_of("python3"),
        _ => runner.starts_with(".venv") && name != "pytest" && !folder.join(".venv/bin").join(name).exists(),
    };
    if stands_apart && folder_of(name).is_some() { name.into() } else { format!("{runner} {name}") }
}

/// With messages in English, which the readers know, and with no server left behind.
pub fn dotnet(verb: &str) -> String {
    format!("DOTNET_CLI_UI_LANGUAGE=en dotnet {verb} --disable-build-servers -tl:off")
}

pub fn cargo_scope(project: &Project) -> Option<&'static str> {
    project.covers_members.then_some("--workspace")
}

/// The packages in a folder and below it, or the package of a file.
pub fn go_packages(target: &Target<'_>, folder: &Path) -> String {
    quoted(&match target.within(folder) {
        None => "./...".into(),
        Some(inner) if target.path.is_dir() => inner + "/...",
        Some(file) => file.rsplit_once('/').map_or(".", |(package, _)| package).into(),
    })
}
