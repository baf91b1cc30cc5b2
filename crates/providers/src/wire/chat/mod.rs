//! Chat Completions, as the many servers that imitate it speak it.

pub mod reply;
pub mod request;

/// Where a reply's reasoning is kept if it came inside `content`, and must go back there.
const THINKING_PARTS: &str = "content";
