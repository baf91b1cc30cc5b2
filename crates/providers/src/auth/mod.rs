//! The ways to show a provider who is calling.

pub mod chatgpt;
pub mod google;

use std::time::{Duration, SystemTime};

use lathe_config::variable;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use crate::rows::Auth;
use crate::wire::Format;
use crate::{ErrorKind, KeySource, Provider, ProviderError, Providers, aws};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(30);
/// A token is renewed this long before it ends, so that it lasts through a request.
const RENEWAL_MARGIN_S: i64 = 60;

pub enum Credential {
    None,
    Key(String),
    Aws(aws::Signer),
    ChatGpt(chatgpt::Session),
    Google(Box<google::Account>),
}

impl Credential {
    pub async fn get(
        providers: &Providers,
        provider: &Provider,
        source: Option<&KeySource>,
    ) -> Result<Self, ProviderError> {
        Ok(match source {
            None => Self::None,
            Some(KeySource::Variable(name)) => {
                variable(name).map_or(Self::None, |key| Self::Key(key.replace(['\r', '\n'], "")))
            }
            Some(KeySource::Saved(saved)) => {
                let saved = saved.clone();
                let key = blocking(move || saved.reveal()).await?;
                let advice = format!("unlock it, or save the key again with `lathe keys add {}`", provider.name);
                Self::Key(
                    key.map_err(|problem| {
                        rejected(format!("cannot get the key from the keyring: {problem}; {advice}"))
                    })?,
                )
            }
            Some(KeySource::SignIn) => {
                Self::ChatGpt(chatgpt::Session::new(&providers.home, providers.vault.chatgpt.clone()))
            }
            Some(KeySource::Account) if provider.row.auth == Auth::Aws => {
                aws::Signer::from_settings().map_or(Self::None, Self::Aws)
            }
            Some(KeySource::Account) => Self::Google(Box::new(google::Account::load()?)),
        })
    }

    pub async fn headers(&self, provider: &Provider, url: &Url, body: &[u8]) -> Result<HeaderMap, ProviderError> {
        match self {
            Self::None => Ok(HeaderMap::new()),
            Self::Aws(signer) => signer.headers(url, body, SystemTime::now()),
            Self::ChatGpt(session) => session.headers().await,
            Self::Google(account) => account.headers().await,
            Self::Key(key) => {
                let mut headers = HeaderMap::new();
                match provider.row.auth {
                    Auth::Header(name) => drop(headers.insert(name, secret_header(key)?)),
                    Auth::Google => drop(headers.insert("x-goog-api-key", secret_header(key)?)),
                    _ => headers = bearer(key)?,
                }
                // Gateways that stand in for Anthropic often know only the older header.
                if provider.format() == Format::Anthropic && provider.written_address().is_some() {
                    headers.insert("x-api-key", secret_header(key)?);
                }
                Ok(headers)
            }
        }
    }

    /// After a token was refused before its time. False if there is no other to get.
    pub async fn discard_token(&self) -> bool {
        match self {
            Self::ChatGpt(session) => session.discard_token().await,
            Self::Google(account) => account.discard_token().await,
            _ => return false,
        }
        true
    }
}

fn rejected(message: impl Into<String>) -> ProviderError {
    ProviderError::new(ErrorKind::Credentials, message)
}

pub fn secret_header(text: &str) -> Result<HeaderValue, ProviderError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| rejected("the key holds characters that no key has"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn bearer(token: &str) -> Result<HeaderMap, ProviderError> {
    Ok(HeaderMap::from_iter([(AUTHORIZATION, secret_header(&format!("Bearer {token}"))?)]))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ProviderError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ProviderError::new(ErrorKind::Permanent, error.to_string()))
}
