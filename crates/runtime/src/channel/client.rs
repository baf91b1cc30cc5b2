use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use lathe_protocol::{Failure, Line};
use rustix::net::sockopt::socket_peercred;

use super::{Answer, Ask, address};

const ANSWER_WAIT: Duration = Duration::from_secs(5);

pub struct Connection {
    pub answer: Answer,
    reader: BufReader<UnixStream>,
}

impl Connection {
    /// It blocks until the run has answered.
    pub fn open(session_folder: &Path, ask: &Ask) -> Result<Self, Failure> {
        let exchange = || -> io::Result<Self> {
            let mut stream = UnixStream::connect(address(&File::open(session_folder)?))?;
            stream.set_read_timeout(Some(ANSWER_WAIT))?;
            writeln!(stream, "{}", serde_json::to_string(ask)?)?;
            let (mut reader, mut line) = (BufReader::new(stream), String::new());
            reader.read_line(&mut line).map_err(|error| match socket_peercred(reader.get_ref()) {
                Ok(peer) if error.kind() == io::ErrorKind::WouldBlock => {
                    io::Error::other(format!("its process, {}, may be suspended", peer.pid.as_raw_pid()))
                }
                _ => error,
            })?;
            reader.get_ref().set_read_timeout(None)?;
            Ok(Self { answer: serde_json::from_str(&line)?, reader })
        };
        let connection = exchange().map_err(|error| {
            Failure::error(format!("the run does not answer ({error}); `lathe jobs` shows whether it has ended"))
        })?;
        connection.answer.error.clone().map_or(Ok(connection), |error| Err(Failure::error(error)))
    }

    /// Shutting this down ends [`Self::lines`].
    pub fn stream(&self) -> io::Result<UnixStream> {
        self.reader.get_ref().try_clone()
    }

    /// After [`Ask::Follow`], until the run ends.
    pub fn lines(self) -> impl Iterator<Item = Line> {
        self.reader.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
    }
}
