//! Builds a session from lathe's parts. Every front end starts here.
//!
//! Nothing here waits for the network or walks the workspace, so the first request leaves at once.

mod briefing;
pub mod channel;
mod disk;
mod instructions;
mod keeper;
mod models;
mod output_schema;
mod prompt;
mod sessions;
mod site;
mod terms;
mod tool_filter;

use std::path::PathBuf;
use std::time::Duration;

use lathe_agent::{Agent, AnswerCheck, Session, Setup};
use lathe_config::Home;
use lathe_policy::Policy;
use lathe_protocol::{ApprovalMode, Exit, Failure, PrefixReason, Record, SandboxChoice, SessionInfo, VERSION};
use lathe_providers::Chain;
use lathe_store::{Store, session_folder};

pub use keeper::{CLEAN_UP_COMMAND, clean_up_after_kill, shut_down};
pub use lathe_agent::{Breakdown, Conversation, Limits, full_at};
pub use lathe_shell::plain_text;
pub use prompt::PromptBuilder;
pub use sessions::{AgreesToFork, Resume, find_session, load_conversation};
pub use site::{Site, SiteOptions};
pub use tool_filter::ToolFilter;

use briefing::SessionBriefing;
use terms::Terms;

/// What a front end chooses.
#[derive(Default)]
pub struct Options {
    pub site: SiteOptions,
    pub resume: Resume,
    pub agrees_to_fork: Option<AgreesToFork>,
    pub provider: Option<String>,
    pub limits: Limits,
    pub tools: ToolFilter,
    pub extra_instructions: Option<String>,
    pub output_schema: Option<PathBuf>,
    /// Whether a question would reach the user.
    pub reaches_user: bool,
    /// The user has said that none is to be put.
    pub never_asks: bool,
    /// The front end keeps to it. It is here so that a resumed run has it too.
    pub timeout: Option<Duration>,
    /// Commands are then stopped before the turn's changes are recorded.
    pub is_single_turn: bool,
    pub is_job: bool,
}

impl Options {
    fn can_ask(&self) -> bool {
        self.reaches_user && !self.never_asks
    }
}

pub struct Started {
    pub timeout: Option<Duration>,
    pub agent: Agent,
    pub info: SessionInfo,
    /// It is there once the first turn has begun.
    pub session_folder: PathBuf,
    pub prompts: PromptBuilder,
    /// What the user should know before the run.
    pub notices: Vec<String>,
}

pub async fn start(mut options: Options) -> Result<Started, Failure> {
    let mut notices = Vec::new();
    if let Resume::Unfinished(_) = options.resume {
        take_up_unfinished(&mut options, &mut notices)?;
    }
    let site = Site::load(options.site.clone())?;
    let (policy, state_folder, root) = (&site.policy, &site.home.folder, site.root());
    let answer_check = options.output_schema.as_deref().map(output_schema::OutputSchema::load).transpose()?;
    notices.extend(site.project.notices().into_iter().chain(check_sandbox(policy)?));

    let store = Store::open(state_folder).map_err(Failure::error)?;
    let mut stored = sessions::choose(&store, root, &options.resume)?;
    let (journal, conversation, saved) = match &mut stored {
        None => (store.start(root), Conversation::default(), 0),
        Some(stored) => {
            let journal = sessions::open(state_folder, store, stored, options.agrees_to_fork)?;
            let loaded = load_conversation(journal.store(), stored)?;
            notices.extend(
                (loaded.damaged > 0)
                    .then(|| format!("this session has damaged records ({}); going on without them", loaded.damaged)),
            );
            (journal, loaded.conversation, loaded.saved)
        }
    };
    let (id, workspace) = (journal.id().to_owned(), site.workspace());
    conversation.memory().versions().for_each(|version| workspace.versions.restore(&version));

    let (model, mut fallback) =
        models::choose(&site, options.provider.as_deref(), conversation.models(), &mut notices).await?;
    if options.limits.cost_usd.is_some() {
        models::keep_countable(&model, &mut fallback, &mut notices);
    }
    let context = site.context(workspace, &id, model.takes_images());
    let toolbox = options.tools.apply(lathe_tools::all(&context, model.knows_apply_patch()), &mut notices)?;
    let info = SessionInfo {
        session_id: id.clone(),
        model: model.to_string(),
        workspace: root.display().to_string(),
        version: VERSION.into(),
        approval_mode: policy.mode,
        web_search: false,
        sandbox: policy.sandbox_state(),
        max_cost_usd: options.limits.cost_usd,
    };
    let prompts = PromptBuilder::new(context.clone(), &model);
    let news = stored.iter().flat_map(|stored| briefing::since_last_turn(&site, stored, &conversation)).collect();
    let setup = Setup {
        models: Chain::new(site.providers.clone(), model, fallback),
        toolbox,
        disk: Box::new(disk::RealDisk { context: context.clone(), policy: policy.clone() }),
        policy: policy.clone(),
        briefing: Box::new(SessionBriefing::new(&site, &options, news)),
        keeper: Box::new(keeper::SessionKeeper { context, is_single_turn: options.is_single_turn }),
        benchmark_profile: site.benchmark_profile,
        answer_check: answer_check.map(|check| Box::new(check) as Box<dyn AnswerCheck>),
        reasoning: site.settings.reasoning.unwrap_or_default(),
        limits: options.limits,
        can_ask: options.can_ask(),
        is_single_turn: options.is_single_turn,
        is_job: options.is_job,
        terms: serde_json::to_value(Terms::of(&site, &options)).unwrap_or_default(),
    };
    let session_folder = session_folder(state_folder, &id);
    let session = Session::new(id, conversation, saved, Box::new(sessions::Stored(journal)));
    Ok(Started { timeout: options.timeout, agent: Agent { setup, session }, info, session_folder, prompts, notices })
}

/// Settles which session it is, and fills in the flags of its run.
fn take_up_unfinished(options: &mut Options, notices: &mut Vec<String>) -> Result<(), Failure> {
    let store = Store::open(&Home::locate(options.site.config.as_deref())?.folder).map_err(Failure::error)?;
    let Some(mut session) = sessions::choose(&store, &options.site.root()?, &options.resume)? else { return Ok(()) };
    // A run that has only just been killed may hold its lock for a moment longer.
    if session.status == "running" && store.wait_briefly_for(&session) {
        session = store.find(&session.id).map_err(Failure::error)?;
    }
    let (id, title) = (&session.id, &session.title);
    let names_an_earlier_run = |named: &str| {
        ![Some(id), session.last_run_id.as_ref()].iter().flatten().any(|id| id.starts_with(named)) && named != "latest"
    };
    let obstacle = match (&*session.status, &options.resume) {
        ("running", _) => Some(format!("is still running; `lathe jobs {id:.8} --follow` shows it")),
        ("tool-refused", _) => {
            Some(format!("was not cut short: it ended after a refusal. To go on: lathe --id {id:.8} \"PROMPT\""))
        }
        (_, Resume::Unfinished(Some(named))) if names_an_earlier_run(&named.trim().to_lowercase()) => {
            Some(format!("has had another run since that one; `lathe resume {id:.8}` finishes the last"))
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(Failure::error(format!("session {id:.8} {obstacle}")));
    }
    Terms::of_last_turn(&store, &session)?.fill_in(options)?;
    notices.push(match (&*session.status, options.site.settings.approval_mode.unwrap_or_default()) {
        ("ok", _) => format!("session {id:.8} has finished already, with this answer"),
        (_, mode) => {
            format!("resuming session {id:.8} ({title}) in {mode} mode, in {}", options.site.root()?.display())
        }
    });
    options.agrees_to_fork = None;
    options.resume = Resume::Id(session.id);
    Ok(())
}

/// What a new session would send before its first prompt.
pub fn opening(site: &Site) -> Result<Conversation, Failure> {
    let (options, model) = (Options::default(), site.providers.choose(site.settings.model.as_deref(), None).ok());
    let tools = lathe_tools::all(
        &site.context(site.workspace(), "none", false),
        model.as_ref().is_some_and(|model| model.knows_apply_patch()),
    );
    let (toolbox, model) =
        (options.tools.apply(tools, &mut Vec::new())?, model.map(|model| model.to_string()).unwrap_or_default());
    let mut conversation = Conversation::default();
    let prefix = toolbox.prefix(model, &SessionBriefing::new(site, &options, Vec::new()));
    conversation.apply(Record::Prefix { reason: PrefixReason::SessionStarted, prefix });
    Ok(conversation)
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
