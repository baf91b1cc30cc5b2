//! Changes to the user's settings.

use clap::ArgAction;
use lathe_config::{Home, Origin, Settings, SettingsFile, Vault, switch};
use lathe_policy::{Effect, Verdict, check_glob, check_rule, is_built_in};
use lathe_protocol::{ApprovalMode, Failure, Permit, SandboxChoice};
use lathe_providers::Providers;
use lathe_runtime::{Site, SiteOptions};
use serde_json::json;

use crate::Report;

const ALLOW: &str = "allow_commands";
const DISALLOW: &str = "disallow_commands";
const DENY: &str = "deny_commands";
const EDITS: &str = "allow_edits";
const SITES: &str = "allow_sites";

#[derive(Debug, clap::Subcommand)]
pub enum Change {
    /// Save any setting, such as `reasoning high` or `providers.corp.base_url https://llm.example.com/v1`
    Set {
        key: String,
        /// A list is separated by commas
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take a setting back to its default
    Unset { key: String },
    /// Save the model for every run
    SetModel {
        /// provider/id
        model: String,
    },
    /// Save the approval mode for every run
    SetApprovalMode { mode: ApprovalMode },
    /// Save the sandbox for every run
    SetSandbox {
        /// auto, on (workspace-write), network, off (full-access), read-only or hardened
        sandbox: SandboxChoice,
    },
    /// Save whether interactive sessions search the web
    SetWebSearch(Switch),
    /// Save whether the end of a long turn rings the bell
    SetNotifications(Switch),
    /// Save whether a crash leaves a report on this machine
    SetCrashReports(Switch),
    /// Run commands that start with these words without asking
    AllowCommand(Prefix),
    /// Take commands that start with these words off the allow-list
    DisallowCommand(Prefix),
    /// Refuse commands that start with these words, in every mode
    DenyCommand(Prefix),
    /// Edit files that match this pattern without asking
    AllowEdits {
        /// Such as "src/**", or an absolute one for a single project
        glob: String,
    },
    /// Remove your rule with exactly these words, whichever kind it is
    RemoveRule(Prefix),
    /// Open this site's pages without asking
    AllowSite(WebSite),
    /// Ask about this site again
    DisallowSite(WebSite),
}

#[derive(Debug, clap::Args)]
pub struct Switch {
    #[arg(value_name = "on|off", value_parser = switch, action = ArgAction::Set)]
    is_on: bool,
}

#[derive(Debug, clap::Args)]
pub struct WebSite {
    /// docs.example.com, or *.example.com for its subdomains
    #[arg(value_parser = host)]
    site: String,
}

#[derive(Debug, clap::Args)]
pub struct Prefix {
    /// Such as "npm run lint". Quote it if it has options
    #[arg(value_name = "PREFIX", required = true)]
    words: Vec<String>,
}

impl Prefix {
    fn rule(&self) -> Result<String, Failure> {
        let words = self.words.iter().flat_map(|words| words.split(' ')).filter(|word| !word.is_empty());
        let rule = Vec::from_iter(words).join(" ");
        check_rule(&rule).map(|()| rule).map_err(Failure::usage)
    }
}

/// People paste a whole address.
fn host(typed: &str) -> Result<String, &'static str> {
    let typed = typed.trim().to_lowercase();
    let host = typed
        .split_once("://")
        .map_or(&*typed, |(_, rest)| rest)
        .split(['/', '?', '#'])
        .next()
        .unwrap_or_default()
        .trim_end_matches('.');
    let labels: Vec<_> = host.strip_prefix("*.").unwrap_or(host).split('.').collect();
    let is_label =
        |label: &&str| !label.is_empty() && label.chars().all(|letter| letter.is_alphanumeric() || letter == '-');
    (labels.len() > 1 && labels.iter().all(is_label))
        .then(|| host.into())
        .ok_or("give a site such as docs.example.com or *.example.com")
}

pub fn run(change: &Change, options: SiteOptions) -> Result<Report, Failure> {
    let home = Home::locate(options.config.as_deref())?;
    let mut file = SettingsFile::open(&home)?;
    let mut message = apply(&mut file, change, &home)?;
    let was_valid = || {
        Settings::from_file(&home.settings_file)
            .and_then(|saved| Providers::load(&home, &saved, Vault::default()))
            .is_ok()
    };
    match file.settings().and_then(|settings| Providers::load(&home, &settings, Vault::default())) {
        Ok(_) => file.save()?,
        Err(_) if matches!(change, Change::Unset { .. }) && !was_valid() => file.save_unchecked()?,
        Err(failure) => return Err(failure),
    }
    // The project's settings may be broken, which is no reason not to save the user's.
    message.extend(Site::load(options).ok().and_then(|site| caveat(&site, change)));
    Ok(Report::saying(message, json!({"file": home.settings_file.to_string_lossy()})))
}

/// Saves what the user has answered to an approval, and says what that means.
pub fn save_permit(permit: &Permit, options: &SiteOptions) -> Result<String, Failure> {
    let changes = match permit {
        Permit::Edits(glob) => vec![Change::AllowEdits { glob: glob.clone() }],
        Permit::Commands(rules) => {
            rules.iter().try_for_each(|rule| check_rule(rule)).map_err(Failure::usage)?;
            rules.iter().map(|rule| Change::AllowCommand(Prefix { words: vec![rule.clone()] })).collect()
        }
        Permit::Line(_) => Vec::new(),
    };
    changes.iter().map(|change| Ok(run(change, options.clone())?.text)).collect()
}

/// What keeps a saved change from taking effect here.
fn caveat(site: &Site, change: &Change) -> Option<String> {
    let key = match change {
        Change::Set { key, .. } => key,
        Change::SetModel { .. } => "model",
        Change::SetSandbox { .. } => "sandbox",
        Change::SetApprovalMode { .. } => "approval_mode",
        Change::AllowCommand(prefix) => {
            let line = prefix.rule().ok()?.trim_end_matches(" *").to_owned();
            if line.contains('*') {
                return (line == "*").then(|| " That is every command but those that always ask.".into());
            }
            let decision = site.judge(&Effect::Command { line, folder: site.root().into(), outside_sandbox: false });
            return (decision.verdict != Verdict::Allow)
                .then(|| format!(" Here it still does not: {}.", decision.reason));
        }
        _ => return None,
    };
    match &site.layers.in_force().into_iter().find(|setting| setting.key == key)?.origins[..] {
        [Origin::Environment] => Some(format!(" Here LATHE_{} goes over it.", key.to_uppercase())),
        [Origin::Project(file)] => Some(format!(" Here {} goes over it.", file.display())),
        _ => None,
    }
}

fn apply(file: &mut SettingsFile, change: &Change, home: &Home) -> Result<String, Failure> {
    let mut turn = |key, what: &str, Switch { is_on }: &Switch| {
        file.set(key, *is_on);
        format!("{what} now {}.", if *is_on { "on" } else { "off" })
    };
    Ok(match change {
        Change::SetWebSearch(switch) => turn("web_search", "Web search is", switch),
        Change::SetNotifications(switch) => turn("notifications", "Notifications are", switch),
        Change::SetCrashReports(switch) => turn("crash_reports", "Crash reports are", switch),
        Change::Set { key, value } => {
            let set = file.set_typed(key, value)?;
            let rules = [&set.allow_commands, &set.disallow_commands, &set.deny_commands];
            rules.into_iter().flatten().try_for_each(|rule| check_rule(rule)).map_err(Failure::usage)?;
            set.allow_edits.iter().try_for_each(|glob| check_glob(glob)).map_err(Failure::usage)?;
            set.allow_sites.iter().try_for_each(|site| host(site).map(drop)).map_err(Failure::usage)?;
            name_models_in_full(file, &set, home)?.unwrap_or_else(|| format!("{key} is saved."))
        }
        Change::SetModel { model } => {
            name_models_in_full(file, &Settings { model: Some(model.clone()), ..Settings::default() }, home)?
                .unwrap_or_default()
        }
        Change::Unset { key } => match file.unset(key)? {
            true => format!("{key} is no longer set."),
            false => {
                return Err(Failure::error(format!("your settings do not have {key}; `lathe config show` lists them")));
            }
        },
        Change::SetSandbox { sandbox } => {
            file.set("sandbox", sandbox.to_string());
            format!("The sandbox is now {sandbox}.")
        }
        Change::SetApprovalMode { mode } => {
            file.set("approval_mode", mode.to_string());
            format!("The approval mode is now {mode}.")
        }
        Change::AllowCommand(prefix) => {
            let rule = prefix.rule()?;
            let (was_denied, _) = (file.remove(DENY, &rule), file.remove(DISALLOW, &rule));
            file.add(ALLOW, &rule);
            let lifted = if was_denied { "is no longer denied, and " } else { "" };
            format!("`{rule}` {lifted}runs without asking.")
        }
        Change::AllowEdits { glob } => {
            check_glob(glob).map_err(Failure::usage)?;
            file.add(EDITS, glob);
            format!("Files that match {glob} are edited without asking.")
        }
        Change::DisallowCommand(prefix) => {
            let rule = prefix.rule()?;
            // A shorter rule, or the built-in list, may cover it too.
            if !file.remove(ALLOW, &rule) || is_built_in(&rule) {
                file.add(DISALLOW, &rule);
            }
            format!(
                "`{rule}` is off the allow-list. Modes that run any command in the sandbox still run it; deny-command stops that."
            )
        }
        Change::DenyCommand(prefix) => {
            let rule = prefix.rule()?;
            file.remove(ALLOW, &rule);
            file.add(DENY, &rule);
            format!("`{rule}` is refused in every mode.")
        }
        Change::RemoveRule(prefix) => {
            let is_for_edits = file.remove(EDITS, &prefix.words.join(" "));
            let rule = if is_for_edits { prefix.words.join(" ") } else { prefix.rule()? };
            if !is_for_edits && ![ALLOW, DISALLOW, DENY].map(|list| file.remove(list, &rule)).contains(&true) {
                return Err(Failure::error(format!("you have no rule `{rule}`; `lathe config show` lists the rules")));
            }
            format!("The rule `{rule}` is removed.")
        }
        Change::AllowSite(WebSite { site }) => {
            file.add(SITES, site);
            format!("{site} is on the list of allowed sites.")
        }
        Change::DisallowSite(WebSite { site }) => match file.remove(SITES, site) {
            true => format!("{site} is off the list of allowed sites."),
            false => {
                return Err(Failure::error(format!(
                    "{site} is not on your list of allowed sites; `lathe config show` has it"
                )));
            }
        },
    })
}

/// Saves the models that `set` names as provider/id, so that no later key changes what they mean. `None` if it names none.
fn name_models_in_full(file: &mut SettingsFile, set: &Settings, home: &Home) -> Result<Option<String>, Failure> {
    let Some(names) = set.model.clone().map(|model| vec![model]).or(set.fallback.clone()) else { return Ok(None) };
    let providers = Providers::load(home, &file.settings()?, Vault::read(home)?)?;
    let models = names.iter().map(|name| providers.choose(Some(name), None)).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = models.iter().map(ToString::to_string).collect();
    let mut message = match (&set.model, names.is_empty()) {
        (Some(_), _) => format!("The model is now {}.", names[0]),
        (None, true) => "There is now no fallback.".into(),
        (None, false) => format!("The fallback is now {}.", names.join(", then ")),
    };
    if set.model.is_some() {
        file.set("model", &names[0]);
        let fallback = file.settings()?.fallback.unwrap_or_default().join(", then ");
        message.extend((!fallback.is_empty()).then(|| {
            format!(" In an outage your code still goes to {fallback}; `lathe config unset fallback` ends that.")
        }));
    } else {
        file.set_list("fallback", &names);
    }
    for model in &models {
        message.extend(
            providers.meant_by(model).map(|near| format!(" The catalogue lacks {model}; did you mean {near}?")),
        );
        message.extend(model.provider.check_set_up().err().map(|failure| format!(" It is not set up yet: {failure}.")));
    }
    Ok(Some(message))
}
