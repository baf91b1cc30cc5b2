//! What a command answers, and the ways of writing that several share.

use lathe_protocol::Exit;
use serde_json::{Value, json};

/// The same answer for a person and for a program.
pub struct Report {
    pub text: String,
    pub json: Value,
    pub exit: Exit,
}

impl Report {
    pub fn new(text: String, json: Value) -> Self {
        Self { text, json, exit: Exit::Ok }
    }

    /// One sentence, with these fields beside it for a program.
    pub fn saying(message: impl Into<String>, mut fields: Value) -> Self {
        let message = message.into();
        fields["message"] = json!(message);
        Self::new(message + "\n", fields)
    }

    /// All has been said, through [`crate::User::write`].
    pub fn written() -> Self {
        Self::new(String::new(), Value::Null)
    }

    pub fn failing_if(self, has_failed: bool) -> Self {
        Self { exit: if has_failed { Exit::Error } else { self.exit }, ..self }
    }
}

/// Each row on a line, with its cells lined up on the left.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    table(rows, N)
}

/// The same, with all cells but the first lined up on the right.
pub fn figures<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    table(rows, 1)
}

fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, on_the_left: usize) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let cell = |(at, (cell, width)): (usize, (&String, usize))| {
        if at < on_the_left { format!("{cell:width$}  ") } else { format!("{cell:>width$}  ") }
    };
    let line = |row: &[String; N]| String::from_iter(row.iter().zip(widths).enumerate().map(cell));
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}

pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}

/// For text that must keep to its line in a list.
pub fn one_line(text: &str) -> String {
    text.trim().replace('\n', "\\n")
}
