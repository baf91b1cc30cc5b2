//! JSON as small models write it: single quotes, bare keys, Python's constants, raw line ends and unknown escapes in
//! strings, trailing commas, and brackets left open at the end.

use std::fmt::Write;

use serde_json::{Map, Value};

/// The value at the start of `text`, and what follows it. A call's closing tag or a code fence ends it like the end of the text.
pub fn prefix(text: &str) -> Option<(Value, &str)> {
    let (mut rest, mut strict, mut open) = (text, String::new(), Vec::new());
    loop {
        rest = rest.trim_start();
        let is_end = rest.starts_with("</tool_call>") || rest.starts_with("</function") || rest.trim_end() == "```";
        let Some(next) = rest.chars().next().filter(|_| !is_end) else {
            // After a comma or within a number, more was meant to come.
            strict.ends_with(['"', '}', ']']).then_some(())?;
            strict.extend(open.iter().rev());
            break;
        };
        let mut after = &rest[next.len_utf8()..];
        match next {
            '"' | '\'' => after = string(after, next, &mut strict)?,
            '{' | '[' => {
                open.push(if next == '{' { '}' } else { ']' });
                strict.push(next);
            }
            '}' | ']' => {
                strict.truncate(strict.trim_end_matches(',').len());
                strict.push(open.pop().filter(|closer| *closer == next)?);
            }
            ',' | ':' => strict.push(next),
            _ => {
                let word;
                (word, after) = rest
                    .split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_-+.".contains(c)).unwrap_or(rest.len()));
                match word {
                    "" => return None,
                    key if after.trim_start().starts_with(':') => strict += &Value::from(key).to_string(),
                    "None" => strict += "null",
                    // The blank keeps two numbers from joining.
                    constant => strict.extend([&constant.to_lowercase(), " "]),
                }
            }
        }
        rest = after;
        if open.is_empty() {
            break;
        }
    }
    Some((serde_json::from_str(&strict).ok()?, rest))
}

/// Copies a string whose opening quote has been read, and returns what follows it.
fn string<'a>(text: &'a str, quote: char, strict: &mut String) -> Option<&'a str> {
    let (mut letters, mut has_unknown_escape, mut has_control_escape) = (text.chars(), false, false);
    strict.push('"');
    loop {
        match letters.next()? {
            letter if letter == quote => break,
            '\\' => match letters.clone().next()? {
                '\'' => strict.extend(letters.next()),
                known @ ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u') => {
                    has_control_escape |= known.is_alphabetic() || known == '\\';
                    strict.extend(['\\', letters.next()?]);
                }
                _ => {
                    has_unknown_escape = true;
                    *strict += "\\\\";
                }
            },
            letter if letter == '"' || letter < ' ' => write!(strict, "\\u{:04x}", u32::from(letter)).ok()?,
            letter => strict.push(letter),
        }
    }
    strict.push('"');
    // In `\bword\d`, nobody can tell which backslashes were meant as such.
    (!(has_unknown_escape && has_control_escape)).then_some(letters.as_str())
}

/// A value that is all of `text`, but for a code fence and spare closing brackets.
pub fn whole(text: &str) -> Option<Value> {
    let text = text.trim();
    let (value, rest) =
        prefix(text.strip_prefix("```").map_or(text, |fenced| fenced.trim_start_matches(char::is_alphabetic)))?;
    rest.chars().all(|spare| spare.is_whitespace() || "}]`".contains(spare)).then_some(value)
}

/// Also one that was encoded twice.
pub fn object(text: &str) -> Option<Map<String, Value>> {
    match whole(text)? {
        Value::Object(fields) => Some(fields),
        Value::String(inner) => object(&inner),
        _ => None,
    }
}
