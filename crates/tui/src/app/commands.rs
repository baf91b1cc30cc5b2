//! Slash commands. Each runs on a thread of its own, and puts its questions through the app.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};

use lathe_commands::slash::{self, Done, Intent, Situation};
use lathe_commands::{Choice, User};
use lathe_protocol::{Exit, Failure, Line, Operation};
use lathe_runtime::host::{News, Order};

use super::dialog::{Dialog, Reply};
use super::{App, Message, Work};
use crate::terminal::mailbox::Post;
use crate::terminal::{desktop, modes};
use crate::view::diff;
use crate::view::look::PLAIN;
use crate::view::text::{MARGIN, Row, Wrap, counted, hanging, piece};

pub enum Request {
    Show(String),
    /// With no choices, a secret is typed.
    Ask {
        question: String,
        choices: Vec<Choice>,
        current: usize,
        is_yes_or_no: bool,
        reply: Sender<Reply>,
    },
    Ended(Box<Result<Done, Failure>>),
}

struct Bridge {
    number: u64,
    post: Post<Message>,
    given_up: Arc<AtomicU64>,
    /// What has been written and not shown yet.
    open_line: String,
}

impl Bridge {
    fn is_wanted(&self) -> bool {
        self.given_up.load(Ordering::Relaxed) < self.number
    }

    fn send(&self, request: Request) {
        self.post.send(Message::Command(self.number, request));
    }

    fn ask(&self, question: &str, choices: Vec<Choice>, current: usize, is_yes_or_no: bool) -> Reply {
        let (reply, replied) = channel();
        self.send(Request::Ask { question: question.into(), choices, current, is_yes_or_no, reply });
        replied.recv().unwrap_or(Reply::Cancelled)
    }

    fn yes_or_no(&mut self, text: &str, current: usize) -> bool {
        let (about, question) = text.rsplit_once('\n').unwrap_or(("", text));
        self.tell(about);
        matches!(
            self.ask(question, vec![Choice::new("Yes", ""), Choice::new("No", "")], current, true),
            Reply::Picked(0)
        )
    }
}

impl User for Bridge {
    fn is_present(&self) -> bool {
        true
    }

    fn wants_json(&self) -> bool {
        false
    }

    fn write(&mut self, text: &str) -> Result<bool, Failure> {
        const BLOCK_BYTES: usize = 64 * 1024;
        self.open_line += text;
        if let Some(end) = self.open_line.rfind('\n').filter(|end| *end > BLOCK_BYTES) {
            let lines = self.open_line.drain(..=end).collect();
            self.send(Request::Show(lines));
        }
        Ok(self.is_wanted())
    }

    fn follow(&mut self, line: Line) -> bool {
        let event = line.into_event().into_iter().filter(|_| self.is_wanted());
        event.for_each(|event| self.post.send(Message::News(News::Event(event))));
        self.is_wanted()
    }

    fn tell(&mut self, text: &str) {
        self.send(Request::Show(text.into()));
    }

    fn confirm(&mut self, what: &str) -> bool {
        self.yes_or_no(&format!("{what}Go on?"), 0)
    }

    fn agrees(&mut self, question: &str) -> bool {
        self.yes_or_no(question, 1)
    }

    fn pick(&mut self, question: &str, choices: &[Choice], current: usize) -> Option<usize> {
        let reply = (!choices.is_empty()).then(|| self.ask(question, choices.into(), current, false));
        if let Some(Reply::Picked(at)) = reply { Some(at) } else { None }
    }

    fn secret(&mut self, prompt: &str) -> Result<String, Failure> {
        match self.ask(prompt, Vec::new(), 0, false) {
            Reply::Typed(secret) => Ok(secret),
            _ => Err(Failure::new(Exit::Signal, "cancelled")),
        }
    }
}

impl App {
    pub(super) fn run_command(&mut self, line: String) {
        let session = self.session.as_ref();
        let situation = Situation {
            options: self.site.clone(),
            session_id: session.filter(|session| session.is_saved).map(|session| session.session_id.clone()),
            model: session.map(|session| session.model.clone()),
            mode: session.map(|session| session.policy.mode),
            background: self.background.clone(),
        };
        self.command_count += 1;
        self.begin(Work::Command(self.command_count));
        let mut bridge = Bridge {
            number: self.command_count,
            post: self.post.clone(),
            given_up: self.given_up.clone(),
            open_line: String::new(),
        };
        std::thread::spawn(move || {
            let outcome = slash::run(&line, &situation, &mut bridge);
            bridge.send(Request::Show(bridge.open_line.clone()));
            bridge.send(Request::Ended(Box::new(outcome)));
        });
    }

    pub(super) fn take_request(&mut self, number: u64, request: Request) {
        match request {
            // What it had begun has been finished all the same.
            Request::Ended(outcome) if !self.is_doing(Work::Command(number)) => {
                if let Ok(Done { report, intent: Some(Intent::Reload) }) = *outcome {
                    self.finish_command(Ok(Done { report, intent: Some(Intent::Reload) }));
                }
            }
            _ if !self.is_doing(Work::Command(number)) => {}
            Request::Show(text) => self.show_report(&text),
            Request::Ask { question, choices, current, is_yes_or_no, reply } => {
                let (is_secret, yes_and_no) = (choices.is_empty(), is_yes_or_no.then_some([0, 1]));
                let dialog = Dialog::new(question.trim_end(), choices, move |_, answer| drop(reply.send(answer)));
                self.open(Dialog { selected: current, is_secret, yes_and_no, ..dialog });
            }
            Request::Ended(outcome) => {
                self.end(Work::Command(number));
                self.finish_command(*outcome);
            }
        }
    }

    pub(super) fn give_up_command(&mut self, number: u64) {
        self.given_up.store(number, Ordering::Relaxed);
        self.end(Work::Command(number));
        self.finish_command(Err(Failure::new(Exit::Signal, "cancelled")));
    }

    fn finish_command(&mut self, outcome: Result<Done, Failure>) {
        let intent = match outcome {
            Ok(Done { report, intent }) => {
                let is_advice = !report.text.starts_with(diff::OPENING);
                self.show_report(&if is_advice { slash::in_session_words(&report.text) } else { report.text });
                intent
            }
            Err(failure) if self.is_choosing_first_session => return self.exit_with(failure),
            Err(failure) => {
                self.transcript.fail(&failure.message);
                // The set-up may have got far enough.
                self.session.is_none().then_some(Intent::Reload)
            }
        };
        if std::mem::take(&mut self.is_choosing_first_session) {
            match intent {
                None | Some(Intent::Reload) => return self.exit = Some(Ok(())),
                Some(Intent::Open { .. }) => {}
                Some(_) => self.open_session(None),
            }
        }
        match intent {
            None => {}
            Some(Intent::Reload) => self.order(Order::Reload),
            Some(Intent::Open { id, draft }) => {
                self.open_session(id);
                // What in it was pasted is no longer known.
                draft.into_iter().for_each(|draft| self.composer.paste(&draft));
            }
            Some(Intent::Attach(folder)) => {
                self.is_attached = true;
                self.begin(Work::Turn);
                self.order(Order::Attach(folder));
            }
            Some(Intent::Stop(id)) => self.order(Order::StopCommand(id)),
            Some(Intent::SetModel(model)) => self.order(Order::SetModel(model)),
            Some(Intent::ReasoningSaved) => {
                [Order::ForgetReasoningFlag, Order::Reload].into_iter().for_each(|order| self.order(order))
            }
            Some(Intent::SetMode(mode)) => self.set_mode(mode),
            Some(Intent::Compact(focus)) => {
                self.begin(Work::Compaction);
                self.operate(Operation::Compact(focus));
            }
            Some(Intent::Aside(question)) => {
                self.begin(Work::Aside);
                self.order(Order::Aside(question));
            }
            Some(Intent::Copy(text)) => self.copy(&text),
            Some(Intent::Exit) => self.exit = Some(Ok(())),
        }
    }

    fn show_report(&mut self, text: &str) {
        let (width, margin) = (self.transcript.width, [piece(MARGIN, PLAIN)]);
        // A row of a table goes on under its last column.
        let rows = |line: &str| {
            let column = line.trim_end().rfind("  ").map_or(0, |gap| line[..gap].chars().count() + 2);
            let (head, rest) =
                line.split_at(line.char_indices().nth(column).filter(|_| column < width / 2).map_or(0, |(at, _)| at));
            let [lead, hang] =
                [head, &" ".repeat(head.chars().count())].map(|side| [margin[0].clone(), piece(side, PLAIN)]);
            hanging(&lead, &hang, &[piece(rest, PLAIN)], width, Wrap::Words)
        };
        let rows: Vec<Row> = match text.starts_with(diff::OPENING) {
            true => diff::rows(&diff::parse(text), false, width, usize::MAX),
            false => text.trim_end().lines().flat_map(rows).collect(),
        };
        self.transcript.add(rows);
    }

    fn copy(&mut self, text: &str) {
        let size = counted(text.lines().count(), "line");
        let asks_terminal = !self.screen.palette.is_plain();
        if asks_terminal {
            modes::send(&desktop::copy_sequence(text));
        }
        match (desktop::copy_by_program(text), asks_terminal) {
            (true, _) => self.transcript.note(&format!("Copied the last reply: {size}.")),
            (false, true) => self
                .transcript
                .note(&format!("Sent the last reply ({size}) to the terminal's clipboard, if it has one.")),
            (false, false) => self.transcript.fail("there is no clipboard here; /export writes the session to a file"),
        }
    }
}
