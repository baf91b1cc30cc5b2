//! `config` and `mode`: the user's settings.

mod change;
mod show;

use lathe_config::Settings;
use lathe_protocol::{ApprovalMode, Failure};
use lathe_runtime::{Site, SiteOptions};

pub use change::save_permit;
pub use show::{MODES, mode};

use crate::{Report, doctor, models};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Show the settings in force here, and where each comes from
    Show,
    #[command(flatten)]
    Change(change::Change),
    /// List the providers, and how to set each up
    ListProviders,
    /// List the models, like `lathe models`
    ListModels(models::Arguments),
    /// Send a few words to your model and its fallbacks
    Test {
        /// Only to this one
        model: Option<String>,
    },
    /// Print the JSON Schema of config.toml, for an editor
    Schema,
}

impl Action {
    pub fn set_mode(mode: ApprovalMode) -> Self {
        Self::Change(change::Change::SetApprovalMode { mode })
    }
}

pub fn run(action: Action, options: SiteOptions) -> Result<Report, Failure> {
    match action {
        Action::Show => Ok(show::settings(&Site::load(options)?)),
        Action::Change(change) => change::run(&change, options),
        Action::ListProviders => Ok(show::providers(&Site::load(options)?)),
        Action::ListModels(arguments) => models::run(&Site::load(options)?, &arguments),
        Action::Test { model } => doctor::test(&Site::load(options)?, model.as_deref()),
        Action::Schema => Ok(Report::new(format!("{:#}\n", Settings::schema()), Settings::schema())),
    }
}
