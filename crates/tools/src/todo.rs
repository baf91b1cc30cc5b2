use lathe_agent::{Action, Outcome, Tool, parse_arguments};
use lathe_policy::Effect;
use lathe_protocol::{PlanItem, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_ITEMS: usize = 100;
const LONGEST_ITEM_BYTES: usize = 1000;

const DESCRIPTION: &str = "Keep your plan for a task of many steps, so that it survives when old messages are dropped: \
    {items: [{text, status: pending|in_progress|done|dropped}]}. Each call replaces the whole list.";

pub struct Todo;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(alias = "todos", alias = "plan")]
    items: Vec<PlanItem>,
}

impl Tool for Todo {
    fn spec(&self) -> ToolSpec {
        let status = json!({"type": "string", "enum": ["pending", "in_progress", "done", "dropped"]});
        let item = json!({"type": "object", "properties": {"text": {"type": "string"}, "status": status}, "required": ["text"]});
        ToolSpec::new("todo", DESCRIPTION, json!({"items": {"type": "array", "items": item}}), &["items"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { items } = parse_arguments(arguments)?;
        if items.len() > MOST_ITEMS || items.iter().any(|item| item.text.len() > LONGEST_ITEM_BYTES) {
            return Err(format!(
                "A plan has at most {MOST_ITEMS} items, of {LONGEST_ITEM_BYTES} bytes each. Shorten it."
            ));
        }
        let text = format!(
            "Saved. {} of {} are open.",
            items.iter().filter(|item| item.status.is_open()).count(),
            items.len()
        );
        Ok(Action::new(Effect::Session { only_reads: true }, async move |_| {
            Ok(Outcome { plan: Some(items), ..Outcome::text(text) })
        }))
    }
}
