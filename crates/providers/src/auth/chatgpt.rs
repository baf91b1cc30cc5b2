//! Signing in to a ChatGPT plan with a device code, and staying signed in.
//!
//! A refresh token works once. So a process renews under the vault's lock, and first looks whether another has.

use std::time::Duration;

use base64::Engine;
use lathe_config::{Home, SignIn, Vault, variable};
use lathe_protocol::Failure;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{RENEWAL_MARGIN_S, TOKEN_TIMEOUT, bearer, blocking, now, rejected, secret_header};
use crate::{ErrorKind, ProviderError, http};

const CLIENT_ID: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
const HOST: &str = "https://auth.openai.com";
const HOST_VARIABLE: &str = "LATHE_CODEX_AUTH_URL";
const CODE_LIFE: Duration = Duration::from_secs(15 * 60);
const USUAL_INTERVAL: Duration = Duration::from_secs(5);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const SLOW_DOWN: Duration = Duration::from_secs(5);

struct Server {
    host: Url,
    http: reqwest::Client,
}

impl Server {
    fn new() -> Result<Self, ProviderError> {
        let host = Url::parse(&variable(HOST_VARIABLE).unwrap_or_else(|| HOST.into()));
        let host =
            host.map_err(|error| ProviderError::new(ErrorKind::Permanent, format!("{HOST_VARIABLE}: {error}")))?;
        Ok(Self { http: http::client(&host, TOKEN_TIMEOUT)?, host })
    }

    async fn device(&self, step: &str, body: Value) -> Result<Value, ProviderError> {
        let url = http::join(&self.host, &format!("/api/accounts/deviceauth/{step}"));
        http::fetch(self.http.post(url).json(&body), TOKEN_TIMEOUT).await
    }

    /// What the answer leaves out stays as it was in `old`.
    async fn tokens(&self, grant: &[(&str, &str)], old: Option<&SignIn>) -> Result<SignIn, ProviderError> {
        let request =
            self.http.post(http::join(&self.host, "/oauth/token")).form(&[grant, &[("client_id", CLIENT_ID)]].concat());
        let answer = http::fetch(request, TOKEN_TIMEOUT).await?;
        let read = || {
            let access_token = answer["access_token"].as_str()?;
            let (access, identity) = (claims(access_token), claims(answer["id_token"].as_str().unwrap_or_default()));
            let account = [&access, &identity]
                .into_iter()
                .find_map(|claims| claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str());
            Some(SignIn {
                access_token: access_token.into(),
                refresh_token: answer["refresh_token"].as_str().map(Into::into).or_else(|| old?.refresh_token.clone()),
                expires_at: answer["expires_in"]
                    .as_i64()
                    .map(|life| now().saturating_add(life))
                    .or(access["exp"].as_i64())?,
                account_id: account.map(Into::into).or_else(|| Some(old?.account_id.clone()))?,
            })
        };
        read().ok_or_else(|| {
            ProviderError::new(ErrorKind::Permanent, "the sign-in server's answer lacks a token or an account")
        })
    }
}

fn claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).unwrap_or_default().trim_end_matches('=');
    let bytes = base64::prelude::BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// A sign-in that waits for the user to enter its code.
pub struct DeviceLogin {
    pub page: String,
    pub code: String,
    pub life: Duration,
    id: String,
    interval: Duration,
    server: Server,
}

impl DeviceLogin {
    pub async fn begin() -> Result<Self, Failure> {
        let server = Server::new().map_err(Failure::error)?;
        let answer =
            server.device("usercode", json!({"client_id": CLIENT_ID})).await.map_err(|error| match error.status {
                Some(404) => Failure::error(
                    "signing in with a device code is turned off; turn it on in ChatGPT's security settings",
                ),
                _ => Failure::error(format!("cannot begin the sign-in: {error}")),
            })?;
        let seconds = |name: &str| {
            let count = answer[name].as_f64().or_else(|| answer[name].as_str()?.trim().parse().ok());
            Duration::try_from_secs_f64(count?).ok().map(|time| time.min(CODE_LIFE))
        };
        let (Some(id), Some(code)) = (answer["device_auth_id"].as_str(), answer["user_code"].as_str()) else {
            return Err(Failure::error("the sign-in server gave no code; try again later"));
        };
        Ok(Self {
            page: http::join(&server.host, "/codex/device").into(),
            code: code.into(),
            life: seconds("expires_in").unwrap_or(CODE_LIFE),
            id: id.into(),
            interval: seconds("interval").unwrap_or(USUAL_INTERVAL).max(SHORTEST_INTERVAL),
            server,
        })
    }

    /// Waits until the user has approved it, and saves the tokens.
    pub async fn finish(mut self, home: &Home) -> Result<(), Failure> {
        let failed = |why: &str| {
            Failure::new(
                lathe_protocol::Exit::Credentials,
                format!("{why}; run `lathe auth login codex --device` again"),
            )
        };
        let deadline = Instant::now() + self.life;
        let grant = loop {
            let error =
                match self.server.device("token", json!({"device_auth_id": self.id, "user_code": self.code})).await {
                    Ok(grant) => break grant,
                    Err(error) => error,
                };
            let is_passing = matches!(error.kind, ErrorKind::Transient | ErrorKind::Unreachable);
            match error.code.as_deref().unwrap_or_default() {
                code if code.contains("denied") || code.contains("declined") => {
                    return Err(failed("the sign-in was denied"));
                }
                code if code.contains("expired") => return Err(failed("the code has expired")),
                code if code == "slow_down" || error.status == Some(429) => self.interval += SLOW_DOWN,
                code if code.ends_with("authorization_pending")
                    || is_passing
                    || matches!(error.status, Some(403 | 404)) => {}
                _ => return Err(failed(&error.message)),
            }
            if Instant::now() + self.interval > deadline {
                return Err(failed("the code has expired"));
            }
            tokio::time::sleep(self.interval).await;
        };
        let (field, callback) = (
            |name: &str| grant[name].as_str().unwrap_or_default(),
            http::join(&self.server.host, "/deviceauth/callback"),
        );
        let exchange = [
            ("grant_type", "authorization_code"),
            ("code", field("authorization_code")),
            ("code_verifier", field("code_verifier")),
            ("redirect_uri", callback.as_str()),
        ];
        let tokens = self.server.tokens(&exchange, None).await.map_err(|error| failed(&error.message))?;
        let mut locked = Vault::lock(home)?;
        locked.vault.chatgpt = Some(tokens);
        locked.save()
    }
}

pub struct Session {
    home: Home,
    tokens: Mutex<Option<SignIn>>,
}

impl Session {
    pub fn new(home: &Home, tokens: Option<SignIn>) -> Self {
        Self { home: home.clone(), tokens: Mutex::new(tokens) }
    }

    pub async fn headers(&self) -> Result<HeaderMap, ProviderError> {
        let mut held = self.tokens.lock().await;
        let tokens = match held.clone() {
            Some(tokens) if is_fresh(&tokens) => tokens,
            stale => {
                // On a task of its own, so that a cancelled call cannot drop the one answer that holds the new token.
                let renewal = tokio::spawn(renew(self.home.clone(), stale.map(|stale| stale.access_token)));
                held.insert(renewal.await.map_err(|error| rejected(error.to_string()))??).clone()
            }
        };
        let mut headers = bearer(&tokens.access_token)?;
        headers.insert("chatgpt-account-id", secret_header(&tokens.account_id)?);
        headers.insert("originator", HeaderValue::from_static("lathe"));
        headers.insert("openai-beta", HeaderValue::from_static("responses=experimental"));
        Ok(headers)
    }

    pub async fn discard_token(&self) {
        self.tokens.lock().await.iter_mut().for_each(|tokens| tokens.expires_at = 0);
    }
}

pub fn is_fresh(tokens: &SignIn) -> bool {
    tokens.expires_at > now() + RENEWAL_MARGIN_S
}

async fn renew(home: Home, stale_token: Option<String>) -> Result<SignIn, ProviderError> {
    let local = |failure: Failure| ProviderError::new(ErrorKind::Permanent, failure.message);
    let mut locked = blocking(move || Vault::lock(&home)).await?.map_err(local)?;
    let saved = locked.vault.chatgpt.clone().ok_or_else(|| rejected("you are signed out of ChatGPT"))?;
    if is_fresh(&saved) && Some(&saved.access_token) != stale_token.as_ref() {
        return Ok(saved);
    }
    let ended = || rejected("the ChatGPT sign-in has ended");
    let refresh_token = saved.refresh_token.as_deref().ok_or_else(ended)?;
    let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    let (tokens, outcome) = match Server::new()?.tokens(&grant, Some(&saved)).await {
        Ok(tokens) => (tokens.clone(), Ok(tokens)),
        Err(error) if matches!(error.status, Some(400 | 401)) => {
            (SignIn { refresh_token: None, expires_at: 0, ..saved }, Err(ended()))
        }
        Err(error) => return Err(error),
    };
    locked.vault.chatgpt = Some(tokens);
    locked.save().map_err(local).and(outcome)
}
