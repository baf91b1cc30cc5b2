//! Talking to models.
//!
//! [`Providers`] chooses a [`Model`]. A [`Client`] turns a [`Request`] into a [`Call`], and each attempt of that call
//! gives either a whole [`Reply`] or a [`ProviderError`], never part of a reply.

mod auth;
mod aws;
mod catalogue;
mod chain;
mod client;
mod connection;
mod embeddings;
mod error;
mod http;
mod hub;
mod local;
mod model;
mod provider;
mod registry;
mod retry;
mod rows;
mod stream;
mod tls;
mod weak;
mod wire;

use lathe_protocol::{Block, Message, Reasoning, ToolSpec};

pub use auth::chatgpt::{DeviceLogin, is_fresh};
pub use catalogue::Facts;
pub use chain::Chain;
pub use client::{Call, Client};
pub use connection::Connection;
pub use embeddings::EMBEDDED_AT_ONCE;
pub use error::{ErrorKind, ProviderError};
pub use hub::HubFile;
pub use lathe_config::Price;
pub use model::Model;
pub use provider::{KeySource, Provider};
pub use registry::{Providers, provider_name};
pub use rows::OTHER_SECRET_VARIABLES;
pub use wire::Format;

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    pub reasoning: Reasoning,
    /// False keeps the tools listed, for the cache's sake, but lets the model call none.
    pub allow_calls: bool,
    /// The same for all requests that share a prefix.
    pub cache_key: &'a str,
    /// A limit on the reply, in tokens, below the model's own.
    pub max_output: Option<u64>,
    /// Requests with the same number differ only in the messages that the later one adds.
    pub prefix: Option<u64>,
    /// More messages will follow these, so none of them gets a cache marker.
    pub is_settled: bool,
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
}

impl Reply {
    /// All that the model said.
    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::as_text).collect()
    }

    /// The text without the running commentary that some models mark as such.
    pub fn answer(&self) -> String {
        let is_final = |block: &&Block| matches!(block, Block::Text { native, .. } if native.get("phase").is_some_and(|phase| phase == "final_answer"));
        let marked: String = self.blocks.iter().filter(is_final).filter_map(Block::as_text).collect();
        if marked.is_empty() { self.text() } else { marked }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The model is done, or waits for the results of its calls. Servers mix up the two, so look at the blocks.
    Complete,
    /// The output limit cut the last block short.
    Length,
    /// The provider wants the reply sent back in order to go on.
    Paused,
    Refused(String),
}
