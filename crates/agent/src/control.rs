//! A turn's line to its front end: events out, interruptions and answers in.

use std::sync::{Mutex, OnceLock, PoisonError};

use lathe_protocol::{Answer, Event, Failure, Progress, Prompt};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

pub struct Control {
    /// Unbounded, so that a slow reader cannot hold up a cancellation. It holds no more than the conversation does.
    pub events: UnboundedSender<Event>,
    pub cancel: CancellationToken,
    reason: OnceLock<Failure>,
    question: Mutex<Option<(String, oneshot::Sender<Answer>)>>,
    no_answers: CancellationToken,
    /// What the user has said since the last step.
    pub messages: watch::Sender<Vec<Prompt>>,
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

    /// `event` puts the question.
    pub async fn ask(&self, call_id: &str, event: Event) -> Result<Answer, Failure> {
        let (answer, answered) = oneshot::channel();
        *self.question.lock().unwrap_or_else(PoisonError::into_inner) = Some((call_id.into(), answer));
        self.emit(event);
        let answer = async {
            tokio::select! {
                biased;
                answer = answered => answer.unwrap_or(Answer::No),
                () = self.no_answers.cancelled() => Answer::No,
            }
        };
        let answer = self.interruptible(answer).await?;
        self.check().map(|()| answer)
    }

    pub fn stop_asking(&self) {
        self.no_answers.cancel();
    }

    pub fn take_messages(&self) -> Vec<Prompt> {
        self.messages.send_replace(Vec::new())
    }

    pub fn answer(&self, call_id: &str, answer: Answer) {
        let mut question = self.question.lock().unwrap_or_else(PoisonError::into_inner);
        match question.take_if(|(asked, _)| asked == call_id) {
            Some((_, asker)) => _ = asker.send(answer),
            None => {
                self.progress(Progress::InputError { message: format!("no question about the call {call_id} is open") })
            }
        }
    }
}
