//! Waiting for the user in the middle of a turn.

use lathe_policy::LivePolicy;
use lathe_protocol::{Answer, ApprovalRequest, Event, Failure, Progress, Question};

use crate::Outcome;
use crate::control::Control;

impl Control {
    /// The inner error says how the user declined.
    pub async fn get_approval(
        &self,
        request: ApprovalRequest,
        policy: &LivePolicy,
    ) -> Result<Result<(), String>, Failure> {
        let call_id = request.call_id.clone();
        let answer = self.ask(&call_id, Event::Progress(Progress::ApprovalRequest(request))).await?;
        self.progress(Progress::ApprovalAnswered { call_id, approved: answer.is_yes() });
        Ok(match answer {
            Answer::Yes => Ok(()),
            Answer::Permit(permit) => {
                policy.change(|policy| policy.grant(permit));
                Ok(())
            }
            Answer::No => Err("the user said no".into()),
            Answer::Words(why) => Err(format!("the user said no: {why:?}")),
        })
    }

    pub async fn put_question(&self, call_id: &str, question: Question) -> Result<Outcome, Failure> {
        Ok(match self.ask(call_id, Event::Question { call_id: call_id.into(), question }).await? {
            Answer::Words(choice) => Outcome::text(format!("The user answers: {choice}")),
            _ => Outcome::text("The user gave no answer. Decide for yourself, and say what you assumed."),
        })
    }
}
