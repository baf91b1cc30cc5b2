//! A session's records as the story that they tell. Showing, exporting and searching all read this.

use std::ops::ControlFlow;

use lathe_protocol::{Block, Decided, Failure, Message, Native, Part, PlanItem, Record, Status, ToolResult, is_note};
use lathe_store::{Session, Store};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Entry {
    Turn {
        turn: u32,
        run_id: String,
        model: Option<String>,
        resumes: bool,
        at: String,
    },
    Prompt {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Reply {
        text: String,
    },
    Call {
        call_id: String,
        name: String,
        arguments: Value,
    },
    Decision(Decided),
    /// Whole, however much of it the model was given.
    Result {
        call_id: String,
        is_error: bool,
        output: String,
    },
    Plan {
        items: Vec<PlanItem>,
    },
    Masked,
    Checkpoint {
        document: String,
    },
    FailedCall {
        model: String,
        error: String,
    },
    End {
        status: Status,
        files_changed: Vec<String>,
    },
    Damaged,
}

/// From record `first` on, until `visit` answers false. Turns are counted from there.
pub fn read(
    store: &Store,
    session: &Session,
    first: u64,
    mut visit: impl FnMut(Entry) -> Result<bool, Failure>,
) -> Result<(), Failure> {
    let (mut turn, mut outcome) = (0, Ok(true));
    let read = store.records(session, first, |stored| {
        let entries = match stored.record() {
            _ if stored.is("prefix") => Vec::new(),
            Some(Record::TurnStarted { run_id, models, resumes, .. }) => {
                turn += u32::from(!resumes);
                vec![Entry::Turn { turn, run_id, model: models.into_iter().next(), resumes, at: stored.at.to_string() }]
            }
            record => record.map_or(vec![Entry::Damaged], of_record),
        };
        for entry in entries {
            outcome = visit(entry);
            if outcome != Ok(true) {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    });
    read.map_err(Failure::error).and(outcome.map(drop))
}

pub fn of_record(record: Record) -> Vec<Entry> {
    let result = |ToolResult { call_id, is_error, text, .. }| Entry::Result { call_id, is_error, output: text };
    let entry = match record {
        Record::Message(Message::User(parts)) => {
            let texts = parts.iter().map(|part: &Part| part.as_text().unwrap_or("[an image]"));
            Some(Vec::from_iter(texts).join("\n\n")).filter(|text| !is_note(text)).map(|text| Entry::Prompt { text })
        }
        Record::Message(Message::Assistant(blocks)) => return blocks.into_iter().filter_map(of_block).collect(),
        Record::Message(Message::ToolResult(shown)) => Some(result(shown)),
        Record::Abridged { result: shown, whole, .. } => Some(result(ToolResult { text: whole, ..shown })),
        Record::Decision(decided) => Some(Entry::Decision(decided)),
        Record::Plan(items) => Some(Entry::Plan { items }),
        Record::Masked(_) => Some(Entry::Masked),
        Record::Compacted(checkpoint) => Some(Entry::Checkpoint { document: checkpoint.document }),
        Record::ModelCall(call) => call.error.map(|error| Entry::FailedCall { model: call.model, error }),
        Record::TurnEnded { status, files_changed } => Some(Entry::End { status, files_changed }),
        _ => None,
    };
    Vec::from_iter(entry)
}

fn of_block(block: Block) -> Option<Entry> {
    match block {
        Block::Text { text, .. } => (!text.trim().is_empty()).then_some(Entry::Reply { text }),
        Block::Call(call) => {
            Some(Entry::Call { arguments: call.arguments_as_value(), call_id: call.id, name: call.name })
        }
        Block::Opaque(fields) => {
            Some(readable(&fields)).filter(|text| !text.trim().is_empty()).map(|text| Entry::Reasoning { text })
        }
    }
}

/// What each format lets people read of a model's reasoning.
fn readable(fields: &Native) -> String {
    let plain = ["thinking", "reasoning_content", "reasoning", "reasoning_text", "content", "text"]
        .iter()
        .find_map(|name| fields.get(*name)?.as_str());
    let of_bedrock = || fields.get("reasoningContent")?["reasoningText"]["text"].as_str();
    let lists =
        ["summary", "content", "reasoning_details"].iter().filter_map(|name| fields.get(*name)?.as_array()).flatten();
    let parts = lists.filter_map(|part| part["text"].as_str().or(part["summary"].as_str()));
    plain.or_else(of_bedrock).map_or_else(|| Vec::from_iter(parts).join("\n"), str::to_owned)
}

impl Entry {
    /// The words that a search looks at.
    pub fn text(&self) -> Option<String> {
        fn strings(value: &Value) -> String {
            match value {
                Value::String(text) => format!("{text}\n"),
                Value::Array(items) => items.iter().map(strings).collect(),
                Value::Object(fields) => fields.values().map(strings).collect(),
                _ => String::new(),
            }
        }
        match self {
            Self::Prompt { text } | Self::Reply { text } | Self::Result { output: text, .. } => Some(text.clone()),
            Self::Call { arguments, .. } => Some(strings(arguments)),
            _ => None,
        }
    }
}
