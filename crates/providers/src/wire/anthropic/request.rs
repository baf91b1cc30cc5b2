use std::borrow::Cow;

use lathe_protocol::{Block, Image, Message, Native, Part, Reasoning, ToolResult, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::wire::thinking_budget;
use crate::{Model, Request};

const MOST_OUTPUT_TOKENS: u64 = 64_000;
const UNKNOWN_MODEL_OUTPUT_TOKENS: u64 = 32_000;

pub fn beta(model: &Model) -> Option<&'static str> {
    if model.takes_late_tools() {
        Some("inline-tools-2026-09-15")
    } else {
        // Without this, these models think only before a turn's first call.
        model.facts.as_ref().filter(|facts| facts.thinking_budget).map(|_| "interleaved-thinking-2025-05-14")
    }
}

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    system: [Marked<Content<'a>>; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<Tool<'a>>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Marked<Content<'a>>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
    System,
}

/// Something at whose end the provider can be asked to cache the request.
#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    inner: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum CacheControl {
    Ephemeral,
}

impl<T> From<T> for Marked<T> {
    fn from(inner: T) -> Self {
        Self { inner, cache_control: None }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
        #[serde(flatten)]
        native: Option<&'a Native>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: Map<String, Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Vec<Content<'a>>,
        is_error: bool,
    },
    ToolAddition {
        tool: Addition<'a>,
    },
    #[serde(untagged)]
    Opaque(&'a Native),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "tool_definition")]
struct Addition<'a> {
    definition: Tool<'a>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer_loading: bool,
}

pub fn body<'a>(model: &'a Model, request: &Request<'a>) -> Body<'a> {
    let mut options = thinking(model, request.reasoning);
    if !request.allow_calls && !request.tools.is_empty() {
        options.insert("tool_choice".into(), json!({"type": "none"}));
    }
    let mut system = [text(request.system).into()];
    mark_last(&mut system);
    let mut tools: Vec<_> = request.tools.iter().map(|spec| tool(spec).into()).collect();
    mark_last(&mut tools);
    if model.takes_late_tools() && !tools.is_empty() {
        // The provider adds hidden text once any tool is deferred. Unless that is there from the first request,
        // the first added tool misses the cache.
        let input_schema = Cow::Owned(json!({"type": "object", "properties": {}}));
        tools.push(Tool { name: "unused", description: "Not a tool.", input_schema, defer_loading: true }.into());
    }
    let mut messages = turns(request.messages, model.takes_late_tools());
    // The provider looks back only 20 blocks from a marker, so the end of the request before is marked too.
    let last_reply = messages.iter().rposition(|turn| turn.role == Role::Assistant).unwrap_or(0);
    for end in [last_reply, messages.len()].into_iter().filter(|_| !request.is_settled) {
        if let Some(turn) = messages[..end].last_mut().filter(|turn| turn.role != Role::Assistant) {
            mark_last(&mut turn.content);
        }
    }
    Body { model: &model.id, max_tokens: max_tokens(model, request), stream: true, options, system, tools, messages }
}

pub fn max_tokens(model: &Model, request: &Request<'_>) -> u64 {
    let most =
        model.facts.as_ref().map_or(UNKNOWN_MODEL_OUTPUT_TOKENS, |facts| facts.max_output.min(MOST_OUTPUT_TOKENS));
    // A budget for thinking counts within this limit, and must be below it.
    let level =
        model.level_for(request.reasoning).filter(|_| model.facts.as_ref().is_some_and(|facts| facts.thinking_budget));
    request.max_output.map_or(most, |tokens| most.min(tokens + u64::from(level.map_or(0, thinking_budget))))
}

fn mark_last<T>(items: &mut [Marked<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(CacheControl::Ephemeral);
    }
}

pub fn thinking(model: &Model, wanted: Reasoning) -> Map<String, Value> {
    let by_budget = model.facts.as_ref().map(|facts| facts.thinking_budget);
    let adaptive = || ("thinking".to_owned(), json!({"type": "adaptive", "display": "summarized"}));
    match (model.level_for(wanted), by_budget) {
        (None, Some(false)) => Map::from_iter([adaptive()]),
        (None, _) => Map::new(),
        (Some(Reasoning::None), _) => Map::from_iter([("thinking".into(), json!({"type": "disabled"}))]),
        (Some(level), Some(true)) => {
            Map::from_iter([("thinking".into(), json!({"type": "enabled", "budget_tokens": thinking_budget(level)}))])
        }
        (Some(level), _) => {
            let effort = if level == Reasoning::Minimal { Reasoning::Low } else { level };
            Map::from_iter([adaptive(), ("output_config".into(), json!({"effort": effort.to_string()}))])
        }
    }
}

fn turns(messages: &[Message], late_tools: bool) -> Vec<Turn<'_>> {
    let mut turns = Vec::new();
    // Added tools may stand only just before a reply, so they wait here for what the user's side still adds.
    let mut additions = Vec::new();
    for message in messages {
        match message {
            Message::User(parts) => push(&mut turns, Role::User, parts.iter().map(part)),
            Message::Note(note) => extend_user(&mut turns, text(note)),
            Message::ToolResult(result) => extend_user(&mut turns, tool_result(result)),
            Message::ToolsAdded(specs) if late_tools => additions
                .extend(specs.iter().map(|spec| Content::ToolAddition { tool: Addition { definition: tool(spec) } })),
            Message::ToolsAdded(_) => {}
            Message::Assistant(blocks) => {
                push(&mut turns, Role::System, additions.drain(..));
                push(&mut turns, Role::Assistant, blocks.iter().map(block));
            }
        }
    }
    push(&mut turns, Role::System, additions.into_iter());
    turns
}

/// The provider refuses blank text and empty messages.
fn push<'a>(turns: &mut Vec<Turn<'a>>, role: Role, content: impl Iterator<Item = Content<'a>>) {
    let is_blank = |content: &Content<'_>| matches!(content, Content::Text { text, .. } if text.trim().is_empty());
    let content: Vec<_> = content.filter(|content| !is_blank(content)).map(Marked::from).collect();
    if !content.is_empty() {
        turns.push(Turn { role, content });
    }
}

fn extend_user<'a>(turns: &mut Vec<Turn<'a>>, content: Content<'a>) {
    match turns.last_mut() {
        Some(turn) if turn.role == Role::User => turn.content.push(content.into()),
        _ => turns.push(Turn { role: Role::User, content: vec![content.into()] }),
    }
}

fn text(text: &str) -> Content<'_> {
    Content::Text { text, native: None }
}

fn image(image: &Image) -> Content<'_> {
    Content::Image { source: Source { media_type: &image.media_type, data: &image.base64 } }
}

fn part(part: &Part) -> Content<'_> {
    match part {
        Part::Text(words) => text(words),
        Part::Image(picture) => image(picture),
    }
}

fn block(block: &Block) -> Content<'_> {
    match block {
        Block::Text { text, native } => Content::Text { text, native: Some(native) },
        Block::Call(call) => Content::ToolUse {
            id: call_id(&call.id),
            name: &call.name,
            input: call.parse_arguments().unwrap_or_default(),
        },
        Block::Opaque(native) => Content::Opaque(native),
    }
}

fn tool_result(result: &ToolResult) -> Content<'_> {
    let content = [text(&result.text)].into_iter().chain(result.image.iter().map(image)).collect();
    Content::ToolResult { tool_use_id: call_id(&result.call_id), content, is_error: result.is_error }
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    let input_schema = Cow::Borrowed(&spec.parameters);
    Tool { name: &spec.name, description: &spec.description, input_schema, defer_loading: false }
}

/// Calls made under another provider can have ids that this one refuses.
pub fn call_id(id: &str) -> Cow<'_, str> {
    let is_foreign = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '_' | '-');
    if id.contains(is_foreign) { id.replace(is_foreign, "_").into() } else { id.into() }
}
