//! Asking a language server about one file. It is started for that, and stopped afterwards.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use lathe_config::find_on_path;
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use crate::{Diagnostic, Severity, Target};

/// A server may send a file's diagnostics in several rounds.
const QUIET: Duration = Duration::from_millis(400);
const LARGEST_MESSAGE: usize = 16 << 20;
const INITIALIZE: u8 = 1;
const PULL: u8 = 2;

/// Endings, the protocol's name for their language, and commands in the order of choice.
const SERVERS: &[(&str, &str, &[&str])] = &[
    ("go", "go", &["gopls serve"]),
    ("py pyi", "python", &["basedpyright-langserver --stdio", "pyright-langserver --stdio"]),
    ("c", "c", CLANGD),
    ("h cc cpp cxx hpp hh", "cpp", CLANGD),
    ("ts mts cts", "typescript", TYPESCRIPT),
    ("tsx", "typescriptreact", TYPESCRIPT),
    ("js mjs cjs", "javascript", TYPESCRIPT),
    ("jsx", "javascriptreact", TYPESCRIPT),
];
const CLANGD: &[&str] = &["clangd --background-index=false"];
const TYPESCRIPT: &[&str] = &["typescript-language-server --stdio"];

#[derive(Clone, Copy)]
pub struct LanguageServer {
    command: &'static str,
    language: &'static str,
}

struct Wire<W> {
    incoming: UnboundedReceiver<Vec<u8>>,
    unread: Vec<u8>,
    outgoing: W,
}

impl<W: AsyncWrite + Unpin> Wire<W> {
    async fn send(&mut self, mut message: Value) -> Result<(), String> {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.outgoing.write_all(framed.as_bytes()).await.map_err(|_| "it ended before it had answered".into())
    }

    /// Loses nothing if it is dropped.
    async fn receive(&mut self) -> Result<Value, String> {
        loop {
            if let Some(end) = self.unread.windows(4).take(1024).position(|bytes| bytes == b"\r\n\r\n") {
                let head = String::from_utf8_lossy(&self.unread[..end]).to_lowercase();
                let length =
                    head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse::<u32>().ok());
                let body = end + 4..end + 4 + length.ok_or("it does not speak the protocol")? as usize;
                if let Some(message) = self.unread.get(body.clone()).map(serde_json::from_slice) {
                    self.unread.drain(..body.end);
                    return message.map_err(|error| format!("it sent something other than JSON ({error})"));
                }
            }
            if self.unread.len() > LARGEST_MESSAGE {
                return Err("it sent too long a message".into());
            }
            self.unread.extend(self.incoming.recv().await.ok_or("it ended before it had answered")?);
        }
    }
}

impl LanguageServer {
    pub(crate) fn for_file(target: &Target<'_>) -> Option<Self> {
        let (_, language, commands) =
            SERVERS.iter().find(|(endings, ..)| target.path.is_file() && target.holds(endings))?;
        let mut servers = commands.iter().map(|command| Self { command, language });
        servers.find(|server| find_on_path(server.name()).is_some())
    }

    pub fn name(&self) -> &'static str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// Its log must stay out of its answers.
    pub(crate) fn line(&self) -> String {
        format!("{} 2>/dev/null", self.command)
    }

    /// `incoming` has what it prints. This waits for as long as the server lives.
    pub async fn ask(
        &self,
        incoming: UnboundedReceiver<Vec<u8>>,
        outgoing: impl AsyncWrite + Unpin,
        Target { root, path }: Target<'_>,
        text: &str,
    ) -> Result<Vec<Diagnostic>, String> {
        let [root_uri, uri] = [root, path].map(|path| Url::from_file_path(path).map(String::from).unwrap_or_default());
        let mut wire = Wire { incoming, unread: Vec::new(), outgoing };
        let opening = json!({
            "processId": null, "rootUri": root_uri, "workspaceFolders": [{"uri": root_uri, "name": "workspace"}],
            "capabilities": {"textDocument": {"publishDiagnostics": {}, "diagnostic": {}}, "window": {"workDoneProgress": true}},
            "initializationOptions": {"disableAutomaticTypingAcquisition": true},
        });
        wire.send(json!({"id": INITIALIZE, "method": "initialize", "params": opening})).await?;
        let (mut found, mut works) = (None, HashSet::new());
        loop {
            let message = match &mut found {
                Some(found) if works.is_empty() => match tokio::time::timeout(QUIET, wire.receive()).await {
                    Ok(message) => message?,
                    Err(_) => return Ok(std::mem::take(found)),
                },
                _ => wire.receive().await?,
            };
            let (id, about, result) = (&message["id"], &message["params"], &message["result"]);
            let is_our_file = || {
                about["uri"].as_str().and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok()).as_deref() == Some(path)
            };
            match message["method"].as_str() {
                Some("textDocument/publishDiagnostics") if is_our_file() => {
                    found = Some(diagnostics(&about["diagnostics"], path))
                }
                Some("$/progress") if about["value"]["kind"] == "end" => {
                    _ = works.remove(&about["token"].to_string());
                }
                Some("$/progress") => _ = works.insert(about["token"].to_string()),
                Some(_) if id.is_null() => {}
                Some(_) => {
                    // It is told that nothing is set, whatever it asks for.
                    let settings = about["items"].as_array().map(|items| vec![Value::Null; items.len()]);
                    wire.send(json!({"id": id, "result": settings})).await?;
                }
                None if *id == INITIALIZE => {
                    message["error"]["message"].as_str().map_or(Ok(()), Err)?;
                    let file = json!({"uri": uri, "languageId": self.language, "version": 1, "text": text});
                    wire.send(json!({"method": "initialized", "params": {}})).await?;
                    wire.send(json!({"method": "textDocument/didOpen", "params": {"textDocument": file}})).await?;
                    if result["capabilities"]["diagnosticProvider"].is_object() {
                        let about = json!({"textDocument": {"uri": uri}});
                        wire.send(json!({"id": PULL, "method": "textDocument/diagnostic", "params": about})).await?;
                    }
                }
                None if *id == PULL && result["items"].is_array() => return Ok(diagnostics(&result["items"], path)),
                None => {}
            }
        }
    }
}

/// Without hints and mere information.
fn diagnostics(listed: &Value, path: &Path) -> Vec<Diagnostic> {
    let one = |item: &Value| {
        let severity = match item["severity"].as_u64() {
            None | Some(1) => Severity::Error,
            Some(2) => Severity::Warning,
            _ => return None,
        };
        let [line, column] = ["line", "character"]
            .map(|part| item["range"]["start"][part].as_u64().map_or(0, |at| (at as u32).saturating_add(1)));
        let mut diagnostic = Diagnostic { severity, path: path.into(), line, column, message: String::new() };
        diagnostic.add_words(item["message"].as_str()?);
        Some(diagnostic)
    };
    listed.as_array().into_iter().flatten().filter_map(one).collect()
}
