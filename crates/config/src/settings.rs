//! Settings, in layers: the user's `config.toml`, the project's over it, then `LATHE_*` variables. Flags go over all.

use std::fmt::Display;
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::Path;
use std::str::FromStr;

use lathe_protocol::{ApprovalMode, Failure, Reasoning, SandboxChoice};
use serde::Deserialize;

use crate::{read_text, variable};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// What one source says, or several that have been merged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: Option<String>,
    pub reasoning: Option<Reasoning>,
    pub approval_mode: Option<ApprovalMode>,
    pub sandbox: Option<SandboxChoice>,
    /// How long a provider may send nothing before the call is tried again.
    pub stall_timeout_s: Option<NonZeroU64>,
    pub allow_commands: Vec<String>,
    pub disallow_commands: Vec<String>,
    pub deny_commands: Vec<String>,
    /// Variables that commands get although they hold credentials.
    pub pass_env: Vec<String>,
    /// Paths that may be read although they hold credentials.
    pub allow_read: Vec<String>,
}

impl Settings {
    /// A file that is not there says nothing.
    pub fn from_file(file: &Path) -> Result<Self, Failure> {
        Self::from_toml(&read_settings(file)?.unwrap_or_default(), file)
    }

    pub(crate) fn from_toml(text: &str, file: &Path) -> Result<Self, Failure> {
        toml_edit::de::from_str(text).map_err(|error| invalid(file, error))
    }

    pub fn from_variables() -> Result<Self, Failure> {
        Ok(Self {
            model: variable("LATHE_MODEL"),
            reasoning: from_variable("LATHE_REASONING")?,
            approval_mode: from_variable("LATHE_APPROVAL_MODE")?,
            sandbox: from_variable("LATHE_SANDBOX")?,
            stall_timeout_s: from_variable("LATHE_STALL_TIMEOUT_S")?,
            ..Self::default()
        })
    }

    /// Lists add up, so no layer can lift another's deny rule.
    pub fn under(self, upper: Self) -> Self {
        Self {
            model: upper.model.or(self.model),
            reasoning: upper.reasoning.or(self.reasoning),
            approval_mode: upper.approval_mode.or(self.approval_mode),
            sandbox: upper.sandbox.or(self.sandbox),
            stall_timeout_s: upper.stall_timeout_s.or(self.stall_timeout_s),
            allow_commands: [self.allow_commands, upper.allow_commands].concat(),
            disallow_commands: [self.disallow_commands, upper.disallow_commands].concat(),
            deny_commands: [self.deny_commands, upper.deny_commands].concat(),
            pass_env: [self.pass_env, upper.pass_env].concat(),
            allow_read: [self.allow_read, upper.allow_read].concat(),
        }
    }

    /// The part that can only forbid, and so needs no trust.
    pub(crate) fn restrictions(&self) -> Self {
        Self {
            disallow_commands: self.disallow_commands.clone(),
            deny_commands: self.deny_commands.clone(),
            ..Self::default()
        }
    }

    pub fn stall_timeout(&self) -> std::time::Duration {
        // Reasoning models and local servers can be silent for minutes, and a retry is paid for again.
        std::time::Duration::from_secs(self.stall_timeout_s.map_or(300, NonZeroU64::get))
    }
}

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
            approval_mode: Some(ApprovalMode::AutoEdit),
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
