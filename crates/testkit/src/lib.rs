//! What tests and the benchmark need to use the real `lathe` binary. Only the model is scripted.

mod events;
mod kernel;
mod measure;
mod project;
mod reply;
mod request;
mod run;
mod server;
mod terminal;
mod tmux;

use std::time::{Duration, Instant};

pub use events::aws_frame;
pub use kernel::Kernel;
pub use measure::{median_ms, peak_mib};
pub use project::{KEY, Project};
pub use reply::{Reply, calls, document, edits, fails, hangs_up, reads, runs, says, streams, writes};
pub use request::Request;
pub use run::{Lathe, Run, Running, test_tools};
pub use server::{ScriptedModel, closed_url};
pub use terminal::{Terminal, keys};
pub use tmux::Tmux;

/// A model for each of the three commonest wire formats.
pub const MODELS: [&str; 3] = ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol", "compatible/local"];
/// A model for every wire format. [`Project::lathe_on`] sets each up.
pub const ALL_FORMATS: [&str; 6] = [
    MODELS[0],
    MODELS[1],
    MODELS[2],
    "google/gemini-4-carbon",
    "bedrock/global.anthropic.claude-sonnet-5-6",
    "ollama/local",
];

/// Waits for a state, never for a time. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Whether a process is there and has not ended.
pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}
