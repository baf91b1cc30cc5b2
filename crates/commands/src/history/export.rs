//! `history export`: a whole session as Markdown or JSON, written as it is read.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use lathe_protocol::Failure;
use lathe_store::{Session, Store};
use serde_json::json;

use super::entries::{self, Entry};
use super::fields;
use crate::{Report, User};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A session's id, or its start [default: this folder's latest]
    pub id: Option<String>,
    /// [default: markdown, or json with --json or for a .json file]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this new file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// Answers false once nobody reads.
type Out<'a> = &'a mut dyn FnMut(&str) -> Result<bool, Failure>;

pub fn run(
    store: &Store,
    session: &Session,
    Arguments { format, output, .. }: &Arguments,
    user: &mut dyn User,
) -> Result<Report, Failure> {
    let output = output.as_ref().filter(|file| file.as_os_str() != "-");
    let implies_json =
        output.map_or(user.wants_json(), |file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")));
    let write = |out: Out<'_>| match format.map_or(implies_json, |format| format == Format::Json) {
        true => json(store, session, 0, |_| true, out),
        false => markdown(store, session, out),
    };
    let Some(path) = output else { return write(&mut |text| user.write(text)).map(|()| Report::written()) };
    let failed = |error| {
        Failure::error(format!("cannot write {}: {error}; name a new file in a folder that exists", path.display()))
    };
    let mut file = BufWriter::new(File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed)?);
    let written = write(&mut |text| file.write_all(text.as_bytes()).map(|()| true).map_err(failed))
        .and_then(|()| file.flush().map_err(failed));
    written.inspect_err(|_| drop(std::fs::remove_file(path)))?;
    Ok(Report::saying(
        format!("Session {:.8} is in {}.", session.id, path.display()),
        json!({"file": path.to_string_lossy()}),
    ))
}

/// The entries from record `first` on, while they are wanted.
pub fn json(
    store: &Store,
    session: &Session,
    first: u64,
    mut is_wanted: impl FnMut(&Entry) -> bool,
    out: Out<'_>,
) -> Result<(), Failure> {
    out(&format!("{{\"session\":{},\"entries\":[", fields(session)))?;
    let mut comma = "";
    entries::read(store, session, first, |entry| {
        Ok(is_wanted(&entry) && out(&format!("{}{}", std::mem::replace(&mut comma, ","), json!(entry)))?)
    })?;
    out("]}\n").map(drop)
}

fn markdown(store: &Store, session: &Session, out: Out<'_>) -> Result<(), Failure> {
    let fork =
        session.parent.as_ref().map(|(id, turn)| format!(", forked from `{id}` at turn {turn}")).unwrap_or_default();
    out(&format!("# {}\n\nSession `{}`{fork}.\n", inert(&session.title), session.id))?;
    entries::read(store, session, 0, |entry| {
        out(&match entry {
            Entry::Turn { turn, model, resumes, at, .. } => {
                format!(
                    "\n## Turn {turn}{}\n\n{}, {at:.19}Z\n",
                    if resumes { ", resumed" } else { "" },
                    inert(&model.unwrap_or_default())
                )
            }
            Entry::Prompt { text } => format!("\n**You**\n\n{}", fenced(&text)),
            Entry::Reply { text } => format!("\n**lathe**\n\n{}", quoted(&text)),
            Entry::Reasoning { text } => format!("\n*Reasoning*\n\n{}", quoted(&text)),
            Entry::Call { name, arguments, .. } => {
                format!("\n**Call**\n\n{}", fenced(&format!("{name} {arguments:#}")))
            }
            Entry::Decision(decided) if !decided.allowed => format!("\n**Refused**\n\n{}", fenced(&decided.reason)),
            Entry::Result { is_error, output, .. } => {
                format!("\n**{}**\n\n{}", if is_error { "Error" } else { "Result" }, fenced(&output))
            }
            Entry::Checkpoint { document } => format!("\n**Compacted**\n\n{}", fenced(&document)),
            Entry::FailedCall { error, .. } => format!("\n**A model call failed**\n\n{}", fenced(&error)),
            Entry::End { status, files_changed } if files_changed.is_empty() => {
                format!("\nEnded as {}.\n", json!(status))
            }
            Entry::End { status, files_changed } => {
                format!("\nEnded as {}, and changed:\n\n{}", json!(status), fenced(&files_changed.join("\n")))
            }
            Entry::Damaged => "\nA damaged record stood here.\n".into(),
            Entry::Decision(_) | Entry::Plan { .. } | Entry::Masked => String::new(),
        })
    })
}

/// No run of backticks in the text can close it.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}

/// A reply keeps its Markdown, unless it has something that a viewer would load or run.
fn quoted(text: &str) -> String {
    let has_tag = text
        .split('<')
        .skip(1)
        .any(|after| after.starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)));
    if has_tag || text.contains("![") {
        fenced(text)
    } else {
        text.trim().lines().map(|line| format!("> {line}\n")).collect()
    }
}

fn inert(line: &str) -> String {
    line.chars().flat_map(|letter| "\\`<[".contains(letter).then_some('\\').into_iter().chain([letter])).collect()
}
