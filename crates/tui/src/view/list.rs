//! Choices, one of them selected.

use lathe_commands::Choice;
use ratatui::style::Style;

use super::look::{ACCENT, PLAIN, QUIET};
use super::text::{Row, cells, clip, piece};
use crate::terminal::input::Key;

const PAGE: usize = 8;

/// `None` if the key does not move the selection.
pub fn moved(selected: usize, count: usize, key: Key) -> Option<usize> {
    let last = count.checked_sub(1)?;
    Some(match key {
        Key::Up | Key::Ctrl('p') => selected.checked_sub(1).unwrap_or(last),
        Key::Down | Key::Ctrl('n') => (selected + 1) % count,
        Key::PageUp => selected.saturating_sub(PAGE),
        Key::PageDown => (selected + PAGE).min(last),
        _ => return None,
    })
}

pub fn look(is_selected: bool) -> (&'static str, Style) {
    if is_selected { ("❯ ", ACCENT.bold()) } else { ("  ", PLAIN) }
}

/// Those around the selected one.
pub fn rows(choices: &[Choice], selected: Option<usize>, width: usize, most_rows: usize) -> Vec<Row> {
    let first = selected.unwrap_or(0).saturating_sub(most_rows / 2).min(choices.len().saturating_sub(most_rows));
    let shown = || choices.iter().enumerate().skip(first).take(most_rows.max(1));
    let widest = |part: fn(&Choice) -> &str| shown().map(|(_, choice)| cells(part(choice))).max().unwrap_or(0);
    let room = width.saturating_sub(2 + widest(|choice| &choice.detail) + 2).max(width / 2);
    let column = widest(|choice| &choice.label).min(room);
    let row = |(at, Choice { label, detail }): (usize, &Choice)| {
        let (sign, style) = look(Some(at) == selected);
        let mut row = Row::from(piece(format!("{sign}{label}"), style));
        if !detail.is_empty() {
            row = clip(row, column + 2);
            row.push_span(piece(format!("{}{detail}", " ".repeat(column.saturating_sub(cells(label)) + 2)), QUIET));
        }
        clip(row, width)
    };
    shown().map(row).collect()
}
