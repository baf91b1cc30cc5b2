//! What a user can ask of lathe besides a run. Each command gives a [`Report`], and a front end only shows it.

mod approvals;
mod budget;
mod config;
mod cost;
mod diff;
mod models;
mod policy;
mod sandbox;
mod trust;
mod undo;

use clap::Subcommand;
use lathe_protocol::{ApprovalMode, Failure};
use lathe_runtime::{Site, SiteOptions};
use serde_json::Value;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show what the last turn changed
    Diff(diff::Arguments),
    /// Take back what the last turn changed, by tool or by command (-y: without asking)
    Undo(undo::Arguments),
    /// Put back what the last undo took back
    Redo(undo::Manner),
    /// List the models of the catalogue, with context sizes and prices
    Models(models::Arguments),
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

/// The same answer for a person and for a program.
pub struct Report {
    pub text: String,
    pub json: Value,
}

/// Shows what is about to be done, and says whether to go on.
pub type Confirm<'a> = &'a mut dyn FnMut(&str) -> bool;

impl Command {
    pub fn run(self, options: SiteOptions, confirm: Confirm<'_>) -> Result<Report, Failure> {
        let (site, past) = (|| Site::load(options.clone()), || Site::of_past_runs(options.clone()));
        match self {
            Self::Diff(arguments) => diff::run(&past()?, &arguments),
            Self::Undo(arguments) => undo::undo(&past()?, &arguments, confirm),
            Self::Redo(manner) => undo::redo(&past()?, &manner, confirm),
            Self::Models(arguments) => models::run(&arguments),
            Self::Usage(arguments) => cost::usage(&past()?, &arguments),
            Self::Cost(arguments) => cost::cost(&past()?, &arguments),
            Self::Budget { run_id } => budget::run(&past()?, run_id.as_deref()),
            Self::Mode { mode: None } => Ok(config::mode(&site()?)),
            Self::Mode { mode: Some(mode) } => config::run(config::Action::SetApprovalMode { mode }, options),
            Self::Config { action } => config::run(action.unwrap_or(config::Action::Show), options),
            Self::Policy { action } => policy::run(&site()?, action),
            Self::Sandbox { .. } => Ok(sandbox::status(&site()?)),
            Self::Trust(arguments) => trust::run(site()?, &arguments, confirm),
            Self::ApprovalHistory(arguments) => approvals::run(&past()?, &arguments),
        }
    }
}

fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}

/// For text that must keep to its line in a list.
fn one_line(text: &str) -> String {
    text.trim().replace('\n', "\\n")
}
