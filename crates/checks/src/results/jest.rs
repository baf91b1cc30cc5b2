//! Jest's JSON report, which Vitest writes too.

use serde::Deserialize;

use super::{FailedTest, Reader, Results};

#[derive(Default)]
pub struct Jest {
    /// An error outside any test, which Vitest leaves out of its report.
    stray: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

fn is_others_frame(line: &str) -> bool {
    line.trim_start().starts_with(['a', '❯'])
        && ["node_modules/", "node:", "<anonymous>)"].iter().any(|mark| line.contains(mark))
}

fn fail(results: &mut Results, name: &str, said: &str) {
    results.failed += 1;
    let kept = results.keep(FailedTest::named(name));
    // The colours are escaped in the report, and so have passed the cleaning of the output.
    let lines = said.lines().map(|line| lathe_shell::clean_line(line.as_bytes()));
    lines.filter(|line| !is_others_frame(line)).for_each(|line| results.say(kept, &line));
}

impl Reader for Jest {
    fn read(&mut self, line: &str, results: &mut Results) {
        if line.starts_with('⎯') {
            let title = Some(line.trim_matches(['⎯', ' ']))
                .filter(|title| title.starts_with("Un") && *title != "Unhandled Errors");
            results.failed += usize::from(title.is_some());
            self.stray = title.and_then(|title| results.keep(FailedTest::named(title)));
        } else if !is_others_frame(line) {
            results.say(self.stray, line);
        }
        let report = line
            .find("{\"num")
            .and_then(|start| Report::deserialize(&mut serde_json::Deserializer::from_str(&line[start..])).ok());
        for File { name, status, message, assertion_results } in
            report.into_iter().flat_map(|report| report.test_results)
        {
            let failed_before = results.failed;
            for Test { full_name, status, failure_messages } in assertion_results {
                match &*status {
                    "passed" => results.passed += 1,
                    "failed" => fail(
                        results,
                        &format!("{name}: {}", full_name.trim()),
                        &failure_messages.unwrap_or_default().join("\n"),
                    ),
                    _ => results.skipped += 1,
                }
            }
            if status == "failed" && results.failed == failed_before {
                fail(results, &name, &message.unwrap_or_default());
            }
        }
    }

    /// Jest lists only files.
    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        Some(line).filter(|line| line.starts_with('/') || line.contains(" > "))
    }
}
