//! Bytes from the terminal, as keys, pastes and its answers to lathe's questions.

use std::io;
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use termina::escape::csi::Csi;
use termina::escape::osc::{ColorOrQuery, Osc};
use termina::event::{KeyCode, KeyEventKind, Modifiers};
use termina::{Event, Parser};

/// The background's colour, whether it has kitty's keys, its name, and last what every terminal answers.
pub const QUESTIONS: &str = "\x1b]11;?\x1b\\\x1b[?u\x1b[>0q\x1b[c";
const NAME_OPENS: &[u8] = b"\x1bP>|";
const PASTE: [&[u8]; 2] = [b"\x1b[200~", b"\x1b[201~"];
/// No person types again this soon after Enter or Esc. A paste does, and so does the rest of a sequence.
const BURST_GAP: Duration = Duration::from_millis(8);
const PASTE_GAP: Duration = Duration::from_millis(40);
/// After this, the start of a sequence was a key such as Alt+].
const SEQUENCE_GAP: Duration = Duration::from_millis(300);
pub const MOST_PASTED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Enter,
    /// Shift+Enter, Alt+Enter or Ctrl+J.
    NewLine,
    Escape,
    Tab,
    BackTab,
    Backspace,
    WordBackspace,
    Delete,
    Left,
    Right,
    WordLeft,
    WordRight,
    Up,
    Down,
    Home,
    End,
    PageUp,
    PageDown,
}

#[derive(Debug, PartialEq)]
pub enum Input {
    Key(Key),
    Paste(String),
    /// In plain mode, where the terminal does the editing.
    Line(String),
    IsLight(bool),
    HasKittyKeys,
    /// It rewraps its lines when it is resized.
    Reflows,
    HasAnswered,
    Closed,
}

#[derive(Default)]
pub struct Keyboard {
    parser: Parser,
    is_in_paste: bool,
    last_read: Option<Instant>,
    /// In plain mode, a line that has not ended.
    line: Vec<u8>,
}

pub fn is_readable(within: Duration) -> bool {
    let (stdin, wait) = (io::stdin(), Timespec::try_from(within).unwrap_or_default());
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&wait)))
        .is_ok_and(|ready| ready > 0)
}

/// False at the end of the input.
fn read_more(bytes: &mut Vec<u8>) -> bool {
    let mut buffer = [0; 8192];
    match rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut buffer)) {
        Ok(count) => {
            bytes.extend_from_slice(&buffer[..count]);
            count > 0
        }
        Err(error) => error == rustix::io::Errno::AGAIN,
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Several lines at once, with no key among them that a paste could not hold.
fn looks_pasted(bytes: &[u8]) -> bool {
    let is_text = |byte: &u8| !byte.is_ascii_control() || is_line_end(byte) || *byte == b'\t';
    let lines = bytes.split(is_line_end).filter(|line| !line.is_empty());
    bytes.iter().all(is_text) && bytes.contains(&b'\r') && lines.count() > 1
}

impl Keyboard {
    /// To be called when there is something to read.
    pub fn read(&mut self) -> Vec<Input> {
        let mut bytes = Vec::new();
        if !read_more(&mut bytes) {
            return vec![Input::Closed];
        }
        if !self.is_in_paste && self.last_read.is_some_and(|last| last.elapsed() > SEQUENCE_GAP) {
            self.parser = Parser::default();
        }
        let mut is_pasted = false;
        while bytes.len() < MOST_PASTED_BYTES {
            is_pasted = is_pasted || (!self.is_in_paste && bytes.len() < 1 << 16 && looks_pasted(&bytes));
            let wait = match bytes.last() {
                _ if is_pasted => PASTE_GAP,
                Some(b'\r' | b'\x1b') => BURST_GAP,
                _ => Duration::ZERO,
            };
            if !is_readable(wait) || !read_more(&mut bytes) {
                break;
            }
        }
        self.last_read = Some(Instant::now());
        self.decode(&bytes)
    }

    /// What was typed before lathe took the terminal, whose Enter the kernel has turned into a line feed.
    pub fn read_early(&mut self) -> Vec<Input> {
        let mut bytes = Vec::new();
        while is_readable(Duration::ZERO) && read_more(&mut bytes) {}
        bytes.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
        self.decode(&bytes)
    }

    pub fn read_lines(&mut self) -> Vec<Input> {
        if !read_more(&mut self.line) {
            return vec![Input::Closed];
        }
        while self.line.len() < MOST_PASTED_BYTES && is_readable(BURST_GAP) && read_more(&mut self.line) {}
        let line = self.line.pop_if(|last| *last == b'\n').map(|_| std::mem::take(&mut self.line));
        Vec::from_iter(line.map(|line| Input::Line(String::from_utf8_lossy(&line).into())))
    }

    fn decode(&mut self, bytes: &[u8]) -> Vec<Input> {
        if !self.is_in_paste && looks_pasted(bytes) {
            return vec![Input::Paste(String::from_utf8_lossy(bytes).into())];
        }
        let [opened, closed] = PASTE.map(|mark| memmem::rfind(bytes, mark));
        self.is_in_paste = if opened.or(closed).is_some() { opened > closed } else { self.is_in_paste };
        // The parser takes two escapes for one, and lacks xterm's older spelling of Shift+Enter.
        match bytes {
            b"\x1b\x1b" => bytes.chunks(1).for_each(|escape| self.parser.parse(escape, false)),
            b"\x1b[27;2;13~" => self.parser.parse(b"\x1b\r", false),
            _ => self.parser.parse(bytes, self.is_in_paste),
        }
        let mut inputs = Vec::from_iter(std::iter::from_fn(|| self.parser.pop()).filter_map(input));
        self.is_in_paste &= opened.is_some() || !inputs.iter().any(|input| matches!(input, Input::Paste(_)));
        let name = memmem::find(bytes, NAME_OPENS).map(|at| &bytes[at + NAME_OPENS.len()..]);
        inputs.extend(name.filter(|name| !name.starts_with(b"XTerm")).map(|_| Input::Reflows));
        inputs
    }
}

fn input(event: Event) -> Option<Input> {
    Some(match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(named(key.code, key.modifiers)?),
        Event::Paste(text) => Input::Paste(text),
        Event::Csi(Csi::Keyboard(_)) => Input::HasKittyKeys,
        Event::Csi(Csi::Device(_)) => Input::HasAnswered,
        Event::Osc(Osc::ChangeDynamicColors(_, colours)) => {
            let ColorOrQuery::Color(colour) = colours.first()? else { return None };
            let brightness = 3 * u32::from(colour.red) + 6 * u32::from(colour.green) + u32::from(colour.blue);
            Input::IsLight(brightness > 1280)
        }
        _ => return None,
    })
}

fn named(code: KeyCode, modifiers: Modifiers) -> Option<Key> {
    let [ctrl, alt, shift] = [Modifiers::CONTROL, Modifiers::ALT, Modifiers::SHIFT].map(|one| modifiers.contains(one));
    Some(match code {
        KeyCode::Char('j') if ctrl => Key::NewLine,
        KeyCode::Char('m') if ctrl => Key::Enter,
        KeyCode::Char('h') if ctrl => Key::Backspace,
        KeyCode::Char('[') if ctrl => Key::Escape,
        KeyCode::Char('7' | '/' | '-') if ctrl => Key::Ctrl('_'),
        KeyCode::Char(letter) if ctrl => Key::Ctrl(letter),
        KeyCode::Char(letter) if alt => Key::Alt(letter),
        KeyCode::Char(letter) => Key::Char(letter),
        KeyCode::Enter if shift || alt || ctrl => Key::NewLine,
        KeyCode::Enter => Key::Enter,
        KeyCode::Escape => Key::Escape,
        KeyCode::Tab if !shift => Key::Tab,
        KeyCode::Tab | KeyCode::BackTab => Key::BackTab,
        KeyCode::Backspace if alt || ctrl => Key::WordBackspace,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete => Key::Delete,
        KeyCode::Left if alt || ctrl => Key::WordLeft,
        KeyCode::Right if alt || ctrl => Key::WordRight,
        KeyCode::Left => Key::Left,
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        KeyCode::PageUp => Key::PageUp,
        KeyCode::PageDown => Key::PageDown,
        _ => return None,
    })
}
