//! The words of a command as the shell will hand them over, as far as that can be told beforehand.

use std::collections::HashMap;

const MAX_VARIABLES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Without quotes, and with known variables filled in. Other expansions stay as written.
    pub text: String,
    /// The shell will put something else in its place: a variable's value or a command's output.
    pub expands: bool,
    /// Where the first unquoted wildcard or brace is.
    pub wildcard: Option<usize>,
}

impl Word {
    pub fn unknown() -> Self {
        Self { text: "{}".into(), expands: true, wildcard: None }
    }

    pub fn join(words: &[Self]) -> String {
        words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")
    }
}

/// The variables whose value is the same wherever the line uses them.
pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn new(line: &str, home: Option<&str>) -> Self {
        let inherited = [("HOME", home), ("PWD", Some(".").filter(|_| times_set(line, "PWD") == 0))];
        Self(inherited.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect())
    }

    pub fn has_room(&self) -> bool {
        self.0.len() < MAX_VARIABLES
    }

    pub fn assign(&mut self, line: &str, name: &str, written: &str) {
        let makes_temp = matches!(written.trim_matches('"'), "$(mktemp)" | "$(mktemp -d)");
        let value = self.unquote(if makes_temp { "/tmp/tmp.XXXXXXXXXX" } else { written });
        let is_one_word = !value.expands && !value.text.contains([' ', '\t', '\n', '*', '?', '[', '(', '{']);
        if is_one_word && times_set(line, name) == 1 {
            self.0.insert(name.to_owned(), value.text);
        }
    }

    /// A loop's variable stands for all of its values at once, as a wildcard does.
    pub fn assign_each(&mut self, line: &str, name: &str, values: &[Word]) {
        let is_plain = |value: &Word| {
            !value.expands && !value.text.contains([' ', '/', ',', '{']) && !matches!(&*value.text, "" | "." | "..")
        };
        if !values.is_empty() && values.iter().all(is_plain) && times_set(line, name) == 1 {
            self.0.insert(name.to_owned(), format!("{{{}}}", Word::join(values).replace(' ', ",")));
        }
    }

    /// `text` with the known variables filled in.
    pub fn fill(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |filled, part| {
            filled + &self.value_at(part).map_or_else(|| format!("${part}"), |(value, rest)| [value, rest].concat())
        })
    }

    /// The value of the variable that `text` starts with, and the rest of `text`.
    fn value_at<'a>(&self, text: &'a str) -> Option<(&str, &'a str)> {
        let (name, rest) = match text.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None if let Some(rest) = text.strip_prefix("(pwd)") => ("PWD", rest),
            None => text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len())),
        };
        Some((self.0.get(name)?, rest))
    }

    pub fn unquote(&self, written: &str) -> Word {
        let mut word = Word::default();
        let mut rest = written;
        if let (Some(home), Some(after)) = (self.0.get("HOME"), written.strip_prefix('~'))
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
                ('$', _) if let Some((value, after)) = self.value_at(rest) => {
                    word.wildcard = word.wildcard.or(value.starts_with('{').then_some(word.text.len()));
                    word.text += value;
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

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// How often a name stands where it could be given a value: `NAME=`, `for NAME`, `read NAME`.
fn times_set(line: &str, name: &str) -> usize {
    let may_set = |at: &usize| {
        let (before, after) = (&line[..*at], &line[at + name.len()..]);
        !before.ends_with(|c| is_in_name(c) || "$-/.".contains(c))
            && !before.ends_with("${")
            && !after.starts_with(is_in_name)
    };
    line.match_indices(name).map(|(at, _)| at).filter(may_set).count()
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
            (Some(letter), Some(letters)) if letter.len() == 1 && self.program() != "find" => {
                !letters.starts_with('-') && letters.contains(letter)
            }
            _ => given == option,
        };
        self.arguments().iter().any(|word| options.iter().any(|option| matches(&word.text, option)))
    }

    /// The first `count` operands before any `--`, for telling subcommands apart.
    pub fn verbs(self, count: usize) -> Vec<&'a str> {
        let own = self.arguments().iter().map(|word| &*word.text).take_while(|word| *word != "--");
        own.filter(|word| !word.starts_with('-')).take(count).collect()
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
