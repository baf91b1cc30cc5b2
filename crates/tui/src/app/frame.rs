//! The live area, from the top: what streams, what waits, and then the prompt or a question.

use std::time::Instant;

use super::keys::SECOND_PRESS;
use super::{App, Work};
use crate::edit::draft::Draft;
use crate::terminal::input::Key;
use crate::terminal::modes;
use crate::terminal::screen::Frame;
use crate::view::look::{ACCENT, PLAIN, QUIET};
use crate::view::status;
use crate::view::text::{MARGIN, Row, indented, piece};

const MOST_DRAFT_ROWS: usize = 12;
const MOST_WAITING_ROWS: usize = 4;
const KEYS: &str = "\
enter      send; at work, steer       shift+tab  next mode
tab        at work, queue             esc        interrupt; twice, rewind
ctrl+j     new line (or shift+enter)  ctrl+o     calls in full
↑  ctrl+r  history; queued message    ctrl+g     write in $EDITOR
/  @  !    command, file, shell       ctrl+v     paste an image";

impl App {
    pub(super) fn draw(&mut self) {
        let (width, height) = self.screen.size();
        self.transcript.width = width;
        if self.screen.palette.is_plain() {
            return self.draw_plainly();
        }
        self.screen.use_other_screen(self.pager.is_some());
        if let Some(pager) = &mut self.pager {
            let mut rows = pager.rows(self.transcript.past.iter(), &self.transcript.running, (width, height));
            if let Some(last) = rows.last_mut().filter(|_| !self.dialogs.is_empty()) {
                last.push_span(piece(" · a question waits", PLAIN));
            }
            return self.screen.draw(Vec::new(), Frame { rows, caret: None });
        }
        self.show_dialog_if_due();
        let bottom = match self.dialog_shown_at {
            Some(_) => self.dialog_frame(width, height),
            None => self.prompt_frame(width, height),
        };
        let finished = self.transcript.take_finished();
        let mut rows = self.transcript.live();
        rows.extend((!self.shell_line.is_empty()).then(|| piece(format!("{MARGIN}{}", self.shell_line), PLAIN).into()));
        let caret = bottom.caret.map(|(row, column)| (rows.len() + row, column));
        rows.extend(bottom.rows);
        self.screen.draw(finished, Frame { rows, caret });
    }

    fn dialog_frame(&mut self, width: usize, height: usize) -> Frame {
        let (is_armed, above) = (self.is_dialog_armed(), self.transcript.live().len());
        let is_writing = self.is_writing_past_dialog();
        let (waiting, is_attached) = (self.waiting_rows(width), self.is_attached);
        self.is_drawn_armed = is_armed;
        let Some(dialog) = self.dialogs.front_mut() else { return Frame::default() };
        let escape = match dialog.is_unasked() && dialog.call_id.is_some() {
            true => {
                if is_attached {
                    "detaches"
                } else {
                    "interrupts"
                }
            }
            false => "cancels",
        };
        let mut frame = dialog.frame(width, height.saturating_sub(2).max(2), is_armed && !is_writing, escape);
        let heading = dialog.heading(width);
        let is_cut = !frame.rows.starts_with(&heading);
        if let Some(hint) = frame.rows.last_mut().filter(|_| is_writing) {
            *hint = vec![piece("  ↓ to answer", ACCENT), piece(" · other keys go on with your draft", QUIET)].into();
        }
        let mut rows = dialog.details.as_ref().map(|details| details(width)).unwrap_or_default();
        if !rows.is_empty() && (is_cut || above + rows.len() + waiting.len() + frame.rows.len() + 3 > height) {
            (dialog.details, self.transcript.diff_shown_for) = (None, dialog.call_id.clone());
            self.transcript.add(std::mem::take(&mut rows));
            self.transcript.add(if is_cut { heading } else { Vec::new() });
        }
        rows.extend(waiting);
        if !rows.is_empty() {
            rows.insert(0, Row::default());
        }
        rows.push(Row::default());
        let caret = frame.caret.map(|(row, column)| (rows.len() + row, column));
        Frame { rows: [rows, frame.rows].concat(), caret }
    }

    fn prompt_frame(&mut self, width: usize, height: usize) -> Frame {
        let mut rows = Vec::from_iter(self.activity().into_iter().flat_map(|row| [Row::default(), row]));
        let is_at_work = !rows.is_empty();
        rows.extend(self.transcript.live_plan());
        if !self.is_session && self.composer.is_empty() {
            return Frame { rows, caret: None };
        }
        let waiting = if is_at_work { self.waiting_rows(width) } else { Vec::new() };
        rows.extend_from_slice(&waiting);
        let hint = match (is_at_work, waiting.is_empty()) {
            (false, _) => "Describe a task · / commands · ? keys",
            (true, true) => "Enter steers at the next step · Tab queues",
            (true, false) => "Up edits what waits",
        };
        rows.push(Row::default());
        let mut draft = self.composer.frame(width, MOST_DRAFT_ROWS.min(height / 2));
        if let (true, Some(row)) = (self.composer.is_empty(), draft.rows.first_mut()) {
            // While output streams, the real cursor rests where a resize cannot mislead it.
            draft.caret = draft.caret.filter(|_| !is_at_work);
            row.extend([
                piece(&hint[..1], if is_at_work { QUIET.reversed() } else { QUIET }),
                piece(&hint[1..], QUIET),
            ]);
        }
        let caret = draft.caret.map(|(row, column)| (rows.len() + row, column));
        rows.extend(draft.rows);
        let popup = self.composer.popup(width, height.saturating_sub(rows.len() + 1).max(1));
        rows.extend(popup.unwrap_or_else(|| self.footer(width)));
        Frame { rows, caret }
    }

    fn waiting_rows(&self, width: usize) -> Vec<Row> {
        let steering =
            self.sent.iter().filter(|_| self.is_in_turn || self.is_attached).map(|draft| ("next step", draft));
        let mut waiting = steering.chain(self.queue.iter().map(|draft| ("queued", draft)));
        let row = |(when, draft): (&str, &Draft)| {
            let start: String = draft.text.chars().take(width).collect();
            Row::from(vec![piece(format!("  ↳ {when}: "), QUIET), piece(start.replace('\n', " "), PLAIN)])
        };
        let mut rows = Vec::from_iter(waiting.by_ref().take(MOST_WAITING_ROWS).map(row));
        rows.extend(
            Some(waiting.count())
                .filter(|more| *more > 0)
                .map(|more| piece(format!("    and {more} more"), QUIET).into()),
        );
        rows
    }

    fn footer(&self, width: usize) -> Vec<Row> {
        let press = self.first_press.filter(|(_, at)| at.elapsed() < SECOND_PRESS).map(|(key, _)| key);
        match (press, &self.session) {
            _ if !self.is_session => indented("One run takes no more messages; this is only kept.", QUIET, width),
            (Some(Key::Escape), _) => indented("esc again to rewind", QUIET, width),
            (Some(_), _) => indented("ctrl+c again to quit", QUIET, width),
            _ if self.composer.text() == "?" => {
                KEYS.lines().map(|line| piece(format!("{MARGIN}{line}"), QUIET).into()).collect()
            }
            (None, Some(session)) => {
                let running = Some(self.background.len())
                    .filter(|count| *count > 0)
                    .map(|count| piece(format!("{count} running: /jobs"), ACCENT));
                status::rows(session, &self.spent, self.composer.vim_mode().into_iter().chain(running).collect(), width)
            }
            (None, None) => vec![Row::default()],
        }
    }

    /// The work that the user waits for. What is over in a blink is not shown.
    pub(super) fn shown_work(&self) -> Option<(Work, Instant)> {
        let is_shown = |(work, began): &&(Work, Instant)| {
            !matches!(work, Work::Opening | Work::Command(_)) || began.elapsed() > status::SPINNER_STEP
        };
        self.work.iter().rfind(is_shown).copied()
    }

    fn activity(&self) -> Option<Row> {
        let (work, began) = self.shown_work()?;
        let (what, hint) = match work {
            _ if !self.dialogs.is_empty() => ("A question waits", "it comes when you pause"),
            Work::Turn if self.is_attached => ("Attached", "esc detaches"),
            Work::Turn => ("Working", "esc interrupts"),
            Work::Compaction => ("Compacting", "esc interrupts"),
            Work::Shell => ("Running", "ctrl+c stops it"),
            Work::Aside => ("Answering on the side", "esc gives it up"),
            Work::Opening | Work::Command(_) => ("Waiting", "esc cancels"),
        };
        Some(status::activity(what, began.elapsed(), hint))
    }

    /// Each thing is said once, and nothing is drawn again.
    fn draw_plainly(&mut self) {
        let width = self.transcript.width;
        if let Some(dialog) = self.dialogs.front_mut().filter(|_| self.dialog_shown_at.is_none()) {
            self.transcript.diff_shown_for = dialog.call_id.clone();
            self.transcript.add(dialog.details.take().map(|details| details(width)).unwrap_or_default());
            self.transcript.add(dialog.plain_rows(width));
            self.dialog_shown_at = Some(Instant::now());
            if dialog.is_unasked() {
                modes::forget_typed();
            }
            if dialog.is_secret {
                modes::hide_typing();
            }
        }
        let rows = self.transcript.take_finished();
        self.has_plain_prompt &= rows.is_empty();
        self.screen.draw(rows, Frame::default());
        let is_ready = self.exit.is_none() && (self.work.is_empty() || !self.dialogs.is_empty());
        if is_ready && !std::mem::replace(&mut self.has_plain_prompt, true) {
            modes::send(if self.dialogs.is_empty() && self.composer.is_empty() { "\n> " } else { "> " });
        }
    }
}
