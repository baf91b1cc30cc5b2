//! Commands that were left running: their further output, and waiting for their end or for a line.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use regex::Regex;
use rustix::process::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::Notify;

use crate::capture::Capture;
use crate::descendants::{Leader, group_lives};
use crate::digest::clean_line;
use crate::log::Log;
use crate::run::{End, LAST_OUTPUT_WAIT, READ_BYTES};

/// How far back a line that is waited for may have come.
const RECENT_BYTES: usize = 256 << 10;
/// For what no event tells of: the end of a process that is not lathe's child, and the growth of a file.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const MOST_ENDED: usize = 16;

#[derive(Default)]
pub struct BackgroundCommands(Mutex<Vec<Arc<Background>>>);

pub struct Background {
    /// Its process group.
    pub id: i32,
    pub line: String,
    log_folder: PathBuf,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    unseen: Capture,
    /// Since the last wait.
    recent: Vec<u8>,
    awaited: Option<Regex>,
    has_matched: bool,
    end: End,
    /// The model knows of its end, or need not.
    is_reported: bool,
}

/// Where further output comes from.
pub(crate) enum Source {
    Pipe(Receiver, Log),
    /// Another process writes the log.
    File(std::fs::File),
    Closed,
}

impl BackgroundCommands {
    fn all(&self) -> MutexGuard<'_, Vec<Arc<Background>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `leader` is its shell, if that still runs. `shown` is its output so far.
    pub(crate) fn add(
        &self,
        group: Pid,
        line: &str,
        leader: Option<Leader>,
        source: Source,
        shown: &str,
        log_folder: &Path,
    ) {
        let (unseen, recent) = (Capture::new(Log::new(log_folder)), format!("{shown}\n").into_bytes());
        let state = State {
            unseen,
            recent,
            awaited: None,
            has_matched: false,
            end: End::StillRunning,
            is_reported: leader.is_none(),
        };
        let (id, line, log_folder) = (group.as_raw_pid(), line.to_owned(), log_folder.to_owned());
        let command = Arc::new(Background { id, line, log_folder, state: Mutex::new(state), changed: Notify::new() });
        let mut all = self.all();
        let mut spare = all.iter().filter(|earlier| !earlier.is_running()).count().saturating_sub(MOST_ENDED);
        all.retain(|earlier| earlier.is_running() || spare.checked_sub(1).map(|left| spare = left).is_none());
        all.push(command.clone());

        let reader = command.clone();
        let reading = tokio::spawn(async move { reader.follow(source).await });
        tokio::spawn(async move {
            let end = match leader {
                Some(leader) => leader.wait().await.map_or(End::Gone, End::from),
                None => {
                    while group_lives(group) {
                        tokio::time::sleep(LOOK_EVERY).await;
                    }
                    End::Gone
                }
            };
            let _ = tokio::time::timeout(LAST_OUTPUT_WAIT + LOOK_EVERY, reading).await;
            command.state().end = end;
            command.changed.notify_waiters();
        });
    }

    /// It blocks.
    pub fn stop(&self, id: i32) {
        let running = self.find(Some(id)).filter(|command| command.is_running());
        running.and_then(|_| Pid::from_raw(id)).into_iter().for_each(crate::descendants::stop_session);
    }

    /// With no id, the latest that still runs, or else the latest.
    pub fn find(&self, id: Option<i32>) -> Option<Arc<Background>> {
        let all = self.all();
        match id {
            Some(id) => all.iter().rfind(|command| command.id == id).cloned(),
            None => all.iter().rfind(|command| command.is_running()).or(all.last()).cloned(),
        }
    }

    pub fn running(&self) -> Vec<Arc<Background>> {
        self.all().iter().filter(|command| command.is_running()).cloned().collect()
    }

    /// Those that have ended while nobody waited, each once.
    pub fn newly_ended(&self) -> Vec<(Arc<Background>, End)> {
        let is_news = |command: &Arc<Background>| {
            let mut state = command.state();
            (state.end != End::StillRunning && !std::mem::replace(&mut state.is_reported, true))
                .then(|| (command.clone(), state.end))
        };
        self.all().iter().filter_map(is_news).collect()
    }
}

impl Background {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_running(&self) -> bool {
        self.state().end == End::StillRunning
    }

    /// Until it ends, or has printed `until`, taken as plain text or as a pattern. True for the latter.
    pub async fn wait(&self, until: Option<&str>) -> bool {
        let pattern = |text: &str| Regex::new(text).ok();
        // `[ready]` and `(port 80)` are meant as they stand.
        let is_pattern = |text: &&str| {
            text.contains(['\\', '|', '^', '$']) || [".*", ".+", "]+", "]*"].iter().any(|sign| text.contains(sign))
        };
        let either = until.filter(is_pattern).and_then(|text| pattern(&format!("{}|(?:{text})", regex::escape(text))));
        let awaited = either.or_else(|| pattern(&regex::escape(until?)));
        {
            let mut state = self.state();
            state.has_matched = awaited.as_ref().is_some_and(|awaited| has_line(&state.recent, awaited));
            state.awaited = awaited;
        }
        loop {
            let changed = self.changed.notified();
            let has_matched = self.state().has_matched;
            if has_matched || !self.is_running() {
                return has_matched;
            }
            changed.await;
        }
    }

    /// The digest of what has come since the last call, and how the command stands.
    pub fn take_output(&self) -> (String, End) {
        let mut state = self.state();
        let unfinished =
            if state.has_matched { 0 } else { state.recent.iter().rev().take_while(|byte| **byte != b'\n').count() };
        let seen = state.recent.len() - unfinished;
        state.recent.drain(..seen);
        (state.awaited, state.is_reported) = (None, state.is_reported || state.end != End::StillRunning);
        (std::mem::replace(&mut state.unseen, Capture::new(Log::new(&self.log_folder))).finish(false).0, state.end)
    }

    async fn follow(&self, mut source: Source) {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let count = match &mut source {
                Source::Pipe(pipe, log) => match pipe.read(&mut buffer).await {
                    Ok(count @ 1..) => {
                        log.append(&buffer[..count]);
                        count
                    }
                    _ => return,
                },
                Source::File(file) => match std::io::Read::read(file, &mut buffer) {
                    Ok(0) if self.is_running() => {
                        tokio::time::sleep(LOOK_EVERY).await;
                        continue;
                    }
                    Ok(count @ 1..) => {
                        tokio::task::yield_now().await;
                        count
                    }
                    _ => return,
                },
                Source::Closed => return,
            };
            self.push(&buffer[..count]);
        }
    }

    fn push(&self, bytes: &[u8]) {
        let state = &mut *self.state();
        state.unseen.push(bytes);
        if state.recent.len() > 2 * RECENT_BYTES {
            state.recent.drain(..RECENT_BYTES);
        }
        let line_start = memchr::memrchr(b'\n', &state.recent).map_or(0, |at| at + 1);
        state.recent.extend_from_slice(bytes);
        if state.awaited.as_ref().is_some_and(|awaited| has_line(&state.recent[line_start..], awaited)) {
            state.has_matched = true;
            self.changed.notify_waiters();
        }
    }
}

/// In the text as the model sees it, without colours.
fn has_line(output: &[u8], awaited: &Regex) -> bool {
    output.split(|byte| *byte == b'\n').any(|line| awaited.is_match(&clean_line(line)))
}
