//! When a dialog is shown, and from when on a key can answer it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::App;
use super::dialog::{Dialog, Reply};
use crate::terminal::modes;

/// A question waits for this long a pause in the typing, and then takes no key for about a person's reaction time.
const TYPING_PAUSE: Duration = Duration::from_millis(800);
const DEAD_TIME: Duration = Duration::from_millis(250);
/// After this, one key at a question was not the start of a sentence.
const LONE_KEY: Duration = Duration::from_millis(600);

impl App {
    /// One that follows from an answer comes before others that wait.
    pub(super) fn open(&mut self, dialog: Dialog) {
        match dialog.is_unasked() || self.dialog_shown_at.is_some() {
            true => self.dialogs.push_back(dialog),
            false => self.dialogs.push_front(dialog),
        }
    }

    pub(super) fn show_dialog_if_due(&mut self) {
        let is_typing = self.typed_at.is_some_and(|at| at.elapsed() < TYPING_PAUSE) && !self.composer.is_empty();
        let is_due = |dialog: &&mut Dialog| !(dialog.is_unasked() && is_typing);
        if let Some(dialog) = self.dialogs.front_mut().filter(is_due) {
            // What the user has just said may well be "stop".
            if let (None, Some([_, no])) = (self.dialog_shown_at, dialog.yes_and_no.filter(|_| !self.sent.is_empty())) {
                dialog.selected = no;
            }
            self.dialog_shown_at.get_or_insert_with(Instant::now);
        }
    }

    pub(super) fn is_dialog_armed(&self) -> bool {
        let shown = self.dialogs.front().zip(self.dialog_shown_at);
        shown.is_some_and(|(dialog, at)| !dialog.is_unasked() || at.elapsed() >= DEAD_TIME)
    }

    /// A key has gone to the draft, so a question that has come unasked steps back.
    pub(super) fn note_typing(&mut self) {
        (self.typed_at, self.dialog_shown_at, self.has_turned_to_dialog) = (Some(Instant::now()), None, false);
    }

    /// Whoever is in the middle of a sentence may go on with it without looking.
    pub(super) fn is_writing_past_dialog(&self) -> bool {
        self.dialogs.front().is_some_and(|dialog| dialog.is_unasked())
            && !self.composer.is_empty()
            && !self.has_turned_to_dialog
    }

    pub(super) fn close_dialog(&mut self, reply: Reply) {
        self.dialog_shown_at = None;
        if let Some(dialog) = self.dialogs.pop_front() {
            if !matches!(reply, Reply::Typed(_)) {
                self.keep_words_of(&dialog);
            }
            if dialog.is_secret && self.screen.palette.is_plain() {
                modes::restore();
            }
            (dialog.then)(self, reply);
        }
    }

    /// Those about one call, or about any.
    pub(super) fn drop_questions(&mut self, call_id: Option<&str>) {
        let is_settled =
            |dialog: &Dialog| dialog.call_id.as_deref().is_some_and(|id| call_id.is_none_or(|settled| settled == id));
        if self.dialogs.front().is_some_and(is_settled) {
            self.dialog_shown_at = None;
        }
        let (settled, open): (VecDeque<_>, _) = std::mem::take(&mut self.dialogs).into_iter().partition(is_settled);
        self.dialogs = open;
        settled.iter().for_each(|dialog| self.keep_words_of(dialog));
    }

    pub(super) fn keep_words_of(&mut self, dialog: &Dialog) {
        if !dialog.is_secret && dialog.typed.text().trim().contains(' ') {
            self.composer.remember(dialog.typed.text());
        }
    }

    pub(super) fn take_lone_key(&mut self) {
        if let Some(reply) =
            self.dialogs.front().and_then(Dialog::quick_reply).filter(|_| self.attended_at.elapsed() >= LONE_KEY)
        {
            self.close_dialog(reply);
        }
    }

    pub(super) fn next_dialog_change(&self) -> Option<Duration> {
        match (self.dialog_shown_at, self.dialogs.front()?.quick_reply()) {
            (_, Some(_)) => Some(LONE_KEY.saturating_sub(self.attended_at.elapsed())),
            (Some(shown_at), None) => (!self.is_drawn_armed).then(|| DEAD_TIME.saturating_sub(shown_at.elapsed())),
            (None, None) => Some(TYPING_PAUSE.saturating_sub(self.typed_at?.elapsed())),
        }
        .filter(|_| self.pager.is_none())
    }
}
