//! The one agent loop. A front end sends it operations and reads its events.
//!
//! The loop knows tools, the journal and what the model should be told only as traits. It promises that:
//! - whatever the model is sent is in the journal first, and so is each call's intent before its effect;
//! - every call passes the gate, and every call gets a result, however the turn ends;
//! - each request begins with the one before, until a record says that the prefix changes.

mod aside;
mod asking;
mod calls;
mod context;
mod control;
mod conversation;
mod meter;
mod model_call;
mod repeats;
mod serve;
mod session;
mod tool;
mod toolbox;
mod turn;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use lathe_policy::{Disk, LivePolicy};
use lathe_protocol::{BenchmarkProfile, Brief, Reasoning};
use lathe_providers::Chain;
use serde_json::Value;

pub use aside::ask_aside;
pub use context::breakdown::Breakdown;
pub use conversation::{Conversation, full_at};
pub use meter::Limits;
pub use session::{Journal, Session};
pub use tool::{Action, Grant, Outcome, Tool, parse_arguments};
pub use toolbox::{Offer, Toolbox};

/// What the model should know of its work. It is told each topic once, and again when that changes.
pub trait Briefing: Send + Sync {
    /// What holds at the start of a turn.
    fn standing(&self) -> Vec<Brief>;

    /// What holds under the mode as it is now.
    fn permissions(&self) -> Option<Brief>;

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

/// What stays the same through a turn.
pub struct Setup {
    pub models: Arc<Chain>,
    pub toolbox: Toolbox,
    pub policy: LivePolicy,
    pub disk: Box<dyn Disk + Send + Sync>,
    pub briefing: Box<dyn Briefing>,
    pub keeper: Box<dyn Keeper>,
    pub benchmark_profile: Option<BenchmarkProfile>,
    pub answer_check: Option<Box<dyn AnswerCheck>>,
    pub reasoning: Reasoning,
    pub limits: Limits,
    /// Whether anybody will answer an approval request.
    pub can_ask: bool,
    /// Whether anybody sees diffs and output as they come.
    pub is_watched: bool,
    pub is_single_turn: bool,
    pub is_job: bool,
    /// Stored with each turn, for whoever builds this again to resume it.
    pub terms: Value,
}

pub struct Agent {
    pub setup: Setup,
    pub next_setup: NextSetup,
    pub session: Session,
}

/// A setup that is left here holds from the next turn on. It must have the same [`LivePolicy`].
#[derive(Clone, Default)]
pub struct NextSetup(Arc<Mutex<Option<Setup>>>);

impl NextSetup {
    pub fn put(&self, setup: Setup) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(setup);
    }

    fn take(&self) -> Option<Setup> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
