//! One step of a script: an answer of the model, or a fault in its place.

use serde_json::{Value, json};

#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// Each call's name, and its arguments as they are streamed.
    pub calls: Vec<(String, String)>,
    pub reasons: bool,
    pub hits_output_limit: bool,
    /// The characters in each delta, if not the usual number.
    pub delta_size: Option<usize>,
    /// Uncached, cached and output tokens, if not the usual 1,000, 0 and 20.
    pub tokens: Option<[u64; 3]>,
    /// Events exactly as they are to be sent.
    pub events: Vec<Value>,
    /// The pause after each event, as a slow model makes.
    pub pace: Option<std::time::Duration>,
    pub fault: Option<Fault>,
    pub before: Option<Box<dyn FnOnce() + Send>>,
}

pub enum Fault {
    Status {
        code: u16,
        body: Value,
        headers: String,
    },
    /// The body ends properly, but with this many events missing.
    EndsEarly(usize),
    /// The connection stays open and silent, with this many events missing.
    Stalls(usize),
    /// The connection is closed with no response.
    HangsUp,
}

pub fn says(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn streams(events: impl Into<Vec<Value>>) -> Reply {
    Reply { events: events.into(), ..Reply::default() }
}

pub fn calls(name: &str, arguments: Value) -> Reply {
    Reply { calls: vec![(name.into(), arguments.to_string())], ..Reply::default() }
}

pub fn runs(command: &str) -> Reply {
    calls("run_command", json!({"command": command}))
}

pub fn reads(path: &str) -> Reply {
    calls("read_file", json!({"path": path}))
}

pub fn writes(path: &str, content: &str) -> Reply {
    calls("write_file", json!({"path": path, "content": content}))
}

pub fn edits(path: &str, old: &str, new: &str) -> Reply {
    calls("edit_file", json!({"path": path, "edits": [{"old": old, "new": new}]}))
}

/// Asks for a retry after a millisecond, so that tests need not wait.
pub fn fails(code: u16, message: &str) -> Reply {
    document(code, json!({"error": {"message": message}}))
}

pub fn hangs_up() -> Reply {
    Reply { fault: Some(Fault::HangsUp), ..Reply::default() }
}

/// JSON in place of a stream.
pub fn document(code: u16, body: Value) -> Reply {
    Reply { fault: Some(Fault::Status { code, body, headers: "retry-after-ms: 1\r\n".into() }), ..Reply::default() }
}

impl Reply {
    /// Adds the calls of `other` to this reply.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    pub fn with_reasoning(self) -> Self {
        Self { reasons: true, ..self }
    }

    pub fn with_headers(mut self, lines: &str) -> Self {
        if let Some(Fault::Status { headers, .. }) = &mut self.fault {
            *headers = format!("{lines}\r\n");
        }
        self
    }

    pub fn without_last(self, events: usize) -> Self {
        Self { fault: Some(Fault::EndsEarly(events)), ..self }
    }

    pub fn stalling_before_last(self, events: usize) -> Self {
        Self { fault: Some(Fault::Stalls(events)), ..self }
    }

    /// Does something while lathe waits for this reply, as a user might.
    pub fn after(self, action: impl FnOnce() + Send + 'static) -> Self {
        Self { before: Some(Box::new(action)), ..self }
    }
}
