//! The state of the terminal, and the loop that waits for keys and news and draws what they change.

mod asking;
mod commands;
mod dialog;
mod frame;
mod keys;
mod news;
mod questions;
mod sending;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use lathe_config::{Home, variable};
use lathe_protocol::{ApprovalMode, Exit, Failure};
use lathe_runtime::SiteOptions;
use lathe_runtime::host::{News, Order, Overview, Running};
use signal_hook::consts::{SIGCONT, SIGINT, SIGTSTP, SIGWINCH};
use tempfile::TempPath;

use crate::edit::composer::Composer;
use crate::edit::draft::Draft;
use crate::edit::files::Files;
use crate::edit::history::History;
use crate::terminal::input::{self, Input, Key, Keyboard};
use crate::terminal::mailbox::{Mailbox, Post};
use crate::terminal::modes;
use crate::terminal::palette::Palette;
use crate::terminal::screen::{Frame, Screen};
use crate::view::pager::Pager;
use crate::view::status::{SPINNER_STEP, Spent};
use crate::view::transcript::Transcript;
use dialog::Dialog;

/// News is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
/// An answer of the terminal that came after the exit would be typed into the shell.
const ANSWER_WAIT: Duration = Duration::from_millis(150);

pub enum Message {
    News(News),
    Command(u64, commands::Request),
    Files(Files),
    /// A one-shot run is over, however it ended.
    End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Opening,
    Turn,
    Compaction,
    Shell,
    Aside,
    Command(u64),
}

pub struct App {
    /// It has a prompt. Otherwise it shows one run.
    is_session: bool,
    takes_keys: bool,
    site: SiteOptions,
    orders: Box<dyn Fn(Order)>,
    post: Post<Message>,
    exit: Option<Result<(), Failure>>,

    screen: Screen,
    transcript: Transcript,
    pager: Option<Pager>,
    /// When the terminal was asked about itself, until it has answered.
    asked_at: Option<Instant>,
    has_kitty_keys: bool,
    has_plain_prompt: bool,
    ignores_next_interrupt: bool,

    session: Option<Overview>,
    spent: Spent,
    /// The last mode that is outside Shift+Tab's usual round.
    free_mode: Option<ApprovalMode>,
    work: Vec<(Work, Instant)>,
    /// The loop has begun the turn that was asked for.
    is_in_turn: bool,
    is_attached: bool,
    is_choosing_first_session: bool,
    has_prompt_for_setup: bool,
    command_count: u64,
    /// The number of the last command that the user has given up.
    given_up: Arc<AtomicU64>,
    /// What the user's command has printed of its present line.
    shell_line: String,
    /// The model's commands that run in the background.
    background: Vec<Running>,

    composer: Composer,
    /// Sent, and not yet part of the conversation.
    sent: Vec<Draft>,
    queue: VecDeque<Draft>,
    pasted_images: Vec<TempPath>,
    files_read_at: Option<Instant>,
    was_at_mention: bool,

    dialogs: VecDeque<Dialog>,
    dialog_shown_at: Option<Instant>,
    is_drawn_armed: bool,
    /// With a draft under way, the user has pressed an arrow to answer.
    has_turned_to_dialog: bool,
    /// When the draft was last typed in.
    typed_at: Option<Instant>,
    attended_at: Instant,
    first_press: Option<(Key, Instant)>,
}

pub struct Beginning {
    pub palette: Palette,
    pub site: SiteOptions,
    pub orders: Box<dyn Fn(Order)>,
    pub post: Post<Message>,
    pub is_verbose: bool,
    /// Without keys there is no live area either, since other programs may be writing to the terminal.
    pub takes_keys: bool,
}

impl App {
    fn new(
        Beginning { palette, site, orders, post, is_verbose, takes_keys }: Beginning,
        is_session: bool,
    ) -> Result<Self, Failure> {
        let screen = Screen::new(palette, takes_keys && !palette.is_plain());
        let mut transcript = Transcript::default();
        (transcript.width, transcript.only_appends, transcript.is_verbose) =
            (screen.size().0, !screen.has_live_area, is_verbose);
        transcript.takes_commands = is_session;
        let mut app = Self {
            composer: Composer::new(History::new(Home::locate(site.config.as_deref())?)),
            is_session,
            takes_keys,
            site,
            orders,
            post,
            exit: None,
            screen,
            transcript,
            pager: None,
            asked_at: None,
            has_kitty_keys: false,
            has_plain_prompt: false,
            ignores_next_interrupt: false,
            session: None,
            spent: Spent::default(),
            free_mode: None,
            work: Vec::new(),
            is_in_turn: false,
            is_attached: false,
            is_choosing_first_session: false,
            has_prompt_for_setup: false,
            command_count: 0,
            given_up: Arc::default(),
            shell_line: String::new(),
            background: Vec::new(),
            sent: Vec::new(),
            queue: VecDeque::new(),
            pasted_images: Vec::new(),
            files_read_at: None,
            was_at_mention: false,
            dialogs: VecDeque::new(),
            dialog_shown_at: None,
            is_drawn_armed: false,
            has_turned_to_dialog: false,
            typed_at: None,
            attended_at: Instant::now(),
            first_press: None,
        };
        app.take_terminal();
        Ok(app)
    }

    /// `resume` names the session to go on with, or is empty for a picker.
    pub fn session(beginning: Beginning, resume: Option<&str>, prompt: Option<String>) -> Result<Self, Failure> {
        let mut app = Self::new(beginning, true)?;
        app.greet();
        app.is_choosing_first_session = resume.is_some();
        match resume {
            Some(id) => app.run_command(format!("/resume {id}")),
            None => app.open_session(None),
        }
        app.queue.extend(prompt.map(Draft::from));
        Ok(app)
    }

    pub fn one_run(beginning: Beginning, session: Overview) -> Result<Self, Failure> {
        let mut app = Self::new(beginning, false)?;
        app.take_news(News::Opened(Box::new(session), Vec::new()));
        app.begin(Work::Turn);
        Ok(app)
    }

    fn take_terminal(&mut self) {
        if self.screen.has_live_area {
            self.screen.has_live_area = modes::take_keys().is_ok();
        }
        if self.has_kitty_keys {
            modes::turn_on(modes::KITTY_KEYS);
        }
    }

    /// Until the user leaves, or the run is over.
    pub fn run(&mut self, mailbox: &mut Mailbox<Message>, keyboard: &mut Keyboard) {
        if self.screen.has_live_area {
            let early = keyboard.read_early();
            if variable("TERM").is_none_or(|term| term != "linux") {
                self.asked_at = Some(Instant::now());
                modes::send(input::QUESTIONS);
            }
            early.into_iter().for_each(|input| self.take_input(input));
        }
        let mut next_frame = Instant::now();
        while self.exit.is_none() {
            self.take_lone_key();
            self.send_next();
            self.draw();
            let ready = loop {
                let pause = next_frame.checked_duration_since(Instant::now());
                let ready = mailbox.wait(self.takes_keys, pause.is_none(), pause.or_else(|| self.next_change()));
                if ready.keys || ready.signals || pause.is_none() {
                    break ready;
                }
            };
            self.transcript.width = self.screen.size().0;
            let signals = if ready.signals { mailbox.signals() } else { Vec::new() };
            let ignores_interrupt = std::mem::take(&mut self.ignores_next_interrupt);
            signals
                .into_iter()
                .filter(|signal| *signal != SIGINT || !ignores_interrupt)
                .for_each(|signal| self.take_signal(signal));
            if ready.keys && input::is_readable(Duration::ZERO) {
                let inputs = if self.screen.palette.is_plain() { keyboard.read_lines() } else { keyboard.read() };
                inputs.into_iter().for_each(|input| self.take_input(input));
            }
            if ready.messages {
                self.take_messages(mailbox);
                next_frame = Instant::now() + if self.is_doing(Work::Turn) { FRAME } else { Duration::ZERO };
            }
        }
    }

    pub fn take_messages(&mut self, mailbox: &mut Mailbox<Message>) {
        for message in mailbox.messages() {
            match message {
                Message::News(news) => self.take_news(news),
                Message::Command(number, request) => self.take_request(number, request),
                Message::Files(files) => self.composer.set_files(files),
                Message::End => drop(self.exit.get_or_insert(Ok(()))),
            }
        }
    }

    fn take_signal(&mut self, signal: i32) {
        match signal {
            SIGWINCH => {}
            SIGTSTP => self.suspend(),
            // After a stop that lathe did not see coming, the shell has reset the terminal.
            SIGCONT if self.screen.has_live_area => self.take_terminal(),
            SIGCONT => {}
            SIGINT if self.screen.palette.is_plain() => self.take_interrupt_signal(),
            _ => {
                let name = signal_hook::low_level::signal_name(signal).unwrap_or_default();
                self.exit_with(Failure::new(Exit::Signal, format!("interrupted by {name}")));
            }
        }
    }

    /// When the screen will change by itself. `None` when all is still.
    fn next_change(&self) -> Option<Duration> {
        let spinner = (!self.work.is_empty() && self.dialog_shown_at.is_none()).then_some(SPINNER_STEP);
        let hint = self.first_press.and_then(|(_, at)| keys::SECOND_PRESS.checked_sub(at.elapsed()));
        [spinner, hint, self.next_dialog_change()].into_iter().flatten().min().filter(|_| self.screen.has_live_area)
    }

    fn exit_with(&mut self, failure: Failure) {
        self.exit = Some(Err(failure));
    }

    /// Lets go of the session, which ends once nothing else holds it.
    pub fn let_go(&mut self) -> Result<(), Failure> {
        (self.orders, self.dialogs) = (Box::new(drop), VecDeque::new());
        self.composer.take_draft();
        self.exit.replace(Ok(())).unwrap_or(Ok(()))
    }

    pub fn leave(mut self, keyboard: &mut Keyboard) {
        self.transcript.end_turn();
        if let Some(session) = self.session.as_ref().filter(|session| self.is_session && session.is_saved) {
            self.transcript.note(&format!("To go on: lathe --resume {:.8}", session.session_id));
        }
        if !self.composer.is_empty() {
            self.transcript.note(&format!("Typed meanwhile, and not sent: {}", self.composer.draft().words()));
        }
        self.screen.use_other_screen(false);
        self.screen.draw(self.transcript.take_finished(), Frame::default());
        while let Some(wait) = self.asked_at.and_then(|at| ANSWER_WAIT.checked_sub(at.elapsed())) {
            let inputs = if input::is_readable(wait) { keyboard.read() } else { break };
            self.asked_at = self
                .asked_at
                .filter(|_| !inputs.iter().any(|input| matches!(input, Input::HasAnswered | Input::Closed)));
        }
        modes::restore();
    }
}
