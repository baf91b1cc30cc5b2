//! What a source file defines, imports and calls, from its syntax alone. Names are not resolved.
//!
//! One walk of the tree serves every language, by a table of its kinds of node. The grammars' own queries would take
//! longer to compile than most files take to parse, and several have none for calls.

mod comments;
mod languages;
mod outline;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tree_sitter::{Node, ParseOptions, Parser, Tree};

pub use languages::Language;

/// Some grammars take minutes, and gigabytes, over a file that is not in their language.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// From the comment at its top.
    pub purpose: String,
    /// In the order of the file.
    pub symbols: Vec<Symbol>,
    /// As they are written, without keywords and quotes.
    pub imports: Vec<String>,
    /// What is called outside any symbol.
    pub calls: Vec<String>,
    pub has_errors: bool,
}

/// Its start, in whole words: half a secret could not be recognised and masked any more.
pub fn shortened(text: &str, most_bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(most_bytes)];
    if start.len() == text.len() { text } else { start.trim_end_matches(|letter: char| letter.is_ascii_graphic()) }
}

impl Outline {
    /// Its purpose, or else that of its first documented symbol, which is often the one that it is named after.
    pub fn likely_purpose(&self) -> &str {
        let mut said = [&self.purpose].into_iter().chain(self.symbols.iter().map(|symbol| &symbol.doc));
        said.find(|text| !text.is_empty()).map_or("", String::as_str)
    }

    /// What can be told of a file without a grammar.
    pub fn of_comments(text: &str) -> Self {
        Self { purpose: comments::at_top(text), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: String,
    /// The name of the type or function that it stands in.
    pub parent: Option<String>,
    pub signature: String,
    /// The first sentence of its comment.
    pub doc: String,
    /// Counted from 1.
    pub line: u32,
    pub end_line: u32,
    pub calls: Vec<String>,
}

impl Language {
    /// `None` if it takes too long.
    pub fn parse(&'static self, text: &str) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
        PARSER.with_borrow_mut(|parser| {
            parser.set_language(&self.grammar()).ok()?;
            let (began, mut looks) = (Instant::now(), 0_u32);
            let mut is_late = |_: &_| {
                looks += 1;
                if looks % 64 == 0 && began.elapsed() > PATIENCE {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let options = ParseOptions::new().progress_callback(&mut is_late);
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
        })
    }

    pub fn outline(&'static self, text: &str) -> Option<Outline> {
        Some(outline::of(self, &self.parse(text)?, text))
    }

    /// The line of the first syntax error in `after`, if `before` had none. A grammar that fails on the file as it was
    /// says nothing about an edit.
    pub fn broken_by_edit(&'static self, before: &str, after: &str) -> Option<u32> {
        let tree = self.parse(after)?;
        let is_new = tree.root_node().has_error() && !self.parse(before)?.root_node().has_error();
        let inner =
            |node: &Node<'_>| -> Option<usize> { node.children(&mut node.walk()).position(|child| child.has_error()) };
        let mut node = is_new.then(|| tree.root_node())?;
        while let Some(child) = inner(&node).and_then(|at| node.child(at as u32)) {
            node = child;
        }
        Some(node.start_position().row as u32 + 1)
    }
}
