//! What is shown of a hit.

use std::ops::RangeInclusive;

use lathe_syntax::shortened;

use crate::Hit;

const LONGEST_LINE: usize = 200;

impl Hit {
    /// At most `most` lines: its symbol whole if that fits, and otherwise those around its line.
    pub fn span(&self, most: u32) -> RangeInclusive<u32> {
        let (line, last) = (self.passage.line, self.text.lines().count().max(1) as u32);
        let (start, end) =
            self.passage.symbol.as_ref().map_or((1, last), |symbol| (symbol.line, symbol.end_line.min(last)));
        let first = if end.saturating_sub(start) < most { start } else { line.saturating_sub(most / 3).max(start) };
        first..=(first + most - 1).min(end).max(first)
    }

    /// With their numbers. Very long ones are cut.
    pub fn lines(&self, span: RangeInclusive<u32>) -> impl Iterator<Item = (u32, &str)> {
        let numbered = (1..).zip(self.text.lines()).skip(*span.start() as usize - 1).take(span.count());
        numbered.map(|(number, line)| (number, shortened(line, LONGEST_LINE).trim_end()))
    }

    /// Its place, what it is, and up to `most` lines of it.
    pub fn brief(&self, most: u32) -> String {
        let symbol = self.passage.symbol.as_ref();
        let within = symbol
            .map(|symbol| format!("  {} {}, lines {}-{}", symbol.kind, symbol.name, symbol.line, symbol.end_line));
        let is_of_whole = !self.entry.outline.purpose.is_empty()
            || self.entry.summary.as_ref().is_some_and(|summary| !summary.is_stale);
        let purpose = if is_of_whole { self.entry.purpose() } else { symbol.map_or("", |symbol| &symbol.doc) };
        let purpose = (!purpose.is_empty()).then(|| format!("  {purpose}\n"));
        let stale = self.entry.summary.iter().filter(|summary| summary.is_stale);
        let purpose = String::from_iter(
            purpose.into_iter().chain(stale.map(|summary| format!("  [stale summary] {}\n", summary.text))),
        );
        let lines = (most > 0)
            .then(|| self.lines(self.span(most)))
            .into_iter()
            .flatten()
            .map(|(number, line)| format!("{number}\t{line}\n"));
        format!(
            "{}:{}{}{}\n{}{}",
            self.entry.path,
            self.passage.line,
            within.unwrap_or_default(),
            if self.has_a_word() { "" } else { "  (has none of the words)" },
            purpose,
            String::from_iter(lines)
        )
    }
}
