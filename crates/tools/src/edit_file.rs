use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use lathe_workspace::Edit;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const DESCRIPTION: &str = "Replace text in a file. Copy each `old` exactly from the file, without line numbers, and \
    keep it short: just enough to match one place. Put all your changes to a file in one call. They apply in order, \
    each to the result of the one before, and if one fails none is made. Line endings and encoding are kept for you. \
    There is no need to read the file again afterwards.";

pub struct EditFile(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    edits: Vec<Replacement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replacement {
    old: String,
    new: String,
    all: Option<bool>,
}

impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        let replacement = json!({
            "old": {"type": "string"},
            "new": {"type": "string"},
            "all": {"type": "boolean", "description": "Replace every occurrence"},
        });
        let items = json!({"type": "object", "properties": replacement, "required": ["old", "new"]});
        let properties = json!({"path": {"type": "string"}, "edits": {"type": "array", "items": items}});
        ToolSpec::new("edit_file", DESCRIPTION, properties, &["path", "edits"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path, edits } = parse_arguments(arguments)?;
        if edits.is_empty() {
            return Err("Invalid arguments: `edits` is empty; give at least one {old, new}.".into());
        }
        let path = self.0.resolve(&path);
        Ok(self.0.change(vec![path.clone()], move |changes, reveal| {
            let edit = |Replacement { old, new, all }: &Replacement| {
                Ok(Edit { old: reveal(old)?, new: reveal(new)?, all: all.unwrap_or(false) })
            };
            Ok(changes.edit(&path, &edits.iter().map(edit).collect::<Result<Vec<_>, String>>()?)?)
        }))
    }
}
