//! Taking a front end's operations: between turns, and while one runs.

use std::collections::VecDeque;
use std::pin::pin;

use lathe_policy::LivePolicy;
use lathe_protocol::{Event, Failure, ModelCall, Operation, Prompt, Record};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::control::Control;
use crate::{Agent, turn};

pub enum Work {
    Prompt(Prompt),
    Resume,
    /// With what the summary should keep.
    Compact(String),
}

#[derive(Default)]
struct Inbox {
    work: VecDeque<Work>,
    /// They wait for the journal, which a running turn holds.
    charges: Vec<ModelCall>,
    is_closed: bool,
    is_stopped: bool,
}

impl Inbox {
    fn take(&mut self, operation: Operation, control: &Control, policy: &LivePolicy) {
        match operation {
            Operation::Prompt(prompt) => self.work.push_back(Work::Prompt(prompt)),
            Operation::Resume => self.work.push_back(Work::Resume),
            Operation::Compact(focus) => self.work.push_back(Work::Compact(focus)),
            Operation::Message(prompt) => control.messages.send_modify(|messages| messages.push(prompt)),
            Operation::Withdraw => control
                .emit(Event::Withdrawn(control.take_messages().iter().map(|message| message.words().into()).collect())),
            Operation::Interrupt(reason) => control.interrupt(reason),
            Operation::Answer { call_id, answer } => control.answer(&call_id, answer),
            Operation::SetMode(mode) => policy.change(|policy| policy.mode = mode),
            Operation::Charge(call) => self.charges.push(call),
            Operation::Close { drops_queue } => {
                (self.is_closed, self.is_stopped) = (true, self.is_stopped || drops_queue);
                control.stop_asking();
            }
        }
    }
}

impl Agent {
    /// Runs a turn for each prompt, until the front end closes, or drops its sender.
    pub async fn serve(mut self, mut operations: UnboundedReceiver<Operation>, events: UnboundedSender<Event>) {
        let (mut inbox, policy) = (Inbox::default(), self.setup.policy.clone());
        loop {
            let budget_used = self.session.conversation.run.spent.tokens;
            let charges = inbox.charges.drain(..).map(|call| Record::ModelCall(ModelCall { budget_used, ..call }));
            let control = Control::new(events.clone());
            if let Err(failure) = self.session.record(charges.collect()) {
                control.emit(Event::Notice(failure.message));
            }
            match inbox.work.pop_front().filter(|_| !inbox.is_stopped) {
                Some(work) => self.work(work, &mut inbox, &mut operations, &control).await,
                None if inbox.is_closed => return,
                None => match operations.recv().await {
                    Some(operation) => inbox.take(operation, &control, &policy),
                    None => return,
                },
            }
            inbox.work.extend(control.take_messages().into_iter().map(Work::Prompt));
        }
    }

    async fn work(
        &mut self,
        work: Work,
        inbox: &mut Inbox,
        operations: &mut UnboundedReceiver<Operation>,
        control: &Control,
    ) {
        if let Some(setup) = self.next_setup.take() {
            self.setup = setup;
        }
        if inbox.is_closed {
            control.stop_asking();
        }
        let (mut turn, mut is_connected) = (pin!(turn::run(&self.setup, &mut self.session, control, work)), true);
        let result = loop {
            tokio::select! {
                biased;
                operation = operations.recv(), if is_connected => match operation {
                    Some(operation) => inbox.take(operation, control, &self.setup.policy),
                    None => {
                        is_connected = false;
                        control.interrupt(Failure::error("the front end went away"));
                    }
                },
                result = &mut turn => break result,
            }
        };
        control.emit(Event::Finished(Box::new(result)));
    }
}
