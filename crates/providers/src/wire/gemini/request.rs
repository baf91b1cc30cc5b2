use std::collections::HashMap;

use lathe_protocol::{Block, Image, Message, Part};
use serde_json::{Value, json};

use super::{CONTINUATION, SIGNATURE};
use crate::wire::thinking_budget;
use crate::{Model, Request};

/// What the provider takes in place of a signature, for a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    User,
    Model,
    /// These must be alone in their turn.
    Results,
}

pub fn body(model: &Model, request: &Request<'_>) -> Value {
    let mut body = json!({"systemInstruction": {"parts": [{"text": request.system}]}});
    if !request.tools.is_empty() {
        let declare = request.tools.iter().map(
            |spec| json!({"name": spec.name, "description": spec.description, "parametersJsonSchema": spec.parameters}),
        );
        body["tools"] = json!([{"functionDeclarations": Vec::from_iter(declare)}]);
        if !request.allow_calls {
            body["toolConfig"] = json!({"functionCallingConfig": {"mode": "NONE"}});
        }
    }
    let is_early = model.id.starts_with("gemini-2") || model.id.starts_with("gemma");
    if let Some(level) = model.level_for(request.reasoning) {
        let thinking = match model.facts.as_ref().map_or(is_early, |facts| facts.thinking_budget) {
            true => json!({"thinkingBudget": thinking_budget(level)}),
            false => {
                json!({"thinkingLevel": level.to_string().replace("none", "minimal").replace("max", "high").to_uppercase()})
            }
        };
        body["generationConfig"] = json!({"thinkingConfig": thinking});
    }
    if let Some(tokens) = request.max_output {
        body["generationConfig"]["maxOutputTokens"] = tokens.into();
    }
    let mut messages = request.messages;
    if let Some(token) = messages.last().and_then(continuation) {
        body[CONTINUATION] = token.clone();
        messages =
            &messages[..messages.iter().rposition(|message| continuation(message).is_none()).map_or(0, |at| at + 1)];
    }
    body["contents"] = contents(messages, is_early);
    body
}

fn continuation(message: &Message) -> Option<&Value> {
    match message {
        Message::Assistant(blocks) if let Some(Block::Opaque(native)) = blocks.last() => native.get(CONTINUATION),
        _ => None,
    }
}

/// Models before Gemini 3 take no ids, and ask for no signatures.
fn contents(messages: &[Message], is_early: bool) -> Value {
    let (mut turns, mut names, mut images) = (Vec::<(Kind, Vec<Value>)>::new(), HashMap::new(), Vec::new());
    let mut add = |kind, parts: Vec<Value>| match turns.last_mut() {
        Some((last, earlier)) if *last == kind => earlier.extend(parts),
        _ if parts.is_empty() => {}
        _ => turns.push((kind, parts)),
    };
    let identified = |mut fields: Value, id: &str| {
        if !is_early {
            fields["id"] = id.into();
        }
        fields
    };
    for message in messages {
        if !matches!(message, Message::ToolResult(_)) {
            add(Kind::User, std::mem::take(&mut images));
        }
        match message {
            Message::User(parts) => add(Kind::User, parts.iter().map(part).collect()),
            Message::Note(text) => add(Kind::User, vec![json!({"text": text})]),
            Message::ToolResult(result) => {
                let response = json!({if result.is_error { "error" } else { "output" }: result.text});
                let fields = json!({"name": names.get(&result.call_id), "response": response});
                add(Kind::Results, vec![json!({"functionResponse": identified(fields, &result.call_id)})]);
                images.extend(result.image.iter().map(image));
            }
            Message::Assistant(blocks) => {
                let mut parts = Vec::new();
                // Of calls made together, only the first is signed.
                let mut wants_signature = !is_early;
                for block in blocks {
                    let (mut part, signature) = match block {
                        Block::Text { text, native } if text.is_empty() && native.is_empty() => continue,
                        Block::Text { text, native } => (json!({"text": text}), native.get(SIGNATURE).cloned()),
                        Block::Call(call) => {
                            names.insert(&call.id, &call.name);
                            let fields = json!({"name": call.name, "args": call.parse_arguments().unwrap_or_default()});
                            let stand_in = std::mem::take(&mut wants_signature).then(|| UNSIGNED.into());
                            (
                                json!({"functionCall": identified(fields, &call.id)}),
                                call.native.get(SIGNATURE).cloned().or(stand_in),
                            )
                        }
                        Block::Opaque(native) if native.contains_key(CONTINUATION) => continue,
                        Block::Opaque(native) => (json!(native), None),
                    };
                    if let Some(signature) = signature {
                        part[SIGNATURE] = signature;
                    }
                    parts.push(part);
                }
                add(Kind::Model, parts);
            }
            Message::ToolsAdded(_) => {}
        }
    }
    add(Kind::User, images);
    let turn = |(kind, parts): (Kind, Vec<Value>)| {
        Value::from_iter([
            ("role", Value::from(if kind == Kind::Model { "model" } else { "user" })),
            ("parts", parts.into()),
        ])
    };
    turns.into_iter().map(turn).collect()
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"text": text}),
        Part::Image(picture) => image(picture),
    }
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}
