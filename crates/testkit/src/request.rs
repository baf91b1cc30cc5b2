//! A request as the scripted model received it, and the rules by which real providers reject one.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub size: usize,
    /// Counts the connections to the model from 0.
    pub connection: usize,
    pub arrived: Instant,
    pub answered: Instant,
}

impl Request {
    /// The path without its query.
    pub fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    pub fn history(&self) -> &[Value] {
        ["messages", "input", "contents"]
            .iter()
            .find_map(|field| self.body[field].as_array())
            .map_or(&[], Vec::as_slice)
    }

    fn system(&self) -> &Value {
        self.body.get("systemInstruction").unwrap_or(&self.body["system"])
    }

    /// The tools, the system prompt and each message as JSON text, without cache markers.
    pub fn parts(&self) -> Vec<String> {
        self.parts_before(self.history().len())
    }

    /// Gemini and Bedrock join the messages of one role, so there each block is a part.
    fn parts_before(&self, message: usize) -> Vec<String> {
        let is_joined = self.route().ends_with("converse-stream") || self.body["contents"].is_array();
        let blocks = |message: &Value| match message
            .get("parts")
            .unwrap_or(&message["content"])
            .as_array()
            .filter(|_| is_joined)
        {
            Some(blocks) => blocks
                .iter()
                .filter(|block| block["cachePoint"].is_null())
                .map(|block| format!("{}{block}", message["role"]))
                .collect(),
            None => vec![message.to_string()],
        };
        let tools = self.body["toolConfig"].get("tools").unwrap_or(&self.body["tools"]);
        let parts = [tools.to_string(), self.system().to_string()]
            .into_iter()
            .chain(self.history()[..message].iter().flat_map(blocks));
        parts.map(|part| part.replace(r#","cache_control":{"type":"ephemeral"}"#, "")).collect()
    }

    /// Every string in the system prompt and the conversation.
    pub fn text(&self) -> String {
        let mut text = String::new();
        [self.system()].into_iter().chain(self.history()).for_each(|value| collect_strings(value, &mut text));
        text
    }

    /// The names of the tools that can be called without being added first.
    pub fn tools(&self) -> Vec<&str> {
        let lists =
            [&self.body["tools"][0]["functionDeclarations"], &self.body["toolConfig"]["tools"], &self.body["tools"]];
        let listed = lists
            .into_iter()
            .find_map(Value::as_array)
            .into_iter()
            .flatten()
            .filter(|tool| tool["defer_loading"].is_null());
        listed
            .filter_map(|tool| {
                tool["name"].as_str().or(tool["function"]["name"].as_str()).or(tool["toolSpec"]["name"].as_str())
            })
            .collect()
    }

    /// What each tool call returned, in order.
    pub fn results(&self) -> Vec<String> {
        let text = |item: &Value| {
            let response = &item["functionResponse"]["response"];
            let places = [&item["output"], &item["toolResult"]["content"], &response["output"], &response["error"]];
            let content = places.into_iter().find(|place| !place.is_null()).unwrap_or(&item["content"]);
            content.as_str().or(content[0]["text"].as_str()).unwrap_or_default().to_owned()
        };
        self.items().filter(|item| answered_id(item).is_some()).map(text).collect()
    }

    /// Messages, and the blocks and calls inside them.
    fn items(&self) -> impl Iterator<Item = &Value> {
        self.history().iter().flat_map(|message| {
            let inner = ["content", "parts", "tool_calls"].map(|field| message[field].as_array());
            [message].into_iter().chain(inner.into_iter().flatten().flatten())
        })
    }

    /// What binds reasoning to the first `messages` of this request, with its model, tools and system prompt.
    pub(crate) fn signature(&self, messages: usize) -> String {
        let mut hasher = DefaultHasher::new();
        (self.body["model"].as_str(), self.parts_before(messages)).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let (mut open, mut seen) = (Vec::new(), Vec::new());
        for item in self.items() {
            let is_text = matches!(item["type"].as_str(), Some("text" | "input_text"));
            let is_plain_user = item["role"] == "user" && item["content"].is_string();
            if let Some(id) = answered_id(item) {
                let at = open.iter().position(|call| *call == id).ok_or(format!("the result {id} has no call"))?;
                open.remove(at);
            } else if let Some(id) = called_id(item) {
                if seen.contains(&id) {
                    return Err(format!("the call id {id} is used twice"));
                }
                seen.push(id);
                open.push(id);
            } else if (is_text || is_plain_user) && !open.is_empty() {
                break;
            } else if (is_text && item["text"].as_str().is_none_or(|text| text.trim().is_empty()))
                || item["content"].as_array().is_some_and(Vec::is_empty)
            {
                return Err(format!("empty content: {item}"));
            }
        }
        if !open.is_empty() {
            return Err(format!("the calls {open:?} are not followed by their results"));
        }
        for (at, message) in self.history().iter().enumerate() {
            let signature =
                ["/encrypted_content", "/content/0/signature", "/content/0/reasoningContent/reasoningText/signature"]
                    .iter()
                    .find_map(|place| message.pointer(place)?.as_str());
            if signature.is_some_and(|signature| signature != "signed" && signature != self.signature(at)) {
                return Err("this reasoning is bound to a different conversation".into());
            }
            let before_reply = self.history().get(at + 1).is_none_or(|next| next["role"] == "assistant");
            if message["content"][0]["type"] == "tool_addition" && !before_reply {
                return Err("tools may be added only just before a reply".into());
            }
        }
        Ok(())
    }
}

fn called_id(item: &Value) -> Option<&str> {
    match item["type"].as_str() {
        Some("tool_use" | "function") => item["id"].as_str(),
        Some("function_call") => item["call_id"].as_str(),
        None if item["function"].is_object() => item["id"].as_str(),
        _ => item["functionCall"]["id"].as_str().or(item["toolUse"]["toolUseId"].as_str()),
    }
}

fn answered_id(item: &Value) -> Option<&str> {
    let by_type = || item["call_id"].as_str().filter(|_| item["type"] == "function_call_output");
    let places = [
        &item["tool_use_id"],
        &item["tool_call_id"],
        &item["functionResponse"]["id"],
        &item["toolResult"]["toolUseId"],
    ];
    places.into_iter().find_map(Value::as_str).or_else(by_type)
}

fn collect_strings(value: &Value, into: &mut String) {
    match value {
        Value::String(text) => into.extend([text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, into)),
        Value::Object(fields) => fields.values().for_each(|item| collect_strings(item, into)),
        _ => {}
    }
}
