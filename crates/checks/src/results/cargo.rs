//! The output of `cargo test`, whose JSON form is not stable.

use super::{FailedTest, Reader, Results};

#[derive(Default)]
pub struct Cargo {
    /// The failure whose output this is.
    open: Option<usize>,
    /// Where the failures of the present binary begin.
    first: usize,
}

impl Reader for Cargo {
    fn read(&mut self, line: &str, results: &mut Results) {
        let between = |start, end| line.strip_prefix(start)?.strip_suffix(end);
        let is_frame = || {
            let is_numbered =
                line.trim_start().split_once(": ").is_some_and(|(number, _)| number.parse::<u16>().is_ok());
            line.starts_with("  ") && (is_numbered || line.trim_start().starts_with("at "))
        };
        if let Some(name) = between("test ", " ... FAILED") {
            results.keep(FailedTest::named(name.trim_end_matches(" - should panic")));
        } else if let Some(name) = between("---- ", " stdout ----") {
            self.open = (self.first..results.failures.len()).find(|at| results.failures[*at].name == name);
        } else if let Some(summary) = line.strip_prefix("test result: ").filter(|_| self.open.is_none()) {
            results.count(summary);
            self.first = results.failures.len();
        } else if line.starts_with("  process didn't exit successfully") {
            (results.failed, results.is_cut_short) = (results.failed + 1, true);
            self.open = results.keep(FailedTest::named("(a whole program)"));
            results.say(self.open.take(), line.trim_start());
        } else if line == "failures:" {
            self.open = None;
        } else if !line.contains("with `RUST_BACKTRACE=") && !is_frame() {
            results.say(self.open, line);
        }
    }

    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        line.strip_suffix(": test")
    }
}
