//! A command line as the simple commands in it, wherever they stand: lists, pipelines, loops, substitutions.

use std::path::Path;

use tree_sitter::{Node, Parser};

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
    "herestring_redirect",
    "heredoc_start",
    "heredoc_body",
    "heredoc_content",
    "heredoc_end",
];

/// Variables that change only how a build or a test reports.
const PLAIN_VARIABLES: &[&str] =
    &["CI", "NO_COLOR", "LANG", "LC_ALL", "TZ", "RUST_BACKTRACE", "RUST_LOG", "NODE_ENV", "PYTHONPATH", "CGO_ENABLED"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Without quotes, and with the home folder filled in. Other expansions stay as written.
    pub text: String,
    /// The shell will put something else in its place: a variable's value or a command's output.
    pub expands: bool,
    /// Where the first unquoted wildcard or brace is.
    pub wildcard: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Vec<Word>>,
    /// The commands alone do not tell all that the line does: it redirects to a file, say, or did not parse.
    pub opaque: bool,
}

impl Script {
    pub fn parse(line: &str, home: Option<&Path>) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar matches the library");
        let Some(tree) = parser.parse(line, None) else { return Self { opaque: true, ..Self::default() } };
        let source = Source { line, home: home.and_then(Path::to_str) };
        // The shell joins a word across a backslash and a newline, where the grammar sees two words.
        let joins_words = line.match_indices("\\\n").any(|(at, _)| !line[..at].ends_with([' ', '\t']));
        let mut script = Self { commands: Vec::new(), opaque: tree.root_node().has_error() || joins_words };
        let mut cursor = tree.walk();
        loop {
            if cursor.node().is_named() {
                script.visit(cursor.node(), &source);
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

    fn visit(&mut self, node: Node<'_>, source: &Source<'_>) {
        match node.kind() {
            "command" => self.commands.push([source.words(node, "name"), source.words(node, "argument")].concat()),
            "file_redirect" => {
                let mut words = source.words(node, "destination").into_iter();
                let target = words.next().unwrap_or_default();
                let operator = source.text(node).trim_start_matches(|c: char| c.is_ascii_digit());
                let reads = operator.starts_with('<') && !operator.starts_with("<>");
                let duplicates = operator.starts_with(">&") && target.text.bytes().all(|b| b.is_ascii_digit());
                self.opaque |= !(reads || duplicates || target.text == "/dev/null");
                self.add_stray_arguments(words.collect());
            }
            "heredoc_redirect" => self.add_stray_arguments(source.words(node, "argument")),
            // The grammar does not look inside backticks here.
            "heredoc_body" => self.opaque |= source.text(node).contains('`'),
            "variable_assignment" => {
                let name = node.child_by_field_name("name").map_or("", |name| source.text(name));
                self.opaque |= !PLAIN_VARIABLES.contains(&name);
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

struct Source<'a> {
    line: &'a str,
    home: Option<&'a str>,
}

impl Source<'_> {
    fn text(&self, node: Node<'_>) -> &str {
        self.line.get(node.byte_range()).unwrap_or_default()
    }

    fn words(&self, node: Node<'_>, field: &str) -> Vec<Word> {
        node.children_by_field_name(field, &mut node.walk()).map(|word| self.unquote(self.text(word))).collect()
    }

    fn unquote(&self, written: &str) -> Word {
        let mut word = Word::default();
        let mut rest = written;
        if let (Some(home), Some(after)) = (self.home, written.strip_prefix('~'))
            && (after.is_empty() || after.starts_with('/'))
        {
            (word.text, rest) = (home.to_owned(), after);
        }
        word.expands = rest.starts_with('~');
        let mut quote = None;
        while let Some(character) = rest.chars().next() {
            rest = &rest[character.len_utf8()..];
            match (character, quote) {
                ('\'' | '"', None) => quote = Some(character),
                (_, Some(open)) if character == open => quote = None,
                (_, Some('\'')) => word.text.push(character),
                ('\\', _) if quote.is_none() || rest.starts_with(['$', '`', '"', '\\']) => {
                    let mut escaped = rest.chars();
                    word.text.extend(escaped.next());
                    rest = escaped.as_str();
                }
                ('$', _) if let (Some(home), Some(after)) = (self.home, after_home_variable(rest)) => {
                    word.text += home;
                    rest = after;
                }
                _ => {
                    word.expands |= character == '`' || (character == '$' && !rest.is_empty() && rest != "\"");
                    if quote.is_none() && matches!(character, '*' | '?' | '[' | '{' | '(') {
                        word.wildcard.get_or_insert(word.text.len());
                    }
                    word.text.push(character);
                }
            }
        }
        word
    }
}

fn after_home_variable(text: &str) -> Option<&str> {
    let ends_name = |after: &&str| !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    text.strip_prefix("{HOME}").or_else(|| text.strip_prefix("HOME").filter(ends_name))
}

/// A command's words, with the questions that the rules ask of them.
#[derive(Clone, Copy)]
pub struct Command<'a>(pub &'a [Word]);

impl<'a> Command<'a> {
    /// The program's name without its folder.
    pub fn program(self) -> &'a str {
        self.0.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
    }

    pub fn arguments(self) -> &'a [Word] {
        self.0.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub fn operands(self) -> impl Iterator<Item = &'a Word> {
        let mut options_ended = false;
        self.arguments().iter().filter(move |word| {
            let is_operand = options_ended || !word.text.starts_with('-');
            options_ended |= word.text == "--";
            is_operand
        })
    }

    /// Matches `--long` also with a value or shortened, `-x` also among other letters, and anything else exactly.
    pub fn has(self, options: &[&str]) -> bool {
        let matches = |given: &str, option: &str| match (option.strip_prefix('-'), given.strip_prefix('-')) {
            (Some(long), Some(given)) if long.starts_with('-') => {
                given.split('=').next().is_some_and(|name| name.len() > 1 && long.starts_with(name))
            }
            (Some(letter), Some(letters)) if letter.len() == 1 => !letters.starts_with('-') && letters.contains(letter),
            _ => given == option,
        };
        self.arguments().iter().any(|word| options.iter().any(|option| matches(&word.text, option)))
    }

    /// For git, the words from the subcommand on, without the options before it.
    pub fn git_subcommand(self) -> Self {
        let mut rest = self.arguments();
        while let Some(option) = rest.first().filter(|word| word.text.starts_with('-')) {
            let takes_value = matches!(&*option.text, "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace");
            rest = rest.get(1 + usize::from(takes_value)..).unwrap_or_default();
        }
        Self(rest)
    }
}
