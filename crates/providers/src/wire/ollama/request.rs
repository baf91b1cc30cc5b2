use std::collections::HashMap;

use lathe_protocol::{Block, Message, Part, Reasoning};
use serde_json::{Value, json};

use crate::{Model, Request};

pub fn body(model: &Model, request: &Request<'_>) -> Value {
    // By default it drops the oldest messages, and then the oldest tokens, and says nothing.
    let mut body = json!({"model": model.id, "stream": true, "truncate": false, "shift": false});
    body["options"] = json!({"num_ctx": model.context_window()});
    if let Some(tokens) = request.max_output {
        body["options"]["num_predict"] = tokens.into();
    }
    if let Some(level) = model.level_for(request.reasoning) {
        // Only gpt-oss takes a level, and it cannot be told not to think.
        body["think"] = match level {
            _ if !model.id.contains("gpt-oss") => (level != Reasoning::None).into(),
            Reasoning::None | Reasoning::Minimal | Reasoning::Low => "low".into(),
            Reasoning::Medium => "medium".into(),
            _ => "high".into(),
        };
    }
    // There is no way to list tools and forbid their use. A call that should not have been made is refused later.
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|spec| json!({"type": "function", "function": spec})).collect();
    }
    let (mut messages, mut names) = (vec![json!({"role": "system", "content": request.system})], HashMap::new());
    for message in request.messages {
        messages.push(match message {
            Message::User(parts) => {
                let texts = parts.iter().filter_map(Part::as_text);
                let images = parts.iter().filter_map(|part| if let Part::Image(image) = part { Some(&image.base64) } else { None });
                json!({"role": "user", "content": Vec::from_iter(texts).join("\n\n"), "images": Vec::from_iter(images)})
            }
            Message::Note(note) => json!({"role": "user", "content": note}),
            Message::Assistant(blocks) => {
                let calls = blocks.iter().filter_map(Block::as_call).map(|call| {
                    names.insert(&call.id, &call.name);
                    json!({"id": call.id, "function": {"name": call.name, "arguments": call.parse_arguments().unwrap_or_default()}})
                });
                let text: String = blocks.iter().filter_map(Block::as_text).collect();
                let mut turn = json!({"role": "assistant", "content": text, "tool_calls": Vec::from_iter(calls)});
                if let Some(Block::Opaque(reasoning)) = blocks.first() {
                    turn["thinking"] = reasoning.get("thinking").cloned().into();
                }
                turn
            }
            Message::ToolResult(result) => json!({
                "role": "tool", "tool_call_id": result.call_id, "tool_name": names.get(&result.call_id), "content": result.text,
                "images": Vec::from_iter(result.image.iter().map(|image| &image.base64)),
            }),
            Message::ToolsAdded(_) => continue,
        });
    }
    body["messages"] = messages.into();
    body
}
