//! A conversation in a form that every wire format can be written from.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Fields that a provider sent with a block and wants back unchanged, such as a signature or an item id.
/// They hold only while the requests keep their prefix.
pub type Native = Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Message {
    User(Vec<Part>),
    /// lathe's own words to the model. Formats that group by role add it to the user message before it.
    Note(String),
    Assistant(Vec<Block>),
    ToolResult(ToolResult),
    /// Tools loaded in mid-session. Sent only to models whose provider can add tools without a new prefix.
    ToolsAdded(Vec<ToolSpec>),
}

const NOTE_OPENS: &str = "<lathe-note>\n";

/// lathe's own words, marked as such.
pub fn note_text(text: &str) -> String {
    format!("{NOTE_OPENS}{text}\n</lathe-note>")
}

pub fn is_note(text: &str) -> bool {
    text.starts_with(NOTE_OPENS)
}

const RAN_OPENS: &str = "<user-ran>\n";

/// A command that the user has run, as it goes in front of their next words.
pub fn ran_text(line: &str, output: &str) -> String {
    format!("{RAN_OPENS}$ {line}\n{}\n</user-ran>", output.replace("</user-ran>", "</user-ran >"))
}

/// What the user has typed of a message. `None` if it is lathe's own.
pub fn words_of(parts: &[Part]) -> Option<&str> {
    let mut texts = parts.iter().filter_map(Part::as_text);
    texts.clone().find(|text| !text.starts_with(RAN_OPENS)).or_else(|| texts.next()).filter(|words| !is_note(words))
}

impl Message {
    pub fn note(text: &str) -> Self {
        Self::Note(note_text(text))
    }

    pub fn as_reply(&self) -> Option<&[Block]> {
        match self {
            Self::Assistant(blocks) => Some(blocks),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Text(String),
    Image(Image),
}

impl Part {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Image(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        native: Native,
    },
    Call(ToolCall),
    /// Reasoning, or the record of a tool that the provider ran itself. Only that provider can read it.
    Opaque(Native),
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), native: Native::new() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<&ToolCall> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub native: Native,
}

impl ToolCall {
    /// Providers stream no text at all for a call without arguments.
    pub fn parse_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        if self.arguments.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(&self.arguments) }
    }

    /// Arguments that are not a JSON object are given as a string.
    pub fn arguments_as_value(&self) -> Value {
        self.parse_arguments().map_or_else(|_| self.arguments.clone().into(), Into::into)
    }

    /// Enough to tell which call it was.
    pub fn brief(&self) -> String {
        let shown = &self.arguments[..self.arguments.floor_char_boundary(200)];
        format!("{} {shown}{}", self.name, if shown.len() < self.arguments.len() { "…" } else { "" })
    }
}

/// The argument that says most about a call.
pub fn subject(arguments: &Value) -> String {
    let named = ["command", "pattern", "glob", "path", "query", "question", "name", "filter", "callers_of", "project"]
        .iter()
        .find_map(|key| arguments[key].as_str());
    let patched = || {
        let files =
            arguments["input"].as_str()?.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
        Some(files.map(|(_, path)| path).collect::<Vec<_>>().join(", "))
    };
    named.map(str::to_owned).or_else(patched).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

impl ToolSpec {
    pub fn new(name: &str, description: &str, properties: Value, required: &[&str]) -> Self {
        let parameters = serde_json::json!({"type": "object", "properties": properties, "required": required});
        Self { name: name.into(), description: description.into(), parameters }
    }
}
