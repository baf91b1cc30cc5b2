//! The JSON stream. Each line is written whole, as soon as it is known.

use std::io::{self, Write};

use lathe_protocol::{Event, Line, Numbering, OwnLine, SessionInfo};

pub struct JsonLines {
    out: Box<dyn Write + Send>,
    /// Held back until the turn has begun, since only then can the session be resumed.
    session: Option<SessionInfo>,
    numbering: Numbering,
}

impl JsonLines {
    pub fn new(out: impl Write + Send + 'static) -> Self {
        Self { out: Box::new(out), session: None, numbering: Numbering::default() }
    }

    pub fn begin(&mut self, session: SessionInfo) {
        self.session = Some(session);
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        let Some(line) = self.numbering.line(event) else { return Ok(()) };
        let mut bytes = Vec::new();
        for line in self.session.take().map(|session| Line::Own(OwnLine::Session(session))).into_iter().chain([line]) {
            serde_json::to_writer(&mut bytes, &line)?;
            bytes.push(b'\n');
        }
        self.out.write_all(&bytes)
    }
}
