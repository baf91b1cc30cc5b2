//! Calls to one model, and the attempts of each.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::TryStreamExt;
use lathe_protocol::{ModelCall, ToolSpec, Usage, estimate_tokens};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};

use crate::rows::Auth;
use crate::wire::settled::Settled;
use crate::wire::{Format, Tally};
use crate::{Connection, ErrorKind, Model, ProviderError, Providers, Reply, Request, http, retry, stream, weak};

/// A request on a connection that the server has already closed fails within a round trip.
const STALE_CONNECTION_FAILS_IN: Duration = Duration::from_secs(3);

pub struct Client {
    connection: Connection,
    url: Url,
    model: Model,
    /// The model that the user may have meant, if the catalogue lacks this one.
    guess: Option<String>,
    contacted: AtomicBool,
    /// The tools are described in the prompt, since the server cannot take them.
    writes_out_tools: AtomicBool,
    settled: Mutex<Settled>,
}

impl Client {
    /// Only a local server is asked anything here.
    pub async fn new(providers: &Providers, connection: Connection, mut model: Model) -> Result<Self, ProviderError> {
        if model.provider.is_local() {
            model = connection.prepare(model).await?;
        }
        let format = model.provider.format();
        let mut url = http::join(&connection.base, &format.path(&model));
        if format == Format::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let (guess, writes_out_tools) = (providers.meant_by(&model), (model.own.native_tools == Some(false)).into());
        Ok(Self {
            connection,
            url,
            model,
            guess,
            contacted: AtomicBool::new(false),
            writes_out_tools,
            settled: Mutex::default(),
        })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// From now on. False if that was so already.
    pub fn write_out_tools(&self) -> bool {
        !self.writes_out_tools.swap(true, Ordering::Relaxed)
    }

    pub fn call(&self, request: &Request<'_>) -> Call<'_> {
        let (model, writes_out) = (&self.model, self.writes_out_tools.load(Ordering::Relaxed));
        let in_format = |request: &Request<'_>| model.provider.format().encode(model, request);
        let encode = |request: &Request<'_>| {
            if writes_out { weak::with_tools_written_out(request, in_format) } else { in_format(request) }
        };
        let body = self.settled.lock().unwrap_or_else(PoisonError::into_inner).encode(request, encode);
        let mends_calls = request.allow_calls && (writes_out || model.may_garble_calls());
        Call {
            client: self,
            body: body.into(),
            cache_key: request.cache_key.to_owned(),
            mendable_tools: if mends_calls { request.tools.to_vec() } else { Vec::new() },
            failures: 0,
            tally: Tally::default(),
        }
    }
}

/// One request, which can be sent several times.
pub struct Call<'a> {
    client: &'a Client,
    body: Bytes,
    cache_key: String,
    mendable_tools: Vec<ToolSpec>,
    failures: u32,
    tally: Tally,
}

impl Call<'_> {
    /// Sends the request and passes on the reply's text as it comes. Dropping the future cancels the attempt.
    pub async fn attempt(&mut self, on_text: impl FnMut(String)) -> Result<Reply, ProviderError> {
        self.tally = Tally::default();
        let outcome = self.stream(on_text).await;
        self.failures += u32::from(outcome.is_err());
        let reply = outcome.map_err(|error| self.client.connection.for_the_user(error))?;
        // A catalogued model makes real calls, so one in its text is a quotation.
        let reads_text = self.client.model.facts.is_none() || self.client.writes_out_tools.load(Ordering::Relaxed);
        Ok(weak::recover_calls(reply, &self.mendable_tools, reads_text))
    }

    /// What the provider has counted for the latest attempt, also if that failed or was cancelled.
    pub fn usage(&self) -> Usage {
        self.tally.usage
    }

    /// The latest attempt, for the ledger. A reply that began and reported no usage has an unknown cost.
    pub fn record(&self, error: Option<String>) -> ModelCall {
        let (model, usage) = (&self.client.model, self.tally.usage);
        let listed = model.cost_usd(usage);
        let is_free = model.price(0).is_some_and(|price| price.input + price.output == 0.0);
        let cost_usd = match (self.tally.began, usage.total()) {
            (false, _) => Some(0.0),
            (true, 0) if !is_free => None,
            _ => self.tally.billed_usd.or(listed),
        };
        let uncached = Usage { uncached: usage.prompt(), cache_read: 0, cache_write: 0, ..usage };
        let saved_usd = model.cost_usd(uncached).zip(listed).map_or(0.0, |(without, with)| without - with);
        let at = jiff::Timestamp::now().as_second();
        ModelCall { model: model.to_string(), at, usage, cost_usd, saved_usd, error, ..ModelCall::default() }
    }

    /// For a provider that reports nothing.
    pub fn estimated_prompt_tokens(&self) -> u64 {
        estimate_tokens(self.body.len())
    }

    /// How long to wait before the next attempt. `None` if there should be none.
    pub fn retry_delay(&self, error: &ProviderError, has_fallback: bool) -> Option<Duration> {
        retry::delay(error, self.failures, self.client.contacted.load(Ordering::Relaxed), has_fallback)
    }

    async fn stream(&mut self, on_text: impl FnMut(String)) -> Result<Reply, ProviderError> {
        let Client { connection, url, model, .. } = self.client;
        let mut response = self.send().await?;
        if response.status() == StatusCode::UNAUTHORIZED && connection.credential.discard_token().await {
            response = self.send().await?;
        }
        self.client.contacted.store(true, Ordering::Relaxed);
        let (format, content_type) = (model.provider.format(), response.headers().get(CONTENT_TYPE));
        let is = |kind: &str| content_type.is_some_and(|named| named.as_bytes().starts_with(kind.as_bytes()));
        if !response.status().is_success() || is("text/html") || (is("application/json") && format != Format::Ollama) {
            return Err(self.advise(http::response_error(response).await));
        }
        self.tally.began = true;
        let bytes =
            response.bytes_stream().map_err(|error| http::transport_error(url, &error, connection.stall_timeout));
        stream::decode(format, bytes, &mut self.tally, on_text).await
    }

    /// A server may close a kept-alive connection just as it is used again, as llama.cpp does after each stream.
    async fn send(&self) -> Result<Response, ProviderError> {
        let Client { connection, url, contacted, .. } = self.client;
        let (request, started) = (self.request().await?, Instant::now());
        let mut sent = request.send().await;
        let was_stale = |error: &reqwest::Error| {
            !error.is_connect() && !error.is_timeout() && started.elapsed() < STALE_CONNECTION_FAILS_IN
        };
        if contacted.load(Ordering::Relaxed) && sent.as_ref().is_err_and(was_stale) {
            sent = self.request().await?.send().await;
        }
        sent.map_err(|error| http::transport_error(url, &error, connection.stall_timeout))
    }

    async fn request(&self) -> Result<RequestBuilder, ProviderError> {
        let Client { connection, url, model, .. } = self.client;
        let mut request =
            connection.request(Method::POST, url, &self.body).await?.header(CONTENT_TYPE, "application/json");
        if let Some((name, value)) = model.provider.format().header(model) {
            request = request.header(name, value);
        }
        if model.provider.row.auth == Auth::ChatGpt {
            request = request.header("session-id", &self.cache_key).header("x-client-request-id", &self.cache_key);
        }
        Ok(request.body(self.body.clone()))
    }

    fn advise(&self, mut error: ProviderError) -> ProviderError {
        let Client { model, guess, .. } = self.client;
        if error.status.is_some_and(|status| status < 400 || status == 404) {
            error.message += &format!("; check the model name `{}` and {}", model.id, model.provider.address_setting());
        }
        if error.kind == ErrorKind::Permanent && error.message.to_lowercase().contains("model") {
            error.message.extend(guess.iter().map(|near| format!("; did you mean {near}?")));
        }
        error
    }
}
