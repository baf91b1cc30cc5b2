//! What the loop knows of a tool.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lathe_policy::{Decision, Effect};
use lathe_protocol::{FileVersion, Image, PlanItem, Prompt, Question, ToolSpec};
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
    pub(crate) preview: Option<Preview>,
    /// The user's answer is its result.
    pub(crate) question: Option<Question>,
}

/// The diff that a call would make, if it can be told, or the error that it would end in.
pub type Preview = Box<dyn FnOnce() -> Result<Option<String>, String> + Send>;

impl Action {
    /// The loop waits for `run` even when the turn is interrupted, so it must heed [`Grant::cancel`] or be quick.
    pub fn new<Work>(effect: Effect, run: impl FnOnce(Grant) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = Result<Outcome, String>> + Send + 'static,
    {
        let run = Box::new(|grant| run(grant).map(|outcome| outcome.unwrap_or_else(Outcome::error)).boxed());
        Self { effect, run, preview: None, question: None }
    }

    pub fn with_preview(self, preview: Preview) -> Self {
        Self { preview: Some(preview), ..self }
    }

    pub fn asking(question: Question) -> Self {
        let unasked =
            Self::new(Effect::Session { only_reads: true }, async |_| Err("Nobody is here to answer.".into()));
        Self { question: Some(question), ..unasked }
    }
}

pub struct Grant {
    pub decision: Decision,
    pub cancel: CancellationToken,
    /// What the user has said meanwhile. It is a reason to end a wait.
    pub messages: tokio::sync::watch::Receiver<Vec<Prompt>>,
    /// Takes a command's output as it comes. `None` if nobody is watching.
    pub watcher: Option<Box<dyn Fn(String, String) + Send + Sync>>,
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
    /// What it has done to files, for whoever is watching.
    pub diff: Option<String>,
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
