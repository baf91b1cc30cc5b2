//! Showing the model real lines, so that its next try is right.

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;

use super::BOM;
use super::locate::line_start;

const SHOWN_LINES: usize = 30;
const SHOWN_LINE_BYTES: usize = 300;
/// Below this share of common trigrams, lines have nothing to do with each other.
const LEAST_LIKENESS: f64 = 0.25;

/// The lines that hold `span`, numbered as a read numbers them.
pub fn numbered(content: &[u8], span: Range<usize>) -> String {
    let start = line_start(content, span.start);
    let count = content[start..span.end].lines().count().clamp(1, SHOWN_LINES);
    let shown = content[start..].lines().take(count).zip(super::line_number(content, start)..).map(|(line, number)| {
        let more = if line.len() > SHOWN_LINE_BYTES { " […]" } else { "" };
        format!("{number}\t{}{more}", line[..line.len().min(SHOWN_LINE_BYTES)].to_str_lossy())
    });
    shown.collect::<Vec<_>>().join("\n")
}

/// The run of lines that shares most with `wanted`. Takes time in proportion to the file.
pub fn closest(content: &[u8], wanted: &str) -> Option<String> {
    let trigrams = |line| <[u8]>::trim_ascii(line).windows(3);
    let known: HashSet<_> = wanted.as_bytes().lines().flat_map(trigrams).collect();
    let wanted_size: usize = wanted.as_bytes().lines().map(|line| trigrams(line).count()).sum();
    // Running totals at the start of each line: bytes, trigrams in common, all trigrams.
    let mut totals = vec![(if content.starts_with(BOM) { BOM.len() } else { 0 }, 0, 0)];
    for line in content[totals[0].0..].lines_with_terminator() {
        let (bytes, common, all) = totals[totals.len() - 1];
        let shared = trigrams(line).filter(|trigram| known.contains(trigram)).count();
        totals.push((bytes + line.len(), common + shared, all + trigrams(line).count()));
    }
    let height = wanted.lines().count().clamp(1, (totals.len() - 1).max(1));
    let likeness = |run: &[(usize, usize, usize)]| {
        let (common, all) = (run[height].1 - run[0].1, run[height].2 - run[0].2);
        2.0 * common.min(wanted_size) as f64 / (all + wanted_size).max(1) as f64
    };
    let best = totals.windows(height + 1).rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) >= LEAST_LIKENESS).then(|| numbered(content, best[0].0..best[height].0))
}
