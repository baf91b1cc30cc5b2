//! What a model is given of a command's output.
//!
//! Short output goes through whole, and so does output of up to 30 KiB that is not mostly noise. Otherwise runs of
//! noise are folded, and if that is not enough, lines are kept by their worth: the ends, then failures with the
//! lines around them, then warnings, then the rest from the ends inwards. Every gap says which lines it stands for.

mod clean;
mod line;
mod select;

use std::fmt::Write;

pub use clean::{clean_line, plain_text};
use line::{Kind, Line};
pub use line::{failure_shape, find_failure_word};

const SHORT_BYTES: usize = 4 * 1024;
const WHOLE_BYTES: usize = 30 * 1024;
/// What is kept of output that cannot go through whole.
const CUT_BYTES: usize = 24 * 1024;
/// The lines around a failure that belong to it.
pub const LINES_BEFORE: usize = 4;
pub const LINES_AFTER: usize = 16;

/// Consecutive output. The last line of one segment and the first of the next can be parts of one long line.
pub struct Segment {
    pub first_line: u64,
    pub bytes: Vec<u8>,
}

pub struct Digest {
    pub text: String,
    pub shortened: bool,
}

pub fn digest(segments: &[&Segment]) -> Digest {
    let mut lines: Vec<_> = segments.iter().flat_map(|segment| line::split(segment)).collect();
    let total = size(lines.iter());
    if total <= SHORT_BYTES {
        return render(&lines, &vec![true; lines.len()], usize::MAX);
    }
    line::classify(&mut lines);
    let mut keep = select::without_noise(&lines, total > WHOLE_BYTES);
    let kept = size(lines.iter().zip(&keep).filter(|(_, keep)| **keep).map(|(line, _)| line));
    if total <= WHOLE_BYTES && kept * 3 > total * 2 {
        keep.fill(true);
    }
    if kept <= WHOLE_BYTES {
        return render(&lines, &keep, usize::MAX);
    }
    let line_limit = select::line_limit(&lines, CUT_BYTES);
    render(&lines, &select::by_worth(&lines, &keep, CUT_BYTES, line_limit), line_limit)
}

fn size<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> usize {
    lines.map(|line| line.text.len() + 1).sum()
}

fn render(lines: &[Line<'_>], keep: &[bool], line_limit: usize) -> Digest {
    let mut digest = Digest { text: String::new(), shortened: false };
    let (mut next_number, mut gap_start) = (1, 0);
    for (at, line) in lines.iter().enumerate().filter(|(at, _)| keep[*at]) {
        if line.number > next_number {
            let (first, last) = (next_number, line.number - 1);
            let what = describe_gap(&lines[gap_start..at], gap_start.checked_sub(1).map(|before| &lines[before]));
            let _ = writeln!(digest.text, "[… {} {what} ({first}-{last}) …]", last - first + 1);
            digest.shortened = true;
        }
        digest.shortened |= line.text.len() > line_limit;
        push_clipped(&mut digest.text, &line.text, line_limit);
        (next_number, gap_start) = (line.number + 1, at + 1);
    }
    digest.text.truncate(digest.text.trim_end_matches('\n').len());
    digest
}

fn describe_gap(gap: &[Line<'_>], before: Option<&Line<'_>>) -> String {
    let failures = gap.iter().filter(|line| line.kind == Kind::Failure).count();
    match gap {
        [] => "lines left out".into(),
        _ if before.is_some_and(|before| gap.iter().all(|line| line.text == before.text)) => {
            "repeats of that line".into()
        }
        _ if gap.iter().all(|line| line.kind == Kind::Routine) => "lines of passes or progress".into(),
        _ if failures > 0 => format!("lines left out, {failures} or more with errors"),
        _ => "lines left out".into(),
    }
}

/// Keeps both ends of a long line, and the part with a failure if that is in neither.
fn push_clipped(out: &mut String, text: &str, limit: usize) {
    if text.len() > limit {
        let (head_end, tail_start) =
            (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 4));
        let middle = &text[head_end..tail_start];
        out.push_str(&text[..head_end]);
        if let Some(hit) = find_failure_word(middle.as_bytes()) {
            let around =
                middle.floor_char_boundary(hit.saturating_sub(limit / 8))..middle.floor_char_boundary(hit + limit / 8);
            out.extend([" […] ", &middle[around]]);
        }
        let _ = write!(out, " [… a line of {} bytes or more, cut …] {}", text.len(), &text[tail_start..]);
    } else {
        out.push_str(text);
    }
    out.push('\n');
}

#[cfg(test)]
mod tests;
