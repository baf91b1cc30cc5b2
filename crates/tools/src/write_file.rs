use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const DESCRIPTION: &str = "Create a file, with any missing folders, or replace the whole of one that you have read. \
    To change part of a file, use edit_file.";

pub struct WriteFile(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    content: String,
}

impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}});
        ToolSpec::new("write_file", DESCRIPTION, properties, &["path", "content"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path, content } = parse_arguments(arguments)?;
        let path = self.0.resolve(&path);
        Ok(self.0.change(vec![path.clone()], move |changes, reveal| Ok(changes.write(&path, &reveal(&content)?)?)))
    }
}
