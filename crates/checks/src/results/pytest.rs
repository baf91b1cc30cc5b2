//! pytest's report: errors and failures under their titles, then their full names in the same order.

use super::{FailedTest, Reader, Results};

#[derive(Default)]
pub struct Pytest {
    section: String,
    open: Option<usize>,
    named: usize,
}

/// The words of a line such as `=== FAILURES ===`.
fn title(line: &str, rule: char) -> Option<&str> {
    let inner = line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule);
    inner.strip_prefix(' ')?.strip_suffix(' ').filter(|title| title.contains(char::is_alphanumeric))
}

impl Reader for Pytest {
    fn read(&mut self, line: &str, results: &mut Results) {
        results.is_cut_short |= title(line, '!').is_some();
        if let Some(section) = title(line, '=') {
            (self.section, self.open) = (section.into(), None);
            // A test's own output may hold such a line, but the real one is the last.
            if section.contains(" in ") && section.starts_with(|first: char| first.is_ascii_digit()) {
                (results.passed, results.failed, results.skipped) = (0, 0, 0);
                results.count(section);
            }
        } else if matches!(&*self.section, "ERRORS" | "FAILURES") {
            match title(line, '_') {
                Some(name) => self.open = results.keep(FailedTest::named(name)),
                None if line.trim().chars().all(|letter| "^~".contains(letter)) => {}
                None => results.say(self.open, title(line, '-').unwrap_or(line)),
            }
        } else if let Some(rest) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR "))
            && self.section == "short test summary info"
            && let Some(failure) = results.failures.get_mut(self.named)
        {
            let mut names = rest.match_indices(" - ").map(|(end, _)| &rest[..end]);
            failure.name =
                FailedTest::named(names.find(|name| name.ends_with(']') || !name.contains('[')).unwrap_or(rest)).name;
            self.named += 1;
        }
    }

    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        // Warnings follow the list, and name tests too.
        self.section.extend(title(line, '='));
        Some(line).filter(|line| line.contains("::") && self.section.is_empty())
    }
}
