//! Changing the user's settings file. Its comments, order and mode stay, and so does a link to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use lathe_protocol::Failure;
use toml_edit::{Array, DocumentMut, Item, Value};

use crate::settings::{invalid, read_settings};
use crate::{Home, Settings};

pub struct SettingsFile {
    path: PathBuf,
    document: DocumentMut,
    /// Two changes at once would lose one.
    _turn: File,
}

impl SettingsFile {
    pub fn open(home: &Home) -> Result<Self, Failure> {
        let turn = File::open(home.create("")?).and_then(|folder| folder.lock().map(|()| folder));
        let _turn = turn.map_err(|error| Failure::error(format!("cannot lock {}: {error}", home.folder.display())))?;
        let path = home.settings_file.canonicalize().unwrap_or_else(|_| home.settings_file.clone());
        let document = read_settings(&path)?.unwrap_or_default().parse().map_err(|error| invalid(&path, error))?;
        Ok(Self { path, document, _turn })
    }

    pub fn set(&mut self, key: &str, text: &str) {
        let mut value = Value::from(text);
        if let Some(old) = self.document.get(key).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        self.document[key] = Item::Value(value);
    }

    pub fn add(&mut self, key: &str, entry: &str) {
        let list = self.document.entry(key).or_insert(toml_edit::value(Array::new())).as_array_mut();
        if let Some(list) = list.filter(|list| list.iter().all(|listed| listed.as_str() != Some(entry))) {
            list.push(entry);
        }
    }

    /// False if the list did not have it.
    pub fn remove(&mut self, key: &str, entry: &str) -> bool {
        self.document.get_mut(key).and_then(Item::as_array_mut).is_some_and(|list| {
            let length = list.len();
            list.retain(|listed| listed.as_str() != Some(entry));
            list.len() < length
        })
    }

    /// Writes nothing that a run could not read.
    pub fn save(self) -> Result<(), Failure> {
        let text = self.document.to_string();
        Settings::from_toml(&text, &self.path)?;
        let write = || -> io::Result<()> {
            let mut temporary = tempfile::NamedTempFile::new_in(self.path.with_file_name(""))?;
            temporary.write_all(text.as_bytes())?;
            if let Ok(old) = fs::metadata(&self.path) {
                temporary.as_file().set_permissions(old.permissions())?;
            }
            temporary.as_file().sync_all()?;
            Ok(temporary.persist(&self.path).map(drop)?)
        };
        write().map_err(|error| Failure::error(format!("cannot write {}: {error}", self.path.display())))
    }
}
