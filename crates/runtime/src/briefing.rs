//! The system prompt, topic by topic, with what changes least first so that providers can cache the most.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use lathe_agent::{Briefing, Conversation};
use lathe_index::{Project, find_projects};
use lathe_policy::LivePolicy;
use lathe_protocol::{ApprovalMode, Brief};
use lathe_store::{Session, Store, session_folder};

use crate::instructions::{self, Instructions};
use crate::{Options, Site};

pub const UNDONE: &str = "undone";

pub struct SessionBriefing {
    instructions: Instructions,
    policy: LivePolicy,
    can_ask: bool,
    /// The model has no tools, so nothing of the workspace is read for it.
    chat_only: bool,
    extra: Option<String>,
    news: Vec<Brief>,
    /// As they were found for the tools, which spares the first turn a second look.
    projects: Mutex<Option<Vec<Project>>>,
}

impl Briefing for SessionBriefing {
    fn standing(&self) -> Vec<Brief> {
        let mut briefs = Vec::new();
        if self.chat_only {
            briefs.push(Brief::new("chat", include_str!("chat.md")));
        } else {
            briefs.push(Brief::new("role", include_str!("system.md")));
            briefs.extend(self.instructions.standing());
            briefs.extend([Brief::new("workspace", self.workspace())].into_iter().chain(self.permissions()));
        }
        briefs.extend(self.extra.iter().map(|text| Brief::new("extra", text)));
        briefs.extend(self.news.clone());
        // Finding the local time zone would cost more than the rest of the briefing.
        briefs.push(Brief::new("date", format!("Today is {} (UTC).", jiff::Timestamp::now().strftime("%F"))));
        briefs
    }

    fn permissions(&self) -> Option<Brief> {
        (!self.chat_only).then(|| Brief::new("permissions", self.describe_mode()))
    }

    fn reached(&self, paths: &[PathBuf]) -> Vec<Brief> {
        self.instructions.reached(paths)
    }

    fn tells_again(&self, topic: &str) -> bool {
        topic.starts_with(instructions::TOPIC)
            && self.instructions.standing().into_iter().all(|brief| brief.topic != topic)
    }
}

impl SessionBriefing {
    pub fn new(site: &Site, options: &Options, policy: LivePolicy, news: Vec<Brief>, projects: Vec<Project>) -> Self {
        Self {
            instructions: Instructions::new(&site.policy, &site.home.folder),
            policy,
            can_ask: options.can_ask(),
            chat_only: options.tools.none,
            extra: options.extra_instructions.clone(),
            news,
            projects: Mutex::new(Some(projects)),
        }
    }

    fn workspace(&self) -> String {
        let policy = self.policy.now();
        let (root, added) = (&policy.roots[0], &policy.roots[1..]);
        let kind = if self.instructions.is_in_repository() { "in a git repository" } else { "not under git" };
        let mut text = format!("# Workspace\n{} ({kind}, on {})", root.display(), std::env::consts::OS);
        for folder in added {
            let _ = write!(text, "\nYou may also change {}", folder.display());
        }
        let known = self.projects.lock().ok().and_then(|mut projects| projects.take());
        for (nth, project) in known.unwrap_or_else(|| find_projects(root)).into_iter().enumerate() {
            if nth == 0 {
                text += "\nProjects, with their usual commands (project instructions come first):";
            }
            let commands: String = project.commands.iter().map(|command| format!(" `{command}`")).collect();
            let _ = write!(text, "\n- ./{} ({}){commands}", project.folder.display(), project.kind);
        }
        text
    }

    fn describe_mode(&self) -> String {
        let policy = self.policy.now();
        let edits = match policy.mode {
            ApprovalMode::Plan => "Change nothing. Explore, then answer with a plan for the user to approve.",
            ApprovalMode::ReadOnly => "Change nothing.",
            ApprovalMode::Interactive => "Edits need approval.",
            _ => "You may edit files in the workspace.",
        };
        let commands = match policy.mode {
            ApprovalMode::FullAuto => "Any command may run.",
            _ if policy.runs_any_command() => {
                "Commands run without approval, except those that delete the user's files, discard changes or publish."
            }
            ApprovalMode::Bypass => "Every command needs approval.",
            ApprovalMode::Plan | ApprovalMode::ReadOnly => "Only plain reading commands run.",
            _ => "Plain reading, build and test commands run without approval, and others need it.",
        };
        let sandbox = policy
            .confinement()
            .limits()
            .map(|limits| format!(" A sandbox for commands {limits}."))
            .unwrap_or_default();
        let asking = match (policy.auto_approve, self.can_ask) {
            (true, _) => {
                " The user has approved everything beforehand, except deleting, publishing and leaving the sandbox."
            }
            (false, true) => "",
            (false, false) => " Nobody is here to approve anything, so what needs approval is refused.",
        };
        format!("# Permissions\nThe mode is {}. {edits} {commands}{sandbox}{asking}", policy.mode)
    }
}

/// What a session that goes on must be told.
pub fn since_last_turn(site: &Site, session: &Session, conversation: &Conversation) -> Vec<Brief> {
    let folder = session_folder(&site.policy.state_folder, &session.id);
    let is_log = |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|end| end == "log");
    let has_moved_logs =
        session.parent.is_some() && std::fs::read_dir(&folder).into_iter().flatten().flatten().any(is_log);
    let logs = has_moved_logs
        .then(|| Brief::new("logs", format!("All saved outputs of commands are now in {}.", folder.display())));
    undone(site, &session.id, conversation.has_told(UNDONE)).into_iter().chain(logs).collect()
}

/// Which of its turns the user has taken back.
pub fn undone(site: &Site, session_id: &str, was_told_of_any: bool) -> Option<Brief> {
    let mut undone = site.history().ok()??.turns().ok()?;
    undone.retain(|turn| turn.undone_by.is_some());
    if !undone.is_empty() {
        let store = Store::open(&site.home.folder).ok()?;
        store.keep_turns_of(&store.find(session_id).ok()?, &mut undone).ok()?;
    }
    let requests: String = undone.iter().rev().map(|turn| format!("\n- {:?}", turn.prompt)).collect();
    match requests.is_empty() {
        true => was_told_of_any.then(|| Brief::new(UNDONE, "The user has put back the changes that they had undone.")),
        false => Some(Brief::new(
            UNDONE,
            format!(
                "The user has undone your changes to files for these requests, so read before you rely on them:{requests}"
            ),
        )),
    }
}
