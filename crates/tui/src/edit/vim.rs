//! Vim's normal mode: counts, motions, the operators `d`, `c` and `y`, text objects, undo and `.`.

use std::ops::Range;

use super::buffer::{Buffer, is_in_word};
use crate::terminal::input::Key;

const LARGEST_COUNT: usize = 999;
const SHORTHANDS: &[(char, &str)] =
    &[('x', "dl"), ('X', "dh"), ('D', "d$"), ('C', "c$"), ('s', "cl"), ('S', "cc"), ('Y', "yy")];
const PAIRS: &[(&str, char, char)] = &[("()b", '(', ')'), ("[]", '[', ']'), ("{}B", '{', '}'), ("<>", '<', '>')];

#[derive(Default)]
pub struct Vim {
    pub is_normal: bool,
    /// The keys of a command that is not whole yet.
    pending: String,
    /// The command of the last change, and the keys that were typed after it.
    last_change: (String, Vec<Key>),
    /// That typing still goes on.
    is_recording: bool,
    /// What was last cut or copied were whole lines.
    holds_lines: bool,
}

enum Reach {
    Before(usize),
    Through(usize),
    Lines(usize),
}

/// More keys are needed, or the command is none.
enum Unfinished {
    Waits,
    Void,
}

impl Vim {
    /// False if the key is left to the prompt.
    pub fn take(&mut self, key: Key, buffer: &mut Buffer) -> bool {
        match (self.is_normal, key) {
            (false, Key::Escape) => {
                self.is_normal = true;
                buffer.caret = buffer.previous(buffer.caret).max(buffer.line_at(buffer.caret).start);
                self.is_recording = false;
            }
            // A quick key after Esc arrives as one.
            (_, Key::Alt(letter)) => {
                self.take(Key::Escape, buffer);
                self.take(Key::Char(letter), buffer);
            }
            (false, _) => {
                self.last_change.1.extend(self.is_recording.then_some(key));
                return false;
            }
            (true, Key::Escape) => return !std::mem::take(&mut self.pending).is_empty(),
            (true, Key::Ctrl('r')) => buffer.undo(true),
            (true, Key::Backspace) => return self.take(Key::Char('h'), buffer),
            (true, Key::Char(letter)) => {
                self.pending.push(letter);
                let keys = std::mem::take(&mut self.pending);
                match self.command(&keys, buffer) {
                    Err(Unfinished::Waits) => self.pending = keys,
                    Ok(true) => (self.last_change, self.is_recording) = ((keys, Vec::new()), !self.is_normal),
                    Ok(false) | Err(Unfinished::Void) => {}
                }
            }
            (true, _) => return false,
        }
        let line = buffer.line_at(buffer.caret);
        if self.is_normal && buffer.caret == line.end {
            buffer.caret = buffer.previous(line.end).max(line.start);
        }
        true
    }

    /// Whether `j` and `k` are free to move as the arrows do.
    pub fn is_at_rest(&self) -> bool {
        self.is_normal && self.pending.is_empty()
    }

    /// True if it is a change.
    fn command(&mut self, keys: &str, buffer: &mut Buffer) -> Result<bool, Unfinished> {
        let (count, keys) = split_count(keys);
        let first = keys.chars().next().ok_or(Unfinished::Waits)?;
        let keys = SHORTHANDS.iter().find(|(short, _)| *short == first).map_or(keys, |(_, long)| long);
        let (first, caret, line) = (keys.chars().next().unwrap_or(first), buffer.caret, buffer.line_at(buffer.caret));
        let rest = &keys[first.len_utf8()..];
        let after = buffer.next(caret).min(line.end);
        match first {
            'd' | 'c' | 'y' => return self.operate(first, rest, count, buffer),
            'i' | 'a' | 'I' | 'A' | 'o' | 'O' => {
                buffer.caret = match first {
                    'i' => caret,
                    'a' => after,
                    'I' => first_word(buffer, caret),
                    'O' => line.start,
                    _ => line.end,
                };
                if first.eq_ignore_ascii_case(&'o') {
                    buffer.insert("\n");
                    buffer.caret -= usize::from(first == 'O');
                }
                self.is_normal = false;
            }
            'p' | 'P' if self.holds_lines => {
                let lines = buffer.killed.trim_matches('\n');
                let (at, text) =
                    if first == 'p' { (line.end, format!("\n{lines}")) } else { (line.start, format!("{lines}\n")) };
                buffer.replace(at..at, &text.repeat(count));
                buffer.caret = at + usize::from(first == 'p');
            }
            'p' | 'P' => {
                buffer.caret = if first == 'p' { after } else { caret };
                buffer.insert(&buffer.killed.repeat(count));
                buffer.caret = buffer.previous(buffer.caret);
            }
            'r' if rest.is_empty() => return Err(Unfinished::Waits),
            'r' => {
                buffer.replace(caret..after, rest);
                buffer.caret = caret;
            }
            '~' => {
                let old = &buffer.text()[caret..after];
                let new = if old.starts_with(char::is_uppercase) { old.to_lowercase() } else { old.to_uppercase() };
                buffer.replace(caret..after, &new);
            }
            'J' if line.end < buffer.text().len() => {
                buffer.replace(line.end..first_word(buffer, line.end + 1), " ");
                buffer.caret = line.end;
            }
            'u' => {
                (0..count).for_each(|_| buffer.undo(false));
                return Ok(false);
            }
            '.' => {
                let (command, typed) = self.last_change.clone();
                if matches!(self.command(&command, buffer), Ok(true)) && !self.is_normal {
                    typed.into_iter().for_each(|key| _ = buffer.take(key));
                    self.take(Key::Escape, buffer);
                }
                return Ok(false);
            }
            _ => {
                let (Reach::Before(to) | Reach::Through(to) | Reach::Lines(to)) = motion(keys, count, buffer)?;
                buffer.caret = to;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn operate(&mut self, operator: char, keys: &str, count: usize, buffer: &mut Buffer) -> Result<bool, Unfinished> {
        let ((more, keys), caret) = (split_count(keys), buffer.caret);
        let count = (count * more).min(LARGEST_COUNT);
        let is_on_word = buffer.text()[caret..].starts_with(|letter: char| !letter.is_whitespace());
        let (mut range, is_lines) = match keys {
            _ if keys.starts_with(['i', 'a']) => (object(keys, buffer)?, false),
            "w" | "W" if operator == 'c' && is_on_word && count == 1 => {
                (caret..run_end(buffer, caret, keys == "W"), false)
            }
            _ => match if keys == operator.to_string() {
                motion("j", count - 1, buffer)
            } else {
                motion(keys, count, buffer)
            }? {
                Reach::Before(to) if keys.eq_ignore_ascii_case("w") && count == 1 => {
                    (caret..to.min(buffer.line_at(caret).end), false)
                }
                Reach::Before(to) => (caret.min(to)..caret.max(to), false),
                Reach::Through(to) => (caret.min(to)..buffer.next(caret.max(to)), false),
                Reach::Lines(to) => (buffer.line_at(caret.min(to)).start..buffer.line_at(caret.max(to)).end, true),
            },
        };
        self.holds_lines = is_lines;
        if operator == 'y' {
            (buffer.killed, buffer.caret) =
                (buffer.text()[range.clone()].into(), if is_lines { caret } else { range.start });
            return Ok(false);
        } else if is_lines && operator == 'd' && range.end < buffer.text().len() {
            range.end += 1;
        } else if is_lines && operator == 'd' {
            range.start = range.start.saturating_sub(1);
        }
        buffer.caret = range.start;
        buffer.kill(range);
        if is_lines {
            buffer.caret = first_word(buffer, buffer.caret);
        }
        self.is_normal = operator != 'c';
        Ok(true)
    }
}

fn split_count(keys: &str) -> (usize, &str) {
    let rest = if keys.starts_with('0') { keys } else { keys.trim_start_matches(|key: char| key.is_ascii_digit()) };
    (keys[..keys.len() - rest.len()].parse().unwrap_or(1).min(LARGEST_COUNT), rest)
}

/// Blanks, words and punctuation. With `is_big`, the last two are one.
fn class(letter: char, is_big: bool) -> u8 {
    if letter.is_whitespace() { 0 } else { 1 + u8::from(!is_big && !is_in_word(letter)) }
}

fn class_at(buffer: &Buffer, at: usize, is_big: bool) -> u8 {
    buffer.text()[at..].chars().next().map_or(0, |letter| class(letter, is_big))
}

fn run_end(buffer: &Buffer, at: usize, is_big: bool) -> usize {
    buffer.on_while(at, |letter| class(letter, is_big) == class_at(buffer, at, is_big))
}

fn run_start(buffer: &Buffer, at: usize, is_big: bool) -> usize {
    buffer.back_while(at, |letter| class(letter, is_big) == class_at(buffer, at, is_big))
}

fn first_word(buffer: &Buffer, at: usize) -> usize {
    buffer.on_while(buffer.line_at(at).start, |letter| letter == ' ' || letter == '\t')
}

fn motion(keys: &str, count: usize, buffer: &Buffer) -> Result<Reach, Unfinished> {
    let (caret, line, text) = (buffer.caret, buffer.line_at(buffer.caret), buffer.text());
    let repeat = |step: &dyn Fn(usize) -> usize| (0..count).fold(caret, |at, _| step(at));
    let is_big = keys.starts_with(char::is_uppercase);
    Ok(match keys {
        "" | "g" | "f" | "F" | "t" | "T" => return Err(Unfinished::Waits),
        "h" => Reach::Before(repeat(&|at| buffer.previous(at).max(line.start))),
        "l" | " " => Reach::Before(repeat(&|at| buffer.next(at).min(line.end))),
        "0" => Reach::Before(line.start),
        "^" | "_" => Reach::Before(first_word(buffer, caret)),
        "$" => Reach::Before(line.end),
        "w" | "W" => Reach::Before(repeat(&|at| buffer.on_while(run_end(buffer, at, is_big), char::is_whitespace))),
        "b" | "B" => Reach::Before(repeat(&|at| {
            run_start(buffer, buffer.previous(buffer.back_while(at, char::is_whitespace)), is_big)
        })),
        "e" | "E" => Reach::Through(repeat(&|at| {
            buffer.previous(run_end(buffer, buffer.on_while(buffer.next(at), char::is_whitespace), is_big))
        })),
        "j" => Reach::Lines(repeat(&|at| (buffer.line_at(at).end + 1).min(text.len()))),
        "k" => Reach::Lines(repeat(&|at| buffer.line_at(buffer.line_at(at).start.saturating_sub(1)).start)),
        "gg" => Reach::Lines(0),
        "G" => Reach::Lines(first_word(buffer, text.len())),
        _ if keys.starts_with(['f', 't']) => {
            let from = buffer.next(caret).min(line.end);
            let (at, _) = text[from..line.end].match_indices(&keys[1..]).nth(count - 1).ok_or(Unfinished::Void)?;
            Reach::Through(if keys.starts_with('f') { from + at } else { buffer.previous(from + at) })
        }
        _ if keys.starts_with(['F', 'T']) => {
            let (at, _) = text[line.start..caret].rmatch_indices(&keys[1..]).nth(count - 1).ok_or(Unfinished::Void)?;
            Reach::Before(if keys.starts_with('F') { line.start + at } else { buffer.next(line.start + at) })
        }
        _ => return Err(Unfinished::Void),
    })
}

fn object(keys: &str, buffer: &Buffer) -> Result<Range<usize>, Unfinished> {
    let (caret, text, is_inner) = (buffer.caret, buffer.text(), keys.starts_with('i'));
    let kind = keys.chars().nth(1).ok_or(Unfinished::Waits)?;
    let marks = match kind {
        'w' | 'W' => {
            let (start, end) = (run_start(buffer, caret, kind == 'W'), run_end(buffer, caret, kind == 'W'));
            return Ok(start..if is_inner { end } else { buffer.on_while(end, |letter| letter == ' ') });
        }
        '"' | '\'' | '`' => {
            let line = buffer.line_at(caret);
            let quotes = Vec::from_iter(text[line.clone()].match_indices(kind).map(|(at, _)| line.start + at));
            quotes.chunks_exact(2).find(|pair| caret <= pair[1]).map(|pair| (pair[0], pair[1]))
        }
        _ => PAIRS.iter().find(|(names, ..)| names.contains(kind)).and_then(|(_, opener, closer)| {
            let mut open = Vec::new();
            text.char_indices().find_map(|(at, letter)| {
                open.extend((letter == *opener).then_some(at));
                open.pop_if(|_| letter == *closer)
                    .filter(|start| (*start..=at).contains(&caret))
                    .map(|start| (start, at))
            })
        }),
    };
    marks.map(|(start, end)| if is_inner { start + 1..end } else { start..end + 1 }).ok_or(Unfinished::Void)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// From normal mode at the start. `⎋` is Esc.
    fn edited(text: &str, keys: &str) -> Buffer {
        let (mut vim, mut buffer) = (Vim { is_normal: true, ..Vim::default() }, Buffer::default());
        buffer.set(text);
        buffer.caret = 0;
        for key in keys.chars().map(|key| if key == '⎋' { Key::Escape } else { Key::Char(key) }) {
            let _ = vim.take(key, &mut buffer) || buffer.take(key);
        }
        buffer
    }

    #[test]
    fn commands_do_what_they_do_in_vim() {
        for (text, keys, expected) in [
            ("one two three", "wdw", "one three"),
            ("one two three", "cwuno⎋w.", "uno uno three"),
            ("one two three", "d2w", "three"),
            ("one two three", "$bDx", "one two"),
            ("a\nb\nc", "ddp", "b\na\nc"),
            ("a\nb\nc", "Gdk", "a"),
            ("a\nb", "yyGp", "a\nb\na"),
            ("a\nb", "Jox⎋", "a b\nx"),
            ("f(a, (b), c) d", "fadi(", "f() d"),
            ("say \"hi there\" now", "ci\"yo⎋", "say \"yo\" now"),
            ("a.b-c", "dt-", "-c"),
            ("e\u{301}日本", "xr語", "語本"),
            ("a,b", "ct,1.5⎋$.", "1.5,b"),
            ("abc", "xxu~", "Bc"),
        ] {
            assert_eq!(edited(text, keys).text(), expected, "{keys}");
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_keys_put_the_caret_outside_the_text(text in "([a(\" )\n]|日|e\u{301}){0,12}", keys in r#"[dcyiaoOpPrJu.xXwbe$0^hljkgGfFtT("2~日⎋⎋]{0,14}"#) {
            let buffer = edited(&text, &keys);
            prop_assert!(buffer.text().is_char_boundary(buffer.caret));
        }
    }
}
