//! What a user can ask of lathe besides a run. Each command gives a [`Report`], and a front end only shows it.

pub mod amounts;
mod approvals;
mod auth;
mod budget;
mod checkpoint;
mod config;
mod context;
mod cost;
mod diff;
mod doctor;
mod history;
mod info;
mod init;
mod jobs;
mod kb;
mod keys;
mod models;
mod policy;
mod probe;
mod quickstart;
mod report;
mod sandbox;
pub mod slash;
mod trust;
mod undo;

use clap::Subcommand;
use lathe_protocol::{ApprovalMode, Failure, Line};
use lathe_runtime::{Site, SiteOptions, block_on};

pub use config::save_permit;
pub use report::Report;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Find your keys and local servers, test them, and save them as the models to use
    Quickstart(quickstart::Arguments),
    /// List, add or remove your providers' keys
    Keys {
        #[command(subcommand)]
        action: Option<keys::Action>,
    },
    /// Sign in to a ChatGPT plan, or show the sign-in
    #[command(after_help = auth::HELP)]
    Auth {
        #[command(subcommand)]
        action: Option<auth::Action>,
    },
    /// Forget the ChatGPT sign-in
    Logout,
    /// List the models, with context sizes and prices
    Models(models::Arguments),
    /// Draft an AGENTS.md for this workspace
    Init(init::Arguments),
    /// Find the code for some words
    Search(kb::Search),
    /// Search or look after the knowledge base
    Kb {
        #[command(subcommand)]
        action: Option<kb::Action>,
    },
    /// List, show, search, export and delete sessions
    History(history::Arguments),
    /// Copy a session, to go on in another direction
    Fork(history::Fork),
    /// List the runs in the background, or follow, steer or stop one
    Jobs(jobs::Arguments),
    /// Show what fills a session's window
    Context {
        /// A session's id, or its start [default: this folder's latest]
        id: Option<String>,
    },
    /// Show what each compaction kept
    Checkpoint(checkpoint::Arguments),
    /// Look into a run
    Debug {
        #[command(subcommand)]
        action: Debug,
    },
    /// Show what the last turn changed
    Diff(diff::Arguments),
    /// Take back what the last turn changed, by tool or by command (-y: without asking)
    Undo(undo::Arguments),
    /// Put back what the last undo took back
    Redo(undo::Manner),
    /// Show what this machine's runs have cost, by model and by day
    Usage(cost::Usage),
    /// The same, with filters, and as JSON or CSV
    Cost(cost::Cost),
    /// Show each run's tokens and cost against its limits
    Budget {
        /// A run's id, or its start [default: this workspace's latest runs]
        run_id: Option<String>,
    },
    /// Show or save the approval mode
    Mode {
        /// plan, read-only, interactive, bypass, auto-edit, autopilot or full-auto
        mode: Option<ApprovalMode>,
    },
    /// Show or change the settings
    Config {
        #[command(subcommand)]
        action: Option<config::Action>,
    },
    /// Show the model, keys, mode and today's cost
    Status,
    /// Show the settings' files, whether they are valid, and where state is kept
    Info,
    /// Check the whole set-up, with a fix for whatever fails
    Doctor(doctor::Arguments),
    /// Ask the gate about a command, without running it
    Policy {
        #[command(subcommand)]
        action: policy::Action,
    },
    /// Show what the sandbox can do on this machine
    Sandbox {
        #[arg(value_parser = ["status"])]
        action: Option<String>,
    },
    /// Let this project's own settings take effect
    Trust(trust::Arguments),
    /// Show what was allowed and refused, and by whom
    ApprovalHistory(approvals::Arguments),
}

#[derive(Debug, Subcommand)]
pub enum Debug {
    /// Show why each thing was done: prompt, reasoning, call, the gate's decision, result
    Intent {
        /// A run's id, or a session's for its last turn [default: this folder's latest]
        id: Option<String>,
    },
}

#[derive(Clone)]
pub struct Choice {
    pub label: String,
    pub detail: String,
}

impl Choice {
    pub fn new(label: impl ToString, detail: impl ToString) -> Self {
        Self { label: label.to_string(), detail: detail.to_string() }
    }
}

/// Whoever gave the command, as the front end can reach them.
pub trait User {
    /// Whether questions will be answered.
    fn is_present(&self) -> bool;

    fn wants_json(&self) -> bool;

    /// Whether the process is there for this command alone, which may then draw on stderr.
    fn ends_with_the_command(&self) -> bool {
        false
    }

    /// A part of an answer that is too long to hold. False once nobody reads it.
    fn write(&mut self, text: &str) -> Result<bool, Failure>;

    /// A line of a live run's stream. False once nobody reads it.
    fn follow(&mut self, line: Line) -> bool;

    /// Shows something at once, while the command goes on.
    fn tell(&mut self, text: &str);

    /// Shows what they have asked for in detail, and says whether to go on. With nobody present, it does.
    fn confirm(&mut self, what: &str) -> bool;

    /// Proposes something that they have not asked for. With nobody present, the answer is no.
    fn agrees(&mut self, question: &str) -> bool;

    /// The place of their choice. `current` is the one to offer first.
    fn pick(&mut self, question: &str, choices: &[Choice], current: usize) -> Option<usize>;

    /// Typed unseen, or piped in.
    fn secret(&mut self, prompt: &str) -> Result<String, Failure>;
}

impl Command {
    /// Whether it ends with a session that a person at a terminal would want opened.
    pub fn opens_a_session(&self) -> bool {
        matches!(self, Self::Fork(_))
    }

    /// It blocks.
    pub fn run(self, options: SiteOptions, user: &mut dyn User) -> Result<Report, Failure> {
        let (site, past) = (|| Site::load(options.clone()), || Site::of_past_runs(options.clone()));
        let sessions = || Site::of_sessions(options.clone());
        match self {
            Self::Init(arguments) => init::run(&sessions()?, &arguments),
            Self::Search(search) => kb::run(&site()?, kb::Action::Search(search), user),
            Self::Kb { action } => kb::run(&site()?, action.unwrap_or(kb::Action::Status), user),
            Self::History(arguments) => history::run(&sessions()?, arguments, user),
            Self::Fork(arguments) => history::fork(&sessions()?, &arguments, user),
            Self::Jobs(arguments) => jobs::run(&sessions()?, arguments, user),
            Self::Context { id } => context::run(&site()?, id.as_deref()),
            Self::Checkpoint(arguments) => checkpoint::run(&sessions()?, &arguments),
            Self::Debug { action: Debug::Intent { id } } => history::show::intent(&sessions()?, id.as_deref(), user),
            Self::Quickstart(arguments) => quickstart::run(&site()?, &arguments, user),
            Self::Keys { action } => keys::run(&site()?, action.unwrap_or(keys::Action::List), user),
            Self::Auth { action } => auth::run(action.unwrap_or(auth::Action::Status), options, user),
            Self::Logout => auth::logout(&past()?.home),
            Self::Models(arguments) => models::run(&site()?, &arguments),
            Self::Diff(arguments) => diff::run(&past()?, &arguments),
            Self::Undo(arguments) => undo::undo(&past()?, &arguments, user),
            Self::Redo(manner) => undo::redo(&past()?, &manner, user),
            Self::Usage(arguments) => cost::usage(&past()?, &arguments),
            Self::Cost(arguments) => cost::cost(&past()?, &arguments),
            Self::Budget { run_id } => budget::run(&past()?, run_id.as_deref()),
            Self::Mode { mode: None } => Ok(config::mode(&site()?)),
            Self::Mode { mode: Some(mode) } => config::run(config::Action::set_mode(mode), options),
            Self::Config { action } => config::run(action.unwrap_or(config::Action::Show), options),
            Self::Status => info::status(&site()?),
            Self::Info => info::info(&site()?),
            Self::Doctor(arguments) => doctor::run(options, &arguments),
            Self::Policy { action } => policy::run(&site()?, action),
            Self::Sandbox { .. } => Ok(sandbox::status(&site()?)),
            Self::Trust(arguments) => trust::run(site()?, &arguments, user),
            Self::ApprovalHistory(arguments) => approvals::run(&past()?, &arguments),
        }
    }
}

fn may_be_a_key(word: &str) -> bool {
    word.len() > 16
}

/// What the parser has to say about `words`: the help that was asked for, or else a mistake.
pub fn help_or_failure(error: &clap::Error, words: &[&str]) -> Result<String, Failure> {
    if !error.use_stderr() {
        return Ok(error.to_string());
    }
    // The parser repeats the word that it cannot place, which here may be a key.
    let after_keys = words.iter().skip_while(|word| **word != "keys").filter(|word| may_be_a_key(word));
    let message = after_keys.fold(error.to_string(), |message, word| message.replace(word, "[hidden]"));
    Err(Failure::usage(message.trim_start_matches("error: ").trim_end()))
}
