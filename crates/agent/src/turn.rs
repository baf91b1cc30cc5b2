//! One turn: ask the model, run its calls, and again, until it answers or something ends the turn.

use lathe_protocol::{
    ApprovalMode, Block, Event, Exit, Failure, Message, Part, Prefix, PrefixReason, Progress, Prompt, Record, Refusal,
    RunResult, Status,
};
use lathe_providers::{Reply, Stop};
use serde_json::Value;

use crate::control::Control;
use crate::conversation::Spent;
use crate::meter::Meter;
use crate::repeats::Repeats;
use crate::serve::Work;
use crate::{Session, Setup, TurnEnd};

/// How often in a row the model is asked again for an answer that was cut off, empty or of the wrong form.
const MAX_NUDGES: u32 = 2;

pub struct Turn<'a> {
    pub setup: &'a Setup,
    pub session: &'a mut Session,
    pub control: &'a Control,
    pub step: u64,
    /// Which of the models is in use.
    pub link: usize,
    pub told_of_truncation: bool,
    pub meter: Meter,
    pub repeats: Repeats,
    pub refused: Vec<Refusal>,
    /// No call has succeeded since the last refusal.
    pub blocked: bool,
    /// As the model was last told.
    mode: ApprovalMode,
    answer: String,
    output: Option<Value>,
    nudges: u32,
    /// The last reply was cut off, and the next one continues its text.
    continuing: bool,
}

pub async fn run(setup: &Setup, session: &mut Session, control: &Control, work: Work) -> RunResult {
    let resumes = matches!(work, Work::Resume);
    let earlier = if resumes { session.conversation.run.spent } else { Spent::default() };
    let refusal = session.conversation.run.refusal.clone().filter(|_| resumes);
    let mut turn = Turn {
        meter: Meter::new(setup.limits, session.conversation.gauge.billed_tokens, earlier),
        setup,
        session,
        control,
        step: if setup.limits.steps.is_some_and(|limit| earlier.steps >= limit) { 0 } else { earlier.steps },
        link: 0,
        mode: setup.policy.now().mode,
        told_of_truncation: false,
        repeats: Repeats::default(),
        blocked: refusal.is_some(),
        refused: Vec::from_iter(refusal),
        answer: String::new(),
        output: None,
        nudges: 0,
        continuing: false,
    };
    let outcome = match work {
        Work::Prompt(prompt) => turn.work(Some(prompt)).await,
        Work::Resume => turn.work(None).await,
        Work::Compact(focus) => {
            let failure = turn.compact_now(&focus).await.err();
            return turn.result(failure, Vec::new());
        }
    };
    turn.end(outcome.err())
}

impl Turn<'_> {
    /// With no prompt, it finishes the last turn.
    async fn work(&mut self, prompt: Option<Prompt>) -> Result<(), Failure> {
        let last_words = prompt.is_none().then(|| self.unanswered_reply()).flatten();
        // To resume a finished turn is only to give its answer again.
        if last_words.is_none() || !self.session.conversation.run.is_finished {
            self.begin(prompt)?;
        }
        // The run may have died with its answer given, and is then not asked for another.
        if last_words.map(|reply| self.take_answer(&reply)).transpose()? == Some(true) {
            return self.check_not_blocked();
        }
        self.meter.check()?;
        loop {
            self.take_messages()?;
            self.step += 1;
            let reply = self.ask_model().await?;
            let calls: Vec<_> = reply.blocks.iter().filter_map(Block::as_call).collect();
            let is_done = calls.is_empty() && self.take_answer(&reply)?;
            self.meter.check()?;
            if is_done && self.control.messages.borrow().is_empty() {
                return self.check_not_blocked();
            }
            if !calls.is_empty() {
                (self.nudges, self.continuing) = (0, false);
                self.answer.clear();
                self.run_calls(&calls, reply.stop == Stop::Length).await?;
            }
            if let Some(limit) = self.setup.limits.steps.filter(|limit| self.step >= *limit) {
                self.control.progress(Progress::IterationLimitReached { limit });
                return Err(Failure::new(Exit::StepLimit, format!("not finished after --max-turns {limit}")));
            }
        }
    }

    /// The last reply, if it has no calls and only lathe's notes have come after it.
    fn unanswered_reply(&self) -> Option<Reply> {
        let conversation = &self.session.conversation;
        let blocks = conversation.messages.iter().rfind(|message| !matches!(message, Message::Note(_)))?.as_reply()?;
        let stop = if conversation.run.is_mid_reply { Stop::Length } else { Stop::Complete };
        blocks.iter().all(|block| block.as_call().is_none()).then(|| Reply { blocks: blocks.to_vec(), stop })
    }

    fn take_messages(&mut self) -> Result<(), Failure> {
        for message in self.control.take_messages() {
            let text = message.words().to_owned();
            self.session.record(records_of(message).collect())?;
            self.control.progress(Progress::UserMessage { text });
        }
        let mode = self.setup.policy.now().mode;
        if std::mem::replace(&mut self.mode, mode) != mode {
            let news = self.session.conversation.news(Vec::from_iter(self.setup.briefing.permissions()));
            self.session.record(news.collect())?;
        }
        Ok(())
    }

    fn begin(&mut self, prompt: Option<Prompt>) -> Result<(), Failure> {
        let (setup, conversation) = (self.setup, &self.session.conversation);
        let Prefix { model, mut briefs, tools } = setup.toolbox.prefix(self.model().to_string(), &*setup.briefing);
        let run_id = uuid::Uuid::new_v4().to_string();
        let words = match &prompt {
            Some(prompt) => Some(prompt.words()),
            None => conversation.memory.requests.last().map(|request| &*request.words),
        };
        setup.keeper.begin_turn(words.unwrap_or_default());
        if setup.is_watched {
            self.control.emit(Event::Prompted(words.unwrap_or_default().into()));
        }

        let interrupted = conversation.missing_results().into_iter().map(Message::ToolResult);
        let mut records: Vec<_> = interrupted.map(Record::Message).collect();
        let mut terms = setup.terms.clone();
        terms["approvalMode"] = serde_json::json!(self.mode);
        records.push(Record::TurnStarted {
            run_id: run_id.clone(),
            models: setup.models.names(),
            max_cost_usd: setup.limits.cost_usd,
            budget_tokens: setup.limits.tokens,
            resumes: prompt.is_none(),
            is_job: setup.is_job,
            terms,
        });
        // A tool that is gone stays listed, and the gate refuses it. Only a tool that must be added costs a prefix.
        let (reason, first_briefs) = match &conversation.prefix {
            None => (Some(PrefixReason::SessionStarted), std::mem::take(&mut briefs)),
            Some(old) if old.model != model => (Some(PrefixReason::ModelChanged), old.briefs.clone()),
            Some(old) if tools.iter().any(|tool| old.tools.iter().all(|listed| listed.name != tool.name)) => {
                (Some(PrefixReason::ToolsChanged), old.briefs.clone())
            }
            Some(_) => (None, Vec::new()),
        };
        records.extend(
            reason.map(|reason| Record::Prefix { reason, prefix: Prefix { model, briefs: first_briefs, tools } }),
        );
        let form =
            setup.answer_check.iter().filter(|_| prompt.is_some()).map(|check| Message::note(&check.instruction()));
        let form: Vec<_> = form.map(Record::Message).collect();
        records.extend(prompt.into_iter().flat_map(records_of));
        records.extend(conversation.news(briefs).chain(form));
        self.session.record(records)?;
        self.control.progress(Progress::RunStarted {
            run_id,
            dangerously_auto_approve: setup.policy.now().auto_approve,
            benchmark_profile: setup.benchmark_profile,
        });
        Ok(())
    }

    /// Takes a reply without calls. False if the model has been asked to go on.
    fn take_answer(&mut self, reply: &Reply) -> Result<bool, Failure> {
        let text = reply.answer();
        let is_empty = text.trim().is_empty();
        if !std::mem::replace(&mut self.continuing, reply.stop != Stop::Complete) {
            self.answer.clear();
        }
        self.answer += &text;
        let (nudge, failure) = match (&reply.stop, &self.setup.answer_check) {
            (Stop::Paused, _) => return Ok(false),
            (Stop::Length, _) => (
                "Your reply reached the output limit. Continue from exactly where it stopped.".to_owned(),
                "the answer is cut off at the model's output limit; ask for less at once".to_owned(),
            ),
            _ if self.answer.trim().is_empty() => (
                "Your reply was empty. Go on with the task, or give your final answer.".to_owned(),
                "the model gave no answer; try again, or choose another model".to_owned(),
            ),
            (_, Some(check)) => match check.check(&self.answer) {
                Ok(output) => {
                    (self.answer, self.output) = (output.to_string(), Some(output));
                    return Ok(true);
                }
                Err(problem) => (
                    format!("That answer does not fit the schema:\n{problem}\nReply with only the corrected JSON."),
                    format!("the answer does not fit --output-schema: {problem}"),
                ),
            },
            (_, None) => return Ok(true),
        };
        self.nudges += 1;
        if self.nudges > MAX_NUDGES {
            return Err(Failure::error(failure));
        }
        // An empty reply is not kept, and a note would then join a message that has been sent already.
        let message = match Message::note(&nudge) {
            Message::Note(note) if is_empty => Message::User(vec![Part::Text(note)]),
            note => note,
        };
        self.session.record(vec![Record::Message(message)])?;
        Ok(false)
    }

    pub fn check_not_blocked(&self) -> Result<(), Failure> {
        match self.refused.last().filter(|_| self.blocked) {
            Some(Refusal { name, reason, .. }) => {
                Err(Failure::new(Exit::ToolRefused, format!("{name} was refused: {reason}")))
            }
            None => Ok(()),
        }
    }

    fn end(self, failure: Option<Failure>) -> RunResult {
        let results = self.session.conversation.missing_results();
        results.iter().for_each(|result| self.control.emit(Event::ToolResult(result.clone())));
        let status = failure.as_ref().map_or(Status::Ok, |failure| failure.exit.status());
        let TurnEnd { files_changed, notices } = self.setup.keeper.end_turn();
        notices.into_iter().for_each(|notice| self.control.emit(Event::Notice(notice)));
        let ended = Record::TurnEnded { status, files_changed: files_changed.clone() };
        // A message that came too late for the process's only turn is there for whoever continues the session.
        let late = self.setup.is_single_turn.then(|| self.control.take_messages());
        let late = late.into_iter().flatten().flat_map(records_of);
        let records = results.into_iter().map(Message::ToolResult).map(Record::Message).chain(late).chain([ended]);
        let is_new = !self.session.conversation.run.is_finished;
        let failure = failure.or(is_new.then(|| self.session.record_durably(records.collect()).err()).flatten());
        self.result(failure, files_changed)
    }

    fn result(mut self, failure: Option<Failure>, files_changed: Vec<String>) -> RunResult {
        if let Some(failure) = failure.as_ref().filter(|failure| failure.exit.status() == Status::Error) {
            self.control.progress(Progress::RunError { message: failure.message.clone() });
        }
        // A script that asked for a form must not be handed an answer that lacks it.
        if self.setup.answer_check.is_some() && self.output.is_none() {
            self.answer.clear();
        }
        let (usage, model) = (self.meter.report(), self.model());
        RunResult {
            summary: self.answer,
            model: Some(model.to_string()),
            session_id: Some(self.session.id.clone()),
            usage,
            files_changed,
            refused: self.refused,
            spent_usd: self.setup.limits.cost_usd.and(usage.cost_usd),
            output: self.output,
            ..RunResult::ended_by(failure)
        }
    }
}

fn records_of(Prompt { parts, attached }: Prompt) -> impl Iterator<Item = Record> {
    [Record::Message(Message::User(parts))].into_iter().chain(attached.into_iter().map(Record::FileSeen))
}
