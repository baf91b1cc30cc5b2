//! The one agent loop. A front end sends it [`Operation`]s and reads its [`Event`]s.
//!
//! The loop knows tools, the journal and what the model should be told only as traits. It promises that:
//! - whatever the model is sent is in the journal first, and so is each call's intent before its effect;
//! - every call passes the gate, and every call gets a result, however the turn ends;
//! - each request begins with the one before, until a record says that the prefix changes.

mod calls;
mod context;
mod control;
mod conversation;
mod meter;
mod model_call;
mod repeats;
mod session;
mod tool;
mod toolbox;
mod turn;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::pin::pin;

use lathe_policy::{Disk, Policy};
use lathe_protocol::{BenchmarkProfile, Brief, Event, Failure, Operation, Part, Prompt, Reasoning};
use lathe_providers::Chain;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

pub use context::breakdown::Breakdown;
pub use conversation::{Conversation, full_at};
pub use meter::Limits;
pub use session::{Journal, Session};
pub use tool::{Action, Grant, Outcome, Tool, parse_arguments};
pub use toolbox::{Offer, Toolbox};

use control::Control;

/// What the model should know of its work. It is told each topic once, and again when that changes.
pub trait Briefing: Send + Sync {
    /// What holds at the start of a turn.
    fn standing(&self) -> Vec<Brief>;

    /// What holds for work on these paths.
    fn reached(&self, paths: &[PathBuf]) -> Vec<Brief>;

    /// Whether the topic comes from [`Self::reached`], and so can be forgotten until it is reached again.
    fn tells_again(&self, topic: &str) -> bool;
}

/// A form that the final answer must have.
pub trait AnswerCheck: Send + Sync {
    /// Tells the model the form.
    fn instruction(&self) -> String;

    /// The answer as data, or what is wrong with it.
    fn check(&self, answer: &str) -> Result<Value, String>;
}

/// Looks after the user's files and secrets while the agent works.
pub trait Keeper: Send + Sync {
    fn begin_turn(&self, prompt: &str);

    /// A tool's output, as the model may see it.
    fn mask(&self, output: String) -> String;

    /// What has happened in the background since it was last asked.
    fn news(&self) -> Vec<String>;

    /// The commands that run in the background, a line each.
    fn running(&self) -> Vec<String>;

    /// The files that the turn has changed, as far as is known before its end.
    fn changed_so_far(&self) -> Vec<String>;

    fn end_turn(&self) -> TurnEnd;
}

#[derive(Default)]
pub struct TurnEnd {
    /// As the user would name them.
    pub files_changed: Vec<String>,
    pub notices: Vec<String>,
}

/// What stays the same through a session's turns.
pub struct Setup {
    pub models: Chain,
    pub toolbox: Toolbox,
    pub policy: Policy,
    pub disk: Box<dyn Disk + Send + Sync>,
    pub briefing: Box<dyn Briefing>,
    pub keeper: Box<dyn Keeper>,
    pub benchmark_profile: Option<BenchmarkProfile>,
    pub answer_check: Option<Box<dyn AnswerCheck>>,
    pub reasoning: Reasoning,
    pub limits: Limits,
    /// Whether anybody will answer an approval request.
    pub can_ask: bool,
    pub is_single_turn: bool,
    pub is_job: bool,
    /// Stored with each turn, for whoever builds this again to resume it.
    pub terms: Value,
}

pub struct Agent {
    pub setup: Setup,
    pub session: Session,
}

impl Agent {
    /// Runs a turn for each prompt, until the front end closes, or drops its sender.
    pub async fn serve(mut self, mut operations: UnboundedReceiver<Operation>, events: UnboundedSender<Event>) {
        // `None` resumes the last turn.
        let (mut prompts, mut is_closed) = (VecDeque::<Option<Prompt>>::new(), false);
        let as_prompt = |text| Some(Prompt { parts: vec![Part::Text(text)], ..Prompt::default() });
        loop {
            let Some(prompt) = prompts.pop_front() else {
                match if is_closed { None } else { operations.recv().await } {
                    Some(Operation::Prompt(prompt)) => prompts.push_back(Some(prompt)),
                    Some(Operation::Message(text)) => prompts.push_back(as_prompt(text)),
                    Some(Operation::Resume) => prompts.push_back(None),
                    Some(Operation::Answer { call_id, approved }) => {
                        Control::new(events.clone()).answer(&call_id, approved)
                    }
                    Some(Operation::Interrupt(_)) => {}
                    Some(Operation::Close { .. }) | None => return,
                }
                continue;
            };
            let control = Control::new(events.clone());
            if is_closed {
                control.stop_asking();
            }
            let mut turn = pin!(turn::run(&self.setup, &mut self.session, &control, prompt));
            let (mut connected, mut is_stopped) = (true, false);
            let result = loop {
                tokio::select! {
                    biased;
                    operation = operations.recv(), if connected => match operation {
                        Some(Operation::Prompt(prompt)) => prompts.push_back(Some(prompt)),
                        Some(Operation::Resume) => {}
                        Some(Operation::Message(text)) => control.deliver(text),
                        Some(Operation::Interrupt(reason)) => control.interrupt(reason),
                        Some(Operation::Answer { call_id, approved }) => control.answer(&call_id, approved),
                        Some(Operation::Close { drops_queue }) => {
                            (is_closed, is_stopped) = (true, is_stopped || drops_queue);
                            control.stop_asking();
                        }
                        None => {
                            connected = false;
                            control.interrupt(Failure::error("the front end went away"));
                        }
                    },
                    result = &mut turn => break result,
                }
            };
            control.emit(Event::Finished(Box::new(result)));
            if is_stopped {
                return;
            }
            prompts.extend(control.messages.send_replace(Vec::new()).into_iter().map(as_prompt));
        }
    }
}
