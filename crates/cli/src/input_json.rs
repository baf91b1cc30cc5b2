//! `--input-json`: a program drives the session with lines of JSON on stdin.

use std::io::{self, BufRead, Read};

use lathe_protocol::{Answer, Event, Exit, Failure, Input, Operation, Progress};
use lathe_runtime::PromptBuilder;
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

const MAX_LINE_BYTES: u64 = 16 << 20;
const FORMS: &str = r#"a line is {"kind":"prompt","text":…}, {"kind":"message","text":…}, {"kind":"answer","callId":…,"approved":true} or {"kind":"interrupt"}"#;

/// Reads on a thread of its own. A bad line is reported and changes nothing. At the end, what is queued is finished.
pub fn read(prompts: PromptBuilder, operations: UnboundedSender<Operation>, events: WeakUnboundedSender<Event>) {
    let tell = move |event| events.upgrade().is_some_and(|events| events.send(event).is_ok());
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        for number in 1.. {
            let (mut bytes, mut notices) = (Vec::new(), Vec::new());
            let Ok(1..) = stdin.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) else { break };
            let line = lathe_config::decode_text(&bytes);
            let operation = if bytes.len() as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
                let _ = stdin.skip_until(b'\n');
                Err("it is longer than 16 MiB".into())
            } else if line.trim().is_empty() {
                continue;
            } else {
                operation(&line, &prompts, &mut notices)
            };
            notices.into_iter().for_each(|notice| _ = tell(Event::Notice(notice)));
            match operation {
                Ok(operation) => drop(operations.send(operation)),
                Err(problem) => {
                    _ = tell(Event::Progress(Progress::InputError { message: format!("line {number}: {problem}") }))
                }
            }
        }
        let _ = operations.send(Operation::Close { drops_queue: false });
    });
}

fn operation(line: &str, prompts: &PromptBuilder, notices: &mut Vec<String>) -> Result<Operation, String> {
    Ok(match serde_json::from_str(line).map_err(|error| format!("{error}; {FORMS}"))? {
        Input::Prompt { text } | Input::Message { text } if text.trim().is_empty() => {
            return Err("the text is empty".into());
        }
        Input::Prompt { text } => {
            Operation::Prompt(prompts.build(Some(text), None, notices).map_err(|failure| failure.message)?)
        }
        Input::Message { text } => Operation::Message(text.into()),
        Input::Answer { call_id, approved, reason } => {
            Operation::Answer { call_id, answer: Answer::new(approved, reason) }
        }
        Input::Interrupt => Operation::Interrupt(Failure::new(Exit::Signal, "interrupted on stdin")),
    })
}
