//! Which lines to keep.

use std::ops::Range;

use super::line::{Kind, Line};
use super::{LINES_AFTER, LINES_BEFORE};

const FIRST_LINES: usize = 5;
const LAST_LINES: usize = 10;
/// A shorter run costs less than the line that says it is gone, or is structure rather than noise.
const ROUTINE_RUN: usize = 3;
const REPEAT_RUN: usize = 8;
/// How many lines of one shape count as news.
const EXAMPLES: u32 = 3;
/// How many failures of one shape are listed, as the names of failing tests are.
const LISTED_FAILURES: u32 = 100;
const FULLY_SHOWN_FAILURES: usize = 8;
const GAP_BYTES: usize = 48;

/// Drops runs of passes, progress and repeats. In `too_long` output, any lines that differ only in their numbers
/// count as repeats. In other output they may be code or data that the model asked to see, so only sentences do.
pub fn without_noise(lines: &[Line<'_>], too_long: bool) -> Vec<bool> {
    let mut protected = vec![false; lines.len()];
    for at in ends(lines).chain(notable(lines, Kind::Failure).flat_map(|at| surroundings(lines, at))) {
        protected[at] = true;
    }
    let is_noise = |at: usize| {
        let line = &lines[at];
        let is_repeat = match line.kind {
            Kind::Routine => true,
            _ if at > 0 && line.text == lines[at - 1].text => true,
            Kind::Failure => too_long && line.alike_before >= LISTED_FAILURES,
            Kind::Warning | Kind::Plain => line.alike_before >= EXAMPLES && (too_long || is_sentence(&line.text)),
        };
        is_repeat && !protected[at]
    };
    let mut keep: Vec<_> = (0..lines.len()).map(|at| !is_noise(at)).collect();
    let mut start = 0;
    for run in keep.chunk_by_mut(|a, b| a == b) {
        let routine = lines[start..][..run.len()].iter().filter(|line| line.kind == Kind::Routine).count();
        if run.len() < REPEAT_RUN && routine < ROUTINE_RUN {
            run.fill(true);
        }
        start += run.len();
    }
    keep
}

/// Such as `Processing item 7 of 300`, and not a line of code, of a diff, of a table or of a search.
fn is_sentence(text: &str) -> bool {
    let words = text.split(' ').filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let starts_with_place =
        text.split_once(':').is_some_and(|(file, _)| file.contains(['/', '.']) && !file.contains(' '));
    words.count() >= 3
        && !starts_with_place
        && !text.starts_with([' ', '+', '-', '#', '/', '*'])
        && !text.contains(['{', '(', ';', '=', '|', '\t', '"'])
}

/// A few very long lines share the budget. Among many, each gets enough to be understood.
pub fn line_limit(lines: &[Line<'_>], budget: usize) -> usize {
    const LEAST: usize = 600;
    let long_lines = lines.iter().filter(|line| line.text.len() > LEAST).count();
    (budget / 2 / long_lines.max(1)).max(LEAST)
}

/// Takes lines from `candidates` in order of worth until they fill `budget`.
pub fn by_worth(lines: &[Line<'_>], candidates: &[bool], budget: usize, line_limit: usize) -> Vec<bool> {
    let mut keep = vec![false; lines.len()];
    let mut spent = 0;
    // Each step stops once the total reaches its share, in eighths, which leaves room for the steps after it.
    let mut take = |share: usize, wanted: &mut dyn Iterator<Item = usize>| {
        for at in wanted.filter(|at| candidates[*at]) {
            if spent >= budget / 8 * share {
                break;
            }
            if !std::mem::replace(&mut keep[at], true) {
                let neighbours = [at.wrapping_sub(1), at + 1].iter().filter(|at| keep.get(**at) == Some(&true)).count();
                spent += lines[at].text.len().min(line_limit) + 1 + GAP_BYTES;
                spent -= (neighbours * GAP_BYTES).min(spent);
            }
        }
    };
    let inwards = || (0..lines.len().div_ceil(2)).flat_map(|depth| [lines.len() - 1 - depth, depth]);
    let of_kind = |kind| (0..lines.len()).filter(move |at| lines[*at].kind == kind);
    let around = |at| surroundings(lines, at);
    take(8, &mut ends(lines));
    take(2, &mut inwards().take(60));
    take(4, &mut notable(lines, Kind::Failure).take(FULLY_SHOWN_FAILURES).flat_map(around));
    // From both ends, since a run's last failures are often the summary of all.
    take(7, &mut inwards().filter(|at| lines[*at].kind == Kind::Failure && lines[*at].alike_before < EXAMPLES));
    take(7, &mut of_kind(Kind::Failure));
    take(7, &mut notable(lines, Kind::Failure).flat_map(around));
    take(8, &mut notable(lines, Kind::Warning).flat_map(|at| at..(at + 2).min(lines.len())));
    take(8, &mut inwards());
    keep
}

fn ends(lines: &[Line<'_>]) -> impl Iterator<Item = usize> {
    (0..FIRST_LINES.min(lines.len())).chain(lines.len().saturating_sub(LAST_LINES)..lines.len())
}

/// The lines of a kind that are not yet more of the same.
fn notable(lines: &[Line<'_>], kind: Kind) -> impl Iterator<Item = usize> {
    (0..lines.len()).filter(move |at| lines[*at].kind == kind && lines[*at].alike_before < EXAMPLES)
}

/// A failure with the lines that explain it, which end where passes or progress go on.
fn surroundings(lines: &[Line<'_>], at: usize) -> Range<usize> {
    let explains = |line: &&Line<'_>| line.kind != Kind::Routine;
    let before = lines[..at].iter().rev().take(LINES_BEFORE).take_while(explains).count();
    let after = lines[at + 1..].iter().take(LINES_AFTER).take_while(explains).count();
    at - before..at + 1 + after
}
