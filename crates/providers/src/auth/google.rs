//! Google Cloud's application default credentials: a service account's key file, or gcloud's sign-in.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lathe_config::{text_or_empty, user_home, variable};
use reqwest::Url;
use reqwest::header::HeaderMap;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::{RENEWAL_MARGIN_S, TOKEN_TIMEOUT, bearer, now, rejected, secret_header};
use crate::{ProviderError, http};

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_LIFE_S: i64 = 3600;

#[derive(Deserialize)]
pub struct Account {
    #[serde(flatten)]
    grant: Grant,
    project_id: Option<String>,
    quota_project_id: Option<String>,
    token_uri: Option<String>,
    /// With the time of its end.
    #[serde(skip)]
    token: Mutex<(String, i64)>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Grant {
    ServiceAccount { client_email: String, private_key: String },
    AuthorizedUser { client_id: String, client_secret: String, refresh_token: String },
}

pub fn credentials_file() -> Option<PathBuf> {
    let of_gcloud = || {
        let folder =
            variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| Some(user_home()?.join(".config/gcloud")))?;
        Some(folder.join("application_default_credentials.json")).filter(|file| file.is_file())
    };
    variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from).or_else(of_gcloud)
}

impl Account {
    pub fn load() -> Result<Self, ProviderError> {
        let file = credentials_file().unwrap_or_default();
        serde_json::from_str(&text_or_empty(&file)).map_err(|_| {
            rejected(format!(
                "{} is neither a service account's key nor a user's sign-in; run `gcloud auth application-default login`",
                file.display()
            ))
        })
    }

    pub fn address(&self) -> Result<Url, ProviderError> {
        let project = variable("GOOGLE_CLOUD_PROJECT").or(self.project_id.clone()).or(self.quota_project_id.clone());
        let project =
            project.ok_or_else(|| rejected("set GOOGLE_CLOUD_PROJECT to the project that Vertex should bill"))?;
        let location = variable("GOOGLE_CLOUD_LOCATION").unwrap_or_else(|| "global".into()).to_lowercase();
        address(&project, &location)
            .ok_or_else(|| rejected("GOOGLE_CLOUD_LOCATION must be a region, such as us-central1"))
    }

    pub async fn headers(&self) -> Result<HeaderMap, ProviderError> {
        let mut token = self.token.lock().await;
        if token.1 <= now() + RENEWAL_MARGIN_S {
            *token = self.new_token().await?;
        }
        let mut headers = bearer(&token.0)?;
        if let Some(project) = &self.quota_project_id {
            headers.insert("x-goog-user-project", secret_header(project)?);
        }
        Ok(headers)
    }

    pub async fn discard_token(&self) {
        self.token.lock().await.1 = 0;
    }

    async fn new_token(&self) -> Result<(String, i64), ProviderError> {
        let audience = self.token_uri.as_deref().unwrap_or(TOKEN_URL);
        let url =
            Url::parse(audience).map_err(|_| rejected("the token_uri of your Google credentials is no address"))?;
        let request = http::client(&url, TOKEN_TIMEOUT)?.post(url);
        let request = match &self.grant {
            Grant::ServiceAccount { client_email, private_key } => {
                let assertion = assertion(client_email, private_key, audience)
                    .ok_or_else(|| rejected("the service account's private key cannot be read"))?;
                request
                    .form(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)])
            }
            Grant::AuthorizedUser { client_id, client_secret, refresh_token } => request.form(&[
                ("grant_type", "refresh_token"),
                ("client_id", client_id),
                ("client_secret", client_secret),
                ("refresh_token", refresh_token),
            ]),
        };
        let answer = http::fetch(request, TOKEN_TIMEOUT).await.map_err(|error| match error.status {
            Some(400) => rejected(error.message),
            _ => error,
        })?;
        let token = answer["access_token"].as_str().ok_or_else(|| rejected("Google gave no token"))?;
        Ok((token.into(), now().saturating_add(answer["expires_in"].as_i64().unwrap_or(TOKEN_LIFE_S))))
    }
}

fn address(project: &str, location: &str) -> Option<Url> {
    let host = match location {
        _ if !location.bytes().all(|letter| letter.is_ascii_alphanumeric() || letter == b'-') => return None,
        "global" => "aiplatform".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep"),
        region => format!("{region}-aiplatform"),
    };
    Url::parse(&format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}/publishers/google"))
        .ok()
}

/// A signed JSON Web Token that asks for access.
fn assertion(account: &str, private_key: &str, audience: &str) -> Option<String> {
    let claims = json!({"iss": account, "scope": SCOPE, "aud": audience, "iat": now(), "exp": now() + TOKEN_LIFE_S});
    let signed = [json!({"alg": "RS256", "typ": "JWT"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let key =
        RsaKeyPair::from_pkcs8(PrivatePkcs8KeyDer::from_pem_slice(private_key.as_bytes()).ok()?.secret_pkcs8_der())
            .ok()?;
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &ring::rand::SystemRandom::new(), signed.as_bytes(), &mut signature).ok()?;
    Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_host_follows_from_the_location() {
        let host = |location| super::address("p", location).map(|url| url.host_str().unwrap().to_owned());
        assert_eq!(host("global").unwrap(), "aiplatform.googleapis.com");
        assert_eq!(host("eu").unwrap(), "aiplatform.eu.rep.googleapis.com");
        assert_eq!(host("us-central1").unwrap(), "us-central1-aiplatform.googleapis.com");
        assert_eq!(host("example.com/"), None);
    }
}
