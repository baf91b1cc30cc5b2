//! Fetching a file of a model from the model hub.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use lathe_config::variable;
use reqwest::header::LOCATION;
use reqwest::{Response, Url};
use ring::digest::{Context, SHA256};

use crate::http;

const HUB: &str = "https://huggingface.co";
const SILENCE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 5;

pub struct HubFile {
    pub model: &'static str,
    pub name: &'static str,
    pub bytes: usize,
    pub sha256: &'static str,
}

impl HubFile {
    /// It appears in `folder` whole and checked, or not at all. `go_on` is told how many bytes have come.
    pub async fn fetch(&self, folder: &Path, go_on: &dyn Fn(usize) -> bool) -> Result<(), String> {
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
            return Err("HF_HUB_OFFLINE is set".into());
        }
        let hub = Url::parse(&variable("HF_ENDPOINT").unwrap_or(HUB.into()))
            .map_err(|error| format!("HF_ENDPOINT: {error}"))?;
        let mut response = follow(http::join(&hub, &format!("/{}/resolve/main/{}", self.model, self.name))).await?;
        let (url, part) = (response.url().clone(), folder.join(format!("{}.part", self.name)));
        let unwritable = |error: std::io::Error| format!("cannot write {}: {error}", part.display());
        let (mut file, mut digest, mut bytes) = (File::create(&part).map_err(unwritable)?, Context::new(&SHA256), 0);
        while bytes <= self.bytes
            && let Some(chunk) =
                response.chunk().await.map_err(|error| http::transport_error(&url, &error, SILENCE).message)?
        {
            file.write_all(&chunk).map_err(unwritable)?;
            digest.update(&chunk);
            bytes += chunk.len();
            go_on(bytes).then_some(()).ok_or("it was interrupted")?;
        }
        if String::from_iter(digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}"))) != self.sha256 {
            fs::remove_file(&part).map_err(unwritable)?;
            return Err(format!("{} came with another checksum than it should have", self.name));
        }
        file.sync_all().and_then(|()| fs::rename(&part, folder.join(self.name))).map_err(unwritable)
    }
}

/// Large files are on other hosts. The requests carry nothing of the user's.
async fn follow(mut url: Url) -> Result<Response, String> {
    for _ in 0..=MOST_REDIRECTS {
        let request = http::client(&url, SILENCE).map_err(|error| error.message)?.get(url.clone());
        let response = request.send().await.map_err(|error| http::transport_error(&url, &error, SILENCE).message)?;
        let next = response.headers().get(LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
        match (response.status(), next) {
            (status, _) if status.is_success() => return Ok(response),
            (status, Some(next)) if status.is_redirection() => url = next,
            (status, _) => return Err(format!("{} answered {status}", url.origin().ascii_serialization())),
        }
    }
    Err("the hub redirects without end".into())
}
