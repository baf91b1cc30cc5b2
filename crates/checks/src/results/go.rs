//! The events of `go test -json`.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use super::{FailedTest, Reader, Results};

#[derive(Default)]
pub struct Go {
    /// What has been said so far, by package and test. A package's own has no test's name.
    open: BTreeMap<(String, String), FailedTest>,
    /// Those with parts, and whether one of these has failed.
    parents: HashSet<(String, String, bool)>,
    /// By package.
    passed: HashMap<String, usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

impl Reader for Go {
    fn read(&mut self, line: &str, results: &mut Results) {
        let Ok(Event { action, package, test, output, import_path, failed_build }) = serde_json::from_str(line) else {
            // Before Go 1.24, a compiler's errors are plain text.
            return self.open.entry(Default::default()).or_default().say(line);
        };
        let is_frame = ["=== ", "--- ", "FAIL\n", "FAIL\t"].iter().any(|start| output.trim_start().starts_with(start));
        results.is_cut_short |= output.starts_with("panic: ");
        match &*action {
            // A test passes even if the filter has left none of its parts to run.
            "output" if test.is_empty() && output.starts_with("testing: warning: no tests to run") => {
                results.passed -= self.passed.remove(&package).unwrap_or(0);
            }
            "build-output" => self.open.entry((import_path, String::new())).or_default().say(&output),
            "output" if !is_frame => self.open.entry((package, test)).or_default().say(&output),
            "pass" | "skip" | "fail" => {
                let key = (package.clone(), test.clone());
                let said = self.open.remove(&if failed_build.is_empty() { key } else { (failed_build, String::new()) });
                let [has_parts, has_failed_part] =
                    [false, true].map(|failed| self.parents.remove(&(package.clone(), test.clone(), failed)));
                if !test.is_empty() {
                    let parent = test.rsplit_once('/').map_or("", |(parent, _)| parent);
                    self.parents.insert((package.clone(), parent.into(), action == "fail"));
                }
                // A panic or a timeout ends the package, and leaves its words with a test that has not ended.
                let is_unfinished = |(own, _): &(String, String), _: &mut _| test.is_empty() && *own == package;
                let mut failures =
                    Vec::from_iter(self.open.extract_if(.., is_unfinished).map(|((_, test), said)| (test, said)));
                match &*action {
                    "fail" if failures.is_empty() && (!has_failed_part || (said.is_some() && !test.is_empty())) => {
                        failures
                            .push((test, said.or_else(|| self.open.remove(&Default::default())).unwrap_or_default()));
                    }
                    "fail" => {}
                    _ if test.is_empty() || has_parts => return,
                    "pass" => {
                        *self.passed.entry(package).or_default() += 1;
                        return results.passed += 1;
                    }
                    _ => return results.skipped += 1,
                }
                for (test, said) in failures {
                    results.failed += 1;
                    results.keep(FailedTest {
                        name: if test.is_empty() { package.clone() } else { format!("{package}: {test}") },
                        ..said
                    });
                }
            }
            _ => {}
        }
    }

    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        Some(line).filter(|line| {
            ["Test", "Example", "Fuzz"].iter().any(|start| line.starts_with(start)) && !line.contains(' ')
        })
    }
}
