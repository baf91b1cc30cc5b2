//! The table of approval modes. `docs/permissions.md` shows it as a table.

use std::path::{Path, PathBuf};

use lathe_protocol::{ApprovalMode, SandboxChoice, SandboxState};

use crate::allow_list::{Listing, listing};
use crate::danger::{Danger, Judge};
use crate::script::Script;
use crate::unwrap::all_commands;
use crate::{Confinement, Decision, Disk, Effect, Verdict};

/// The kernel's limit for one argument of a program, which the line becomes.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

/// What is written here runs, or allows something, later and outside the sandbox.
const GUARDED_NAMES: &[&str] = &[".git", ".lathe", ".agentcommands.json"];

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: ApprovalMode,
    pub sandbox: SandboxChoice,
    /// Whether this kernel can confine commands.
    pub sandbox_works: bool,
    /// The workspace and the folders added to it.
    pub roots: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// lathe's own settings and sessions.
    pub state_folder: PathBuf,
}

impl Policy {
    pub fn decide(&self, effect: &Effect, disk: &dyn Disk) -> Decision {
        match effect {
            Effect::Read(_) => Decision { only_reads: true, ..unconfined(Verdict::Allow, "it only reads") },
            Effect::Write(paths) => self.decide_write(paths),
            Effect::Command { line, .. } if line.len() > MAX_COMMAND_BYTES => {
                unconfined(Verdict::Refuse, "the command is longer than 128 KiB; write it to a file and run that")
            }
            Effect::Command { folder, .. } if !self.roots.iter().any(|root| folder.starts_with(root)) => {
                unconfined(Verdict::Refuse, format!("the folder {} is outside the workspace", folder.display()))
            }
            Effect::Command { line, folder, outside_sandbox } => {
                self.decide_command(line, folder, *outside_sandbox, disk)
            }
        }
    }

    /// How a command that runs without a question is confined.
    pub fn confinement(&self) -> Confinement {
        match (self.sandbox, self.mode) {
            _ if !self.sandbox_works => Confinement::None,
            (SandboxChoice::Off, _) | (SandboxChoice::Auto, ApprovalMode::FullAuto) => Confinement::None,
            _ if self.is_read_only() => Confinement::ReadOnly,
            (SandboxChoice::Network, _) | (SandboxChoice::Auto, ApprovalMode::Autopilot) => {
                Confinement::Workspace { network: true }
            }
            _ => Confinement::Workspace { network: false },
        }
    }

    pub fn sandbox_state(&self) -> SandboxState {
        match self.confinement() {
            Confinement::None => SandboxState::Off,
            Confinement::Workspace { network: true } => SandboxState::Network,
            Confinement::Workspace { network: false } | Confinement::ReadOnly => SandboxState::On,
        }
    }

    /// Whether a command that is on no list runs without a question.
    pub fn runs_any_command(&self) -> bool {
        let asks_by_default = matches!(self.mode, ApprovalMode::Interactive | ApprovalMode::Bypass);
        let confined = self.confinement() != Confinement::None;
        self.mode == ApprovalMode::FullAuto || (confined && (!asks_by_default || self.sandbox != SandboxChoice::Auto))
    }

    fn is_read_only(&self) -> bool {
        matches!(self.mode, ApprovalMode::Plan | ApprovalMode::ReadOnly)
    }

    fn decide_write(&self, paths: &[PathBuf]) -> Decision {
        let mode = self.mode;
        if self.is_read_only() {
            return unconfined(Verdict::Refuse, format!("{mode} mode changes no files"));
        }
        let mut guarded = None;
        for path in paths {
            let inside = self.roots.iter().filter_map(|root| path.strip_prefix(root).ok());
            let Some(inside) = inside.max_by_key(|inside| inside.as_os_str().len()) else {
                let reason = format!("{} is outside the workspace, and --add-dir does not name it", path.display());
                return unconfined(Verdict::Refuse, reason);
            };
            let is_guarded = |part: &std::ffi::OsStr| GUARDED_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name));
            if inside.iter().any(is_guarded) || path.starts_with(&self.state_folder) {
                guarded = Some(path);
            }
        }
        match guarded {
            Some(path) if mode != ApprovalMode::FullAuto => {
                unconfined(Verdict::Ask, format!("{} decides what runs later, outside the sandbox", path.display()))
            }
            _ if mode == ApprovalMode::Interactive => {
                unconfined(Verdict::Ask, "interactive mode asks before each edit")
            }
            _ => unconfined(Verdict::Allow, format!("{mode} mode allows edits")),
        }
    }

    fn decide_command(&self, line: &str, folder: &Path, outside_sandbox: bool, disk: &dyn Disk) -> Decision {
        let (mode, home) = (self.mode, self.home.as_deref());
        let script = Script::parse(line, home);
        let danger = match all_commands(&script, home) {
            Some(commands) => Judge::new(&commands, folder, home, disk).danger(),
            None => Some(Danger::Asks("its commands are nested too deeply to be checked".into())),
        };
        let listing = listing(&script);
        let confinement = self.confinement();
        let confined = confinement != Confinement::None;
        let asking = if self.is_read_only() { Verdict::Refuse } else { Verdict::Ask };
        // What the user approves in a mode that does not rely on the sandbox runs as if they had typed it.
        let once_approved = if self.runs_any_command() { confinement } else { Confinement::None };
        let is_listed = match mode {
            ApprovalMode::Bypass => false,
            ApprovalMode::Plan | ApprovalMode::ReadOnly => listing < Listing::Builds,
            _ => listing < Listing::Unlisted,
        };
        let leaves = outside_sandbox && confined;
        let (verdict, reason, confinement) = match danger {
            Some(Danger::Forbidden(reason)) => (Verdict::Refuse, reason, confinement),
            _ if mode == ApprovalMode::FullAuto => {
                let confinement = if leaves { Confinement::None } else { confinement };
                // A sandbox that the user asked for holds in this mode too.
                let verdict = if leaves { Verdict::Ask } else { Verdict::Allow };
                (verdict, if leaves { "it would leave the sandbox" } else { "full-auto mode" }.into(), confinement)
            }
            Some(Danger::Asks(reason)) if leaves => {
                (asking, format!("{reason}, outside the sandbox"), Confinement::None)
            }
            Some(Danger::Asks(reason)) => (asking, reason, once_approved),
            None if leaves => (asking, "it would leave the sandbox".into(), Confinement::None),
            None if self.runs_any_command() => (Verdict::Allow, "the sandbox confines it".into(), confinement),
            None if is_listed => {
                let confinement =
                    if confined && listing < Listing::Builds { Confinement::ReadOnly } else { confinement };
                (Verdict::Allow, "it is on the allow-list".into(), confinement)
            }
            None if mode == ApprovalMode::Bypass => {
                (asking, "bypass mode asks before each command".into(), once_approved)
            }
            None if confined => (asking, "it is not on the allow-list".into(), once_approved),
            None => (asking, "it is not on the allow-list, and no sandbox confines it".into(), once_approved),
        };
        Decision { verdict, reason, confinement, only_reads: listing == Listing::Reads }
    }
}

fn unconfined(verdict: Verdict, reason: impl Into<String>) -> Decision {
    Decision { verdict, reason: reason.into(), confinement: Confinement::None, only_reads: false }
}

#[cfg(test)]
mod tests;
