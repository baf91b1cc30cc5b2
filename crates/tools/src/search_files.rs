use std::path::Path;
use std::sync::Arc;

use lathe_agent::{Action, Outcome, Tool, parse_arguments};
use lathe_protocol::ToolSpec;
use lathe_workspace::Query;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const DESCRIPTION: &str = "Search the contents of files with `pattern`, or without it list the files that match \
    `glob`. Gives each file's path, then its matches as line:text, up to about 200 lines. Ignored and binary files are \
    skipped. Faster than grep or find.";

pub struct SearchFiles(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    pattern: Option<String>,
    glob: Option<String>,
    path: Option<String>,
}

impl Tool for SearchFiles {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string", "description": "A ripgrep regex, within one line. Start with (?i) to ignore case"},
            "glob": {"type": "string", "description": "Only these files, such as *.rs or src/**/*.{ts,tsx}"},
            "path": {"type": "string", "description": "The folder or file to search. Default: the workspace"},
        });
        ToolSpec::new("search_files", DESCRIPTION, properties, &[])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { pattern, glob, path } = parse_arguments(arguments)?;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let query =
            Query { pattern: given(pattern), glob: given(glob), path: self.0.resolve(&path.unwrap_or_default()) };
        Ok(self.0.look(query.path.clone(), move |context, cancelled| {
            let private = |path: &Path| context.is_secret(path) || context.is_env_file(path);
            context.workspace.search(&query, &private, cancelled).map(Outcome::text).map_err(|error| error.to_string())
        }))
    }
}
