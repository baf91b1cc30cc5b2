//! What the session reports, and what follows from it.

use std::time::{Duration, Instant};

use lathe_config::variable;
use lathe_protocol::{ApprovalMode, Event, Exit, Failure, Progress, RunResult, Status, VERSION};
use lathe_runtime::host::{News, Order, Overview, USERS_CALL};

use super::{App, Work};
use crate::terminal::{desktop, modes};
use crate::view::look::{ACCENT, PLAIN, QUIET, STRONG};
use crate::view::text::{MARGIN, Row, counted, indented, piece};
use crate::view::{markdown, status};

/// Of work without the user, after which its end or its question rings the bell.
const LONG_ABSENCE: Duration = Duration::from_secs(30);
const NAMED_FILES: usize = 3;

impl App {
    pub(super) fn greet(&mut self) {
        let root = self.site.root().unwrap_or_default();
        let inside = lathe_config::user_home().and_then(|home| Some(root.strip_prefix(home).ok()?.to_owned()));
        let place = inside.map_or(root, |inside| std::path::Path::new("~").join(inside));
        let name = vec![piece("  lathe", STRONG), piece(format!(" {VERSION} · {}", place.display()), QUIET)];
        self.transcript.add(vec![name.into()]);
        if self.screen.palette.is_plain() {
            self.transcript.note("Type a task. /help lists the commands, and a line that ends in \\ goes on.");
        }
    }

    pub(super) fn take_news(&mut self, news: News) {
        match news {
            News::Event(event) => self.take_event(event),
            News::Opened(session, earlier) => {
                self.end(Work::Opening);
                (self.spent, self.background, self.transcript.past) = Default::default();
                self.adopt(*session);
                earlier.into_iter().for_each(|event| self.transcript.show(event));
                self.transcript.end_turn();
                if std::mem::take(&mut self.has_prompt_for_setup) {
                    self.submit(false);
                }
            }
            News::Reloaded(fresh) => {
                let Some(Overview { is_saved, tokens, cost_usd, model, window, policy, .. }) = self.session.take()
                else {
                    return;
                };
                let window = if model == fresh.model { window } else { fresh.window };
                // The mode may have been changed again meanwhile.
                let policy = lathe_runtime::Policy { mode: policy.mode, ..fresh.policy.clone() };
                self.adopt(Overview { is_saved, tokens, cost_usd, window, policy, ..*fresh });
            }
            News::CannotOpen(failure) if failure.exit != Exit::Credentials => self.exit_with(failure),
            News::CannotOpen(failure) => self.offer_setup(&failure),
            News::NotSent(words, failure) => {
                self.transcript.fail(&failure.message);
                self.unqueue();
                self.take_sent(&words).into_iter().for_each(|draft| self.give_back(draft));
                self.end_turn_if_none_runs();
            }
            News::Failed(failure) => {
                self.end(Work::Opening);
                self.transcript.fail(&failure.message);
                self.unqueue();
            }
            News::ShellEnded(note) => {
                self.end(Work::Shell);
                self.shell_line.clear();
                self.transcript.add_closely(indented(&note.unwrap_or_default(), QUIET, self.transcript.width));
                self.notify("your command has ended");
            }
            News::Aside(answer) => {
                self.end(Work::Aside);
                self.show_aside(answer);
            }
            News::Background(running) => self.background = running,
            News::Detached => {
                self.order(Order::Detach);
                (self.is_attached, self.is_in_turn) = (false, false);
                self.sent.clear();
                self.end(Work::Turn);
                self.transcript.end_turn();
                self.drop_questions(None);
                self.transcript.note("Detached. This is your own session again.");
            }
            News::Stopped => self.exit_with(Failure::new(Exit::Signal, "stopped from another process")),
        }
    }

    fn adopt(&mut self, session: Overview) {
        self.composer.use_vim_keys(session.has_vim_keys);
        self.note_mode(session.policy.mode);
        self.transcript.workspace = session.policy.roots[0].to_string_lossy().into();
        self.session = Some(session);
    }

    fn offer_setup(&mut self, failure: &Failure) {
        if self.end(Work::Opening).is_some() {
            // The first prompt waits in view, and is sent once there is a model.
            self.has_prompt_for_setup = !self.queue.is_empty();
            while let Some(draft) = self.queue.pop_back() {
                self.composer.put_back(draft);
            }
            self.transcript.note("No model is set up yet. It takes a minute.");
            self.run_command("/setup".into());
        } else {
            self.transcript.note(&format!("{failure}\n/setup tries again."));
        }
    }

    fn show_aside(&mut self, answer: Result<String, Failure>) {
        let bar = |mut row: Row| {
            row.spans.insert(0, piece("  │", ACCENT));
            row
        };
        match answer {
            Ok(text) => self.transcript.add(
                markdown::rows(&text, self.transcript.width.saturating_sub(3).max(1)).into_iter().map(bar).collect(),
            ),
            Err(failure) => self.transcript.fail(&failure.message),
        }
    }

    fn take_event(&mut self, event: Event) {
        let own_session = self.session.as_mut().filter(|_| !self.is_attached);
        match event {
            Event::Prompted(_) if !self.is_session => self.begin(Work::Turn),
            Event::Prompted(words) | Event::Progress(Progress::UserMessage { text: words }) => {
                own_session.into_iter().for_each(|session| session.is_saved = true);
                self.is_in_turn = true;
                self.begin(Work::Turn);
                match self.take_sent(&words) {
                    Some(draft) => self.echo(&draft.text),
                    None => self.transcript.prompt(&words),
                }
            }
            Event::Withdrawn(messages) => {
                for words in messages.into_iter().rev() {
                    let draft = self.take_sent(&words).unwrap_or_else(|| words.into());
                    self.give_back(draft);
                }
                self.end_turn_if_none_runs();
            }
            Event::Gauge { tokens, window } => {
                own_session.into_iter().for_each(|session| (session.tokens, session.window) = (tokens, window))
            }
            Event::Progress(Progress::Usage(usage)) if !self.is_attached => self.spent.add(&usage),
            Event::Progress(Progress::ApprovalRequest(request)) => {
                self.notify(&format!("{} needs your approval", request.name));
                self.ask_approval(request, true);
            }
            Event::Question { call_id, question } => {
                self.notify(&question.text);
                self.ask_question(call_id, question);
            }
            Event::Progress(Progress::ApprovalAnswered { call_id, .. }) => self.drop_questions(Some(&call_id)),
            Event::Output { call_id, lines, open_line } if call_id == USERS_CALL => {
                let row = |line: &str| Row::from(piece(format!("{MARGIN}{line}"), PLAIN));
                self.transcript.add_closely(lines.lines().map(row).collect());
                self.shell_line = open_line;
            }
            Event::Finished(result) => self.finish_turn(&result),
            event => self.transcript.show(event),
        }
    }

    fn end_turn_if_none_runs(&mut self) {
        if self.is_session && !self.is_in_turn && !self.is_attached && self.sent.is_empty() {
            self.end(Work::Turn);
        }
    }

    fn finish_turn(&mut self, result: &RunResult) {
        self.transcript.end_turn();
        self.drop_questions(None);
        self.files_read_at = None;
        let was_compaction = self.end(Work::Compaction).is_some();
        let began = if was_compaction { None } else { self.end(Work::Turn) };
        if self.queue.is_empty() {
            let first_line = result.error.as_deref().unwrap_or(&result.summary).lines().next();
            self.notify(first_line.unwrap_or("done"));
        }
        if !self.is_session {
            return self.exit = Some(Ok(()));
        }
        // A turn that failed before it began has taken its prompt with it.
        if !std::mem::take(&mut self.is_in_turn) && !was_compaction && !self.is_attached && !self.sent.is_empty() {
            let draft = self.sent.remove(0);
            self.give_back(draft);
        }
        if !self.sent.is_empty() || self.is_attached {
            self.begin(Work::Turn);
        }
        self.report(result, began);
        let is_plan = self.session.as_ref().is_some_and(|session| session.policy.mode == ApprovalMode::Plan);
        match result.status {
            Status::Ok | Status::ToolRefused
                if is_plan && self.is_idle() && self.queue.is_empty() && !result.summary.is_empty() =>
            {
                self.ask_about_plan(result.summary.clone(), false);
            }
            Status::Ok | Status::ToolRefused => {}
            _ => self.unqueue(),
        }
    }

    fn report(&mut self, result: &RunResult, began: Option<Instant>) {
        match (result.status, &result.error) {
            (Status::Interrupted, _) => self.transcript.warn("Interrupted. What was done stays; say how to go on."),
            (Status::Error, Some(error)) if result.exit_code == Exit::Credentials as u8 => {
                let variable = self.session.as_ref().and_then(|session| session.key_variable.as_ref());
                let next = variable.map(|name| {
                    format!("\nThe key comes from {name}, which goes over a saved one: quit, and correct or unset it.")
                });
                self.transcript.fail(&format!("{error}{}", next.unwrap_or_default()));
            }
            (Status::Error | Status::StepLimit | Status::CostLimit, Some(error)) => self.transcript.fail(error),
            _ => {}
        }
        let changed = match result.files_changed.len() {
            0 => return,
            1..=NAMED_FILES => result.files_changed.join(", "),
            count => counted(count, "file"),
        };
        let took = began
            .map(|began| began.elapsed())
            .filter(|took| took.as_secs() > 0)
            .map(|took| format!(" in {}", status::time(took)))
            .unwrap_or_default();
        let ways = if self.is_attached { "" } else { " · /diff · /undo" };
        self.transcript.note(&format!("Changed {changed}{took}{ways}"));
    }

    fn notify(&mut self, text: &str) {
        let is_in_ci = variable("CI").is_some_and(|value| !matches!(&*value, "false" | "0"));
        let is_wanted =
            self.session.as_ref().is_some_and(|session| session.notifies) && variable("LATHE_NO_NOTIFY").is_none();
        if is_wanted && !is_in_ci && self.attended_at.elapsed() >= LONG_ABSENCE {
            modes::send(&if self.screen.palette.is_plain() {
                "\x07".into()
            } else {
                desktop::notification(text, variable)
            });
        }
    }
}
