//! A turn's line to its front end: events out, interruptions and answers in.

use std::sync::{Mutex, OnceLock, PoisonError};

use lathe_protocol::{ApprovalRequest, Event, Failure, Progress};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

pub struct Control {
    /// Unbounded, so that a slow reader cannot hold up a cancellation. It holds no more than the conversation does.
    events: UnboundedSender<Event>,
    pub cancel: CancellationToken,
    reason: OnceLock<Failure>,
    question: Mutex<Option<(String, oneshot::Sender<bool>)>>,
    no_answers: CancellationToken,
    /// What the user has said since the last step.
    pub messages: watch::Sender<Vec<String>>,
}

impl Control {
    pub fn new(events: UnboundedSender<Event>) -> Self {
        Self {
            events,
            cancel: CancellationToken::new(),
            reason: OnceLock::new(),
            question: Mutex::default(),
            no_answers: CancellationToken::new(),
            messages: watch::Sender::default(),
        }
    }

    pub fn emit(&self, event: Event) {
        // With no reader left, the turn is being interrupted anyway.
        let _ = self.events.send(event);
    }

    pub fn progress(&self, progress: Progress) {
        self.emit(Event::Progress(progress));
    }

    pub fn interrupt(&self, reason: Failure) {
        self.reason.get_or_init(|| reason);
        self.cancel.cancel();
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.reason.get().cloned().map_or(Ok(()), Err)
    }

    /// Drops `work` if the turn is interrupted first.
    pub async fn interruptible<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let outcome = self.cancel.run_until_cancelled(work).await;
        outcome.ok_or_else(|| self.reason.wait().clone())
    }

    pub async fn ask(&self, request: ApprovalRequest) -> Result<bool, Failure> {
        let (answer, answered) = oneshot::channel();
        *self.question.lock().unwrap_or_else(PoisonError::into_inner) = Some((request.call_id.clone(), answer));
        let call_id = request.call_id.clone();
        self.progress(Progress::ApprovalRequest(request));
        let answer = async {
            tokio::select! {
                biased;
                answer = answered => answer == Ok(true),
                () = self.no_answers.cancelled() => false,
            }
        };
        let approved = self.interruptible(answer).await?;
        self.check()?;
        self.progress(Progress::ApprovalAnswered { call_id, approved });
        Ok(approved)
    }

    pub fn stop_asking(&self) {
        self.no_answers.cancel();
    }

    pub fn deliver(&self, message: String) {
        self.messages.send_modify(|messages| messages.push(message));
    }

    pub fn answer(&self, call_id: &str, approved: bool) {
        let mut question = self.question.lock().unwrap_or_else(PoisonError::into_inner);
        match question.take_if(|(asked, _)| asked == call_id) {
            Some((_, answer)) => _ = answer.send(approved),
            None => {
                self.progress(Progress::InputError { message: format!("no question about the call {call_id} is open") })
            }
        }
    }
}
