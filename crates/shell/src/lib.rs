//! Running the model's commands: confined, without a terminal, and never outliving lathe.

mod capture;
mod descendants;
mod digest;
mod log;
mod run;
mod sandbox;
mod watchdog;

pub use descendants::stop_all;
pub use digest::plain_text;
pub use run::{End, Job, LeftRunning, Ran, Shell};
pub use sandbox::Sandbox;

use std::path::PathBuf;

fn find_program(name: &str) -> Option<PathBuf> {
    // A relative entry would find a program of the workspace's own.
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).filter(|folder| folder.is_absolute()).map(|f| f.join(name));
    candidates.find(|candidate| candidate.is_file())
}
