//! Getting one whole reply from a model, through failures that can be waited out, mended, or left to the next model.

use std::time::Duration;

use lathe_protocol::{
    Block, Event, Exit, Failure, Message, ModelCall, Prefix, PrefixReason, Progress, Record, Usage, UsageReport,
    estimate_tokens,
};
use lathe_providers::{Call, Client, ErrorKind, Model, ProviderError, Reply, Request, Stop};

use crate::conversation::cache::explain;
use crate::turn::Turn;

/// Of one request. Each makes the conversation smaller than the one before.
const MOST_OVERFLOWS: u32 = 6;
const SMALLEST_GUESSED_WINDOW: u64 = 4096;

impl<'a> Turn<'a> {
    pub fn model(&self) -> &'a Model {
        self.setup.models.model(self.link)
    }

    /// The reply is in the journal when this returns, unless it is empty.
    pub async fn ask_model(&mut self) -> Result<Reply, Failure> {
        loop {
            let outcome = match self.connect().await? {
                Ok(client) => self.ask(client).await?,
                Err(error) => Err(error),
            };
            match outcome {
                Ok(reply) => return Ok(reply),
                // Once the first choice is down, any fault of a fallback is a reason to try the next.
                Err(error) if (error.is_outage() || self.link > 0) && self.has_fallback() => self.fall_back(error)?,
                Err(error) => return Err(failure(error)),
            }
        }
    }

    pub async fn connect(&mut self) -> Result<Result<&'a Client, ProviderError>, Failure> {
        let mut failures = 0;
        loop {
            let outcome = self.control.interruptible(self.setup.models.client(self.link)).await?;
            failures += 1;
            let retry = outcome
                .as_ref()
                .err()
                .and_then(|error| Some((error, error.reconnect_delay(failures, self.has_fallback())?)));
            let Some((error, delay)) = retry else { return Ok(outcome) };
            self.report(error, Some(delay));
            self.control.interruptible(tokio::time::sleep(delay)).await?;
        }
    }

    fn report(&self, error: &ProviderError, retry_in: Option<Duration>) {
        let retry_in_ms = retry_in.map(|delay| delay.as_millis() as u64);
        self.control.progress(Progress::TurnError { message: error.message.clone(), retry_in_ms });
    }

    pub fn has_fallback(&self) -> bool {
        self.setup.models.has(self.link + 1)
    }

    fn fall_back(&mut self, error: ProviderError) -> Result<(), Failure> {
        self.meter.check()?;
        let from = self.model().to_string();
        self.link += 1;
        let to = self.model().to_string();
        let prefix = Prefix { model: to.clone(), ..self.session.conversation.prefix.clone().unwrap_or_default() };
        self.session.record(vec![Record::Prefix { reason: PrefixReason::ModelChanged, prefix }])?;
        self.control.emit(Event::Notice(format!("{from} is not available ({error}); falling back to {to}")));
        self.control.progress(Progress::ModelFallback { from, to, reason: error.message });
        Ok(())
    }

    async fn ask(&mut self, client: &'a Client) -> Result<Result<Reply, ProviderError>, Failure> {
        if let Err(error) = self.make_room(client, 0).await? {
            return Ok(Err(error));
        }
        let (mut call, mut overflows) = (self.new_call(client), 0);
        loop {
            self.control.check()?;
            self.control.progress(Progress::AssistantStart { step: self.step });
            let mut said = String::new();
            let attempt = call.attempt(|text| {
                said.extend((!self.setup.is_single_turn).then_some(&*text));
                self.control.progress(Progress::AssistantDelta { text });
            });
            let error = match self.control.interruptible(attempt).await {
                Ok(Ok(reply)) => return self.accept(reply, &call).map(Ok),
                Ok(Err(error)) => error,
                Err(interruption) => {
                    self.record_failure(&call, &interruption.message, None)?;
                    // The user has read it, and their next message may be about it.
                    if !self.setup.is_single_turn {
                        let cut = Message::Assistant(vec![Block::text(
                            (said + "\n[The user interrupted here.]").trim_start(),
                        )]);
                        self.session.record(vec![Record::Message(cut)])?;
                    }
                    return Err(interruption);
                }
            };
            let is_overflow = error.kind == ErrorKind::Overflow;
            self.record_failure(&call, &error.message, is_overflow.then_some(&error))?;
            overflows += u32::from(is_overflow);
            let is_for_images = error.is_about_bytes() && self.session.conversation.has_images();
            let has_shrunk = match is_overflow && !is_for_images && overflows <= MOST_OVERFLOWS {
                true => self.make_room(client, overflows).await?,
                false => Ok(false),
            };
            let has_shrunk = match has_shrunk {
                Ok(has_shrunk) => has_shrunk,
                Err(error) => return Ok(Err(error)),
            };
            let delay = if has_shrunk || self.mend(client, &error)? {
                call = self.new_call(client);
                Some(Duration::ZERO)
            } else {
                call.retry_delay(&error, self.has_fallback())
            };
            self.report(&error, delay);
            let Some(delay) = delay else { return Ok(Err(error)) };
            self.meter.check()?;
            self.control.interruptible(tokio::time::sleep(delay)).await?;
        }
    }

    /// If the error does not name it and nothing else does, it is a little below what was sent.
    fn window_shown_by(&self, overflow: &ProviderError) -> Option<u64> {
        let guess = || (self.session.conversation.gauge.tokens() / 10 * 9).max(SMALLEST_GUESSED_WINDOW);
        let is_unknown = self.model().context_window().is_none() && !overflow.is_about_bytes();
        overflow.named_window().or_else(|| is_unknown.then(guess))
    }

    fn new_call(&self, client: &'a Client) -> Call<'a> {
        client.call(&Request {
            reasoning: self.setup.reasoning,
            allow_calls: !self.setup.toolbox.is_empty(),
            cache_key: &self.session.id,
            ..self.session.conversation.request()
        })
    }

    fn accept(&mut self, mut reply: Reply, call: &Call<'_>) -> Result<Reply, Failure> {
        if let Stop::Refused(reason) = &reply.stop {
            let failure = Failure::error(format!("the model declined to answer: {reason}"));
            self.record_failure(call, &failure.message, None)?;
            return Err(failure);
        }
        self.session.conversation.make_call_ids_unique(&mut reply.blocks);
        let (text, usage) = (reply.text(), call.usage());
        let calls: Vec<_> = reply.blocks.iter().filter_map(Block::as_call).collect();
        // Some servers report no usage, and a budget must hold there too.
        let written = text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let estimate = Usage { uncached: call.estimated_prompt_tokens(), output: estimate_tokens(written), ..usage };
        self.meter.grow(if usage.total() == 0 { estimate } else { usage });
        self.notice_truncation(usage.prompt(), estimate.uncached);

        let is_kept = !text.trim().is_empty() || !calls.is_empty() || reply.stop == Stop::Paused;
        self.control.progress(Progress::AssistantDone { text });
        let mut records = vec![self.charge(
            ModelCall { window: self.window(), is_cut: reply.stop != Stop::Complete, ..call.record(None) },
            estimate,
        )];
        records.extend(is_kept.then(|| Record::Message(Message::Assistant(reply.blocks.clone()))));
        self.session.record(records)?;
        self.show_gauge();
        Ok(reply)
    }

    pub fn show_gauge(&self) {
        if self.setup.is_watched {
            self.control.emit(Event::Gauge { tokens: self.session.conversation.tokens(), window: self.window() });
        }
    }

    /// Some local servers cut a request to fit their window, and show it only in their count.
    fn notice_truncation(&mut self, counted: u64, estimated: u64) {
        let is_short = counted > 0 && counted < estimated / 5 * 2;
        let may_cut = || self.model().facts().is_none() && !self.session.conversation.has_images();
        if is_short && !self.told_of_truncation && may_cut() {
            self.told_of_truncation = true;
            self.control.emit(Event::Notice(format!(
                "the server counted {counted} tokens of about {estimated}, so it has probably truncated the request; \
                 raise its context size, or for Ollama use -m ollama/MODEL and a current version"
            )));
        }
    }

    fn record_failure(
        &mut self,
        call: &Call<'_>,
        message: &str,
        overflow: Option<&ProviderError>,
    ) -> Result<(), Failure> {
        let window = overflow.and_then(|overflow| self.window_shown_by(overflow));
        let is_window_guessed = overflow.is_some_and(|overflow| overflow.named_window().is_none());
        let unsent = call.estimated_prompt_tokens().saturating_sub(self.session.conversation.gauge.billed_tokens);
        let estimate =
            Usage { uncached: unsent, cache_read: self.session.conversation.gauge.billed_tokens, ..Usage::default() };
        // Only a run of many turns keeps what an interrupted reply had said.
        let is_cut = !self.setup.is_single_turn && self.control.check().is_err();
        let record =
            self.charge(ModelCall { window, is_window_guessed, is_cut, ..call.record(Some(message.into())) }, estimate);
        self.session.record(vec![record])
    }

    /// `estimate` stands in for a usage that the provider has not reported, against the limit only.
    pub fn charge(&mut self, mut call: ModelCall, estimate: Usage) -> Record {
        self.meter.charge(&call, self.model().cost_usd(estimate));
        if call.error.is_none() || call.usage.total() > 0 {
            self.control.progress(Progress::Usage(UsageReport::new(call.usage, call.cost_usd)));
        }
        call.cache_miss = (call.error.is_none() && !call.is_summary)
            .then(|| self.session.conversation.cache.miss(call.usage, call.at))
            .flatten();
        call.cache_miss.and_then(explain).into_iter().for_each(|notice| self.control.emit(Event::Notice(notice)));
        Record::ModelCall(ModelCall { budget_used: self.meter.new_tokens, ..call })
    }

    /// Takes out of the request what the provider would reject every time. True if there was any.
    fn mend(&mut self, client: &Client, error: &ProviderError) -> Result<bool, Failure> {
        let conversation = &self.session.conversation;
        let (reason, change) = match error.kind {
            // Images are the bulk of a request that is too many bytes.
            ErrorKind::ImageRejected | ErrorKind::Overflow if conversation.has_images() => {
                (PrefixReason::ImageRejected, "without the conversation's images")
            }
            ErrorKind::ReasoningRejected if conversation.has_reasoning() => {
                (PrefixReason::ReasoningRejected, "without the conversation's earlier reasoning")
            }
            ErrorKind::ToolsRejected if client.write_out_tools() => {
                (PrefixReason::ToolsChanged, "with the tools described in the prompt")
            }
            _ => return Ok(false),
        };
        self.session
            .record(vec![Record::Prefix { reason, prefix: conversation.prefix.clone().unwrap_or_default() }])?;
        self.control.emit(Event::Notice(format!("going on {change}")));
        Ok(true)
    }
}

pub fn failure(error: ProviderError) -> Failure {
    match error.kind {
        ErrorKind::Credentials => Failure::new(Exit::Credentials, error),
        ErrorKind::Overflow => Failure::error(format!(
            "the conversation does not fit the model, and cannot be made smaller ({error}); send less, start a new session, or go on with a larger model (-c -m)"
        )),
        _ => Failure::error(error),
    }
}
