//! The one way by which another process reaches a live run: a Unix socket in the session's folder.
//!
//! A peer must be the same user, and must not descend from the run, so the run's own commands cannot answer its
//! questions. It sends one line of JSON and gets one back. A follower then gets the lines of the JSON stream.

mod client;
mod server;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use lathe_protocol::{ApprovalRequest, Input};
use serde::{Deserialize, Serialize};

pub use client::Connection;
pub use server::Relay;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Ask {
    Status,
    Follow,
    /// Ends the turn and the process.
    Stop,
    #[serde(untagged)]
    Input(Input),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub error: Option<String>,
    pub pid: u32,
    /// The question that the run is waiting on.
    pub approval: Option<ApprovalRequest>,
}

/// A socket's path has room for about 100 bytes, and a state folder's can be longer.
fn address(session_folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/control.sock", session_folder.as_raw_fd()).into()
}
