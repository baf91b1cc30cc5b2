//! Running the calls of one reply: through the gate, in order, with neighbours that only read side by side.

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use lathe_policy::{Confinement, Effect, Verdict};
use lathe_protocol::{
    ApprovalRequest, Decided, Decider, Event, Failure, Message, Progress, Record, Refusal, ToolCall, ToolResult,
    ToolSpec,
};

use crate::context::abridge;
use crate::context::policy::{longest_result, room};
use crate::repeats::Stuck;
use crate::toolbox::Prepared;
use crate::turn::Turn;
use crate::{Grant, Outcome};

const SIDE_BY_SIDE: usize = 16;
const CUT_OFF: &str =
    "Not run: your reply reached the output limit in the middle of this call. Split the work into smaller calls.";

/// A call on which the gate has spoken.
struct Admitted<'a> {
    call: &'a ToolCall,
    /// Starts nothing until it is awaited.
    work: BoxFuture<'static, Outcome>,
    kind: Kind,
    decision: Option<Record>,
}

enum Kind {
    Reads,
    Changes,
    Refused(Refusal),
}

/// What must wait until every call has its result, since providers allow nothing between results.
#[derive(Default)]
struct Afterwards {
    reached: Vec<PathBuf>,
    loaded: Vec<ToolSpec>,
    stuck: Option<Failure>,
}

impl Turn<'_> {
    /// With `last_is_cut`, the last call may have arrived only in part, and is not run.
    pub async fn run_calls(&mut self, calls: &[&ToolCall], last_is_cut: bool) -> Result<(), Failure> {
        let mut afterwards = Afterwards::default();
        let mut waiting = Vec::new();
        for (at, call) in calls.iter().enumerate() {
            self.control.check()?;
            // Paths are resolved now, after the calls before this one have made their links and folders.
            let prepared = match last_is_cut && at + 1 == calls.len() {
                true => Err(CUT_OFF.to_owned()),
                false => self.setup.toolbox.prepare(call),
            };
            let admitted = self.admit(call, prepared, &mut waiting, &mut afterwards).await?;
            if matches!(admitted.kind, Kind::Changes) {
                self.run_together(std::mem::take(&mut waiting), &mut afterwards).await?;
                self.run_together(vec![admitted], &mut afterwards).await?;
            } else {
                waiting.push(admitted);
            }
        }
        self.run_together(waiting, &mut afterwards).await?;

        let conversation = &self.session.conversation;
        let mut news: Vec<_> = conversation.news(self.setup.briefing.reached(&afterwards.reached)).collect();
        news.extend(self.setup.keeper.news().iter().map(|text| Record::Message(Message::note(text))));
        if !afterwards.loaded.is_empty() {
            news.push(Record::Message(Message::ToolsAdded(afterwards.loaded)));
        }
        self.session.record(news)?;
        self.control.check()?;
        afterwards.stuck.map_or(Ok(()), |stuck| self.check_not_blocked().and(Err(stuck)))
    }

    async fn admit<'c>(
        &mut self,
        call: &'c ToolCall,
        prepared: Result<Prepared, String>,
        waiting: &mut Vec<Admitted<'c>>,
        afterwards: &mut Afterwards,
    ) -> Result<Admitted<'c>, Failure> {
        let settled =
            |outcome| Admitted { call, work: std::future::ready(outcome).boxed(), kind: Kind::Reads, decision: None };
        let decided = |tool: &str, subject: &str, allowed, by, reason: &str| {
            let (call_id, tool, subject, reason) = (call.id.clone(), tool.into(), subject.into(), reason.into());
            Some(Record::Decision(Decided { call_id, tool, subject, allowed, by, reason }))
        };
        let refused = |name: String, subject: &str, by, reason: String| Admitted {
            decision: decided(&name, subject, false, by, &reason),
            kind: Kind::Refused(Refusal { call_id: call.id.clone(), name, reason: reason.clone() }),
            ..settled(Outcome::error(format!(
                "Refused: {reason}. Do not work around this. Go on with what you can do, and say what is left undone."
            )))
        };
        let (name, arguments, mut action) = match prepared {
            Ok(Prepared::Action { name, arguments, action }) => (name, arguments, action),
            Ok(Prepared::Withheld { name }) => {
                return Ok(refused(name, "", Decider::Policy, "the user has turned this tool off".into()));
            }
            Ok(Prepared::Found { text, mut specs }) => {
                specs.retain(|spec| {
                    !afterwards.loaded.contains(spec) && !self.session.conversation.has_loaded(&spec.name)
                });
                afterwards.loaded.extend(specs);
                return Ok(settled(Outcome::text(text)));
            }
            Err(problem) => return Ok(settled(Outcome::error(problem))),
        };
        let mut decision = self.setup.policy.now().decide(&action.effect, &*self.setup.disk);
        if self.setup.can_ask && (decision.verdict == Verdict::Ask || action.question.is_some()) {
            // The user is to see what came before, and a preview depends on what the model has read.
            self.run_together(std::mem::take(waiting), afterwards).await?;
            if let Some(question) = action.question {
                return Ok(settled(self.control.put_question(&call.id, question).await?));
            }
        }
        let subject = action.effect.subject();
        let (call_id, reason) = (call.id.clone(), decision.reason.clone());
        let by = match decision.verdict {
            Verdict::Allow => Decider::Policy,
            // Nothing is forbidden here. It is only the wrong tool.
            Verdict::Refuse
                if self.setup.benchmark_profile.is_some()
                    && matches!(action.effect, Effect::Write(_))
                    && self.setup.policy.now().confinement() == Confinement::None =>
            {
                return Ok(Admitted {
                    work: settled(Outcome::error(format!("Refused: {reason}. A command can write there."))).work,
                    ..refused(name, &subject, Decider::Policy, reason)
                });
            }
            Verdict::Refuse => return Ok(refused(name, &subject, Decider::Policy, reason)),
            Verdict::AutoApprove => {
                self.control.progress(Progress::PermissionAutoApproved { call_id, name: name.clone(), reason });
                Decider::AutoApprove
            }
            Verdict::Ask if !self.setup.can_ask => {
                return Ok(refused(
                    name,
                    &subject,
                    Decider::Nobody,
                    format!("{reason}, and nobody is here to approve it"),
                ));
            }
            Verdict::Ask => {
                let diff = match action.preview.take().map(|preview| preview()).transpose() {
                    Ok(diff) => diff.flatten(),
                    // A call that cannot work is not worth a question.
                    Err(problem) => return Ok(settled(Outcome::error(problem))),
                };
                let (is_command, mut arguments) = (matches!(action.effect, Effect::Command { .. }), arguments);
                if let Some(shown) = arguments.as_object_mut().filter(|_| is_command) {
                    shown.insert("command".into(), action.effect.subject().into());
                }
                let request = ApprovalRequest {
                    is_command,
                    is_unconfined: is_command && decision.confinement == Confinement::None,
                    permit: self.setup.policy.now().permit_for(&action.effect, &*self.setup.disk),
                    name: name.clone(),
                    call_id,
                    arguments,
                    reason,
                    diff,
                };
                if let Err(no) = self.control.get_approval(request, &self.setup.policy).await? {
                    return Ok(refused(name, &subject, Decider::User, format!("{}, and {no}", decision.reason)));
                }
                // The mode may have changed while the question stood.
                let anew = self.setup.policy.now().decide(&action.effect, &*self.setup.disk);
                if anew.verdict == Verdict::Refuse {
                    return Ok(refused(name, &subject, Decider::Policy, anew.reason));
                } else if anew.confinement == Confinement::ReadOnly {
                    decision = anew;
                }
                Decider::User
            }
        };
        afterwards.reached.extend_from_slice(action.effect.paths());
        let (kind, record) = (
            if decision.only_reads { Kind::Reads } else { Kind::Changes },
            decided(&name, &subject, true, by, &decision.reason),
        );
        let (events, call_id) = (self.control.events.clone(), call.id.clone());
        let watcher =
            move |lines, open_line| drop(events.send(Event::Output { call_id: call_id.clone(), lines, open_line }));
        let grant = Grant {
            decision,
            cancel: self.control.cancel.clone(),
            messages: self.control.messages.subscribe(),
            watcher: self.setup.is_watched.then(|| Box::new(watcher) as _),
        };
        Ok(Admitted { call, work: async move { (action.run)(grant).await }.boxed(), kind, decision: record })
    }

    async fn run_together(&mut self, mut batch: Vec<Admitted<'_>>, afterwards: &mut Afterwards) -> Result<(), Failure> {
        self.control.check()?;
        self.session.record(batch.iter_mut().filter_map(|admitted| admitted.decision.take()).collect())?;
        let mut runs = Vec::new();
        for Admitted { call, work, kind, .. } in batch {
            let arguments = call.arguments_as_value();
            self.control.progress(Progress::ToolCallRequest {
                call_id: call.id.clone(),
                name: call.name.clone(),
                arguments,
            });
            runs.push(async move { (call, kind, work.await) });
        }
        let mut finished = stream::iter(runs).buffered(SIDE_BY_SIDE);
        while let Some((call, kind, outcome)) = finished.next().await {
            self.finish(call, kind, outcome, afterwards)?;
        }
        Ok(())
    }

    fn finish(
        &mut self,
        call: &ToolCall,
        kind: Kind,
        outcome: Outcome,
        afterwards: &mut Afterwards,
    ) -> Result<(), Failure> {
        let Outcome { text, image, is_error, seen, is_output, plan, diff, notices } = outcome;
        let as_record = if matches!(kind, Kind::Changes) { Record::FileWritten } else { Record::FileSeen };
        let mut text = self.setup.keeper.mask(text);
        notices.into_iter().for_each(|notice| self.control.emit(Event::Notice(notice)));
        match kind {
            Kind::Refused(refusal) => {
                self.refused.push(refusal);
                self.blocked = true;
            }
            Kind::Changes if !is_error => self.repeats.forget(),
            Kind::Changes | Kind::Reads => {}
        }
        self.blocked &= is_error;
        match is_error.then(|| self.repeats.failed(call, self.step)).flatten() {
            Some(Stuck::Tell(times)) => {
                text += &format!(
                    "\n\nYou have repeated this same call {times} times, and it has failed each time. Do something \
                     different, or stop and report what blocks you. More repeats will end the run."
                );
            }
            Some(Stuck::Stop(times)) => {
                let message =
                    format!("the model repeated one failing {} call {times} times; see its last result", call.name);
                afterwards.stuck = Some(Failure::error(message));
            }
            None => {}
        }
        let result = ToolResult { call_id: call.id.clone(), text, image, is_error };
        let mut records: Vec<_> = seen.into_iter().map(as_record).chain(plan.clone().map(Record::Plan)).collect();
        let conversation = &self.session.conversation;
        let (longest, number) =
            (longest_result(room(&conversation.gauge, self.window())), conversation.next + records.len() as u64);
        let (record, shown) = abridge::record(conversation, call, result, is_output, longest, number);
        records.push(record);
        self.session.record(records)?;
        plan.into_iter().for_each(|items| self.control.progress(Progress::Plan { items }));
        diff.into_iter().for_each(|diff| self.control.emit(Event::Edited { call_id: call.id.clone(), diff }));
        self.control.emit(Event::ToolResult(shown));
        Ok(())
    }
}
