use lathe_agent::{Action, Tool, parse_arguments};
use lathe_protocol::{Question, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_OPTIONS: usize = 8;

const DESCRIPTION: &str = "Have the user choose, when only they can decide and a wrong guess would waste the work: \
    {question, options: [text], multiple?}. They can also answer in their own words. Put the option that you recommend \
    first.";

pub struct AskUser;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    question: String,
    options: Vec<String>,
    #[serde(default)]
    multiple: bool,
}

impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "question": {"type": "string"},
            "options": {"type": "array", "items": {"type": "string"}},
            "multiple": {"type": "boolean", "description": "They may choose several"},
        });
        ToolSpec::new("ask_user", DESCRIPTION, properties, &["question", "options"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { question, options, multiple } = parse_arguments(arguments)?;
        if !(2..=MOST_OPTIONS).contains(&options.len()) {
            return Err(format!("Invalid arguments: give 2 to {MOST_OPTIONS} `options`."));
        }
        Ok(Action::asking(Question { text: question, options, takes_several: multiple }))
    }
}
