//! What VSTest's console logger prints at normal verbosity, whichever framework the tests are in.

use super::{FailedTest, Reader, Results};

#[derive(Default)]
pub struct Dotnet {
    open: Option<usize>,
    is_listing: bool,
}

impl Reader for Dotnet {
    fn read(&mut self, line: &str, results: &mut Results) {
        match line.strip_prefix("  ").and_then(|line| line.split_once(' ')) {
            Some(("Passed", _)) => (results.passed, self.open) = (results.passed + 1, None),
            Some(("Skipped", _)) => (results.skipped, self.open) = (results.skipped + 1, None),
            Some(("Failed", name)) if !name.starts_with("to ") => {
                let timed = name.strip_suffix("s]").or(name.strip_suffix("m]")).and_then(|name| name.rsplit_once(" ["));
                results.failed += 1;
                self.open = results.keep(FailedTest::named(timed.map_or(name, |(name, _)| name)));
            }
            _ if line.starts_with("Test Run ") => self.open = None,
            _ if ["Error Message:", "Stack Trace:"].contains(&line.trim()) || line.trim().starts_with("at System.") => {
            }
            _ => results.say(self.open, line),
        }
    }

    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        self.is_listing |= line.starts_with("The following Tests are available");
        line.strip_prefix("    ").filter(|_| self.is_listing)
    }
}
