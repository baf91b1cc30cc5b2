use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use lathe_workspace::resolve_parent;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const DESCRIPTION: &str = "Delete one file, given {path}, with no need for the approval that `rm` has. A link is \
    deleted, not its target.";

pub struct DeleteFile(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
}

impl Tool for DeleteFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("delete_file", DESCRIPTION, json!({"path": {"type": "string"}}), &["path"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path } = parse_arguments(arguments)?;
        let path = resolve_parent(&self.0.workspace.locate(&path));
        Ok(self.0.change(vec![path.clone()], move |changes, _| Ok(changes.delete(&path)?)))
    }
}
