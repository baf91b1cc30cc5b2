//! Where each key goes.

use std::time::{Duration, Instant};

use lathe_protocol::ApprovalMode;

use super::dialog::Reply;
use super::{App, Message, Work};
use crate::edit::composer::Taken;
use crate::edit::files::Files;
use crate::terminal::input::{Input, Key, MOST_PASTED_BYTES};
use crate::terminal::palette::Theme;
use crate::terminal::{desktop, modes};

/// Within this, a second Ctrl+C quits and a second Esc rewinds.
pub const SECOND_PRESS: Duration = Duration::from_millis(1500);
const FILES_STAY_FRESH: Duration = Duration::from_secs(5);

impl App {
    pub(super) fn take_input(&mut self, input: Input) {
        match input {
            Input::Key(key) => self.take_key(key),
            Input::Paste(text) if text.len() >= MOST_PASTED_BYTES => {
                self.transcript.fail("that paste is over 16 MiB; save it to a file and name that");
            }
            Input::Paste(text) => {
                self.attended_at = Instant::now();
                let is_for_dialog = self.is_dialog_armed() && !self.is_writing_past_dialog();
                match self.dialogs.front_mut().filter(|_| is_for_dialog) {
                    Some(dialog) => dialog.paste(&text),
                    None => {
                        self.note_typing();
                        self.composer.paste(&text);
                    }
                }
            }
            Input::Line(line) => self.take_line(line),
            Input::IsLight(is_light) if self.screen.palette.is_guessed => {
                self.screen.palette.theme = if is_light { Theme::Light } else { Theme::Dark };
                self.screen.erase_live_area();
            }
            Input::IsLight(_) => {}
            Input::HasKittyKeys => {
                self.has_kitty_keys = true;
                modes::turn_on(modes::KITTY_KEYS);
            }
            Input::Reflows => self.screen.reflows = true,
            Input::HasAnswered => self.asked_at = None,
            Input::Closed => self.end_of_input(),
        }
    }

    pub(super) fn take_key(&mut self, key: Key) {
        self.attended_at = Instant::now();
        let is_second = self.first_press.take().is_some_and(|(first, at)| first == key && at.elapsed() < SECOND_PRESS);
        if key == Key::Ctrl('z') {
            return self.suspend();
        } else if let Some(pager) = &mut self.pager {
            self.pager = if pager.take(key) { self.pager.take() } else { None };
            return;
        }
        match key {
            Key::Ctrl('o') => return self.pager = Some(Default::default()),
            Key::Ctrl('l') => return self.screen.start_at_top(),
            Key::BackTab if self.is_session => return self.cycle_mode(),
            _ if self.take_in_dialog(key) => return,
            Key::Ctrl('c') | Key::Escape if !self.composer.has_popup() && self.stops_work(key) => {
                return self.interrupt();
            }
            _ => self.note_typing(),
        }
        // It was probably meant for the shell, so it is only kept, to be shown at the end.
        if !self.is_session {
            return self.composer.edit(if key == Key::Enter { Key::NewLine } else { key });
        }
        let is_empty = self.composer.is_empty();
        match key {
            Key::Ctrl('d') if is_empty => self.exit = Some(Ok(())),
            Key::Up | Key::Ctrl('p') if is_empty && self.take_back_waiting() => {}
            _ => match (self.composer.take(key), key) {
                (Taken::Yes, _) => self.look_for_files(),
                (Taken::Sends, _) => self.submit(false),
                (Taken::No, Key::Tab) if !self.is_idle() => self.submit(true),
                (Taken::No, Key::Ctrl('c')) if !is_empty => drop(self.composer.take_draft()),
                (Taken::No, Key::Ctrl('c')) if is_second => self.exit = Some(Ok(())),
                (Taken::No, Key::Escape) if !self.is_idle() => self.interrupt(),
                (Taken::No, Key::Escape) if self.composer.text() == "?" => self.composer.edit(Key::Backspace),
                (Taken::No, Key::Escape) if is_second && is_empty => self.run_command("/rewind".into()),
                (Taken::No, Key::Ctrl('c') | Key::Escape) => self.first_press = is_empty.then(|| (key, Instant::now())),
                (Taken::No, Key::Ctrl('g')) => {
                    let draft = self.composer.draft();
                    self.edit_outside(&draft.words())
                        .into_iter()
                        .for_each(|text| self.composer.set(draft.clone().edited(&text)));
                }
                (Taken::No, Key::Ctrl('v') | Key::Alt('v')) => match desktop::paste_image() {
                    Ok(file) => {
                        self.composer.add_image(&file);
                        self.pasted_images.push(file);
                    }
                    Err(problem) => self.transcript.fail(&problem),
                },
                (Taken::No, _) => {}
            },
        }
    }

    /// In a draft, the first Esc belongs to vim.
    fn stops_work(&self, key: Key) -> bool {
        !self.work.is_empty() && (key != Key::Escape || self.composer.is_empty() || self.composer.vim_mode().is_none())
    }

    /// False if the key is for the draft.
    fn take_in_dialog(&mut self, key: Key) -> bool {
        let (is_armed, is_writing) = (self.is_dialog_armed(), self.is_writing_past_dialog());
        let is_for_draft = matches!(key, Key::Char(_) | Key::Backspace);
        match self.dialogs.front_mut().filter(|_| self.dialog_shown_at.is_some()) {
            None => false,
            Some(_) if is_writing && matches!(key, Key::Up | Key::Down | Key::Tab) => {
                self.has_turned_to_dialog = is_armed;
                true
            }
            Some(_) if is_writing => false,
            // It was meant for the prompt, which is no longer there to send anything.
            Some(_) if !is_armed => !is_for_draft && !matches!(key, Key::Escape | Key::Ctrl('c')),
            Some(dialog) => {
                dialog.take(key).into_iter().for_each(|reply| self.close_dialog(reply));
                true
            }
        }
    }

    fn take_line(&mut self, line: String) {
        self.attended_at = Instant::now();
        self.has_plain_prompt = false;
        match self.dialogs.front() {
            Some(_) if !self.is_dialog_armed() => {
                self.transcript.note("That came before the question, so it is no answer.")
            }
            Some(dialog) => match dialog.reply_to(&line) {
                Some(reply) => self.close_dialog(reply),
                None => self.transcript.note("That is none of the choices; type a number."),
            },
            None => {
                let (line, continues) = line.strip_suffix('\\').map_or((&*line, false), |line| (line, true));
                self.composer.paste(line);
                self.composer.paste(if continues { "\n" } else { "" });
                if !continues {
                    self.submit(false);
                }
            }
        }
    }

    /// In plain mode, Ctrl+C is a signal.
    pub(super) fn take_interrupt_signal(&mut self) {
        self.has_plain_prompt = false;
        match (self.dialogs.is_empty(), self.work.is_empty()) {
            (false, _) => self.close_dialog(Reply::Cancelled),
            (_, false) => self.interrupt(),
            _ => self.take_key(Key::Ctrl('c')),
        }
    }

    fn end_of_input(&mut self) {
        self.takes_keys = false;
        if self.is_session { self.exit = Some(Ok(())) } else { self.interrupt() }
    }

    fn cycle_mode(&mut self) {
        let Some(session) = self.session.as_ref().filter(|_| !self.is_attached) else { return };
        let usual = [ApprovalMode::Interactive, ApprovalMode::AutoEdit, ApprovalMode::Plan];
        // A freer mode is in the round only if the user has chosen it before.
        let modes = Vec::from_iter(usual.into_iter().chain(self.free_mode));
        let next = modes.iter().position(|mode| *mode == session.policy.mode).map_or(0, |at| at + 1);
        self.set_mode(modes[next % modes.len()]);
    }

    fn look_for_files(&mut self) {
        let is_stale = self.files_read_at.is_none_or(|at| at.elapsed() > FILES_STAY_FRESH);
        let is_new_mention = self.composer.is_at_mention() && !std::mem::replace(&mut self.was_at_mention, true);
        self.was_at_mention &= self.composer.is_at_mention();
        if let (true, Ok(root)) = (is_new_mention && is_stale, self.site.root()) {
            self.files_read_at = Some(Instant::now());
            let post = self.post.clone();
            std::thread::spawn(move || post.send(Message::Files(Files::of(&root))));
        }
    }

    pub(super) fn suspend(&mut self) {
        self.away(modes::suspend);
    }

    /// `None` if the editor has failed, which the user is told.
    pub(super) fn edit_outside(&mut self, text: &str) -> Option<String> {
        let edited = self.away(|| desktop::edit(text));
        // A Ctrl+C in the editor has reached lathe too.
        self.ignores_next_interrupt = true;
        edited.inspect_err(|problem| self.transcript.fail(problem)).ok()
    }

    /// Gives the terminal back for as long as `work` takes.
    fn away<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.screen.use_other_screen(false);
        self.screen.erase_live_area();
        modes::restore();
        let outcome = work();
        self.take_terminal();
        outcome
    }

    pub(super) fn is_idle(&self) -> bool {
        self.work.iter().all(|(work, _)| *work == Work::Aside)
    }
}
