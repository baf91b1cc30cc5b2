//! What can be set. The comments on these fields are the descriptions in the published schema.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroU64;
use std::path::Path;
use std::str::FromStr;

use lathe_protocol::{ApprovalMode, Failure, Reasoning, SandboxChoice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mistake::{explain, read_settings};
use crate::{Endpoint, ModelSettings, variable};

/// Reasoning models and local servers can be silent for minutes, and a retry is paid for again.
const STALL_TIMEOUT_S: NonZeroU64 = NonZeroU64::new(300).unwrap();

/// The settings of lathe, as in `~/.lathe/config.toml` or a project's `.lathe/config.toml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The model, as provider/id. Without it, that of the first provider that is set up.
    pub model: Option<String>,
    /// The models to go on with, in order, when the one before has an outage or is out of quota.
    pub fallback: Option<Vec<String>>,
    /// How much the model reasons.
    pub reasoning: Option<Reasoning>,
    /// What may happen without a question.
    pub approval_mode: Option<ApprovalMode>,
    /// How commands are confined.
    pub sandbox: Option<SandboxChoice>,
    /// How many seconds a provider may send nothing before the call is tried again.
    pub stall_timeout_s: Option<NonZeroU64>,
    /// Whether interactive sessions search the web.
    pub web_search: Option<bool>,
    /// Whether the end of a long turn rings the bell and shows a notification.
    pub notifications: Option<bool>,
    /// Whether the prompt takes vim's keys.
    pub vim_keys: Option<bool>,
    /// Whether a crash leaves a report in the state folder.
    pub crash_reports: Option<bool>,
    /// What the knowledge base searches by meaning with: local (a small model, fetched once), off, the path of a
    /// folder with a model, or provider/id.
    pub embedding_model: Option<String>,
    /// Commands that start with these words run without a question.
    pub allow_commands: Vec<String>,
    /// Commands that start with these words are off the allow-list.
    pub disallow_commands: Vec<String>,
    /// Commands that start with these words are refused in every mode.
    pub deny_commands: Vec<String>,
    /// Files that are edited without a question, as globs: src/**, or an absolute /path/to/project/**.
    pub allow_edits: Vec<String>,
    /// Sites whose pages are opened without a question: docs.example.com, or *.example.com.
    pub allow_sites: Vec<String>,
    /// Variables that commands get although they hold credentials.
    pub pass_env: Vec<String>,
    /// Paths that may be read although they hold credentials.
    pub allow_read: Vec<String>,
    /// Your own endpoints by name, and other addresses for built-in providers. A project cannot set these.
    pub providers: BTreeMap<String, Endpoint>,
    /// What the catalogue lacks or has wrong, by provider/id.
    pub models: BTreeMap<String, ModelSettings>,
}

impl Settings {
    pub fn defaults() -> Self {
        Self {
            reasoning: Some(Reasoning::default()),
            approval_mode: Some(ApprovalMode::default()),
            sandbox: Some(SandboxChoice::default()),
            stall_timeout_s: Some(STALL_TIMEOUT_S),
            web_search: Some(true),
            notifications: Some(true),
            vim_keys: Some(false),
            crash_reports: Some(true),
            embedding_model: Some("local".into()),
            ..Self::default()
        }
    }

    /// A file that is not there says nothing.
    pub fn from_file(file: &Path) -> Result<Self, Failure> {
        Self::from_toml(&read_settings(file)?.unwrap_or_default(), file)
    }

    pub(crate) fn from_toml(text: &str, file: &Path) -> Result<Self, Failure> {
        toml_edit::de::from_str(text).map_err(|error| explain(file, text, &error))
    }

    pub fn from_variables() -> Result<Self, Failure> {
        Ok(Self {
            model: variable("LATHE_MODEL"),
            fallback: variable("LATHE_FALLBACK").as_deref().map(split_list),
            reasoning: from_variable("LATHE_REASONING")?,
            approval_mode: from_variable("LATHE_APPROVAL_MODE")?,
            sandbox: from_variable("LATHE_SANDBOX")?,
            stall_timeout_s: from_variable("LATHE_STALL_TIMEOUT_S")?,
            embedding_model: variable("LATHE_EMBEDDING_MODEL"),
            ..Self::default()
        })
    }

    /// Lists add up, so no layer can lift another's deny rule.
    pub fn under(self, upper: Self) -> Self {
        Self {
            // Whoever names a model over the saved one may have done so to keep the code from the others.
            fallback: upper.fallback.or(self.fallback.filter(|_| upper.model.is_none())),
            model: upper.model.or(self.model),
            reasoning: upper.reasoning.or(self.reasoning),
            approval_mode: upper.approval_mode.or(self.approval_mode),
            sandbox: upper.sandbox.or(self.sandbox),
            stall_timeout_s: upper.stall_timeout_s.or(self.stall_timeout_s),
            web_search: upper.web_search.or(self.web_search),
            notifications: upper.notifications.or(self.notifications),
            vim_keys: upper.vim_keys.or(self.vim_keys),
            crash_reports: upper.crash_reports.or(self.crash_reports),
            embedding_model: upper.embedding_model.or(self.embedding_model),
            allow_commands: [self.allow_commands, upper.allow_commands].concat(),
            disallow_commands: [self.disallow_commands, upper.disallow_commands].concat(),
            deny_commands: [self.deny_commands, upper.deny_commands].concat(),
            allow_edits: [self.allow_edits, upper.allow_edits].concat(),
            allow_sites: [self.allow_sites, upper.allow_sites].concat(),
            pass_env: [self.pass_env, upper.pass_env].concat(),
            allow_read: [self.allow_read, upper.allow_read].concat(),
            providers: self.providers.into_iter().chain(upper.providers).collect(),
            models: self.models.into_iter().chain(upper.models).collect(),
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
        std::time::Duration::from_secs(self.stall_timeout_s.unwrap_or(STALL_TIMEOUT_S).get())
    }

    /// For editors. TOML has no null, so what may be left out is simply not required.
    pub fn schema() -> serde_json::Value {
        let without_nulls = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
            schema.remove("default");
            for choices in ["type", "anyOf"] {
                if let Some(serde_json::Value::Array(listed)) = schema.get_mut(choices) {
                    listed.retain(|choice| choice != "null" && choice["type"] != "null");
                }
            }
        });
        let generator = schemars::generate::SchemaSettings::draft07().with_transform(without_nulls).into_generator();
        generator.into_root_schema_for::<Self>().to_value()
    }
}

/// Entries separated by commas. `none` is the empty list.
pub fn split_list(text: &str) -> Vec<String> {
    let entries =
        text.split(',').map(str::trim).filter(|entry| !entry.is_empty() && !entry.eq_ignore_ascii_case("none"));
    entries.map(str::to_owned).collect()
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
    fn a_mistake_is_named_with_its_line_and_what_would_be_right() {
        for (text, line, advice) in [
            ("\nsandbox = \"yes\"\n", 2, "auto, on, network, off"),
            ("modle = \"x\"\n", 1, "did you mean `model`?"),
            ("approvalMode = \"plan\"\n", 1, "did you mean `approval_mode`?"),
            ("[providers.a]\n\nbaseurl = \"http://a\"\n", 3, "did you mean `base_url`?"),
            ("[providers.a]\nbase_url = \"a.example\"\n", 2, "http://"),
            ("[providers.a]\napi_key = \"sk-made-up\"\n", 2, "lathe keys add"),
            ("[providers.a]\nmodel = \"x\"\n", 2, "above the first [table]"),
            ("[models.\"a/b\"]\nprice = { input = -1, output = 1 }\n", 2, "zero or more"),
            ("[providers.a]\nheaders = \"Key: sk-made-up\"\n", 2, "expected a map"),
            ("model = openai/gpt-5\n", 1, "quote"),
        ] {
            let message = load(text.as_bytes()).unwrap_err().message;
            assert!(message.contains(&format!("line {line}:")) && message.contains(advice), "{message}");
            assert!(!message.contains("sk-made-up"));
        }
    }
}
