//! Providers as data: each is a wire format, an address, a way to sign in, and its quirks.

use lathe_config::variable;
use lathe_protocol::Failure;

use crate::wire::Format;

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    pub format: Format,
    pub dialect: Dialect,
    pub auth: Auth,
    /// The first is the one that messages name.
    pub key_variables: &'static [&'static str],
    /// Where to get a key. `None` if the provider works without one.
    pub key_page: Option<&'static str>,
    pub url_variable: &'static str,
    pub default_url: Option<&'static str>,
    pub default_model: Option<&'static str>,
}

/// How a provider departs from its format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Plain,
    Azure,
    DeepSeek,
    Mistral,
    OpenRouter,
    Together,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Auth {
    Bearer,
    Header(&'static str),
    /// A bearer token, or else a signature made with the account's credentials.
    Aws,
}

/// A provider of Chat Completions whose variables are `PREFIX_API_KEY` and `PREFIX_BASE_URL`.
macro_rules! hosted {
    ($name:literal, $prefix:literal, $url:literal, $key_page:literal, $model:literal) => {
        Provider {
            name: $name,
            format: Format::Chat,
            dialect: Dialect::Plain,
            auth: Auth::Bearer,
            key_variables: &[concat!($prefix, "_API_KEY")],
            key_page: Some(concat!("https://", $key_page)),
            url_variable: concat!($prefix, "_BASE_URL"),
            default_url: Some(concat!("https://", $url)),
            default_model: Some($model),
        }
    };
}

const GOOGLE_KEY: Auth = Auth::Header("x-goog-api-key");

/// With no model named, the first that is set up is used.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        format: Format::Anthropic,
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        ..hosted!(
            "anthropic",
            "ANTHROPIC",
            "api.anthropic.com",
            "platform.claude.com/settings/keys",
            "claude-sonnet-5-6"
        )
    },
    Provider {
        format: Format::Responses,
        ..hosted!("openai", "OPENAI", "api.openai.com/v1", "platform.openai.com/api-keys", "gpt-6.2-sol")
    },
    Provider {
        format: Format::Gemini,
        auth: GOOGLE_KEY,
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        ..hosted!(
            "google",
            "GEMINI",
            "generativelanguage.googleapis.com/v1beta",
            "aistudio.google.com/apikey",
            "gemini-4-argon"
        )
    },
    Provider {
        format: Format::Gemini,
        auth: GOOGLE_KEY,
        key_variables: &["VERTEX_API_KEY", "GOOGLE_CLOUD_API_KEY"],
        ..hosted!(
            "vertex",
            "VERTEX",
            "aiplatform.googleapis.com/v1/publishers/google",
            "console.cloud.google.com",
            "gemini-4-argon"
        )
    },
    Provider {
        format: Format::Bedrock,
        auth: Auth::Aws,
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        url_variable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        ..hosted!(
            "bedrock",
            "AWS",
            "bedrock-runtime.REGION.amazonaws.com",
            "console.aws.amazon.com/bedrock",
            "global.anthropic.claude-sonnet-5-6"
        )
    },
    Provider {
        format: Format::Responses,
        dialect: Dialect::Azure,
        auth: Auth::Header("api-key"),
        url_variable: "AZURE_OPENAI_ENDPOINT",
        default_url: None,
        ..hosted!("azure", "AZURE_OPENAI", "", "portal.azure.com", "gpt-6.2-sol")
    },
    Provider { format: Format::Responses, ..hosted!("xai", "XAI", "api.x.ai/v1", "console.x.ai", "grok-4.7") },
    Provider {
        dialect: Dialect::DeepSeek,
        ..hosted!("deepseek", "DEEPSEEK", "api.deepseek.com", "platform.deepseek.com", "deepseek-v4-pro")
    },
    Provider {
        dialect: Dialect::Mistral,
        ..hosted!("mistral", "MISTRAL", "api.mistral.ai/v1", "console.mistral.ai", "mistral-medium-latest")
    },
    hosted!("groq", "GROQ", "api.groq.com/openai/v1", "console.groq.com/keys", "openai/gpt-oss-120b"),
    Provider {
        dialect: Dialect::OpenRouter,
        ..hosted!(
            "openrouter",
            "OPENROUTER",
            "openrouter.ai/api/v1",
            "openrouter.ai/keys",
            "anthropic/claude-sonnet-5.6"
        )
    },
    Provider {
        dialect: Dialect::Together,
        ..hosted!("together", "TOGETHER", "api.together.ai/v1", "api.together.ai", "moonshotai/Kimi-K3")
    },
    hosted!(
        "fireworks",
        "FIREWORKS",
        "api.fireworks.ai/inference/v1",
        "fireworks.ai",
        "accounts/fireworks/models/kimi-k3"
    ),
    hosted!("cerebras", "CEREBRAS", "api.cerebras.ai/v1", "cloud.cerebras.ai", "gpt-oss-120b"),
    Provider {
        key_page: None,
        default_url: None,
        default_model: None,
        ..hosted!("compatible", "LATHE_COMPATIBLE", "", "", "")
    },
];

const ALIASES: &[(&str, &str)] = &[("gemini", "google"), ("google-vertex", "vertex"), ("amazon-bedrock", "bedrock")];

/// The name that models carry, for a name or an alias as people write it.
pub fn provider_name(written: &str) -> Result<&'static str, Failure> {
    Provider::named(written).map(|provider| provider.name)
}

/// The variables that hold providers' keys, which commands must not see.
pub fn secret_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().flat_map(|provider| provider.key_variables).copied()
}

/// Keys of clouds and of other agents. Confined commands do not see these either.
pub const OTHER_SECRET_VARIABLES: &str = "
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET CLAUDE_CODE_OAUTH_TOKEN
    CODEX_API_KEY LATHE_LICENSE_KEY";

impl Provider {
    pub fn named(written: &str) -> Result<&'static Self, Failure> {
        let name =
            ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(written)).map_or(written, |(_, name)| name);
        PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
            Failure::usage(format!("there is no provider `{name}`; use one of: {}", known.join(", ")))
        })
    }

    pub fn key(&self) -> Option<String> {
        self.key_variables.iter().find_map(|name| variable(name))
    }

    /// A key that also serves other products of its maker does not count.
    pub fn is_set_up(&self) -> bool {
        let is_own = |name: &&&str| !name.starts_with("GOOGLE_");
        self.key_variables.iter().filter(is_own).any(|name| variable(name).is_some())
            && (self.default_url.is_some() || variable(self.url_variable).is_some())
    }

    pub fn how_to_set_up(&self) -> String {
        let Some(page) = self.key_page else {
            let example = "such as http://localhost:11434/v1";
            return format!(
                "set {} to a Chat Completions server, {example}, and pass -m {}/MODEL",
                self.url_variable, self.name
            );
        };
        let more = match (self.auth, self.default_url) {
            (Auth::Aws, _) => ", or export AWS credentials (`aws configure export-credentials --format env`)".into(),
            (_, None) => format!(", and {} to your resource's address", self.url_variable),
            _ => String::new(),
        };
        format!("set {} to a key from {page}{more}", self.key_variables[0])
    }
}
