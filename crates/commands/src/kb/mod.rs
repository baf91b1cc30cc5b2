//! `kb` and `search`: the knowledge base.

mod bar;
mod results;
mod status;
mod summarize;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use lathe_index::{Changes, Hit, IndexError, Knowledge, Meaning, NOTES, Place};
use lathe_protocol::Failure;
use lathe_runtime::Site;
use serde_json::json;

use crate::{Report, User};
use bar::Bar;

const NOTES_README: &str = "# Project knowledge\n\nPut notes here, as Markdown, on what the code does not say: decisions, \
    conventions, traps.\nCommit them. lathe searches them with the code, and `lathe kb reset` never deletes them.\n";
const NAMED_PATHS: usize = 20;
const PACKED_FILES: usize = 20;

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Create .lathe/knowledge, for notes that the team commits
    Init,
    /// Bring the index up to date, as every query does, and wait for the embeddings
    Sync(Sync),
    /// Make the missing embeddings, at the lowest priority
    #[command(hide = true)]
    Embed,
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
    /// Delete the index and the model's summaries. Notes stay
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

#[derive(Debug, clap::Args)]
pub struct Sync {
    /// Read every file again
    #[arg(long)]
    full: bool,
    /// Have the model summarize each file of source, into .lathe/knowledge. The cost is shown first
    #[arg(long)]
    summarize: bool,
    /// The model that summarizes, as provider/id
    #[arg(short, long, requires = "summarize")]
    model: Option<String>,
    /// Stop summarizing at this many dollars
    #[arg(long, value_name = "USD", requires = "summarize", value_parser = crate::amounts::dollars)]
    max_cost: Option<f64>,
}

type Show<'a> = &'a dyn Fn(&Knowledge, Vec<Hit>) -> Result<Report, IndexError>;

pub fn run(site: &Site, action: Action, user: &mut dyn User) -> Result<Report, Failure> {
    let (place, bar) = (site.knowledge(), Bar::new(user.ends_with_the_command()));
    let search = |query: &str, limit, show: Show<'_>| {
        let (mut report, meaning) =
            place.search(&bar, query, limit, |knowledge, hits, meaning| Ok((show(knowledge, hits)?, meaning)))?;
        if place.wants_embedding(&meaning) {
            embed_in_background(site, &place, user.ends_with_the_command());
        }
        report.json["meaning"] = status::meaning_fields(&place, &meaning);
        report.text.extend((meaning != Meaning::Ready).then(|| format!("{meaning}\n")));
        Ok(report)
    };
    match action {
        Action::Init => return init(site),
        Action::Sync(arguments) => return sync(site, &place, &arguments, &bar, user),
        Action::Embed => {
            place.embed_gently();
            Ok(Report::written())
        }
        Action::Status => place.status().map(|status| status::describe(&place, &status)),
        Action::DryRun => place
            .status()
            .map(|status| Report::new(status::listed(&status.changes, usize::MAX), status::changed(&status.changes))),
        Action::Search(Search { words, limit }) => {
            search(&words.join(" "), limit as usize, &|_, hits| Ok(results::found(&hits)))
        }
        Action::Context { words, budget } => {
            let query = words.join(" ");
            search(&query, PACKED_FILES, &|knowledge, hits| results::pack(knowledge, hits, &query, budget))
        }
        Action::Reset => {
            let summaries = place.summary_count();
            if summaries > 0
                && user.is_present()
                && !user.confirm(&format!("This also deletes {summaries} summaries in {NOTES}.\n"))
            {
                return Err(Failure::error(
                    "nothing was deleted; `lathe kb sync --full` rebuilds the index and keeps them",
                ));
            }
            reset(&place, &bar)
        }
    }
    .map_err(Failure::error)
}

/// If it cannot start, the next search tries again.
fn embed_in_background(site: &Site, place: &Place, needs_own_process: bool) {
    if !needs_own_process {
        let place = place.clone();
        std::thread::spawn(move || place.embed_gently());
    } else if let Ok(program) = std::env::current_exe() {
        let mut command = Command::new(program);
        command.args(["kb", "embed", "--workspace"]).arg(site.root()).env("LATHE_HOME", &site.home.folder);
        if site.home.settings_file.exists() {
            command.arg("--config").arg(&site.home.settings_file);
        }
        let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
    }
}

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

fn sync(site: &Site, place: &Place, arguments: &Sync, bar: &Bar, user: &mut dyn User) -> Result<Report, Failure> {
    let began = Instant::now();
    arguments.full.then(|| place.forget_files(bar)).transpose().map_err(Failure::error)?;
    let counts = |knowledge: &Knowledge| {
        let Changes { new, changed, removed } = &knowledge.changes;
        Ok([knowledge.searched_files(), new.len(), changed.len(), removed.len()])
    };
    let ([files, new, changed, removed], seconds) =
        (place.ask(bar, counts).map_err(Failure::error)?, began.elapsed().as_secs_f64());
    let summarized = arguments.summarize.then(|| summarize::run(site, place, arguments, bar, user));
    let summarized = summarized.transpose()?.unwrap_or_default();
    let meaning = place.embed(bar).map_err(Failure::error)?;
    let text = format!(
        "Up to date, with {files} files to search ({new} new, {changed} changed, {removed} removed, in {seconds:.2} s).\n{}{meaning}\n",
        summarized.text
    );
    let json = json!({
        "files": files, "new": new, "changed": changed, "removed": removed,
        "meaning": status::meaning_fields(place, &meaning), "summaries": summarized.json,
    });
    Ok(Report { text, json, exit: summarized.exit.unwrap_or(lathe_protocol::Exit::Ok) })
}

fn reset(place: &Place, bar: &Bar) -> Result<Report, IndexError> {
    let (was_there, summaries) = (place.reset(bar)?, place.delete_summaries(|_| true)?);
    let index = if was_there { "The index is deleted. The next query builds it again." } else { "There is no index." };
    let message = if summaries > 0 { format!("{index} Summaries deleted: {summaries}.") } else { index.into() };
    Ok(Report::saying(message, json!({"deleted": was_there, "summaries": summaries})))
}
