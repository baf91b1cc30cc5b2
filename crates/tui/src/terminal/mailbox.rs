//! Waiting for a key, a signal or a message from another thread, with no timer running meanwhile.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

pub struct Mailbox<T> {
    post: Post<T>,
    bell: UnixStream,
    signals: SignalDelivery<UnixStream, SignalOnly>,
}

pub struct Post<T>(Arc<(Mutex<Vec<T>>, UnixStream)>);

impl<T> Clone for Post<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Post<T> {
    pub fn send(&self, message: T) {
        let mut messages = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        messages.push(message);
        if messages.len() == 1 {
            let _ = (&self.0.1).write(&[0]);
        }
    }
}

#[derive(Default)]
pub struct Ready {
    pub keys: bool,
    pub signals: bool,
    pub messages: bool,
}

impl<T> Mailbox<T> {
    pub fn new(signals: &[c_int]) -> io::Result<Self> {
        let ((bell, rope), (read, write)) = (UnixStream::pair()?, UnixStream::pair()?);
        bell.set_nonblocking(true)?;
        let signals = SignalDelivery::with_pipe(read, write, SignalOnly, signals)?;
        Ok(Self { post: Post(Arc::new((Mutex::default(), rope))), bell, signals })
    }

    pub fn post(&self) -> Post<T> {
        self.post.clone()
    }

    pub fn wait(&self, for_keys: bool, for_messages: bool, at_most: Option<Duration>) -> Ready {
        let stdin = io::stdin();
        let signals = self.signals.get_read().as_fd();
        // What is not waited for is replaced, since a hangup is reported whatever is asked.
        let or_signals = |is_wanted, source| if is_wanted { source } else { signals };
        let mut sources = [or_signals(for_keys, stdin.as_fd()), signals, or_signals(for_messages, self.bell.as_fd())]
            .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        if poll(&mut sources, at_most.and_then(|wait| Timespec::try_from(wait).ok()).as_ref()).is_err() {
            return Ready::default();
        }
        let [keys, signals, messages] = sources.map(|source| !source.revents().is_empty());
        Ready { keys: keys && for_keys, signals, messages: messages && for_messages }
    }

    pub fn signals(&mut self) -> Vec<c_int> {
        self.signals.pending().collect()
    }

    pub fn messages(&mut self) -> Vec<T> {
        let _ = self.bell.read(&mut [0; 16]);
        std::mem::take(&mut self.post.0.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
