//! What went wrong with a model call, sorted by what can be done about it.

use std::time::Duration;

use serde_json::Value;

const MESSAGE_CHARACTERS: usize = 600;

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
    "maximum prompt length",
    "maximum context length",
    "available context size",
    "greater than the context length",
    "exceeds the context length",
    "exceed context limit",
    "exceeds the maximum allowed input",
    "is longer than the model's context length",
    "exceeded model token limit",
    "context window exceeds limit",
    "too large for model with",
    "prompt too long",
    "context_window_exceeded",
    "context size has been exceeded",
    "context_length_exceeded",
    "request_too_large",
];

/// The words before the window's size, in the messages that name it.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",
    "maximum context length of ",
    "available context size (",
    "maximum prompt length is ",
    "number of tokens allowed (",
    "too large for model with ",
    "context length of only ",
    " tokens > ",
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "_spend_limit_reached",
    "usage_limit_reached",
    "billing_error",
    "credit balance is too low",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Overload, a rate limit, or a stream that was cut, stalled or garbled.
    Transient,
    /// No connection could be made.
    Unreachable,
    Credentials,
    /// The account has nothing left to spend, for longer than a run could wait.
    Quota,
    /// The server cannot take tools for this model.
    ToolsRejected,
    /// The request is larger than the model takes.
    Overflow,
    ImageRejected,
    /// The provider holds that earlier reasoning belongs to another conversation.
    ReasoningRejected,
    /// The same request would fail again.
    Permanent,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: ErrorKind,
    pub message: String,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) status: Option<u16>,
    /// The name that the body gives the error.
    pub(crate) code: Option<String>,
}

impl ProviderError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, status: None, code: None }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub(crate) fn from_response(status: u16, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut message = format!("the provider answered {status}: {}", describe(&parsed));
        let error = &parsed["error"];
        let reset = error["resets_at"].as_i64().and_then(|second| jiff::Timestamp::from_second(second).ok());
        message.extend(reset.map(|reset| format!(" (it resets at {} UTC)", reset.strftime("%F %R"))));
        let code = error["code"].as_str().or(error.as_str()).map(str::to_owned);
        Self { status: Some(status), code, ..Self::new(classify(Some(status), &parsed), message) }
    }

    /// How long to wait before connecting again, to a server that is still starting. `failures` counts this one.
    pub fn reconnect_delay(&self, failures: u32, has_fallback: bool) -> Option<Duration> {
        crate::retry::delay(self, failures, true, has_fallback).filter(|_| self.kind == ErrorKind::Transient)
    }

    /// Of an overflow.
    pub fn named_window(&self) -> Option<u64> {
        let message = self.message.to_lowercase().replace(',', "");
        let after = |words: &&str| {
            message.split_once(words)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
        };
        BEFORE_WINDOW.iter().find_map(after).filter(|tokens| *tokens >= 1024)
    }

    /// The limit that it has passed is one of bytes, which images are the bulk of.
    pub fn is_about_bytes(&self) -> bool {
        self.status == Some(413)
    }

    /// Whether another provider could do what this one cannot just now.
    pub fn is_outage(&self) -> bool {
        matches!(self.kind, ErrorKind::Transient | ErrorKind::Unreachable | ErrorKind::Quota)
            || self.status >= Some(500)
    }

    /// An error that arrived inside a stream that began well.
    pub(crate) fn from_event(error: &Value) -> Self {
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self::new(classify(status, error), format!("the provider reported an error: {}", describe(error)))
    }
}

impl From<serde_json::Error> for ProviderError {
    fn from(error: serde_json::Error) -> Self {
        Self::transient(format!("the provider sent an event that cannot be read: {error}"))
    }
}

fn describe(body: &Value) -> String {
    let fields = [&body["error"]["message"], &body["message"], &body["error"], &body["detail"], body];
    let text = fields.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MESSAGE_CHARACTERS).collect()
}

fn classify(status: Option<u16>, body: &Value) -> ErrorKind {
    let text = body.to_string().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status {
        Some(401) => ErrorKind::Credentials,
        Some(402) => ErrorKind::Quota,
        _ if says(QUOTA) => ErrorKind::Quota,
        _ if says(&["does not support tools", "--enable-auto-tool-choice", "requires --jinja"]) => {
            ErrorKind::ToolsRejected
        }
        // Google and xAI say it with a 400.
        _ if says(&["api_key_invalid", "api key not valid", "incorrect api key"]) => ErrorKind::Credentials,
        Some(403) => ErrorKind::Credentials,
        Some(408 | 409 | 429) => ErrorKind::Transient,
        _ if says(OVERFLOW) => ErrorKind::Overflow,
        // llama.cpp says it with a 500.
        _ if says(&["image input is not supported"]) => ErrorKind::ImageRejected,
        Some(500..) => ErrorKind::Transient,
        _ if says(&[
            "bound to a different conversation",
            "invalid `signature`",
            "invalid_encrypted_content",
            "thought signature",
            "thought_signature",
        ]) =>
        {
            ErrorKind::ReasoningRejected
        }
        _ if says(&["image", "multimodal", " vision"]) => ErrorKind::ImageRejected,
        Some(413) => ErrorKind::Overflow,
        Some(_) => ErrorKind::Permanent,
        None if says(&["authentication_error", "invalid_api_key"]) => ErrorKind::Credentials,
        None if says(&["invalid_request", "invalid_prompt", "permission_error", "validationexception"]) => {
            ErrorKind::Permanent
        }
        None => ErrorKind::Transient,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_status_and_words() {
        let cases = [
            (529, r#"{"error":{"type":"overloaded_error","message":"Overloaded"}}"#, ErrorKind::Transient),
            (502, "<html>Bad gateway</html>", ErrorKind::Transient),
            (429, r#"{"error":{"code":"insufficient_quota","message":"Pay up"}}"#, ErrorKind::Quota),
            (429, r#"{"error":{"message":"The prompt is too long for your rate"}}"#, ErrorKind::Transient),
            (400, r#"{"error":{"message":"prompt is too long: 300000 tokens"}}"#, ErrorKind::Overflow),
            (400, r#"{"error":{"message":"Could not process image"}}"#, ErrorKind::ImageRejected),
            (404, r#"{"error":"model not found"}"#, ErrorKind::Permanent),
            (400, r#"{"error":{"message":"API key not valid."}}"#, ErrorKind::Credentials),
            (
                400,
                r#"{"error":{"message":"The input token count exceeds the maximum number of tokens"}}"#,
                ErrorKind::Overflow,
            ),
            (429, r#"{"message":"Too many tokens, please wait"}"#, ErrorKind::Transient),
            (401, "", ErrorKind::Credentials),
        ];
        for (status, body, kind) in cases {
            assert_eq!(ProviderError::from_response(status, body).kind, kind, "{body}");
        }
    }
}
