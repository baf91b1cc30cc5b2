//! Builds a session from lathe's parts. Every front end starts here.
//!
//! Nothing here waits for the network or walks the workspace, so the first request leaves at once.

mod briefing;
mod disk;
mod instructions;
mod journal;
mod output_schema;
mod prompt;
mod tool_filter;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lathe_agent::{Agent, AnswerCheck, Conversation, Session, Setup};
use lathe_config::{Home, Settings, user_home};
use lathe_policy::Policy;
use lathe_protocol::{ApprovalMode, Exit, Failure, Reasoning, Record, SandboxChoice, SessionInfo, Usage, VERSION};
use lathe_providers::{Client, Model, secret_variables};
use lathe_shell::{Sandbox, Shell};
use lathe_tools::Context;
use lathe_workspace::Workspace;

pub use journal::Resume;
pub use lathe_agent::Limits;
pub use lathe_shell::{plain_text, stop_all as stop_all_commands};
pub use prompt::PromptBuilder;
pub use tool_filter::ToolFilter;

/// What a front end chooses. `None` leaves a choice to the settings.
#[derive(Default)]
pub struct Options {
    pub config: Option<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub added_folders: Vec<PathBuf>,
    pub resume: Resume,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub reasoning: Option<Reasoning>,
    pub approval_mode: Option<ApprovalMode>,
    pub sandbox: Option<SandboxChoice>,
    pub limits: Limits,
    pub tools: ToolFilter,
    pub extra_instructions: Option<String>,
    pub output_schema: Option<PathBuf>,
    /// Whether the front end can put a question to the user.
    pub can_ask: bool,
}

pub struct Started {
    pub agent: Agent,
    pub info: SessionInfo,
    pub prompts: PromptBuilder,
    /// What the user should know before the run.
    pub notices: Vec<String>,
}

pub fn start(options: Options) -> Result<Started, Failure> {
    let home = Home::locate(options.config.as_deref())?;
    let settings = Settings::load(&home.settings_file)?;
    let root = folder("--workspace", options.workspace.as_deref().unwrap_or(Path::new(".")))?;
    let added = options.added_folders.iter().map(|added| folder("--add-dir", added));
    let roots = [Ok(root.clone())].into_iter().chain(added).collect::<Result<Vec<_>, _>>()?;
    let answer_check = options.output_schema.as_deref().map(output_schema::OutputSchema::load).transpose()?;
    let user_home = user_home().map(|home| lathe_workspace::resolve(&home));
    let policy = Policy {
        mode: options.approval_mode.unwrap_or(settings.approval_mode),
        sandbox: options.sandbox.unwrap_or(settings.sandbox),
        sandbox_works: Sandbox::works(),
        roots: roots.clone(),
        home: user_home.clone(),
        state_folder: lathe_workspace::resolve(&home.folder),
    };
    let mut notices = Vec::from_iter(check_sandbox(&policy)?);

    let journal = journal::open(&home.folder, &root, &options.resume)?;
    let workspace = Workspace::new(root.clone(), user_home.clone());
    let mut conversation = Conversation::default();
    let replayed = journal.replay(|record| match record {
        Record::FileSeen(version) => workspace.versions.restore(&version),
        record => conversation.apply(record),
    });
    replayed.map_err(Failure::error)?;

    let saved_model = conversation.model().or(settings.model.as_deref()).filter(|_| options.provider.is_none());
    let model = Model::choose(options.model.as_deref().or(saved_model), options.provider.as_deref())?;
    if options.limits.cost_usd.is_some() && model.cost_usd(Usage::default()).is_none() {
        notices.push(format!("the price of {model} is not known, so --max-cost cannot hold; --budget limits tokens"));
    }
    let shell = Shell {
        sandbox: Sandbox::new(roots, user_home, journal.folder().join("tmp")),
        hidden_variables: secret_variables().collect(),
        log_folder: journal.folder(),
    };
    let context =
        Arc::new(Context { workspace, shell, takes_images: model.takes_images(), created: Default::default() });
    let toolbox = options.tools.apply(lathe_tools::all(&context, model.knows_apply_patch()), &mut notices)?;
    let info = SessionInfo {
        session_id: journal.id().to_owned(),
        model: model.to_string(),
        workspace: root.display().to_string(),
        version: VERSION.into(),
        approval_mode: policy.mode,
        web_search: false,
        sandbox: policy.sandbox_state(),
        max_cost_usd: options.limits.cost_usd,
    };
    let prompts = PromptBuilder::new(context.clone(), &model, conversation.tokens());
    let briefing = briefing::SessionBriefing {
        instructions: instructions::Instructions::new(&policy, &home.folder),
        policy: policy.clone(),
        can_ask: options.can_ask,
        chat_only: options.tools.none,
        extra: options.extra_instructions,
    };
    let setup = Setup {
        client: Client::new(model, Duration::from_secs(settings.stall_timeout_s.get()))?,
        toolbox,
        disk: Box::new(disk::RealDisk { context, roots: policy.roots.clone() }),
        policy,
        briefing: Box::new(briefing),
        answer_check: answer_check.map(|check| Box::new(check) as Box<dyn AnswerCheck>),
        reasoning: options.reasoning.unwrap_or(settings.reasoning),
        limits: options.limits,
        can_ask: options.can_ask,
    };
    let session = Session::new(info.session_id.clone(), conversation, Box::new(journal::Stored(journal)));
    Ok(Started { agent: Agent { setup, session }, info, prompts, notices })
}

fn folder(flag: &str, path: &Path) -> Result<PathBuf, Failure> {
    let found = path.canonicalize().ok().filter(|found| found.is_dir());
    found.ok_or_else(|| Failure::usage(format!("{flag}: there is no folder {}; check the path", path.display())))
}

/// A sandbox that was asked for must work. One that is only the mode's default is worth a notice.
fn check_sandbox(policy: &Policy) -> Result<Option<String>, Failure> {
    const NO_SANDBOX: &str = "there is no sandbox here, since the kernel lacks Landlock (Linux 5.13 or later)";
    match (policy.sandbox, policy.mode) {
        _ if policy.sandbox_works => Ok(None),
        (SandboxChoice::On | SandboxChoice::Network, _) => {
            Err(Failure::new(Exit::SandboxUnavailable, format!("{NO_SANDBOX}; --no-sandbox runs without one")))
        }
        (SandboxChoice::Auto, ApprovalMode::Autopilot | ApprovalMode::AutoEdit) => {
            Ok(Some(format!("{NO_SANDBOX}; only allow-listed commands run without approval")))
        }
        _ => Ok(None),
    }
}
