//! Keeps secrets out of what the model is sent, and puts them back into what it writes to files.
//!
//! A placeholder is a keyed hash of its secret: the same in every session, and of no use for guessing. The values
//! are never stored. A resumed session finds them again in the environment and in the file that is being changed.

mod shapes;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use lathe_protocol::{PLACEHOLDER_DIGITS, placeholder, placeholders};

use crate::MAX_EDITABLE_BYTES;
use crate::versions::Stamp;

const ENV_FILES: &[&str] = &[".env", ".env.local", ".env.development", ".env.production", ".env.test"];
const MAX_ENV_FILE_BYTES: u64 = 1 << 20;
/// A shorter value turns up in ordinary text.
const SHORTEST: usize = 8;

pub struct Secrets {
    key_file: PathBuf,
    key: OnceLock<[u8; 32]>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// These go back only into a file that has them already.
    provider_keys: Vec<String>,
    env_files: Vec<(PathBuf, Option<Stamp>)>,
    values: BTreeSet<String>,
    finder: Option<AhoCorasick>,
    by_placeholder: HashMap<String, String>,
}

impl Secrets {
    pub fn new(provider_keys: Vec<String>, roots: &[PathBuf], state_folder: &Path) -> Self {
        let env_files = roots.iter().flat_map(|root| ENV_FILES.iter().map(|name| (root.join(name), None))).collect();
        let known = Mutex::new(Known { provider_keys, env_files, ..Known::default() });
        Self { key_file: state_folder.join("mask-key"), key: OnceLock::new(), known }
    }

    pub fn add_provider_keys(&self, keys: Vec<String>) {
        let mut known = self.known();
        known.provider_keys.extend(keys);
        known.finder = None;
    }

    /// Takes in the values of a `.env` that is not at a root.
    pub fn learn_from(&self, env_file: &Path) {
        let mut known = self.known();
        if known.env_files.iter().all(|(file, _)| file != env_file) {
            known.env_files.push((env_file.to_owned(), None));
        }
    }

    pub fn mask(&self, text: String) -> String {
        let mut known = self.known();
        let values = known.finder.iter().flat_map(|finder| finder.find_iter(&text)).map(|found| found.range());
        let mut places: Vec<_> = values.chain(shapes::find(&text)).collect();
        if places.is_empty() {
            return text;
        }
        places.sort_by_key(|place| (place.start, usize::MAX - place.end));
        let (mut masked, mut done) = (String::new(), 0);
        for place in places {
            if place.end > done {
                let start = place.start.max(done);
                masked.extend([&text[done..start], &self.remember(&mut known, &text[start..place.end])]);
                done = place.end;
            }
        }
        masked + &text[done..]
    }

    /// `text` with the values in place of their placeholders, for writing to `files`. The error is for the model.
    /// `copied` is told of each value that those files do not hold yet.
    pub fn reveal(&self, text: &str, files: &[PathBuf], copied: &dyn Fn(&str)) -> Result<String, String> {
        if placeholders(text).next().is_none() {
            return Ok(text.to_owned());
        }
        let readable = files
            .iter()
            .filter(|file| file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_EDITABLE_BYTES));
        let present: String = readable
            .filter_map(|file| fs::read(file).ok())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n")
            .collect();
        self.mask(present.clone());
        let mut known = self.known();
        for value in known.values.clone() {
            self.remember(&mut known, &value);
        }
        let literal: HashSet<_> = placeholders(&present).map(|place| &present[place]).collect();
        let (mut revealed, mut done) = (String::new(), 0);
        for place in placeholders(text) {
            let written = &text[place.clone()];
            let value = match known.by_placeholder.get(written) {
                _ if literal.contains(written) => written,
                Some(value) if known.provider_keys.iter().any(|key| value.contains(key) && !present.contains(key)) => {
                    return Err(format!(
                        "{written} is a provider's key, which lathe copies into no file. Nothing was changed."
                    ));
                }
                Some(value) => {
                    if !present.contains(value) {
                        copied(written);
                    }
                    value
                }
                None => {
                    return Err(format!(
                        "{written} stands for no secret known here; read the file that it came from again. Nothing was changed."
                    ));
                }
            };
            revealed.extend([&text[done..place.start], value]);
            done = place.end;
        }
        Ok(revealed + &text[done..])
    }

    /// With the environment and the `.env` files as they now are.
    fn known(&self) -> MutexGuard<'_, Known> {
        let mut guard = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let known = &mut *guard;
        let mut variables = Vec::new();
        if known.finder.is_none() {
            known.values.extend(known.provider_keys.iter().filter(|key| key.len() >= SHORTEST).cloned());
            variables.extend(
                std::env::vars_os()
                    .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
            );
        }
        for (file, seen) in &mut known.env_files {
            let now = file.metadata().ok().filter(|found| found.is_file()).map(|found| Stamp::of(&found));
            if std::mem::replace(seen, now) != now && now.is_some() {
                let text = lathe_config::read_text(file, MAX_ENV_FILE_BYTES).unwrap_or_default();
                variables.extend(dotenvy::from_read_iter(text.as_bytes()).flatten());
            }
        }
        if known.finder.is_none() || !variables.is_empty() {
            let secret = variables.iter().flat_map(|(name, value)| shapes::secrets_in_variable(name, value));
            known.values.extend(secret.map(str::to_owned));
            let mut builder = AhoCorasick::builder();
            known.finder = builder
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(&known.values)
                .ok();
        }
        guard
    }

    fn remember(&self, known: &mut Known, value: &str) -> String {
        let name = placeholder(&blake3::keyed_hash(self.key(), value.as_bytes()).to_hex()[..PLACEHOLDER_DIGITS]);
        known.by_placeholder.insert(name.clone(), value.to_owned());
        name
    }

    /// If the key cannot be saved, placeholders hold for this run only.
    fn key(&self) -> &[u8; 32] {
        self.key.get_or_init(|| {
            let fresh = *blake3::hash(&[uuid::Uuid::new_v4().into_bytes(), uuid::Uuid::new_v4().into_bytes()].concat())
                .as_bytes();
            let saved = || fs::read(&self.key_file).ok()?.try_into().ok();
            saved().unwrap_or_else(|| {
                let temporary = tempfile::NamedTempFile::new_in(self.key_file.with_file_name(""));
                let _ = temporary.and_then(|mut file| {
                    file.write_all(&fresh).and_then(|()| Ok(file.persist_noclobber(&self.key_file)?))
                });
                saved().unwrap_or(fresh)
            })
        })
    }
}
