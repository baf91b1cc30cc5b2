use lathe_protocol::{Block, Image, Message, Native, Part, ToolResult, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::wire::{data_url, sendable_arguments};
use crate::{Model, Request};

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    prompt_cache_key: &'a str,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Vec<Content<'a>>,
        #[serde(flatten)]
        native: Option<&'a Native>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
        #[serde(flatten)]
        native: &'a Native,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
    AdditionalTools {
        role: &'static str,
        tools: Vec<Tool<'a>>,
    },
    #[serde(untagged)]
    Opaque(&'a Native),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Parts([Content<'a>; 2]),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    InputText { text: &'a str },
    InputImage { image_url: String, detail: &'static str },
    OutputText { text: &'a str, annotations: [(); 0] },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// Strict mode, the default, would make every optional argument required.
    strict: bool,
}

pub fn body<'a>(model: &'a Model, request: &Request<'a>) -> Body<'a> {
    let mut options = Map::new();
    let reasons = model.facts.as_ref().map(|facts| !facts.levels.is_empty());
    if reasons != Some(false) {
        options.insert("include".into(), json!(["reasoning.encrypted_content"]));
    }
    if let Some(level) = model.level_for(request.reasoning) {
        options.insert("reasoning".into(), json!({"effort": level.to_string(), "summary": "auto"}));
    } else if reasons == Some(true) {
        options.insert("reasoning".into(), json!({"summary": "auto"}));
    }
    if !request.allow_calls && !request.tools.is_empty() {
        options.insert("tool_choice".into(), "none".into());
    }
    // A ChatGPT plan refuses the field.
    if let Some(tokens) = request.max_output.filter(|_| model.provider.takes_key()) {
        options.insert("max_output_tokens".into(), tokens.into());
    }
    // The `instructions` field would keep newer models from caching.
    let mut input = vec![said("developer", vec![Content::InputText { text: request.system }])];
    for message in request.messages {
        match message {
            Message::User(parts) => input.push(said("user", parts.iter().map(part).collect())),
            Message::Note(text) => input.push(said("user", vec![Content::InputText { text }])),
            Message::Assistant(blocks) => input.extend(blocks.iter().map(block)),
            Message::ToolResult(result) => input.push(tool_result(result)),
            Message::ToolsAdded(specs) if model.takes_late_tools() => {
                input.push(Item::AdditionalTools { role: "developer", tools: tools(specs) });
            }
            Message::ToolsAdded(_) => {}
        }
    }
    let (prompt_cache_key, tools) = (request.cache_key, tools(request.tools));
    Body { model: &model.id, stream: true, store: false, prompt_cache_key, options, tools, input }
}

fn tools(specs: &[ToolSpec]) -> Vec<Tool<'_>> {
    specs.iter().map(|spec| Tool { spec, strict: false }).collect()
}

fn said<'a>(role: &'static str, content: Vec<Content<'a>>) -> Item<'a> {
    Item::Message { role, content, native: None }
}

fn image(image: &Image) -> Content<'_> {
    Content::InputImage { image_url: data_url(image), detail: "auto" }
}

fn part(part: &Part) -> Content<'_> {
    match part {
        Part::Text(text) => Content::InputText { text },
        Part::Image(picture) => image(picture),
    }
}

fn block(block: &Block) -> Item<'_> {
    match block {
        Block::Text { text, native } => {
            let content = vec![Content::OutputText { text, annotations: [] }];
            Item::Message { role: "assistant", content, native: Some(native) }
        }
        Block::Call(call) => {
            let arguments = sendable_arguments(call);
            Item::FunctionCall { call_id: &call.id, name: &call.name, arguments, native: &call.native }
        }
        Block::Opaque(native) => Item::Opaque(native),
    }
}

fn tool_result(result: &ToolResult) -> Item<'_> {
    let output = match &result.image {
        Some(picture) => Output::Parts([Content::InputText { text: &result.text }, image(picture)]),
        None => Output::Text(&result.text),
    };
    Item::FunctionCallOutput { call_id: &result.call_id, output }
}
