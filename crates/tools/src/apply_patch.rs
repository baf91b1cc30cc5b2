use std::path::PathBuf;
use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use lathe_workspace::{Changes, FileError, FilePatch, parse_patch, resolve_parent};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const DESCRIPTION: &str = "Add, change, move or delete files with one patch, which applies whole or not at all:
*** Begin Patch
*** Add File: path
+each line
*** Update File: path
*** Move to: new path (optional)
@@ a line above the change, such as the function's first (optional)
 about three lines of context
-removed line
+added line
*** Delete File: path
*** End Patch";

pub struct ApplyPatch(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(alias = "patch")]
    input: String,
}

type Step = Box<dyn FnOnce(&mut Changes<'_>) -> Result<String, FileError> + Send>;

impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"input": {"type": "string", "description": "The whole patch"}});
        ToolSpec::new("apply_patch", DESCRIPTION, properties, &["input"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { input } = parse_arguments(arguments)?;
        let (mut paths, mut steps) = (Vec::new(), Vec::<Step>::new());
        let mut touch = |path: PathBuf| {
            paths.push(path.clone());
            path
        };
        let entry = |written: &str| resolve_parent(&self.0.workspace.locate(written));
        for file in parse_patch(&input).map_err(|error| error.to_string())? {
            match file {
                FilePatch::Add { path, content } => {
                    let path = touch(self.0.resolve(&path));
                    steps.push(Box::new(move |changes| changes.write(&path, &content)));
                }
                FilePatch::Delete { path } => {
                    let path = touch(entry(&path));
                    steps.push(Box::new(move |changes| changes.delete(&path)));
                }
                FilePatch::Update { path, move_to, hunks } => {
                    if !hunks.is_empty() {
                        let path = touch(self.0.resolve(&path));
                        steps.push(Box::new(move |changes| changes.patch(&path, &hunks)));
                    }
                    if let Some(move_to) = move_to {
                        let (from, to) = (touch(entry(&path)), touch(entry(&move_to)));
                        steps.push(Box::new(move |changes| changes.rename(&from, &to)));
                    }
                }
            }
        }
        Ok(self.0.change(paths, |changes| {
            Ok(steps.into_iter().map(|step| step(changes)).collect::<Result<Vec<_>, _>>()?.join("\n"))
        }))
    }
}
