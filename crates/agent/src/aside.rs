//! A question beside the conversation. The model sees all of it, and neither question nor answer joins it.

use lathe_protocol::{Failure, Message, ModelCall, Part, Reasoning, Record, ToolResult, note_text};
use lathe_providers::{Chain, Request};

use crate::Conversation;

const INSTRUCTION: &str = "This is a side question. Answer it briefly from what you know by now, without calling any \
    tool. It changes nothing about the task.";

/// `conversation` is a copy. `charge` gets each call, for the journal.
pub async fn ask_aside(
    mut conversation: Conversation,
    question: String,
    (models, reasoning): (&Chain, Reasoning),
    session_id: &str,
    charge: impl Fn(ModelCall),
) -> Result<String, Failure> {
    for missing in conversation.missing_results() {
        let result = ToolResult { text: "Not finished yet.".into(), is_error: false, ..missing };
        conversation.apply(Record::Message(Message::ToolResult(result)));
    }
    conversation.apply(Record::Message(Message::User(vec![Part::Text(note_text(INSTRUCTION)), Part::Text(question)])));
    let client = models.client(0).await.map_err(Failure::error)?;
    if let Some(mut prefix) = conversation.prefix.clone().filter(|prefix| prefix.model != client.model().to_string()) {
        prefix.model = client.model().to_string();
        conversation.apply(Record::Prefix { reason: lathe_protocol::PrefixReason::ModelChanged, prefix });
    }
    // To forbid calls costs the provider's cache, so it is done only for a model that makes one.
    for allow_calls in [true, false] {
        let mut call = client.call(&Request {
            reasoning,
            allow_calls,
            cache_key: session_id,
            prefix: None,
            ..conversation.request()
        });
        let outcome = call.attempt(|_| {}).await;
        charge(ModelCall { is_summary: true, ..call.record(outcome.as_ref().err().map(ToString::to_string)) });
        let reply = outcome.map_err(Failure::error)?;
        if !reply.answer().trim().is_empty() && reply.blocks.iter().all(|block| block.as_call().is_none()) {
            return Ok(reply.answer());
        }
    }
    Err(Failure::error("the model gave no answer to the side question; ask it as a message"))
}
