//! Terminal output as the text that a terminal would be left showing.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

const ESCAPE: char = '\x1b';

/// Text with no escape sequence or control character left in it but newlines and tabs, safe to show on a terminal.
/// Nothing is hidden: unlike in a command's output, a carriage return or a backspace takes no text back.
pub fn plain_text(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(is_unsafe) {
        text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// One line without its escapes, and without what a progress bar drew before its last state.
pub fn clean_line(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if !bytes.iter().any(|byte| byte.is_ascii_control() && *byte != b'\t') {
        return text;
    }
    let mut shown = String::new();
    let mut at_line_start = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' => at_line_start = true,
            ESCAPE => at_line_start |= skip_sequence(&mut characters),
            '\x08' => drop(shown.pop()),
            _ if character.is_ascii_control() && !matches!(character, '\t' | '\0') => {}
            _ => {
                if std::mem::take(&mut at_line_start) {
                    shown.clear();
                }
                // NUL separates names, as in `git ls-files -z`.
                shown.push(if character == '\0' { '␀' } else { character });
            }
        }
    }
    shown.into()
}

/// Skips what follows an escape. True if it moves the cursor to the start of the line.
fn skip_sequence(characters: &mut Peekable<Chars<'_>>) -> bool {
    match characters.next_if(|next| (' '..='~').contains(next)) {
        Some('[') => {
            let parameters: String = std::iter::from_fn(|| characters.next_if(|c| (' '..='?').contains(c))).collect();
            characters.next() == Some('G') && matches!(&*parameters, "" | "0" | "1")
        }
        // A title or a link. It ends with a bell, or with an escape that is then skipped as its own sequence.
        Some(']' | 'P' | '^' | '_') => {
            while characters.next_if(|next| !matches!(*next, '\x07' | ESCAPE)).is_some() {}
            false
        }
        Some(' '..='/') => {
            characters.next();
            false
        }
        _ => false,
    }
}
