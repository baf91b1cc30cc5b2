//! Where a name is defined and used, and how files belong together. It goes by names alone.

use std::collections::HashSet;

use lathe_syntax::{Symbol, shortened};

use crate::postings::Counts;
use crate::{Entry, IndexError, Knowledge, Role, passage, terms};

const MOST_DEFINING_FILES: usize = 200;
const MOST_USING_FILES: usize = 60;
const USES_OF_ONE_FILE: usize = 6;
const LONGEST_USE: usize = 160;
const STANDS_FOR_ITS_FOLDER: &[&str] = &["mod", "index", "__init__", "lib", "main"];

#[derive(Default)]
pub struct Found {
    /// Each with its file's path.
    pub definitions: Vec<(String, Symbol)>,
    /// The first of each file.
    pub uses: Vec<Use>,
    pub further_uses: usize,
    /// That may have the name, and were not read.
    pub further_files: usize,
}

pub struct Use {
    pub path: String,
    pub line: u32,
    pub text: String,
    /// The name of the symbol that it stands in.
    pub within: Option<String>,
}

pub struct Caller {
    pub path: String,
    /// Where it begins.
    pub line: u32,
    /// `None` for code outside any symbol.
    pub name: Option<String>,
}

/// The name by which others would import a file.
pub fn module_of(path: &str) -> &str {
    let mut parts = path.rsplit('/').filter(|part| *part != "src");
    let stem = parts.next().unwrap_or_default().split('.').next().unwrap_or_default();
    if STANDS_FOR_ITS_FOLDER.contains(&stem) { parts.next().unwrap_or(stem) } else { stem }
}

/// False if `name` stands in the text only after other types than `owner`, as in `Other::name`.
fn may_be_of(owner: Option<&str>, name: &str, text: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_ours = |(at, _): (usize, &str)| {
        let before = text[..at].strip_suffix("::").or(text[..at].strip_suffix('.')).unwrap_or_default();
        let qualifier = &before[before.trim_end_matches(is_in_name).len()..];
        let is_type = qualifier.starts_with(char::is_uppercase) && qualifier.contains(char::is_lowercase);
        let is_whole = !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name);
        is_whole && (!is_type || qualifier == "Self" || owner.is_none_or(|owner| owner == qualifier))
    };
    text.match_indices(name).any(is_ours)
}

impl Entry {
    pub fn imports(&self, path: &str) -> bool {
        // In Go, it is the folder that is imported.
        let module = if path.ends_with(".go") { path.rsplit('/').nth(1).unwrap_or_default() } else { module_of(path) };
        let names_it = |import: &String| {
            import.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).any(|part| part == module)
        };
        !module.is_empty() && self.outline.imports.iter().any(names_it)
    }
}

impl Knowledge {
    /// Source first, and then those that name it most.
    fn files_naming(&self, name: &str) -> Result<Vec<(usize, Counts)>, IndexError> {
        let mut having = self.files_with(&self.tables.segments()?, terms::term(name))?;
        having.sort_by_cached_key(|(at, counts)| {
            (
                Role::of(&self.files[*at].path) as u8,
                std::cmp::Reverse((counts.in_names, counts.in_body)),
                &self.files[*at].path,
            )
        });
        Ok(having)
    }

    /// With whether all files that have the name were looked at.
    pub fn callers(&self, written: &str) -> Result<(Vec<Caller>, bool), IndexError> {
        let mut names = Vec::from_iter(terms::identifiers(written));
        let (name, owner) = (names.pop().unwrap_or_default(), names.pop());
        let (having, mut callers) = (self.files_naming(name)?, Vec::new());
        for (at, _) in having.iter().take(MOST_DEFINING_FILES) {
            let Entry { path, outline, .. } = self.entry_of(*at)?;
            let text = owner.map(|_| self.root.text(&path)).unwrap_or_default();
            let lines = Vec::from_iter(text.lines());
            let symbols = outline
                .symbols
                .into_iter()
                .map(|symbol| (symbol.calls, symbol.line, symbol.end_line, Some(symbol.name)));
            for (calls, line, end, own_name) in symbols.chain([(outline.calls, 1, u32::MAX, None)]) {
                let mut body = lines
                    .get(line as usize - usize::from(own_name.as_deref() != Some(name))..lines.len().min(end as usize))
                    .unwrap_or_default()
                    .iter();
                if calls.iter().any(|call| call == name)
                    && (owner.is_none() || body.any(|text| may_be_of(owner, name, text)))
                {
                    callers.push(Caller { path: path.clone(), line, name: own_name });
                }
            }
        }
        Ok((callers, having.len() <= MOST_DEFINING_FILES))
    }

    /// `written` may be qualified, as `Cart.total` or `Cart::total` is. Source comes before tests.
    pub fn find_symbol(&self, written: &str) -> Result<Found, IndexError> {
        let mut names = Vec::from_iter(terms::identifiers(written));
        let (Some(name), owner) = (names.pop(), names.pop()) else { return Ok(Found::default()) };
        let having = self.files_naming(name)?;
        let mut found = Found { further_files: having.len().saturating_sub(MOST_USING_FILES), ..Found::default() };
        for (at, _) in having.iter().filter(|(_, counts)| counts.in_names > 0).take(MOST_DEFINING_FILES) {
            let Entry { path, outline, .. } = self.entry_of(*at)?;
            let is_it = |symbol: &Symbol| {
                symbol.name.trim_end_matches(['?', '!']).eq_ignore_ascii_case(name)
                    && !matches!(&*symbol.kind, "impl" | "section")
            };
            found.definitions.extend(outline.symbols.into_iter().filter(is_it).map(|symbol| (path.clone(), symbol)));
        }
        let tests: [&dyn Fn(&Symbol) -> bool; 2] =
            [&|symbol| symbol.name.starts_with(name), &|symbol| owner.is_some() && symbol.parent.as_deref() == owner];
        for is_closer in tests {
            if found.definitions.iter().any(|(_, symbol)| is_closer(symbol)) {
                found.definitions.retain(|(_, symbol)| is_closer(symbol));
            }
        }
        found
            .definitions
            .sort_by_key(|(path, _)| [".d.ts", ".pyi", ".h"].iter().any(|declares| path.ends_with(declares)));
        let name =
            found.definitions.first().map_or(name, |(_, symbol)| symbol.name.trim_end_matches(['?', '!'])).to_owned();
        for (at, _) in having.iter().take(MOST_USING_FILES) {
            let (Entry { path, outline, .. }, text) = (self.entry_of(*at)?, self.root.text(&self.files[*at].path));
            let defining =
                outline.symbols.iter().filter(|symbol| symbol.name.starts_with(&name) && symbol.kind != "impl");
            let defining = HashSet::<_>::from_iter(defining.map(|symbol| symbol.line));
            let mut uses =
                text.lines().zip(1..).filter(|(text, line)| may_be_of(owner, &name, text) && !defining.contains(line));
            found.uses.extend(uses.by_ref().take(USES_OF_ONE_FILE).map(|(text, line)| Use {
                path: path.clone(),
                line,
                text: shortened(text.trim(), LONGEST_USE).into(),
                within: passage::around(&outline.symbols, line).map(|symbol| symbol.name.clone()),
            }));
            found.further_uses += uses.count();
        }
        Ok(found)
    }

    /// The files of tests that are named after it, and then those that import it.
    pub fn tests_of(&self, entry: &Entry, most: usize) -> Result<Vec<String>, IndexError> {
        let module = module_of(&entry.path);
        let mut having = self.files_with(&self.tables.segments()?, terms::term(&module.replace('-', "")))?;
        having.retain(|(at, _)| entry.role == Role::Source && Role::of(&self.files[*at].path) == Role::Test);
        let is_named_after = |at: usize| {
            let name = module_of(&self.files[at].path).to_lowercase();
            let bare = ["tests", "test", "spec"]
                .iter()
                .fold(&*name, |name, mark| name.trim_start_matches(mark).trim_end_matches(mark));
            bare.trim_matches(['_', '-']).eq_ignore_ascii_case(module.trim_start_matches('_'))
        };
        let shared = |at: usize| {
            self.files[at].path.bytes().zip(entry.path.bytes()).take_while(|(one, other)| one == other).count()
        };
        having.sort_by_cached_key(|(at, _)| (!is_named_after(*at), std::cmp::Reverse(shared(*at))));
        let mut tests = Vec::new();
        for (at, _) in having.into_iter().take(4 * most) {
            if tests.len() < most && (is_named_after(at) || self.entry_of(at)?.imports(&entry.path)) {
                tests.push(self.files[at].path.clone());
            }
        }
        Ok(tests)
    }
}
