//! What the model is given of a result that it has seen before, or that is too large for its window.

use std::time::Duration;

use lathe_protocol::{Message, Record, ToolCall, ToolResult, clip, record_path};
use similar::TextDiff;

use crate::Conversation;
use crate::conversation::Form;

/// A shorter result costs little more than a pointer to it.
const SHORTEST_REPEAT_BYTES: usize = 400;
const SHORTEST_RERUN_BYTES: usize = 1500;
/// The end of a command's output says how it went, so it is always given.
const ENDING_BYTES: usize = 300;
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// The record for a result that will get this `number`, and the result as it is given.
/// `is_output` is for that of a command, which may be rerun.
pub fn record(
    conversation: &Conversation,
    call: &ToolCall,
    mut result: ToolResult,
    is_output: bool,
    longest: usize,
    number: u64,
) -> (Record, ToolResult) {
    let shorter = if is_output { changes(conversation, call, &result) } else { repeat(conversation, &result) };
    let shorter = shorter.filter(|(text, _)| text.len() <= longest).map(|(text, earlier)| (text, Some(earlier)));
    match shorter.or_else(|| Some((clip(&result.text, longest, number)?, None))) {
        Some((text, refers_to)) => {
            let whole = std::mem::replace(&mut result.text, text);
            (Record::Abridged { result: result.clone(), whole, refers_to }, result)
        }
        None => (Record::Message(Message::ToolResult(result.clone())), result),
    }
}

/// The results that the model still has whole, the latest first, with their places.
fn in_view(conversation: &Conversation) -> impl Iterator<Item = (usize, &ToolResult)> {
    conversation.messages.iter().enumerate().rev().filter_map(|(place, message)| match message {
        Message::ToolResult(result) if conversation.entries[place].form == Form::Whole => Some((place, result)),
        _ => None,
    })
}

fn repeat(conversation: &Conversation, result: &ToolResult) -> Option<(String, u64)> {
    (result.text.len() > SHORTEST_REPEAT_BYTES && !result.is_error).then_some(())?;
    let (place, earlier) = in_view(conversation).find(|(_, earlier)| earlier.text == result.text)?;
    let (call, number) = (conversation.call_for(place, &earlier.call_id)?.brief(), conversation.entries[place].number);
    Some((format!("[Unchanged: the same as the result of {call} above ({}).]", record_path(number)), number))
}

fn changes(conversation: &Conversation, call: &ToolCall, result: &ToolResult) -> Option<(String, u64)> {
    let text = Some(&result.text).filter(|text| text.len() > SHORTEST_RERUN_BYTES)?;
    let is_same_call = |earlier: &ToolCall| earlier.name == call.name && earlier.arguments == call.arguments;
    let mut long = in_view(conversation).filter(|(_, earlier)| earlier.text.len() > SHORTEST_RERUN_BYTES);
    let (place, earlier) =
        long.find(|(place, earlier)| conversation.call_for(*place, &earlier.call_id).is_some_and(is_same_call))?;
    let number = conversation.entries[place].number;

    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&earlier.text, text);
    let hunks = diff.unified_diff().context_radius(1).missing_newline_hint(false).to_string();
    let tail = &text[text.ceil_char_boundary(text.len() - ENDING_BYTES)..];
    let ending = tail.split_once('\n').map_or(tail, |(_, lines)| lines);
    let how = if hunks.is_empty() { ".]\n".into() } else { format!(", but for this:]\n{hunks}") };
    let shown =
        format!("[The same output as this command gave above ({}){how}[It ends:]\n{ending}", record_path(number));
    (shown.len() < text.len() / 2).then_some((shown, number))
}
