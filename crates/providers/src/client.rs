//! One kept-alive connection to one model, and the attempts of a call over it.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::TryStreamExt;
use lathe_config::variable;
use lathe_protocol::{Exit, Failure, Usage, VERSION};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Response, Url};

use crate::provider::{Auth, Dialect};
use crate::wire::{Format, Tally};
use crate::{ErrorKind, Model, ProviderError, Reply, Request, aws, catalogue, retry, stream, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ERROR_BODY_BYTES: usize = 64 * 1024;
/// Shorter keys are stand-ins for local servers, and would match ordinary words.
const SHORTEST_REAL_KEY: usize = 12;

pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: Option<String>,
    /// For Bedrock without a key of its own.
    signer: Option<aws::Signer>,
    model: Model,
    stall_timeout: Duration,
    contacted: AtomicBool,
}

impl Client {
    /// Takes the address and the key from the provider's variables. Connects at the first call.
    pub fn new(model: Model, stall_timeout: Duration) -> Result<Self, Failure> {
        let provider = model.provider;
        let not_set_up = || Failure::new(Exit::Credentials, format!("to use {model}, {}", provider.how_to_set_up()));
        let key = provider.key();
        let is_aws = provider.auth == Auth::Aws;
        let signer = (is_aws && key.is_none()).then(aws::Signer::from_settings).flatten();
        if key.is_none() && signer.is_none() && provider.key_page.is_some() {
            return Err(not_set_up());
        }
        let default_url =
            provider.default_url.map(|url| if is_aws { url.replace("REGION", &aws::region()) } else { url.to_owned() });
        let url = endpoint(&variable(provider.url_variable).or(default_url).ok_or_else(not_set_up)?, &model)
            .ok_or_else(|| {
                Failure::usage(format!(
                    "{} must be an address that starts with http:// or https://",
                    provider.url_variable
                ))
            })?;
        let headers = headers(&model, key.as_deref()).ok_or_else(|| {
            let message = format!("{} holds characters that no key has; set it again", provider.key_variables[0]);
            Failure::new(Exit::Credentials, message)
        })?;
        // A company's proxy cannot reach a server on this machine.
        let is_local = url.host_str().is_some_and(|host| matches!(host, "localhost" | "127.0.0.1" | "[::1]"));
        let builder = if is_local { reqwest::Client::builder().no_proxy() } else { reqwest::Client::builder() };
        let http = builder
            .tls_backend_preconfigured(tls::config(url.scheme() == "https").map_err(Failure::error)?)
            .default_headers(headers)
            .user_agent(format!("lathe/{VERSION}"))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(stall_timeout)
            // Builds and tests run for minutes between two requests.
            .pool_idle_timeout(Duration::from_secs(900))
            // A redirect would carry the key and the code to a host that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(Failure::error)?;
        Ok(Self { http, url, key, signer, model, stall_timeout, contacted: AtomicBool::new(false) })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn call(&self, request: &Request<'_>) -> Call<'_> {
        let body = self.model.provider.format.encode(&self.model, request).into();
        Call { client: self, body, failures: 0, tally: Tally::default() }
    }

    fn transport_error(&self, error: &reqwest::Error) -> ProviderError {
        let cause = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last().unwrap_or(error);
        let host = self.url.origin().ascii_serialization();
        if error.is_connect() {
            let variable = self.model.provider.url_variable;
            let message = format!("cannot connect to {host}: {cause}; check the network and {variable}");
            ProviderError::new(ErrorKind::Unreachable, message)
        } else if error.is_timeout() {
            ProviderError::transient(format!("{host} sent nothing for {} s", self.stall_timeout.as_secs()))
        } else {
            ProviderError::transient(format!("the connection to {host} broke: {cause}"))
        }
    }

    async fn response_error(&self, mut response: Response) -> ProviderError {
        let mut body = Vec::new();
        while let (true, Ok(Some(chunk))) = (body.len() < ERROR_BODY_BYTES, response.chunk().await) {
            body.extend_from_slice(&chunk);
        }
        let status = response.status();
        let mut error = ProviderError::from_response(status.as_u16(), &String::from_utf8_lossy(&body));
        if status.as_u16() < 400 || status.as_u16() == 404 {
            let variable = self.model.provider.url_variable;
            error.message += &format!("; check the model name `{}` and {variable}", self.model.id);
            let guess = self.model.facts.is_none().then(|| catalogue::nearest(&self.model.to_string())).flatten();
            error.message.extend(guess.map(|near| format!("; did you mean {near}?")));
        }
        retry::heed_headers(error, response.headers())
    }

    /// Adds the next step, and takes out the key, which some servers repeat.
    fn for_the_user(&self, mut error: ProviderError) -> ProviderError {
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= SHORTEST_REAL_KEY) {
            error.message = error.message.replace(key, "[key]");
        }
        if error.kind == ErrorKind::Credentials {
            let source = if self.signer.is_some() {
                "your AWS credentials and the model's access"
            } else {
                self.model.provider.key_variables[0]
            };
            error.message += &format!("; check {source}");
        }
        error
    }
}

/// One request, which can be sent several times.
pub struct Call<'a> {
    client: &'a Client,
    body: Bytes,
    failures: u32,
    tally: Tally,
}

impl Call<'_> {
    /// Sends the request and passes on the reply's text as it comes. Dropping the future cancels the attempt.
    pub async fn attempt(&mut self, on_text: impl FnMut(String)) -> Result<Reply, ProviderError> {
        self.tally = Tally::default();
        let outcome = self.send(on_text).await;
        self.failures += u32::from(outcome.is_err());
        outcome.map_err(|error| self.client.for_the_user(error))
    }

    /// What the provider has counted for the latest attempt, also if that failed or was cancelled.
    pub fn usage(&self) -> Usage {
        self.tally.usage
    }

    pub fn request_bytes(&self) -> usize {
        self.body.len()
    }

    /// How long to wait before the next attempt. `None` if there should be none.
    pub fn retry_delay(&self, error: &ProviderError) -> Option<Duration> {
        retry::delay(error, self.failures, self.client.contacted.load(Ordering::Relaxed))
    }

    async fn send(&mut self, on_text: impl FnMut(String)) -> Result<Reply, ProviderError> {
        let client = self.client;
        // A signature holds for minutes only, so each attempt has its own.
        let signature = client.signer.as_ref().map(|signer| signer.headers(&client.url, &self.body, SystemTime::now()));
        let request = client.http.post(client.url.clone()).headers(signature.transpose()?.unwrap_or_default());
        let sent = request.body(self.body.clone()).send().await;
        let response = sent.map_err(|error| client.transport_error(&error))?;
        client.contacted.store(true, Ordering::Relaxed);
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("");
        let is_document = content_type.starts_with("text/html") || content_type.starts_with("application/json");
        if !response.status().is_success() || is_document {
            return Err(client.response_error(response).await);
        }
        let bytes = response.bytes_stream().map_err(|error| client.transport_error(&error));
        stream::decode(client.model.provider.format, bytes, &mut self.tally, on_text).await
    }
}

fn endpoint(base: &str, model: &Model) -> Option<Url> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (provider, root) = (model.provider, url.path().trim_end_matches('/').to_owned());
    let root = match (provider.format, provider.dialect) {
        // Other providers' addresses end in /v1, so people write this one that way too.
        (Format::Anthropic, _) => root.strip_suffix("/v1").unwrap_or(&root),
        // The portal shows only the resource's address.
        (_, Dialect::Azure) if matches!(&*root, "" | "/openai") => "/openai/v1",
        _ => &root,
    };
    url.set_path(&format!("{root}{}", provider.format.path(model)));
    match (provider.format, provider.dialect) {
        (Format::Gemini, _) => drop(url.query_pairs_mut().append_pair("alt", "sse")),
        (_, Dialect::Azure) if url.query().is_none() => url.set_query(Some("api-version=v1")),
        _ => {}
    }
    Some(url)
}

fn headers(model: &Model, key: Option<&str>) -> Option<HeaderMap> {
    let secret = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok()?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if let Some(key) = key {
        match model.provider.auth {
            Auth::Bearer | Auth::Aws => headers.insert(AUTHORIZATION, secret(&format!("Bearer {key}"))?),
            Auth::Header(name) => headers.insert(name, secret(key)?),
        };
        // Gateways that stand in for Anthropic often know only the older header.
        if model.provider.format == Format::Anthropic && variable(model.provider.url_variable).is_some() {
            headers.insert("x-api-key", secret(key)?);
        }
    }
    for (name, value) in model.provider.format.headers(model) {
        headers.insert(name, HeaderValue::from_static(value));
    }
    Some(headers)
}
