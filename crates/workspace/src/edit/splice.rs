//! Writing an edit's new text in the manner of the lines that it replaces.

use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, DiffTag};

use super::indent::Reindent;
use super::locate::line_start;
use super::{EditError, closest, line_end_near};

/// Past this the diff gets coarser, and more unchanged lines are written from the model's copy.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub struct Splice<'a> {
    old: &'a str,
    new: &'a str,
    old_lines: Vec<&'a [u8]>,
    new_lines: Vec<&'a [u8]>,
    differences: Vec<DiffOp>,
}

impl<'a> Splice<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let contents =
            |text: &'a str| lines(text.as_bytes()).into_iter().map(|(content, _)| content).collect::<Vec<_>>();
        let (old_lines, new_lines) = (contents(old), contents(new));
        let deadline = Some(Instant::now() + DIFF_TIME);
        let differences = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline);
        Self { old, new, old_lines, new_lines, differences }
    }

    /// Adds to `out` what takes the place of `span`, which has as many lines as the old text.
    pub fn write(&self, out: &mut Vec<u8>, content: &[u8], span: Range<usize>, exact: bool) -> Result<(), EditError> {
        let found = &content[span.clone()];
        // An edit that spells out carriage returns means its line ends as written.
        let is_literal = found == self.old.as_bytes() && (self.old.contains('\r') || self.new.contains('\r'));
        if is_literal || (self.new_lines.len() == 1 && exact) {
            out.extend(self.new.as_bytes());
            return Ok(());
        }
        let found_lines = lines(found);
        let reindent = match exact {
            true => Reindent::default(),
            false => {
                let pairs = self.old_lines.iter().zip(&found_lines).map(|(old, (found, _))| (*old, *found));
                Reindent::learn(pairs.skip(usize::from(line_start(content, span.start) != span.start)))
                    .ok_or_else(|| EditError::Indentation(closest::numbered(content, span.clone())))?
            }
        };
        let last_line_end = line_end_near(content, span.end - usize::from(found.ends_with(b"\n")));
        for (tag, old_range, new_range) in self.differences.iter().map(DiffOp::as_tag_tuple) {
            let replaced = &found_lines[old_range.clone()];
            let mut undecodable = replaced.iter().flat_map(|(line, _)| replacement_characters(line));
            for (nth, at) in new_range.enumerate() {
                let counterpart = found_lines.get(old_range.start + nth.min(replaced.len().saturating_sub(1)));
                let mid_line = at == 0 && line_start(content, span.start) != span.start;
                match (tag, counterpart) {
                    (DiffTag::Equal, Some((line, _))) => out.extend(*line),
                    _ if exact => out.extend(self.new_lines[at]),
                    _ => {
                        let line =
                            if mid_line { self.new_lines[at].to_vec() } else { reindent.apply(self.new_lines[at]) };
                        write_restoring(out, &line, &mut undecodable, found.is_utf8())?;
                    }
                }
                if at + 1 < self.new_lines.len() {
                    out.extend(counterpart.map(|(_, end)| *end).filter(|end| !end.is_empty()).unwrap_or(last_line_end));
                }
            }
        }
        Ok(())
    }
}

/// The bytes behind each U+FFFD that the model saw in a line.
fn replacement_characters(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.char_indices().filter(|(_, _, character)| *character == '\u{fffd}').map(|(start, end, _)| &line[start..end])
}

/// Writes a line, with the file's own bytes for each U+FFFD that the model copied.
fn write_restoring<'a>(
    out: &mut Vec<u8>,
    line: &[u8],
    originals: &mut impl Iterator<Item = &'a [u8]>,
    file_is_utf8: bool,
) -> Result<(), EditError> {
    if file_is_utf8 {
        out.extend(line);
        return Ok(());
    }
    for (nth, piece) in line.split_str("\u{fffd}").enumerate() {
        if nth > 0 {
            out.extend(originals.next().ok_or(EditError::Undecodable)?);
        }
        out.extend(piece);
    }
    Ok(())
}

/// Each line's content and its end. The last has no end, and is empty if the text ends with a newline.
fn lines(text: &[u8]) -> Vec<(&[u8], &[u8])> {
    let closing = (text.is_empty() || text.ends_with(b"\n")).then_some(&b""[..]);
    text.lines_with_terminator().chain(closing).map(split_line_end).collect()
}

pub fn split_line_end(line: &[u8]) -> (&[u8], &[u8]) {
    let content = line.strip_suffix(b"\n").map(|content| content.strip_suffix(b"\r").unwrap_or(content));
    line.split_at(content.unwrap_or(line).len())
}
