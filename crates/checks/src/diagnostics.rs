//! Errors and warnings, in the two forms that compilers print: `file:line:column: …` and `file(line,column): …`.

use std::path::{Path, PathBuf};

use regex::Regex;

const MOST_KEPT: usize = 5000;
const LONGEST_MESSAGE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Absolute.
    pub path: PathBuf,
    /// Counted from 1. 0 if it names none.
    pub line: u32,
    pub column: u32,
    pub message: String,
}

impl Diagnostic {
    /// On one line, up to a limit.
    pub(crate) fn add_words(&mut self, more: &str) {
        for word in more.split_whitespace() {
            if self.message.len() + word.len() < LONGEST_MESSAGE {
                self.message.extend([if self.message.is_empty() { "" } else { " " }, word]);
            }
        }
    }
}

pub struct DiagnosticsReader {
    folder: PathBuf,
    form: Regex,
    /// An indented line would belong to the last one.
    is_open: bool,
    pub found: Vec<Diagnostic>,
    /// There were more than are kept.
    pub is_cut: bool,
}

impl DiagnosticsReader {
    /// `folder` is where the command runs.
    pub fn new(folder: &Path) -> Self {
        let form = concat!(
            r"^(?:vet: )?(?<path>[^ \t].*?\.[[:word:]]+)",
            r"(?::(?<line>[0-9]+)(?::(?<column>[0-9]+))?|\((?<line2>[0-9]+),(?<column2>[0-9]+)[0-9,]*\)| ?(?<whole>)): ",
            r"(?:(?<severity>error|warning|note)\b:? ?)?(?<message>.*?)(?: \[[^\[\]]+proj(?:::[^\[\]]*)?\])?$",
        );
        let form = Regex::new(form).expect("the pattern is valid");
        Self { folder: folder.into(), form, is_open: false, found: Vec::new(), is_cut: false }
    }

    pub fn read(&mut self, text: &str) {
        let parts =
            self.form.captures(text).filter(|parts| parts.name("whole").is_none() || parts.name("severity").is_some());
        let severity = parts.as_ref().and_then(|parts| parts.name("severity")).map(|severity| severity.as_str());
        let is_full = self.found.len() == MOST_KEPT;
        match (&parts, self.found.last_mut().filter(|_| self.is_open)) {
            (Some(parts), Some(last)) if severity == Some("note") => last.add_words(&parts["message"]),
            (Some(_), None) if severity == Some("note") => {}
            // MSBuild indents its own lines, which name a project and have an arrow or a count.
            (None, Some(last)) if text.starts_with([' ', '\t']) && !is_progress(text) => last.add_words(text),
            (None, _) => self.is_open = false,
            (Some(_), _) if is_full => (self.is_cut, self.is_open) = (true, false),
            (Some(parts), _) => {
                let number = |names: [&str; 2]| {
                    names.iter().find_map(|name| parts.name(name)?.as_str().parse().ok()).unwrap_or(0)
                };
                // Cargo's paths start at the top of its workspace.
                let mut places = self.folder.ancestors().map(|folder| folder.join(&parts["path"]));
                let path = places.find(|path| path.exists()).unwrap_or_else(|| self.folder.join(&parts["path"]));
                let mut diagnostic = Diagnostic {
                    severity: if severity == Some("warning") { Severity::Warning } else { Severity::Error },
                    path: path.components().collect(),
                    line: number(["line", "line2"]),
                    column: number(["column", "column2"]),
                    message: String::new(),
                };
                diagnostic.add_words(&parts["message"]);
                self.found.push(diagnostic);
                self.is_open = true;
            }
        }
    }
}

/// What cargo and MSBuild say of their own work, also indented.
fn is_progress(line: &str) -> bool {
    let line = line.trim();
    ["Checking ", "Compiling ", "Finished ", "Blocking ", "Restored "].iter().any(|start| line.starts_with(start))
        || [".dll", " Warning(s)", " Error(s)"].iter().any(|end| line.ends_with(end))
}
