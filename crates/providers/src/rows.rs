//! Providers as data: each is a wire format, an address, a way to sign in, and its quirks.

use lathe_config::Api;

use crate::wire::Format;

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    pub format: Format,
    pub dialect: Dialect,
    pub auth: Auth,
    /// The first is the one that messages name.
    pub key_variables: &'static [&'static str],
    /// Holds a key that serves other products too, and so does not show that the user wants this one.
    pub shared_key_variable: Option<&'static str>,
    /// A path that answers a GET only to a valid key.
    pub key_check: Option<&'static str>,
    /// Where to get a key. `None` if the provider works without one.
    pub key_page: Option<&'static str>,
    pub url_variables: &'static [&'static str],
    pub default_url: Option<&'static str>,
    pub default_model: Option<&'static str>,
    pub usd_per_search: f64,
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
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
}

impl Dialect {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Ollama | Self::LlamaCpp | Self::LmStudio | Self::Vllm)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Auth {
    Bearer,
    Header(&'static str),
    /// A bearer token, or else a signature made with the account's credentials.
    Aws,
    /// A key, or else a token for the account's default credentials.
    Google,
    ChatGpt,
}

/// A provider of Chat Completions whose variables are `PREFIX_API_KEY` and `PREFIX_BASE_URL`.
macro_rules! hosted {
    ($name:literal, $prefix:literal, $url:literal, $key_page:literal, $model:literal) => {
        Row {
            name: $name,
            format: Format::Chat,
            dialect: Dialect::Plain,
            auth: Auth::Bearer,
            key_variables: &[concat!($prefix, "_API_KEY")],
            key_page: Some(concat!("https://", $key_page)),
            url_variables: &[concat!($prefix, "_BASE_URL")],
            default_url: Some(concat!("https://", $url)),
            default_model: Some($model),
            shared_key_variable: None,
            key_check: None,
            usd_per_search: 0.01,
        }
    };
}

/// A server that needs no key, and usually listens on this port of this machine.
macro_rules! local {
    ($name:literal, $prefix:literal, $dialect:ident, $port:literal) => {
        Row {
            dialect: Dialect::$dialect,
            key_page: None,
            default_url: Some(concat!("http://127.0.0.1:", $port)),
            default_model: None,
            ..hosted!($name, $prefix, "", "", "")
        }
    };
}

/// With no model named, the first that is set up is used.
pub const ROWS: &[Row] = &[
    Row {
        format: Format::Anthropic,
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        key_check: Some("/v1/models"),
        ..hosted!(
            "anthropic",
            "ANTHROPIC",
            "api.anthropic.com",
            "platform.claude.com/settings/keys",
            "claude-sonnet-5-6"
        )
    },
    Row {
        format: Format::Responses,
        key_check: Some("/models"),
        ..hosted!("openai", "OPENAI", "api.openai.com/v1", "platform.openai.com/api-keys", "gpt-6.2-sol")
    },
    Row {
        format: Format::Responses,
        auth: Auth::ChatGpt,
        key_variables: &[],
        ..hosted!("codex", "LATHE_CODEX", "chatgpt.com/backend-api/codex", "chatgpt.com", "gpt-6.2-sol")
    },
    Row {
        format: Format::Gemini,
        auth: Auth::Header("x-goog-api-key"),
        shared_key_variable: Some("GOOGLE_API_KEY"),
        key_check: Some("/models"),
        ..hosted!(
            "google",
            "GEMINI",
            "generativelanguage.googleapis.com/v1beta",
            "aistudio.google.com/apikey",
            "gemini-4-argon"
        )
    },
    Row {
        format: Format::Gemini,
        auth: Auth::Google,
        shared_key_variable: Some("GOOGLE_CLOUD_API_KEY"),
        ..hosted!(
            "vertex",
            "VERTEX",
            "aiplatform.googleapis.com/v1/publishers/google",
            "console.cloud.google.com",
            "gemini-4-argon"
        )
    },
    Row {
        format: Format::Bedrock,
        auth: Auth::Aws,
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        url_variables: &["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        ..hosted!(
            "bedrock",
            "AWS",
            "bedrock-runtime.REGION.amazonaws.com",
            "console.aws.amazon.com/bedrock",
            "global.anthropic.claude-sonnet-5-6"
        )
    },
    Row {
        format: Format::Responses,
        dialect: Dialect::Azure,
        auth: Auth::Header("api-key"),
        url_variables: &["AZURE_OPENAI_ENDPOINT"],
        default_url: None,
        ..hosted!("azure", "AZURE_OPENAI", "", "portal.azure.com", "gpt-6.2-sol")
    },
    Row {
        format: Format::Responses,
        usd_per_search: 0.005,
        ..hosted!("xai", "XAI", "api.x.ai/v1", "console.x.ai", "grok-4.7")
    },
    Row {
        dialect: Dialect::DeepSeek,
        ..hosted!("deepseek", "DEEPSEEK", "api.deepseek.com", "platform.deepseek.com", "deepseek-v4-pro")
    },
    Row {
        dialect: Dialect::Mistral,
        ..hosted!("mistral", "MISTRAL", "api.mistral.ai/v1", "console.mistral.ai", "mistral-medium-latest")
    },
    hosted!("groq", "GROQ", "api.groq.com/openai/v1", "console.groq.com/keys", "openai/gpt-oss-120b"),
    Row {
        dialect: Dialect::OpenRouter,
        key_check: Some("/key"),
        ..hosted!(
            "openrouter",
            "OPENROUTER",
            "openrouter.ai/api/v1",
            "openrouter.ai/keys",
            "anthropic/claude-sonnet-5.6"
        )
    },
    Row {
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
    Row {
        format: Format::Ollama,
        url_variables: &["OLLAMA_HOST", "OLLAMA_BASE_URL"],
        ..local!("ollama", "OLLAMA", Ollama, 11434)
    },
    local!("llamacpp", "LLAMACPP", LlamaCpp, 8080),
    local!("lmstudio", "LMSTUDIO", LmStudio, 1234),
    local!("vllm", "VLLM", Vllm, 8000),
    Row {
        key_page: None,
        default_url: None,
        default_model: None,
        ..hosted!("compatible", "LATHE_COMPATIBLE", "", "", "")
    },
];

pub const ALIASES: &[(&str, &str)] = &[
    ("gemini", "google"),
    ("google-vertex", "vertex"),
    ("amazon-bedrock", "bedrock"),
    ("togetherai", "together"),
    ("fireworks-ai", "fireworks"),
    ("chatgpt", "codex"),
    ("llama.cpp", "llamacpp"),
    ("llama-cpp", "llamacpp"),
    ("lm-studio", "lmstudio"),
];

/// Keys of clouds and of other agents. Confined commands do not see these either.
pub const OTHER_SECRET_VARIABLES: &str = "
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET CLAUDE_CODE_OAUTH_TOKEN
    CODEX_API_KEY LATHE_LICENSE_KEY";

impl Row {
    /// The row whose format and quirks a custom endpoint takes.
    pub fn for_api(api: Api) -> &'static Self {
        let name = match api {
            Api::Chat => "compatible",
            Api::Responses => "openai",
            Api::Anthropic => "anthropic",
            Api::Gemini => "google",
            Api::Azure => "azure",
            Api::Ollama => "ollama",
            Api::LlamaCpp => "llamacpp",
            Api::LmStudio => "lmstudio",
            Api::Vllm => "vllm",
        };
        ROWS.iter().find(|row| row.name == name).expect("each api has a row")
    }
}
