//! The end of a turn, and of the program: what was changed, and that nothing is left running.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lathe_agent::{Keeper, TurnEnd};
use lathe_policy::Confinement;
use lathe_protocol::Failure;
use lathe_tools::Context;
use lathe_workspace::Guard;

use crate::{Site, SiteOptions};

/// The first argument with which the watchdog runs lathe. The workspace and the session's folder follow.
pub const CLEAN_UP_COMMAND: &str = "--after-kill";

pub struct SessionKeeper {
    pub context: Arc<Context>,
    pub is_single_turn: bool,
}

impl Keeper for SessionKeeper {
    fn begin_turn(&self, prompt: &str) {
        self.context.safekeeping().recorder.begin_turn(prompt);
    }

    fn mask(&self, output: String) -> String {
        self.context.secrets.mask(output)
    }

    fn news(&self) -> Vec<String> {
        let ended = self.context.shell.background.newly_ended().into_iter();
        ended
            .map(|(command, end)| {
                format!("Background command {} has ended: {end}. wait_command gives its last output.", command.id)
            })
            .collect()
    }

    fn running(&self) -> Vec<String> {
        let running = self.context.shell.background.running().into_iter();
        running.map(|command| format!("id {}: {:.200}", command.id, command.line.replace('\n', " "))).collect()
    }

    fn changed_so_far(&self) -> Vec<String> {
        self.context.safekeeping().recorder.touched().iter().map(|path| self.context.workspace.name(path)).collect()
    }

    fn end_turn(&self) -> TurnEnd {
        let Context { workspace, shell, policy, .. } = &*self.context;
        if self.is_single_turn && !shell.leaves_services {
            lathe_shell::stop_all();
        }
        lathe_shell::prune_logs(&shell.log_folder);
        let (recorded, mut notices) =
            self.context.safekeeping().end_turn(policy.now().confinement() != Confinement::None);
        let names = |paths: &[std::path::PathBuf]| paths.iter().map(|path| workspace.name(path)).collect::<Vec<_>>();
        if let [first, others @ ..] = &names(&recorded.unsaved)[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            notices.push(format!("undo will skip {first}{more}: a version was too large or unreadable"));
        }
        TurnEnd { files_changed: names(&recorded.files), notices }
    }
}

/// To be called before the program exits.
pub fn shut_down(leaves_services: bool) {
    if !leaves_services {
        lathe_shell::stop_all();
    }
    lathe_shell::dismiss_watchdog();
}

/// Does what a killed run could not: puts back what its commands may not change, and finishes its record for undo.
pub fn clean_up_after_kill(arguments: &[OsString]) -> Result<(), Failure> {
    let [workspace, session_folder] = arguments else {
        return Err(Failure::usage("this option is for lathe's own use"));
    };
    let session_folder = Path::new(session_folder);
    Guard::load(session_folder).map(|mut guard| guard.restore());
    let config = session_folder.ancestors().nth(2).map(Into::into);
    let site = Site::of_past_runs(SiteOptions { config, workspace: Some(workspace.into()), ..SiteOptions::default() })?;
    // The kernel may still be closing the killed run's files, with its lock among them.
    for pause in [10, 40, 150, 800] {
        std::thread::sleep(Duration::from_millis(pause));
        if !site.history()?.is_some_and(|history| history.has_open_turns()) {
            break;
        }
    }
    Ok(())
}
