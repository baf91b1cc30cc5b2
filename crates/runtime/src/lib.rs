//! Builds a session from lathe's parts. Every front end starts here.
//!
//! Nothing here waits for the network or walks the workspace, so the first request leaves at once.

mod briefing;
mod disk;
mod instructions;
mod journal;
mod keeper;
mod models;
mod output_schema;
mod prompt;
mod site;
mod tool_filter;

use std::path::PathBuf;

use lathe_agent::{Agent, AnswerCheck, Conversation, Session, Setup};
use lathe_policy::Policy;
use lathe_protocol::{ApprovalMode, Exit, Failure, Record, SandboxChoice, SessionInfo, VERSION};
use lathe_providers::Chain;

pub use journal::Resume;
pub use keeper::{CLEAN_UP_COMMAND, clean_up_after_kill, shut_down};
pub use lathe_agent::Limits;
pub use lathe_shell::plain_text;
pub use prompt::PromptBuilder;
pub use site::{Site, SiteOptions};
pub use tool_filter::ToolFilter;

/// What a front end chooses.
#[derive(Default)]
pub struct Options {
    pub site: SiteOptions,
    pub resume: Resume,
    pub provider: Option<String>,
    pub limits: Limits,
    pub tools: ToolFilter,
    pub extra_instructions: Option<String>,
    pub output_schema: Option<PathBuf>,
    /// Whether the front end can put a question to the user.
    pub can_ask: bool,
    /// Commands are then stopped before the turn's changes are recorded.
    pub is_single_turn: bool,
}

pub struct Started {
    pub agent: Agent,
    pub info: SessionInfo,
    pub prompts: PromptBuilder,
    /// What the user should know before the run.
    pub notices: Vec<String>,
}

pub async fn start(options: Options) -> Result<Started, Failure> {
    let site = Site::load(options.site)?;
    let (policy, settings, root) = (&site.policy, &site.settings, site.root());
    let answer_check = options.output_schema.as_deref().map(output_schema::OutputSchema::load).transpose()?;
    let mut notices = site.project.notices();
    notices.extend(check_sandbox(policy)?);

    let journal = journal::open(&site.home.folder, root, &options.resume)?;
    let workspace = site.workspace();
    let mut conversation = Conversation::default();
    let replayed = journal.replay(|record| match record {
        Record::FileSeen(version) => workspace.versions.restore(&version),
        record => conversation.apply(record),
    });
    replayed.map_err(Failure::error)?;

    let (model, mut fallback) =
        models::choose(&site, options.provider.as_deref(), conversation.models(), &mut notices).await?;
    if options.limits.cost_usd.is_some() {
        models::keep_countable(&model, &mut fallback, &mut notices);
    }
    let context = site.context(workspace, journal.id(), model.takes_images());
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
        instructions: instructions::Instructions::new(policy, &site.home.folder),
        policy: policy.clone(),
        can_ask: options.can_ask,
        chat_only: options.tools.none,
        extra: options.extra_instructions,
        undone: conversation.models().first().and_then(|_| briefing::undone(&site, journal.id(), &conversation)),
    };
    let setup = Setup {
        models: Chain::new(site.providers.clone(), model, fallback),
        toolbox,
        disk: Box::new(disk::RealDisk { context: context.clone(), policy: policy.clone() }),
        policy: policy.clone(),
        briefing: Box::new(briefing),
        keeper: Box::new(keeper::SessionKeeper { context, is_single_turn: options.is_single_turn }),
        benchmark_profile: site.benchmark_profile,
        answer_check: answer_check.map(|check| Box::new(check) as Box<dyn AnswerCheck>),
        reasoning: settings.reasoning.unwrap_or_default(),
        limits: options.limits,
        can_ask: options.can_ask,
    };
    let session = Session::new(info.session_id.clone(), conversation, Box::new(journal::Stored(journal)));
    Ok(Started { agent: Agent { setup, session }, info, prompts, notices })
}

/// A sandbox that was asked for must work. One that is only the mode's default is worth a notice.
pub fn check_sandbox(policy: &Policy) -> Result<Option<String>, Failure> {
    const NO_SANDBOX: &str = "there is no sandbox here, since the kernel lacks Landlock (Linux 5.13 or later)";
    match (policy.sandbox, policy.mode) {
        _ if policy.sandbox_works => Ok(None),
        (SandboxChoice::On | SandboxChoice::Network | SandboxChoice::ReadOnly | SandboxChoice::Hardened, _) => {
            Err(Failure::new(Exit::SandboxUnavailable, format!("{NO_SANDBOX}; --no-sandbox runs without one")))
        }
        (SandboxChoice::Auto, ApprovalMode::Autopilot | ApprovalMode::AutoEdit) => {
            Ok(Some(format!("{NO_SANDBOX}; only allow-listed commands run without approval")))
        }
        _ => Ok(None),
    }
}
