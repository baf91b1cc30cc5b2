//! `read_file` on a record of the journal: what was masked, clipped or compacted away.

use lathe_agent::Outcome;
use lathe_protocol::{Message, Part, Record, pieces};
use lathe_workspace::PageRange;

/// A little more than the longest result, so that one comes back whole.
const PAGE_BYTES: usize = 72 * 1024;

pub fn page(record: Option<Record>, PageRange { offset, limit }: PageRange) -> Result<Outcome, String> {
    let (whole, image) = match record {
        Some(Record::Message(Message::ToolResult(result))) => (result.text, result.image),
        Some(Record::Abridged { whole, result, .. }) => (whole, result.image),
        Some(Record::Message(Message::User(parts))) => {
            let image =
                parts.iter().find_map(|part| if let Part::Image(image) = part { Some(image.clone()) } else { None });
            (Vec::from_iter(parts.iter().filter_map(Part::as_text)).join("\n\n"), image)
        }
        Some(Record::Message(Message::Assistant(blocks))) => {
            (blocks.iter().filter_map(|block| block.as_text()).collect(), None)
        }
        Some(Record::Brief(brief)) => (brief.text, None),
        _ => return Err("This session has no such result or message.".into()),
    };
    let first = offset.unwrap_or(1).max(1) as usize;
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX);
    let (mut text, mut rest) = (String::new(), pieces(&whole).skip(first - 1));
    let mut taken = 0;
    while taken < limit
        && text.len() < PAGE_BYTES
        && let Some(piece) = rest.next()
    {
        (text, taken) = (text + piece, taken + 1);
    }
    if text.is_empty() && first > 1 {
        return Err(format!("There is no line {first}: it has {} lines.", pieces(&whole).count()));
    }
    text.extend(rest.next().map(|_| format!("\n[To go on, use offset {}.]", first as u64 + taken)));
    Ok(Outcome { image, ..Outcome::text(text) })
}
