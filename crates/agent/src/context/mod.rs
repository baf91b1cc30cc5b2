//! Keeping the conversation small, and always within the model's window. `docs/context.md` has the policy.
//!
//! A result may enter abridged. Later, old results are masked in one batch, and only if that is not enough are old
//! messages replaced by a checkpoint. The journal keeps everything, and the model can read any of it again.

pub mod abridge;
pub mod breakdown;
mod checkpoint;
pub mod policy;
mod summary;

use lathe_protocol::{Checkpoint, Event, Failure, Message, Progress, Record};
use lathe_providers::{Client, ProviderError};

use crate::model_call::failure;
use crate::turn::Turn;
use policy::{Outlook, Relief, Shape};

const MOST_FUTILE_COMPACTIONS: u32 = 3;

impl<'a> Turn<'a> {
    pub fn window(&self) -> Option<u64> {
        self.model().window_given(self.session.conversation.gauge.learned_window)
    }

    /// Before each request, and after each overflow of it. False if nothing was changed.
    pub async fn make_room(
        &mut self,
        client: &'a Client,
        overflows: u32,
    ) -> Result<Result<bool, ProviderError>, Failure> {
        let conversation = &self.session.conversation;
        let tokens_before = conversation.gauge.tokens();
        let is_cache_cold = conversation.cache.is_cold(jiff::Timestamp::now().as_second());
        let outlook =
            Outlook { window: self.window(), price: self.model().price(tokens_before), is_cache_cold, overflows };
        let record = match policy::relief(conversation, &outlook) {
            None => return Ok(Ok(false)),
            Some(Relief::Mask(masking)) => Record::Masked(masking),
            Some(Relief::Compact(_)) if conversation.gauge.futile_compactions >= MOST_FUTILE_COMPACTIONS => {
                return Err(Failure::error(format!(
                    "the window of {} is still full after {MOST_FUTILE_COMPACTIONS} compactions; `lathe context` shows what \
                     fills it. Go on with a larger model (-c -m), or start a new session",
                    self.model()
                )));
            }
            Some(Relief::Compact(shape)) => match self.summarize(client, &shape, "").await? {
                Ok(summary) => Record::Compacted(self.checkpoint(&shape, summary)),
                Err(error) => return Ok(Err(error)),
            },
        };
        self.relieve(record).map(|()| Ok(true))
    }

    /// At the user's wish, between turns.
    pub async fn compact_now(&mut self, focus: &str) -> Result<(), Failure> {
        let nothing = || Failure::error("there is nothing to compact yet");
        let client = self.connect().await?.map_err(failure)?;
        let shape = policy::on_demand(&self.session.conversation, self.window()).ok_or_else(nothing)?;
        let summary = self.summarize(client, &shape, focus).await?.map_err(failure)?;
        if summary.is_empty() {
            return Err(Failure::error("without a summary the conversation is left as it is; try again"));
        }
        self.relieve(Record::Compacted(self.checkpoint(&shape, summary)))
    }

    fn relieve(&mut self, record: Record) -> Result<(), Failure> {
        let (tokens_before, is_compaction) =
            (self.session.conversation.tokens(), matches!(record, Record::Compacted(_)));
        self.session.record(vec![record])?;
        let tokens_after = self.session.conversation.gauge.tokens();
        self.meter.shrink(tokens_before.saturating_sub(tokens_after));
        if is_compaction {
            let sizes = format!("from about {tokens_before} to {tokens_after} tokens");
            self.control.emit(Event::Notice(format!(
                "compacted the conversation {sizes}; `lathe checkpoint` shows what was kept"
            )));
            self.control.progress(Progress::ContextCompacted { tokens_before, tokens_after });
        } else {
            self.control.progress(Progress::ContextMasked { tokens_before, tokens_after });
        }
        self.show_gauge();
        Ok(())
    }

    fn checkpoint(&self, shape: &Shape, summary: String) -> Checkpoint {
        let conversation = &self.session.conversation;
        let kept_from = conversation.entries.get(shape.kept).map_or(conversation.next, |entry| entry.number);
        let policy = self.setup.policy.now();
        let surroundings = checkpoint::Surroundings {
            workspace: &policy.roots[0],
            running: self.setup.keeper.running(),
            changed: self.setup.keeper.changed_so_far(),
            answer_form: self.setup.answer_check.as_ref().map(|check| check.instruction()),
        };
        let document = checkpoint::write(&conversation.memory, kept_from, shape, &summary, &surroundings);
        // Instructions for folders have a share of the room too, the latest first.
        let (mut kept_topics, mut forgotten_topics, mut bytes) = (Vec::new(), Vec::new(), 0);
        for brief in conversation.told.iter().rev().filter(|brief| self.setup.briefing.tells_again(&brief.topic)) {
            if conversation.messages[shape.kept..].contains(&Message::note(&brief.text)) {
                kept_topics.push(brief.topic.clone());
                continue;
            }
            bytes += brief.text.len();
            forgotten_topics.extend((bytes > shape.room / 8).then(|| brief.topic.clone()));
        }
        let longest_reply = policy::longest_result(shape.room);
        Checkpoint {
            document,
            summary,
            kept_from,
            longest: shape.longest,
            longest_reply,
            forgotten_topics,
            kept_topics,
        }
    }
}
