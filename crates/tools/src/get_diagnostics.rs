use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lathe_agent::{Action, Grant, Outcome, Tool, parse_arguments};
use lathe_checks::{Checker, Diagnostic, DiagnosticsReader, LanguageServer, Plan, Severity, Target, checkers_for};
use lathe_protocol::ToolSpec;
use lathe_shell::{End, Job, Tap};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::checking::effect;
use crate::context::{Context, with_notices};

const SHOWN: usize = 60;
const SERVER_TIMEOUT: Duration = Duration::from_secs(90);

const DESCRIPTION: &str = "Get the errors and warnings of the project or of a file {path?}. They come from cargo, go, \
    dotnet, tsc, ruff and mypy, and for a file also from its language server if one is installed.";

pub struct GetDiagnostics(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: Option<String>,
}

#[derive(Default)]
struct Findings {
    diagnostics: Vec<Diagnostic>,
    /// The checks that have answered.
    sources: Vec<String>,
    /// What the others have said.
    troubles: Vec<String>,
    notices: Vec<String>,
}

impl Tool for GetDiagnostics {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"path": {"type": "string", "description": "A file, or a project's folder"}});
        ToolSpec::new("get_diagnostics", DESCRIPTION, properties, &[])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { path } = parse_arguments(arguments)?;
        let (context, path) = (self.0.clone(), self.0.checked_path(path.as_deref())?);
        let plan = checkers_for(&Target { root: context.workspace.root(), path: &path })?;
        let (caveat, Plan { folder, checks: checkers, .. }) = (plan.caveat(), plan);
        if checkers.is_empty() {
            return Err("No compiler or linter that this tool knows is set up for that, and only a file can go to a \
                language server. Name a file, or build with run_command."
                .into());
        }
        Ok(Action::new(effect(checkers.iter().map(|checker| &checker.line), &folder), async move |grant| {
            let mut findings = Findings::default();
            for checker @ Checker { line, server, .. } in &checkers {
                match server {
                    _ if grant.cancel.is_cancelled() => return Err("Interrupted before it finished.".into()),
                    Some(server) => findings.ask(&context, &grant, (server, line), &folder, &path).await?,
                    None => findings.run(&context, &grant, checker, &folder, &path).await?,
                }
            }
            let is_by_build_alone =
                path.is_file() && checkers.iter().all(|checker| checker.server.is_none() && !checker.lists_files);
            let doubt = (is_by_build_alone && findings.diagnostics.is_empty())
                .then(|| "\n[a file that the build leaves out is not checked]".into());
            let mut outcome = findings.describe(&context, &path);
            outcome.text.extend(caveat.or(doubt));
            Ok(outcome)
        }))
    }
}

impl Findings {
    async fn run(
        &mut self,
        context: &Arc<Context>,
        grant: &Grant,
        Checker { line, lists_files, .. }: &Checker,
        folder: &Path,
        path: &Path,
    ) -> Result<(), String> {
        let mut reader = DiagnosticsReader::new(folder);
        let mut is_covered = !lists_files;
        let read = |line: &str| {
            is_covered |=
                line.starts_with('/') && !line.contains("/node_modules/") && Path::new(line).starts_with(path);
            reader.read(line);
        };
        let checked = context.check(grant, line, folder, read).await?;
        // Projects that need each other's output cannot be checked without writing it.
        let needs_build = reader.found.extract_if(.., |found| found.message.starts_with("TS6310")).count() > 0;
        let has_errors = reader.found.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        match checked.end {
            _ if needs_build => {
                self.troubles.push("These projects must be built: run `tsc --build` with run_command.".into())
            }
            End::Exited(code) if !is_covered && (code == 0 || has_errors) => {
                self.troubles.push(format!("`{line}` covers no file there."))
            }
            _ if reader.is_cut => {
                self.troubles.push(format!("`{line}` has more than are counted. {}", checked.pointer))
            }
            End::Exited(code) if code == 0 || has_errors => self.sources.push(format!("`{line}`")),
            _ => self.troubles.push(format!("`{line}` failed:\n{}", checked.plainly)),
        }
        self.diagnostics.extend(reader.found);
        self.notices.extend(checked.notices);
        Ok(())
    }

    async fn ask(
        &mut self,
        context: &Arc<Context>,
        grant: &Grant,
        (server, line): (&LanguageServer, &str),
        folder: &Path,
        path: &Path,
    ) -> Result<(), String> {
        let (outgoing, input) = tokio::net::unix::pipe::pipe()
            .and_then(|(outgoing, input)| Ok((outgoing, input.into_blocking_fd()?)))
            .map_err(|error| error.to_string())?;
        let ((printed, incoming), stop) = (tokio::sync::mpsc::unbounded_channel(), grant.cancel.child_token());
        let running = async {
            let mut output = move |bytes: &[u8]| _ = printed.send(bytes.to_vec());
            let tap = Some(Tap { output: &mut output, input: Some(input) });
            let job = Job { tap, ..Job::new(line, folder, grant.decision.confinement, SERVER_TIMEOUT) };
            context.run_as_granted(job, grant, &stop).await
        };
        let asking = async {
            let text = context.knowledge.text_of(&context.workspace.name(path));
            let answer = server.ask(incoming, outgoing, Target { root: folder, path }, &text).await;
            stop.cancel();
            answer
        };
        let (ran, answer) = tokio::join!(running, asking);
        let (ran, notices) = ran?;
        self.notices.extend(notices);
        match answer {
            Ok(mut found) => {
                // What a compiler has said of a line, the server says in other words.
                let place = |one: &Diagnostic| (one.severity, one.path.clone(), one.line);
                let known = std::collections::BTreeSet::from_iter(self.diagnostics.iter().map(place));
                found.retain(|one| !known.contains(&place(one)));
                self.diagnostics.extend(found);
                self.sources.push(server.name().into());
            }
            Err(_) if ran.end == End::TimedOut => {
                self.troubles.push(format!("{} did not answer in time.", server.name()))
            }
            Err(reason) => self.troubles.push(format!("{} failed: {reason}", server.name())),
        }
        Ok(())
    }

    /// Those of `path` come first.
    fn describe(self, context: &Context, path: &Path) -> Outcome {
        let Self { mut diagnostics, sources, troubles, notices } = self;
        diagnostics
            .sort_by(|one, other| (!one.path.starts_with(path), one).cmp(&(!other.path.starts_with(path), other)));
        diagnostics.dedup();
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count();
        let mut text = match (diagnostics.len(), troubles.len()) {
            (0, 0) => "No errors or warnings.".into(),
            (0, _) => "Not all could be checked.".into(),
            (all, _) => format!("Errors: {errors}. Warnings: {}.", all - errors),
        };
        for Diagnostic { severity, path, line, column, message } in diagnostics.iter().take(SHOWN) {
            let place = String::from_iter([line, column].iter().filter(|at| ***at > 0).map(|at| format!(":{at}")));
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            let _ = write!(text, "\n{}{place} {severity} {message}", context.workspace.name(path));
        }
        text.extend(
            diagnostics
                .get(SHOWN)
                .map(|_| format!("\n[and {} more; a `path` puts its own first]", diagnostics.len() - SHOWN)),
        );
        text.extend(troubles.iter().map(|trouble| format!("\n{trouble}")));
        text.extend((!sources.is_empty()).then(|| format!("\n[from {}]", sources.join(", "))));
        with_notices(Outcome { is_error: errors > 0 || !troubles.is_empty(), ..Outcome::text(text) }, notices)
    }
}
