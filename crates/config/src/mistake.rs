//! Reading a file of settings, and saying what is wrong with it. The line itself is never quoted: it may hold a key.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use lathe_protocol::Failure;

use crate::{Settings, read_text};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn read_settings(file: &Path) -> Result<Option<String>, Failure> {
    match read_text(file, MAX_FILE_BYTES) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Failure::error(format!("cannot read {}: {error}", file.display()))),
    }
}

pub(crate) fn invalid(file: &Path, problem: impl Display) -> Failure {
    Failure::usage(format!("{}: {}", file.display(), problem.to_string().trim_end()))
}

pub(crate) fn explain(file: &Path, text: &str, error: &toml_edit::de::Error) -> Failure {
    let line = error.span().map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
    invalid(file, format!("line {line}: {}", advice(error.message())))
}

/// Turns the parser's message on an unknown key into the one key that was most likely meant.
pub(crate) fn advice(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(unknown) = names.next().filter(|_| message.starts_with("unknown field")) else {
        let without_value = message
            .split_once(" \"")
            .zip(message.rsplit_once('"'))
            .map(|((before, _), (_, after))| format!("{before}{after}"));
        return without_value
            .filter(|_| message.starts_with("invalid type"))
            .as_deref()
            .unwrap_or(message)
            .trim()
            .replace('\n', "; ");
    };
    let next = if matches!(unknown, "key" | "api_key" | "apiKey") {
        "keys are not kept in settings: run `lathe keys add`, or name a variable in a provider's `api_key_env`".into()
    } else if unknown == "base_url" {
        "it belongs in a table such as [providers.NAME]".into()
    } else if Settings::schema()["properties"].get(unknown).is_some() {
        "it belongs above the first [table]".into()
    } else {
        nearest(unknown, names).map(|near| format!("did you mean `{near}`?")).unwrap_or_default()
    };
    format!("`{unknown}` is not a setting here; {next}")
}

/// The name that is most like what was typed.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    names.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}
