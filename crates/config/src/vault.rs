//! Saved keys and sign-ins.
//!
//! A key goes into the OS keyring where there is one. `credentials.json`, of mode 600, holds the others, and names
//! those in the keyring, so that only a run that needs one has to ask there.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use lathe_protocol::{Exit, Failure};
use serde::{Deserialize, Serialize};

use crate::mistake::read_settings;
use crate::{Home, write_whole};

const FILE: &str = "credentials.json";
const KEYRING_SERVICE: &str = "lathe";
/// A locked keyring asks for its password on the desktop, which somebody on SSH never sees.
const KEYRING_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Vault {
    /// By provider.
    pub keys: BTreeMap<String, SavedKey>,
    pub chatgpt: Option<SignIn>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SavedKey {
    /// The name of its entry.
    Keyring(String),
    File(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignIn {
    pub access_token: String,
    /// `None` once the server has refused it.
    pub refresh_token: Option<String>,
    /// In Unix seconds.
    pub expires_at: i64,
    pub account_id: String,
}

impl Vault {
    pub fn path(home: &Home) -> PathBuf {
        home.folder.join(FILE)
    }

    pub fn read(home: &Home) -> Result<Self, Failure> {
        let path = Self::path(home);
        let Some(text) = read_settings(&path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(Self::default());
        };
        // The parser's own message could quote a key.
        serde_json::from_str(&text).map_err(|error| {
            let (file, line) = (path.display(), error.line());
            Failure::new(
                Exit::Credentials,
                format!("{file} is damaged at line {line}; mend it, or remove it and add your keys again"),
            )
        })
    }

    /// Waits until no other process is changing it.
    pub fn lock(home: &Home) -> Result<LockedVault, Failure> {
        let lock = home.create("")?.join("credentials.lock");
        let turn = File::create(&lock).and_then(|file| file.lock().map(|()| file));
        let _turn = turn.map_err(|error| Failure::error(format!("cannot lock {}: {error}", lock.display())))?;
        Ok(LockedVault { vault: Self::read(home)?, path: Self::path(home), _turn })
    }

    /// The secrets that are in the file itself.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let keys =
            self.keys.values().filter_map(|saved| if let SavedKey::File(key) = saved { Some(key) } else { None });
        keys.chain(self.chatgpt.iter().flat_map(|tokens| tokens.refresh_token.iter().chain([&tokens.access_token])))
    }
}

pub struct LockedVault {
    pub vault: Vault,
    path: PathBuf,
    _turn: File,
}

impl LockedVault {
    pub fn save(&self) -> Result<(), Failure> {
        write_whole(&self.path, &serde_json::to_string_pretty(&self.vault).map_err(Failure::error)?, None)
    }

    /// Returns where it went.
    pub fn add_key(mut self, provider: &str, key: &str) -> Result<SavedKey, Failure> {
        // Each state folder has entries of its own.
        let (entry, secret) = (format!("{provider} in {}", self.path.display()), key.to_owned());
        let saved = match in_keyring(&entry, move |entry| entry.set_password(&secret)) {
            Ok(()) => SavedKey::Keyring(entry),
            Err(_) => SavedKey::File(key.to_owned()),
        };
        self.vault.keys.insert(provider.to_owned(), saved.clone());
        self.save().map(|()| saved)
    }

    /// False if there was none.
    pub fn remove_key(mut self, provider: &str) -> Result<bool, Failure> {
        let Some(saved) = self.vault.keys.remove(provider) else { return Ok(false) };
        self.save()?;
        let SavedKey::Keyring(entry) = saved else { return Ok(true) };
        let deleted = in_keyring(&entry, |entry| match entry.delete_credential() {
            Err(keyring::Error::NoEntry) => Ok(()),
            outcome => outcome,
        });
        deleted.map(|()| true).map_err(|problem| {
            Failure::error(format!("lathe no longer uses that key, but it is still in the keyring ({problem}); delete the entry `{entry}` there"))
        })
    }
}

impl SavedKey {
    /// It can block, while the keyring asks for its password.
    pub fn reveal(&self) -> Result<String, String> {
        match self {
            Self::File(key) => Ok(key.trim().to_owned()),
            Self::Keyring(entry) => in_keyring(entry, |entry| entry.get_password()),
        }
    }
}

fn in_keyring<T: Send + 'static>(
    entry: &str,
    action: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> Result<T, String> {
    let (entry, (outcome, answered)) = (entry.to_owned(), mpsc::channel());
    std::thread::spawn(move || outcome.send(keyring::Entry::new(KEYRING_SERVICE, &entry).and_then(action)));
    match answered.recv_timeout(KEYRING_WAIT) {
        Ok(Err(keyring::Error::NoDefaultStore)) => Err("no keyring can be reached from here".into()),
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err("it stayed locked".into()),
    }
}
