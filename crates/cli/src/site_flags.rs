//! The flags that say where lathe works and by which rules. A run and a command both take them.

use std::path::PathBuf;

use lathe_config::Settings;
use lathe_protocol::{ApprovalMode, BenchmarkProfile, SandboxChoice};
use lathe_runtime::SiteOptions;

#[derive(Clone, Debug, clap::Args)]
pub struct SiteFlags {
    /// Work unattended, with commands in the sandbox (approval mode autopilot)
    #[arg(short, long, alias = "yes", global = true, conflicts_with = "approval_mode", help_heading = "Permissions")]
    pub yolo: bool,
    /// plan, read-only, interactive (default), bypass, auto-edit, autopilot or full-auto
    #[arg(long, global = true, value_name = "MODE", help_heading = "Permissions")]
    approval_mode: Option<ApprovalMode>,
    /// Run any command without asking, in the sandbox, with the network cut. Profiles: read-only, workspace-write
    /// (default), hardened, full-access
    #[arg(long = "sandbox", global = true, value_name = "PROFILE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "on", help_heading = "Permissions")]
    sandbox_profile: Option<SandboxChoice>,
    /// The same, with the network on
    #[arg(long, global = true, conflicts_with = "sandbox_profile", help_heading = "Permissions")]
    sandbox_network: bool,
    /// Use no sandbox. Commands that are not on the allow-list then ask, except in full-auto
    #[arg(long, global = true, conflicts_with_all = ["sandbox_profile", "sandbox_network"], help_heading = "Permissions")]
    no_sandbox: bool,
    /// Let lathe change this folder too (repeatable)
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Permissions")]
    add_dir: Vec<PathBuf>,
    /// Let this path be read although it holds credentials (repeatable)
    #[arg(long, global = true, value_name = "PATH", help_heading = "Permissions")]
    allow_read: Vec<String>,
    /// Give commands this variable although it holds a key (repeatable)
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',', help_heading = "Permissions")]
    pass_env: Vec<String>,
    /// Say yes to every question, except to deleting, publishing and leaving the sandbox, which are refused
    #[arg(long, global = true, help_heading = "Permissions")]
    dangerously_auto_approve: bool,
    /// terminal-bench, for disposable containers: any command, no sandbox, and services left running
    #[arg(long, global = true, value_name = "PROFILE", help_heading = "Permissions")]
    #[arg(conflicts_with_all = ["sandbox_profile", "sandbox_network"])]
    pub benchmark_profile: Option<BenchmarkProfile>,

    /// The folder to work in [default: the current one]
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Session")]
    workspace: Option<PathBuf>,
    /// A state folder in place of ~/.lathe, or a settings file
    #[arg(long, global = true, value_name = "PATH", help_heading = "Session")]
    config: Option<PathBuf>,
}

impl SiteFlags {
    pub fn into_options(self) -> SiteOptions {
        let switches = [(self.sandbox_network, SandboxChoice::Network), (self.no_sandbox, SandboxChoice::Off)];
        SiteOptions {
            config: self.config,
            workspace: self.workspace,
            added_folders: self.add_dir,
            settings: Settings {
                approval_mode: self.yolo.then_some(ApprovalMode::Autopilot).or(self.approval_mode),
                sandbox: switches
                    .into_iter()
                    .find_map(|(given, choice)| given.then_some(choice))
                    .or(self.sandbox_profile),
                allow_read: self.allow_read,
                pass_env: self.pass_env,
                ..Settings::default()
            },
            auto_approve: self.dangerously_auto_approve,
            benchmark_profile: self.benchmark_profile,
        }
    }
}
