//! A question that takes the place of the prompt: choices to pick from, or a line to type.

use lathe_commands::Choice;

use super::App;
use crate::edit::buffer::Buffer;
use crate::edit::fuzzy;
use crate::terminal::input::Key;
use crate::terminal::screen::Frame;
use crate::view::list;
use crate::view::look::{ACCENT, PLAIN, QUIET, STRONG};
use crate::view::text::{Row, cells, hanging, indented, piece};

/// With no more choices than this, each has a digit.
const MOST_NUMBERED: usize = 9;
const MOST_LISTED: usize = 10;

pub enum Reply {
    Picked(usize),
    Several(Vec<usize>),
    Typed(String),
    Cancelled,
}

pub enum Step {
    Stays,
    Ends(Reply),
    /// The key means nothing here.
    Passes,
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
    /// It has come unasked, so it waits for a pause in the typing, and takes no key at first.
    pub is_unasked: bool,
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
    /// The answer, or what narrows the choices.
    pub typed: Buffer,
    pub then: Then,
}

impl Dialog {
    pub fn new(title: impl Into<String>, choices: Vec<Choice>, then: impl FnOnce(&mut App, Reply) + 'static) -> Self {
        let (note, details, is_unasked, call_id, selected, yes_and_no, marks, is_secret, typed) = Default::default();
        let (title, then) = (title.into(), Box::new(then));
        Self { title, note, details, is_unasked, call_id, choices, selected, yes_and_no, marks, is_secret, typed, then }
    }

    fn is_numbered(&self) -> bool {
        self.choices.len() <= MOST_NUMBERED && self.typed.text().is_empty()
    }

    /// The places of the choices that are shown.
    fn matches(&self) -> Vec<usize> {
        let texts = Vec::from_iter(self.choices.iter().map(|choice| format!("{} {}", choice.label, choice.detail)));
        fuzzy::ranked(self.typed.text(), texts.iter().map(String::as_str))
    }

    fn pick(&mut self, at: usize) -> Step {
        match self.marks.as_mut().and_then(|marks| marks.get_mut(at)) {
            Some(mark) => {
                (*mark, self.selected) = (!*mark, at);
                Step::Stays
            }
            None => Step::Ends(Reply::Picked(at)),
        }
    }

    pub fn take(&mut self, key: Key) -> Step {
        let matches = self.matches();
        let marked =
            Vec::from_iter(self.marks.iter().flatten().enumerate().filter(|(_, mark)| **mark).map(|(at, _)| at));
        match (key, self.yes_and_no) {
            (Key::Escape | Key::Ctrl('c'), _) => Step::Ends(Reply::Cancelled),
            (Key::Enter, _) if self.choices.is_empty() => Step::Ends(Reply::Typed(self.typed.text().trim().into())),
            _ if self.choices.is_empty() => {
                if self.typed.take(key) {
                    Step::Stays
                } else {
                    Step::Passes
                }
            }
            (Key::Enter, _) if !marked.is_empty() => Step::Ends(Reply::Several(marked)),
            (Key::Enter, _) => matches.get(self.selected).map_or(Step::Stays, |at| Step::Ends(Reply::Picked(*at))),
            (Key::Char(' '), _) if self.marks.is_some() => self.pick(self.selected),
            (Key::Char('y' | 'Y'), Some([yes, _])) => self.pick(yes),
            (Key::Char('n' | 'N'), Some([_, no])) => self.pick(no),
            (Key::Char(digit @ '1'..='9'), _)
                if self.is_numbered() && digit as usize - ('1' as usize) < matches.len() =>
            {
                self.pick(digit as usize - '1' as usize)
            }
            _ if let Some(selected) = list::moved(self.selected, matches.len(), key) => {
                self.selected = selected;
                Step::Stays
            }
            _ if !self.is_unasked && self.yes_and_no.is_none() && key != Key::NewLine && self.typed.take(key) => {
                self.selected = 0;
                Step::Stays
            }
            _ => Step::Passes,
        }
    }

    /// False if nothing is typed here.
    pub fn paste(&mut self, text: &str) -> bool {
        let is_taken = self.choices.is_empty() || (!self.is_unasked && self.yes_and_no.is_none());
        if is_taken {
            self.typed.insert(text.replace("\r\n", "\n").replace('\r', "\n").trim_end_matches('\n'));
            self.selected = 0;
        }
        is_taken
    }

    /// In plain mode. `None` if the line is no answer.
    pub fn reply_to(&self, line: &str) -> Option<Reply> {
        let place = |word: &str| {
            let numbered = word
                .parse::<usize>()
                .ok()
                .and_then(|number| number.checked_sub(1))
                .filter(|at| *at < self.choices.len());
            let by_letter = [["y", "yes"], ["n", "no"]].iter().position(|words| words.contains(&&*word.to_lowercase()));
            let by_letter = by_letter.zip(self.yes_and_no).map(|(which, places)| places[which]);
            numbered
                .or(by_letter)
                .or_else(|| self.choices.iter().position(|choice| choice.label.eq_ignore_ascii_case(word)))
        };
        match line.trim() {
            "" if self.choices.is_empty() => Some(Reply::Typed(self.typed.text().into())),
            line if self.choices.is_empty() => Some(Reply::Typed(line.into())),
            "" => (!self.is_unasked).then_some(Reply::Cancelled),
            line if self.marks.is_some() && line.contains([',', ' ']) => line
                .split([',', ' '])
                .filter(|word| !word.is_empty())
                .map(place)
                .collect::<Option<_>>()
                .map(Reply::Several),
            line => place(line).map(Reply::Picked),
        }
    }

    fn heading(&self, width: usize) -> Vec<Row> {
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

    /// Until `is_armed`, nothing is shown as selected.
    pub fn frame(&mut self, width: usize, most_rows: usize, is_armed: bool) -> Frame {
        let mut rows = self.heading(width);
        let room = most_rows.saturating_sub(rows.len() + 2).max(1);
        let has_field = self.choices.is_empty() || !self.is_numbered();
        let mut caret = None;
        if has_field {
            let mut dots = Buffer::default();
            dots.set(&"•".repeat(self.typed.text().chars().count().min(40)));
            let field = if self.is_secret { &mut dots } else { &mut self.typed };
            let sign = if self.choices.is_empty() { piece("❯ ", ACCENT.bold()) } else { piece("  filter: ", QUIET) };
            let field = field.frame(sign, width, room);
            caret = field.caret.map(|(row, column)| (row + rows.len(), column));
            rows.extend(field.rows);
        }
        let (matches, selected) = (self.matches(), is_armed.then_some(self.selected));
        let shown = |at: &usize| {
            let number = if has_field { String::new() } else { format!("{}. ", at + 1) };
            let mark = self
                .marks
                .as_ref()
                .and_then(|marks| marks.get(*at))
                .map_or("", |mark| if *mark { "[x] " } else { "[ ] " });
            Choice::new(format!("{number}{mark}{}", self.choices[*at].label), &self.choices[*at].detail)
        };
        let shown = Vec::from_iter(matches.iter().map(shown));
        // What the user agrees to must not be cut short.
        if self.is_unasked && shown.iter().any(|choice| cells(&choice.label) + 2 > width) {
            for (at, choice) in shown.iter().enumerate() {
                let (sign, style) = if Some(at) == selected { ("❯ ", ACCENT.bold()) } else { ("  ", PLAIN) };
                let label = [piece(&choice.label, style)];
                rows.extend(hanging(
                    &[piece(sign, style)],
                    &[piece("     ", PLAIN)],
                    &label,
                    width,
                    crate::view::text::Wrap::Words,
                ));
            }
        } else {
            rows.extend(list::rows(&shown, selected, width, room.min(MOST_LISTED)));
        }
        let count = if matches.len() > MOST_LISTED {
            format!("{} of {} · ", self.selected + 1, matches.len())
        } else {
            String::new()
        };
        let keys = match (self.choices.is_empty(), matches.is_empty(), &self.marks) {
            (true, ..) => "enter confirms",
            (_, true, _) => "no match",
            (.., Some(_)) => "space marks · enter confirms",
            (.., None) => "↑↓ and enter choose",
        };
        let escape = if self.is_unasked && self.call_id.is_some() { "interrupts" } else { "cancels" };
        rows.push(piece(format!("  {count}{keys} · esc {escape}"), QUIET).into());
        Frame { rows, caret }
    }
}
