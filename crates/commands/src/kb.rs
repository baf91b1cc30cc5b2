//! `kb` and `search`: the knowledge base.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use lathe_index::{Changes, Hit, Place, Status, Treatment, Watcher};
use lathe_protocol::{BYTES_PER_TOKEN, Failure, estimate_tokens};
use lathe_runtime::Site;
use serde_json::{Value, json};

use crate::report::one_line;
use crate::{Report, User};

const NOTES: &str = ".lathe/knowledge";
const NOTES_README: &str = "# Project knowledge\n\nPut notes here, as Markdown, on what the code does not say: decisions, \
    conventions, traps.\nCommit them. lathe searches them with the code, and `lathe kb reset` never deletes them.\n";
const NAMED_PATHS: usize = 20;
const SNIPPET_LINES: u32 = 6;
const PACKED_FILES: usize = 20;
const PACKED_SYMBOLS: usize = 15;
/// Of a file's code in a pack: as many as still fit.
const PACKED_LINES: [u32; 4] = [60, 25, 8, 0];

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Create .lathe/knowledge, for notes that the team commits
    Init,
    /// Bring the index up to date. Every query does so too
    Sync {
        /// Read every file again
        #[arg(long)]
        full: bool,
    },
    /// Show what the index holds, what it leaves out, and what has changed since
    Status,
    /// List the files that a sync would read
    DryRun,
    /// Find the code for some words
    Search(Search),
    /// Pack the best entries and code for some words into a budget
    Context {
        #[arg(required = true, value_name = "QUERY")]
        words: Vec<String>,
        #[arg(long, alias = "tokens", value_name = "TOKENS", default_value_t = 4000, value_parser = clap::value_parser!(u64).range(50..=1_000_000))]
        budget: u64,
    },
    /// Delete the index. Notes stay
    Reset,
}

#[derive(Debug, clap::Args)]
pub struct Search {
    /// Any text. Put -- before one that begins with a dash
    #[arg(required = true, value_name = "QUERY")]
    words: Vec<String>,
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=200))]
    limit: u32,
}

/// It appears only once the work has taken long enough to be noticed, and only on a terminal.
struct Bar {
    began: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Watcher for Bar {
    fn progress(&self, done: usize, all: usize) {
        if self.began.is_some_and(|began| began.elapsed() > Duration::from_millis(100)) {
            let style = || {
                ProgressStyle::with_template("Indexing {bar:30} {pos}/{len} files")
                    .unwrap_or(ProgressStyle::default_bar())
            };
            self.bar.get_or_init(|| ProgressBar::new(all as u64).with_style(style())).set_position(done as u64);
        }
    }
}

pub fn run(site: &Site, action: Action, user: &mut dyn User) -> Result<Report, Failure> {
    let (place, bar) =
        (site.knowledge(), Bar { began: user.leaves_stderr_free().then(Instant::now), bar: OnceLock::new() });
    match action {
        Action::Init => return init(site),
        Action::Sync { full } => sync(&place, full, &bar),
        Action::Status => place.status().map(|status| describe(&place, &status)),
        Action::DryRun => {
            place.status().map(|status| Report::new(listed(&status.changes, usize::MAX), changed(&status.changes)))
        }
        Action::Search(Search { words, limit }) => {
            place.ask(&bar, |knowledge| Ok(found(&knowledge.search(&words.join(" "), limit as usize)?)))
        }
        Action::Context { words, budget } => pack(&place, &words.join(" "), budget, &bar),
        Action::Reset => place.reset(&bar).map(|was_there| {
            let message =
                if was_there { "The index is deleted. The next query builds it again." } else { "There is no index." };
            Report::saying(message, json!({"deleted": was_there}))
        }),
    }
    .map_err(Failure::error)
}

type Outcome = Result<Report, lathe_index::IndexError>;

fn init(site: &Site) -> Result<Report, Failure> {
    let folder = site.root().join(NOTES);
    let is_new = folder.symlink_metadata().is_err();
    let made = is_new.then(|| {
        std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join("README.md"), NOTES_README))
    });
    made.transpose().map_err(|error| Failure::error(format!("cannot create {}: {error}", folder.display())))?;
    let state = if is_new { "is made" } else { "is there already" };
    Ok(Report::saying(
        format!("{NOTES}/ {state}. Notes in it are searched with the code."),
        json!({"folder": folder.to_string_lossy(), "created": is_new}),
    ))
}

fn sync(place: &Place, is_full: bool, bar: &Bar) -> Outcome {
    let began = Instant::now();
    is_full.then(|| place.reset(bar)).transpose()?;
    place.ask(bar, |knowledge| {
        let (Changes { new, changed, removed }, files) = (&knowledge.changes, knowledge.searched_files());
        let (new, changed, removed, seconds) = (new.len(), changed.len(), removed.len(), began.elapsed().as_secs_f64());
        let message = format!("Up to date, with {files} files to search ({new} new, {changed} changed, {removed} removed, in {seconds:.2} s).");
        Ok(Report::saying(message, json!({"files": files, "new": new, "changed": changed, "removed": removed})))
    })
}

fn changed(Changes { new, changed, removed }: &Changes) -> Value {
    json!({"new": new, "changed": changed, "removed": removed})
}

fn some_of(label: &str, paths: &[String], most: usize) -> String {
    let named = paths.iter().take(most).map(|path| format!("  {label:13} {}\n", one_line(path)));
    named
        .chain(paths.get(most).map(|_| format!("  {label:13} and {} more (--json has all)\n", paths.len() - most)))
        .collect()
}

fn listed(changes: &Changes, most: usize) -> String {
    let lists = [("new", &changes.new), ("changed", &changes.changed), ("removed", &changes.removed)]
        .map(|(label, paths)| some_of(label, paths, most));
    if changes.is_empty() { "Every file is current.\n".into() } else { format!("Not current:\n{}", lists.concat()) }
}

fn describe(place: &Place, status: &Status) -> Report {
    let mut by_treatment = BTreeMap::<Treatment, Vec<String>>::new();
    status.files.iter().for_each(|(path, treatment)| by_treatment.entry(*treatment).or_default().push(path.clone()));
    by_treatment.values_mut().for_each(|paths| paths.sort_unstable());
    let name = |treatment: &Treatment| json!(treatment).as_str().unwrap_or_default().to_owned();
    let counts =
        Vec::from_iter(by_treatment.iter().map(|(treatment, paths)| format!("{} {}", paths.len(), name(treatment))));
    let unusual =
        || by_treatment.iter().filter(|(treatment, _)| !matches!(treatment, Treatment::Parsed | Treatment::Text));
    let mut text = match status.is_built {
        true if counts.is_empty() => "The index is empty: there are no files here that are not ignored.\n".into(),
        true => format!(
            "Files: {}. Commits: {}. Size: {:.1} MiB.\n",
            counts.join(", "),
            status.commits,
            status.bytes as f64 / 1048576.0
        ),
        false => "There is no index yet. The first query builds it, as `lathe kb sync` does.\n".into(),
    };
    text.extend(unusual().map(|(treatment, paths)| some_of(&name(treatment), paths, NAMED_PATHS / 4)));
    let json = json!({
        "built": status.is_built, "folder": place.folder.to_string_lossy(), "bytes": status.bytes, "commits": status.commits,
        "counts": Value::from_iter(by_treatment.iter().map(|(treatment, paths)| (name(treatment), paths.len()))),
        "unusual": Value::from_iter(unusual().map(|(treatment, paths)| (name(treatment), paths.clone()))), "stale": changed(&status.changes),
    });
    Report::new(text + &listed(&status.changes, NAMED_PATHS), json)
}

fn rounded(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}

fn fields(hit: &Hit, lines: u32) -> Value {
    let span = hit.span(lines.max(1));
    let snippet = Vec::from_iter(hit.lines(span.clone()).take(lines as usize).map(|(_, line)| line)).join("\n");
    json!({
        "path": hit.entry.path, "score": rounded(hit.score), "line": hit.passage.line, "snippet": snippet, "snippetLine": span.start(),
        "symbol": hit.passage.symbol.as_ref().map(|symbol| &symbol.name), "purpose": hit.entry.outline.purpose, "role": hit.entry.role,
        "signals": Value::from_iter(hit.signals().map(|(name, signal)| (name, rounded(signal)))),
    })
}

fn found(hits: &[Hit]) -> Report {
    let text = Vec::from_iter(hits.iter().map(|hit| hit.brief(SNIPPET_LINES / 2))).join("\n");
    let results = Value::from_iter(hits.iter().map(|hit| fields(hit, SNIPPET_LINES)));
    Report::new(
        if hits.is_empty() { "No file has any of those words.\n".into() } else { text },
        json!({"results": results}),
    )
}

fn pack(place: &Place, query: &str, budget: u64, bar: &Bar) -> Outcome {
    place.ask(bar, |knowledge| {
        let (mut text, mut entries, room) = (String::new(), Vec::new(), (budget * BYTES_PER_TOKEN) as usize);
        for hit in knowledge.search(query, PACKED_FILES)? {
            let (outline, tests) = (&hit.entry.outline, knowledge.tests_of(&hit.entry, 3)?);
            let mut near = Vec::from_iter(&outline.symbols);
            near.sort_by_key(|symbol| symbol.line.abs_diff(hit.passage.line));
            near.truncate(PACKED_SYMBOLS);
            near.sort_by_key(|symbol| symbol.line);
            let mut facts = String::new();
            for (label, list) in [("imports", &outline.imports[..outline.imports.len().min(PACKED_SYMBOLS)]), ("tests", &tests)] {
                facts.extend((!list.is_empty()).then(|| format!("  {label}: {}\n", list.join(", "))));
            }
            near.iter().for_each(|symbol| _ = writeln!(facts, "  {}-{}: {}", symbol.line, symbol.end_line, symbol.signature));
            // No file takes more than half of what is left, so that a wrong first guess does not fill the pack.
            let forms = PACKED_LINES.into_iter().map(|lines| (lines, format!("{}{}\n", hit.brief(lines), if lines > 8 { &facts } else { "" })));
            let Some((lines, form)) = forms.into_iter().find(|(lines, form)| form.len() <= (room - text.len()) / if *lines > 0 { 2 } else { 1 }) else { break };
            text += &form;
            let symbol = |symbol: &&lathe_index::Symbol| {
                json!({"name": symbol.name, "kind": symbol.kind, "signature": symbol.signature, "line": symbol.line, "endLine": symbol.end_line, "calls": symbol.calls})
            };
            let mut entry = fields(&hit, lines);
            if lines > 8 {
                (entry["imports"], entry["tests"], entry["symbols"]) = (json!(outline.imports), json!(tests), near.iter().map(symbol).collect());
            }
            entries.push(entry);
        }
        let json = json!({"query": query, "budget": budget, "tokens": estimate_tokens(text.len()), "entries": entries, "text": text});
        Ok(Report::new(if entries.is_empty() { "No file has any of those words.\n".into() } else { text }, json))
    })
}
