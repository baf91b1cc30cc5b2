//! `history search`. It reads the journal itself: an index would slow every step, and outlive what is deleted.

use std::ops::ControlFlow;
use std::path::Path;

use lathe_protocol::Failure;
use lathe_store::{Session, Store};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::entries::of_record;
use super::{fields, table};
use crate::Report;

const BYTES_AROUND: usize = 60;

struct Term {
    /// As it stands in a record's JSON, which spares reading most records.
    stored: Regex,
    plain: Regex,
}

pub fn run(store: &Store, folder: Option<&Path>, words: &[String], limit: u32) -> Result<Report, Failure> {
    let literal = |text: &str| {
        RegexBuilder::new(&regex::escape(text))
            .case_insensitive(true)
            .build()
            .map_err(|_| Failure::usage("that is too long to search for"))
    };
    let term = |word: &str| {
        // Arguments are JSON inside JSON, so only a part without escapes is sure to stand there as it is.
        let part =
            word.split(|letter: char| letter.is_control() || "\"\\".contains(letter)).max_by_key(|part| part.len());
        Ok(Term { stored: literal(part.unwrap_or_default())?, plain: literal(word)? })
    };
    let terms = words
        .iter()
        .map(|word| word.trim())
        .filter(|word| !word.is_empty())
        .map(term)
        .collect::<Result<Vec<_>, Failure>>()?;
    if terms.is_empty() {
        return Err(Failure::usage("give words to search for"));
    }
    let (mut text, mut rows) = (String::new(), Vec::new());
    for session in store.sessions(folder, u32::MAX).map_err(Failure::error)? {
        let Some(excerpts) = excerpts(store, &session, &terms)? else { continue };
        text += &table([&session], folder);
        text.extend(excerpts.iter().map(|excerpt| format!("    {excerpt}\n")));
        rows.push(fields(&session));
        rows.last_mut().into_iter().for_each(|row| row["excerpts"] = json!(excerpts));
        if rows.len() == limit as usize {
            text += "There may be older ones; --limit N finds more.\n";
            break;
        }
    }
    if rows.is_empty() {
        text = format!(
            "No session has all of that.{}\n",
            if folder.is_some() { " --all searches every folder's." } else { "" }
        );
    }
    Ok(Report::new(text, json!({"sessions": Value::from(rows)})))
}

/// Where each term first stands. `None` unless all do.
fn excerpts(store: &Store, session: &Session, terms: &[Term]) -> Result<Option<Vec<String>>, Failure> {
    let mut missing: Vec<_> = terms.iter().filter(|term| !term.plain.is_match(session.title.as_bytes())).collect();
    let mut excerpts = Vec::new();
    let read = store.records(session, 0, |stored| {
        let is_said = stored.is("message") || stored.is("abridged");
        let record = (is_said && missing.iter().any(|term| term.stored.is_match(stored.body)))
            .then(|| stored.record())
            .flatten();
        for text in record.into_iter().flat_map(of_record).filter_map(|entry| entry.text()) {
            missing.retain(|term| {
                let Some(hit) = term.plain.find(text.as_bytes()) else { return true };
                let around = text.floor_char_boundary(hit.start().saturating_sub(BYTES_AROUND))
                    ..text.ceil_char_boundary(hit.end() + BYTES_AROUND);
                excerpts.push(Vec::from_iter(text[around].split_whitespace()).join(" "));
                false
            });
        }
        if missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    excerpts.dedup();
    read.map(|()| missing.is_empty().then_some(excerpts)).map_err(Failure::error)
}
