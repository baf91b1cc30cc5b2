//! Getting one whole reply from the model, through failures that can be waited out or mended.

use lathe_protocol::{
    Block, Event, Exit, Failure, Message, ModelCall, PrefixReason, Progress, Record, Usage, UsageReport,
    estimate_tokens,
};
use lathe_providers::{Call, ErrorKind, ProviderError, Reply, Request, Stop};

use crate::cache::explain;
use crate::turn::Turn;

impl<'a> Turn<'a> {
    /// The reply is in the journal when this returns, unless it is empty.
    pub async fn ask_model(&mut self) -> Result<Reply, Failure> {
        let mut call = self.new_call();
        loop {
            self.control.check()?;
            self.control.progress(Progress::AssistantStart { step: self.step });
            let attempt = call.attempt(|text| self.control.progress(Progress::AssistantDelta { text }));
            let error = match self.control.interruptible(attempt).await {
                Ok(Ok(reply)) => return self.accept(reply, &call),
                Ok(Err(error)) => error,
                Err(interruption) => {
                    self.record_failure(&call, &interruption.message)?;
                    return Err(interruption);
                }
            };
            self.record_failure(&call, &error.message)?;
            let delay = if self.mend(&error)? {
                call = self.new_call();
                Some(std::time::Duration::ZERO)
            } else {
                call.retry_delay(&error)
            };
            let retry_in_ms = delay.map(|delay| delay.as_millis() as u64);
            self.control.progress(Progress::TurnError { message: error.message.clone(), retry_in_ms });
            let delay = delay.ok_or_else(|| failure(error))?;
            self.meter.check()?;
            self.control.interruptible(tokio::time::sleep(delay)).await?;
        }
    }

    fn new_call(&self) -> Call<'a> {
        let conversation = &self.session.conversation;
        self.setup.client.call(&Request {
            system: &conversation.system,
            tools: conversation.prefix.as_ref().map_or(&[], |prefix| &prefix.tools),
            messages: &conversation.messages,
            reasoning: self.setup.reasoning,
            allow_calls: !self.setup.toolbox.is_empty(),
            cache_key: &self.session.id,
        })
    }

    fn accept(&mut self, mut reply: Reply, call: &Call<'_>) -> Result<Reply, Failure> {
        if let Stop::Refused(reason) = &reply.stop {
            let failure = Failure::error(format!("the model declined to answer: {reason}"));
            self.record_failure(call, &failure.message)?;
            return Err(failure);
        }
        self.session.conversation.make_call_ids_unique(&mut reply.blocks);
        let (text, usage) = (reply.text(), call.usage());
        let calls: Vec<_> = reply.blocks.iter().filter_map(Block::as_call).collect();
        // Some servers report no usage, and a budget must hold there too.
        let written = text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let estimate =
            Usage { uncached: estimate_tokens(call.request_bytes()), output: estimate_tokens(written), ..usage };
        self.meter.grow(if usage.total() == 0 { estimate } else { usage });

        let is_kept = !text.trim().is_empty() || !calls.is_empty() || reply.stop == Stop::Paused;
        self.control.progress(Progress::AssistantDone { text });
        let mut records = vec![self.charge(usage, None)];
        records.extend(is_kept.then(|| Record::Message(Message::Assistant(reply.blocks.clone()))));
        self.session.record(records)?;
        Ok(reply)
    }

    fn record_failure(&mut self, call: &Call<'_>, message: &str) -> Result<(), Failure> {
        let record = self.charge(call.usage(), Some(message.to_owned()));
        self.session.record(vec![record])
    }

    fn charge(&mut self, usage: Usage, error: Option<String>) -> Record {
        let model = self.setup.client.model();
        let cost_usd = model.cost_usd(usage);
        self.meter.charge(usage, cost_usd);
        if error.is_none() || usage.total() > 0 {
            self.control.progress(Progress::Usage(UsageReport::new(usage, cost_usd)));
        }
        let at = jiff::Timestamp::now().as_second();
        let cache_miss = error.is_none().then(|| self.session.conversation.cache.miss(usage, at)).flatten();
        cache_miss.and_then(explain).into_iter().for_each(|notice| self.control.emit(Event::Notice(notice)));
        let uncached = Usage { uncached: usage.prompt(), cache_read: 0, cache_write: 0, ..usage };
        let saved_usd = model.cost_usd(uncached).zip(cost_usd).map_or(0.0, |(without, with)| without - with);
        let budget_used = self.meter.new_tokens;
        Record::ModelCall(ModelCall {
            model: model.to_string(),
            at,
            usage,
            cost_usd,
            saved_usd,
            budget_used,
            cache_miss,
            error,
        })
    }

    /// Takes out of the history what the provider would reject in every later request. True if there was any.
    fn mend(&mut self, error: &ProviderError) -> Result<bool, Failure> {
        let conversation = &self.session.conversation;
        let (reason, what) = match error.kind {
            // Images are the bulk of a request that is too many bytes.
            ErrorKind::ImageRejected | ErrorKind::Overflow if conversation.has_images() => {
                (PrefixReason::ImageRejected, "images")
            }
            ErrorKind::ReasoningRejected if conversation.has_reasoning() => {
                (PrefixReason::ReasoningRejected, "earlier reasoning")
            }
            _ => return Ok(false),
        };
        self.session
            .record(vec![Record::Prefix { reason, prefix: conversation.prefix.clone().unwrap_or_default() }])?;
        self.control.emit(Event::Notice(format!("going on without the conversation's {what}")));
        Ok(true)
    }
}

fn failure(error: ProviderError) -> Failure {
    match error.kind {
        ErrorKind::Credentials => Failure::new(Exit::Credentials, error),
        ErrorKind::Overflow => Failure::error(format!(
            "the conversation does not fit the model ({error}); start a new session, or go on with a larger model (-c -m)"
        )),
        _ => Failure::error(error),
    }
}
