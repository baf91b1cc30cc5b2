//! The end of a stored conversation, as the events that it once was.

use std::ops::ControlFlow;
use std::path::Path;

use lathe_protocol::{Block, Event, Message, Progress, Record, words_of};
use lathe_store::{Session, Store};

const MOST_MESSAGES: usize = 200;
const MOST_BYTES: usize = 2 << 20;

pub fn last_events(state_folder: &Path, session: &Session) -> Vec<Event> {
    let (mut records, mut bytes, mut is_whole) = (Vec::new(), 0, true);
    // It is only shown, so a failure costs nothing but that.
    let _ = Store::open(state_folder).and_then(|store| {
        store.records_backwards(session, |stored| {
            if ["message", "abridged", "plan"].iter().any(|kind| stored.is(kind)) {
                is_whole = records.len() < MOST_MESSAGES && bytes < MOST_BYTES;
                bytes += stored.body.len();
                records.extend(is_whole.then(|| stored.record()).flatten());
            }
            if is_whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    let earlier = (!is_whole).then(|| Event::Notice("earlier messages are left out here; /export has them all".into()));
    earlier.into_iter().chain(records.into_iter().rev().flat_map(events_of)).collect()
}

fn events_of(record: Record) -> Vec<Event> {
    let of_block = |block| match block {
        Block::Text { text, .. } => {
            vec![Progress::AssistantDelta { text: text.clone() }, Progress::AssistantDone { text }]
        }
        Block::Call(call) => {
            vec![Progress::ToolCallRequest { arguments: call.arguments_as_value(), call_id: call.id, name: call.name }]
        }
        Block::Opaque(_) => Vec::new(),
    };
    match record {
        Record::Message(Message::User(parts)) => {
            Vec::from_iter(words_of(&parts).map(|words| Event::Prompted(words.into())))
        }
        Record::Message(Message::Assistant(blocks)) => {
            blocks.into_iter().flat_map(of_block).map(Event::Progress).collect()
        }
        Record::Message(Message::ToolResult(result)) | Record::Abridged { result, .. } => {
            vec![Event::ToolResult(result)]
        }
        Record::Plan(items) => vec![Event::Progress(Progress::Plan { items })],
        _ => Vec::new(),
    }
}
