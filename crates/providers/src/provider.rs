//! A provider as this user has it: a row of the table, with their address and the source of their key.

use std::fmt;

use lathe_config::{Endpoint, SavedKey, variable};
use lathe_protocol::{Exit, Failure};
use reqwest::Url;

use crate::rows::{Auth, Dialect, Row};
use crate::wire::Format;
use crate::{auth, aws};

pub struct Provider {
    pub name: String,
    pub(crate) row: &'static Row,
    pub(crate) own: Endpoint,
    pub(crate) saved_key: Option<SavedKey>,
    pub(crate) is_signed_in: bool,
}

#[derive(Clone)]
pub enum KeySource {
    Variable(String),
    Saved(SavedKey),
    SignIn,
    /// Credentials of a cloud account.
    Account,
}

impl fmt::Display for KeySource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Variable(name) => name,
            Self::Saved(SavedKey::Keyring(_)) => "the keyring",
            Self::Saved(SavedKey::File(_)) => "credentials.json",
            Self::SignIn => "a ChatGPT sign-in",
            Self::Account => "your cloud credentials",
        })
    }
}

impl Provider {
    /// It takes the format and quirks of its row, and never that row's address or key.
    pub fn is_custom(&self) -> bool {
        self.name != self.row.name
    }

    /// A server that people run themselves, and that says which models it has.
    pub fn is_local(&self) -> bool {
        self.row.dialect.is_local()
    }

    pub fn format(&self) -> Format {
        self.row.format
    }

    pub fn takes_key(&self) -> bool {
        self.row.auth != Auth::ChatGpt
    }

    pub(crate) fn needs_key(&self) -> bool {
        if self.is_custom() { self.own.api_key_env.is_some() } else { self.row.key_page.is_some() }
    }

    pub fn default_model(&self) -> Option<&str> {
        self.own.default_model.as_deref().or(self.row.default_model.filter(|_| !self.is_custom()))
    }

    fn takes_usual_keys(&self) -> bool {
        !self.is_custom() && self.own.api_key_env.is_none()
    }

    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        let usual = self.row.key_variables.iter().filter(|_| self.takes_usual_keys());
        self.own.api_key_env.as_deref().into_iter().chain(usual.copied())
    }

    pub fn saved_key(&self) -> Option<&SavedKey> {
        self.saved_key.as_ref()
    }

    /// What shows that the user means to use this provider.
    pub fn own_key_source(&self) -> Option<KeySource> {
        let in_variable = self.key_variables().find(|name| variable(name).is_some());
        let saved = || self.saved_key.clone().map(KeySource::Saved);
        in_variable
            .map(|name| KeySource::Variable(name.into()))
            .or_else(saved)
            .or(self.is_signed_in.then_some(KeySource::SignIn))
    }

    /// Also credentials that serve other products of its maker.
    pub fn key_source(&self) -> Option<KeySource> {
        let shared = || self.row.shared_key_variable.filter(|name| variable(name).is_some());
        let has_account = || match self.row.auth {
            Auth::Aws => aws::Signer::from_settings().is_some(),
            Auth::Google => auth::google::credentials_file().is_some(),
            _ => false,
        };
        let general = || {
            shared()
                .map(|name| KeySource::Variable(name.into()))
                .or_else(|| has_account().then_some(KeySource::Account))
        };
        self.own_key_source().or_else(|| general().filter(|_| self.takes_usual_keys()))
    }

    /// The user has given it a key, or an address if it needs no key.
    pub fn is_set_up(&self) -> bool {
        let has_address = self.written_address().is_some();
        (self.own_key_source().is_some() && (has_address || self.row.default_url.is_some()))
            || (has_address && !self.needs_key())
    }

    /// Whether a call could be made, as far as can be told without the network.
    pub fn check_set_up(&self) -> Result<(), Failure> {
        self.address()?;
        if self.needs_key() && self.key_source().is_none() { Err(self.not_set_up()) } else { Ok(()) }
    }

    fn not_set_up(&self) -> Failure {
        Failure::new(Exit::Credentials, format!("to use {}, {}", self.name, self.how_to_set_up()))
    }

    pub fn how_to_set_up(&self) -> String {
        let (name, address) = (&self.name, self.address_setting());
        let key_variable = self.key_variables().next().unwrap_or_default();
        let Some(page) = self.row.key_page.filter(|_| !self.is_custom()) else {
            return match self.row.dialect {
                _ if self.is_custom() && self.needs_key() => {
                    format!("set {key_variable}, or run `lathe keys add {name}`")
                }
                Dialect::Ollama => format!("start it with `ollama serve`, or set {address}"),
                _ if self.is_local() => format!("start its server, or set {address}"),
                _ => format!("set {address} to a Chat Completions server, and pass -m {name}/MODEL"),
            };
        };
        let more = match (self.row.auth, self.row.default_url) {
            (Auth::ChatGpt, _) => return "run `lathe auth login codex --device`".into(),
            (Auth::Aws, _) => ", or export AWS credentials (`aws configure export-credentials --format env`)".into(),
            (Auth::Google, _) => ", or run `gcloud auth application-default login`".into(),
            (_, None) if self.written_address().is_none() && self.key_source().is_some() => {
                return format!("set {address} to your resource's address");
            }
            (_, None) => format!(", and set {address} to your resource's address"),
            _ => String::new(),
        };
        format!("set {key_variable} to a key from {page} or save it with `lathe keys add {name}`{more}")
    }

    fn address_variable(&self) -> Option<(&'static str, String)> {
        self.row.url_variables.iter().filter(|_| !self.is_custom()).find_map(|name| Some((*name, variable(name)?)))
    }

    pub(crate) fn written_address(&self) -> Option<String> {
        self.address_variable().map(|(_, address)| address).or_else(|| self.own.base_url.clone())
    }

    /// Where the user would change the address.
    pub(crate) fn address_setting(&self) -> String {
        match self.address_variable() {
            Some((name, _)) => name.into(),
            None if self.own.base_url.is_some() => format!("providers.{}.base_url", self.name),
            None => self.row.url_variables[0].into(),
        }
    }

    /// Scheme, host and port: the part that is safe to show.
    pub fn origin(&self) -> Option<String> {
        self.address().ok().map(|url| url.origin().ascii_serialization())
    }

    /// What the paths of its format are joined to.
    pub(crate) fn address(&self) -> Result<Url, Failure> {
        let row = self.row;
        let usual = || {
            row.default_url
                .map(|url| if row.auth == Auth::Aws { url.replace("REGION", &aws::region()) } else { url.into() })
        };
        let written = self.written_address().or_else(usual).ok_or_else(|| self.not_set_up())?;
        let url = match row.dialect {
            Dialect::Ollama if !written.contains("://") => ollama_host(&written),
            _ => Url::parse(&written).ok().filter(|url| matches!(url.scheme(), "http" | "https")),
        };
        let mut url = url.ok_or_else(|| {
            Failure::usage(format!(
                "{} must be an address that starts with http:// or https://",
                self.address_setting()
            ))
        })?;
        let root = url.path().trim_end_matches('/').to_owned();
        let unversioned = root.strip_suffix("/v1").unwrap_or(&root);
        url.set_path(&match (row.format, row.dialect) {
            // Other providers' addresses end in /v1, so people write these that way too.
            (Format::Anthropic | Format::Ollama, _) => unversioned.into(),
            _ if self.is_local() => format!("{unversioned}/v1"),
            // The portal shows only the resource's address.
            (_, Dialect::Azure) if matches!(&*root, "" | "/openai") => "/openai/v1".into(),
            _ => root.clone(),
        });
        if row.dialect == Dialect::Azure && url.query().is_none() {
            url.set_query(Some("api-version=v1"));
        }
        Ok(url)
    }
}

/// Ollama's own variable may leave out the scheme, the host or the port.
fn ollama_host(written: &str) -> Option<Url> {
    let host = if written.starts_with(':') { format!("127.0.0.1{written}") } else { written.to_owned() };
    // A scheme with no usual port, so that `:80` is not taken for none.
    let port = Url::parse(&format!("tcp://{host}")).ok()?.port().unwrap_or(11434);
    let mut url = Url::parse(&format!("http://{host}")).ok()?;
    url.set_port(Some(port)).ok().map(|()| url)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ollamas_host_is_read_as_ollama_reads_it() {
        for (written, url) in
            [("box", "http://box:11434/"), (":9", "http://127.0.0.1:9/"), ("box:80/x", "http://box/x")]
        {
            assert_eq!(super::ollama_host(written).unwrap().as_str(), url);
        }
    }
}
