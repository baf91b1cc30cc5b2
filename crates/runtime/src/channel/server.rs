use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lathe_protocol::{
    ApprovalRequest, Event, Exit, Failure, Input, Line, Numbering, Operation, OwnLine, Progress, SessionInfo,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender, WeakUnboundedSender};
use tokio::task::JoinSet;

use super::{Answer, Ask, address};

const MAX_ASK_BYTES: u64 = 1 << 20;
const ASK_WAIT: Duration = Duration::from_secs(10);
/// A follower that is this many lines behind is dropped, so that it can hold up neither the run nor its memory.
const MOST_LINES_BEHIND: usize = 4096;
const LAST_LINES_WAIT: Duration = Duration::from_secs(1);

type Peer = mpsc::Sender<Arc<str>>;

/// Stands between the loop and its front end, and lets other processes in.
pub struct Relay {
    session_folder: PathBuf,
    info: SessionInfo,
    operations: WeakUnboundedSender<Operation>,
    is_single_turn: bool,
    has_ended: bool,
    approval: Option<ApprovalRequest>,
    numbering: Numbering,
    followers: Vec<Peer>,
}

impl Relay {
    pub fn new(
        session_folder: PathBuf,
        info: SessionInfo,
        operations: &UnboundedSender<Operation>,
        is_single_turn: bool,
    ) -> Self {
        let (operations, numbering) = (operations.downgrade(), Numbering::default());
        Self {
            session_folder,
            info,
            operations,
            is_single_turn,
            has_ended: false,
            approval: None,
            numbering,
            followers: Vec::new(),
        }
    }

    /// Passes the events on until there are no more. It must share the loop's thread: a message that it has taken is
    /// then sure to reach a turn that it has not yet seen end.
    pub async fn run(mut self, mut events: UnboundedReceiver<Event>, front_end: UnboundedSender<Event>) {
        let (asks_in, mut asks) = mpsc::unbounded_channel();
        let (mut listener, mut peers) = (self.listen().ok(), JoinSet::new());
        loop {
            tokio::select! {
                biased;
                event = events.recv() => {
                    let Some(event) = event else { break };
                    // A new session has its folder from here on. On a file system without sockets, the run is alone.
                    if listener.is_none() && matches!(event, Event::Progress(Progress::RunStarted { .. })) {
                        listener = self.listen().ok();
                    }
                    self.note(&event);
                    let _ = front_end.send(event);
                }
                Some((ask, peer)) = asks.recv() => self.answer(ask, peer),
                Some(Ok((stream, _))) = async { Some(listener.as_ref()?.accept().await) } => {
                    while peers.try_join_next().is_some() {}
                    peers.spawn(serve(stream, asks_in.clone()));
                }
            }
        }
        drop((self, front_end, listener, asks));
        let _ = tokio::time::timeout(LAST_LINES_WAIT, peers.join_all()).await;
    }

    fn listen(&self) -> io::Result<UnixListener> {
        let folder = File::open(&self.session_folder)?;
        let _ = fs::remove_file(address(&folder));
        UnixListener::bind(address(&folder))
    }

    fn note(&mut self, event: &Event) {
        match event {
            Event::Progress(Progress::ApprovalRequest(request)) => self.approval = Some(request.clone()),
            Event::Progress(Progress::ApprovalAnswered { .. }) => self.approval = None,
            Event::Finished(_) => (self.approval, self.has_ended) = (None, self.is_single_turn),
            _ => {}
        }
        if self.followers.is_empty() {
            self.numbering.skip(event);
        } else if let Some(line) = self.numbering.line(event).map(|line| json_line(&line)) {
            self.followers.retain(|follower| follower.try_send(line.clone()).is_ok());
        }
    }

    fn answer(&mut self, ask: Ask, peer: Peer) {
        let (approval, is_follower) = (self.approval.clone(), matches!(ask, Ask::Follow));
        let _ = peer.try_send(json_line(&Answer {
            error: self.pass_on(ask).err().map(Into::into),
            pid: std::process::id(),
            approval,
        }));
        if is_follower && !self.has_ended {
            let _ = peer.try_send(json_line(&Line::Own(OwnLine::Session(self.info.clone()))));
            self.followers.push(peer);
        }
    }

    fn pass_on(&mut self, ask: Ask) -> Result<(), &'static str> {
        let operations = self.operations.upgrade().filter(|_| !self.has_ended).ok_or("the run has just ended")?;
        let stop = || Operation::Interrupt(Failure::new(Exit::Signal, "stopped from another process"));
        let operation = match ask {
            Ask::Status | Ask::Follow => return Ok(()),
            Ask::Stop => {
                let _ = operations.send(Operation::Close { drops_queue: true });
                stop()
            }
            Ask::Input(Input::Interrupt) => stop(),
            Ask::Input(Input::Prompt { text } | Input::Message { text }) if text.trim().is_empty() => {
                return Err("the message is empty");
            }
            Ask::Input(Input::Prompt { text } | Input::Message { text }) => Operation::Message(text.into()),
            Ask::Input(Input::Answer { call_id, approved, reason }) => {
                self.approval
                    .take_if(|request| request.call_id == call_id)
                    .ok_or("the run is not waiting for that answer")?;
                Operation::Answer { call_id, answer: lathe_protocol::Answer::new(approved, reason) }
            }
        };
        operations.send(operation).map_err(|_| "the run has just ended")
    }
}

fn json_line(value: &impl serde::Serialize) -> Arc<str> {
    (serde_json::to_string(value).unwrap_or_default() + "\n").into()
}

async fn serve(mut stream: UnixStream, asks: UnboundedSender<(Ask, Peer)>) -> io::Result<()> {
    let peer = stream.peer_cred()?;
    let is_the_users =
        peer.uid() == rustix::process::geteuid().as_raw() && peer.pid().is_some_and(lathe_shell::is_outsider);
    let mut line = String::new();
    tokio::time::timeout(ASK_WAIT, BufReader::new((&mut stream).take(MAX_ASK_BYTES)).read_line(&mut line)).await??;
    let ask = match is_the_users {
        true => serde_json::from_str(&line).map_err(|error| format!("that is no request of at most 1 MiB: {error}")),
        false => Err("a run takes no orders from its own commands, or from another user".into()),
    };
    let (peer, mut lines) = mpsc::channel(MOST_LINES_BEHIND);
    match ask {
        Ok(ask) => drop(asks.send((ask, peer))),
        Err(error) => {
            return stream.write_all(json_line(&Answer { error: Some(error), ..Answer::default() }).as_bytes()).await;
        }
    }
    while let Some(line) = lines.recv().await {
        stream.write_all(line.as_bytes()).await?;
    }
    Ok(())
}
