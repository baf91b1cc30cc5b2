//! Colours for code, from its words alone. A grammar would cost more to load than all the rest of a session does.

use ratatui::style::Style;

use super::languages::{self, Language, Shape};
use super::look::{ACCENT, BAD, GOOD, PLAIN, QUIET, WARNING};
use super::text::{Piece, piece};

const KEYWORD: Style = Style::new().magenta();
const NAME: Style = Style::new().blue();
const CONSTANTS: &[&str] = &["true", "false", "null", "nil", "None", "True", "False", "undefined", "nullptr", "NULL"];
/// A longer line was not written for reading.
const LONGEST_LINE: usize = 2000;

#[derive(Clone, Copy)]
pub struct Highlighter {
    language: Option<&'static Language>,
    /// What closes the string or the comment that the last line has left open.
    open: Option<(&'static str, Style)>,
}

impl Highlighter {
    pub fn new(language: &str) -> Self {
        Self { language: languages::named(language), open: None }
    }

    pub fn line(&mut self, line: &str) -> Vec<Piece> {
        let Some(language) = self.language.filter(|_| line.len() <= LONGEST_LINE) else {
            return vec![piece(line, PLAIN)];
        };
        let (mut pieces, mut at) = (Vec::<Piece>::new(), 0);
        while at < line.len() {
            let (length, style) = self.token(language, &line[..at], &line[at..]);
            match pieces.last_mut().filter(|last| last.style == style) {
                Some(last) => last.content.to_mut().push_str(&line[at..at + length]),
                None => pieces.push(piece(&line[at..at + length], style)),
            }
            at += length;
        }
        pieces
    }

    /// For an excerpt, where quotes at the end of a line may as well close a string that began before it.
    pub fn line_of_excerpt(&mut self, line: &str) -> Vec<Piece> {
        let pieces = self.line(line);
        self.open =
            self.open.filter(|(closer, _)| !line.trim_end().trim_end_matches([';', ',', ')']).ends_with(closer));
        pieces
    }

    /// The length and the style of what `rest` begins with.
    fn token(&mut self, language: &'static Language, before: &str, rest: &str) -> (usize, Style) {
        if let Some((closer, style)) = self.open {
            let end = rest.find(closer).map(|at| at + closer.len());
            self.open = self.open.filter(|_| end.is_none());
            return (end.unwrap_or(rest.len()), style);
        }
        let first = rest.chars().next().unwrap_or_default();
        let starts_word = before.is_empty() || before.ends_with(char::is_whitespace);
        let is_key =
            |length: usize| language.shape == Shape::Data && rest[length..].trim_start().starts_with([':', '=']);
        let needs_blank = matches!(language.shape, Shape::Shell | Shape::Data);
        if language.shape == Shape::Diff {
            let styles = [('+', GOOD), ('-', BAD), ('@', ACCENT)];
            (rest.len(), styles.iter().find(|(sign, _)| *sign == first).map_or(PLAIN, |(_, style)| *style))
        } else if first.is_alphanumeric() || first == '_' {
            let joins = |letter| letter == '_' || (letter == '-' && (needs_blank || language.shape == Shape::Tags));
            let length = rest.find(|letter: char| !letter.is_alphanumeric() && !joins(letter)).unwrap_or(rest.len());
            (length, if is_key(length) { NAME } else { word_style(language, before, &rest[..length], &rest[length..]) })
        } else if let Some((opener, closer)) = language.long.iter().find(|(opener, _)| rest.starts_with(opener)) {
            let style = if opener == closer { GOOD } else { QUIET };
            self.open = Some((closer, style));
            (opener.len(), style)
        } else if language.comments.iter().any(|mark| rest.starts_with(mark)) && (starts_word || !needs_blank) {
            (rest.len(), QUIET)
        } else if let Some(length) = language.quotes.contains(first).then(|| string_length(rest, language)).flatten() {
            (length, if is_key(length) { NAME } else { GOOD })
        } else {
            (first.len_utf8(), PLAIN)
        }
    }
}

fn word_style(language: &Language, before: &str, word: &str, after: &str) -> Style {
    let is_same =
        |keyword: &str| keyword == word || (language.shape == Shape::AnyCase && keyword.eq_ignore_ascii_case(word));
    let is_keyword = || !before.ends_with(['.', '-']) && language.keywords.split(' ').any(is_same);
    match language.shape {
        Shape::Tags if before.ends_with('<') || before.ends_with("</") => KEYWORD,
        Shape::Tags => {
            if after.starts_with('=') {
                NAME
            } else {
                PLAIN
            }
        }
        _ if is_keyword() => KEYWORD,
        Shape::Shell if before.trim_end_matches('{').ends_with('$') => ACCENT,
        Shape::Shell => {
            let before = before.trim_end();
            if before.is_empty() || before.ends_with(['|', ';', '&', '(', '$']) { NAME } else { PLAIN }
        }
        _ if word.starts_with(|first: char| first.is_ascii_digit()) || CONSTANTS.contains(&word) => WARNING,
        Shape::Data => PLAIN,
        _ if word.starts_with(char::is_uppercase) => ACCENT,
        _ if after.starts_with('(') || after.starts_with("!(") => NAME,
        _ => PLAIN,
    }
}

/// `None` if it does not end on this line.
fn string_length(rest: &str, language: &Language) -> Option<usize> {
    let mut letters = rest.char_indices();
    let (_, quote) = letters.next()?;
    let most = if quote == '\'' && language.shape == Shape::WithLifetimes { 2 } else { usize::MAX };
    for _ in 0..most {
        match letters.next()? {
            (_, '\\') => drop(letters.next()),
            (at, letter) if letter == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn styled(language: &str, code: &str, style: Style) -> Vec<String> {
        let mut highlighter = Highlighter::new(language);
        let pieces = code.lines().flat_map(|line| highlighter.line(line));
        pieces.filter(|piece| piece.style == style).map(|piece| piece.content.into()).collect()
    }

    #[test]
    fn marks_count_only_where_the_language_has_them_count() {
        assert_eq!(styled("a.rs", r#"fn f<'a>(x: &'a str) { g('\'', "// no") }"#, GOOD), [r"'\''", r#""// no""#]);
        assert_eq!(styled("Python", "x = '''if\nelse''' if y.if", KEYWORD), ["if"]);
        assert_eq!(styled("sh", "echo $# a#b # note", QUIET), ["# note"]);
        assert_eq!(styled("ts", "a /* b\nc */ d", QUIET), ["/* b", "c */"]);
        assert_eq!(styled("json", r#"{"key": "value"}"#, NAME), [r#""key""#]);
    }
}
