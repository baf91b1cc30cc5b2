//! Getting tool calls from models and servers that do not make them cleanly.
//!
//! Only the form of a call is mended. Where its content would have to be guessed, it stays as it is, and the model is
//! told that it is wrong.

mod loose_json;
mod written_calls;
mod written_tools;

use lathe_protocol::{Block, ToolCall, ToolSpec};
use serde_json::Value;

pub use written_tools::with_tools_written_out;

use crate::{Reply, Stop};

/// With no `tools`, nothing changes.
pub fn recover_calls(mut reply: Reply, tools: &[ToolSpec], reads_text: bool) -> Reply {
    if tools.is_empty() || reply.stop != Stop::Complete {
        return reply;
    }
    if reads_text
        && !reply.blocks.iter().any(|block| block.as_call().is_some())
        && let Some((text, calls)) = written_calls::split(&reply.text(), tools)
    {
        reply.blocks.retain(|block| block.as_text().is_none());
        reply.blocks.extend((!text.is_empty()).then(|| Block::text(text)));
        reply.blocks.extend(calls.into_iter().map(Block::Call));
    }
    for block in &mut reply.blocks {
        if let Block::Call(call) = block {
            mend(call, tools);
        }
    }
    reply
}

fn mend(call: &mut ToolCall, tools: &[ToolSpec]) {
    // Some put a namespace before the name, and gpt-oss its channel after it.
    let bare = call.name.split("<|").next().unwrap_or_default().rsplit('.').next().unwrap_or_default().trim();
    let tool = tools
        .iter()
        .find(|tool| tool.name == call.name)
        .or_else(|| tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(bare)));
    if let Some(tool) = tool {
        call.name.clone_from(&tool.name);
    }
    let strict = call.parse_arguments().ok();
    let Some(mut arguments) = strict.clone().or_else(|| loose_json::object(&call.arguments)) else { return };
    for (name, value) in &mut arguments {
        let wanted = tool.and_then(|tool| tool.parameters["properties"][name]["type"].as_str());
        if let Some(typed) = wanted.and_then(|wanted| as_type(value, wanted)) {
            *value = typed;
        }
    }
    if strict.as_ref() != Some(&arguments) {
        call.arguments = Value::from(arguments).to_string();
    }
}

/// A number, list or object that was given as a string, or a lone object in the place of a list.
fn as_type(value: &Value, wanted: &str) -> Option<Value> {
    let read = match value {
        Value::String(text) if wanted != "string" => loose_json::whole(text)?,
        Value::Object(_) if wanted == "array" => value.clone(),
        _ => return None,
    };
    match (wanted, &read) {
        ("array", Value::Object(_)) => Some(vec![read].into()),
        ("array", Value::Array(_))
        | ("object", Value::Object(_))
        | ("boolean", Value::Bool(_))
        | ("integer" | "number", Value::Number(_)) => Some(read),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recovered(block: Block) -> (String, Vec<Value>) {
        let properties = json!({"path": {"type": "string"}, "limit": {"type": "integer"}, "edits": {"type": "array"}});
        let tools = [ToolSpec::new("read", "", properties, &[])];
        let reply = recover_calls(Reply { blocks: vec![block], stop: Stop::Complete }, &tools, true);
        let calls = reply.blocks.iter().filter_map(Block::as_call);
        (reply.text(), calls.map(|call| json!([call.name, call.parse_arguments().ok()])).collect())
    }

    #[test]
    fn a_call_written_as_text_is_found_in_each_familys_form() {
        for written in [
            "<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": \"1\", \"limit\": 2}}\n</tool_call>",
            "<tool_call>{'name': 'read', 'arguments': {'path': '1', 'limit': '2'}</tool_call>\nIt says hello.",
            "<tool_call>\n<function=read>\n<parameter=path>\n1\n</parameter>\n<parameter=limit>\n2\n</parameter>\n</function>\n</tool_call>",
            "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>1</arg_value>\n<arg_key>limit</arg_key><arg_value>2</arg_value></tool_call>",
            r#"<function=read>{"path": "1", "limit": 2}</function>"#,
            r#"[TOOL_CALLS] [{"name": "read", "arguments": {"path": "1", "limit": 2}}]"#,
            r#"[TOOL_CALLS]read[ARGS]{"path": "1", "limit": 2}"#,
            r#"<|python_tag|>{"name": "read", "parameters": {"path": "1", "limit": 2}}"#,
            "```json\n{\"name\": \"functions.read\", \"arguments\": \"{\\\"path\\\": \\\"1\\\", \\\"limit\\\": 2}\"}\n```",
            r#"{"type": "function", "function": {"name": "read", "arguments": {"path": "1", "limit": 2}}}"#,
        ] {
            let expected = ("Let me look.".to_owned(), vec![json!(["read", {"path": "1", "limit": 2}])]);
            assert_eq!(recovered(Block::text(format!("Let me look.\n{written}"))), expected, "{written}");
        }
    }

    #[test]
    fn every_written_call_is_taken_whole_or_as_an_error() {
        let call = json!({"name": "read", "arguments": {"path": "</tool_call></think>"}});
        for text in [
            format!(
                "Now <tool_call>{call}</tool_call>\nAnd then:\n<tool_call>{call}</tool_call>\n<tool_response>\n{call}"
            ),
            format!("<|python_tag|>{call}; {call}"),
            format!("```json\n{call}\n```\nAnd then:\n{call}"),
        ] {
            assert_eq!(recovered(Block::text(&text)).1, vec![json!(["read", call["arguments"]]); 2], "{text}");
        }
        let xml = "<a><parameter name=\"x\">1</parameter>\n</a>";
        let in_tags = format!("<function=read>\n<parameter=path>\n{xml}\n</parameter>\n</function>");
        assert_eq!(recovered(Block::text(in_tags)).1, [json!(["read", {"path": xml}])]);
        for broken in [
            r#"<tool_call>{"name": "read", "arguments": {"path": "a = "<b>x</b>""}}</tool_call>"#,
            r#"<tool_call>{"name": "read", "arguments": {"path": "a"}} b"}}</tool_call>"#,
            "<function=read>\n<parameter=path>\na\n<parameter=limit>\n1\n</parameter>\n</function>",
            "<function=read>\n<parameter=path>\na\n</function>",
        ] {
            assert_eq!(recovered(Block::text(broken)).1, [json!(["read", null])], "{broken}");
        }
    }

    #[test]
    fn talk_of_a_call_is_not_a_call() {
        for text in [
            r#"Write `<tool_call>{"name": "read", "arguments": {}}</tool_call>` to read."#,
            "The file has:\n```\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n```\nThat is all.",
            "```json\n{\"name\": \"read\", \"arguments\": {}}\n```\nThis is how it looks.",
            r#"It has this: <tool_call>{"name": "read", "arguments": {}}</tool_call> and I did not run it."#,
            "It has:\n\n    <tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n",
            "````\n```\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n```\n````",
            "~~~\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n~~~",
            "<think>\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>",
            "For example:\n```json\n{\"name\": \"read\", \"arguments\": {}}\n```",
            r#"{"name": "my-package", "arguments": {}}"#,
            r#"{"name": "read", "version": "1.0"}"#,
            "<think>\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n</think>\nNo need.",
        ] {
            assert_eq!(recovered(Block::text(text)), (text.to_owned(), Vec::new()));
        }
    }

    #[test]
    fn broken_arguments_are_mended_only_where_nothing_is_guessed() {
        let mended = |arguments: &str| {
            let call = ToolCall { name: "Read<|channel|>x".into(), arguments: arguments.into(), ..ToolCall::default() };
            recovered(Block::Call(call)).1.remove(0)
        };
        for (broken, whole) in [
            ("{path: 'it\\'s \"a\"', all: True,}", json!({"path": "it's \"a\"", "all": true})),
            ("{\"path\": \"a\n\tb\\d\"}}", json!({"path": "a\n\tb\\d"})),
            ("```json\n{\"edits\": {\"old\": \"a\"}}\n```", json!({"edits": [{"old": "a"}]})),
            (r#"{"edits": [{"old": "a"}"#, json!({"edits": [{"old": "a"}]})),
            (r#""{\"limit\": \"3\"}""#, json!({"limit": 3})),
        ] {
            assert_eq!(mended(broken), json!(["read", whole]), "{broken}");
        }
        for hopeless in [
            r#"{"path": "src/ma"#,
            r#"{"path": "echo "}" x"}"#,
            r#"{"path": "a"}{"path": "b"}"#,
            r#"{"limit": 1"#,
            r#"{"path": "\bfoo\d"}"#,
            r#"{"path": "a = "<b>x</b>""}"#,
            r#"{"path": "a","#,
        ] {
            assert_eq!(mended(hopeless), json!(["read", null]), "{hopeless}");
        }
    }
}
