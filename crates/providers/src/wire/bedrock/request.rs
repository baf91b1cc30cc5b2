use lathe_protocol::{Block, Image, Message, Part, ToolResult};
use serde_json::{Value, json};

use crate::wire::anthropic::request::{call_id, max_tokens, thinking};
use crate::{Model, Request};

pub fn body(model: &Model, request: &Request<'_>) -> Value {
    // Other makers' models refuse cache points, and a result's status. The oldest of Claude's are not catalogued.
    let is_full_featured = model.facts.is_some() && (model.is_claude() || model.id.contains("nova"));
    let cache_point = || is_full_featured.then(|| json!({"cachePoint": {"type": "default"}}));
    let mut body = json!({"system": Vec::from_iter([text(request.system)].into_iter().chain(cache_point()))});
    if model.is_claude() || model.facts.is_some() || request.max_output.is_some() {
        body["inferenceConfig"] = json!({"maxTokens": max_tokens(model, request)});
    }
    if let Some(fields) =
        Some(thinking(model, request.reasoning)).filter(|fields| model.is_claude() && !fields.is_empty())
    {
        body["additionalModelRequestFields"] = fields.into();
    }
    // There is no way to list tools and forbid their use. A call that should not have been made is refused later.
    let has_tools = !request.tools.is_empty();
    if has_tools {
        let specs = request.tools.iter().map(|spec| json!({"toolSpec": {"name": spec.name, "description": spec.description, "inputSchema": {"json": spec.parameters}}}));
        body["toolConfig"] = json!({"tools": Vec::from_iter(specs)});
    }
    // The roles must alternate.
    let mut turns = Vec::<(&str, Vec<Value>)>::new();
    for message in request.messages {
        let (role, mut content): (_, Vec<_>) = match message {
            Message::User(parts) => ("user", parts.iter().map(part).collect()),
            Message::Note(note) => ("user", vec![text(note)]),
            Message::ToolResult(result) if has_tools => ("user", vec![tool_result(result, is_full_featured)]),
            // Without a list of tools, the provider refuses earlier calls as such.
            Message::ToolResult(result) => ("user", vec![text(&format!("[The tool returned:]\n{}", result.text))]),
            Message::Assistant(blocks) => ("assistant", blocks.iter().map(|made| block(made, has_tools)).collect()),
            Message::ToolsAdded(_) => continue,
        };
        content.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(content),
            _ if content.is_empty() => {}
            _ => turns.push((role, content)),
        }
    }
    // The end of the request before, and of this one.
    turns
        .iter_mut()
        .rev()
        .filter(|(role, _)| *role == "user")
        .take(if request.is_settled { 0 } else { 2 })
        .for_each(|(_, content)| content.extend(cache_point()));
    let turn = |(role, content): (&str, Vec<Value>)| {
        Value::from_iter([("role", Value::from(role)), ("content", content.into())])
    };
    body["messages"] = turns.into_iter().map(turn).collect();
    body
}

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn image(image: &Image) -> Value {
    json!({"image": {"format": image.media_type.trim_start_matches("image/"), "source": {"bytes": image.base64}}})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(words) => text(words),
        Part::Image(picture) => image(picture),
    }
}

fn block(block: &Block, has_tools: bool) -> Value {
    match block {
        Block::Text { text: words, .. } => text(words),
        Block::Call(call) if has_tools => {
            json!({"toolUse": {"toolUseId": call_id(&call.id), "name": call.name, "input": call.parse_arguments().unwrap_or_default()}})
        }
        Block::Call(call) => text(&format!("[Called {} with {}]", call.name, call.arguments)),
        Block::Opaque(native) => json!(native),
    }
}

fn tool_result(result: &ToolResult, takes_status: bool) -> Value {
    let content: Vec<_> = [text(&result.text)].into_iter().chain(result.image.iter().map(image)).collect();
    let mut fields = json!({"toolUseId": call_id(&result.call_id), "content": content});
    if takes_status && result.is_error {
        fields["status"] = "error".into();
    }
    Value::from_iter([("toolResult", fields)])
}
