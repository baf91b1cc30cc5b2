//! The user's settings: `config.toml`, then `LATHE_*` variables over it. Flags go over both.

use std::fmt::Display;
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::Path;
use std::str::FromStr;

use lathe_protocol::{ApprovalMode, Failure, Reasoning, SandboxChoice};
use serde::Deserialize;

use crate::{read_text, variable};

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: Option<String>,
    pub reasoning: Reasoning,
    pub approval_mode: ApprovalMode,
    pub sandbox: SandboxChoice,
    /// How long a provider may send nothing before the call is tried again.
    pub stall_timeout_s: NonZeroU64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            reasoning: Reasoning::default(),
            approval_mode: ApprovalMode::default(),
            sandbox: SandboxChoice::default(),
            // Reasoning models and local servers can be silent for minutes, and a retry is paid for again.
            stall_timeout_s: const { NonZeroU64::new(300).unwrap() },
        }
    }
}

impl Settings {
    pub fn load(file: &Path) -> Result<Self, Failure> {
        let saved = Self::from_file(file)?;
        Ok(Self {
            model: variable("LATHE_MODEL").or(saved.model),
            reasoning: from_variable("LATHE_REASONING")?.unwrap_or(saved.reasoning),
            approval_mode: from_variable("LATHE_APPROVAL_MODE")?.unwrap_or(saved.approval_mode),
            sandbox: from_variable("LATHE_SANDBOX")?.unwrap_or(saved.sandbox),
            stall_timeout_s: from_variable("LATHE_STALL_TIMEOUT_S")?.unwrap_or(saved.stall_timeout_s),
        })
    }

    fn from_file(file: &Path) -> Result<Self, Failure> {
        match read_text(file, MAX_FILE_BYTES) {
            Ok(text) => toml_edit::de::from_str(&text)
                .map_err(|error| Failure::usage(format!("{}: {}", file.display(), error.to_string().trim_end()))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Failure::error(format!("cannot read {}: {error}", file.display()))),
        }
    }
}

fn from_variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, Failure> {
    variable(name).map(|value| value.parse().map_err(|error| Failure::usage(format!("{name}: {error}")))).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(bytes: &[u8]) -> Result<Settings, Failure> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Settings::from_file(file.path())
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let text = "\u{feff}approval_mode = \"Auto_Edit\"\r\n\r\nmodel = \"openai/gpt-5\"\r\n";
        let expected = Settings {
            approval_mode: ApprovalMode::AutoEdit,
            model: Some("openai/gpt-5".into()),
            ..Settings::default()
        };
        assert_eq!(load(text.as_bytes()).unwrap(), expected);
        assert_eq!(load(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), expected);
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_the_choices() {
        let message = load(b"\nsandbox = \"yes\"\n").unwrap_err().message;
        assert!(message.contains("line 2") && message.contains("auto, on, network, off"), "{message}");
        let message = load(b"modle = \"x\"\n").unwrap_err().message;
        assert!(message.contains("modle") && message.contains("`model`"), "{message}");
    }
}
