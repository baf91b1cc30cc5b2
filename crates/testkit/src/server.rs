//! A model server on loopback that plays a script. It speaks HTTP by hand, in order to cut and stall streams.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with};
use serde_json::{Value, json};

use crate::reply::Fault;
use crate::{Reply, Request, document, events, fails, says};

const SKIMMED_BYTES: usize = 400;

/// Fails the test, when it is dropped, if it had to reject a request.
pub struct ScriptedModel {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    script: Box<dyn FnMut(&Request) -> Reply + Send>,
    requests: Vec<Request>,
    /// By path. Requests for these never reach the script, and are not kept.
    documents: HashMap<String, Value>,
    rejections: Vec<String>,
    skims: bool,
    closed: bool,
}

impl ScriptedModel {
    /// Plays the replies in turn, and then says "Done." to everything.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        Self::answering(move |request| match request.size {
            0 => fails(404, "No such page"),
            _ => replies.next().unwrap_or_else(|| says("Done.")),
        })
    }

    pub fn answering(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            script: Box::new(script),
            requests: Vec::new(),
            documents: HashMap::from([
                ("/api/show".into(), json!({"capabilities": ["completion", "tools", "thinking", "vision"]})),
                ("/api/ps".into(), json!({"models": []})),
            ]),
            rejections: Vec::new(),
            skims: false,
            closed: false,
        }));
        let shared = state.clone();
        thread::spawn(move || {
            let is_open = |_: &_| shared.lock().is_ok_and(|state| !state.closed);
            for (connection, stream) in listener.incoming().flatten().take_while(is_open).enumerate() {
                let state = shared.clone();
                thread::spawn(move || serve(stream, connection, &state).is_ok());
            }
        });
        Self { url, state }
    }

    /// For long runs. It checks nothing, and a request's body is only its first bytes, as a string.
    pub fn skimming(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let model = Self::answering(script);
        model.state.lock().unwrap().skims = true;
        model
    }

    pub fn serving(self, path: &str, document: Value) -> Self {
        self.state.lock().unwrap().documents.insert(path.into(), document);
        self
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn last_request(&self) -> Request {
        self.state.lock().unwrap().requests.last().expect("the model was never called").clone()
    }

    /// What every call of the conversation has returned.
    pub fn results(&self) -> Vec<String> {
        self.last_request().results()
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        if !thread::panicking() {
            let rejections = self.state.lock().unwrap().rejections.clone();
            assert_eq!(rejections, [""; 0], "a real provider would reject these requests");
        }
        // Wakes the listener, so that it ends.
        self.state.lock().unwrap_or_else(PoisonError::into_inner).closed = true;
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

/// An address that refuses every connection: this process holds its port, and does not listen.
pub fn closed_url() -> &'static str {
    static HELD: LazyLock<(TcpListener, String)> = LazyLock::new(|| {
        let socket = socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None).unwrap();
        bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0)).unwrap();
        let socket = TcpListener::from(socket);
        let url = format!("http://{}", socket.local_addr().unwrap());
        (socket, url)
    });
    &HELD.1
}

fn serve(mut stream: TcpStream, connection: usize, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let skims = state.lock().unwrap().skims;
        let request = read_request(&mut reader, connection, skims)?;
        let served = state.lock().unwrap().documents.get(request.route()).cloned();
        if let Some(served) = served {
            stream.write_all(&respond(&document(200, served), &request, 0))?;
            continue;
        }
        let (mut reply, serial) = {
            let mut state = state.lock().unwrap();
            let reply = match request.check() {
                Ok(()) => (state.script)(&request),
                Err(problem) => {
                    state.rejections.push(problem.clone());
                    fails(400, &problem)
                }
            };
            state.requests.push(request.clone());
            (reply, state.requests.len() - 1)
        };
        if let Some(action) = reply.before.take() {
            action();
        }
        if matches!(reply.fault, Some(Fault::HangsUp)) {
            return Ok(());
        }
        let response = respond(&reply, &request, serial);
        state.lock().unwrap().requests[serial].answered = Instant::now();
        let Some(pause) = reply.pace else {
            stream.write_all(&response)?;
            continue;
        };
        for event in String::from_utf8_lossy(&response).split_inclusive("\n\n") {
            stream.write_all(event.as_bytes())?;
            thread::sleep(pause);
        }
    }
}

fn read_request(reader: &mut BufReader<TcpStream>, connection: usize, skims: bool) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut fields = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head).map_err(io::Error::other)?;
    let header =
        |field: &httparse::Header<'_>| (field.name.to_lowercase(), String::from_utf8_lossy(field.value).into());
    let headers: HashMap<String, String> = parsed.headers.iter().map(header).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let (arrived, path) = (Instant::now(), parsed.path.unwrap_or_default().to_owned());
    let size = body.len();
    body.truncate(if skims { SKIMMED_BYTES } else { size });
    Ok(Request {
        path,
        headers,
        size,
        body: serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
        connection,
        arrived,
        answered: arrived,
    })
}

fn respond(reply: &Reply, request: &Request, serial: usize) -> Vec<u8> {
    let (missing, ending) = match &reply.fault {
        Some(Fault::Status { code, body, headers }) => {
            let body = body.to_string();
            return format!("HTTP/1.1 {code} Scripted\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()).into();
        }
        Some(Fault::Stalls(missing)) => (*missing, ""),
        Some(Fault::EndsEarly(missing)) => (*missing, "0\r\n\r\n"),
        Some(Fault::HangsUp) | None => (0, "0\r\n\r\n"),
    };
    let events = events::encode(reply, request, serial);
    let body = events[..events.len() - missing].concat();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked";
    [format!("{head}\r\n\r\n{:x}\r\n", body.len()).as_bytes(), &body, b"\r\n", ending.as_bytes()].concat()
}
