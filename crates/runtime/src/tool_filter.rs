//! `--allowed-tools`, `--disallowed-tools` and `--ask`.

use lathe_agent::{Offer, Tool, Toolbox};
use lathe_protocol::Failure;

/// Names that people bring from other agents.
const ALIASES: &[(&str, &str)] = &[
    ("bash", "run_command"),
    ("read", "read_file"),
    ("write", "write_file"),
    ("edit", "edit_file"),
    ("grep", "search_files"),
    ("glob", "search_files"),
];
/// Each of these does some of what the tools beside it do, and so is off if one of them is.
const COVERS: &[(&str, &[&str])] = &[
    ("apply_patch", &["write_file", "edit_file", "delete_file"]),
    ("search_code", &["read_file", "search_files"]),
    ("find_symbol", &["read_file", "search_files"]),
    ("workspace_graph", &["read_file", "search_files"]),
    ("run_tests", &["run_command"]),
    ("get_diagnostics", &["run_command"]),
];

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct ToolFilter {
    pub none: bool,
    pub allowed: Option<Vec<String>>,
    pub disallowed: Vec<String>,
}

impl ToolFilter {
    pub(crate) fn apply(
        &self,
        tools: Vec<(Box<dyn Tool>, Offer)>,
        notices: &mut Vec<String>,
    ) -> Result<Toolbox, Failure> {
        let allowed = self.allowed.as_deref().map(canonical);
        let disallowed = canonical(&self.disallowed);
        let has = |names: &[String], name: &str| names.iter().any(|given| given == name);
        let mut toolbox = Toolbox::default();
        for (tool, usual) in tools {
            toolbox.add(tool, |name| {
                let is_named = allowed.as_ref().map(|allowed| has(allowed, name));
                let is_back_door = COVERS
                    .iter()
                    .any(|(own, covered)| *own == name && covered.iter().any(|tool| has(&disallowed, tool)));
                let cannot_be_found = Toolbox::OWN_TOOLS.iter().any(|tool| has(&disallowed, tool));
                match (is_named, usual) {
                    _ if self.none || has(&disallowed, name) => Offer::Withheld,
                    (Some(true), _) => Offer::Listed,
                    (Some(false), _) => Offer::Withheld,
                    (None, _) if is_back_door => Offer::Withheld,
                    (None, Offer::OnDemand) if cannot_be_found => Offer::Withheld,
                    (None, usual) => usual,
                }
            });
        }
        for name in allowed.iter().flatten().chain(&disallowed).filter(|name| toolbox.names().all(|tool| tool != *name))
        {
            // A slip in a name would leave on a tool that the user means to turn off.
            let bare = name.split('(').next().unwrap_or_default();
            let is_near =
                |tool: &&str| strsim::damerau_levenshtein(tool, name) <= 2 || canonical(&[bare.into()]) == [*tool];
            if let Some(tool) = toolbox.names().find(is_near) {
                return Err(Failure::usage(format!("there is no tool `{name}`; did you mean `{tool}`?")));
            }
            notices.push(format!(
                "there is no tool `{name}`; the tools are {}",
                toolbox.names().collect::<Vec<_>>().join(", ")
            ));
        }
        Ok(toolbox)
    }
}

fn canonical(names: &[String]) -> Vec<String> {
    let names =
        names.iter().flat_map(|names| names.split([',', ' '])).filter(|name| !name.is_empty()).map(str::to_lowercase);
    names
        .map(|name| ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, tool)| (*tool).into()))
        .collect()
}
