use std::fmt::Write;
use std::sync::Arc;

use lathe_agent::{Action, Outcome, Tool, parse_arguments};
use lathe_checks::{Plan, Results, ResultsReader, Runner, Target, Wanted, runners_for};
use lathe_protocol::ToolSpec;
use lathe_shell::End;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::checking::{Checked, effect};
use crate::context::{Context, with_notices};

const DETAILED_FAILURES: usize = 8;
const NAMED_FAILURES: usize = 50;
const LISTED_TESTS: usize = 200;

const DESCRIPTION: &str = "Run or list the tests {path?, filter?, list?}, and get counts and each failure. It knows cargo, \
    go, dotnet, pytest, jest and vitest. For other frameworks or options use run_command.";

pub struct RunTests(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: Option<String>,
    filter: Option<String>,
    list: Option<bool>,
}

impl Tool for RunTests {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "A project's folder, or a folder or file of tests. For Rust and .NET it picks the project"},
            "filter": {"type": "string", "description": "Part of a name, or a whole one as this tool gives it"},
            "list": {"type": "boolean", "description": "Name the tests, and run none"},
        });
        ToolSpec::new("run_tests", DESCRIPTION, properties, &[])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path, filter, list } = parse_arguments(arguments)?;
        let (context, only_lists) = (self.0.clone(), list.unwrap_or(false));
        let (path, filter) = match path {
            Some(id) if id.contains(".py::") => (None, Some(id)),
            path => (path, filter),
        };
        let filter = filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty());
        if filter.is_some_and(|filter| filter.starts_with(['-', '@']) || filter.contains('\0')) {
            return Err("Invalid arguments: `filter` is part of a test's name. For options use run_command.".into());
        }
        let target = Target { root: context.workspace.root(), path: &context.checked_path(path.as_deref())? };
        let plan = runners_for(&target, Wanted { filter, only_lists })?;
        let (caveat, Plan { folder, checks: runners, .. }) = (plan.caveat(), plan);
        if runners.is_empty() {
            return Err(
                "No project there uses cargo, go, dotnet, pytest, or an installed jest or vitest. Use run_command."
                    .into(),
            );
        }
        Ok(Action::new(effect(runners.iter().map(|runner| &runner.line), &folder), async move |grant| {
            let (mut outcome, mut notices) = (Outcome::default(), Vec::new());
            for Runner { framework, line } in runners.iter().take_while(|_| !grant.cancel.is_cancelled()) {
                let mut reader = ResultsReader::new(*framework, only_lists);
                let checked = context.check(&grant, line, &folder, |line| reader.read(line)).await?;
                let (text, is_fine) =
                    if only_lists { listing(&reader.results, &checked) } else { verdict(&reader.results, &checked) };
                let _ = writeln!(
                    outcome.text,
                    "{}\n[`{line}` in ./{}]",
                    text.trim_end(),
                    folder.strip_prefix(context.workspace.root()).unwrap_or(&folder).display()
                );
                outcome.is_error |= !is_fine;
                notices.extend(checked.notices);
            }
            outcome.is_error |= grant.cancel.is_cancelled();
            outcome.text = outcome.text.trim_end().replace(&format!("{}/", context.workspace.root().display()), "");
            outcome.text.extend(caveat);
            Ok(with_notices(outcome, notices))
        }))
    }
}

/// With whether all is well.
fn listing(Results { listed: (count, names), .. }: &Results, checked: &Checked) -> (String, bool) {
    let more = if *count > LISTED_TESTS { format!("\n{}", checked.pointer) } else { String::new() };
    let text = format!("{count} listed:\n{}{more}", names[..names.len().min(LISTED_TESTS)].join("\n"));
    match checked.end {
        End::Exited(0) if *count > 0 => (text, true),
        _ => (format!("The list is empty or not whole.\n{}", checked.plainly), false),
    }
}

/// The same. Whenever the counts do not explain how it ended, the output itself is given.
fn verdict(
    Results { passed, failed, skipped, failures, is_cut_short, .. }: &Results,
    checked: &Checked,
) -> (String, bool) {
    let counts = format!("{passed} passed, {failed} failed, {skipped} skipped.");
    match (checked.end, passed, failed) {
        (End::Exited(0), 1.., 0) => return (counts, true),
        (End::Exited(1..), _, 1..) if !failures.is_empty() => {}
        (End::Exited(0), 0, 0) if *skipped > 0 => {
            return (format!("No test ran: {skipped} skipped or filtered out."), false);
        }
        (_, 0, 0) => return (format!("No test is known to have run.\n{}", checked.plainly), false),
        _ => return (format!("{counts} That does not explain how it ended:\n{}", checked.plainly), false),
    }
    let mut text = counts + if *is_cut_short { " It was cut short, so others may not have run." } else { "" };
    for (nth, failure) in failures.iter().take(NAMED_FAILURES).enumerate() {
        let _ = write!(text, "\nFAILED {}", failure.name);
        failure.details().filter(|_| nth < DETAILED_FAILURES).for_each(|line| _ = write!(text, "\n  {line}"));
    }
    (format!("{text}\n{}", checked.pointer), false)
}
