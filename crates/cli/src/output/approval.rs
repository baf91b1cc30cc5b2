//! A yes or no from the person at the terminal.

use std::io::{self, Write};

use lathe_protocol::{ApprovalRequest, Operation};
use lathe_runtime::plain_text;
use rustix::termios::{QueueSelector, tcflush};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use crate::input;

/// Returns at once, so that events are still shown if the run is interrupted before the answer.
pub fn ask(request: &ApprovalRequest, operations: UnboundedSender<Operation>) {
    // What was typed before the question appeared is no answer to it.
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    let (arguments, how) =
        (describe(&request.arguments, "  "), if request.is_unconfined { " with no sandbox" } else { "" });
    let question = format!("\n{}:\n{arguments}Allow it{how} ({})? [y/N] ", request.name, request.reason);
    let _ = io::stderr().write_all(plain_text(&question).as_bytes());
    let call_id = request.call_id.clone();
    std::thread::spawn(move || {
        operations.send(Operation::Answer { call_id, approved: input::is_yes(&input::read_line()) }).is_ok()
    });
}

/// Every argument in full, since the user approves exactly this.
fn describe(value: &Value, indent: &str) -> String {
    match value {
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| match describe(value, &format!("{indent}  ")) {
                text if text.lines().count() > 1 => format!("{indent}{name}:\n{text}"),
                text => format!("{indent}{name}: {}\n", text.trim()),
            };
            fields.iter().map(field).collect()
        }
        Value::Array(items) => items.iter().map(|item| describe(item, indent)).collect(),
        Value::String(text) => text.lines().map(|line| format!("{indent}{line}\n")).collect(),
        other => format!("{indent}{other}\n"),
    }
}
