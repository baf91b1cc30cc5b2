//! The tools of a run. A few are listed in every request. The rest cost one line each until the model asks for them
//! with `find_tools`, and can be called through `use_tool` or directly.

use lathe_protocol::{Brief, Prefix, ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Action, Briefing, Tool, parse_arguments};

const FIND_TOOLS: &str = "find_tools";
const USE_TOOL: &str = "use_tool";
const MOST_FOUND: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    Listed,
    OnDemand,
    /// Not mentioned, but it works if the model calls it.
    Unannounced,
    /// The user has ruled it out for this run.
    Withheld,
}

#[derive(Default)]
pub struct Toolbox {
    entries: Vec<Entry>,
}

struct Entry {
    spec: ToolSpec,
    offer: Offer,
    tool: Box<dyn Tool>,
}

pub(crate) enum Prepared {
    Action { name: String, arguments: Value, action: Action },
    Found { text: String, specs: Vec<ToolSpec> },
    Withheld { name: String },
}

impl Toolbox {
    /// The names of the two tools that reach the others.
    pub const OWN_TOOLS: [&str; 2] = [FIND_TOOLS, USE_TOOL];

    pub fn add(&mut self, tool: Box<dyn Tool>, offer: impl FnOnce(&str) -> Offer) {
        let spec = tool.spec();
        self.entries.push(Entry { offer: offer(&spec.name), spec, tool });
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.spec.name).chain(Self::OWN_TOOLS)
    }

    fn specs(&self, offer: Offer) -> impl Iterator<Item = &ToolSpec> {
        self.entries.iter().filter(move |entry| entry.offer == offer).map(|entry| &entry.spec)
    }

    pub(crate) fn listed(&self) -> Vec<ToolSpec> {
        let own = self.specs(Offer::OnDemand).next().map(|_| own_specs());
        self.specs(Offer::Listed).cloned().chain(own.into_iter().flatten()).collect()
    }

    /// What a new session's requests begin with.
    pub fn prefix(&self, model: String, briefing: &dyn Briefing) -> Prefix {
        Prefix { model, briefs: briefing.standing().into_iter().chain([self.brief()]).collect(), tools: self.listed() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.specs(Offer::Listed).chain(self.specs(Offer::OnDemand)).next().is_none()
    }

    /// Announces the tools that are not listed, and says which cannot be used.
    pub(crate) fn brief(&self) -> Brief {
        let line =
            |spec: &ToolSpec| format!("\n- {}: {}", spec.name, spec.description.split(". ").next().unwrap_or_default());
        let more: String = self.specs(Offer::OnDemand).map(line).collect();
        let withheld: Vec<_> = self.specs(Offer::Withheld).map(|spec| &*spec.name).collect();
        let mut text = "# Tools\n".to_owned();
        text += &match (self.is_empty(), more.is_empty()) {
            (true, _) => "You have no tools now. Answer from what you know and what you have been given.".into(),
            (false, true) => "You have only the tools that are listed.".into(),
            (false, false) => format!("Besides those listed there are these, which {FIND_TOOLS} describes:{more}"),
        };
        if !self.is_empty() && !withheld.is_empty() {
            text += &format!("\nThe user has turned off: {}.", withheld.join(", "));
        }
        Brief::new("tools", text)
    }

    /// An error tells the model how to make the call right.
    pub(crate) fn prepare(&self, call: &ToolCall) -> Result<Prepared, String> {
        let arguments = call.parse_arguments().map_err(|error| {
            format!("The arguments of {} are not a JSON object ({error}). Nothing ran; make the call again.", call.name)
        })?;
        self.prepare_named(&call.name, arguments.into())
    }

    fn prepare_named(&self, name: &str, arguments: Value) -> Result<Prepared, String> {
        match name {
            FIND_TOOLS => Ok(self.find(&parse_arguments::<Find>(arguments)?.query)),
            USE_TOOL => {
                let Use { name, arguments } = parse_arguments(arguments)?;
                let decoded = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
                self.prepare_named(&name, decoded.unwrap_or(arguments))
            }
            _ => match self.entries.iter().find(|entry| entry.spec.name == name) {
                Some(entry) if entry.offer == Offer::Withheld && !entry.tool.only_recalls(&arguments) => {
                    Ok(Prepared::Withheld { name: name.into() })
                }
                Some(entry) => {
                    let action = entry.tool.prepare(arguments.clone())?;
                    Ok(Prepared::Action { name: name.into(), arguments, action })
                }
                None => {
                    let offered = self.listed().into_iter().chain(self.specs(Offer::OnDemand).cloned());
                    let names: Vec<_> = offered.map(|spec| spec.name).collect();
                    Err(format!("There is no tool `{name}`. The tools are: {}.", names.join(", ")))
                }
            },
        }
    }

    fn find(&self, query: &str) -> Prepared {
        let query = query.to_lowercase();
        let words: Vec<_> = query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).collect();
        let score = |spec: &ToolSpec| {
            let hits = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
            100 * usize::from(query.contains(&spec.name))
                + 3 * hits(&spec.name)
                + hits(&spec.description.to_lowercase())
        };
        let mut specs: Vec<_> =
            self.specs(Offer::OnDemand).filter(|spec| words.is_empty() || score(spec) > 0).cloned().collect();
        specs.sort_by_key(|spec| std::cmp::Reverse(score(spec)));
        specs.truncate(MOST_FOUND);
        let text = match specs.is_empty() {
            true => format!("No tool matches.\n{}", self.brief().text),
            false => format!("Call these with {USE_TOOL}, or directly if they are now listed:\n{}", json!(specs)),
        };
        Prepared::Found { text, specs }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Find {
    query: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Use {
    name: String,
    #[serde(default = "no_arguments")]
    arguments: Value,
}

fn no_arguments() -> Value {
    json!({})
}

fn own_specs() -> [ToolSpec; 2] {
    let find = json!({"query": {"type": "string", "description": "A tool's name, or words for what you need"}});
    let call = json!({"name": {"type": "string"}, "arguments": {"type": "object"}});
    [
        ToolSpec::new(
            FIND_TOOLS,
            "Get the descriptions and argument schemas of tools that are not listed.",
            find,
            &["query"],
        ),
        ToolSpec::new(
            USE_TOOL,
            "Call a tool that is not listed. Get its schema from find_tools first.",
            call,
            &["name", "arguments"],
        ),
    ]
}
