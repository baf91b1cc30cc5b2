//! Calls that a model wrote into its text, in the forms that the open model families were trained on.

use lathe_protocol::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::loose_json;

const MARKERS: &[&str] =
    &["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<function_call>"];
const CLOSERS: &[&str] = &["</function>", "</tool_call>", "</function_call>", "<|eom_id|>"];
/// How a key opens and closes, and how its value does.
const ARGUMENT_TAGS: [[&str; 4]; 2] =
    [["<parameter=", ">", "", "</parameter>"], ["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"]];
/// Each try may read to the end of the reply.
const MOST_TRIES: usize = 64;

type Found<'a> = (Vec<ToolCall>, &'a str);

/// The words before the first call, and the calls. Code, reasoning and made-up results hold none.
pub fn split(text: &str, tools: &[ToolSpec]) -> Option<(String, Vec<ToolCall>)> {
    let (mut rest, mut fence, mut tries) = (after_reasoning(text)?, "", 0);
    let (mut calls, mut words, mut is_sure) = (Vec::new(), text, false);
    while let Some(line) =
        rest.split_inclusive('\n').next().filter(|line| !line.starts_with("<tool_response>") && tries < MOST_TRIES)
    {
        let marker = MARKERS.iter().filter_map(|marker| line.find(marker)).min();
        let is_quoted = |at: usize| {
            line.starts_with("    ") || line.starts_with(['\t', '>']) || line[..at].ends_with(['`', '"', '\''])
        };
        let start = match marker {
            _ if !fence.is_empty() => None,
            _ if line.starts_with(['{', '[']) || line.starts_with("```") => Some(0),
            marker => marker.filter(|at| !is_quoted(*at)),
        };
        tries += usize::from(start.is_some());
        let (before, written) = text.split_at(text.len() - rest.len() + start.unwrap_or(0));
        let is_marked = MARKERS.iter().any(|marker| written.starts_with(marker));
        let found =
            start.and_then(|_| if is_marked { marked(written, tools) } else { unmarked(before, written, tools) });
        if let Some((more, after)) = found {
            words = if calls.is_empty() { before } else { words };
            calls.extend(more);
            // With no marker it could be an illustration, so it must end the reply.
            is_sure |= is_marked || after.trim().is_empty();
            rest = after;
            continue;
        }
        let bare = line.trim_start();
        let run = &bare[..bare.len() - bare.trim_start_matches(['`', '~']).len()];
        if run.len() >= 3 && run.starts_with(fence) {
            fence = if fence.is_empty() { run } else { "" };
        }
        rest = &rest[line.len()..];
    }
    is_sure.then(|| (words.trim().to_owned(), calls))
}

/// Some templates open the reasoning themselves. `None` if it never closes.
fn after_reasoning(text: &str) -> Option<&str> {
    match text.trim_start().starts_with("<think>") {
        true => text.split_once("</think>").map(|(_, answer)| answer),
        false => Some(text.split_once("\n</think>\n").map_or(text, |(_, answer)| answer)),
    }
}

fn unmarked<'a>(before: &str, written: &'a str, tools: &[ToolSpec]) -> Option<Found<'a>> {
    let is_example = before.trim_end().lines().next_back().is_some_and(|line| line.to_lowercase().contains("example"));
    let inside = written.strip_prefix("```").map_or(written, |fenced| fenced.trim_start_matches(char::is_alphabetic));
    let (value, after) = loose_json::prefix(inside).filter(|_| !is_example)?;
    let after = after.trim_start().strip_prefix("```").filter(|_| inside != written).unwrap_or(after);
    let is_known = |call: &ToolCall| tools.iter().any(|tool| call.name.rsplit('.').next() == Some(&tool.name));
    json_calls(&value)
        .filter(|calls| !calls.is_empty() && calls.iter().all(is_known) && ends_line(after))
        .map(|calls| (calls, after))
}

fn ends_line(after: &str) -> bool {
    let rest = after.lines().next().unwrap_or_default().trim();
    rest.is_empty() || MARKERS.iter().any(|marker| rest.starts_with(marker))
}

fn marked<'a>(written: &'a str, tools: &[ToolSpec]) -> Option<Found<'a>> {
    let inside = MARKERS.iter().find_map(|marker| written.strip_prefix(marker))?.trim_start();
    let inside = inside.strip_prefix("<function=").unwrap_or(inside);
    if let Some((calls, after)) = listed_calls(inside).or_else(|| named_call(inside)) {
        let after = after.trim_start_matches(['}', ']']);
        let closed = CLOSERS.iter().fold(after, |rest, closer| rest.trim_start().strip_prefix(closer).unwrap_or(rest));
        match (ends_line(closed), closed == after) {
            (true, _) => return Some((calls, closed)),
            // It stands in the middle of a sentence.
            (false, false) => return None,
            (false, true) => {}
        }
    }
    // It keeps its broken arguments, so the model hears of them.
    let head = &inside[..inside.floor_char_boundary(100)];
    let is_an_attempt =
        |tool: &&ToolSpec| head.starts_with(&tool.name) || (head.starts_with(['{', '[']) && head.contains(&tool.name));
    tools.iter().find(is_an_attempt).map(|tool| (vec![call(&tool.name, written.to_owned())], ""))
}

/// Llama puts semicolons between several.
fn listed_calls(mut rest: &str) -> Option<Found<'_>> {
    let mut calls = Vec::new();
    loop {
        let (value, after) = loose_json::prefix(rest)?;
        calls.extend(json_calls(&value)?);
        match after.strip_prefix(';') {
            Some(next) => rest = next,
            None => return (!calls.is_empty()).then_some((calls, after)),
        }
    }
}

/// A name, and then its arguments as JSON or in tags.
fn named_call(text: &str) -> Option<Found<'_>> {
    let (name, rest) = text.split_at(text.find(|letter| !is_of_a_name(letter)).filter(|length| *length > 0)?);
    let mut rest = rest.trim_start_matches('>').trim_start_matches("[ARGS]").trim_start();
    if rest.starts_with('{') {
        return loose_json::prefix(rest).map(|(arguments, after)| (vec![call(name, arguments.to_string())], after));
    }
    let (mut arguments, is_closing) = (Map::new(), |text: &str| CLOSERS.iter().any(|closer| text.starts_with(closer)));
    while !is_closing(rest) && (arguments.is_empty() || !rest.is_empty()) {
        let [key_opens, key_closes, opens, closes] =
            ARGUMENT_TAGS.into_iter().find(|tags| rest.starts_with(tags[0]))?;
        let (key, inside) = rest[key_opens.len()..].split_once(key_closes)?;
        let inside = if opens.is_empty() { inside } else { inside.trim_start().strip_prefix(opens)? };
        // The value may hold the same tag, as a file of XML does.
        let mut ends =
            inside.match_indices(closes).map(|(at, _)| (&inside[..at], inside[at + closes.len()..].trim_start()));
        let value;
        (value, rest) =
            ends.find(|(_, after)| after.is_empty() || after.starts_with(key_opens) || is_closing(after))?;
        if value.contains(key_opens) || !key.trim().chars().all(is_of_a_name) {
            return None;
        }
        let value = value.strip_prefix('\n').unwrap_or(value);
        arguments.insert(key.trim().into(), value.strip_suffix('\n').unwrap_or(value).into());
    }
    Some((vec![call(name, Value::from(arguments).to_string())], rest))
}

fn is_of_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_-.".contains(letter)
}

fn json_calls(value: &Value) -> Option<Vec<ToolCall>> {
    let one = |value: &Value| {
        let value = Some(&value["function"]).filter(|inner| inner.is_object()).unwrap_or(value);
        let name = ["name", "tool", "function"].iter().find_map(|key| value[key].as_str())?;
        let arguments = ["arguments", "parameters", "args", "input"].iter().find_map(|key| value.get(key))?;
        Some(call(name, arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)))
    };
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(one).collect()
}

fn call(name: &str, arguments: String) -> ToolCall {
    ToolCall { name: name.into(), arguments, ..ToolCall::default() }
}
