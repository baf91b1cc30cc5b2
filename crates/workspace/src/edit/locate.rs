//! Finding an edit's text: exactly, but for line ends; or else nearly, but for blanks and the style of quotes.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::BOM;
use super::indent::indent_of;
use super::splice::split_line_end;

pub struct Found {
    /// Spans of the file's own bytes, in order. They can overlap.
    pub matches: Vec<Range<usize>>,
    pub exact: bool,
}

impl Found {
    pub fn drop_overlaps(&mut self) {
        self.matches.dedup_by(|later, kept| later.start < kept.end);
    }
}

/// Searches `content` from `from` on.
pub fn find(content: &[u8], from: usize, old: &str) -> Found {
    find_where(content, from, old, |_| true)
}

/// Like [`find`], for text that begins at the start of a line.
pub fn find_lines(content: &[u8], from: usize, old: &str) -> Found {
    find_where(content, from, old, |span| line_start(content, span.start) == span.start)
}

pub fn line_start(content: &[u8], at: usize) -> usize {
    let first_line = if content[..at].starts_with(BOM) { BOM.len() } else { 0 };
    content[..at].rfind_byte(b'\n').map_or(first_line, |newline| newline + 1)
}

fn find_where(content: &[u8], from: usize, old: &str, accept: impl Fn(&Range<usize>) -> bool) -> Found {
    let (text, old) = (&content[from..], old.replace("\r\n", "\n"));
    let accepted = |spans: Vec<Range<usize>>| -> Vec<_> {
        spans.into_iter().map(|span| from + span.start..from + span.end).filter(&accept).collect()
    };
    match accepted(exact(text, old.as_bytes())) {
        matches if matches.is_empty() => Found { matches: accepted(near(text, old.as_bytes())), exact: false },
        matches => Found { matches, exact: true },
    }
}

/// Overlapping ones too: `aa` is in `aaa` twice, and choosing one would be a guess.
fn occurrences(text: &[u8], wanted: &[u8]) -> Vec<usize> {
    let finder = Finder::new(wanted);
    let next = |from: usize| finder.find(text.get(from..)?).map(|at| from + at);
    std::iter::successors(next(0), |at| next(at + 1)).collect()
}

fn exact(text: &[u8], old: &[u8]) -> Vec<Range<usize>> {
    // Where each CRLF's newline stands once the carriage returns are gone.
    let returns: Vec<_> = text.find_iter("\r\n").enumerate().map(|(removed, at)| at - removed).collect();
    let in_file = |at: usize| at + returns.partition_point(|newline| *newline < at);
    let starts =
        if returns.is_empty() { occurrences(text, old) } else { occurrences(&text.replace("\r\n", "\n"), old) };
    starts.into_iter().map(|start| in_file(start)..in_file(start + old.len())).collect()
}

fn near(text: &[u8], old: &[u8]) -> Vec<Range<usize>> {
    let wanted = fold(old).0;
    if wanted.trim().is_empty() {
        return Vec::new();
    }
    let (folded, origins) = fold(text);
    let last_line = old.rsplit_str("\n").next().unwrap_or_default();
    let (is_indented, ends_in_blank) = (!indent_of(old).is_empty(), last_line.ends_with(b" "));
    let span = |start: usize| {
        let end = start + wanted.len();
        let starts_line = start == 0 || folded[start - 1] == b'\n';
        let ends_line = folded.get(end).is_none_or(|next| *next == b'\n');
        // `  x = 1` is not a near match for the end of `max = 1`.
        if (is_indented && !starts_line && wanted[0] != b'\n')
            || (ends_in_blank && !ends_line && !last_line.trim().is_empty())
        {
            return None;
        }
        let (first, last) = (origins[start] as usize, origins[end - 1] as usize);
        let from = match wanted[0] {
            b'\n' if text[..first].ends_with(b"\r") => first - 1,
            _ if starts_line => text[..first].rfind_byte(b'\n').map_or(0, |newline| newline + 1),
            _ => first,
        };
        let to = last + bstr::decode_utf8(&text[last..]).1;
        // Indentation at the end of the text is that of the line which follows.
        Some(
            from..if last_line.trim().is_empty() && !last_line.is_empty() {
                to + indent_of(&text[to..]).len()
            } else {
                to
            },
        )
    };
    occurrences(&folded, &wanted).into_iter().filter_map(span).collect()
}

/// The text without blanks at the ends of its lines and with look-alikes made equal, and for each of its bytes the
/// place of the character that it came from.
fn fold(text: &[u8]) -> (Vec<u8>, Vec<u32>) {
    let (mut folded, mut origins) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len()));
    let mut line_start = 0;
    for line in text.lines_with_terminator() {
        let indent = indent_of(line).len();
        let words = split_line_end(&line[indent..]).0.trim_end_with(|c| c == ' ' || c == '\t');
        for (at, _, character) in words.char_indices() {
            let plain = match character {
                '\'' | '‘' | '’' | '‚' | '“' | '”' | '„' => '"',
                '‐'..='―' | '−' => '-',
                '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => ' ',
                other => other,
            };
            folded.extend(plain.encode_utf8(&mut [0; 4]).bytes());
            origins.resize(folded.len(), (line_start + indent + at) as u32);
        }
        line_start += line.len();
        if line.ends_with(b"\n") {
            folded.push(b'\n');
            origins.push(line_start as u32 - 1);
        }
    }
    (folded, origins)
}
