use std::sync::Arc;
use std::time::Duration;

use lathe_agent::{Action, Outcome, Tool, parse_arguments};
use lathe_policy::Effect;
use lathe_protocol::ToolSpec;
use lathe_shell::End;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::{Context, with_notices};

const EXIT_TIMEOUT_S: f64 = 1800.0;
const LINE_TIMEOUT_S: f64 = 120.0;
const LONGEST_TIMEOUT_S: f64 = 4.0 * 3600.0;

const DESCRIPTION: &str = "Wait for a background command to exit, or to print `until`, and get its new output: \
    {id, until?, timeout_s?}. Use this rather than sleeping or polling.";

pub struct WaitCommand(pub Arc<Context>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    id: Option<Value>,
    until: Option<String>,
    timeout_s: Option<f64>,
}

impl Tool for WaitCommand {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "id": {"type": "integer", "description": "As run_command gave it. Default: the latest"},
            "until": {"type": "string", "description": "Text, or a regular expression, in a line of its output"},
            "timeout_s": {"type": "integer", "description": "Default 1800, or 120 with `until`. The command runs on after it"},
        });
        ToolSpec::new("wait_command", DESCRIPTION, properties, &[])
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let Arguments { id, until, timeout_s } = parse_arguments(arguments)?;
        let id = id
            .map(|id| id.to_string().trim_matches('"').parse().map_err(|_| "Invalid arguments: `id` is a number."))
            .transpose()?;
        let command = self.0.shell.background.find(id).ok_or(
            "There is no such background command. None outlives the lathe process that started it; start it again if you need it.",
        )?;
        let until = until.filter(|until| !until.is_empty());
        let seconds = timeout_s
            .unwrap_or(if until.is_some() { LINE_TIMEOUT_S } else { EXIT_TIMEOUT_S })
            .clamp(0.0, LONGEST_TIMEOUT_S);
        let context = self.0.clone();
        Ok(Action::new(Effect::Session { only_reads: false }, async move |mut grant| {
            context.safekeeping().before_wait()?;
            let why = tokio::select! {
                biased;
                has_matched = command.wait(until.as_deref()) => if has_matched { "it has printed that".into() } else { String::new() },
                () = grant.cancel.cancelled() => "the wait was interrupted".into(),
                _ = async { grant.messages.wait_for(|messages| !messages.is_empty()).await.is_ok() } => "the user has sent a message".into(),
                () = tokio::time::sleep(Duration::from_secs_f64(seconds)) => format!("{seconds} s have passed"),
            };
            let notices = context.safekeeping().after_wait();
            let (output, end) = command.take_output();
            let ending =
                if end == End::StillRunning { format!("{why}, and it is still running") } else { end.to_string() };
            let is_error = !matches!(end, End::Exited(0) | End::StillRunning | End::Gone);
            Ok(with_notices(
                Outcome { is_error, ..Outcome::text(format!("{output}\n[{ending}]").trim_start()) },
                notices,
            ))
        }))
    }
}
