//! What kind of line this is. The rules look at words that tools share, not at any one tool's format.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::Segment;
use super::clean::clean_line;

const FAILURE_WORDS: &[&str] = &[
    "error",
    "Error",
    "ERROR",
    "ERR!",
    "fail",
    "Fail",
    "FAIL",
    "panic",
    "PANIC",
    "fatal",
    "Fatal",
    "FATAL",
    "CRITICAL",
    "Exception",
    "exception",
    "Traceback",
    "Assertion",
    "assertion",
    "not ok",
    "Segmentation fault",
    "Aborted",
    "Killed",
    "timed out",
    "denied",
    "undefined reference",
    "✕",
    "✗",
    "✖",
    "●",
];
const WORD_ENDINGS: &[&str] = &["", "s", "ed", "ure", "ures", "ing", "ked"];

const PASS_STARTS: &[&str] =
    &["ok ", "ok\t", "PASS ", "PASSED ", "--- PASS", "=== RUN", "=== PAUSE", "=== CONT", "?   \t", "✓", "✔", "√"];
const PROGRESS_STARTS: &[&str] = &[
    "Compiling ",
    "Checking ",
    "Fresh ",
    "Downloading ",
    "Downloaded ",
    "Collecting ",
    "Using cached ",
    "Unpacking ",
    "Requirement already satisfied",
    "Progress (",
    "[INFO] Download",
    "[INFO] Running ",
    "[INFO] Tests run: ",
];
const PASS_ENDS: &[&str] = &["... ok", "... OK", "... ignored", " PASSED", " PASS"];

static FAILURES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(FAILURE_WORDS).expect("the words are few")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Failure,
    Warning,
    Routine,
    Plain,
}

pub struct Line<'a> {
    pub number: u64,
    pub text: Cow<'a, str>,
    pub kind: Kind,
    /// How many earlier lines differ from this one only in their numbers.
    pub alike_before: u32,
}

pub fn split(segment: &Segment) -> impl Iterator<Item = Line<'_>> {
    segment.bytes.split_inclusive(|byte| *byte == b'\n').zip(segment.first_line..).map(|(bytes, number)| {
        let text = clean_line(bytes.strip_suffix(b"\n").unwrap_or(bytes));
        Line { number, text, kind: Kind::Plain, alike_before: 0 }
    })
}

pub fn classify(lines: &mut [Line<'_>]) {
    let mut shapes = HashMap::<u64, u32>::new();
    for line in lines {
        line.kind = kind(&line.text);
        let count = shapes.entry(shape(&line.text)).or_default();
        line.alike_before = *count;
        *count += 1;
    }
}

/// A quick search for places that may be failures.
pub fn find_failure_word(bytes: &[u8]) -> Option<usize> {
    FAILURES.find(bytes).map(|found| found.start())
}

/// The shape of a line, if it reports a failure.
pub fn failure_shape(bytes: &[u8]) -> Option<u64> {
    let text = clean_line(bytes.trim_ascii_end());
    (kind(&text) == Kind::Failure).then(|| shape(&text))
}

fn kind(text: &str) -> Kind {
    let text = text.trim();
    // A passing test often has `error` in its name, so its verdict comes first.
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let passed = starts_with_any(PASS_STARTS)
        || PASS_ENDS.iter().any(|end| text.ends_with(end))
        || (text.ends_with("%]") && text.contains(" PASSED "));
    if passed {
        Kind::Routine
    } else if FAILURES.find_iter(text).any(|found| reports_failure(text, found.range())) {
        Kind::Failure
    } else if text.contains("arning") || text.contains("WARN") {
        Kind::Warning
    } else if starts_with_any(PROGRESS_STARTS) || is_progress(text) {
        Kind::Routine
    } else {
        Kind::Plain
    }
}

/// Not inside a name such as `parse_error.rs`, and not in a count such as `0 failed`.
fn reports_failure(text: &str, word: std::ops::Range<usize>) -> bool {
    let (before, found, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    let (ending, rest) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
    let ends_type_name = matches!(found, "Error" | "Exception");
    let joined_before =
        before.ends_with(|c: char| c.is_alphanumeric() || "_/-.".contains(c)) && !before.ends_with("..");
    let joined_after =
        rest.starts_with(['_', '/', '-']) || rest.strip_prefix('.').is_some_and(|r| r.starts_with(char::is_alphabetic));
    let is_zero = before == "0 "
        || before.ends_with(" 0 ")
        || [": 0", "=0"].iter().any(|zero| {
            rest.strip_prefix(zero).is_some_and(|after| after.is_empty() || after.starts_with([',', ' ', ')']))
        });
    !found.is_ascii()
        || (WORD_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
            && (ends_type_name || !joined_before)
            && !joined_after
            && !is_zero)
}

/// A bar, or a row of dots for passing tests.
fn is_progress(text: &str) -> bool {
    let marks = || text.rsplit_once('[').and_then(|(before, _)| before.split_whitespace().next_back());
    if text.ends_with("%]") {
        return marks().is_some_and(|marks| marks.bytes().all(|mark| b".sx".contains(&mark)));
    }
    (text.contains('%') && ["██", "━━", "==>", "###"].iter().any(|bar| text.contains(bar)))
        || (text.len() > 20 && text.bytes().all(|byte| byte == b'.'))
}

/// A hash that ignores numbers, decimal or hexadecimal, and the width of blanks.
fn shape(text: &str) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    runs.filter(|run| !run.iter().any(u8::is_ascii_digit))
        .flatten()
        .filter(|byte| **byte != b' ')
        .fold(0xcbf2_9ce4_8422_2325, mix)
}
