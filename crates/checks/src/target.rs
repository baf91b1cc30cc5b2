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

/// Both are absolute.
pub struct Target<'a> {
    pub root: &'a Path,
    /// A file or a folder in it.
    pub path: &'a Path,
}

impl Target<'_> {
    pub(crate) fn has_ending(&self, endings: &str) -> bool {
        self.path.extension().is_some_and(|own| endings.split(' ').any(|ending| own.eq_ignore_ascii_case(ending)))
    }

    /// What `make` gives for the projects in the nearest folder around the path where it gives anything, or else for
    /// those in the only such folder below it. With that folder.
    pub(crate) fn nearest<T>(&self, make: impl Fn(&Project, &Path) -> Vec<T>) -> Result<(PathBuf, Vec<T>), String> {
        let is_meant = |project: &Project| {
            self.path.is_dir()
                || ENDINGS.iter().any(|(kind, endings)| *kind == project.kind && self.has_ending(endings))
        };
        let made_in = |folder: &Path| {
            let made = Vec::from_iter(
                projects_in(folder).into_iter().filter(is_meant).flat_map(|project| make(&project, folder)),
            );
            (!made.is_empty()).then(|| (folder.to_owned(), made))
        };
        if let Some(found) = self.path.ancestors().take_while(|folder| folder.starts_with(self.root)).find_map(made_in)
        {
            return Ok(found);
        }
        let mut folders =
            Vec::from_iter(find_projects(self.path).into_iter().map(|project| self.path.join(project.folder)));
        folders.dedup();
        let mut below = Vec::from_iter(folders.iter().filter_map(|folder| made_in(folder)));
        if below.len() > 1 {
            let names =
                below.iter().map(|(folder, _)| folder.strip_prefix(self.root).unwrap_or(folder).to_string_lossy());
            return Err(format!(
                "There are several projects. Name one as `path`: {}.",
                Vec::from_iter(names).join(", ")
            ));
        }
        Ok(below.pop().unwrap_or((self.root.into(), Vec::new())))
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
pub fn python_program(project: &Project, name: &str) -> String {
    let folder_of = |name| find_on_path(name).map(|file| file.with_file_name(""));
    let stands_apart =
        project.runner.starts_with("python3") && folder_of(name).is_some_and(|own| Some(own) != folder_of("python3"));
    if stands_apart { name.into() } else { format!("{} {name}", project.runner) }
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
