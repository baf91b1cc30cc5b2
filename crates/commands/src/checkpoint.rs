//! `checkpoint`: what each compaction kept.

use std::fs;

use lathe_protocol::Failure;
use lathe_runtime::{Site, find_session};
use lathe_store::{checkpoints, session_folder};
use serde_json::json;

use crate::report::{columns, local_time};
use crate::{Report, history};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A session's or a run's id, or its start [default: this folder's latest that has a checkpoint]
    id: Option<String>,
    /// Delete the documents but for the latest N of each session. The sessions do not need them
    #[arg(long, value_name = "N")]
    prune: Option<usize>,
}

pub fn run(site: &Site, Arguments { id, prune }: &Arguments) -> Result<Report, Failure> {
    let store = history::open(site)?;
    let sessions = match id {
        Some(id) => vec![find_session(&store, site.root(), Some(id))?],
        None => store.sessions(Some(site.root()), u32::MAX).map_err(Failure::error)?,
    };
    let mut documents =
        sessions.iter().map(|session| (session, checkpoints::list(&session_folder(&site.home.folder, &session.id))));
    if let Some(keep) = prune {
        let old: Vec<_> = documents.flat_map(|(_, files)| files.into_iter().rev().skip(*keep)).collect();
        for (_, file) in &old {
            fs::remove_file(file)
                .map_err(|error| Failure::error(format!("cannot delete {}: {error}", file.display())))?;
        }
        return Ok(Report::saying(
            format!("Checkpoint documents deleted: {}.", old.len()),
            json!({"deleted": old.len()}),
        ));
    }
    let Some((session, files)) = documents.find(|(_, files)| !files.is_empty()) else {
        return Ok(Report::saying(
            "There is no checkpoint document. Each compaction writes one, and `lathe history export` also has those that were pruned.",
            json!({"checkpoints": []}),
        ));
    };
    let written_at = |file: &std::path::Path| {
        file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.try_into().ok()).unwrap_or_default()
    };
    let list = columns(files.iter().map(|(_, file)| [local_time(written_at(file)), file.display().to_string()]));
    let latest = files.last().map(|(_, file)| lathe_config::text_or_empty(file)).unwrap_or_default();
    let rows = files
        .iter()
        .map(|(_, file)| json!({"file": file.to_string_lossy(), "at": jiff::Timestamp::to_string(&written_at(file))}));
    let text = format!("Session {:.8}: {}\n{list}\nThe latest:\n\n{latest}", session.id, session.title);
    Ok(Report::new(text, json!({"sessionId": session.id, "checkpoints": Vec::from_iter(rows), "latest": latest})))
}
