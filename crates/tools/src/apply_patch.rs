use std::path::PathBuf;
use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use lathe_workspace::{Changes, FilePatch, parse_patch, resolve_parent};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::{Context, Reveal};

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

type Step = Box<dyn Fn(&mut Changes<'_>, Reveal<'_>) -> Result<String, String> + Send + Sync>;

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
                    steps.push(Box::new(move |changes, reveal| Ok(changes.write(&path, &reveal(&content)?)?)));
                }
                FilePatch::Delete { path } => {
                    let path = touch(entry(&path));
                    steps.push(Box::new(move |changes, _| Ok(changes.delete(&path)?)));
                }
                FilePatch::Update { path, move_to, hunks } => {
                    if !hunks.is_empty() {
                        let path = touch(self.0.resolve(&path));
                        steps.push(Box::new(move |changes, reveal| {
                            let mut hunks = hunks.clone();
                            for text in hunks
                                .iter_mut()
                                .flat_map(|hunk| [&mut hunk.old, &mut hunk.new].into_iter().chain(&mut hunk.anchors))
                            {
                                *text = reveal(text)?;
                            }
                            Ok(changes.patch(&path, &hunks)?)
                        }));
                    }
                    if let Some(move_to) = move_to {
                        let (from, to) = (touch(entry(&path)), touch(entry(&move_to)));
                        steps.push(Box::new(move |changes, _| Ok(changes.rename(&from, &to)?)));
                    }
                }
            }
        }
        Ok(self.0.change(paths, move |changes, reveal| {
            Ok(steps.iter().map(|step| step(changes, reveal)).collect::<Result<Vec<_>, _>>()?.join("\n"))
        }))
    }
}
