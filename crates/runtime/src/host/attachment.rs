//! Watching and steering another process's run, through its control channel.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use lathe_protocol::{Answer, Event, Failure, Input, Operation, Progress};

use super::{News, Tell};
use crate::channel::{Ask, Connection};

pub struct Attachment {
    session_folder: PathBuf,
    stream: UnixStream,
}

impl Attachment {
    pub fn open(session_folder: PathBuf, tell: Tell) -> Result<Self, Failure> {
        let mut connection = Connection::open(&session_folder, &Ask::Follow)?;
        let (stream, waiting) = (connection.stream().map_err(Failure::error)?, connection.answer.approval.take());
        std::thread::spawn(move || {
            let waiting = waiting.map(|request| Event::Progress(Progress::ApprovalRequest(request)));
            let events = connection.lines().filter_map(|line| line.into_event().ok());
            waiting.into_iter().chain(events).for_each(|event| tell(News::Event(event)));
            tell(News::Detached);
        });
        Ok(Self { session_folder, stream })
    }

    pub fn say(&self, words: &str) -> Result<(), Failure> {
        self.send(Input::Message { text: words.into() })
    }

    pub fn answer(&self, operation: Operation) -> Result<(), Failure> {
        let Operation::Answer { call_id, answer } = operation else { return Ok(()) };
        let approved = answer.is_yes();
        self.send(Input::Answer {
            call_id,
            approved,
            reason: if let Answer::Words(why) = answer { Some(why) } else { None },
        })
    }

    fn send(&self, input: Input) -> Result<(), Failure> {
        Connection::open(&self.session_folder, &Ask::Input(input)).map(drop)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
