//! Between turns, for as long as a command of the model's lives, somebody must still watch what it does.

use std::sync::Arc;
use std::time::Duration;

use lathe_protocol::Event;
use lathe_tools::Context;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{News, Running, Tell};

const INTERVAL: Duration = Duration::from_millis(500);
const STILL_GUARDED: &str = "a command of the model's is still running. Until it ends, new git hooks, git settings that run \
    programs and changes to lathe's project settings are put back, even yours";

/// Passes the loop's events on, until there are no more.
pub async fn pass_on(mut events: UnboundedReceiver<Event>, context: Arc<Context>, tell: &Tell) {
    let (mut patrols, mut was_armed, mut known) = (false, false, Vec::new());
    loop {
        let event = tokio::select! {
            event = events.recv() => match event {
                Some(event) => Some(event),
                None => return,
            },
            () = tokio::time::sleep(INTERVAL), if patrols => None,
        };
        let is_between_turns = matches!(event, None | Some(Event::Finished(_)));
        patrols &= !matches!(event, Some(Event::Prompted(_)));
        event.into_iter().for_each(|event| tell(News::Event(event)));
        if is_between_turns {
            let mut safekeeping = context.safekeeping();
            let (put_back, is_armed) = (safekeeping.patrol(), safekeeping.is_armed());
            let warning = (!std::mem::replace(&mut was_armed, is_armed) && is_armed).then(|| STILL_GUARDED.into());
            put_back.into_iter().chain(warning).for_each(|notice| tell(News::Event(Event::Notice(notice))));
            let running = context.shell.background.running().into_iter();
            let running = Vec::from_iter(running.map(|command| Running { id: command.id, line: command.line.clone() }));
            patrols = is_armed || !running.is_empty();
            if std::mem::replace(&mut known, running.clone()) != running {
                tell(News::Background(running));
            }
        }
    }
}
