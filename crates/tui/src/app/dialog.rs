//! A question that takes the place of the prompt: choices to pick from, or a line to type.
//!
//! In a picker that the user has opened, typing narrows the choices. A question that comes unasked may be met by
//! somebody who begins a sentence, so there typing is an answer in words, and no first letter is a yes at once.

use lathe_commands::Choice;

use super::App;
use crate::edit::buffer::Buffer;
use crate::edit::fuzzy;
use crate::terminal::input::Key;
use crate::terminal::screen::Frame;
use crate::view::list;
use crate::view::look::{ACCENT, PLAIN, QUIET, STRONG};
use crate::view::text::{Row, Wrap, hanging, indented, piece};

/// With no more choices than this, each has a digit.
const MOST_NUMBERED: usize = 9;
const MOST_LISTED: usize = 10;

pub enum Reply {
    Picked(usize),
    Several(Vec<usize>),
    Typed(String),
    Cancelled,
}

/// Rows for a width.
pub type Details = Box<dyn Fn(usize) -> Vec<Row>>;

type Then = Box<dyn FnOnce(&mut App, Reply)>;

pub struct Dialog {
    pub title: String,
    /// Why it is asked.
    pub note: String,
    /// What it is about. It moves to the scrollback if it does not fit above the choices.
    pub details: Option<Details>,
    /// For one that has come unasked: what Enter does with words that are no choice.
    pub own_words: Option<&'static str>,
    /// A digit or a letter that nothing follows counts without Enter.
    pub is_quick: bool,
    /// It goes when this call's question is settled.
    pub call_id: Option<String>,
    /// With none, the answer is typed.
    pub choices: Vec<Choice>,
    pub selected: usize,
    /// The choices that `y` and `n` pick.
    pub yes_and_no: Option<[usize; 2]>,
    /// With several to be chosen, which are.
    pub marks: Option<Vec<bool>>,
    pub is_secret: bool,
    pub typed: Buffer,
    pub then: Then,
}

impl Dialog {
    pub fn new(title: impl Into<String>, choices: Vec<Choice>, then: impl FnOnce(&mut App, Reply) + 'static) -> Self {
        let (note, details, own_words, is_quick, call_id, selected, yes_and_no, marks, is_secret, typed) =
            Default::default();
        let (title, then) = (title.into(), Box::new(then));
        Self {
            title,
            note,
            details,
            own_words,
            is_quick,
            call_id,
            choices,
            selected,
            yes_and_no,
            marks,
            is_secret,
            typed,
            then,
        }
    }

    pub fn is_unasked(&self) -> bool {
        self.own_words.is_some()
    }

    fn is_picker(&self) -> bool {
        !self.is_unasked() && !self.choices.is_empty()
    }

    /// The places of the choices that are shown.
    fn matches(&self) -> Vec<usize> {
        let texts = Vec::from_iter(self.choices.iter().map(|choice| format!("{} {}", choice.label, choice.detail)));
        fuzzy::ranked(if self.is_picker() { self.typed.text() } else { "" }, texts.iter().map(String::as_str))
    }

    /// The choice that a number, a yes, a no or a label names.
    fn place_of(&self, word: &str) -> Option<usize> {
        let numbered =
            word.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).filter(|at| *at < self.choices.len());
        let by_letter = [["y", "yes"], ["n", "no"]].iter().position(|words| words.contains(&&*word.to_lowercase()));
        let by_letter = by_letter.zip(self.yes_and_no).map(|(which, places)| places[which]);
        numbered
            .or(by_letter)
            .or_else(|| self.choices.iter().position(|choice| choice.label.eq_ignore_ascii_case(word)))
    }

    /// What the one key that has been typed will mean, if no other follows.
    pub fn quick_reply(&self) -> Option<Reply> {
        (self.is_quick && self.typed.text().len() == 1)
            .then(|| self.place_of(self.typed.text()))
            .flatten()
            .map(Reply::Picked)
    }

    /// `None` while it stays.
    pub fn take(&mut self, key: Key) -> Option<Reply> {
        let (matches, is_untyped, is_picker) = (self.matches(), self.typed.text().is_empty(), self.is_picker());
        let named = match key {
            Key::Char(' ') if self.marks.is_some() => Some(self.selected),
            Key::Char(letter) if self.choices.len() <= MOST_NUMBERED => self.place_of(&letter.to_string()),
            _ => None,
        };
        match (key, named.filter(|_| is_untyped), &mut self.marks) {
            (Key::Escape | Key::Ctrl('c'), ..) => return Some(Reply::Cancelled),
            (Key::Enter, ..) if self.choices.is_empty() => return Some(Reply::Typed(self.typed.text().trim().into())),
            (Key::Enter, ..) if self.own_words.is_some() && !is_untyped => return self.reply_to(self.typed.text()),
            (Key::Enter, _, Some(marks)) if marks.contains(&true) => {
                return Some(Reply::Several((0..marks.len()).filter(|at| marks[*at]).collect()));
            }
            (Key::Enter, ..) => return matches.get(self.selected).copied().map(Reply::Picked),
            (_, Some(at), Some(marks)) if at < marks.len() => (marks[at], self.selected) = (!marks[at], at),
            (_, Some(at), _) if self.own_words.is_none() => return Some(Reply::Picked(at)),
            _ if let Some(selected) = list::moved(self.selected, matches.len(), key) => {
                self.selected = selected;
                if self.is_unasked() {
                    self.typed.set("");
                }
            }
            _ if is_picker => {
                self.selected = if key != Key::NewLine && self.typed.take(key) { 0 } else { self.selected }
            }
            _ => drop(self.typed.take(key)),
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.typed.insert(text.replace("\r\n", "\n").replace('\r', "\n").trim_end_matches('\n'));
        self.selected = if self.is_picker() { 0 } else { self.selected };
    }

    /// `None` if the line is no answer.
    pub fn reply_to(&self, line: &str) -> Option<Reply> {
        let line = line.trim();
        let several = || {
            line.split([',', ' '])
                .filter(|word| !word.is_empty())
                .map(|word| self.place_of(word))
                .collect::<Option<_>>()
        };
        match line {
            "" if self.choices.is_empty() => Some(Reply::Typed(self.typed.text().into())),
            "" => (!self.is_unasked()).then_some(Reply::Cancelled),
            _ => (self.place_of(line).map(Reply::Picked))
                .or_else(|| self.marks.as_ref().and_then(|_| several()).map(Reply::Several))
                .or_else(|| (!self.is_picker()).then(|| Reply::Typed(line.into()))),
        }
    }

    pub fn heading(&self, width: usize) -> Vec<Row> {
        [indented(&self.title, STRONG, width), indented(&self.note, QUIET, width)].concat()
    }

    pub fn plain_rows(&self, width: usize) -> Vec<Row> {
        let choice = |(at, choice): (usize, &Choice)| {
            format!("{}. {}  {}", at + 1, choice.label, choice.detail).trim_end().to_owned() + "\n"
        };
        let listed: String = self.choices.iter().enumerate().map(choice).collect();
        let how = match (self.choices.is_empty(), self.typed.text()) {
            (true, "") => String::new(),
            (true, offered) => format!("Enter alone takes: {offered}"),
            (false, _) if self.marks.is_some() => "Type one or more numbers.".into(),
            (false, _) => "Type a number.".into(),
        };
        [self.heading(width), indented(&(listed + &how), PLAIN, width)].concat()
    }

    /// Until `is_armed`, nothing is shown as selected. `escape` is what Esc does.
    pub fn frame(&mut self, width: usize, most_rows: usize, is_armed: bool, escape: &str) -> Frame {
        let (matches, is_typed) = (self.matches(), !self.typed.text().is_empty());
        let selected =
            if self.is_unasked() && is_typed { self.place_of(self.typed.text().trim()) } else { Some(self.selected) };
        let is_filtered = self.is_picker() && (is_typed || self.choices.len() > MOST_NUMBERED);
        let shown = |at: &usize| {
            let number = if is_filtered { String::new() } else { format!("{}. ", at + 1) };
            let mark = self
                .marks
                .as_ref()
                .and_then(|marks| marks.get(*at))
                .map_or("", |mark| if *mark { "[x] " } else { "[ ] " });
            Choice::new(format!("{number}{mark}{}", self.choices[*at].label), &self.choices[*at].detail)
        };
        let shown = Vec::from_iter(matches.iter().map(shown));
        let hint = Row::from(piece(format!("  {} · esc {escape}", self.keys(matches.len(), selected)), QUIET));

        let mut dots = Buffer::default();
        dots.set(&"•".repeat(self.typed.text().chars().count().min(40)));
        let sign = if is_filtered { piece("  filter: ", QUIET) } else { piece("❯ ", ACCENT.bold()) };
        let has_field = is_filtered || is_typed || self.choices.is_empty();
        let field = if self.is_secret { &mut dots } else { &mut self.typed };
        let field = if has_field { field.frame(sign, width, most_rows / 3) } else { Frame::default() };

        let (mut heading, selected) = (self.heading(width), selected.filter(|_| is_armed));
        let mut listed = if self.is_unasked() {
            whole_rows(&shown, selected, width)
        } else {
            list::rows(&shown, selected, width, MOST_LISTED)
        };
        let mut hint = vec![hint];
        if heading.len() + listed.len() + field.rows.len() >= most_rows {
            heading.truncate(most_rows.saturating_sub(field.rows.len() + 3).max(1));
            let room = most_rows.saturating_sub(heading.len() + field.rows.len());
            hint.truncate(usize::from(room > 2));
            listed = list::rows(&shown, selected, width, room - hint.len());
        }
        let [above, below] = if is_filtered { [heading, listed] } else { [[heading, listed].concat(), Vec::new()] };
        let caret = field.caret.map(|(row, column)| (above.len() + row, column));
        Frame { rows: [above, field.rows, below, hint].concat(), caret }
    }

    fn keys(&self, matches: usize, selected: Option<usize>) -> String {
        match (self.own_words, selected) {
            _ if self.choices.is_empty() => "enter confirms".into(),
            _ if matches == 0 => "no match".into(),
            _ if matches > MOST_LISTED => format!("{} of {matches} · enter chooses", self.selected + 1),
            (Some(own_words), None) => format!("enter {own_words}"),
            _ if self.marks.is_some() => "space marks · enter confirms".into(),
            (Some(_), _) => "choose and press enter, or type an answer".into(),
            (None, _) => "enter chooses".into(),
        }
    }
}

/// What the user agrees to is not cut short.
fn whole_rows(choices: &[Choice], selected: Option<usize>, width: usize) -> Vec<Row> {
    let rows = |(at, choice): (usize, &Choice)| {
        let (sign, style) = list::look(Some(at) == selected);
        hanging(&[piece(sign, style)], &[piece("  ", PLAIN)], &[piece(&choice.label, style)], width, Wrap::Words)
    };
    choices.iter().enumerate().flat_map(rows).collect()
}
