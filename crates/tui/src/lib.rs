//! lathe in a terminal: a session with a prompt, or one run that is shown in the same way.
//!
//! It draws inline. What is finished goes to the terminal's own scrollback, and only the rows below are drawn again.

mod app;
mod edit;
mod terminal;
mod view;

use std::thread::JoinHandle;

use lathe_protocol::{Event, Failure, Operation};
use lathe_runtime::host::{Host, News, Order, Overview};
use lathe_runtime::{Options, SiteOptions};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use tokio::sync::mpsc::UnboundedSender;

use app::{App, Beginning, Message};
use terminal::input::Keyboard;
use terminal::mailbox::{Mailbox, Post};
pub use terminal::modes::abandon as restore_terminal;
pub use terminal::palette::Palette;

pub struct Session {
    pub options: Options,
    /// The session to go on with, or an empty one for a picker.
    pub resume: Option<String>,
    pub prompt: Option<String>,
    pub is_verbose: bool,
}

fn mailbox(signals: &[i32]) -> Result<Mailbox<Message>, Failure> {
    Mailbox::new(signals).map_err(|error| Failure::error(format!("cannot listen for signals: {error}")))
}

impl Session {
    /// Until the user leaves. stdin and stdout must be a terminal.
    pub fn run(self) -> Result<(), Failure> {
        let palette = Palette::from_environment()?;
        let mut mailbox = mailbox(&[SIGWINCH, SIGTSTP, SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        let (post, site, mut keyboard) = (mailbox.post(), self.options.site.clone(), Keyboard::default());
        let host = Host::start(self.options, move |news| post.send(Message::News(news)));
        let orders = host.orders();
        let orders = Box::new(move |order| drop(orders.send(order)));
        let beginning =
            Beginning { palette, site, orders, post: mailbox.post(), is_verbose: self.is_verbose, takes_keys: true };
        let mut app = App::session(beginning, self.resume.as_deref(), self.prompt)?;
        app.run(&mut mailbox, &mut keyboard);
        let outcome = app.let_go();
        host.join();
        app.take_messages(&mut mailbox);
        app.leave(&mut keyboard);
        outcome
    }
}

/// Shows one run, on a thread of its own. stdout must be a terminal.
pub struct Watch {
    post: Post<Message>,
    thread: JoinHandle<()>,
}

pub struct Watched {
    pub palette: Palette,
    pub site: SiteOptions,
    pub session: Overview,
    /// With this, the terminal's keys answer questions and interrupt.
    pub operations: Option<UnboundedSender<Operation>>,
    pub is_verbose: bool,
}

impl Watch {
    pub fn start(Watched { palette, site, session, operations, is_verbose }: Watched) -> Result<Self, Failure> {
        let takes_keys = operations.is_some();
        let mut mailbox = mailbox(if takes_keys { &[SIGWINCH, SIGTSTP, SIGCONT] } else { &[] })?;
        let post = mailbox.post();
        let thread = std::thread::spawn(move || {
            let orders = Box::new(move |order| {
                if let (Order::Operate(operation), Some(operations)) = (order, &operations) {
                    let _ = operations.send(operation);
                }
            });
            let (beginning, mut keyboard) = (
                Beginning { palette, site, orders, post: mailbox.post(), is_verbose, takes_keys },
                Keyboard::default(),
            );
            if let Ok(mut app) = App::one_run(beginning, session) {
                app.run(&mut mailbox, &mut keyboard);
                app.leave(&mut keyboard);
            }
        });
        Ok(Self { post, thread })
    }

    pub fn show(&self, event: Event) {
        self.post.send(Message::News(News::Event(event)));
    }

    /// Returns once all is shown and the terminal is given back.
    pub fn finish(self) {
        self.post.send(Message::End);
        let _ = self.thread.join();
    }
}
