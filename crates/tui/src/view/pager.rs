//! The recent calls in full, on a screen of their own.

use super::call::Call;
use super::look::{BAND, QUIET};
use super::text::{Row, piece};
use crate::terminal::input::Key;

#[derive(Default)]
pub struct Pager {
    /// The rows of the calls that have ended, with the width and the last call that they were made for.
    past: Vec<Row>,
    made_for: Option<(usize, Option<String>)>,
    /// Where each call begins.
    starts: Vec<usize>,
    /// `None` follows the end.
    top: Option<usize>,
    last_top: usize,
    page: usize,
}

fn whole(call: &Call, width: usize) -> Vec<Row> {
    [call.whole_heading(width), call.whole_outcome(width), vec![Row::default()]].concat()
}

impl Pager {
    /// False once it is to close.
    pub fn take(&mut self, key: Key) -> bool {
        let top = self.top.unwrap_or(self.last_top);
        let top = match key {
            Key::Escape | Key::Char('q') | Key::Ctrl('o' | 'c') => return false,
            Key::Up | Key::Char('k') => top.saturating_sub(1),
            Key::Down | Key::Char('j') | Key::Enter => top + 1,
            Key::PageUp | Key::Char('b') | Key::Ctrl('u' | 'b') => top.saturating_sub(self.page),
            Key::PageDown | Key::Char(' ') | Key::Ctrl('d' | 'f') => top + self.page,
            Key::Left | Key::Char('p') => self.starts.iter().copied().rfind(|start| *start < top).unwrap_or(0),
            Key::Right | Key::Char('n') => self.starts.iter().copied().find(|start| *start > top).unwrap_or(usize::MAX),
            Key::Home | Key::Char('g') => 0,
            Key::End | Key::Char('G') => usize::MAX,
            _ => top,
        };
        self.top = Some(top).filter(|top| *top < self.last_top);
        true
    }

    pub fn rows<'a>(
        &mut self,
        past: impl DoubleEndedIterator<Item = &'a Call> + Clone,
        running: &[Call],
        (width, height): (usize, usize),
    ) -> Vec<Row> {
        let wanted = Some((width, past.clone().next_back().map(|call| call.id.clone())));
        if self.made_for != wanted {
            (self.made_for, self.past, self.starts) = (wanted, Vec::new(), Vec::new());
            for call in past {
                self.starts.push(self.past.len());
                self.past.extend(whole(call, width));
            }
        }
        let running = Vec::from_iter(running.iter().flat_map(|call| whole(call, width)));
        let all = self.past.len() + running.len();
        self.page = height.saturating_sub(1).max(1);
        self.last_top = all.saturating_sub(self.page);
        let top = self.top.unwrap_or(usize::MAX).min(self.last_top);
        let mut rows = Vec::from_iter(self.past.iter().chain(&running).skip(top).take(self.page).cloned());
        rows.resize(self.page, Row::default());
        let place = if all == 0 { "No calls yet".into() } else { format!("{} of {all}", (top + self.page).min(all)) };
        rows.push(
            Row::from(piece(format!("  {place} · ↑↓ scroll · ←→ by call · q closes"), QUIET)).style(QUIET.bg(BAND)),
        );
        rows
    }
}
