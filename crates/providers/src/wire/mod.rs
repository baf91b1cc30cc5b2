//! The wire formats. Each has an encoder for requests and a decoder for streamed replies.
//!
//! An encoder's output for a message depends on nothing after that message, cache markers aside, so that each
//! request begins with the one before.

mod anthropic;
mod chat;
mod responses;

use std::borrow::Cow;

use lathe_protocol::{Image, ToolCall, Usage};
use serde::Serialize;

use crate::{Model, ProviderError, Reply, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    Responses,
    Chat,
}

impl Format {
    pub fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/v1/messages",
            Self::Responses => "/responses",
            Self::Chat => "/chat/completions",
        }
    }

    pub fn headers(self, model: &Model) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Anthropic => anthropic::request::headers(model),
            Self::Responses | Self::Chat => Vec::new(),
        }
    }

    pub fn encode(self, model: &Model, request: &Request<'_>) -> Vec<u8> {
        match self {
            Self::Anthropic => to_json(&anthropic::request::body(model, request)),
            Self::Responses => to_json(&responses::request::body(model, request)),
            Self::Chat => to_json(&chat::request::body(model, request)),
        }
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Anthropic => Box::<anthropic::reply::Draft>::default(),
            Self::Responses => Box::<responses::reply::Draft>::default(),
            Self::Chat => Box::<chat::reply::Draft>::default(),
        }
    }
}

pub trait Decoder: Send {
    /// Takes the data of one event.
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError>;

    /// `None` unless the provider has said that the reply is whole.
    fn finish(self: Box<Self>, tally: &Tally) -> Option<Reply>;
}

/// What is known of a reply while it streams.
#[derive(Debug, Default)]
pub struct Tally {
    pub usage: Usage,
    /// Text that has not been shown yet.
    pub fresh_text: String,
    /// The format's last event has come.
    pub ended: bool,
}

fn to_json(body: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(body).expect("a request has only string keys")
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// Servers parse the arguments of earlier calls, and refuse the whole request if one is not an object.
fn sendable_arguments(call: &ToolCall) -> &str {
    if call.parse_arguments().is_ok_and(|arguments| !arguments.is_empty()) { &call.arguments } else { "{}" }
}

/// A string field of an event, borrowed unless it has escapes.
#[derive(Debug, Default, serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// OpenAI's formats count cached tokens within the input.
fn usage_from_totals(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    let uncached = input.saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { uncached, cache_read, cache_write, output, web_searches: 0 }
}
