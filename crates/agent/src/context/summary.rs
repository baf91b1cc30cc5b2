//! A model's summary of the messages that a compaction drops.
//!
//! The request is a transcript cut to fit, not the conversation itself, so it works when that has overflowed.

use lathe_protocol::{Block, Event, Failure, Message, ModelCall, Part, Progress, Reasoning, Usage, clip, is_note};
use lathe_providers::{Client, ErrorKind, ProviderError, Request, Stop};

use super::checkpoint::summary_bytes;
use super::policy::Shape;
use crate::Conversation;
use crate::turn::Turn;

const INSTRUCTION: &str = include_str!("summary.md");
const MOST_TRANSCRIPT_TOKENS: u64 = 100_000;
const MOST_HALVINGS: u32 = 4;
/// The least and the most of one message.
const MESSAGE_BYTES: [usize; 2] = [500, 4000];
/// For a model that cannot be told not to reason.
const REASONING_TOKENS: u64 = 4000;

impl<'a> Turn<'a> {
    /// If the model will not give one, the earlier summary stands. An outage or a rejected key is an error.
    pub(super) async fn summarize(
        &mut self,
        client: &'a Client,
        shape: &Shape,
        focus: &str,
    ) -> Result<Result<String, ProviderError>, Failure> {
        let (conversation, most_bytes) = (&self.session.conversation, summary_bytes(shape.room));
        let earlier = shortened(&conversation.memory.summary, most_bytes);
        if conversation.messages[..shape.kept].iter().all(|message| message.as_reply().is_none()) {
            return Ok(Ok(earlier));
        }
        let reasoning = match self.model() {
            model if model.facts().is_some() => Reasoning::Low,
            model if model.provider.is_local() => Reasoning::None,
            _ => Reasoning::Default,
        };
        let to_reason =
            if reasoning == Reasoning::None { 0 } else { REASONING_TOKENS.min(self.window().unwrap_or(u64::MAX) / 6) };
        let reply_tokens = conversation.gauge.to_tokens(most_bytes) + to_reason;
        let mut budget = conversation
            .gauge
            .to_bytes(self.window().map_or(u64::MAX, |window| window / 2).min(MOST_TRANSCRIPT_TOKENS));
        let mut problem = String::new();
        let wish = if focus.is_empty() { String::new() } else { format!(" The user asks of it: {focus}") };
        for _ in 0..=MOST_HALVINGS {
            let transcript = transcript(&self.session.conversation, shape.kept, &earlier, budget);
            budget = transcript.len() / 2;
            let ask =
                format!("{transcript}\nWrite the summary now, in at most {} words.{wish}", (most_bytes / 10).min(600));
            let mut call = client.call(&Request {
                system: INSTRUCTION,
                messages: &[Message::User(vec![Part::Text(ask)])],
                reasoning,
                cache_key: &self.session.id,
                max_output: Some(reply_tokens),
                ..Request::default()
            });
            let outcome = loop {
                self.meter.check()?;
                let outcome = self.control.interruptible(call.attempt(|_| {})).await;
                let error = outcome.as_ref().map_or_else(
                    |stop| Some(stop.to_string()),
                    |outcome| outcome.as_ref().err().map(ToString::to_string),
                );
                let estimate = Usage { uncached: call.estimated_prompt_tokens(), ..Usage::default() };
                self.meter.new_tokens += call.usage().output;
                let record = self.charge(ModelCall { is_summary: true, ..call.record(error) }, estimate);
                self.session.record(vec![record])?;
                let outcome = outcome?;
                let retry = outcome
                    .as_ref()
                    .err()
                    .and_then(|error| Some((error, call.retry_delay(error, self.has_fallback())?)));
                let Some((error, delay)) = retry else { break outcome };
                self.control.progress(Progress::TurnError {
                    message: error.message.clone(),
                    retry_in_ms: Some(delay.as_millis() as u64),
                });
                self.control.interruptible(tokio::time::sleep(delay)).await?;
            };
            problem = match outcome {
                Ok(reply) if !matches!(reply.stop, Stop::Refused(_)) && !reply.answer().trim().is_empty() => {
                    return Ok(Ok(shortened(reply.answer().trim(), most_bytes)));
                }
                Ok(_) => "the model gave none".into(),
                Err(error) if error.is_outage() || error.kind == ErrorKind::Credentials => return Ok(Err(error)),
                Err(error) if error.kind == ErrorKind::Overflow => {
                    problem = error.message;
                    continue;
                }
                Err(error) => error.message,
            };
            break;
        }
        self.control.emit(Event::Notice(format!("the checkpoint has no new summary: {problem}")));
        Ok(Ok(earlier))
    }
}

fn shortened(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].to_owned()
}

/// The latest of the messages before `kept` that fit, after the earlier summary.
fn transcript(conversation: &Conversation, kept: usize, earlier: &str, budget: usize) -> String {
    let earlier = shortened(earlier, budget / 2);
    let longest = (budget / kept.max(1) * 2).clamp(MESSAGE_BYTES[0], MESSAGE_BYTES[1]);
    let (mut bytes, mut items) = (earlier.len(), Vec::new());
    for (message, entry) in conversation.messages[..kept].iter().zip(&conversation.entries).rev() {
        let said = |block: &Block| match block {
            Block::Text { text, .. } => format!("{text}\n"),
            Block::Call(call) => format!("[calls {} {}]\n", call.name, shortened(&call.arguments, longest)),
            Block::Opaque(_) => String::new(),
        };
        let (who, text) = match message {
            Message::User(parts) => (
                "user",
                Vec::from_iter(parts.iter().filter_map(Part::as_text).filter(|text| !is_note(text))).join("\n"),
            ),
            Message::Assistant(blocks) => ("agent", blocks.iter().map(said).collect()),
            Message::ToolResult(result) => (if result.is_error { "error" } else { "result" }, result.text.clone()),
            Message::Note(_) | Message::ToolsAdded(_) => continue,
        };
        let item = format!("<{who}>\n{}\n</{who}>\n", clip(&text, longest, entry.number).unwrap_or(text).trim_end());
        bytes += item.len();
        if bytes > budget && !items.is_empty() {
            items.push("[Earlier messages have no room here.]\n".into());
            break;
        }
        items.push(item);
    }
    items.extend((!earlier.is_empty()).then(|| format!("<earlier-summary>\n{earlier}\n</earlier-summary>\n")));
    items.into_iter().rev().collect()
}
