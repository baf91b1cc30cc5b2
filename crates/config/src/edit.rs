//! Changing the user's settings file. Its comments, order, line ends and mode stay, and so does a link to it.

use std::fs::File;
use std::path::PathBuf;

use lathe_protocol::Failure;
use toml_edit::{Array, DocumentMut, Item, Key, Table, TableLike, Value};

use crate::mistake::{advice, explain, read_settings};
use crate::{Home, Settings, comments, split_list, write_whole};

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
        let text = read_settings(&path)?.unwrap_or_default();
        let mut document: DocumentMut =
            text.parse().map_err(|error: toml_edit::TomlError| explain(&path, &text, &error.into()))?;
        // In a file of nothing but comments, they head whatever is added.
        if document.is_empty() && !text.trim().is_empty() {
            document.set_trailing("");
            document.decor_mut().set_prefix(format!("{}\n", text.trim_end()));
        }
        Ok(Self { path, document, _turn })
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        put(self.document.as_table_mut(), &[Key::new(key)], value.into());
    }

    pub fn set_list(&mut self, key: &str, entries: &[String]) {
        self.set(key, Array::from_iter(entries));
    }

    /// Takes a key and a value as a person types them. The value is read as whichever type the key has.
    /// Returns what that setting says by itself.
    pub fn set_typed(&mut self, key: &str, typed: &str) -> Result<Settings, Failure> {
        let (path, typed) = (key_path(key)?, typed.trim());
        if key.contains(".price.") {
            return Err(Failure::usage(
                "a price is set whole, as in: lathe config set models.NAME.price '{input = 3, output = 15}'",
            ));
        }
        let switch = switch(typed).ok().map(Value::from);
        let readings =
            [typed.parse().ok(), switch, Some(Array::from_iter(split_list(typed)).into()), Some(typed.into())];
        let (mut problem, is_toml) = (String::new(), readings[0].is_some());
        for value in readings.into_iter().flatten() {
            let mut alone = DocumentMut::new();
            put(alone.as_table_mut(), &path, value.clone());
            match toml_edit::de::from_document(alone) {
                Ok(settings) => {
                    put(self.document.as_table_mut(), &path, value);
                    return Ok(settings);
                }
                Err(error) if problem.is_empty() || !is_toml => problem = advice(error.message()),
                Err(_) => {}
            }
        }
        Err(Failure::usage(format!("cannot set {key}: {problem}")))
    }

    /// False if it was not set. The comments above it stay.
    pub fn unset(&mut self, key: &str) -> Result<bool, Failure> {
        let as_written = Key::parse(key).ok();
        let paths = as_written.into_iter().chain([key_path(key)?]);
        for path in paths {
            let Some((last, tables)) = path.split_last() else { continue };
            let table = tables
                .iter()
                .try_fold(self.document.as_item_mut(), |item, name| item.as_table_like_mut()?.get_mut(name));
            let Some(table) = table.and_then(Item::as_table_like_mut) else { continue };
            let Some(comments) = comments::remove_key(table, last) else { continue };
            let head = self.document.decor().prefix().and_then(|head| head.as_str()).unwrap_or_default();
            let head = format!("{head}{comments}");
            self.document.decor_mut().set_prefix(head);
            return Ok(true);
        }
        Ok(false)
    }

    pub fn add(&mut self, key: &str, entry: &str) {
        let list = self.document.entry(key).or_insert(toml_edit::value(Array::new())).as_array_mut();
        if let Some(list) = list.filter(|list| list.iter().all(|listed| listed.as_str() != Some(entry))) {
            comments::push(list, entry);
        }
    }

    /// False if the list did not have it.
    pub fn remove(&mut self, key: &str, entry: &str) -> bool {
        self.document.get_mut(key).and_then(Item::as_array_mut).is_some_and(|list| {
            let length = list.len();
            keep_only(list, |_, listed| listed != entry);
            list.len() < length
        })
    }

    /// As they would be if it were saved now.
    pub fn settings(&self) -> Result<Settings, Failure> {
        Settings::from_toml(&self.document.to_string(), &self.path)
    }

    /// Writes nothing that a run could not read.
    pub fn save(self) -> Result<(), Failure> {
        self.settings()?;
        self.save_unchecked()
    }

    /// For taking out one of several mistakes.
    pub fn save_unchecked(self) -> Result<(), Failure> {
        let text = self.document.to_string();
        let has_crlf = std::fs::read(&self.path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
        let mode = self.path.metadata().ok().map(|old| old.permissions());
        write_whole(&self.path, &if has_crlf { text.replace('\n', "\r\n") } else { text }, mode)
    }
}

/// `on` or `off`, in the usual spellings.
pub fn switch(typed: &str) -> Result<bool, &'static str> {
    match &*typed.trim().to_lowercase() {
        "on" | "true" | "yes" => Ok(true),
        "off" | "false" | "no" => Ok(false),
        _ => Err("give on or off"),
    }
}

/// A dotted key. The settings' own names may be written with dashes or in camel case, and a model's without quotes.
fn key_path(typed: &str) -> Result<Vec<Key>, Failure> {
    if let Some((model, field)) =
        typed.strip_prefix("models.").filter(|rest| !rest.contains(['"', '\''])).and_then(|rest| rest.rsplit_once('.'))
    {
        return Ok(["models", model, &snake_case(field)].map(Key::new).into());
    }
    let mut path =
        Key::parse(typed.trim()).map_err(|_| Failure::usage("that is not a key; `lathe config show` lists them"))?;
    path.iter_mut().step_by(2).for_each(|key| *key = Key::new(snake_case(key)));
    Ok(path)
}

fn snake_case(name: &str) -> String {
    let ends_word = |at: usize| name[..at].ends_with(char::is_lowercase);
    let letters = name
        .char_indices()
        .flat_map(|(at, letter)| (letter.is_uppercase() && ends_word(at)).then_some('_').into_iter().chain([letter]));
    String::from_iter(letters).to_lowercase().replace('-', "_")
}

/// `is_wanted` is given the place that the entry would have.
fn keep_only(list: &mut Array, is_wanted: impl Fn(usize, &str) -> bool) {
    let mut at = 0;
    while let Some(listed) = list.get(at) {
        if is_wanted(at, listed.as_str().unwrap_or_default()) { at += 1 } else { comments::remove(list, at) }
    }
}

fn put(table: &mut dyn TableLike, path: &[Key], mut value: Value) {
    match path {
        [] => {}
        [name] => match table.get_mut(name).and_then(Item::as_value_mut) {
            Some(Value::Array(old)) if let Value::Array(new) = &value => {
                let new: Vec<_> = new.iter().filter_map(Value::as_str).collect();
                keep_only(old, |at, listed| new.get(at) == Some(&listed));
                new[old.len()..].iter().for_each(|entry| comments::push(old, entry));
            }
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(name, Item::Value(value))),
        },
        [name, rest @ ..] => {
            if !table.get(name).is_some_and(Item::is_table_like) {
                let mut inner = Table::new();
                inner.set_implicit(true);
                table.insert(name, Item::Table(inner));
            }
            if let Some(inner) = table.get_mut(name).and_then(Item::as_table_like_mut) {
                put(inner, rest, value);
            }
        }
    }
}
