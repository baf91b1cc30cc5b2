//! Gemini's `streamGenerateContent`, which Vertex speaks too.

pub mod reply;
pub mod request;

/// Any part can carry one, and it must go back on that part.
const SIGNATURE: &str = "thoughtSignature";
/// Comes with a reply that the provider has broken off, and goes with the same request to have it go on.
const CONTINUATION: &str = "continuationToken";
