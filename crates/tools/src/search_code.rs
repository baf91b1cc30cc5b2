use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_index::Meaning;
use lathe_protocol::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

/// How many lines each result gets, from the best on.
const LINES: [u32; 8] = [24, 12, 8, 4, 4, 0, 0, 0];

const DESCRIPTION: &str = "Find the code for a topic or a behaviour, given in words or identifiers. Gives the likeliest \
    files, each at its best place. Start here when you do not know where something is; for exact text use search_files.";

pub struct SearchCode(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
}

impl Tool for SearchCode {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("search_code", DESCRIPTION, json!({"query": {"type": "string"}}), &["query"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { query } = parse_arguments(arguments)?;
        Ok(self.0.consult(move |place, watcher| {
            let (hits, meaning) = place.search(watcher, &query, LINES.len(), |_, hits, meaning| Ok((hits, meaning)))?;
            if place.wants_embedding(&meaning) {
                let place = place.clone();
                std::thread::spawn(move || place.embed_gently());
            }
            let text = Vec::from_iter(hits.iter().zip(LINES).map(|(hit, lines)| hit.brief(lines))).join("\n");
            let advice = if meaning == Meaning::Ready {
                ""
            } else {
                "[This went by words, not by meaning: if it missed, use the code's own terms.]"
            };
            Ok(format!("{}{advice}", if hits.is_empty() { "Nothing was found.\n" } else { &text }))
        }))
    }
}
