//! The table of approval modes. `docs/permissions.md` shows it as a table.

use std::path::{Path, PathBuf};

use lathe_protocol::{ApprovalMode, Permit, SandboxChoice, SandboxState, placeholders};

use crate::allow_list::{Listing, Lists};
use crate::danger::{Danger, danger};
use crate::places::Places;
use crate::script::Script;
use crate::unwrap::unwrapped;
use crate::{Confinement, Decision, Disk, Effect, Rules, Verdict, sensitive};

/// The kernel's limit for one argument of a program, which the line becomes.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: ApprovalMode,
    pub sandbox: SandboxChoice,
    /// Whether this kernel can confine commands.
    pub sandbox_works: bool,
    /// `--dangerously-auto-approve`.
    pub auto_approve: bool,
    /// Whether the user trusts the workspace, so that its builds may use the network.
    pub trusted: bool,
    pub rules: Rules,
    /// The workspace and the folders added to it.
    pub roots: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// lathe's own settings and sessions.
    pub state_folder: PathBuf,
}

/// Who can say yes.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    AnyApproval,
    APerson,
}

impl Policy {
    pub fn decide(&self, effect: &Effect, disk: &dyn Disk) -> Decision {
        match effect {
            Effect::Read(path) => Decision { only_reads: true, ..self.decide_read(path, disk) },
            Effect::Write(paths) => self.decide_write(paths, disk),
            Effect::Session { only_reads } => {
                Decision { only_reads: *only_reads, ..unconfined(Verdict::Allow, "it stays within the session") }
            }
            Effect::Command { line, .. } if line.len() > MAX_COMMAND_BYTES => {
                refuse("the command is longer than 128 KiB; write it to a file and run that")
            }
            Effect::Command { line, .. } if placeholders(line).next().is_some() => {
                refuse("it holds the placeholder of a secret, which only the file tools turn back into its value")
            }
            Effect::Command { folder, .. } if !self.is_inside(folder) => {
                refuse(format!("the folder {} is outside the workspace", folder.display()))
            }
            Effect::Command { line, folder, outside_sandbox } => {
                self.decide_command(line, folder, *outside_sandbox, disk)
            }
        }
    }

    /// How a command that runs without a question is confined, unless the allow-list knows better.
    pub fn confinement(&self) -> Confinement {
        match (self.sandbox, self.mode) {
            _ if !self.sandbox_works => Confinement::None,
            (SandboxChoice::Off, _) | (SandboxChoice::Auto, ApprovalMode::FullAuto) => Confinement::None,
            (SandboxChoice::ReadOnly, _) => Confinement::ReadOnly,
            _ if self.mode.is_read_only() => Confinement::ReadOnly,
            (SandboxChoice::Hardened, _) => Confinement::Hardened,
            (SandboxChoice::Network, _) | (SandboxChoice::Auto, ApprovalMode::Autopilot) => {
                Confinement::Workspace { network: true }
            }
            _ => Confinement::Workspace { network: false },
        }
    }

    pub fn sandbox_state(&self) -> SandboxState {
        match self.confinement() {
            Confinement::None => SandboxState::Off,
            confinement if confinement.has_network() => SandboxState::Network,
            _ => SandboxState::On,
        }
    }

    /// Whether a command that is on no list runs without a question.
    pub fn runs_any_command(&self) -> bool {
        let asks_by_default = matches!(self.mode, ApprovalMode::Interactive | ApprovalMode::Bypass);
        let confined = self.confinement() != Confinement::None;
        self.mode == ApprovalMode::FullAuto || (confined && (!asks_by_default || self.sandbox != SandboxChoice::Auto))
    }

    fn is_inside(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    fn ask(&self, needs: Needs, reason: impl Into<String>) -> Decision {
        match (self.auto_approve, needs) {
            (false, _) => unconfined(Verdict::Ask, reason),
            (true, Needs::AnyApproval) => unconfined(Verdict::AutoApprove, reason),
            (true, Needs::APerson) => refuse(reason.into() + ", which only a person can approve"),
        }
    }

    fn decide_read(&self, path: &Path, disk: &dyn Disk) -> Decision {
        let name = path.display();
        if disk.is_secret(path) {
            refuse(format!("{name} may hold credentials, and --allow-read does not name it"))
        } else if self.sandbox == SandboxChoice::Hardened && !disk.is_readable_when_hardened(path) {
            refuse(format!("the hardened sandbox keeps {name} out of reach, and --allow-read does not name it"))
        } else if self.mode != ApprovalMode::FullAuto && disk.is_env_file(path) {
            self.ask(Needs::AnyApproval, format!("{name} usually holds secrets"))
        } else {
            unconfined(Verdict::Allow, "it only reads")
        }
    }

    fn decide_write(&self, paths: &[PathBuf], disk: &dyn Disk) -> Decision {
        let mode = self.mode;
        let find = |test: &dyn Fn(&Path) -> bool| paths.iter().find(|path| test(path)).map(|path| path.display());
        let is_guarded = |path: &Path| sensitive::is_guarded(path, &self.roots) || disk.is_guarded(path);
        if self.mode.is_read_only() {
            refuse(format!("{mode} mode changes no files"))
        } else if let Some(path) = find(&|path| !self.is_inside(path)) {
            refuse(format!("{path} is outside the workspace, and --add-dir does not name it"))
        } else if let Some(path) = find(&|path| disk.is_secret(path)) {
            refuse(format!("{path} may hold credentials, and --allow-read does not name it"))
        } else if mode == ApprovalMode::FullAuto {
            unconfined(Verdict::Allow, "full-auto mode")
        } else if let Some(path) = find(&is_guarded) {
            self.ask(Needs::APerson, format!("{path} decides what runs later, outside the sandbox"))
        } else if let Some(path) = find(&|path| disk.is_env_file(path) && paths.iter().any(|other| other != path)) {
            // A patch could move it to a name that may be read.
            self.ask(Needs::AnyApproval, format!("{path} usually holds secrets"))
        } else if mode == ApprovalMode::Interactive && paths.iter().all(|path| self.allows_edit(path)) {
            unconfined(Verdict::Allow, "a rule allows it")
        } else if mode == ApprovalMode::Interactive {
            self.ask(Needs::AnyApproval, "interactive mode asks before each edit")
        } else {
            unconfined(Verdict::Allow, format!("{mode} mode allows edits"))
        }
    }

    fn decide_command(&self, line: &str, folder: &Path, outside_sandbox: bool, disk: &dyn Disk) -> Decision {
        let home = self.home.as_deref();
        let Some(script) = unwrapped(line, home) else {
            return refuse("its commands are nested too deeply to be checked; write it more simply");
        };
        if let Some(rule) = self.rules.denial(&script) {
            return refuse(format!("the deny rule `{rule}` matches it"));
        }
        let places = Places::new(&script, folder, home, disk);
        let harm = match danger(&script, &places) {
            Some(Danger::Forbidden(reason)) => return refuse(reason),
            Some(Danger::Asks(reason)) => Some(reason),
            None => None,
        };
        let (is_full_auto, is_confined) =
            (self.mode == ApprovalMode::FullAuto, self.confinement() != Confinement::None);
        let named = if is_full_auto { Default::default() } else { sensitive::named(&script, &places, &self.roots) };
        let harm = harm.filter(|_| !is_full_auto).or_else(|| {
            self.rules.possible_denial(&script, line).map(|rule| format!("the deny rule `{rule}` may match it"))
        });
        // These can work only outside the sandbox.
        let reach = (named.secret.map(|path| format!("it reads {}, which may hold credentials", path.display())))
            .or(named.guarded.map(|path| format!("it changes {}, which decides what runs later", path.display())))
            .or((outside_sandbox && is_confined).then(|| "it would leave the sandbox".into()));
        let listing = Lists { rules: &self.rules, home }.listing(&Script::parse(line, home));

        let mut decision = match (harm, reach) {
            (Some(reason), _) | (_, Some(reason)) if self.mode.is_read_only() => refuse(reason),
            (Some(harm), Some(reach)) => self.ask(Needs::APerson, format!("{harm}, and {reach}")),
            (None, Some(reach)) => self.ask(Needs::APerson, reach),
            (Some(harm), None) => self.ask_to_run(Needs::APerson, harm),
            (None, None) => self.decide_harmless(line, listing, named.env_file),
        };
        let is_unasked = decision.verdict != Verdict::Ask;
        decision.guarded = decision.confinement != Confinement::None || (is_unasked && !is_full_auto);
        Decision { only_reads: listing == Listing::Reads, ..decision }
    }

    fn decide_harmless(&self, line: &str, listing: Listing, env_file: Option<PathBuf>) -> Decision {
        let (mode, confinement) = (self.mode, self.confinement());
        let is_listed = match mode {
            ApprovalMode::Bypass | ApprovalMode::FullAuto => false,
            ApprovalMode::Plan | ApprovalMode::ReadOnly => listing < Listing::Allowed,
            _ => listing < Listing::Unlisted,
        };
        let allow = |reason: &str, confinement| Decision { confinement, ..unconfined(Verdict::Allow, reason) };
        let unlisted = match (mode, confinement) {
            (ApprovalMode::Bypass, _) => "bypass mode asks before each command",
            (_, Confinement::None) => "it is not on the allow-list, and no sandbox confines it",
            _ => "it is not on the allow-list",
        };
        match (env_file, listing) {
            _ if self.mode.is_read_only() && !is_listed && !self.runs_any_command() => refuse(unlisted),
            (Some(path), _) => {
                self.ask_to_run(Needs::AnyApproval, format!("it reads {}, which usually holds secrets", path.display()))
            }
            (_, Listing::Allowed) if is_listed => allow("a rule allows it", self.with_network()),
            (_, Listing::Builds) if is_listed && self.trusted => allow("it is on the allow-list", self.with_network()),
            (_, Listing::Reads | Listing::Waits)
                if is_listed && confinement != Confinement::None && !self.runs_any_command() =>
            {
                allow("it is on the allow-list", Confinement::ReadOnly)
            }
            _ if is_listed => allow("it is on the allow-list", confinement),
            _ if mode == ApprovalMode::FullAuto => allow("full-auto mode", confinement),
            _ if self.runs_any_command() => allow("the sandbox confines it", confinement),
            _ if self.rules.permits.contains(&Permit::Line(line.into())) => {
                allow("the user has allowed it for this session", self.with_network())
            }
            _ => self.ask_to_run(Needs::AnyApproval, unlisted),
        }
    }

    /// What a person approves in a mode that does not rely on the sandbox runs as if they had typed it.
    fn ask_to_run(&self, needs: Needs, reason: impl Into<String>) -> Decision {
        let confinement = match (self.runs_any_command(), self.auto_approve) {
            (true, _) => self.confinement(),
            (false, true) => self.with_network(),
            (false, false) => Confinement::None,
        };
        Decision { confinement, ..self.ask(needs, reason) }
    }

    /// The usual confinement with the network on, unless the user has chosen a sandbox.
    fn with_network(&self) -> Confinement {
        match (self.sandbox, self.confinement()) {
            (SandboxChoice::Auto, Confinement::Workspace { .. }) => Confinement::Workspace { network: true },
            (_, confinement) => confinement,
        }
    }
}

fn unconfined(verdict: Verdict, reason: impl Into<String>) -> Decision {
    Decision { verdict, reason: reason.into(), confinement: Confinement::None, only_reads: false, guarded: false }
}

fn refuse(reason: impl Into<String>) -> Decision {
    unconfined(Verdict::Refuse, reason)
}

#[cfg(test)]
mod tests;
