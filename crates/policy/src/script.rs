//! A command line as the simple commands in it, wherever they stand: lists, pipelines, loops, substitutions.

use std::path::Path;

use tree_sitter::{Node, Parser};

use crate::word::{Command, Variables, Word};

/// Syntax that neither writes a file nor changes what a later command's name means.
const PLAIN_SYNTAX: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "negated_command",
    "redirected_statement",
    "if_statement",
    "elif_clause",
    "else_clause",
    "command_name",
    "command_substitution",
    "process_substitution",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "ansi_c_string",
    "concatenation",
    "comment",
    "simple_expansion",
    "variable_name",
    "special_variable_name",
    "file_descriptor",
    "heredoc_start",
    "heredoc_content",
    "heredoc_end",
];

/// Variables that change only how a build or a test reports.
pub const PLAIN_VARIABLES: &[&str] = &[
    "CI",
    "NO_COLOR",
    "LANG",
    "LC_ALL",
    "TZ",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "NODE_ENV",
    "PYTHONPATH",
    "CGO_ENABLED",
    "DOTNET_CLI_UI_LANGUAGE",
];

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Vec<Word>>,
    /// The files that it redirects from.
    pub inputs: Vec<Word>,
    /// The files that it redirects to.
    pub outputs: Vec<Word>,
    /// Those of them that it empties first.
    pub emptied: Vec<Word>,
    /// The places of the commands whose output goes into a pipe.
    pub piped: Vec<usize>,
    /// Each command runs in this shell, and only if all before it have succeeded.
    pub is_chain: bool,
    /// It turns a command's output into variables, as in `export $(cat .env)`.
    pub loads_variables: bool,
    /// Text that a command takes as its input: here-documents, and what `echo` prints into a pipe.
    pub fed_text: Vec<String>,
    /// The commands alone do not tell all that the line does: it redirects to a file, say, or did not parse.
    pub opaque: bool,
}

impl Script {
    pub fn parse(line: &str, home: Option<&Path>) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar matches the library");
        // The shell joins a word across a backslash and a newline, where the grammar sees two words.
        let joins_words = line.match_indices("\\\n").any(|(at, _)| !line[..at].ends_with([' ', '\t']));
        let line = &*if joins_words { line.replace("\\\n", "") } else { line.to_owned() };
        let Some(tree) = parser.parse(line, None) else { return Self { opaque: true, ..Self::default() } };
        let mut source = Source { line, variables: Variables::new(line, home.and_then(Path::to_str)) };
        let mut script = Self { opaque: tree.root_node().has_error() || joins_words, ..Self::default() };
        script.is_chain = !line.replace("&&", "").replace(">&", "").contains([';', '\n', '(', '`', '|', '&', '!', '{']);
        let mut cursor = tree.walk();
        loop {
            if cursor.node().is_named() {
                script.visit(cursor.node(), &mut source);
            }
            if cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return script;
                }
            }
        }
    }

    /// Takes in the parts of a script that this one runs.
    pub fn absorb(&mut self, inner: Self) {
        self.commands.extend(inner.commands);
        self.inputs.extend(inner.inputs);
        self.outputs.extend(inner.outputs);
        self.emptied.extend(inner.emptied);
        self.fed_text.extend(inner.fed_text);
        self.opaque |= inner.opaque;
    }

    pub fn each(&self) -> impl Iterator<Item = Command<'_>> {
        self.commands.iter().map(|words| Command(words))
    }

    fn visit(&mut self, node: Node<'_>, source: &mut Source<'_>) {
        match node.kind() {
            "command" => {
                let mut words = [source.words(node, "name"), source.words(node, "argument")].concat();
                let rest = source.line[node.end_byte()..].trim_start();
                let is_piped = rest.starts_with('|') && !rest.starts_with("||");
                self.piped.extend(is_piped.then_some(self.commands.len()));
                // Its action runs later in this same shell.
                if Command(&words).program() == "trap" {
                    words.iter_mut().for_each(|word| word.text = source.variables.fill(&word.text));
                }
                if is_piped && matches!(Command(&words).program(), "echo" | "printf") {
                    self.fed_text.push(Word::join(Command(&words).arguments()).replace("\\n", "\n"));
                }
                self.commands.push(words);
            }
            "file_redirect" => {
                let mut words = source.words(node, "destination").into_iter();
                let target = words.next().unwrap_or_default();
                let operator = source.text(node).trim_start_matches(|c: char| c.is_ascii_digit());
                let duplicates = operator.starts_with(">&") && target.text.bytes().all(|b| b.is_ascii_digit());
                if operator.starts_with('<') && !operator.starts_with("<>") {
                    // Bash opens a connection for these names.
                    self.opaque |=
                        target.expands || ["/dev/tcp/", "/dev/udp/"].iter().any(|net| target.text.starts_with(net));
                    self.inputs.push(target);
                } else if !duplicates && target.text != "/dev/null" {
                    self.opaque = true;
                    self.emptied.extend((!operator.contains(">>")).then(|| target.clone()));
                    self.outputs.push(target);
                }
                self.add_stray_arguments(words.collect());
            }
            "heredoc_redirect" => self.add_stray_arguments(source.words(node, "argument")),
            "heredoc_body" => {
                // The grammar does not look inside backticks here.
                self.opaque |= source.text(node).contains('`');
                self.fed_text.push(source.text(node).to_owned());
            }
            "herestring_redirect" => {
                self.fed_text.push(source.variables.unquote(source.text(node).trim_start_matches(['<', ' '])).text);
            }
            "variable_assignment" => {
                let [name, value] =
                    ["name", "value"].map(|field| node.child_by_field_name(field).map_or("", |part| source.text(part)));
                self.opaque |= !PLAIN_VARIABLES.contains(&name);
                if source.variables.has_room() && always_runs(node) {
                    source.variables.assign(source.line, name, value);
                }
            }
            "for_statement" => {
                self.opaque = true;
                let name = node.child_by_field_name("variable").map_or("", |name| source.text(name));
                if source.variables.has_room() {
                    source.variables.assign_each(source.line, name, &source.words(node, "value"));
                }
            }
            "declaration_command" => {
                self.opaque = true;
                self.loads_variables |= source.text(node).starts_with("export $(");
            }
            kind => self.opaque |= !PLAIN_SYNTAX.contains(&kind),
        }
    }

    /// The grammar gives the arguments after a redirection to the redirection.
    fn add_stray_arguments(&mut self, words: Vec<Word>) {
        self.opaque |= !words.is_empty();
        if let Some(command) = self.commands.last_mut() {
            command.extend(words);
        }
    }
}

/// At the top of the script, or first in a list there.
fn always_runs(node: Node<'_>) -> bool {
    const DEEPEST: usize = 16;
    let mut ancestors = std::iter::successors(node.parent(), Node::parent).take(DEEPEST);
    let holder = ancestors.find(|outer| outer.kind() != "list" || outer.start_byte() != node.start_byte());
    holder.is_some_and(|holder| holder.kind() == "program")
}

struct Source<'a> {
    line: &'a str,
    variables: Variables,
}

impl<'a> Source<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        self.line.get(node.byte_range()).unwrap_or_default()
    }

    fn words(&self, node: Node<'_>, field: &str) -> Vec<Word> {
        node.children_by_field_name(field, &mut node.walk())
            .map(|word| self.variables.unquote(self.text(word)))
            .collect()
    }
}
