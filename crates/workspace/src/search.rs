//! Searching files by content and name, on ripgrep's engine. The answer is bounded, sorted and the same every time.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::Workspace;

const SHOWN_LINES: usize = 200;
const SHOWN_BYTES: usize = 24 * 1024;
/// So that one file cannot fill the answer of a search through many.
const LINES_OF_ONE_FILE: usize = 40;
const LINE_BYTES: usize = 240;
const LONGEST_LINE_BYTES: usize = 64 << 20;

pub struct Query {
    /// Without one, the files are only listed.
    pub pattern: Option<String>,
    pub glob: Option<String>,
    /// A resolved file or folder.
    pub path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("{0}: no such file or folder")]
    Missing(String),
    #[error("{0}; `glob` takes patterns such as `*.rs` or `src/**/*.{{ts,tsx}}`")]
    Glob(#[from] globset::Error),
    #[error("`pattern` must be a regex that matches within one line: {0}")]
    Pattern(#[from] grep_regex::Error),
}

/// The first files in order of their paths, and counts of all.
#[derive(Default)]
struct Hits {
    shown: BTreeMap<PathBuf, FileHits>,
    shown_lines: usize,
    files: usize,
    matches: usize,
    unreadable: usize,
    private: usize,
}

#[derive(Default)]
struct FileHits {
    lines: Vec<String>,
    count: usize,
}

impl Workspace {
    /// Ends early, with what it has, once `cancelled` says so. Of what is `private`, nothing is opened.
    pub fn search(
        &self,
        query: &Query,
        private: &(dyn Fn(&Path) -> bool + Sync),
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<String, SearchError> {
        let is_folder = query.path.metadata().map_err(|_| SearchError::Missing(self.name(&query.path)))?.is_dir();
        let glob = query.glob.as_deref().map(Glob::new).transpose()?;
        let (matcher, mut answer) = match query.pattern.as_deref().map(|pattern| (pattern, matcher(pattern, false))) {
            None => (None, String::new()),
            Some((_, Ok(regex))) => (Some(regex), String::new()),
            Some((pattern, Err(error))) => {
                (Some(matcher(pattern, true).or(Err(error))?), "[Not a valid regex, so taken as plain text.]\n".into())
            }
        };
        let lines_each = if is_folder { LINES_OF_ONE_FILE } else { SHOWN_LINES };
        let hits = Mutex::new(Hits::default());
        let mut walk = WalkBuilder::new(&query.path);
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        walk.build_parallel().run(|| {
            let (hits, glob, matcher, mut searcher) = (&hits, &glob, matcher.clone(), searcher());
            Box::new(move |entry| {
                let is_opened =
                    |entry: &&DirEntry| matcher.is_some() || entry.file_type().is_some_and(|kind| kind.is_dir());
                if entry.as_ref().ok().filter(is_opened).is_some_and(|entry| entry.depth() > 0 && private(entry.path()))
                {
                    hits.lock().unwrap_or_else(PoisonError::into_inner).private += 1;
                    return WalkState::Skip;
                }
                let found = match &entry {
                    Ok(entry)
                        if !entry
                            .file_type()
                            .is_some_and(|kind| kind.is_file() || (kind.is_symlink() && matcher.is_none())) =>
                    {
                        None
                    }
                    Ok(entry)
                        if glob.as_ref().is_some_and(|glob| !glob.matches(entry.path(), [&query.path, &self.root])) =>
                    {
                        None
                    }
                    Ok(entry) => Some(search_file(&mut searcher, matcher.as_ref(), entry.path(), lines_each)),
                    Err(error) => error.is_io().then_some(None),
                };
                match (found, entry) {
                    (None | Some(Some(FileHits { count: 0, .. })), _) => {}
                    (Some(Some(file)), Ok(entry)) => {
                        hits.lock().unwrap_or_else(PoisonError::into_inner).add(entry.into_path(), file)
                    }
                    _ => hits.lock().unwrap_or_else(PoisonError::into_inner).unreadable += 1,
                }
                if cancelled() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        self.render(&mut answer, &hits.into_inner().unwrap_or_else(PoisonError::into_inner), matcher.is_some());
        Ok(answer)
    }

    fn render(&self, out: &mut String, hits: &Hits, has_pattern: bool) {
        let mut files = 0;
        for (path, file) in &hits.shown {
            if out.len() > SHOWN_BYTES {
                break;
            }
            files += 1;
            let _ = writeln!(out, "{}", self.name(path));
            let lines = file
                .lines
                .iter()
                .take_while(|line| out.len() <= SHOWN_BYTES && writeln!(out, "{line}").is_ok())
                .count();
            if has_pattern && lines < file.count {
                let _ = writeln!(out, "[{} more in this file]", file.count - lines);
            }
        }
        if hits.files == 0 {
            *out += "No matches. Ignored and binary files are not searched, unless `path` names an ignored folder.\n";
        } else if files < hits.files {
            let matches =
                if has_pattern { format!(", with {} matching lines in all", hits.matches) } else { String::new() };
            let _ = writeln!(out, "[Cut: the first {files} of {} files{matches}. Narrow the search.]", hits.files);
        }
        if hits.private > 0 {
            let _ = writeln!(out, "[{} files or folders that may hold secrets were left out.]", hits.private);
        }
        if hits.unreadable > 0 {
            let _ = writeln!(out, "[{} files or folders could not be read.]", hits.unreadable);
        }
    }
}

impl Hits {
    fn add(&mut self, path: PathBuf, file: FileHits) {
        let weight = |file: &FileHits| file.lines.len().max(1);
        self.files += 1;
        self.matches += file.count;
        self.shown_lines += weight(&file);
        self.shown.insert(path, file);
        while let Some(last) =
            self.shown.last_entry().filter(|last| self.shown_lines - weight(last.get()) >= SHOWN_LINES)
        {
            self.shown_lines -= weight(&last.remove());
        }
    }
}

fn matcher(pattern: &str, literal: bool) -> Result<RegexMatcher, grep_regex::Error> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .fixed_strings(literal)
        .build(pattern)
}

fn searcher() -> Searcher {
    SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE_BYTES)).build()
}

/// `None` if the file cannot be read.
fn search_file(searcher: &mut Searcher, matcher: Option<&RegexMatcher>, path: &Path, most: usize) -> Option<FileHits> {
    let Some(matcher) = matcher else { return Some(FileHits { lines: Vec::new(), count: 1 }) };
    let mut hits = FileHits::default();
    let sink = sinks::Bytes(|number, line| {
        hits.count += 1;
        if hits.lines.len() < most {
            let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
            hits.lines.push(format!("{number}:{}", window(line.trim_ascii_end(), at)));
        }
        Ok(true)
    });
    searcher.search_path(matcher, path, sink).ok().map(|()| hits)
}

/// The part of a long line around its match.
fn window(line: &[u8], at: usize) -> String {
    let start = at.saturating_sub(LINE_BYTES / 3).min(line.len().saturating_sub(LINE_BYTES));
    let end = (start + LINE_BYTES).min(line.len());
    let text = String::from_utf8_lossy(&line[start..end]);
    if end - start == line.len() { text.into() } else { format!("…{}… [line cut]", text.trim_matches('\u{fffd}')) }
}

struct Glob {
    matcher: GlobMatcher,
    excludes: bool,
}

impl Glob {
    /// As in ignore files, a glob without a slash matches at any depth.
    fn new(written: &str) -> Result<Self, globset::Error> {
        let glob = written.strip_prefix('!').unwrap_or(written);
        let glob = if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") };
        let matcher = GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher();
        Ok(Self { matcher, excludes: written.starts_with('!') })
    }

    /// Models write globs from the searched folder, from the workspace, or from the root.
    fn matches(&self, path: &Path, bases: [&PathBuf; 2]) -> bool {
        let relative = bases.into_iter().filter_map(|base| path.strip_prefix(base).ok());
        relative.chain([path]).any(|path| self.matcher.is_match(path)) != self.excludes
    }
}
