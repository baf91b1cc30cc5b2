//! A yes or no from the person at a terminal that lathe does not draw on.

use std::io::{self, Write};

use lathe_protocol::{Answer, ApprovalRequest, Operation};
use lathe_runtime::plain_text;
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::mpsc::UnboundedSender;

use crate::input;

/// Returns at once, so that events are still shown if the run is interrupted before the answer.
pub fn ask(request: &ApprovalRequest, operations: UnboundedSender<Operation>) {
    // What was typed before the question appeared is no answer to it.
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    let question = format!("\n{} [y/N] ", request.question());
    let _ = io::stderr().write_all(plain_text(&question).as_bytes());
    let call_id = request.call_id.clone();
    std::thread::spawn(move || {
        operations
            .send(Operation::Answer { call_id, answer: Answer::new(input::is_yes(&input::read_line()), None) })
            .is_ok()
    });
}
