//! Text by the cells that it takes. A grapheme is never split, and no control character gets through.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub type Row = Line<'static>;
pub type Piece = Span<'static>;

/// The width in plain mode, which leaves wrapping to the terminal.
pub const UNWRAPPED: usize = 1 << 30;
pub const MARGIN: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
pub enum Wrap {
    Words,
    Anywhere,
}

pub fn piece(text: impl Into<String>, style: Style) -> Piece {
    Span::styled(text.into(), style)
}

/// Besides control characters, those that would make text read in another order than it runs.
fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

pub fn clean(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe) {
        text.replace('\t', "    ").replace(is_unsafe, "\u{fffd}").into()
    } else {
        text.into()
    }
}

fn is_simple(text: &str) -> bool {
    text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

pub fn cells(text: &str) -> usize {
    if is_simple(text) { text.len() } else { text.graphemes(true).map(|grapheme| clean(grapheme).width()).sum() }
}

pub fn width_of(row: &Row) -> usize {
    row.spans.iter().map(|span| cells(&span.content)).sum()
}

/// The bytes of each row. With [`Wrap::Words`], the blank at which a row ends may hang over.
pub fn breaks(text: &str, width: usize, wrap: Wrap) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // Where the row could end, with the cells up to there.
    let mut chance = None;
    let is_short = text.len() <= width && is_simple(text);
    for (at, grapheme) in if is_short { "" } else { text }.grapheme_indices(true) {
        let (size, end) = (cells(grapheme), at + grapheme.len());
        let hangs = wrap == Wrap::Words && grapheme == " " && used <= width;
        while used + size > width && at > start && !hangs {
            let (next, cells_before) = chance.take().filter(|_| size < 2).unwrap_or((at, used));
            rows.push(start..next);
            (start, used) = (next, used - cells_before);
        }
        used += size;
        if wrap == Wrap::Words && (grapheme == " " || size > 1) {
            chance = Some((end, used));
        }
    }
    rows.push(start..text.len());
    rows
}

/// The pieces, cut into the given runs of their joined text.
pub fn slices(pieces: &[Piece], runs: impl IntoIterator<Item = Range<usize>>) -> Vec<Vec<Piece>> {
    let (mut first, mut first_start) = (0, 0);
    let slice = |run: Range<usize>| {
        let (mut slice, mut start) = (Vec::new(), first_start);
        for whole in &pieces[first..] {
            let end = start + whole.content.len();
            if run.start.max(start) < run.end.min(end) {
                slice.push(piece(&whole.content[run.start.max(start) - start..run.end.min(end) - start], whole.style));
            }
            if end > run.end {
                break;
            }
            (first, first_start, start) = (first + 1, end, end);
        }
        slice
    };
    runs.into_iter().map(slice).collect()
}

pub fn joined(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| &*piece.content).collect()
}

pub fn wrapped(pieces: &[Piece], width: usize, wrap: Wrap) -> Vec<Vec<Piece>> {
    let text = joined(pieces);
    let mut rows = breaks(&text, width, wrap);
    for row in rows.iter_mut().filter(|_| wrap == Wrap::Words) {
        if text[row.clone()].ends_with(' ') && (row.end < text.len() || cells(&text[row.clone()]) > width) {
            row.end -= 1;
        }
    }
    slices(pieces, rows)
}

/// `body` after `lead`, with its further rows after `hang`. In a very narrow window it takes the whole width.
pub fn hanging(lead: &[Piece], hang: &[Piece], body: &[Piece], width: usize, wrap: Wrap) -> Vec<Row> {
    let Some(room) = room_after(lead, width) else {
        let whole = [lead, body].concat();
        let rows = wrapped(&whole, width, wrap).into_iter().filter(|row| !joined(row).trim().is_empty());
        return rows.map(Row::from).collect();
    };
    let row = |(nth, pieces): (usize, Vec<Piece>)| Row::from([if nth == 0 { lead } else { hang }, &pieces].concat());
    wrapped(body, room, wrap).into_iter().enumerate().map(row).collect()
}

pub fn room_after(lead: &[Piece], width: usize) -> Option<usize> {
    width.checked_sub(cells(&joined(lead))).filter(|room| *room >= 4)
}

/// Each line of `text` in one style, the first after `sign` and the others as far in.
pub fn paragraph(sign: Piece, text: &str, style: Style, width: usize) -> Vec<Row> {
    let (hang, mut sign) = (piece(" ".repeat(cells(&sign.content)), Style::new()), Some(sign));
    let rows = |line: &str| {
        let lead = [sign.take().unwrap_or_else(|| hang.clone())];
        hanging(&lead, std::slice::from_ref(&hang), &[piece(line, style)], width, Wrap::Words)
    };
    text.lines().flat_map(rows).collect()
}

pub fn indented(text: &str, style: Style, width: usize) -> Vec<Row> {
    paragraph(Span::raw(MARGIN), text, style, width)
}

/// With an ellipsis in place of what does not fit.
pub fn clip(row: Row, width: usize) -> Row {
    if width_of(&row) <= width {
        return row;
    }
    let (text, mut used) = (joined(&row.spans), 0);
    let fits = |grapheme: &&str| {
        used += cells(grapheme);
        used < width
    };
    let end = text.graphemes(true).take_while(fits).map(str::len).sum();
    let mut spans = slices(&row.spans, std::iter::once(0..end)).concat();
    spans.push(piece("…", spans.last().map(|last| last.style).unwrap_or_default()));
    Row { spans, ..row }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn wrapping_keeps_every_grapheme_whole_and_within_the_width(
            text in "([ab ]|日|✅|e\u{301}|👩‍💻|\t|\x1b){0,40}", width in 1..12usize, by_words: bool,
        ) {
            let rows = breaks(&text, width, if by_words { Wrap::Words } else { Wrap::Anywhere });
            let rows = Vec::from_iter(rows.into_iter().map(|row| &text[row]));
            let graphemes = rows.iter().flat_map(|row| row.graphemes(true));
            prop_assert!(graphemes.eq(text.graphemes(true)));
            for row in rows.iter().map(|row| row.strip_suffix(' ').filter(|_| by_words).unwrap_or(row)) {
                prop_assert!(cells(row) <= width || row.graphemes(true).count() == 1, "{row:?}");
            }
        }
    }
}
