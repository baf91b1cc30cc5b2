//! AGENTS.md files: the user's, those from the repository's root down to the workspace, and a subfolder's once work
//! reaches it. A folder without one can have a CLAUDE.md, whose `@path` imports are followed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lathe_policy::{Policy, is_env_file};
use lathe_protocol::Brief;

const NAMES: &[&str] = &["AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD"];
const CLAUDE_NAMES: &[&str] = &["CLAUDE.md", "claude.md", "Claude.md", "CLAUDE.MD", ".claude/CLAUDE.md"];
/// For one file with its imports. The model is told to read on past this.
const MAX_BYTES: usize = 64 * 1024;
const MAX_IMPORT_DEPTH: usize = 5;

/// A brief's topic is this and the file's path.
pub const TOPIC: &str = "instructions in";

pub struct Instructions {
    roots: Vec<PathBuf>,
    repository: Option<PathBuf>,
    home: Option<PathBuf>,
    state_folder: PathBuf,
}

impl Instructions {
    pub fn new(policy: &Policy, state_folder: &Path) -> Self {
        let repository = lathe_config::repository_top(&policy.roots[0]).map(Path::to_owned);
        Self { roots: policy.roots.clone(), repository, home: policy.home.clone(), state_folder: state_folder.into() }
    }

    pub fn is_in_repository(&self) -> bool {
        self.repository.is_some()
    }

    fn top(&self) -> &Path {
        self.repository.as_ref().unwrap_or(&self.roots[0])
    }

    pub fn standing(&self) -> Vec<Brief> {
        let anywhere = Path::new("/");
        let own = self
            .load(&self.state_folder, anywhere)
            .or_else(|| self.load(&self.home.as_ref()?.join(".claude"), anywhere));
        let folders: BTreeSet<_> =
            self.roots[0].ancestors().take_while(|folder| folder.starts_with(self.top())).collect();
        let project = folders.into_iter().filter_map(|folder| self.for_folder(folder, self.top()));
        own.map(|(_, text)| Brief::new("user instructions", format!("# The user's standing instructions\n{text}")))
            .into_iter()
            .chain(project)
            .collect()
    }

    /// Outer folders first, so that the nearest has the last word.
    pub fn reached(&self, paths: &[PathBuf]) -> Vec<Brief> {
        let mut folders = BTreeSet::new();
        for path in paths {
            let Some(root) = self.roots.iter().find(|root| path.starts_with(root)) else { continue };
            let inside = path.ancestors().take_while(|folder| folder.starts_with(root) && *folder != self.roots[0]);
            // A dependency's instructions are for its own authors.
            let own =
                inside.filter(|folder| !folder.iter().skip(root.iter().count()).any(|part| part == "node_modules"));
            folders.extend(own.map(|folder| (folder, if *root == self.roots[0] { self.top() } else { root })));
        }
        folders
            .into_iter()
            .filter(|(folder, _)| folder.is_dir())
            .filter_map(|(folder, top)| self.for_folder(folder, top))
            .collect()
    }

    fn for_folder(&self, folder: &Path, top: &Path) -> Option<Brief> {
        let (file, text) = self.load(folder, top)?;
        let text = format!("# Project instructions from {}, for all work in its folder\n{text}", file.display());
        Some(Brief::new(format!("{TOPIC} {}", folder.display()), text))
    }

    /// A cloned repository must not be able to have other files sent to a provider, so links and imports are followed
    /// only inside `top`.
    fn load(&self, folder: &Path, top: &Path) -> Option<(PathBuf, String)> {
        let first = |names: &[&str]| names.iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let (file, import_depth) =
            first(NAMES).map(|file| (file, 0)).or_else(|| Some((first(CLAUDE_NAMES)?, MAX_IMPORT_DEPTH)))?;
        let mut reader = Reader { top, home: self.home.as_deref(), seen: Vec::new(), text: String::new() };
        reader.add(&file, import_depth);
        (!reader.text.trim().is_empty()).then_some((file, reader.text))
    }
}

struct Reader<'a> {
    top: &'a Path,
    home: Option<&'a Path>,
    seen: Vec<PathBuf>,
    text: String,
}

impl Reader<'_> {
    fn add(&mut self, file: &Path, import_depth: usize) {
        let real =
            file.canonicalize().ok().filter(|real| real.starts_with(self.top) && real.is_file() && !is_env_file(real));
        let Some(real) = real.filter(|real| !self.seen.contains(real)) else { return };
        let room = MAX_BYTES.saturating_sub(self.text.len());
        let mut bytes = Vec::new();
        let problem = File::open(&real).and_then(|opened| opened.take(room as u64 + 1).read_to_end(&mut bytes)).err();
        let content = lathe_config::decode_text(&bytes).replace("\r\n", "\n");
        if !self.seen.is_empty() {
            self.text += &format!("\n\n## Imported from {}\n", real.display());
        }
        self.seen.push(real.clone());
        self.text += content.trim();
        if let Some(error) = problem {
            self.text += &format!("[It cannot be read: {error}. Tell the user.]");
        } else if bytes.len() > room {
            self.text += &format!("\n[Cut for length. Read the rest of {} with read_file.]", real.display());
        }
        for import in imports(&content).filter(|_| import_depth > 0) {
            let path = match (import.strip_prefix("~/"), self.home) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => real.with_file_name(import),
            };
            self.add(&path, import_depth - 1);
        }
    }
}

/// The `@path` words outside code.
fn imports(markdown: &str) -> impl Iterator<Item = &str> {
    let prose = markdown.split("```").step_by(2).flat_map(str::lines).flat_map(|line| line.split('`').step_by(2));
    let words = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    words.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')'])).filter(|path| !path.is_empty())
}
