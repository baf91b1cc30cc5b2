//! When to mask and when to compact: a pure function of the conversation, the window and the prices.

use lathe_protocol::{Masking, Message};
use lathe_providers::Price;

use crate::conversation::{Conversation, Gauge, full_at};

/// The results of this many replies are never masked to save money.
const RECENT_REPLIES: usize = 8;
/// Below this size, and for a smaller gain, masking is not worth what the model loses.
const LEAST_TOKENS_TO_MASK: u64 = 30_000;
const LEAST_MASKED_TOKENS: u64 = 8000;
/// The share of masked results that the model is expected to read again, and the tokens that it writes to ask.
const REREAD_SHARE: f64 = 0.1;
const CALL_TOKENS: f64 = 60.0;
/// Beyond this, requests are slow and dear whatever the window, and several price lists double.
const WORKING_TOKENS: u64 = 200_000;
const MOST_KEPT_TOKENS: u64 = 20_000;
const STUB_BYTES: usize = 100;
const LEAST_ROOM_BYTES: usize = 1500;
const SHORTEST_CLIP_BYTES: usize = 420;

pub struct Outlook {
    pub window: Option<u64>,
    pub price: Option<Price>,
    /// The next request is written to the cache anew in any case.
    pub is_cache_cold: bool,
    /// How often the provider has just refused this request as too large.
    pub overflows: u32,
}

pub enum Relief {
    Mask(Masking),
    Compact(Shape),
}

pub struct Shape {
    /// The place of the first message that stays.
    pub kept: usize,
    pub longest: Option<usize>,
    /// The bytes that the checkpoint's parts get their shares of.
    pub room: usize,
}

/// The bytes that messages may take before the window is full.
pub fn room(gauge: &Gauge, window: Option<u64>) -> usize {
    gauge.to_bytes(window.map_or(WORKING_TOKENS * 4, full_at)).saturating_sub(gauge.prefix_bytes).max(LEAST_ROOM_BYTES)
}

/// The most that one result may take of it.
pub fn longest_result(room: usize) -> usize {
    (room / 4).max(SHORTEST_CLIP_BYTES)
}

pub fn relief(conversation: &Conversation, outlook: &Outlook) -> Option<Relief> {
    let tokens = conversation.gauge.tokens();
    let limit = outlook.window.map_or(u64::MAX, full_at);
    match outlook.overflows {
        0 if tokens <= limit => to_save_money(conversation, outlook),
        0 => to_fit(conversation, outlook, limit),
        _ => to_fit(conversation, outlook, limit.min(tokens) / 10 * 7),
    }
}

/// Only the last reply stays.
pub fn on_demand(conversation: &Conversation, window: Option<u64>) -> Option<Shape> {
    let room = room(&conversation.gauge, window);
    let (kept, _) = starts(conversation, usize::MAX).next()?;
    let has_history = conversation.messages[..kept].iter().any(|message| message.as_reply().is_some());
    has_history.then_some(Shape { kept, longest: Some(longest_result(room)), room })
}

/// Masking makes the provider write the cache anew. Like renting against buying, it is done once carrying the old
/// results has cost as much as that will, which keeps the two costs level and their sum near its least.
fn to_save_money(conversation: &Conversation, outlook: &Outlook) -> Option<Relief> {
    let (gauge, tokens) = (&conversation.gauge, conversation.gauge.tokens());
    if tokens < LEAST_TOKENS_TO_MASK {
        return None;
    }
    let recent = recent_start(conversation, RECENT_REPLIES, usize::MAX, usize::MAX);
    let (mut freed, mut results, mut carried, mut age, mut counted_to) = (0, 0.0, 0.0, 1, recent);
    for place in conversation.maskable(recent).rev() {
        age += conversation.messages[place..counted_to].iter().filter_map(Message::as_reply).count();
        let bytes = conversation.entries[place].bytes - STUB_BYTES;
        (freed, results, counted_to) = (freed + bytes, results + 1.0, place);
        carried += gauge.to_tokens(bytes * age) as f64;
    }
    let left = gauge.message_bytes - freed;
    let is_large = tokens > WORKING_TOKENS;
    if is_large && gauge.to_tokens(left) > WORKING_TOKENS / 4 * 3 {
        let room = room(gauge, outlook.window);
        let shape = Shape { kept: kept_start(conversation, room, usize::MAX), longest: None, room };
        if gain(conversation, &shape) > left / 2 {
            return Some(Relief::Compact(shape));
        }
    }
    let pays = outlook.price.filter(|price| price.input > 0.0).is_some_and(|price| {
        let [freed, left] = [freed, left].map(|bytes| gauge.to_tokens(bytes) as f64);
        let dearer = (price.cache_write - price.cache_read).max(0.0);
        let rewriting = if outlook.is_cache_cold { -freed * dearer } else { left * dearer };
        let rereading = freed * price.cache_write + results * (left * price.cache_read + CALL_TOKENS * price.output);
        carried * price.cache_read >= rewriting + REREAD_SHARE * rereading
    });
    let is_due = pays || (is_large && gauge.to_tokens(freed) > WORKING_TOKENS / 4);
    (is_due && gauge.to_tokens(freed) >= LEAST_MASKED_TOKENS).then(|| mask(conversation, recent, None))
}

fn to_fit(conversation: &Conversation, outlook: &Outlook, limit: u64) -> Option<Relief> {
    let (gauge, is_forced) = (&conversation.gauge, outlook.overflows > 0);
    let allowed = gauge.bytes() as f64 * limit as f64 / gauge.tokens().max(1) as f64;
    let target = (allowed as usize).saturating_sub(gauge.prefix_bytes).max(LEAST_ROOM_BYTES);
    // One overflow is no reason to cut the user's words. After more, the window is not what it was taken for.
    let room = room(gauge, outlook.window).min(if outlook.overflows > 1 { target } else { usize::MAX });
    let last_results = conversation.messages.iter().rev().take_while(|message| message.as_reply().is_none()).count();
    let longest = (if is_forced { target } else { room } / 2 / last_results.max(2)).max(SHORTEST_CLIP_BYTES);
    // As a last resort, a result is only the way to read it.
    let longest = if outlook.overflows > 3 { STUB_BYTES } else { longest };

    let recent = recent_start(conversation, RECENT_REPLIES, target / 3, longest);
    let masked: usize = conversation.maskable(recent).map(|place| conversation.entries[place].bytes - STUB_BYTES).sum();
    let clipped: usize = (recent..conversation.entries.len())
        .map(|place| conversation.entries[place].bytes - clipped_bytes(conversation, place, longest))
        .sum();
    let (freed, masking) = (masked + clipped, mask(conversation, recent, Some(longest)));
    if freed > 0 && gauge.message_bytes - freed <= target / 10 * 7 {
        return Some(masking);
    }
    let shape = Shape { kept: kept_start(conversation, target, longest), longest: Some(longest), room };
    let memory = &conversation.memory;
    let has_history = memory.compactions > 0
        || memory.turn > 1
        || conversation.messages[..shape.kept].iter().any(|message| message.as_reply().is_some());
    let has_something = shape.kept > 0 || conversation.checkpoint().is_some();
    let is_too_full = gauge.message_bytes - freed > target;
    let has_long_reply = (shape.kept..conversation.entries.len())
        .any(|place| conversation.messages[place].as_reply().is_some() && conversation.entries[place].bytes > room / 2);
    if (is_too_full && has_long_reply)
        || (has_history && has_something && (is_forced || gain(conversation, &shape) > target / 10))
    {
        return Some(Relief::Compact(shape));
    }
    (freed > if is_forced { 0 } else { target / 20 }).then_some(masking)
}

fn mask(conversation: &Conversation, recent: usize, longest: Option<usize>) -> Relief {
    Relief::Mask(Masking { before: conversation.entries.get(recent).map_or(0, |entry| entry.number), longest })
}

fn clipped_bytes(conversation: &Conversation, place: usize, longest: usize) -> usize {
    let bytes = conversation.entries[place].bytes;
    match &conversation.messages[place] {
        Message::ToolResult(result) => bytes - result.text.len().saturating_sub(longest),
        _ => bytes,
    }
}

/// The places from which on the conversation could stand alone, the latest first, with the bytes from there on.
fn starts(conversation: &Conversation, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut bytes = 0;
    (0..conversation.messages.len()).rev().filter_map(move |place| {
        bytes += clipped_bytes(conversation, place, longest);
        matches!(conversation.messages[place], Message::Assistant(_) | Message::User(_)).then_some((place, bytes))
    })
}

/// The place of the oldest reply whose results stay. The last always does: the model has not seen them yet.
fn recent_start(conversation: &Conversation, replies: usize, most_bytes: usize, longest: usize) -> usize {
    let recent = starts(conversation, longest)
        .filter(|(place, _)| conversation.messages[*place].as_reply().is_some())
        .take(replies);
    recent
        .enumerate()
        .take_while(|(nth, (_, bytes))| *nth == 0 || *bytes <= most_bytes)
        .last()
        .map_or(0, |(_, (place, _))| place)
}

/// Whatever the model has yet to act on always stays: a new prompt, and a last reply that is no answer, with its results.
fn kept_start(conversation: &Conversation, room: usize, longest: usize) -> usize {
    let (messages, most) = (&conversation.messages, (room / 5).min(conversation.gauge.to_bytes(MOST_KEPT_TOKENS)));
    let last_reply = messages.iter().rposition(|message| message.as_reply().is_some());
    let is_open = |place: &usize| !matches!(messages.get(place + 1), Some(Message::User(_)));
    let stays = |(nth, (place, bytes)): &(usize, (usize, usize))| {
        *nth == 0 || last_reply.filter(is_open).is_some_and(|open| *place >= open) || (*bytes <= most && *place > 1)
    };
    starts(conversation, longest).enumerate().take_while(stays).last().map_or(0, |(_, (place, _))| place)
}

/// The bytes that a compaction frees beyond what masking would.
fn gain(conversation: &Conversation, shape: &Shape) -> usize {
    let (entries, memory) = (&conversation.entries, &conversation.memory);
    let dropped: usize = entries[..shape.kept].iter().map(|entry| entry.bytes).sum();
    let masked: usize = conversation.maskable(shape.kept).map(|place| entries[place].bytes - STUB_BYTES).sum();
    let kept_from = entries.get(shape.kept).map_or(u64::MAX, |entry| entry.number);
    let document = super::checkpoint::request_bytes(memory, kept_from, shape.room) + memory.summary.len();
    let last_document = conversation.checkpoint().map_or(0, str::len).min(document + shape.room / 5);
    (dropped - masked).saturating_sub(document.max(last_document))
}
