use std::fmt::Write;
use std::sync::Arc;

use lathe_agent::{Action, Tool, parse_arguments};
use lathe_index::{Caller, IndexError, Knowledge, Member};
use lathe_protocol::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Context;

const MOST_MEMBERS: usize = 80;
const MOST_REFERENCES: usize = 20;
const MOST_CALLERS: usize = 30;
const FOLLOWED_CALLERS: usize = 10;
const CALLERS_OF_A_CALLER: usize = 6;

const DESCRIPTION: &str = "Show the projects and their references {project?}, or who calls a function {callers_of?}. It \
    reads .NET projects, Cargo and npm packages, and Go packages. Callers go by the name alone, two levels up.";

pub struct WorkspaceGraph(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    project: Option<String>,
    callers_of: Option<String>,
}

impl Tool for WorkspaceGraph {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "project": {"type": "string", "description": "Only those with this in their name or path, each with what uses it"},
            "callers_of": {"type": "string", "description": "A function's name"},
        });
        ToolSpec::new("workspace_graph", DESCRIPTION, properties, &[])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { project, callers_of } = parse_arguments(arguments)?;
        let [project, callers_of] = [project, callers_of].map(|text| text.filter(|text| !text.trim().is_empty()));
        Ok(self.0.consult(move |place, watcher| {
            place.ask(watcher, |knowledge| match &callers_of {
                Some(name) => callers(knowledge, name),
                None => Ok(projects(&knowledge.members()?, project.as_deref())),
            })
        }))
    }
}

fn some<'a>(names: impl Iterator<Item = &'a str>, most: usize) -> String {
    let names = Vec::from_iter(names);
    let more = names.get(most).map(|_| format!(" and {} more", names.len() - most));
    names[..names.len().min(most)].join(", ") + &more.unwrap_or_default()
}

fn projects(members: &[Member], wanted: Option<&str>) -> String {
    let has = |text: &str| wanted.is_none_or(|wanted| text.to_lowercase().contains(&wanted.trim().to_lowercase()));
    let meant = Vec::from_iter(members.iter().enumerate().filter(|(_, member)| has(&member.name) || has(&member.path)));
    let mut text =
        String::from(if meant.is_empty() { "No such .NET, Cargo, npm or Go project was found." } else { "" });
    for (at, Member { kind, name, path, uses }) in meant.iter().take(MOST_MEMBERS) {
        let users = members.iter().filter(|other| wanted.is_some() && other.uses.contains(at));
        let _ = writeln!(text, "{name} ({kind}, {path})");
        let uses = some(uses.iter().map(|used| &*members[*used].name), MOST_REFERENCES);
        for (label, names) in [("uses", uses), ("used by", some(users.map(|user| &*user.name), 3 * MOST_REFERENCES))] {
            text.extend((!names.is_empty()).then(|| format!("  {label}: {names}\n")));
        }
    }
    text.extend(
        meant.get(MOST_MEMBERS).map(|_| format!("[and {} more; narrow it with `project`]", meant.len() - MOST_MEMBERS)),
    );
    text
}

fn callers(knowledge: &Knowledge, name: &str) -> Result<String, IndexError> {
    let (callers, is_whole) = knowledge.callers(name)?;
    let mut text = String::from(if callers.is_empty() {
        "No call of that name was found.\n"
    } else {
        "Callers, by the name alone:\n"
    });
    for (nth, Caller { path, line, name }) in callers.iter().take(MOST_CALLERS).enumerate() {
        let _ = writeln!(text, "{path}:{line} {}", name.as_deref().unwrap_or("(outside any function)"));
        let above = name.as_ref().filter(|_| nth < FOLLOWED_CALLERS).map(|name| knowledge.callers(name)).transpose()?;
        let above =
            above.iter().flat_map(|(above, _)| above).map(|caller| caller.name.as_deref().unwrap_or(&caller.path));
        let above = some(above, CALLERS_OF_A_CALLER);
        text.extend((!above.is_empty()).then(|| format!("  called by: {above}\n")));
    }
    text.extend((!is_whole || callers.len() > MOST_CALLERS).then_some("[there may be more; search_files lists them]"));
    text.extend(callers.is_empty().then_some(crate::find_symbol::LEFT_OUT));
    Ok(text)
}
