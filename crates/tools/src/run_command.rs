use std::sync::Arc;
use std::time::Duration;

use lathe_agent::{Action, Grant, Outcome, Tool, parse_arguments};
use lathe_policy::{Confinement, Effect};
use lathe_protocol::ToolSpec;
use lathe_shell::{End, Job, LeftRunning, Ran, Tap};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::context::{Context, with_notices};

const DEFAULT_TIMEOUT_S: f64 = 120.0;
const LONGEST_TIMEOUT_S: f64 = 600.0;
const USERS_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

const DESCRIPTION: &str = "Run a bash command and get its output and exit code. Each call is a fresh shell in the \
    workspace, with no terminal and no input, so use non-interactive flags. Long output is digested: its start, its end \
    and its failures are kept and the whole is saved to a file, so do not pipe it through head or tail. Use the file \
    tools to read, search and edit.";

/// How programs report what the sandbox denied them, in lower case.
const SIGNS_OF_A_BLOCK: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "eacces",
    "eperm",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "eai_again",
    "network is unreachable",
    "erofs",
    "resource busy",
    "cross-device link",
    "docker daemon",
];

pub struct RunCommand(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    cwd: Option<String>,
    timeout_s: Option<f64>,
    background: Option<bool>,
    outside_sandbox: Option<bool>,
}

impl Tool for RunCommand {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "command": {"type": "string"},
            "cwd": {"type": "string", "description": "A folder inside the workspace to run in"},
            "timeout_s": {"type": "integer", "description": "Default 120, at most 600"},
            "background": {"type": "boolean", "description": "Leave it running, as for a server or a long build; see wait_command"},
            "outside_sandbox": {"type": "boolean", "description": "Only after the sandbox blocked it. Needs the user's approval"},
        });
        ToolSpec::new("run_command", DESCRIPTION, properties, &["command"])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { command: line, cwd, timeout_s, background, outside_sandbox } = parse_arguments(arguments)?;
        if line.trim().is_empty() || line.contains('\0') {
            return Err("Invalid arguments: `command` must be a command line, without NUL characters.".into());
        }
        let folder = self.0.resolve(&cwd.unwrap_or_default());
        if !folder.is_dir() {
            return Err(format!("`cwd`: there is no folder {}.", folder.display()));
        }
        let seconds = timeout_s.filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT_S).min(LONGEST_TIMEOUT_S);
        let outside_sandbox = outside_sandbox.unwrap_or(false);
        let effect = Effect::Command { line: line.clone(), folder: folder.clone(), outside_sandbox };
        let context = self.0.clone();
        Ok(Action::new(effect, async move |grant| {
            let (confinement, timeout) = (grant.decision.confinement, Duration::from_secs_f64(seconds));
            let job = Job { background: background.unwrap_or(false), ..Job::new(&line, &folder, confinement, timeout) };
            let (ran, notices) = context.run_as_granted(job, &grant, &grant.cancel).await?;
            Ok(with_notices(report(ran, seconds, confinement, context.shell.leaves_services), notices))
        }))
    }
}

impl Context {
    /// Runs a command of the model's, under the guard and for undo. With notices.
    pub(crate) async fn run_as_granted(
        self: &Arc<Self>,
        job: Job<'_>,
        grant: &Grant,
        cancel: &CancellationToken,
    ) -> Result<(Ran, Vec<String>), String> {
        let masked = |lines, open_line| {
            let [lines, open_line] = [lines, open_line].map(|text| self.secrets.mask(text));
            grant.watcher.iter().for_each(|watcher| watcher(lines.clone(), open_line.clone()));
        };
        // What a program says in a dialogue with lathe is not for people.
        let is_shown = grant.watcher.is_some() && job.tap.as_ref().is_none_or(|tap| tap.input.is_none());
        let tap = job.tap.map(|Tap { output, input }| Tap { output, input });
        let job = Job { watcher: is_shown.then_some(&masked as _), tap, ..job };
        let mut notices = self.before_command(grant).await?;
        let versions = &self.workspace.versions;
        let watch = (!grant.decision.only_reads).then(|| versions.before_command());
        let ran = self.shell.run(job, cancel).await;
        notices.extend(self.safekeeping().after_command(&grant.decision));
        watch.into_iter().for_each(|watch| versions.after_command(watch));
        Ok((ran.map_err(|error| format!("The command could not be started: {error}."))?, notices))
    }

    /// Runs a command that the user has typed: past the gate, the sandbox and undo. No turn may be running.
    pub async fn run_for_user(
        &self,
        line: &str,
        watcher: &(dyn Fn(String, String) + Sync),
        cancel: &CancellationToken,
    ) -> Outcome {
        let (confinement, timeout, watcher) = (Confinement::None, USERS_TIMEOUT, Some(watcher));
        let folder = self.workspace.root();
        // With nothing of the model's left running, this stands the guard down.
        let mut notices = Vec::from_iter(self.safekeeping().patrol());
        let job = Job { is_users: true, watcher, ..Job::new(line, folder, confinement, timeout) };
        let ran = self.shell.run(job, cancel).await;
        notices.extend(self.safekeeping().patrol());
        let outcome = match ran {
            Ok(ran) => report(ran, timeout.as_secs_f64(), confinement, false),
            Err(error) => Outcome::error(format!("[it could not be started: {error}]")),
        };
        Outcome { text: self.secrets.mask(outcome.text), notices, ..outcome }
    }
}

pub fn report(
    Ran { end, output, left_running, .. }: Ran,
    timeout_s: f64,
    confinement: Confinement,
    leaves_services: bool,
) -> Outcome {
    let is_error = !matches!(end, End::Exited(0) | End::StillRunning);
    let ending = match end {
        End::Exited(0) if output.is_empty() => Some("exit code 0, no output".into()),
        End::Exited(0) | End::StillRunning => None,
        End::TimedOut => {
            Some(format!("timed out after {timeout_s} s and stopped; set timeout_s (up to 600) or background"))
        }
        End::Exited(_) | End::Signalled(_) | End::Cancelled | End::Gone => Some(end.to_string()),
    };
    let running = left_running.map(|LeftRunning { group, log }| {
        let until = if leaves_services { "also after" } else { "until" };
        format!(
            "still running in the background {until} lathe exits; output goes to {}; wait for it with wait_command {{\"id\": {group}}}; stop it with `kill -- -{group}`",
            log.display()
        )
    });
    // In `blocked; echo done` the exit code does not tell, but the shell's own complaint does.
    let looks_blocked = (is_error || output.contains("bash: ")) && {
        let output = output.to_lowercase();
        SIGNS_OF_A_BLOCK.iter().any(|sign| output.contains(sign))
    };
    let block = confinement.limits().filter(|_| looks_blocked).map(|limits| {
        format!(
            "the sandbox {limits}. It hides credentials, and Unix sockets from outside such as Docker's. If that is \
             what blocked this and there is no other way, ask with outside_sandbox"
        )
    });
    let notes = [ending, running, block].into_iter().flatten().map(|note| format!("[{note}]"));
    let lines: Vec<_> = Some(output).filter(|output| !output.is_empty()).into_iter().chain(notes).collect();
    Outcome { is_error, is_output: true, ..Outcome::text(lines.join("\n")) }
}
