use std::borrow::Cow;

use lathe_protocol::{Block, Image, Message, Native, Part, Reasoning, ToolCall, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::THINKING_PARTS;
use crate::rows::Dialect;
use crate::wire::{data_url, sendable_arguments};
use crate::{Model, Request};

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Turn<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Content<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        reasoning: Cow<'a, Native>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: Content<'a>,
    },
}

/// Plain text wherever it will do, since not every server takes a list.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(flatten)]
    native: &'a Native,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn body<'a>(model: &'a Model, request: &Request<'a>) -> Body<'a> {
    let dialect = model.dialect();
    let mut options = model.level_for(request.reasoning).map(|level| reasoning(dialect, level)).unwrap_or_default();
    // Mistral refuses fields that it does not know, and reports usage unasked.
    if dialect != Dialect::Mistral {
        options.insert("stream_options".into(), json!({"include_usage": true}));
    }
    if !request.allow_calls && !request.tools.is_empty() {
        options.insert("tool_choice".into(), "none".into());
    }
    options.extend(request.max_output.map(|tokens| ("max_tokens".to_owned(), tokens.into())));
    let always_reasoning = dialect != Dialect::Mistral && model.id.to_lowercase().contains("deepseek");
    let mut messages = vec![Turn::System { content: Content::Text(request.system.into()) }];
    // A tool message holds only text, and nothing may come between the results of one reply.
    let mut images = Vec::new();
    for message in request.messages {
        if !matches!(message, Message::ToolResult(_)) {
            show_images(&mut messages, &mut images);
        }
        match message {
            Message::User(parts) => messages.push(Turn::User { content: user_content(parts) }),
            Message::Note(note) => add_note(&mut messages, note),
            Message::Assistant(blocks) => messages.push(assistant(blocks, always_reasoning, dialect)),
            Message::ToolResult(result) => {
                messages.push(Turn::Tool {
                    tool_call_id: call_id(&result.call_id, dialect),
                    content: Content::Text((&result.text).into()),
                });
                images.extend(result.image.iter().map(image_part));
            }
            Message::ToolsAdded(_) => {}
        }
    }
    show_images(&mut messages, &mut images);
    match dialect {
        Dialect::Mistral => messages = bridged(messages),
        Dialect::OpenRouter if model.is_claude() => {
            mark_for_cache(if request.is_settled { &mut messages[..1] } else { &mut messages })
        }
        _ => {}
    }
    let tools = request.tools.iter().map(|function| Tool { function }).collect();
    Body { model: &model.id, stream: true, options, tools, messages }
}

fn reasoning(dialect: Dialect, level: Reasoning) -> Map<String, Value> {
    let (effort, is_on) = (level.to_string(), level != Reasoning::None);
    let fields = match dialect {
        Dialect::OpenRouter => vec![("reasoning", json!({"effort": effort}))],
        Dialect::Together => vec![("reasoning", json!({"enabled": is_on}))],
        Dialect::DeepSeek if is_on => {
            vec![("thinking", json!({"type": "enabled"})), ("reasoning_effort", effort.into())]
        }
        Dialect::DeepSeek => vec![("thinking", json!({"type": "disabled"}))],
        Dialect::LlamaCpp | Dialect::Vllm => {
            vec![("chat_template_kwargs", json!({"enable_thinking": is_on, "reasoning_effort": effort}))]
        }
        _ => vec![("reasoning_effort", effort.into())],
    };
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Mistral lets only the assistant follow a tool's result.
fn bridged(messages: Vec<Turn<'_>>) -> Vec<Turn<'_>> {
    messages.into_iter().fold(Vec::new(), |mut turns, turn| {
        if let (Some(Turn::Tool { .. }), Turn::User { .. }) = (turns.last(), &turn) {
            turns.push(Turn::Assistant {
                content: Content::Text("…".into()),
                tool_calls: Vec::new(),
                reasoning: Cow::default(),
            });
        }
        turns.push(turn);
        turns
    })
}

/// Claude caches only up to a marker: the system prompt, the end of the request before, and the end of this one.
fn mark_for_cache(messages: &mut [Turn<'_>]) {
    let last_reply = messages.iter().rposition(|turn| matches!(turn, Turn::Assistant { .. })).unwrap_or(1);
    for end in [1, last_reply, messages.len()] {
        let (Turn::System { content } | Turn::User { content } | Turn::Tool { content, .. }) = &mut messages[end - 1]
        else {
            continue;
        };
        if let Content::Text(text) = content {
            *content = Content::Parts(vec![text_part(text)]);
        }
        if let Content::Parts(parts) = content
            && let Some(last) = parts.last_mut()
        {
            last["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

/// Mistral takes nine letters or digits, so the id of a call made elsewhere is hashed to that.
fn call_id(id: &str, dialect: Dialect) -> Cow<'_, str> {
    if dialect != Dialect::Mistral || (id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return id.into();
    }
    blake3::hash(id.as_bytes()).to_hex()[..9].to_owned().into()
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image_part(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": data_url(image)}})
}

fn show_images(messages: &mut Vec<Turn<'_>>, images: &mut Vec<Value>) {
    if !images.is_empty() {
        let parts = [text_part("The images from the tool results above:")].into_iter().chain(images.drain(..));
        messages.push(Turn::User { content: Content::Parts(parts.collect()) });
    }
}

fn user_content(parts: &[Part]) -> Content<'_> {
    let texts = parts.iter().map(Part::as_text);
    let part = |part: &Part| match part {
        Part::Text(text) => text_part(text),
        Part::Image(image) => image_part(image),
    };
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => Content::Text(texts.join("\n\n").into()),
        None => Content::Parts(parts.iter().map(part).collect()),
    }
}

/// Many chat templates refuse two user messages in a row.
fn add_note<'a>(messages: &mut Vec<Turn<'a>>, note: &'a str) {
    match messages.last_mut() {
        Some(Turn::User { content: Content::Text(text) }) => text.to_mut().extend(["\n\n", note]),
        Some(Turn::User { content: Content::Parts(parts) }) => parts.push(text_part(note)),
        _ => messages.push(Turn::User { content: Content::Text(note.into()) }),
    }
}

fn assistant(blocks: &[Block], always_reasoning: bool, dialect: Dialect) -> Turn<'_> {
    let text: String = blocks.iter().filter_map(Block::as_text).collect();
    let mut reasoning = match blocks.first() {
        Some(Block::Opaque(fields)) => Cow::Borrowed(fields),
        _ => Cow::default(),
    };
    if always_reasoning && reasoning.is_empty() {
        reasoning.to_mut().insert("reasoning_content".into(), "".into());
    }
    let content = match reasoning.contains_key(THINKING_PARTS).then(|| reasoning.to_mut().shift_remove(THINKING_PARTS))
    {
        Some(thinking) => {
            let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": thinking}]});
            Content::Parts([thinking].into_iter().chain((!text.is_empty()).then(|| text_part(&text))).collect())
        }
        None => Content::Text(text.into()),
    };
    Turn::Assistant {
        content,
        tool_calls: blocks.iter().filter_map(Block::as_call).map(|made| call(made, dialect)).collect(),
        reasoning,
    }
}

fn call(call: &ToolCall, dialect: Dialect) -> Call<'_> {
    let function = Function { name: &call.name, arguments: sendable_arguments(call) };
    Call { id: call_id(&call.id, dialect), function, native: &call.native }
}
