//! What Bedrock needs besides its format: signed requests, and replies in binary frames.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, stream};
use lathe_config::{read_text, user_home, variable};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use crate::{ErrorKind, ProviderError};

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub struct Signer {
    credentials: Credentials,
    region: String,
    service: &'static str,
}

pub fn region() -> String {
    let named = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    named.or_else(|| profile_value("AWS_CONFIG_FILE", "config", "region")).unwrap_or_else(|| "us-east-1".into())
}

/// A value of the current profile, in one of AWS's two files.
fn profile_value(file_variable: &str, file_name: &str, key: &str) -> Option<String> {
    let file = variable(file_variable).map(Into::into).or_else(|| Some(user_home()?.join(".aws").join(file_name)))?;
    let (text, profile) =
        (read_text(&file, MAX_SETTINGS_BYTES).ok()?, variable("AWS_PROFILE").unwrap_or_else(|| "default".into()));
    let opens_profile = |line: &str| {
        let title = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        title.is_some_and(|(title, _)| title.trim().trim_start_matches("profile ").trim() == profile)
    };
    let lines = text.lines().map(str::trim).skip_while(|line| !opens_profile(line)).skip(1);
    let mut entries = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    entries.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim().to_owned())
}

impl Signer {
    /// From the environment, or else from the profile. The three parts always come from one place.
    pub fn from_settings() -> Option<Self> {
        let from = |read: &dyn Fn(&str) -> Option<String>| {
            let [id, secret, token] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(read);
            Some(Credentials::new(id?, secret?, token, None, "settings"))
        };
        let credentials = from(&variable)
            .or_else(|| from(&|key| profile_value("AWS_SHARED_CREDENTIALS_FILE", "credentials", key)))
            .or_else(|| from(&|key| profile_value("AWS_CONFIG_FILE", "config", key)))?;
        Some(Self { credentials, region: region(), service: "bedrock" })
    }

    /// For a POST of `body`.
    pub fn headers(&self, url: &Url, body: &[u8], now: SystemTime) -> Result<HeaderMap, ProviderError> {
        let attempt = || -> Result<HeaderMap, Box<dyn std::error::Error>> {
            let identity = self.credentials.clone().into();
            let parameters = SigningParams::builder().identity(&identity).region(&self.region).name(self.service);
            let parameters = parameters.time(now).settings(SigningSettings::default()).build()?.into();
            let request = SignableRequest::new("POST", url.as_str(), std::iter::empty(), SignableBody::Bytes(body))?;
            let (headers, _) = sign(request, &parameters)?.into_parts().0.into_parts();
            headers.iter().map(|header| Ok((header.name().parse()?, HeaderValue::from_str(header.value())?))).collect()
        };
        attempt().map_err(|error| {
            ProviderError::new(ErrorKind::Credentials, format!("the request cannot be signed: {error}"))
        })
    }
}

/// Each frame as a JSON object, whose one key is the type of the event or exception.
pub fn events(
    chunks: impl Stream<Item = Result<Bytes, ProviderError>>,
) -> impl Stream<Item = Result<String, ProviderError>> {
    let (mut decoder, mut pending) = (MessageFrameDecoder::new(), BytesMut::new());
    let mut is_broken = false;
    chunks.flat_map(move |chunk| {
        let mut events = Vec::new();
        match chunk {
            Ok(chunk) => pending.extend_from_slice(&chunk),
            Err(error) => events.push(Err(error)),
        }
        while !is_broken {
            match decoder.decode_frame(&mut pending) {
                Ok(DecodedFrame::Incomplete) => break,
                Ok(DecodedFrame::Complete(message)) => {
                    let names_type = |name: &str| matches!(name, ":event-type" | ":exception-type" | ":error-code");
                    let header = message.headers().iter().find(|header| names_type(header.name().as_str()));
                    let kind =
                        header.and_then(|header| header.value().as_string().ok()).map_or("", |kind| kind.as_str());
                    let payload = if message.payload().is_empty() {
                        "{}".into()
                    } else {
                        String::from_utf8_lossy(message.payload())
                    };
                    events.push(Ok(format!("{{{}:{payload}}}", serde_json::Value::from(kind))));
                }
                // What follows a damaged frame could make a reply look whole that is not.
                Err(error) => {
                    is_broken = true;
                    events.push(Err(ProviderError::transient(format!("the provider's reply cannot be read: {error}"))));
                }
            }
        }
        stream::iter(events)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The case `post-vanilla` of AWS's Signature Version 4 test suite.
    #[test]
    fn a_signature_matches_the_published_one() {
        let credentials =
            Credentials::new("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", None, None, "test");
        let signer = Signer { credentials, region: "us-east-1".into(), service: "service" };
        let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1_440_938_160);
        let headers = signer.headers(&"https://example.amazonaws.com/".parse().unwrap(), b"", time).unwrap();
        assert_eq!(
            headers["authorization"],
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
             SignedHeaders=host;x-amz-date, Signature=5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"
        );
    }
}
