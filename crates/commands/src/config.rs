//! `config` and `mode`: the user's settings.

use std::fmt::Write;

use lathe_config::{Home, Settings, SettingsFile};
use lathe_policy::{Effect, Verdict, check_rule, is_built_in};
use lathe_protocol::{ApprovalMode, Failure, SandboxChoice};
use lathe_runtime::{Site, SiteOptions};
use serde_json::json;

use crate::Report;

const ALLOW: &str = "allow_commands";
const DISALLOW: &str = "disallow_commands";
const DENY: &str = "deny_commands";

const MODES: &[(ApprovalMode, &str)] = &[
    (ApprovalMode::Plan, "changes nothing, and ends in a plan"),
    (ApprovalMode::ReadOnly, "changes nothing"),
    (ApprovalMode::Interactive, "asks before edits, and before commands that are not on the allow-list"),
    (ApprovalMode::Bypass, "edits, and asks before every command"),
    (ApprovalMode::AutoEdit, "edits, and runs commands in the sandbox with the network cut"),
    (ApprovalMode::Autopilot, "edits, and runs commands in the sandbox with the network on (-y)"),
    (ApprovalMode::FullAuto, "edits, and runs any command with no sandbox"),
];

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Show the settings in force here
    Show,
    /// Run commands that start with these words without asking
    AllowCommand(Prefix),
    /// Take commands that start with these words off the allow-list
    DisallowCommand(Prefix),
    /// Refuse commands that start with these words, in every mode
    DenyCommand(Prefix),
    /// Remove your rule with exactly these words, whichever kind it is
    RemoveRule(Prefix),
    /// Save the sandbox for every run
    SetSandbox {
        /// auto, on (workspace-write), network, off (full-access), read-only or hardened
        sandbox: SandboxChoice,
    },
    /// Save the approval mode for every run
    SetApprovalMode { mode: ApprovalMode },
}

#[derive(Debug, clap::Args)]
pub struct Prefix {
    /// Such as "npm run lint". Quote it if it has options
    #[arg(value_name = "PREFIX", required = true)]
    words: Vec<String>,
}

impl Prefix {
    fn rule(&self) -> Result<String, Failure> {
        let rule = self
            .words
            .iter()
            .flat_map(|words| words.split(' '))
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        check_rule(&rule).map(|()| rule).map_err(Failure::usage)
    }
}

pub fn run(action: Action, options: SiteOptions) -> Result<Report, Failure> {
    let home = Home::locate(options.config.as_deref())?;
    let mut file = match action {
        Action::Show => return Ok(show(&Site::load(options)?)),
        _ => SettingsFile::open(&home)?,
    };
    let mut message = change(&mut file, &action)?;
    file.save()?;
    // The project's settings may be broken, which is no reason not to save the user's.
    message.extend(Site::load(options).ok().and_then(|site| caveat(&site, &action)));
    Ok(Report { json: json!({"file": home.settings_file.to_string_lossy(), "message": message}), text: message + "\n" })
}

/// What keeps a saved change from taking effect here.
fn caveat(site: &Site, action: &Action) -> Option<String> {
    let overridden = || " Here a LATHE_ variable or the project's settings go over it.".to_owned();
    match action {
        Action::SetSandbox { sandbox } => (site.policy.sandbox != *sandbox).then(overridden),
        Action::SetApprovalMode { mode } => (site.policy.mode != *mode).then(overridden),
        Action::AllowCommand(prefix) => {
            let line = prefix.rule().ok()?.trim_end_matches(" *").to_owned();
            let decision = site.judge(&Effect::Command { line, folder: site.root().into(), outside_sandbox: false });
            (decision.verdict != Verdict::Allow).then(|| format!(" Here it still does not: {}.", decision.reason))
        }
        _ => None,
    }
}

fn change(file: &mut SettingsFile, action: &Action) -> Result<String, Failure> {
    Ok(match action {
        Action::Show => String::new(),
        Action::AllowCommand(prefix) => {
            let rule = prefix.rule()?;
            let (was_denied, _) = (file.remove(DENY, &rule), file.remove(DISALLOW, &rule));
            file.add(ALLOW, &rule);
            let lifted = if was_denied { "is no longer denied, and " } else { "" };
            format!("`{rule}` {lifted}runs without asking.")
        }
        Action::DisallowCommand(prefix) => {
            let rule = prefix.rule()?;
            // A shorter rule, or the built-in list, may cover it too.
            if !file.remove(ALLOW, &rule) || is_built_in(&rule) {
                file.add(DISALLOW, &rule);
            }
            format!(
                "`{rule}` is off the allow-list. Modes that run any command in the sandbox still run it; deny-command stops that."
            )
        }
        Action::DenyCommand(prefix) => {
            let rule = prefix.rule()?;
            file.remove(ALLOW, &rule);
            file.add(DENY, &rule);
            format!("`{rule}` is refused in every mode.")
        }
        Action::RemoveRule(prefix) => {
            let rule = prefix.rule()?;
            if ![ALLOW, DISALLOW, DENY].map(|list| file.remove(list, &rule)).contains(&true) {
                return Err(Failure::error(format!("you have no rule `{rule}`; `lathe config show` lists the rules")));
            }
            format!("The rule `{rule}` is removed.")
        }
        Action::SetSandbox { sandbox } => {
            file.set("sandbox", &sandbox.to_string());
            format!("The sandbox is now {sandbox}.")
        }
        Action::SetApprovalMode { mode } => {
            file.set("approval_mode", &mode.to_string());
            format!("The approval mode is now {mode}.")
        }
    })
}

pub fn mode(site: &Site) -> Report {
    let mut text = format!("The approval mode is {}. `lathe mode NAME` saves another:\n", site.policy.mode);
    for (mode, meaning) in MODES {
        let _ =
            writeln!(text, "{} {:12} {meaning}", if *mode == site.policy.mode { '*' } else { ' ' }, mode.to_string());
    }
    Report { text, json: json!({"approvalMode": site.policy.mode}) }
}

fn show(site: &Site) -> Report {
    let Settings { model, reasoning, allow_commands, disallow_commands, deny_commands, pass_env, allow_read, .. } =
        &site.settings;
    let rows = [
        ("model", "model", json!(model)),
        ("reasoning", "reasoning", json!(reasoning.unwrap_or_default().to_string())),
        ("approval_mode", "approvalMode", json!(site.policy.mode)),
        ("sandbox", "sandbox", json!(site.policy.sandbox.to_string())),
        ("stall_timeout_s", "stallTimeoutS", json!(site.settings.stall_timeout().as_secs())),
        (ALLOW, "allowCommands", json!(allow_commands)),
        (DISALLOW, "disallowCommands", json!(disallow_commands)),
        (DENY, "denyCommands", json!(deny_commands)),
        ("pass_env", "passEnv", json!(pass_env)),
        ("allow_read", "allowRead", json!(allow_read)),
    ];
    let mut text = format!("# {}\n", site.home.settings_file.display());
    text.extend(site.project.files().map(|file| format!("# {}\n", file.path.display())));
    text.extend(site.project.notices().iter().map(|notice| format!("# {notice}\n")));
    text.extend(rows.iter().filter(|(.., value)| !value.is_null()).map(|(key, _, value)| format!("{key} = {value}\n")));
    let fields = rows.into_iter().map(|(_, key, value)| (key, value));
    Report { text, json: fields.chain([("file", json!(site.home.settings_file.to_string_lossy()))]).collect() }
}
