//! OpenAI Responses, with nothing stored at the provider.

pub mod reply;
pub mod request;
