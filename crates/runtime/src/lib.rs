//! Builds a session from lathe's parts. Every front end starts here.
//!
//! Nothing here waits for the network or walks the workspace, so the first request leaves at once.

mod briefing;
pub mod channel;
mod disk;
mod embedder;
pub mod host;
mod instructions;
mod keeper;
mod models;
mod output_schema;
mod prompt;
mod sessions;
mod setup;
mod site;
mod terms;
mod tool_filter;

use std::path::PathBuf;
use std::time::Duration;

use lathe_agent::{Agent, Session};
use lathe_config::Home;
use lathe_protocol::{ApprovalMode, Exit, Failure, PrefixReason, Record, SandboxChoice, SessionInfo, VERSION};
use lathe_store::{Store, session_folder};

pub use keeper::{CLEAN_UP_COMMAND, clean_up_after_kill, shut_down};
pub use lathe_agent::{Breakdown, Conversation, Limits, full_at};
pub use lathe_policy::{Confinement, Policy};
pub use lathe_shell::plain_text;
pub use prompt::PromptBuilder;
pub use sessions::{AgreesToFork, Resume, find_session, load_conversation};
pub use site::{Site, SiteOptions};
pub use tool_filter::ToolFilter;

use briefing::SessionBriefing;
use terms::Terms;

/// What a front end chooses.
#[derive(Clone, Default)]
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
    /// Somebody sees diffs and output as they come, and can answer the model's own questions if any reach them.
    pub is_watched: bool,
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
    pub site: Site,
    /// `None` for a new session.
    stored: Option<lathe_store::Session>,
}

pub async fn start(mut options: Options) -> Result<Started, Failure> {
    let mut notices = Vec::new();
    if let Resume::Unfinished(_) = options.resume {
        take_up_unfinished(&mut options, &mut notices)?;
    }
    let site = Site::load(options.site.clone())?;
    let (state_folder, root) = (&site.home.folder, site.root());
    notices.extend(site.project.notices().into_iter().chain(check_sandbox(&site.policy)?));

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
    let (id, context) = (journal.id().to_owned(), site.context(journal.id()));
    conversation.memory().versions().for_each(|version| context.workspace.versions.restore(&version));

    let news = stored.iter().flat_map(|stored| briefing::since_last_turn(&site, stored, &conversation)).collect();
    let (setup, prompts) = setup::build(&site, &options, &context, conversation.models(), news, &mut notices).await?;
    let info = SessionInfo {
        session_id: id.clone(),
        model: setup.models.model(0).to_string(),
        workspace: root.display().to_string(),
        version: VERSION.into(),
        approval_mode: site.policy.mode,
        web_search: false,
        sandbox: site.policy.sandbox_state(),
        max_cost_usd: options.limits.cost_usd,
    };
    let session_folder = session_folder(state_folder, &id);
    let session = Session::new(id, conversation, saved, Box::new(sessions::Stored(journal)));
    let agent = Agent { setup, next_setup: Default::default(), session };
    Ok(Started { timeout: options.timeout, agent, info, session_folder, prompts, notices, site, stored })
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
    let (context, projects) = (site.context("none"), lathe_index::find_projects(site.root()));
    let tools = lathe_tools::all(&context, model.as_ref().is_some_and(|model| model.knows_apply_patch()), &projects);
    let (toolbox, model) =
        (options.tools.apply(tools, &mut Vec::new())?, model.map(|model| model.to_string()).unwrap_or_default());
    let mut conversation = Conversation::default();
    let prefix =
        toolbox.prefix(model, &SessionBriefing::new(site, &options, context.policy.clone(), Vec::new(), projects));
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

/// For work outside a run that uses the network.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::error)?;
    let outcome = runtime.block_on(work);
    // A lookup of a name, or of a key, that has timed out may still be blocked.
    runtime.shutdown_background();
    Ok(outcome)
}
