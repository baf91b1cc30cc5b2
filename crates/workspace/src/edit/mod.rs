//! Replacing text in a file's bytes.
//!
//! The model sees a file without its BOM and carriage returns, and with U+FFFD for bytes that are not UTF-8. Its
//! edits are matched against that view, and written back so that every line which it left alone keeps its bytes.

mod closest;
mod indent;
mod locate;
mod splice;

use std::ops::Range;

use bstr::ByteSlice;

use locate::Found;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub old: String,
    pub new: String,
    pub all: bool,
}

/// One change of a patch. Its texts are whole lines, each with its newline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// Lines to find first, such as the start of the function.
    pub anchors: Vec<String>,
    pub old: String,
    pub new: String,
    pub at_end: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("`old` is empty; give the text to replace, or use write_file for a whole file")]
    Empty,
    #[error("`old` and `new` give the same text")]
    Same,
    #[error(
        "the text matches {count} times, at lines {lines}; add nearby lines to pick one, or set `all` in edit_file"
    )]
    Ambiguous { count: usize, lines: String },
    #[error("the text was not found.{0}")]
    Missing(String),
    #[error("the text matches only with its lines indented differently from each other. The file has:\n{0}")]
    Indentation(String),
    #[error("the new text has U+FFFD, which stands for bytes that are not UTF-8; edit around those characters")]
    Undecodable,
}

/// What an edit did, for the model to check.
#[derive(Debug, PartialEq)]
pub struct Applied {
    pub line: usize,
    pub count: usize,
    /// For a near match, the lines as they are now.
    pub near: Option<String>,
}

pub fn apply_edit(content: &mut Vec<u8>, edit: &Edit) -> Result<Applied, EditError> {
    if edit.old.is_empty() {
        return Err(EditError::Empty);
    }
    if edit.old == edit.new {
        return Err(EditError::Same);
    }
    let start = if content.starts_with(BOM) { BOM.len() } else { 0 };
    let old = edit.old.strip_prefix('\u{feff}').unwrap_or(&edit.old);
    let new = edit.new.strip_prefix('\u{feff}').unwrap_or(&edit.new);
    let mut found = locate::find(content, start, old);
    if edit.all {
        found.drop_overlaps();
    }
    if found.matches.len() > 1 && !(edit.all && found.exact) {
        return Err(ambiguous(content, &found.matches));
    }
    replace(content, &found, old, new).map(|(applied, _)| applied)
}

/// Hunks come in the order of the file. `cursor` is where the one before ended, and moves to the end of this one.
pub fn apply_hunk(content: &mut Vec<u8>, hunk: &Hunk, cursor: &mut usize) -> Result<Applied, EditError> {
    // Every line of a hunk has a newline, so a last line without one borrows it.
    let borrowed =
        if content.is_empty() || content.ends_with(b"\n") { &b""[..] } else { line_end_near(content, content.len()) };
    content.extend(borrowed);
    let is_placed = *cursor > 0 || !hunk.anchors.is_empty();
    let mut from = (*cursor).max(if content.starts_with(BOM) { BOM.len() } else { 0 });
    let mut after_anchor = None;
    for anchor in &hunk.anchors {
        let hit = locate::find(content, from, anchor.trim()).matches.first().map(|hit| hit.start);
        let hit = hit.ok_or_else(|| missing(content, anchor))?;
        from = locate::line_start(content, hit).max(from);
        after_anchor = content[hit..].find_byte(b'\n').map(|newline| hit + newline + 1);
    }
    let found = if hunk.old.is_empty() {
        let at = after_anchor.filter(|_| !hunk.at_end).unwrap_or(content.len());
        Found { matches: std::iter::once(at..at).collect(), exact: true }
    } else {
        let mut found = locate::find_lines(content, from, &hunk.old);
        if hunk.at_end {
            found.matches.drain(..found.matches.len().saturating_sub(1));
        } else if found.matches.len() > 1 && !is_placed {
            return Err(ambiguous(content, &found.matches));
        }
        found.matches.truncate(1);
        found
    };
    let (applied, end) = replace(content, &found, &hunk.old, &hunk.new)?;
    if !borrowed.is_empty() {
        content.truncate(splice::split_line_end(content).0.len());
    }
    *cursor = end.min(content.len());
    Ok(applied)
}

/// Also returns where the last replacement ends.
fn replace(content: &mut Vec<u8>, found: &Found, old: &str, new: &str) -> Result<(Applied, usize), EditError> {
    let first = found.matches.first().ok_or_else(|| missing(content, old))?.start;
    let mut result = Vec::with_capacity(content.len() + new.len());
    let mut copied = 0;
    let splice = splice::Splice::new(old, new);
    for span in &found.matches {
        result.extend(&content[copied..span.start]);
        splice.write(&mut result, content, span.clone(), found.exact)?;
        copied = span.end;
    }
    let end = result.len();
    result.extend(&content[copied..]);
    *content = result;
    let near = (!found.exact).then(|| closest::numbered(content, first..end));
    Ok((Applied { line: line_number(content, first), count: found.matches.len(), near }, end))
}

fn missing(content: &[u8], old: &str) -> EditError {
    EditError::Missing(match closest::closest(content, old) {
        Some(lines) => format!(" The closest lines are:\n{lines}"),
        None => " Nothing like it is in the file; read the file again.".into(),
    })
}

fn ambiguous(content: &[u8], matches: &[Range<usize>]) -> EditError {
    let lines: Vec<_> = matches.iter().take(10).map(|found| line_number(content, found.start).to_string()).collect();
    EditError::Ambiguous { count: matches.len(), lines: lines.join(", ") }
}

fn line_number(content: &[u8], at: usize) -> usize {
    memchr::memchr_iter(b'\n', &content[..at]).count() + 1
}

/// The end of the line that holds `at`, or of the line before if that has none.
pub fn line_end_near(content: &[u8], at: usize) -> &'static [u8] {
    let newline = content[at..].find_byte(b'\n').map(|found| at + found).or_else(|| content[..at].rfind_byte(b'\n'));
    if newline.is_some_and(|newline| content[..newline].ends_with(b"\r")) { b"\r\n" } else { b"\n" }
}

#[cfg(test)]
mod tests;
