//! A unified diff with line numbers, colours, and the words that have changed.

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::highlight::Highlighter;
use super::look::{ADDED, ADDED_WORD, BAD, GOOD, PLAIN, QUIET, REMOVED, REMOVED_WORD, STRONG};
use super::text::{MARGIN, Piece, Row, Wrap, counted, hanging, indented, piece, slices};

pub const OPENING: &str = "diff --git a/";
/// Beyond these, comparing each removed line with each added one is not worth its time.
const MOST_PAIRED_LINES: usize = 12;
const LONGEST_PAIRED_LINE: usize = 500;

#[derive(Default)]
pub struct File<'a> {
    pub name: &'a str,
    /// What git says of it before its lines: that it is new, binary, or has another mode.
    notes: Vec<&'a str>,
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    /// `+`, `-`, a blank, or `@` for a gap.
    sign: char,
    number: usize,
    text: &'a str,
}

pub fn parse(diff: &str) -> Vec<File<'_>> {
    let (mut files, mut numbers) = (Vec::<File<'_>>::new(), None::<[usize; 2]>);
    for line in diff.lines() {
        if let Some(names) = line.strip_prefix(OPENING) {
            // It is `NAME b/NAME`.
            let name = names.get(..names.len().saturating_sub(3) / 2).unwrap_or(names);
            numbers = None;
            files.push(File { name, ..File::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        match (line.chars().next(), &mut numbers) {
            (Some('@'), _) => {
                let start = |side: usize| line.split(' ').nth(side)?.get(1..)?.split(',').next()?.parse().ok();
                file.lines.extend(numbers.map(|_| Line { sign: '@', number: 0, text: "" }));
                numbers = Some([1, 2].map(|side| start(side).unwrap_or(0_usize)));
            }
            (Some(sign @ ('+' | '-' | ' ')), Some([old, new])) => {
                file.lines.push(Line { sign, number: if sign == '-' { *old } else { *new }, text: &line[1..] });
                (*old, *new) = (*old + usize::from(sign != '+'), *new + usize::from(sign != '-'));
            }
            (Some('+' | '-' | '\\'), _) => {}
            // What follows a bare carriage return, or the start of a masked secret, is a line too.
            (_, Some([_, new])) => file.lines.push(Line { sign: ' ', number: *new, text: line }),
            (_, None) => file.notes.push(line),
        }
    }
    files
}

impl File<'_> {
    fn rows(&self, width: usize, most: usize) -> Vec<Row> {
        let digits = self.lines.iter().map(|line| line.number).max().unwrap_or(0).to_string().len();
        let (lines, mut rows) = (&self.lines[..self.lines.len().min(most)], Vec::new());
        let [mut old, mut new] = [Highlighter::new(self.name); 2];
        for run in lines.chunk_by(|one, next| matches!((one.sign, next.sign), ('-', '-' | '+') | ('+', '+'))) {
            let highlight = |Line { sign, text, .. }: &Line<'_>| {
                let body = if *sign == '-' { &mut old } else { &mut new }.line_of_excerpt(text);
                match sign {
                    '@' => [old, new] = [Highlighter::new(self.name); 2],
                    ' ' => old = new,
                    _ => {}
                }
                body
            };
            let mut bodies = Vec::from_iter(run.iter().map(highlight));
            mark_changed_words(run, &mut bodies);
            for (Line { sign, number, .. }, body) in run.iter().zip(bodies) {
                let (style, tint) = match sign {
                    '+' => (GOOD, PLAIN.bg(ADDED)),
                    '-' => (BAD, PLAIN.bg(REMOVED)),
                    _ => (PLAIN, PLAIN),
                };
                let lead = match sign {
                    '@' => vec![piece(format!("{MARGIN}{:>digits$}", "⋮"), QUIET)],
                    _ => vec![piece(format!("{MARGIN}{number:>digits$} "), QUIET), piece(format!("{sign} "), style)],
                };
                let hang = [piece(" ".repeat(MARGIN.len() + digits + 3), PLAIN)];
                rows.extend(hanging(&lead, &hang, &body, width, Wrap::Anywhere).into_iter().map(|row| row.style(tint)));
            }
        }
        rows
    }
}

/// The lines that are added and removed.
pub fn sizes(files: &[File<'_>]) -> Vec<Piece> {
    let count = |sign| files.iter().flat_map(|file| &file.lines).filter(|line| line.sign == sign).count();
    let size = |(sign, style)| {
        Some(count(sign)).filter(|count| *count > 0).map(|count| piece(format!(" {sign}{count}"), style))
    };
    [('+', GOOD), ('-', BAD)].into_iter().filter_map(size).collect()
}

/// At most `most` lines. With `is_named`, a single file needs no heading.
pub fn rows(files: &[File<'_>], is_named: bool, width: usize, mut most: usize) -> Vec<Row> {
    let (mut rows, mut left_out) = (Vec::new(), 0);
    for file in files {
        let is_headed = !is_named || files.len() > 1;
        if is_headed {
            let heading = [vec![piece(file.name, STRONG)], sizes(std::slice::from_ref(file))].concat();
            rows.extend(hanging(&[piece(MARGIN, PLAIN)], &[piece(MARGIN, PLAIN)], &heading, width, Wrap::Anywhere));
        }
        let notes = file.notes.iter().filter(|note| is_headed || !note.ends_with(" file"));
        rows.extend(notes.flat_map(|note| indented(note, QUIET, width)));
        rows.extend(file.rows(width, most));
        left_out += file.lines.len().saturating_sub(most);
        most = most.saturating_sub(file.lines.len());
    }
    if left_out > 0 {
        rows.extend(indented(&format!("… {} (ctrl+o)", counted(left_out, "more line")), QUIET, width));
    }
    rows
}

/// Pairs each removed line with the added one that is most like it.
fn mark_changed_words(run: &[Line<'_>], bodies: &mut [Vec<Piece>]) {
    let removed = run.iter().take_while(|line| line.sign == '-').count();
    if removed > MOST_PAIRED_LINES || run.len() - removed > MOST_PAIRED_LINES {
        return;
    }
    let words = Vec::from_iter(run.iter().map(|line| words_of(line.text)));
    let mut first_free = removed;
    for old in (0..removed).filter(|old| run[*old].text.len() <= LONGEST_PAIRED_LINE) {
        let compare = |new: usize| {
            let steps = capture_diff_slices(Algorithm::Myers, &words[old], &words[new]);
            let same =
                steps.iter().filter(|step| step.tag() == DiffTag::Equal).flat_map(|step| &words[old][step.old_range()]);
            let size = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
            let percent = same.map(|word| word.trim().len()).sum::<usize>() * 200
                / (size(&words[old]) + size(&words[new])).max(1);
            (percent, new, steps)
        };
        let candidates =
            (first_free..run.len()).rev().filter(|new| run[*new].text.len() <= LONGEST_PAIRED_LINE).map(compare);
        let is_alike = |(percent, ..): &(usize, _, _)| *percent >= if run.len() == 2 { 25 } else { 50 };
        let Some((_, new, steps)) = candidates.max_by_key(|(percent, ..)| *percent).filter(is_alike) else { continue };
        for (at, tint, range) in
            [(old, REMOVED_WORD, DiffOp::old_range as fn(&_) -> _), (new, ADDED_WORD, DiffOp::new_range)]
        {
            let offset = |word: usize| words[at][..word].iter().map(|word| word.len()).sum::<usize>();
            let runs = steps.iter().map(range).map(|range| offset(range.start)..offset(range.end));
            let tinted = slices(&bodies[at], runs).into_iter().zip(&steps).flat_map(|(pieces, step)| {
                let style = if step.tag() == DiffTag::Equal { PLAIN } else { PLAIN.bg(tint) };
                pieces.into_iter().map(move |piece| piece.patch_style(style))
            });
            // What is shown must be the line, whatever the comparison made of it.
            let tinted = Vec::from_iter(tinted);
            if super::text::joined(&tinted) == run[at].text {
                bodies[at] = tinted;
            }
        }
        first_free = new + 1;
    }
}

fn words_of(line: &str) -> Vec<&str> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let words = line.as_bytes().chunk_by(|one, next| is_in_word(one) && is_in_word(next));
    words.filter_map(|word| str::from_utf8(word).ok()).collect()
}
