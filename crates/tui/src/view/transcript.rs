//! The loop's events as rows: those that are finished, and those that may still change.

use std::collections::VecDeque;

use lathe_protocol::{Event, PlanItem, PlanStatus, Progress, ToolResult};
use ratatui::style::Style;

use super::call::Call;
use super::look::{ACCENT, BAD, BAND, GOOD, PLAIN, QUIET, STRONG, WARNING};
use super::markdown::Markdown;
use super::text::{Row, clip, indented, paragraph, piece};

/// Of the calls that can still be expanded.
const MOST_PAST_CALLS: usize = 200;
const MOST_PAST_BYTES: usize = 2 << 20;
const MOST_PROMPT_ROWS: usize = 40;
const LIVE_PLAN_ITEMS: usize = 6;

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    pub workspace: String,
    /// Nothing is live, so a call is shown when it begins.
    pub only_appends: bool,
    pub is_verbose: bool,
    pub takes_commands: bool,
    /// The call whose diff has gone to the scrollback with its approval.
    pub diff_shown_for: Option<String>,
    pub past: VecDeque<Call>,
    pub running: Vec<Call>,
    finished: Vec<Row>,
    reply: Option<Markdown>,
    /// Rows of the reply have been finished, after a blank one.
    has_reply_begun: bool,
    plan: Vec<PlanItem>,
    /// The last block was a call of one line, which the next may follow closely.
    ends_tightly: bool,
}

impl Transcript {
    /// A block, after a blank row.
    pub fn add(&mut self, rows: Vec<Row>) {
        if !rows.is_empty() {
            self.finished.push(Row::default());
            self.add_closely(rows);
            // What a reply says after this stands apart from it.
            self.has_reply_begun = false;
        }
    }

    pub fn add_closely(&mut self, rows: Vec<Row>) {
        self.ends_tightly &= rows.is_empty();
        self.finished.extend(rows);
    }

    pub fn note(&mut self, text: &str) {
        self.add(indented(text.trim_end(), QUIET, self.width));
    }

    fn advice(&self, text: &str) -> String {
        if self.takes_commands { lathe_commands::slash::in_session_words(text) } else { text.into() }
    }

    pub fn warn(&mut self, text: &str) {
        self.add(paragraph(piece("! ", WARNING), &self.advice(text), WARNING, self.width));
    }

    pub fn fail(&mut self, text: &str) {
        self.add(paragraph(piece("✗ ", BAD), &self.advice(text), BAD, self.width));
    }

    pub fn prompt(&mut self, words: &str) {
        self.end_reply();
        let mut rows = paragraph(piece("❯ ", ACCENT.bold()), words, PLAIN, self.width);
        if rows.len() > MOST_PROMPT_ROWS {
            let left_out = rows.split_off(MOST_PROMPT_ROWS - 1).len();
            rows.extend(indented(&format!("… {left_out} more rows"), QUIET, self.width));
        }
        self.add(rows.into_iter().map(|row| row.style(Style::new().bg(BAND))).collect());
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Progress(progress) => self.progress(progress),
            Event::Prompted(words) => self.prompt(&words),
            Event::Notice(notice) => self.warn(&notice),
            Event::Output { call_id, lines, open_line } => {
                self.running
                    .iter_mut()
                    .find(|call| call.id == call_id)
                    .into_iter()
                    .for_each(|call| call.add_output(&lines, open_line.clone()));
            }
            Event::Edited { call_id, diff } => {
                self.running
                    .iter_mut()
                    .filter(|call| call.id == call_id)
                    .for_each(|call| call.diff = Some(diff.clone()));
            }
            Event::ToolResult(result) => self.end_call(result),
            Event::Finished(_) => self.end_turn(),
            Event::Question { .. } | Event::Gauge { .. } | Event::Withdrawn(_) => {}
        }
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::AssistantDelta { text } => {
                let mut rows = Vec::new();
                self.reply.get_or_insert_default().push(&text, self.width, &mut rows);
                self.add_to_reply(rows);
            }
            Progress::AssistantDone { .. } => self.end_reply(),
            Progress::UserMessage { text } => self.prompt(&text),
            Progress::TurnError { message, retry_in_ms } => {
                let again =
                    if self.reply.is_some() { "the reply above is void, and begins again" } else { "trying again" };
                self.end_reply();
                if let Some(wait) = retry_in_ms {
                    self.warn(&format!("{message}; {again} in {:.1} s", wait as f64 / 1000.0));
                }
            }
            Progress::ToolCallRequest { call_id, name, arguments } => {
                let call = Call::new(call_id, &name, &arguments, &self.workspace);
                if self.only_appends && call.name != "todo" {
                    self.add_call(call.whole_heading(self.width));
                }
                self.running.push(call);
            }
            Progress::PermissionAutoApproved { reason, .. } => self.note(&format!("auto-approved: {reason}")),
            Progress::Plan { items } => {
                self.plan = items;
                if self.only_appends {
                    self.end_plan();
                }
            }
            _ => {}
        }
    }

    fn add_to_reply(&mut self, rows: Vec<Row>) {
        if !rows.is_empty() {
            if self.has_reply_begun {
                self.add_closely(rows)
            } else {
                self.add(rows)
            }
            self.has_reply_begun = true;
        }
    }

    fn end_reply(&mut self) {
        let mut rows = Vec::new();
        self.reply.take().into_iter().for_each(|reply| reply.finish(self.width, &mut rows));
        self.add_to_reply(rows);
        self.has_reply_begun = false;
    }

    fn add_call(&mut self, rows: Vec<Row>) {
        let is_one_line = rows.len() == 1;
        if self.ends_tightly && is_one_line {
            self.add_closely(rows)
        } else {
            self.add(rows)
        }
        self.ends_tightly = is_one_line;
    }

    fn end_call(&mut self, result: ToolResult) {
        let Some(at) = self.running.iter().position(|call| call.id == result.call_id) else { return };
        let mut call = self.running.remove(at);
        if call.name == "todo" && !result.is_error {
            return;
        }
        call.result = Some(ToolResult { image: None, ..result });
        let outcome = match self.is_verbose {
            true => call.whole_outcome(self.width),
            false => call.outcome(self.diff_shown_for.as_ref() != Some(&call.id), self.width),
        };
        match self.only_appends {
            true => self.add_closely(outcome),
            false => self.add_call([vec![call.heading(self.width)], outcome].concat()),
        }
        self.past.push_back(call);
        while self.past.len() > MOST_PAST_CALLS
            || (self.past.len() > 1 && self.past.iter().map(Call::bytes).sum::<usize>() > MOST_PAST_BYTES)
        {
            self.past.pop_front();
        }
    }

    pub fn end_turn(&mut self) {
        self.end_reply();
        self.running.clear();
        self.end_plan();
    }

    fn end_plan(&mut self) {
        let plan = std::mem::take(&mut self.plan);
        self.add(plan.iter().flat_map(|item| plan_item(item, self.width)).collect());
    }

    pub fn take_finished(&mut self) -> Vec<Row> {
        let mut rows = Vec::new();
        self.reply.iter_mut().for_each(|reply| reply.settle(self.width, &mut rows));
        self.add_to_reply(rows);
        std::mem::take(&mut self.finished)
    }

    pub fn live(&self) -> Vec<Row> {
        let mut rows = self.reply.as_ref().map(|reply| reply.live(self.width)).unwrap_or_default();
        if !rows.is_empty() && !self.has_reply_begun {
            rows.insert(0, Row::default());
        }
        let calls = self.running.iter().filter(|call| call.name != "todo").flat_map(|call| call.live(self.width));
        let calls = Vec::from_iter(calls);
        rows.extend((!calls.is_empty()).then(Row::default).into_iter().chain(calls));
        rows
    }

    /// The part of the plan around the step under way.
    pub fn live_plan(&self) -> Vec<Row> {
        let first_open = self.plan.iter().position(|item| item.status.is_open()).unwrap_or(self.plan.len());
        let first = first_open.saturating_sub(1).min(self.plan.len().saturating_sub(LIVE_PLAN_ITEMS));
        let one_row = |item| plan_item(item, usize::MAX).into_iter().take(1).map(|row| clip(row, self.width));
        self.plan.iter().skip(first).take(LIVE_PLAN_ITEMS).flat_map(one_row).collect()
    }
}

fn plan_item(item: &PlanItem, width: usize) -> Vec<Row> {
    let (sign, style) = match item.status {
        PlanStatus::Pending => (piece("  ○ ", QUIET), PLAIN),
        PlanStatus::InProgress => (piece("  ▸ ", ACCENT), STRONG),
        PlanStatus::Done => (piece("  ✓ ", GOOD), QUIET),
        PlanStatus::Dropped => (piece("  - ", QUIET), QUIET.crossed_out()),
    };
    paragraph(sign, &item.text, style, width)
}
