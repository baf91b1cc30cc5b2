use std::fmt::Write;
use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_index::{Found, Symbol, Use};
use lathe_protocol::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const MOST_DEFINITIONS: usize = 15;
const MOST_USES: usize = 40;

const DESCRIPTION: &str = "Find where {name} is defined, what it calls, and where it is used. It goes by the name alone, \
    which may be qualified, as in Cart.total.";

pub const LEFT_OUT: &str = "[generated and very large files are not indexed; search_files reads those too]";

pub struct FindSymbol(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
}

impl Tool for FindSymbol {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("find_symbol", DESCRIPTION, json!({"name": {"type": "string"}}), &["name"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { name } = parse_arguments(arguments)?;
        Ok(self.0.consult(move |place, watcher| {
            place.ask(watcher, |knowledge| Ok(describe(&knowledge.find_symbol(&name)?)))
        }))
    }
}

fn describe(Found { definitions, uses, further_uses, further_files }: &Found) -> String {
    let mut text = String::from(if definitions.is_empty() { "No definition was found.\n" } else { "Defined:\n" });
    for (path, Symbol { line, end_line, parent, signature, doc, calls, .. }) in
        definitions.iter().take(MOST_DEFINITIONS)
    {
        let parent = parent.as_ref().map(|parent| format!(" in {parent}")).unwrap_or_default();
        let _ = writeln!(text, "{path}:{line}-{end_line}{parent}: {signature}");
        text.extend((!doc.is_empty()).then(|| format!("  {doc}\n")));
        text.extend((!calls.is_empty()).then(|| format!("  calls: {}\n", calls.join(", "))));
    }
    text.extend(
        definitions
            .get(MOST_DEFINITIONS)
            .map(|_| format!("[and {} more; qualify the name]\n", definitions.len() - MOST_DEFINITIONS)),
    );
    text += if uses.is_empty() { "No use was found.\n" } else { "Used:\n" };
    let shown = &uses[..uses.len().min(MOST_USES)];
    for Use { path, line, text: code, within } in shown {
        let _ = writeln!(
            text,
            "{path}:{line}{}: {code}",
            within.as_ref().map(|name| format!(" in {name}")).unwrap_or_default()
        );
    }
    match (uses.len() - shown.len() + further_uses, further_files) {
        (0, 0) if definitions.is_empty() || uses.is_empty() => text + LEFT_OUT,
        (0, 0) => text,
        (more, 0) => format!("{text}[and {more} more; search_files lists them]"),
        (more, files) => {
            format!("{text}[and {more} more, and {files} further files may have some; search_files lists them]")
        }
    }
}
