//! A tool call as one line, with as much of its output as matters.

use lathe_protocol::{ToolResult, subject};
use serde_json::Value;

use super::diff;
use super::highlight::Highlighter;
use super::look::{BAD, GOOD, PLAIN, QUIET, STRONG};
use super::text::{Piece, Row, Wrap, clip, counted, hanging, paragraph, piece, width_of};

const LIVE_LINES: usize = 5;
const FAILURE_LINES: usize = 6;
const DIFF_LINES: usize = 40;
const KEPT_OUTPUT_BYTES: usize = 128 * 1024;
/// While it runs, and afterwards.
const VERBS: &[(&str, &str, &str)] = &[
    ("read_file", "Read", "Read"),
    ("search_files", "Search", "Searched"),
    ("search_code", "Search", "Searched"),
    ("find_symbol", "Find", "Found"),
    ("workspace_graph", "Map", "Mapped"),
    ("run_tests", "Test", "Tested"),
    ("get_diagnostics", "Check", "Checked"),
    ("run_command", "Run", "Ran"),
    ("wait_command", "Wait", "Waited"),
    ("edit_file", "Edit", "Edited"),
    ("apply_patch", "Edit", "Edited"),
    ("write_file", "Write", "Wrote"),
    ("delete_file", "Delete", "Deleted"),
    ("find_tools", "Look up", "Looked up"),
    ("ask_user", "Ask", "Asked"),
];

pub struct Call {
    pub id: String,
    pub name: String,
    subject: String,
    is_in_background: bool,
    /// The end of what it has printed.
    output: String,
    open_line: String,
    pub diff: Option<String>,
    pub result: Option<ToolResult>,
}

impl Call {
    pub fn new(id: String, name: &str, arguments: &Value, workspace: &str) -> Self {
        let (name, arguments) = match arguments["name"].as_str().filter(|_| name == "use_tool") {
            Some(inner) => (inner, &arguments["arguments"]),
            None => (name, arguments),
        };
        let subject = subject(arguments);
        let inside =
            subject.strip_prefix(workspace).and_then(|rest| rest.strip_prefix('/')).filter(|_| name != "run_command");
        let (output, open_line, diff, result) = Default::default();
        Self {
            id,
            name: name.into(),
            subject: inside.unwrap_or(&subject).into(),
            is_in_background: arguments["background"] == true,
            output,
            open_line,
            diff,
            result,
        }
    }

    pub fn add_output(&mut self, lines: &str, open_line: String) {
        self.output += lines;
        self.open_line = open_line;
        if self.output.len() > 2 * KEPT_OUTPUT_BYTES {
            let cut = self.output.ceil_char_boundary(self.output.len() - KEPT_OUTPUT_BYTES);
            self.output.replace_range(..cut, "[…]");
        }
    }

    pub fn bytes(&self) -> usize {
        let result = self.result.as_ref().map_or(0, |result| result.text.len());
        self.subject.len() + self.output.len() + self.diff.as_ref().map_or(0, String::len) + result
    }

    fn is_command(&self) -> bool {
        matches!(&*self.name, "run_command" | "wait_command" | "run_tests" | "get_diagnostics")
    }

    fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.is_error)
    }

    fn sign_and_verb(&self) -> Vec<Piece> {
        let (sign, style) = match &self.result {
            None => ("● ", QUIET),
            Some(result) if result.is_error => ("✗ ", BAD),
            Some(_) => ("● ", GOOD),
        };
        let verbs = VERBS.iter().find(|(name, ..)| *name == self.name);
        let verb = verbs.map_or(&*self.name, |(_, doing, done)| if style == GOOD { done } else { doing });
        vec![piece(sign, style), piece(format!("{verb} "), STRONG)]
    }

    fn styled(&self, line: &str) -> Vec<Piece> {
        Highlighter::new(if self.is_command() { "sh" } else { "" }).line(line)
    }

    pub fn heading(&self, width: usize) -> Row {
        let first = self.subject.lines().next().unwrap_or_default();
        let more = (first.len() < self.subject.trim_end().len()).then(|| piece(" …", QUIET));
        let lines: usize =
            self.result.iter().filter(|result| !result.is_error).map(|result| result.text.lines().count()).sum();
        let size = Row::from(match (&self.diff, &*self.name) {
            (Some(diff), _) => diff::sizes(&diff::parse(diff)),
            _ if self.is_in_background => vec![piece(" · in the background", QUIET)],
            (_, "read_file" | "search_files") if lines > 1 => vec![piece(format!(" · {lines} lines"), QUIET)],
            _ => Vec::new(),
        });
        let named = Row::from_iter(self.sign_and_verb().into_iter().chain(self.styled(first)).chain(more));
        let mut row = clip(named, width.saturating_sub(width_of(&size)).max(1));
        row.extend(size);
        clip(row, width)
    }

    pub fn live(&self, width: usize) -> Vec<Row> {
        let open = Some(&*self.open_line).filter(|line| !line.is_empty());
        let mut last = Vec::from_iter(open.into_iter().chain(self.output.lines().rev()).take(LIVE_LINES));
        last.reverse();
        [self.heading(width)].into_iter().chain(below(&last, 0, width)).collect()
    }

    /// What follows the heading once it has ended.
    pub fn outcome(&self, shows_diff: bool, width: usize) -> Vec<Row> {
        let text = self.result.as_ref().map_or("", |result| &result.text);
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        match &self.diff {
            Some(diff) if shows_diff => diff::rows(&diff::parse(diff), true, width, DIFF_LINES),
            // The rest of a refusal is advice to the model.
            _ if self.has_failed() && (!self.is_command() || text.starts_with("Refused: ")) => {
                let cause = text.lines().next().and_then(|line| line.split(" Do not work around").next());
                paragraph(piece("  └ ", QUIET), cause.unwrap_or_default(), QUIET, width)
            }
            _ if self.is_command() || self.name == "ask_user" => {
                let shown = if self.has_failed() { FAILURE_LINES } else { 1 };
                let printed = Vec::from_iter(self.output.lines().filter(|line| !line.trim().is_empty()));
                // The model's digest ends with a pointer to the log, which says less than the last line does.
                let lines = if self.has_failed() || printed.is_empty() { lines } else { printed };
                let first = lines.len().saturating_sub(shown);
                below(&lines[first..], first, width)
            }
            _ => Vec::new(),
        }
    }

    pub fn whole_heading(&self, width: usize) -> Vec<Row> {
        let (mut lead, hang) =
            (self.sign_and_verb(), vec![piece(" ".repeat(width_of(&self.sign_and_verb().into())), PLAIN)]);
        let lines = self.subject.trim_end().split('\n');
        lines
            .flat_map(|line| {
                hanging(&std::mem::replace(&mut lead, hang.clone()), &hang, &self.styled(line), width, Wrap::Words)
            })
            .collect()
    }

    pub fn whole_outcome(&self, width: usize) -> Vec<Row> {
        let result = self.result.as_ref().map_or("", |result| &result.text);
        let ending = result.lines().last().filter(|_| self.has_failed()).unwrap_or(&self.open_line);
        let text = match &self.diff {
            Some(diff) => return diff::rows(&diff::parse(diff), true, width, usize::MAX),
            None if self.output.is_empty() && self.open_line.is_empty() => result.into(),
            None => format!("{}{ending}", self.output),
        };
        let margin = [piece("  │ ", QUIET)];
        text.lines().flat_map(|line| hanging(&margin, &margin, &[piece(line, PLAIN)], width, Wrap::Anywhere)).collect()
    }
}

/// `earlier` lines are left out.
fn below(lines: &[&str], earlier: usize, width: usize) -> Vec<Row> {
    let row = |(nth, line): (usize, &&str)| {
        let more =
            if nth == 0 && earlier > 0 { format!("  (+{}, ctrl+o)", counted(earlier, "line")) } else { String::new() };
        let start = &line[..line.floor_char_boundary(width.saturating_mul(4))];
        let text = Row::from(piece(format!("  {} {start}", if nth == 0 { "└" } else { " " }), QUIET));
        let mut row = clip(text, width.saturating_sub(more.len()).max(1));
        row.push_span(piece(more, QUIET));
        clip(row, width)
    };
    lines.iter().enumerate().map(row).collect()
}
