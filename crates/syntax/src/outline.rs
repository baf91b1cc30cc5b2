//! The walk.

use tree_sitter::{Node, Tree};

use crate::languages::{Role, When};
use crate::{Language, Outline, Symbol, comments, shortened};

const LONGEST_SIGNATURE: usize = 200;
const LONGEST_NAME: usize = 120;
const MOST_CALLS: usize = 60;
const FUNCTION_KINDS: &[&str] = &["function", "method", "constructor"];
const FUNCTION_VALUES: &[&str] = &["arrow_function", "function_expression", "generator_function", "lambda"];
const IMPORT_WORDS: &str =
    "pub use import from static using global include require include_once require_once type function";

struct Walk<'a> {
    language: &'static Language,
    text: &'a str,
    outline: Outline,
    /// The symbols around the present node, each with the byte where it ends.
    open: Vec<(usize, usize)>,
}

pub fn of(language: &'static Language, tree: &Tree, text: &str) -> Outline {
    let outline = Outline { has_errors: tree.root_node().has_error(), ..Outline::default() };
    let (mut walk, mut cursor, roles) =
        (Walk { language, text, outline, open: Vec::new() }, tree.walk(), language.roles());
    let mut depth = 0;
    'nodes: loop {
        let node = cursor.node();
        let role = roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::None);
        if role != Role::None {
            walk.take(node, role, depth);
        }
        // Moving the cursor is most of the work, and bare tokens hold nothing.
        if node.named_child_count() > 0 && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                break 'nodes;
            }
            depth -= 1;
        }
    }
    walk.outline.purpose = walk.docstring(Some(tree.root_node())).unwrap_or_else(|| comments::at_top(text));
    walk.outline
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

/// The last identifier of `a.b::c<T>`.
fn last_name(text: &str) -> &str {
    let mut depth = 0;
    let is_in_generics = |letter: char| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth > 0 || matches!(letter, '<' | ':' | '!' | '?')
    };
    let bare = text.trim_end_matches(is_in_generics);
    &bare[bare.trim_end_matches(is_in_name).len()..]
}

impl<'a> Walk<'a> {
    fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn take(&mut self, node: Node<'_>, role: Role, depth: usize) {
        while self.open.pop_if(|(_, end)| *end <= node.start_byte()).is_some() {}
        match role {
            Role::Defines(kind, when) => drop(self.define(node, kind, when, depth)),
            Role::Calls => drop(self.call(node)),
            Role::Imports => self.import(node),
            Role::None => {}
        }
    }

    fn define(&mut self, node: Node<'_>, kind: &'static str, when: When, depth: usize) -> Option<()> {
        let parent = self.open.last().map(|(at, _)| &self.outline.symbols[*at]);
        let is_in_function = parent.is_some_and(|parent| FUNCTION_KINDS.contains(&&*parent.kind));
        let value = || node.child_by_field_name("value").or_else(|| node.child_by_field_name("right"));
        let function = matches!(when, When::FunctionOrTop | When::HoldsFunction).then(value).flatten();
        let function = function.filter(|value| FUNCTION_VALUES.contains(&value.kind()));
        let body = function.unwrap_or(node).child_by_field_name("body");
        let counts = match when {
            When::Always => true,
            When::WithBody => body.is_some(),
            When::OutsideFunctions => !is_in_function,
            When::FunctionOrTop => function.is_some() || (parent.is_none() && depth <= 3),
            When::HoldsFunction => function.is_some(),
        };
        let (owner, name) = counts.then(|| self.name_of(node, kind)).flatten()?;
        let parent = owner.or(parent.map(|parent| &*parent.name)).map(String::from);
        let kind = match (kind, node.child_by_field_name("declaration_kind")) {
            ("class", Some(keyword)) => self.text_of(keyword),
            ("constant", _) if function.is_some() => "function",
            _ => kind,
        };
        let start = node.start_byte();
        let body = body.or_else(|| node.named_children(&mut node.walk()).find(|child| child.kind().ends_with("body")));
        let head = self.text.get(start..body.map_or(node.end_byte(), |body| body.start_byte()))?;
        // Annotations are part of the node, and the line that a reader looks for is the one with the name.
        let skipped = head
            .split_inclusive('\n')
            .take_while(|line| line.trim_start().starts_with(['@', '[', '#']) && !line.contains(name));
        let (lines, bytes) = skipped.fold((0, 0), |(lines, bytes), line| (lines + 1, bytes + line.len()));
        let head = &head[bytes..];
        let head = if body.is_some()
            || (function.is_none() && FUNCTION_KINDS.contains(&kind) && head.len() < LONGEST_SIGNATURE)
        {
            head
        } else {
            head.lines().next().unwrap_or_default()
        };
        let words = Vec::from_iter(shortened(head, 4 * LONGEST_SIGNATURE).split_whitespace()).join(" ");
        self.open.push((self.outline.symbols.len(), node.end_byte()));
        self.outline.symbols.push(Symbol {
            name: name.into(),
            kind: kind.into(),
            parent,
            signature: shortened(&words, LONGEST_SIGNATURE).trim_end_matches(['{', ':', ' ']).into(),
            doc: self.docstring(body).unwrap_or_else(|| comments::above(self.text.get(..start).unwrap_or_default())),
            line: node.start_position().row as u32 + 1 + lines,
            end_line: node.end_position().row as u32 + u32::from(node.end_position().column > 0),
            calls: Vec::new(),
        });
        Some(())
    }

    /// With the type that it is declared for, if it stands outside that.
    fn name_of(&self, node: Node<'_>, kind: &str) -> Option<(Option<&'a str>, &'a str)> {
        let mut named = ["name", "declarator", "left", "key", "property", "type"]
            .iter()
            .find_map(|field| node.child_by_field_name(field));
        while let Some(outer) = named.filter(|named| named.kind().ends_with("declarator")) {
            named = outer.child_by_field_name("declarator").or_else(|| outer.named_child(0));
        }
        let unlabelled =
            || node.named_children(&mut node.walk()).find(|child| matches!(child.kind(), "identifier" | "name"));
        // A struct with no name has no child of that kind.
        let named = named.or_else(|| matches!(kind, "property" | "constant").then(unlabelled).flatten())?;
        let written = self.text_of(named);
        let is_variable = self.language.name == "Ruby" && kind == "constant" && named.kind() != "constant";
        let name =
            Some(last_name(written)).filter(|name| !name.is_empty() && name.len() <= LONGEST_NAME && !is_variable)?;
        let name =
            if written.strip_prefix(name).is_some_and(|rest| matches!(rest, "?" | "!")) { written } else { name };
        let receiver = node
            .child_by_field_name("receiver")
            .map(|receiver| self.text_of(receiver).split(['[', ')']).next().unwrap_or_default());
        let owner = receiver.or_else(|| Some(written.rsplit_once("::")?.0).filter(|_| kind == "function"));
        Some((owner.map(last_name), name))
    }

    fn docstring(&self, body: Option<Node<'_>>) -> Option<String> {
        let body = body.filter(|_| self.language.name == "Python")?;
        let first = body.named_children(&mut body.walk()).find(|child| child.kind() != "comment")?;
        let string = Some(first).into_iter().chain(first.named_child(0)).find(|node| node.kind() == "string")?;
        Some(comments::first_sentence(
            self.text_of(string).trim_start_matches(['r', 'u']).trim_matches(['"', '\'']).lines(),
        ))
    }

    fn call(&mut self, node: Node<'_>) -> Option<()> {
        let callee = ["function", "method", "name", "macro", "constructor", "type"]
            .iter()
            .find_map(|field| node.child_by_field_name(field));
        let name = Some(last_name(self.text_of(callee.or_else(|| node.named_child(0))?)))
            .filter(|name| !name.is_empty() && name.len() <= LONGEST_NAME)?;
        if let ("require" | "require_relative" | "import", Some(arguments)) =
            (name, node.child_by_field_name("arguments"))
        {
            self.import(arguments);
        }
        let calls = match self.open.last() {
            Some((at, _)) => &mut self.outline.symbols[*at].calls,
            None => &mut self.outline.calls,
        };
        calls.extend((calls.len() < MOST_CALLS && calls.iter().all(|known| known != name)).then(|| name.into()));
        Some(())
    }

    fn import(&mut self, node: Node<'_>) {
        let source = node.child_by_field_name("source");
        if node.kind() == "export_statement" && source.is_none() {
            return;
        }
        let text = self.text_of(source.unwrap_or(node));
        let text = shortened(text, LONGEST_SIGNATURE);
        let quoted = text.split(['"', '\'']).nth(1).or_else(|| text.strip_prefix('#')?.split(['<', '>']).nth(1));
        let words = text.trim_end_matches(';').split_whitespace().filter(|word| !word.starts_with("pub("));
        let words = words.skip_while(|word| IMPORT_WORDS.split(' ').any(|keyword| keyword == *word));
        let import = quoted.map_or_else(|| Vec::from_iter(words).join(" "), String::from);
        self.outline.imports.extend((!import.is_empty()).then_some(import));
    }
}
