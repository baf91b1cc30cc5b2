//! Finished rows are written once and left to the terminal's scrollback. Below them is the live area, of which only
//! the rows that have changed are drawn again.
//!
//! All moves are relative, so nothing waits for the terminal to say where the cursor is. After a resize the top of
//! the live area must be found again from the cursor, and terminals differ in whether they rewrap the rows between.
//! So while output streams the cursor rests on the first live row, where there is nothing between.

use std::fmt::Write;

use lathe_config::variable;

use super::modes::{self, OTHER_SCREEN};
use super::palette::Palette;
use crate::view::text::{Row, UNWRAPPED, clip, width_of};

/// With the cursor in the very corner, tmux would move what it erases to the scrollback.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";
const MARKS_OF_REFLOW: &[&str] =
    &["TMUX", "STY", "ZELLIJ", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION", "TERMINAL_EMULATOR"];
const TERMS_THAT_REFLOW: &[&str] = &["tmux", "screen", "kitty", "alacritty", "foot", "wezterm", "ghostty", "rxvt"];

#[derive(Default)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// Row and column. With none, the cursor is hidden.
    pub caret: Option<(usize, usize)>,
}

pub struct Screen {
    pub palette: Palette,
    /// In doubt it is taken not to: that can leave a stale row, where the other mistake would erase output.
    pub reflows: bool,
    /// Without it, rows are only appended.
    pub has_live_area: bool,
    size: (usize, usize),
    drawn: Vec<Row>,
    /// In the live area.
    cursor: (usize, usize),
    is_cursor_shown: bool,
    is_on_other_screen: bool,
}

impl Screen {
    pub fn new(palette: Palette, has_live_area: bool) -> Self {
        let term = variable("TERM").unwrap_or_default();
        let reflows = MARKS_OF_REFLOW.iter().any(|name| variable(name).is_some())
            || TERMS_THAT_REFLOW.iter().any(|name| term.contains(name));
        let (size, drawn) = (modes::size(), Vec::new());
        Self {
            palette,
            reflows,
            has_live_area,
            size,
            drawn,
            cursor: (0, 0),
            is_cursor_shown: true,
            is_on_other_screen: false,
        }
    }

    /// Columns and rows, as they are now. Plain text is not wrapped.
    pub fn size(&self) -> (usize, usize) {
        if self.palette.is_plain() { (UNWRAPPED, UNWRAPPED) } else { modes::size() }
    }

    pub fn draw(&mut self, finished: Vec<Row>, mut frame: Frame) {
        let mut out = String::new();
        if !self.has_live_area {
            for row in finished {
                self.palette.paint(&row, &mut out);
                out += "\n";
            }
            return modes::send(&out);
        }
        self.follow_resize(&mut out);
        let (width, height) = self.size;
        let excess = frame.rows.len().saturating_sub(height);
        let rows = Vec::from_iter(frame.rows.drain(excess..).map(|row| clip(row, width)));
        let caret = frame.caret.and_then(|(row, column)| Some((row.checked_sub(excess)?, column.min(width - 1))));

        let mut stale_rows = self.drawn.len();
        if !finished.is_empty() {
            self.go_to(0, &mut out);
            // A long line of code is left to the terminal to wrap, so that it is copied as one.
            if finished.iter().any(|row| width_of(row) > width) {
                out += ERASE_DOWN;
            }
            for row in &finished {
                self.palette.paint(row, &mut out);
                out += "\r\n";
            }
            self.drawn.clear();
            stale_rows = stale_rows.saturating_sub(finished.len());
        }
        if rows != self.drawn || stale_rows > rows.len() {
            // Should the window have just become narrower, each row still takes only one.
            out += "\x1b[?7l";
            for (at, row) in rows.iter().enumerate() {
                if self.drawn.get(at) != Some(row) {
                    self.go_to(at, &mut out);
                    self.palette.paint(row, &mut out);
                }
            }
            if stale_rows > rows.len() {
                self.go_to(rows.len(), &mut out);
                out += ERASE_DOWN;
            }
            out += "\x1b[?7h";
        }
        self.drawn = rows;
        let (row, column) = caret.unwrap_or_default();
        if out.is_empty() && (self.cursor, self.is_cursor_shown) == ((row, column), caret.is_some()) {
            return;
        }
        self.go_to(row, &mut out);
        if column > 0 {
            let _ = write!(out, "\x1b[{column}C");
        }
        (self.cursor.1, self.is_cursor_shown) = (column, caret.is_some());
        let show = if caret.is_some() { "\x1b[?25h" } else { "" };
        modes::send(&format!("\x1b[?2026h\x1b[?25l{out}{show}\x1b[?2026l"));
    }

    /// To the first column. A line feed makes room at the bottom of the window, as moving down would not.
    fn go_to(&mut self, row: usize, out: &mut String) {
        *out += "\r";
        match self.cursor.0.checked_sub(row) {
            Some(0) => {}
            Some(up) => drop(write!(out, "\x1b[{up}A")),
            None => *out += &"\n".repeat(row - self.cursor.0),
        }
        self.cursor = (row, 0);
    }

    fn follow_resize(&mut self, out: &mut String) {
        let size = modes::size();
        if std::mem::replace(&mut self.size, size) == size {
            return;
        }
        if self.reflows && !self.is_on_other_screen {
            let (row, column) = self.cursor;
            let above = self.drawn.iter().take(row).map(|row| width_of(row).div_ceil(size.0).max(1));
            let own = self.drawn.get(row).map_or(0, |row| column.min(width_of(row).saturating_sub(1)) / size.0);
            self.cursor.0 = above.sum::<usize>() + own;
        }
        self.erase(out);
    }

    fn erase(&mut self, out: &mut String) {
        self.go_to(0, out);
        *out += ERASE_DOWN;
        self.drawn.clear();
    }

    /// Leaves the cursor where the live area began.
    pub fn erase_live_area(&mut self) {
        if self.has_live_area {
            let mut out = String::new();
            self.follow_resize(&mut out);
            self.erase(&mut out);
            modes::send(&out);
        }
    }

    /// On the other screen, the live area is the whole window and the scrollback is left alone.
    pub fn use_other_screen(&mut self, is_wanted: bool) {
        if self.is_on_other_screen != is_wanted {
            self.erase_live_area();
            self.is_on_other_screen = is_wanted;
            if is_wanted {
                modes::turn_on(OTHER_SCREEN);
                modes::send("\x1b[H");
            } else {
                modes::turn_off(OTHER_SCREEN);
            }
        }
    }

    /// For Ctrl+L. What the window showed moves to the scrollback.
    pub fn start_at_top(&mut self) {
        self.erase_live_area();
        modes::send(&format!("{}\x1b[H", "\n".repeat(self.size.1 - 1)));
    }
}
