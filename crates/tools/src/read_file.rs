use std::sync::Arc;

use lathe_agent::{Action, Outcome, Tool, parse_arguments};
use lathe_policy::Effect;
use lathe_protocol::{ToolSpec, record_number};
use lathe_workspace::PageRange;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Context, recall};

const DESCRIPTION: &str = "Read a text file, view an image (PNG, JPEG, GIF, WebP) or list a folder. Each line comes \
    after its number and a tab, which are not part of the file. One call gives up to 2,000 lines or 50 KiB. In a large \
    file, search first and read the part that you need.";

pub struct ReadFile(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative to the workspace, or absolute"},
            "offset": {"type": "integer", "description": "The first line to read, from 1"},
            "limit": {"type": "integer", "description": "How many lines"},
        });
        ToolSpec::new("read_file", DESCRIPTION, properties, &["path"])
    }

    fn only_recalls(&self, arguments: &Value) -> bool {
        arguments["path"].as_str().and_then(record_number).is_some()
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path, offset, limit } = parse_arguments(arguments)?;
        if let Some(number) = record_number(&path) {
            let context = self.0.clone();
            let recall = async move |_| recall::page((context.recall)(number)?, PageRange { offset, limit });
            return Ok(Action::new(Effect::Session { only_reads: true }, recall));
        }
        let path = self.0.resolve(&path);
        Ok(self.0.look(path.clone(), move |context, _| {
            let page = context.workspace.read(&path, PageRange { offset, limit }, context.takes_images());
            let page = page.map_err(|error| error.to_string())?;
            Ok(Outcome { image: page.image, seen: page.version.into_iter().collect(), ..Outcome::text(page.text) })
        }))
    }
}
