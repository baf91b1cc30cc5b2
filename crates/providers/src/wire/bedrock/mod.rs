//! Bedrock's ConverseStream. Its signing and framing are in `aws`.

pub mod reply;
pub mod request;
