//! HTTP as every request of this crate uses it.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use lathe_protocol::VERSION;
use reqwest::{RequestBuilder, Response, Url};
use serde_json::Value;

use crate::{ErrorKind, ProviderError, retry, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ERROR_BODY_BYTES: usize = 64 << 10;
/// The whole catalogue of models.dev has a few MiB.
const DOCUMENT_BYTES: usize = 64 << 20;

/// `silence` is how long a server may send nothing.
pub fn client(url: &Url, silence: Duration) -> Result<reqwest::Client, ProviderError> {
    let failed = |error: &dyn Error| ProviderError::new(ErrorKind::Permanent, format!("cannot set up HTTP: {error}"));
    // A company's proxy cannot reach a server on this machine.
    let builder =
        if is_on_this_machine(url) { reqwest::Client::builder().no_proxy() } else { reqwest::Client::builder() };
    builder
        .tls_backend_preconfigured(tls::config(url.scheme() == "https").map_err(|error| failed(&error))?)
        .user_agent(format!("lathe/{VERSION}"))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(silence)
        // Builds and tests run for minutes between two requests.
        .pool_idle_timeout(Duration::from_secs(900))
        // A redirect would carry the key and the code to a host that the user did not name.
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| failed(&error))
}

fn is_on_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

/// `path` is added to that of `base`, whose query stays.
pub fn join(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}

/// `waited` is the timeout that was in force.
pub fn transport_error(url: &Url, error: &reqwest::Error, waited: Duration) -> ProviderError {
    let cause =
        std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last().unwrap_or(error).to_string();
    let host = url.origin().ascii_serialization();
    if error.is_connect() {
        let advice = if cause.contains("certificate") { " (a company's own CA goes in SSL_CERT_FILE)" } else { "" };
        ProviderError::new(ErrorKind::Unreachable, format!("cannot connect to {host}: {cause}{advice}"))
    } else if error.is_timeout() {
        ProviderError::transient(format!("{host} sent nothing for {} s", waited.as_secs_f64()))
    } else {
        ProviderError::transient(format!("the connection to {host} broke: {cause}"))
    }
}

pub async fn response_error(mut response: Response) -> ProviderError {
    let mut body = Vec::new();
    let _ = read_into(&mut body, &mut response, ERROR_BODY_BYTES).await;
    let error = ProviderError::from_response(response.status().as_u16(), &String::from_utf8_lossy(&body));
    retry::heed_headers(error, response.headers())
}

/// A JSON document, whole, within `timeout`.
pub async fn fetch(request: RequestBuilder, timeout: Duration) -> Result<Value, ProviderError> {
    let (client, request) = request.timeout(timeout).build_split();
    let request = request.map_err(|error| ProviderError::new(ErrorKind::Permanent, error.without_url().to_string()))?;
    let url = request.url().clone();
    let broken = |error| transport_error(&url, &error, timeout);
    let (mut response, mut body) = (client.execute(request).await.map_err(broken)?, Vec::new());
    if !response.status().is_success() {
        return Err(response_error(response).await);
    }
    read_into(&mut body, &mut response, DOCUMENT_BYTES).await.map_err(broken)?;
    let not_json = || format!("{} answered with something other than JSON", url.origin().ascii_serialization());
    serde_json::from_slice(&body).map_err(|_| ProviderError::new(ErrorKind::Permanent, not_json()))
}

async fn read_into(body: &mut Vec<u8>, response: &mut Response, limit: usize) -> reqwest::Result<()> {
    while body.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}
