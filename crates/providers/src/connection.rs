//! A kept-alive, authenticated connection to one provider.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use crate::auth::{Credential, secret_header};
use crate::wire::Format;
use crate::{ErrorKind, KeySource, Provider, ProviderError, Providers, http};

/// Shorter keys are stand-ins for local servers, and would match ordinary words.
const SHORTEST_REAL_KEY: usize = 12;

pub struct Connection {
    pub(crate) provider: Arc<Provider>,
    pub(crate) base: Url,
    pub(crate) credential: Credential,
    pub(crate) stall_timeout: Duration,
    source: Option<KeySource>,
    http: reqwest::Client,
    headers: HeaderMap,
}

impl Providers {
    /// Gets the key, from the keyring if it is there, unless `key` stands in for it. Nothing is sent yet.
    pub async fn open(&self, provider: &Arc<Provider>, key: Option<&str>) -> Result<Connection, ProviderError> {
        let mut base =
            provider.address().map_err(|failure| ProviderError::new(ErrorKind::Permanent, failure.message))?;
        let source = key.is_none().then(|| provider.key_source()).flatten();
        let credential = match key {
            Some(key) => Credential::Key(key.to_owned()),
            None => Credential::get(self, provider, source.as_ref()).await?,
        };
        if let (Credential::Google(account), None) = (&credential, provider.written_address()) {
            base = account.address()?;
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &provider.own.headers {
            let header = HeaderName::try_from(name).ok().zip(secret_header(value).ok());
            let invalid =
                || format!("the header {name:?} of providers.{} has characters that no header may have", provider.name);
            headers.extend([header.ok_or_else(|| ProviderError::new(ErrorKind::Permanent, invalid()))?]);
        }
        let (http, stall_timeout) = (http::client(&base, self.stall_timeout)?, self.stall_timeout);
        Ok(Connection { provider: provider.clone(), base, credential, stall_timeout, source, http, headers })
    }
}

impl Connection {
    /// A signature holds for minutes only and a token for hours, so each attempt gets its own headers.
    pub(crate) async fn request(
        &self,
        method: Method,
        url: &Url,
        body: &[u8],
    ) -> Result<RequestBuilder, ProviderError> {
        let mut request =
            self.http.request(method, url.clone()).headers(self.credential.headers(&self.provider, url, body).await?);
        if self.provider.format() == Format::Anthropic {
            request = request.header("anthropic-version", "2026-10-21");
        }
        Ok(request.headers(self.headers.clone()))
    }

    /// A GET, or with a body a POST.
    pub(crate) async fn ask(&self, url: Url, body: Option<Value>, timeout: Duration) -> Result<Value, ProviderError> {
        let request = match body {
            Some(body) => self.request(Method::POST, &url, &[]).await?.json(&body),
            None => self.request(Method::GET, &url, &[]).await?,
        };
        http::fetch(request, timeout).await.map_err(|error| self.for_the_user(error))
    }

    /// Checks the key in a way that costs nothing. False if the provider has none that this key may use.
    pub async fn check_key(&self, timeout: Duration) -> Result<bool, ProviderError> {
        let Some(path) = self.provider.row.key_check.filter(|_| !self.provider.is_custom()) else { return Ok(false) };
        match self.ask(http::join(&self.base, path), None, timeout).await {
            Ok(_) => Ok(true),
            Err(error) if error.status == Some(403) || error.kind == ErrorKind::Permanent => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Adds the next step, and takes out the key, which some servers repeat.
    pub(crate) fn for_the_user(&self, mut error: ProviderError) -> ProviderError {
        let key = if let Credential::Key(key) = &self.credential { Some(&**key) } else { None };
        let in_headers = self.provider.own.headers.values().flat_map(|value| value.split(' '));
        for secret in key.into_iter().chain(in_headers).filter(|secret| secret.len() >= SHORTEST_REAL_KEY) {
            error.message = error.message.replace(secret, "[key]");
        }
        let provider = &self.provider;
        let next = match (error.kind, &self.source) {
            (ErrorKind::Unreachable, _) if provider.is_local() => provider.how_to_set_up(),
            (ErrorKind::Unreachable, _) => format!("check the network and {}", provider.address_setting()),
            (ErrorKind::Credentials, Some(KeySource::Variable(name))) => format!("check {name}"),
            (ErrorKind::Credentials, Some(KeySource::Account)) => {
                "check your cloud credentials and the model's access".into()
            }
            (ErrorKind::Credentials, Some(KeySource::SignIn)) => provider.how_to_set_up(),
            (ErrorKind::Credentials, None) if !matches!(self.credential, Credential::None) => return error,
            (ErrorKind::Credentials, _) => format!("save a valid key with `lathe keys add {}`", provider.name),
            _ => return error,
        };
        ProviderError { message: format!("{}; {next}", error.message.trim_end_matches('.')), ..error }
    }
}
