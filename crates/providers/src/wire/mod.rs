//! The wire formats. Each has an encoder for requests and a decoder for streamed replies.
//!
//! An encoder's output for a message depends on nothing after that message, cache markers aside, so that each
//! request begins with the one before.

mod anthropic;
mod bedrock;
mod chat;
mod gemini;
mod ollama;
mod responses;
pub mod settled;

use std::borrow::Cow;

use lathe_protocol::{Image, Reasoning, ToolCall, Usage};
use serde::Serialize;

use crate::{Model, ProviderError, Reply, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    Responses,
    Chat,
    Gemini,
    Bedrock,
    Ollama,
}

impl std::fmt::Display for Format {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Format {
    pub(crate) fn path(self, model: &Model) -> String {
        // A Bedrock id can be an ARN.
        let id = || model.id.replace('%', "%25").replace('/', "%2F").replace(':', "%3A");
        match self {
            Self::Anthropic => "/v1/messages".into(),
            Self::Responses => "/responses".into(),
            Self::Chat => "/chat/completions".into(),
            Self::Gemini => format!("/models/{}:streamGenerateContent", id()),
            Self::Bedrock => format!("/model/{}/converse-stream", id()),
            Self::Ollama => "/api/chat".into(),
        }
    }

    pub(crate) fn header(self, model: &Model) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Anthropic => anthropic::request::beta(model).map(|beta| ("anthropic-beta", beta)),
            _ => None,
        }
    }

    pub(crate) fn encode(self, model: &Model, request: &Request<'_>) -> Vec<u8> {
        match self {
            Self::Anthropic => to_json(&anthropic::request::body(model, request)),
            Self::Responses => to_json(&responses::request::body(model, request)),
            Self::Chat => to_json(&chat::request::body(model, request)),
            Self::Gemini => to_json(&gemini::request::body(model, request)),
            Self::Bedrock => to_json(&bedrock::request::body(model, request)),
            Self::Ollama => to_json(&ollama::request::body(model, request)),
        }
    }

    pub(crate) fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Anthropic => Box::<anthropic::reply::Draft>::default(),
            Self::Responses => Box::<responses::reply::Draft>::default(),
            Self::Chat => Box::<chat::reply::Draft>::default(),
            Self::Gemini => Box::<gemini::reply::Draft>::default(),
            Self::Bedrock => Box::<bedrock::reply::Draft>::default(),
            Self::Ollama => Box::<ollama::reply::Draft>::default(),
        }
    }
}

pub(crate) trait Decoder: Send {
    /// Takes the data of one event.
    fn feed(&mut self, data: &str, tally: &mut Tally) -> Result<(), ProviderError>;

    /// `None` unless the provider has said that the reply is whole.
    fn finish(self: Box<Self>, tally: &Tally) -> Option<Reply>;
}

/// What is known of a reply while it streams.
#[derive(Debug, Default)]
pub struct Tally {
    /// The provider has accepted the request, and so may charge for it.
    pub began: bool,
    pub usage: Usage,
    /// What the provider itself says that the call cost.
    pub billed_usd: Option<f64>,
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

/// For models that take their reasoning as a number of tokens.
fn thinking_budget(level: Reasoning) -> u32 {
    match level {
        Reasoning::None => 0,
        Reasoning::Minimal | Reasoning::Low => 2048,
        Reasoning::Medium => 8192,
        _ => 24_576,
    }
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

/// Most formats count cached tokens within the input.
fn usage_from_totals(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    let uncached = input.saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { uncached, cache_read, cache_write, output, web_searches: 0 }
}
