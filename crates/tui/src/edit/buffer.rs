//! Text with a caret, which moves by graphemes, and the keys of Emacs and of most other editors.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::terminal::input::Key;
use crate::terminal::screen::Frame;
use crate::view::look::PLAIN;
use crate::view::text::{Piece, Row, Wrap, breaks, cells, piece};

const MOST_UNDO_STEPS: usize = 100;
const MOST_UNDO_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Buffer {
    text: String,
    pub caret: usize,
    /// What was last cut.
    pub killed: String,
    undo: Vec<(String, usize)>,
    redo: Vec<(String, usize)>,
    /// Where typing that belongs to the last step of undo would go on.
    typing_at: Option<usize>,
    /// The cells of a row, as it was last drawn.
    width: Option<usize>,
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl Buffer {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_caret(&self) -> &str {
        &self.text[..self.caret]
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    /// The caret ends after the new text.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.text[range.clone()] != *text {
            let continues_typing = range.is_empty() && self.typing_at == Some(range.start) && text != " ";
            if !continues_typing {
                self.undo.push((self.text.clone(), self.caret));
            }
            while self.undo.len() > MOST_UNDO_STEPS.min(MOST_UNDO_BYTES / self.text.len().max(1)).max(1) {
                self.undo.remove(0);
            }
            self.redo.clear();
            self.text.replace_range(range.clone(), text);
        }
        self.caret = range.start + text.len();
        self.typing_at = range.is_empty().then_some(self.caret);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.caret..self.caret, text);
    }

    pub fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].into();
            self.replace(range, "");
        }
    }

    pub fn undo(&mut self, is_redo: bool) {
        let (from, to) = if is_redo { (&mut self.redo, &mut self.undo) } else { (&mut self.undo, &mut self.redo) };
        if let Some((text, caret)) = from.pop() {
            to.push((std::mem::replace(&mut self.text, text), std::mem::replace(&mut self.caret, caret)));
            self.typing_at = None;
        }
    }

    pub fn previous(&self, at: usize) -> usize {
        at - self.text[..at].graphemes(true).next_back().map_or(0, str::len)
    }

    pub fn next(&self, at: usize) -> usize {
        at + self.text[at..].graphemes(true).next().map_or(0, str::len)
    }

    /// Without its line feed.
    pub fn line_at(&self, at: usize) -> Range<usize> {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
            ..self.text[at..].find('\n').map_or(self.text.len(), |end| at + end)
    }

    /// Past the graphemes before `at` that pass the test.
    pub fn back_while(&self, at: usize, test: impl Fn(char) -> bool) -> usize {
        let passed = self.text[..at].graphemes(true).rev().take_while(|grapheme| grapheme.starts_with(&test));
        at - passed.map(str::len).sum::<usize>()
    }

    pub fn on_while(&self, at: usize, test: impl Fn(char) -> bool) -> usize {
        at + self.text[at..]
            .graphemes(true)
            .take_while(|grapheme| grapheme.starts_with(&test))
            .map(str::len)
            .sum::<usize>()
    }

    fn word_start(&self, is_inside: fn(char) -> bool) -> usize {
        self.back_while(self.back_while(self.caret, |letter| !is_inside(letter)), is_inside)
    }

    fn word_end(&self) -> usize {
        self.on_while(self.on_while(self.caret, |letter| !is_in_word(letter)), is_in_word)
    }

    /// False if the key means nothing here.
    pub fn take(&mut self, key: Key) -> bool {
        let (caret, line) = (self.caret, self.line_at(self.caret));
        match key {
            Key::Char(letter) => self.insert(letter.encode_utf8(&mut [0; 4])),
            Key::NewLine => self.insert("\n"),
            Key::Left | Key::Ctrl('b') => self.caret = self.previous(caret),
            Key::Right | Key::Ctrl('f') => self.caret = self.next(caret),
            Key::WordLeft | Key::Alt('b') => self.caret = self.word_start(is_in_word),
            Key::WordRight | Key::Alt('f') => self.caret = self.word_end(),
            Key::Home | Key::Ctrl('a') => self.caret = line.start,
            Key::End | Key::Ctrl('e') => self.caret = line.end,
            Key::Alt('<') => self.caret = 0,
            Key::Alt('>') => self.caret = self.text.len(),
            Key::Up | Key::Ctrl('p') => return self.move_by_row(-1),
            Key::Down | Key::Ctrl('n') => return self.move_by_row(1),
            Key::Backspace => self.replace(self.previous(caret)..caret, ""),
            Key::Delete | Key::Ctrl('d') => self.replace(caret..self.next(caret), ""),
            Key::WordBackspace => self.kill(self.word_start(is_in_word)..caret),
            Key::Ctrl('w') => self.kill(self.word_start(|letter| !letter.is_whitespace())..caret),
            Key::Alt('d') => self.kill(caret..self.word_end()),
            Key::Ctrl('u') => self.kill(line.start.min(self.previous(caret))..caret),
            Key::Ctrl('k') => self.kill(caret..line.end.max(self.next(caret))),
            Key::Ctrl('y') => self.insert(&self.killed.clone()),
            Key::Ctrl('t') => {
                let middle = if caret == line.end { self.previous(caret) } else { caret };
                let (start, end) = (self.previous(middle), self.next(middle));
                self.replace(start..end, &[&self.text[middle..end], &self.text[start..middle]].concat());
            }
            Key::Ctrl('_') => self.undo(false),
            _ => return false,
        }
        true
    }

    /// The bytes of each row, and which of them has the caret.
    fn layout(&self) -> (Vec<Range<usize>>, usize) {
        let (mut rows, mut start) = (Vec::new(), 0);
        for line in self.text.split('\n') {
            let own = breaks(line, self.width.unwrap_or(usize::MAX), Wrap::Words);
            rows.extend(own.into_iter().map(|row| start + row.start..start + row.end));
            start += line.len() + 1;
        }
        let at = rows.partition_point(|row| row.start <= self.caret) - 1;
        (rows, at)
    }

    /// False at the first or the last.
    fn move_by_row(&mut self, step: isize) -> bool {
        let (rows, at) = self.layout();
        let Some(to) = at.checked_add_signed(step).filter(|to| *to < rows.len()) else { return false };
        let column = cells(&self.text[rows[at].start..self.caret]);
        let is_wrapped = rows.get(to + 1).is_some_and(|next| next.start == rows[to].end);
        let end = if is_wrapped { self.previous(rows[to].end) } else { rows[to].end };
        self.caret = rows[to].start;
        while self.caret < end && cells(&self.text[rows[to].start..self.next(self.caret)]) <= column {
            self.caret = self.next(self.caret);
        }
        true
    }

    /// The rows around the caret, the first of the text after `sign`.
    pub fn frame(&mut self, sign: Piece, width: usize, most_rows: usize) -> Frame {
        // The caret needs a cell after the last letter, and one more after a blank that hangs over.
        let indent = Some(cells(&sign.content)).filter(|indent| width >= indent + 4).unwrap_or(0);
        self.width = Some(width.saturating_sub(indent + 2).max(1));
        let (rows, at) = self.layout();
        let first = (at + 1).saturating_sub(most_rows.max(1));
        let row = |(nth, bytes): (usize, &Range<usize>)| {
            let lead = if nth == 0 && indent > 0 { sign.clone() } else { piece(" ".repeat(indent), PLAIN) };
            Row::from(vec![lead, piece(&self.text[bytes.clone()], PLAIN)])
        };
        let caret = Some((at - first, indent + cells(&self.text[rows[at].start..self.caret])));
        Frame { rows: rows.iter().enumerate().skip(first).take(most_rows.max(1)).map(row).collect(), caret }
    }
}
