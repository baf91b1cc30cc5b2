//! The flags of a run.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Parser};
use lathe_commands::amounts::{dollars, duration};
use lathe_protocol::{Reasoning, VERSION};
use lathe_runtime::{Limits, Options, Resume, ToolFilter};

use crate::input;
use crate::site_flags::SiteFlags;

const USAGE: &str = "lathe [OPTIONS] [-i \"PROMPT\"]       open a session
       lathe [OPTIONS] \"PROMPT\"            do one task
       COMMAND | lathe [OPTIONS] [\"PROMPT\"]
       lathe run [OPTIONS] \"PROMPT\"
       lathe resume [OPTIONS] [SESSION]    finish a run that was cut short
       lathe COMMAND [OPTIONS]";

const AFTER_HELP: &str = "Examples:
  lathe -y \"fix the failing test\"
  git diff | lathe \"review this change\"
  lathe -c \"now do the same for @src/orders.rs\"

Exit codes: 0 ok, 1 error, 2 bad usage, 3 credentials, 4 step limit, 5 tool refused, 6 cost limit,
7 no sandbox, 124 timeout, 130 signal.";

/// A coding agent: it reads, edits, runs commands and reports.
#[derive(Debug, Parser)]
#[command(name = "lathe", version = VERSION, disable_version_flag = true, args_override_self = true)]
#[command(override_usage = USAGE, after_help = AFTER_HELP)]
pub struct Arguments {
    /// What to do, as one argument. @PATH attaches a file
    #[arg(value_name = "PROMPT")]
    pub words: Vec<String>,
    /// Read the prompt from a file
    #[arg(long, value_name = "PATH")]
    pub prompt_file: Option<PathBuf>,
    /// Open a session, with the prompt as its first message
    #[arg(short, long, conflicts_with_all = ["headless", "background", "input_json", "json", "output_json"])]
    pub interactive: bool,
    /// Never ask anything, like `lathe run`
    #[arg(short = 'p', long = "print")]
    pub headless: bool,
    /// Leave the terminal, and print the job's id; see `lathe jobs`
    #[arg(long, visible_alias = "bg")]
    pub background: bool,
    /// Take prompts, messages and answers as lines of JSON on stdin. It implies --json
    #[arg(long, conflicts_with = "background")]
    pub input_json: bool,
    /// Set for `lathe resume`.
    #[arg(skip)]
    pub resumes: bool,
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::Version)]
    version: (),

    /// The model, as provider/id [default: the session's, the settings', or that of the first key found]
    #[arg(short, long, help_heading = "Model")]
    model: Option<String>,
    /// Use this provider, and without -m its default model
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    provider: Option<String>,
    /// Models to go on with after an outage, separated by commas, or none [default: the settings', without -m]
    #[arg(long, value_name = "MODELS", help_heading = "Model")]
    fallback: Option<String>,
    /// none, minimal, low, medium, high, xhigh, max, on or default
    #[arg(long, value_name = "LEVEL", help_heading = "Model")]
    reasoning: Option<Reasoning>,
    /// Add to the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    append_system_prompt: Option<String>,
    /// Only answer: no tools, no access to files
    #[arg(long, help_heading = "Model")]
    ask: bool,

    #[command(flatten)]
    pub site: SiteFlags,
    /// Offer only these tools, separated by commas
    #[arg(long, value_name = "NAMES", help_heading = "Permissions")]
    allowed_tools: Option<Vec<String>>,
    /// Turn these tools off
    #[arg(long, value_name = "NAMES", help_heading = "Permissions")]
    disallowed_tools: Vec<String>,

    /// Go on with this folder's latest session
    #[arg(short = 'c', long = "continue", group = "session", help_heading = "Session")]
    continue_latest: bool,
    /// Go on with this session
    #[arg(long, value_name = "SESSION", group = "session", help_heading = "Session")]
    id: Option<String>,
    /// Go on with a session: its id, `latest`, or alone for a picker
    #[arg(long, value_name = "SESSION", num_args = 0..=1, default_missing_value = "", group = "session", help_heading = "Session")]
    pub resume: Option<String>,

    /// Stop after this many model replies (exit 4)
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_turns: Option<NonZeroU64>,
    /// Stop once the run has cost this many US dollars (exit 6)
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Limits")]
    max_cost: Option<f64>,
    /// Stop once this many tokens have entered the conversation (exit 6)
    #[arg(long, value_name = "TOKENS", help_heading = "Limits")]
    budget: Option<NonZeroU64>,
    /// Stop after this many milliseconds, or a time such as 90s, 10m or 2h (exit 124)
    #[arg(long, value_name = "MS", value_parser = duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,

    /// Print events as lines of JSON, with the result last
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write those lines to a file
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub output_json: Option<PathBuf>,
    /// Make the answer JSON that fits this JSON Schema
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    output_schema: Option<PathBuf>,
    /// Show each tool's whole output, and tokens and cost
    #[arg(long, help_heading = "Output")]
    pub verbose: bool,
}

impl Arguments {
    /// Whether questions are put to a person at this terminal.
    pub fn asks_here(&self) -> bool {
        !self.headless && !self.json && !self.background && !self.input_json && input::is_attended()
    }

    pub fn opens_a_session(&self) -> bool {
        let is_for_a_program =
            self.headless || self.json || self.background || self.input_json || self.output_json.is_some();
        let has_no_prompt = self.words.is_empty() && self.prompt_file.is_none();
        self.interactive || (has_no_prompt && !is_for_a_program && input::has_a_terminal())
    }

    /// Whether one run is drawn as a session would be.
    pub fn is_drawn(&self) -> bool {
        let is_plain = || lathe_tui::Palette::from_environment().is_ok_and(lathe_tui::Palette::is_plain);
        !self.json && !self.background && !self.input_json && input::owns_the_screen() && !is_plain()
    }

    pub fn into_options(mut self) -> Options {
        let (asks_here, is_watched) = (self.asks_here(), self.is_drawn());
        let mut site = self.site.into_options();
        site.settings.reasoning = self.reasoning;
        site.settings.model = self.model;
        site.settings.fallback = self.fallback.as_deref().map(lathe_config::split_list);
        Options {
            site,
            resume: match self.id.or(self.resume) {
                id if self.resumes => {
                    Resume::Unfinished(self.words.pop().or(id).or(self.continue_latest.then(|| "latest".into())))
                }
                Some(id) => Resume::Id(id),
                None if self.continue_latest => Resume::Latest,
                None => Resume::No,
            },
            provider: self.provider,
            limits: Limits {
                steps: self.max_turns.map(NonZeroU64::get),
                cost_usd: self.max_cost,
                tokens: self.budget.map(NonZeroU64::get),
            },
            tools: ToolFilter { none: self.ask, allowed: self.allowed_tools, disallowed: self.disallowed_tools },
            extra_instructions: self.append_system_prompt,
            output_schema: self.output_schema,
            agrees_to_fork: asks_here.then_some(input::agrees_to_fork),
            reaches_user: asks_here || self.background || self.input_json,
            never_asks: self.headless,
            timeout: self.timeout,
            is_single_turn: !self.input_json,
            is_job: self.background,
            is_watched,
        }
    }
}
