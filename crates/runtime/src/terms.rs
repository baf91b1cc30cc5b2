//! What a run was allowed and asked to keep to. Each turn stores it, so that `resume` finishes on the same terms.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use lathe_agent::Limits;
use lathe_config::Settings;
use lathe_protocol::{ApprovalMode, BenchmarkProfile, Failure, Reasoning, Record, SandboxChoice};
use lathe_store::{Session, Store};
use serde::{Deserialize, Serialize};

use crate::{Options, Site, ToolFilter};

/// This is a stored format: a change needs a migration.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    workspace: PathBuf,
    added_folders: Vec<PathBuf>,
    /// If it was not the state folder's own.
    settings_file: Option<PathBuf>,
    never_asks: bool,
    timeout_ms: Option<u64>,
    approval_mode: ApprovalMode,
    sandbox: SandboxChoice,
    auto_approve: bool,
    benchmark_profile: Option<BenchmarkProfile>,
    allow_read: Vec<String>,
    pass_env: Vec<String>,
    reasoning: Option<Reasoning>,
    limits: Limits,
    tools: ToolFilter,
    extra_instructions: Option<String>,
    output_schema: Option<PathBuf>,
}

impl Terms {
    pub fn of(site: &Site, options: &Options, reasoning: Reasoning) -> Self {
        let policy = &site.policy;
        Self {
            workspace: site.root().into(),
            added_folders: policy.roots[1..].into(),
            settings_file: options
                .site
                .config
                .as_ref()
                .filter(|config| config.is_file())
                .and_then(|file| file.canonicalize().ok()),
            never_asks: options.never_asks,
            timeout_ms: options.timeout.map(|timeout| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX)),
            approval_mode: policy.mode,
            sandbox: policy.sandbox,
            auto_approve: policy.auto_approve,
            benchmark_profile: site.benchmark_profile,
            allow_read: site.flags.allow_read.clone(),
            pass_env: site.flags.pass_env.clone(),
            reasoning: Some(reasoning),
            limits: options.limits,
            tools: options.tools.clone(),
            extra_instructions: options.extra_instructions.clone(),
            output_schema: options.output_schema.as_ref().and_then(|file| file.canonicalize().ok()),
        }
    }

    pub fn of_last_turn(store: &Store, session: &Session) -> Result<Self, Failure> {
        let mut terms = None;
        let read = store.records_backwards(session, |stored| {
            if !stored.is("turnStarted") {
                return ControlFlow::Continue(());
            }
            if let Some(Record::TurnStarted { terms: stored, .. }) = stored.record() {
                terms = serde_json::from_value(stored).ok();
            }
            ControlFlow::Break(())
        });
        read.map_err(Failure::error)?;
        terms.ok_or_else(|| {
            Failure::error(format!(
                "the flags of that run cannot be read; go on with: lathe --id {} \"continue\"",
                session.id
            ))
        })
    }

    /// A flag that is given now goes over the one that was given then.
    pub fn fill_in(self, options: &mut Options) -> Result<(), Failure> {
        if let Some(file) =
            self.settings_file.filter(|_| options.site.config.as_ref().is_none_or(|config| !config.is_file()))
        {
            if !file.is_file() || options.site.config.is_some() {
                return Err(Failure::usage(format!(
                    "that run had the settings {}; pass them, or others, with --config FILE",
                    file.display()
                )));
            }
            options.site.config = Some(file);
        }
        options.never_asks |= self.never_asks;
        options.timeout = options.timeout.or(self.timeout_ms.map(Duration::from_millis));
        let Options { site, limits, tools, .. } = options;
        let names_permissions = site.settings.approval_mode.is_some() || site.settings.sandbox.is_some();
        let then = Settings {
            approval_mode: Some(self.approval_mode),
            sandbox: Some(self.sandbox),
            reasoning: self.reasoning,
            allow_read: self.allow_read,
            pass_env: self.pass_env,
            ..Settings::default()
        };
        site.settings = then.under(std::mem::take(&mut site.settings));
        site.workspace.get_or_insert(self.workspace);
        site.added_folders.extend(self.added_folders.into_iter().filter(|folder| folder.is_dir()));
        if !names_permissions {
            site.auto_approve |= self.auto_approve;
            site.benchmark_profile = site.benchmark_profile.or(self.benchmark_profile);
        }
        *limits = Limits {
            steps: limits.steps.or(self.limits.steps),
            cost_usd: limits.cost_usd.or(self.limits.cost_usd),
            tokens: limits.tokens.or(self.limits.tokens),
        };
        tools.none |= self.tools.none;
        tools.allowed = tools.allowed.take().or(self.tools.allowed);
        tools.disallowed.extend(self.tools.disallowed);
        options.extra_instructions = options.extra_instructions.take().or(self.extra_instructions);
        options.output_schema = options.output_schema.take().or(self.output_schema);
        Ok(())
    }
}
