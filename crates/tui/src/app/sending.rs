//! A draft's way to the model: at once, at the turn's next step, or from the queue.

use std::time::Instant;

use lathe_commands::slash;
use lathe_protocol::{ApprovalMode, Exit, Failure, Operation};
use lathe_runtime::host::Order;

use super::{App, Work};
use crate::edit::draft::Draft;

impl App {
    pub(super) fn order(&mut self, order: Order) {
        (self.orders)(order);
    }

    pub(super) fn operate(&mut self, operation: Operation) {
        self.order(Order::Operate(operation));
    }

    pub(super) fn begin(&mut self, work: Work) {
        if work == Work::Aside || !self.is_doing(work) {
            self.work.push((work, Instant::now()));
        }
    }

    pub(super) fn end(&mut self, ended: Work) -> Option<Instant> {
        self.work.iter().position(|(work, _)| *work == ended).map(|at| self.work.remove(at).1)
    }

    pub(super) fn is_doing(&self, wanted: Work) -> bool {
        self.work.iter().any(|(work, _)| *work == wanted)
    }

    pub(super) fn open_session(&mut self, id: Option<String>) {
        self.begin(Work::Opening);
        self.order(Order::Open(id));
    }

    pub(super) fn set_mode(&mut self, mode: ApprovalMode) {
        self.session.iter_mut().for_each(|session| session.policy.mode = mode);
        self.note_mode(mode);
        self.operate(Operation::SetMode(mode));
    }

    pub(super) fn note_mode(&mut self, mode: ApprovalMode) {
        if !matches!(mode, ApprovalMode::Interactive | ApprovalMode::AutoEdit | ApprovalMode::Plan) {
            self.free_mode = Some(mode);
        }
    }

    pub(super) fn submit(&mut self, waits_for_turn: bool) {
        if self.composer.text().trim().is_empty() {
            return;
        }
        let mut draft = self.composer.take_draft();
        draft.text = draft.text.trim_end().trim_start_matches([' ', '\n']).into();
        if ["exit", "quit"].contains(&&*draft.text.to_lowercase()) {
            draft.text = "/exit".into();
        }
        let is_message = draft.shell_line().is_none() && slash::split(&draft.text).is_none();
        let is_now = if is_message {
            self.is_doing(Work::Turn)
        } else {
            slash::is_immediate(&draft.text) && !self.is_doing(Work::Opening)
        };
        if self.is_attached && !is_message && draft.text != "/exit" {
            self.transcript.note("Commands are for your own session; esc goes back to it.");
            return self.give_back(draft);
        }
        if is_now && !waits_for_turn {
            self.send(draft)
        } else {
            self.queue.push_back(draft)
        }
        self.send_next();
    }

    pub(super) fn send_next(&mut self) {
        if self.is_idle()
            && self.dialogs.is_empty()
            && self.exit.is_none()
            && let Some(draft) = self.queue.pop_front()
        {
            self.send(draft);
        }
    }

    fn send(&mut self, draft: Draft) {
        if let Some(line) = draft.shell_line().filter(|_| self.session.is_some()) {
            self.echo(&draft.text);
            self.begin(Work::Shell);
            self.order(Order::Shell(line));
        } else if slash::split(&draft.text).is_some() {
            self.echo(&draft.text);
            self.run_command(draft.words());
        } else if self.session.is_none() {
            self.composer.put_back(draft);
            self.run_command("/setup".into());
        } else {
            self.say(draft);
        }
    }

    /// In plain mode the terminal has shown it already.
    pub(super) fn echo(&mut self, text: &str) {
        if !self.screen.palette.is_plain() {
            self.transcript.prompt(text);
        }
    }

    pub(super) fn say(&mut self, draft: Draft) {
        self.order(Order::Say { words: draft.words(), typed: draft.typed() });
        self.sent.push(draft);
        self.begin(Work::Turn);
    }

    /// The draft that these words were sent from.
    pub(super) fn take_sent(&mut self, words: &str) -> Option<Draft> {
        self.sent.iter().position(|draft| draft.words() == words).map(|at| self.sent.remove(at))
    }

    /// Brings back, for editing, the last queued draft or else those that wait for the next step.
    pub(super) fn take_back_waiting(&mut self) -> bool {
        match self.queue.pop_back() {
            Some(draft) => self.composer.put_back(draft),
            None if self.sent.is_empty() || self.is_attached => return false,
            None => self.operate(Operation::Withdraw),
        }
        true
    }

    /// What was to follow a turn that has gone wrong may no longer be wanted.
    pub(super) fn unqueue(&mut self) {
        while let Some(draft) = self.queue.pop_back() {
            self.give_back(draft);
        }
    }

    pub(super) fn give_back(&mut self, draft: Draft) {
        match self.screen.palette.is_plain() {
            true => self.transcript.note(&format!("Not sent: {}", draft.text)),
            false => self.composer.put_back(draft),
        }
    }

    /// The latest work alone, if it runs beside a turn.
    pub(super) fn interrupt(&mut self) {
        match self.work.last().map(|(work, _)| *work) {
            Some(Work::Command(number)) => self.give_up_command(number),
            Some(Work::Aside) => return self.order(Order::StopSideWork),
            Some(Work::Shell) => self.order(Order::StopSideWork),
            _ if self.is_attached => self.order(Order::Detach),
            _ => self.interrupt_turn(),
        }
        self.unqueue();
    }

    pub(super) fn interrupt_turn(&mut self) {
        self.operate(Operation::Withdraw);
        self.operate(Operation::Interrupt(Failure::new(Exit::Signal, "interrupted")));
        self.unqueue();
    }
}
