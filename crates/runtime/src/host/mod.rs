//! A session that stays open for a person, on a thread of its own. A front end gives it [`Order`]s and gets [`News`].
//!
//! It is the one loop, with what lies between turns: other models and settings, other sessions, the user's own
//! commands and side questions.

mod attachment;
mod open;
mod patrol;
mod replay;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use lathe_agent::Setup;
use lathe_protocol::{Event, Failure, Operation, Reasoning};
use lathe_providers::KeySource;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::{Options, Policy, Resume, Site, Started};
use attachment::Attachment;
use open::Open;

/// The id under which the output of the user's own command comes.
pub const USERS_CALL: &str = "!";

pub enum Order {
    Operate(Operation),
    /// Joins the turn under way, or starts one. Only the `@paths` in `typed` attach files, so pasted text cannot.
    Say {
        words: String,
        typed: String,
    },
    /// The user's own command. Its output goes in front of their next words.
    Shell(String),
    Aside(String),
    /// Stops the user's command and their side questions.
    StopSideWork,
    /// Stops one of the model's commands in the background.
    StopCommand(i32),
    /// Goes over to another session, or to a new one.
    Open(Option<String>),
    /// Reads the settings and keys again, for the next turn.
    Reload,
    SetModel(String),
    /// The saved level of reasoning is to hold, whatever the flag said.
    ForgetReasoningFlag,
    /// Until [`Self::Detach`], words and answers go to the run with this session folder, and its events come back.
    Attach(PathBuf),
    Detach,
}

pub enum News {
    Event(Event),
    /// With the end of its conversation so far.
    Opened(Box<Overview>, Vec<Event>),
    Reloaded(Box<Overview>),
    /// No session is open.
    CannotOpen(Failure),
    /// These words were not sent.
    NotSent(String, Failure),
    Failed(Failure),
    /// With a note if it did not end well.
    ShellEnded(Option<String>),
    Aside(Result<String, Failure>),
    /// The model's commands that run in the background, between turns.
    Background(Vec<Running>),
    Detached,
    /// Another process has ended the session.
    Stopped,
}

#[derive(Clone, PartialEq)]
pub struct Running {
    pub id: i32,
    pub line: String,
}

#[derive(Clone)]
pub struct Overview {
    pub session_id: String,
    /// It has had a turn, so it can be resumed.
    pub is_saved: bool,
    pub model: String,
    /// The variable that its key comes from.
    pub key_variable: Option<String>,
    pub reasoning: Reasoning,
    pub policy: Policy,
    pub tokens: u64,
    pub window: Option<u64>,
    pub cost_usd: f64,
    pub notifies: bool,
    pub has_vim_keys: bool,
}

impl Overview {
    /// Of a session with nothing in it.
    fn new(site: &Site, setup: &Setup, session_id: &str) -> Self {
        let model = setup.models.model(0);
        Self {
            session_id: session_id.into(),
            is_saved: false,
            model: model.to_string(),
            key_variable: if let Some(KeySource::Variable(name)) = model.provider.key_source() {
                Some(name)
            } else {
                None
            },
            reasoning: setup.reasoning,
            policy: site.policy.clone(),
            tokens: 0,
            window: model.context_window(),
            cost_usd: 0.0,
            notifies: site.settings.notifications != Some(false),
            has_vim_keys: site.settings.vim_keys == Some(true),
        }
    }

    pub fn of(Started { agent, info, site, stored, .. }: &Started) -> Self {
        Self {
            is_saved: stored.is_some(),
            tokens: agent.session.conversation().tokens(),
            cost_usd: stored.as_ref().map_or(0.0, |stored| stored.cost_usd),
            ..Self::new(site, &agent.setup, &info.session_id)
        }
    }
}

type Tell = Arc<dyn Fn(News) + Send + Sync>;

pub struct Host {
    orders: UnboundedSender<Order>,
    thread: JoinHandle<()>,
}

impl Host {
    /// Nothing is open until the first [`Order::Open`].
    pub fn start(options: Options, tell: impl Fn(News) + Send + Sync + 'static) -> Self {
        let (orders, received) = mpsc::unbounded_channel();
        let desk = Desk { options, tell: Arc::new(tell), open: None, attachment: None, wanted: None };
        let thread =
            std::thread::spawn(move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    runtime.block_on(desk.serve(received));
                    runtime.shutdown_background();
                }
                Err(error) => (desk.tell)(News::CannotOpen(Failure::error(format!("cannot start: {error}")))),
            });
        Self { orders, thread }
    }

    pub fn orders(&self) -> UnboundedSender<Order> {
        self.orders.clone()
    }

    /// Once every sender of orders is gone, it ends the turn, stops all commands and closes the journal.
    pub fn join(self) {
        drop(self.orders);
        let _ = self.thread.join();
    }
}

struct Desk {
    options: Options,
    tell: Tell,
    open: Option<Open>,
    attachment: Option<Attachment>,
    /// The session that was last asked for.
    wanted: Option<String>,
}

impl Desk {
    async fn serve(mut self, mut orders: UnboundedReceiver<Order>) {
        while let Some(order) = orders.recv().await {
            if let Err(failure) = self.obey(order).await {
                (self.tell)(if self.open.is_some() { News::Failed(failure) } else { News::CannotOpen(failure) });
            }
        }
        if let Some(open) = self.open {
            open.close().await;
        }
    }

    async fn obey(&mut self, order: Order) -> Result<(), Failure> {
        if let Order::Operate(Operation::SetMode(mode)) = order {
            self.options.site.settings.approval_mode = Some(mode);
        }
        let attachment = self.attachment.as_ref();
        match (order, attachment, &mut self.open) {
            (Order::Open(id), ..) => {
                self.wanted = id;
                self.open_wanted().await?;
            }
            (Order::SetModel(model), ..) => {
                let mut options = self.options.clone();
                (options.site.settings.model, options.provider) = (Some(model), None);
                let earlier = std::mem::replace(&mut self.options, options);
                self.reload().await.inspect_err(|_| self.options = earlier)?;
            }
            (Order::ForgetReasoningFlag, ..) => self.options.site.settings.reasoning = None,
            (Order::Reload, ..) => self.reload().await?,
            (Order::Attach(folder), ..) => {
                let attached = Attachment::open(folder, self.tell.clone());
                self.attachment = Some(attached.inspect_err(|_| (self.tell)(News::Detached))?);
            }
            (Order::Detach, ..) => self.attachment = None,
            (Order::Say { words, .. }, Some(attachment), _) => {
                attachment.say(&words).unwrap_or_else(|failure| (self.tell)(News::NotSent(words, failure)));
            }
            (Order::Operate(operation @ Operation::Answer { .. }), Some(attachment), _) => {
                attachment.answer(operation)?
            }
            (Order::Say { words, typed }, None, Some(open)) => open.say(words, &typed),
            (Order::Operate(operation), _, Some(open)) => open.operate(operation),
            (Order::Shell(line), _, Some(open)) => open.run_for_user(line),
            (Order::Aside(question), _, Some(open)) => open.ask_aside(question),
            (Order::StopSideWork, _, Some(open)) => open.stop_side_work(),
            (Order::StopCommand(id), _, Some(open)) => open.stop_command(id),
            (.., None) => {}
        }
        Ok(())
    }

    /// The session that is open stays so if the other cannot be opened.
    async fn open_wanted(&mut self) -> Result<(), Failure> {
        let resume = self.wanted.clone().map_or(Resume::No, Resume::Id);
        // The settings are about to be read, and must be as the user left them.
        self.open.iter().for_each(Open::stop_commands);
        let started = crate::start(Options { resume, ..self.options.clone() }).await?;
        // From here on the mode changes only where the user sees it change.
        self.options.site.settings.approval_mode = Some(started.info.approval_mode);
        if let Some(earlier) = self.open.take() {
            earlier.close().await;
        }
        self.open = Some(Open::new(started, self.tell.clone()));
        Ok(())
    }

    async fn reload(&mut self) -> Result<(), Failure> {
        match &mut self.open {
            Some(open) => open.reload(&self.options).await,
            None => self.open_wanted().await,
        }
    }
}
