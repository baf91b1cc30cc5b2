//! What the loop knows of a tool.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lathe_policy::{Decision, Effect};
use lathe_protocol::{FileVersion, Image, PlanItem, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether this call only brings back what lathe itself left out, and so works even if the tool is turned off.
    fn only_recalls(&self, _arguments: &Value) -> bool {
        false
    }

    /// Checks the arguments and says what the call would do, without doing any of it. An error is for the model.
    fn prepare(&self, arguments: Value) -> Result<Action, String>;
}

/// A call that is ready to run, once the gate has allowed its effect.
pub struct Action {
    pub(crate) effect: Effect,
    pub(crate) run: Box<dyn FnOnce(Grant) -> BoxFuture<'static, Outcome> + Send>,
}

impl Action {
    /// The loop waits for `run` even when the turn is interrupted, so it must heed [`Grant::cancel`] or be quick.
    pub fn new<Work>(effect: Effect, run: impl FnOnce(Grant) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = Result<Outcome, String>> + Send + 'static,
    {
        Self { effect, run: Box::new(|grant| run(grant).map(|outcome| outcome.unwrap_or_else(Outcome::error)).boxed()) }
    }
}

pub struct Grant {
    pub decision: Decision,
    pub cancel: CancellationToken,
    /// What the user has said meanwhile. It is a reason to end a wait.
    pub messages: tokio::sync::watch::Receiver<Vec<String>>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub text: String,
    pub image: Option<Image>,
    pub is_error: bool,
    /// The versions of files that the model now knows.
    pub seen: Vec<FileVersion>,
    /// It is a command's output, of which a rerun need give only what differs.
    pub is_output: bool,
    pub plan: Option<Vec<PlanItem>>,
    /// For the user.
    pub notices: Vec<String>,
}

impl Outcome {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

/// An error names the argument, and says what was expected of it.
pub fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(arguments).map_err(|error| format!("Invalid arguments: {error}."))
}
