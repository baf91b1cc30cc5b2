//! The prompt: a draft with its folds, its history and its completions.

use std::path::Path;

use ratatui::style::Style;

use super::buffer::Buffer;
use super::completion::{Completion, mention_start};
use super::draft::{Draft, Fold};
use super::files::Files;
use super::history::History;
use super::vim::Vim;
use crate::terminal::input::Key;
use crate::terminal::screen::Frame;
use crate::view::list;
use crate::view::look::{ACCENT, BAND, QUIET, WARNING};
use crate::view::text::{Piece, Row, counted, piece};

/// A paste of more is folded.
const MOST_OPEN_LINES: usize = 8;
const MOST_OPEN_BYTES: usize = 1000;
const IMAGE_ENDINGS: &[&str] = &["png", "jpg", "jpeg", "gif", "webp"];
const LISTED: usize = 8;

pub enum Taken {
    Yes,
    No,
    /// The draft is to be sent.
    Sends,
}

pub struct Composer {
    buffer: Buffer,
    folds: Vec<Fold>,
    fold_count: usize,
    /// A private draft has been put back into it.
    is_private: bool,
    vim: Option<Vim>,
    history: History,
    /// The entry of the history that is shown, and the draft that it has put aside.
    recalled: Option<(usize, Draft)>,
    /// What Ctrl+R looks for, and whether that is found.
    search: Option<(String, bool)>,
    files: Option<Files>,
    completion: Option<Completion>,
}

impl Composer {
    pub fn new(history: History) -> Self {
        let (buffer, folds, fold_count, vim, recalled, search, files, completion) = Default::default();
        Self { buffer, folds, fold_count, is_private: false, vim, history, recalled, search, files, completion }
    }

    pub fn use_vim_keys(&mut self, is_on: bool) {
        self.vim = is_on.then(|| self.vim.take().unwrap_or_default());
    }

    pub fn set_files(&mut self, files: Files) {
        self.files = Some(files);
        if self.is_at_mention() && self.completion.as_ref().is_none_or(|completion| completion.selected == 0) {
            self.complete();
        }
    }

    pub fn text(&self) -> &str {
        self.buffer.text()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty() && self.search.is_none()
    }

    pub fn is_at_mention(&self) -> bool {
        self.recalled.is_none() && mention_start(self.buffer.before_caret()).is_some()
    }

    pub fn draft(&self) -> Draft {
        let used = self.folds.iter().filter(|fold| self.text().contains(&fold.label));
        let is_private = self.is_private || self.text().starts_with(' ');
        Draft { text: self.text().into(), folds: used.cloned().collect(), is_private }
    }

    /// Empties the prompt. Up brings the draft back.
    pub fn take_draft(&mut self) -> Draft {
        let draft = Draft { text: lathe_commands::slash::without_keys(self.text()), ..self.draft() };
        if !draft.text.trim().is_empty() {
            self.history.add(&draft);
        }
        (self.buffer, self.folds, self.is_private, self.recalled, self.search, self.completion) = Default::default();
        self.vim = self.vim.take().map(|_| Vim::default());
        draft
    }

    pub fn set(&mut self, draft: Draft) {
        let text = self.adopt(draft);
        self.buffer.set(&text);
        self.completion = None;
    }

    /// Puts a draft back, above what has been typed since.
    pub fn put_back(&mut self, draft: Draft) {
        let (text, gap) = (self.adopt(draft), if self.text().is_empty() { "" } else { "\n" });
        self.buffer.set(&[&text, gap, self.text()].concat());
        self.completion = None;
    }

    /// Takes over its folds, under new labels where theirs are taken.
    fn adopt(&mut self, Draft { mut text, folds, is_private }: Draft) -> String {
        self.is_private |= is_private;
        for mut fold in folds {
            while self.folds.iter().any(|other| other.label == fold.label && *other != fold) {
                let label = fold.label.replace(']', "']");
                text = text.replace(&std::mem::replace(&mut fold.label, label), &fold.label);
            }
            self.folds.extend((!self.folds.contains(&fold)).then_some(fold));
        }
        text
    }

    fn fold(&mut self, what: &str, content: String, attaches: bool) {
        self.fold_count += 1;
        let label = format!("[{what} #{}]", self.fold_count);
        let text = self.adopt(Draft { folds: vec![Fold { label: label.clone(), content, attaches }], ..label.into() });
        self.buffer.insert(&text);
    }

    pub fn add_image(&mut self, path: &Path) {
        if self.buffer.before_caret().ends_with(|letter: char| !letter.is_whitespace()) {
            self.buffer.insert(" ");
        }
        self.fold("image", format!("@\"{}\"", path.display()), true);
        self.buffer.insert(" ");
    }

    pub fn paste(&mut self, pasted: &str) {
        let text = pasted.replace("\r\n", "\n").replace('\r', "\n");
        // A file that is dropped on the window comes as its path, quoted for a shell.
        let dropped =
            text.trim().trim_matches(['\'', '"']).trim_start_matches("file://").replace("\\ ", " ").replace("%20", " ");
        let (path, lines) = (Path::new(&dropped), text.lines().count());
        let is_image =
            path.extension().is_some_and(|end| IMAGE_ENDINGS.iter().any(|known| end.eq_ignore_ascii_case(known)));
        // A log can begin with this mark, and is no script.
        let would_run = lines > 1 && text.trim_start().starts_with('!') && self.buffer.before_caret().trim().is_empty();
        let takes_paths = self.text().starts_with(['!', '/']) || self.is_at_mention();
        if is_image && !takes_paths && path.is_absolute() && path.is_file() {
            self.add_image(path);
        } else if lines > MOST_OPEN_LINES || text.len() > MOST_OPEN_BYTES || would_run {
            let size = if lines > 1 { counted(lines, "line") } else { counted(text.chars().count(), "character") };
            self.fold(&format!("pasted {size}"), text, false);
        } else {
            self.buffer.insert(&text);
        }
        (self.search, self.completion) = (None, None);
    }

    /// With no history, completion or sending.
    pub fn edit(&mut self, key: Key) {
        self.buffer.take(key);
    }

    /// For Up to bring back.
    pub fn remember(&mut self, text: &str) {
        self.history.add(&String::from(text).into());
    }

    pub fn take(&mut self, key: Key) -> Taken {
        if self.search.is_some() && self.take_in_search(key) {
            return Taken::Yes;
        } else if let Some(taken) = self.take_in_completion(key) {
            return taken;
        }
        let key = match key {
            Key::Char('k') if self.vim.as_ref().is_some_and(Vim::is_at_rest) => Key::Up,
            Key::Char('j') if self.vim.as_ref().is_some_and(Vim::is_at_rest) => Key::Down,
            key => key,
        };
        let before = self.buffer.before_caret();
        let fold = self.folds.iter().find(|fold| before.ends_with(&fold.label)).cloned();
        let label = fold.as_ref().map(|fold| before.len() - fold.label.len()..before.len());
        let continues = before.ends_with('\\') && before.len() == self.text().len();
        match (key, fold.zip(label)) {
            _ if self.vim.as_mut().is_some_and(|vim| vim.take(key, &mut self.buffer)) => {}
            (Key::Backspace | Key::WordBackspace | Key::Ctrl('w'), Some((_, label))) => self.buffer.kill(label),
            (Key::Tab, Some((fold, label))) => self.buffer.replace(label, &fold.content),
            (Key::Enter, _) if continues => self.buffer.replace(self.buffer.caret - 1..self.buffer.caret, "\n"),
            (Key::Enter, _) => return Taken::Sends,
            (Key::Ctrl('r'), _) => self.search = Some((String::new(), true)),
            _ if self.buffer.take(key) => {}
            (Key::Up | Key::Ctrl('p'), _) => return self.recall(true, ""),
            (Key::Down | Key::Ctrl('n'), _) => return self.recall(false, ""),
            (Key::Tab, _) if Completion::of(self.buffer.before_caret(), self.files.as_ref()).is_some() => {}
            _ => return Taken::No,
        }
        if self.search.is_none() && !matches!(key, Key::Up | Key::Down) {
            // What is changed is a draft of its own.
            let text = self.buffer.text();
            self.recalled.take_if(|(at, _)| self.history.entries().get(*at).is_none_or(|entry| entry.text != text));
            self.complete();
        }
        Taken::Yes
    }

    fn complete(&mut self) {
        let is_typing = self.vim.as_ref().is_none_or(|vim| !vim.is_normal) && self.recalled.is_none();
        let ends_word = !self.text()[self.buffer.caret..].starts_with(|next: char| !next.is_whitespace());
        self.completion =
            (is_typing && ends_word).then(|| Completion::of(self.buffer.before_caret(), self.files.as_ref())).flatten();
    }

    fn take_in_completion(&mut self, key: Key) -> Option<Taken> {
        let completion = self.completion.as_mut()?;
        match key {
            Key::Escape => self.completion = None,
            Key::Tab | Key::Enter => {
                let (word, (text, is_whole)) = (completion.word.clone(), completion.chosen());
                let is_typed_out = self.buffer.text()[word.clone()] == *text.trim_end();
                self.buffer.replace(word, &text);
                self.complete();
                if key == Key::Enter && (is_whole || (is_typed_out && text.starts_with('@'))) {
                    return Some(Taken::Sends);
                }
            }
            _ => completion.selected = list::moved(completion.selected, completion.choices.len(), key)?,
        }
        Some(Taken::Yes)
    }

    /// False if the key ends the search, and is then to be taken as usual.
    fn take_in_search(&mut self, key: Key) -> bool {
        let Some((mut query, _)) = self.search.take() else { return false };
        match key {
            Key::Char(letter) => query.push(letter),
            Key::Backspace => drop(query.pop()),
            Key::Ctrl('r' | 's') | Key::Up | Key::Down => {}
            Key::Escape | Key::Ctrl('g' | 'c') => {
                self.recalled.take().into_iter().for_each(|(_, draft)| self.set(draft));
                return true;
            }
            _ => return matches!(key, Key::Enter | Key::Tab),
        }
        if let (Key::Char(_) | Key::Backspace, Some((at, _))) = (key, &mut self.recalled) {
            *at = self.history.entries().len();
        }
        let is_found = matches!(self.recall(!matches!(key, Key::Ctrl('s') | Key::Down), &query), Taken::Yes);
        self.search = Some((query, is_found));
        true
    }

    fn recall(&mut self, is_older: bool, query: &str) -> Taken {
        let (entries, query) = (self.history.entries(), query.to_lowercase());
        let at = self.recalled.as_ref().map_or(entries.len(), |(at, _)| *at);
        let fits = |at: &usize| entries[*at].text.to_lowercase().contains(&query);
        let found = if is_older { (0..at).rfind(fits) } else { (at + 1..entries.len()).find(fits) };
        match found.map(|at| (at, entries[at].clone())) {
            Some((at, entry)) => {
                self.recalled = Some((at, self.recalled.take().map_or_else(|| self.draft(), |(_, aside)| aside)));
                self.set(entry);
            }
            None if is_older || !query.is_empty() => return Taken::No,
            None => self.recalled.take().into_iter().for_each(|(_, aside)| self.set(aside)),
        }
        Taken::Yes
    }

    /// Whether Esc has something to do here other than leave vim's insert mode.
    pub fn has_popup(&self) -> bool {
        self.completion.is_some() || self.search.is_some()
    }

    pub fn vim_mode(&self) -> Option<Piece> {
        self.vim.as_ref().map(|vim| if vim.is_normal { piece("NORMAL", WARNING) } else { piece("INSERT", QUIET) })
    }

    pub fn frame(&mut self, width: usize, most_rows: usize) -> Frame {
        let sign = piece("❯ ", if self.text().starts_with('!') { WARNING } else { ACCENT }.bold());
        let mut frame = self.buffer.frame(sign, width, most_rows);
        frame.rows.iter_mut().for_each(|row| row.style = Style::new().bg(BAND));
        frame
    }

    /// What takes the place of the status line.
    pub fn popup(&self, width: usize, most_rows: usize) -> Option<Vec<Row>> {
        if let Some((query, is_found)) = &self.search {
            let state = if *is_found { "  ctrl+r older · enter takes it" } else { "  no match" };
            return Some(vec![vec![piece("  search: ", QUIET), piece(query, ACCENT), piece(state, QUIET)].into()]);
        }
        let Completion { choices, selected, .. } = self.completion.as_ref()?;
        Some(list::rows(choices, Some(*selected), width, LISTED.min(most_rows)))
    }
}
