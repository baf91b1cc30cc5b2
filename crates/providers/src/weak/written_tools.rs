//! Tools for a model whose server cannot take them: described in the prompt, with calls and results as text.

use lathe_protocol::{Block, Message, Part};
use serde_json::json;

use crate::Request;

const INSTRUCTION: &str = r#"# Calling tools
To call a tool, end your reply with this, once for each call, and wait for the result:
<tool_call>
{"name": "the tool's name", "arguments": {"an argument": "its value"}}
</tool_call>
Results come back in <tool_response> tags. The tools are:"#;

pub fn with_tools_written_out<T>(request: &Request<'_>, encode: impl FnOnce(&Request<'_>) -> T) -> T {
    let mut system = request.system.to_owned();
    if !request.tools.is_empty() {
        system.extend(["\n\n", INSTRUCTION]);
        system.extend(request.tools.iter().map(|spec| format!("\n{}", json!(spec))));
    }
    let mut messages: Vec<Message> = Vec::new();
    for message in request.messages {
        let parts = match message {
            Message::User(parts) => parts.clone(),
            Message::Note(note) => vec![Part::Text(note.clone())],
            Message::ToolResult(result) => {
                let text = Part::Text(format!("<tool_response>\n{}\n</tool_response>", result.text));
                [text].into_iter().chain(result.image.clone().map(Part::Image)).collect()
            }
            Message::Assistant(blocks) => {
                messages.push(Message::Assistant(blocks.iter().map(written).collect()));
                continue;
            }
            Message::ToolsAdded(_) => continue,
        };
        // Such models' templates want the roles to alternate.
        match messages.last_mut() {
            Some(Message::User(earlier)) => earlier.extend(parts),
            _ => messages.push(Message::User(parts)),
        }
    }
    encode(&Request { system: &system, tools: &[], messages: &messages, ..*request })
}

fn written(block: &Block) -> Block {
    let Block::Call(call) = block else { return block.clone() };
    let call = json!({"name": call.name, "arguments": call.parse_arguments().unwrap_or_default()});
    Block::text(format!("\n<tool_call>\n{call}\n</tool_call>"))
}
