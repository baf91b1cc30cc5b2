//! Calls that a model wrote into its text, in the forms that the open model families were trained on.

use lathe_protocol::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::loose_json;

const MARKERS: &[&str] =
    &["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<function_call>"];
const CLOSERS: &[&str] = &["</function>", "</tool_call>", "</function_call>", "<|eom_id|>"];
/// Each try may read to the end of the reply.
const MOST_TRIES: usize = 64;

/// The words before the calls, and the calls. What follows them is made-up results, and is dropped.
pub fn split(text: &str, tools: &[ToolSpec]) -> Option<(String, Vec<ToolCall>)> {
    let is_known = |call: &ToolCall| tools.iter().any(|tool| call.name.rsplit('.').next() == Some(&tool.name));
    starts(text).take(MOST_TRIES).find_map(|start| {
        let written = text[start..].trim_start();
        let calls = match MARKERS.iter().any(|marker| written.starts_with(marker)) {
            true => marked_calls(written),
            // With no marker it could be an example, so it must end the reply and name a tool.
            false => loose_json::whole(written).and_then(json_calls).filter(|calls| calls.iter().all(is_known))?,
        };
        (!calls.is_empty()).then(|| (text[..start].trim().to_owned(), calls))
    })
}

/// Where a call could begin: outside code and reasoning, at the start of a line or of a marker after a sentence.
fn starts(text: &str) -> impl Iterator<Item = usize> {
    let thought = text.rfind("</think>").map_or(0, |at| at + "</think>".len());
    let (mut end, mut is_fenced) = (thought, false);
    text[thought..].split_inclusive('\n').filter_map(move |line| {
        let (start, was_fenced, is_fence) = (end, is_fenced, line.trim_start().starts_with("```"));
        (end, is_fenced) = (end + line.len(), is_fenced != is_fence);
        let marker = MARKERS.iter().filter_map(|marker| line.find(marker)).min();
        let unquoted =
            marker.filter(|at| line[..*at].trim_end().chars().next_back().is_none_or(|last| ".:!".contains(last)));
        let opens_json = is_fence || line.starts_with('{') || line.starts_with("[{") || line.trim_end() == "[";
        unquoted.or(opens_json.then_some(0)).filter(|_| !was_fenced).map(|at| start + at)
    })
}

fn marked_calls(mut rest: &str) -> Vec<ToolCall> {
    let mut calls = Vec::new();
    while let Some(inside) = MARKERS.iter().find_map(|marker| rest.strip_prefix(marker)) {
        let inside = inside.trim_start();
        let inside = inside.strip_prefix("<function=").unwrap_or(inside);
        let as_json = || loose_json::prefix(inside).and_then(|(value, after)| Some((json_calls(value)?, after)));
        let is_ended = |(_, after): &(_, &str)| !after.starts_with(['"', '\'']);
        let Some((found, after)) = as_json().or_else(|| named_call(inside)).filter(is_ended) else {
            // The model hears that this one was not understood, unless it is only talk.
            if inside.starts_with(['{', '[']) {
                calls.push(call("tool_call", inside.to_owned()));
            }
            break;
        };
        calls.extend(found);
        rest = CLOSERS.iter().fold(after.trim_start_matches(['}', ']']).trim_start(), |rest, closer| {
            rest.trim_start_matches(closer).trim_start()
        });
    }
    calls
}

/// A name, and then its arguments as JSON or in tags.
fn named_call(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    let (name, rest) = text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter))?);
    let mut rest = rest.trim_start_matches('>').trim_start_matches("[ARGS]").trim_start();
    if name.is_empty() || !rest.starts_with(['{', '<']) {
        return None;
    }
    if rest.starts_with('{') {
        return loose_json::prefix(rest).map(|(arguments, after)| (vec![call(name, arguments.to_string())], after));
    }
    let mut arguments = Map::new();
    loop {
        let (key, value, after) = if let Some(tag) = rest.strip_prefix("<parameter=") {
            let (key, inside) = tag.split_once('>')?;
            let (value, after) = inside.split_once("</parameter>")?;
            let value = value.strip_prefix('\n').unwrap_or(value);
            (key, value.strip_suffix('\n').unwrap_or(value), after)
        } else if let Some(tag) = rest.strip_prefix("<arg_key>") {
            let (key, inside) = tag.split_once("</arg_key>")?;
            let (value, after) = inside.trim_start().strip_prefix("<arg_value>")?.split_once("</arg_value>")?;
            (key, value, after)
        } else {
            return Some((vec![call(name, Value::from(arguments).to_string())], rest));
        };
        arguments.insert(key.trim().into(), value.into());
        rest = after.trim_start();
    }
}

fn json_calls(value: Value) -> Option<Vec<ToolCall>> {
    let one = |value: &Value| {
        let value = Some(&value["function"]).filter(|inner| inner.is_object()).unwrap_or(value);
        let name = ["name", "tool", "function"].iter().find_map(|key| value[key].as_str())?;
        let arguments = ["arguments", "parameters", "args", "input"].iter().find_map(|key| value.get(key))?;
        Some(call(name, arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)))
    };
    value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(one).collect()
}

fn call(name: &str, arguments: String) -> ToolCall {
    ToolCall { name: name.into(), arguments, ..ToolCall::default() }
}
