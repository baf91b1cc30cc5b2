//! A run for a person: the answer on stdout, and progress on stderr.
//!
//! On a terminal the model's words are shown as they come. In a pipe only the final answer is written, once it is
//! known to be final, so a script never gets commentary or the half of a reply that was then retried.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};

use lathe_protocol::{ApprovalMode, Event, Progress, RunResult, SessionInfo, Status, ToolResult, UsageReport, subject};
use lathe_runtime::plain_text;

const LINE_CHARACTERS: usize = 160;
const NAMED_FILES: usize = 20;

pub struct Text {
    /// With `--json`, stdout is taken and the stream tells the progress.
    only_warnings: bool,
    verbose: bool,
    live: bool,
    silent: bool,
    mode: ApprovalMode,
    /// Set if questions are answered through `lathe jobs`.
    job_id: Option<String>,
    /// The cursor stands after streamed text.
    mid_line: bool,
    /// The last reply's text. It is commentary if a call follows.
    said: String,
    running: HashMap<String, String>,
}

impl Text {
    pub fn new(only_warnings: bool, verbose: bool) -> Self {
        let live = !only_warnings && io::stdout().is_terminal();
        let (mode, said, running) = Default::default();
        Self { only_warnings, verbose, live, silent: false, mode, job_id: None, mid_line: false, said, running }
    }

    pub fn begin(&mut self, session: &SessionInfo, asks_here: bool) {
        (self.mode, self.job_id) = (session.approval_mode, (!asks_here).then(|| session.session_id.clone()));
    }

    /// Both outputs now go to one file.
    pub fn become_a_log(&mut self) {
        (self.only_warnings, self.live) = (false, false);
    }

    /// The run has been drawn, up to its answer.
    pub fn follow_drawing(&mut self, answer: &str) {
        answer.clone_into(&mut self.said);
        self.mid_line = true;
    }

    pub fn fall_silent(&mut self) {
        self.silent = true;
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Notice(notice) => self.note(&format!("lathe: {notice}")),
            Event::Finished(result) => return self.finish(result),
            _ if self.only_warnings && !self.verbose => {}
            Event::Progress(progress) => return self.progress(progress),
            Event::ToolResult(result) => self.tool_result(result),
            _ => {}
        }
        Ok(())
    }

    fn progress(&mut self, progress: &Progress) -> io::Result<()> {
        match progress {
            Progress::AssistantDelta { text } if self.live => {
                self.mid_line = !text.ends_with('\n');
                let mut stdout = io::stdout().lock();
                return stdout.write_all(plain_text(text).as_bytes()).and_then(|()| stdout.flush());
            }
            Progress::AssistantDone { text } => text.clone_into(&mut self.said),
            Progress::ToolCallRequest { call_id, name, arguments } => {
                self.show_commentary();
                self.note(&format!("> {name} {}", one_line(&subject(arguments))));
                self.running.insert(call_id.clone(), name.clone());
            }
            Progress::TurnError { message, retry_in_ms: Some(wait) } => {
                self.note(&format!("lathe: {message}; trying again in {:.1} s", *wait as f64 / 1000.0));
            }
            Progress::PermissionAutoApproved { reason, .. } => self.note(&format!("lathe: auto-approved: {reason}")),
            Progress::ApprovalRequest(request) => {
                self.show_commentary();
                self.job_id.clone().into_iter().for_each(|id| self.note(&request.how_to_answer(&id)));
            }
            Progress::ApprovalAnswered { approved, .. } if self.job_id.is_some() => {
                self.note(if *approved { "Approved." } else { "Denied." })
            }
            Progress::UserMessage { text } => {
                self.show_commentary();
                self.note(&format!("You: {text}"));
            }
            Progress::Plan { items } => items.iter().for_each(|item| self.note(&format!("  {item}"))),
            Progress::ContextMasked { tokens_before, tokens_after } if self.verbose => {
                self.note(&format!("  masked old results: from about {tokens_before} to {tokens_after} tokens"));
            }
            Progress::Usage(usage) if self.verbose => self.note(&format!("  {}", describe_usage(usage))),
            _ => {}
        }
        Ok(())
    }

    fn show_commentary(&mut self) {
        let said = std::mem::take(&mut self.said);
        if !self.live && !said.trim().is_empty() {
            self.note(said.trim());
        }
    }

    fn tool_result(&mut self, result: &ToolResult) {
        let Some(name) = self.running.remove(&result.call_id) else { return };
        if self.verbose {
            self.note(result.text.trim_end());
        } else if result.is_error {
            // A command says how it ended after its output. The other tools start with what went wrong.
            let ending = result.text.lines().rfind(|line| name == "run_command" && line.starts_with('['));
            self.note(&format!("  {}", one_line(ending.unwrap_or(&result.text))));
        }
    }

    fn finish(&mut self, result: &RunResult) -> io::Result<()> {
        let is_shown = self.only_warnings || (self.live && self.said.trim_end().ends_with(result.summary.trim_end()));
        self.end_line();
        if !is_shown && !result.summary.is_empty() {
            let answer = if self.live { plain_text(&result.summary) } else { (&result.summary).into() };
            writeln!(io::stdout(), "{}", answer.strip_suffix('\n').unwrap_or(&answer))?;
        }
        if !self.only_warnings && !result.files_changed.is_empty() {
            let (named, others) = result.files_changed.split_at(result.files_changed.len().min(NAMED_FILES));
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more (lathe diff --stat)", others.len())
            };
            self.note(&format!("Changed: {}{more}", named.join(", ")));
        }
        if let (true, Some(id)) = (self.verbose, &result.session_id) {
            self.note(&format!("In all: {}. Session {id}", describe_usage(&result.usage)));
        }
        if let Some(error) = &result.error {
            let next = match (result.status, &result.session_id) {
                (Status::ToolRefused, _) if self.mode == ApprovalMode::Interactive && self.job_id.is_some() => {
                    "\nTo allow edits and sandboxed commands without a question, add -y.".into()
                }
                (Status::Interrupted | Status::StepLimit | Status::CostLimit, Some(id)) => {
                    format!("\nTo go on: lathe resume {id:.8}")
                }
                _ => String::new(),
            };
            self.note(&format!("lathe: {error}{next}"));
        }
        Ok(())
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            let _ = writeln!(io::stdout());
        }
    }

    /// A run does not depend on anybody reading its progress.
    fn note(&mut self, text: &str) {
        self.end_line();
        if !self.silent {
            let _ = io::stderr().write_all(format!("{}\n", plain_text(text)).as_bytes());
        }
    }
}

fn one_line(text: &str) -> String {
    let first: String = text.lines().next().unwrap_or_default().chars().take(LINE_CHARACTERS).collect();
    if first.len() < text.trim_end().len() { first + " …" } else { first }
}

fn describe_usage(usage: &UsageReport) -> String {
    let UsageReport { prompt_tokens, cache_read_tokens, completion_tokens, total_tokens, cost_usd, .. } = usage;
    let cost = cost_usd.map_or("price unknown".into(), |cost| format!("${cost:.4}"));
    format!(
        "{prompt_tokens} prompt ({cache_read_tokens} cached) + {completion_tokens} completion = {total_tokens} tokens, {cost}"
    )
}
