//! Ollama's own chat API. Unlike its imitation of OpenAI's, it lets a request set the window and forbid cutting.

pub mod reply;
pub mod request;
