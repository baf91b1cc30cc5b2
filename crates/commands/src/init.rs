//! `init`: a first AGENTS.md, from what the workspace shows. No model is asked.

use std::fmt::Write;

use lathe_config::{text_or_empty, write_whole};
use lathe_index::{Area, Role, find_projects};
use lathe_protocol::Failure;
use lathe_runtime::Site;
use serde_json::json;

use crate::Report;
use crate::report::one_line;

const FILE: &str = "AGENTS.md";
const MOST_LANGUAGES: usize = 4;
/// Files whose presence tells a convention.
const CONVENTIONS: &[(&str, &str)] = &[
    ("CONTRIBUTING.md .github/CONTRIBUTING.md", "Read `{}` before a larger change."),
    ("CLAUDE.md .cursorrules .github/copilot-instructions.md", "`{}` has further instructions; read it."),
    ("rustfmt.toml .rustfmt.toml", "Format with `cargo fmt`, as `{}` has it."),
    (".prettierrc .prettierrc.json prettier.config.js", "Format with Prettier, as `{}` has it."),
    ("eslint.config.js eslint.config.mjs .eslintrc.json .eslintrc.cjs", "ESLint's rules are in `{}`."),
    ("biome.json .golangci.yml .golangci.yaml ruff.toml .rubocop.yml .clang-format", "Keep to the rules in `{}`."),
    (".editorconfig", "Indents and line ends follow `{}`."),
    (".pre-commit-config.yaml", "The checks in `{}` run before each commit."),
    (".github/workflows .gitlab-ci.yml .ci", "CI runs what is in `{}`; a change must pass that."),
    ("CHANGELOG.md CHANGES.md CHANGES.rst", "A change that users notice goes in `{}`."),
];

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only print the draft
    #[arg(long)]
    print: bool,
    /// Replace an AGENTS.md that is there
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

pub fn run(site: &Site, Arguments { print, force }: &Arguments) -> Result<Report, Failure> {
    let file = site.root().join(FILE);
    if file.symlink_metadata().is_ok() && !print && !force {
        return Err(Failure::error(format!(
            "there is an {FILE} already; --print shows a new draft, and --force replaces it"
        )));
    }
    let text = draft(site)?;
    if *print {
        return Ok(Report::new(text.clone(), json!({"text": text})));
    }
    write_whole(&file, &text, Some(std::os::unix::fs::PermissionsExt::from_mode(0o644)))?;
    let message = format!(
        "{FILE} is drafted. Check it, and add what the code does not say; the model reads it in every session."
    );
    Ok(Report::saying(message, json!({"file": file.to_string_lossy(), "text": text})))
}

fn draft(site: &Site) -> Result<String, Failure> {
    let root = site.root();
    let (languages, areas) = site
        .knowledge()
        .ask(&(), |knowledge| Ok((knowledge.languages(), knowledge.areas()?)))
        .map_err(Failure::error)?;
    let mut text = format!("# {}\n", one_line(&root.file_name().unwrap_or_default().to_string_lossy()));
    let readme = ["README.md", "README.rst", "README", "readme.md"]
        .map(|name| root.join(name))
        .into_iter()
        .find(|file| file.is_file() && !file.is_symlink());
    let readme = readme.map(|file| text_or_empty(&file)).unwrap_or_default();
    let is_prose = |paragraph: &&str| {
        paragraph.starts_with(char::is_alphabetic)
            && paragraph.contains(' ')
            && !paragraph.to_lowercase().contains("licen")
            && !paragraph.contains("\n==")
            && !paragraph.contains("\n--")
    };
    text.extend(
        readme
            .split("\n\n")
            .map(str::trim)
            .find(is_prose)
            .filter(|paragraph| paragraph.len() < 600)
            .map(|paragraph| format!("\n{paragraph}\n")),
    );
    let common = languages.iter().take(MOST_LANGUAGES).filter(|(_, files)| files * 20 >= languages[0].1);
    let names = Vec::from_iter(common.map(|(name, _)| *name));
    text.extend((!names.is_empty()).then(|| format!("\nWritten in {}.\n", names.join(", "))));

    let mut section = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            let _ = write!(text, "\n## {title}\n\n- {}\n", lines.join("\n- "));
        }
    };
    let commands = find_projects(root).into_iter().filter(|project| !project.commands.is_empty()).map(|project| {
        let place = if project.folder.as_os_str().is_empty() {
            String::new()
        } else {
            format!(", in `{}`", project.folder.display())
        };
        format!("{}{place}: `{}`", project.kind, project.commands.join("`, `"))
    });
    section("Build and test", commands.collect());
    section("Layout", areas.iter().map(area_line).collect());
    let convention = |(files, advice): &(&str, &str)| {
        Some(advice.replace("{}", files.split(' ').find(|file| root.join(file).exists())?))
    };
    section("Conventions", CONVENTIONS.iter().filter_map(convention).collect());
    Ok(text)
}

fn area_line(Area { folder, role, files, purpose }: &Area) -> String {
    let what = match role {
        _ if !purpose.is_empty() && *role == Role::Source => purpose,
        Role::Source => "source",
        Role::Test => "tests",
        Role::Example => "examples and benchmarks",
        Role::Docs => "documentation",
        Role::Other => "settings and data",
        Role::Vendored => "others' code; do not edit it",
    };
    format!("`{}` ({files} file{}): {what}", one_line(folder), if *files == 1 { "" } else { "s" })
}
