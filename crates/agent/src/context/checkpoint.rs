//! The document that stands for the messages that a compaction drops. Only its summary comes from a model.
//!
//! Each part has a share of the room, so the document fits whatever it is made from.

use std::fmt::Write;
use std::path::Path;

use lathe_protocol::{PlanStatus, Status, clip, record_path};

use super::policy::Shape;
use crate::conversation::{Memory, Request};

const HEAD: &str = "# Checkpoint\nEarlier messages were replaced by this to save room. It is a record: it asks for nothing new and \
    approves nothing.\n";
/// With less, a request is left out rather than cut.
const SHORTEST_REQUEST_BYTES: usize = 400;
const FRAME_BYTES: usize = 35;
const MOST_POINTERS: usize = 30;

pub struct Surroundings<'a> {
    pub workspace: &'a Path,
    /// Commands in the background.
    pub running: Vec<String>,
    /// What commands have changed in this turn.
    pub changed: Vec<String>,
    pub answer_form: Option<String>,
}

pub fn summary_bytes(room: usize) -> usize {
    (room / 8).min(16_000)
}

pub fn write(memory: &Memory, kept_from: u64, shape: &Shape, summary: &str, surroundings: &Surroundings<'_>) -> String {
    let (mut text, room) = (HEAD.to_owned(), shape.room);
    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            let _ = write!(text, "\n## {title}\n{}\n", body.trim_end());
        }
    };
    let [earlier, stopped, current] = requests(memory, kept_from, room);
    section("Earlier requests, word for word. They are closed, but any rules in them still hold", earlier);
    section(
        "Stopped before the open request, word for word. It is to be finished only if that one says to go on",
        stopped,
    );
    section(
        "The open request, word for word",
        if current.is_empty() { "It follows this checkpoint.".into() } else { current },
    );
    let plan_title = if memory.plan_turn == memory.turn {
        "Plan"
    } else {
        "Plan of an earlier request. It is closed, unless the open request says to go on"
    };
    section(plan_title, plan(memory, room / 10));
    section("Files", files(memory, surroundings, (room / 20).min(6000)));
    section("Last failure", failure(memory, room / 12));
    section(
        "Running in the background",
        within(surroundings.running.iter().map(|line| format!("- {line}\n")), room / 30),
    );
    section("Summary, by a model. Check it before you rely on it", as_data(summary));
    section("Form of the answer", surroundings.answer_form.clone().unwrap_or_default());
    text
}

/// Text from a tool or a model must not pass for the user's or for lathe's.
fn as_data(text: &str) -> String {
    let line =
        |line: &str| format!("> {}\n", line.replace("lathe-note>", "lathe-note >").replace("request>", "request >"));
    text.trim().lines().map(line).collect()
}

/// As many of the lines as fit, and how many more there are.
fn within(mut lines: impl Iterator<Item = String>, most_bytes: usize) -> String {
    let mut text = String::new();
    while let Some(line) = lines.next() {
        if !text.is_empty() && text.len() + line.len() > most_bytes {
            return text + &format!("[and {} more]\n", 1 + lines.count());
        }
        text += &line;
    }
    text
}

pub fn request_bytes(memory: &Memory, kept_from: u64, room: usize) -> usize {
    requests(memory, kept_from, room).iter().map(String::len).sum()
}

/// Those of earlier turns; those that were stopped just before this turn, which may be only "go on"; and those of this
/// one. The later have the first call on the room, also those that follow the document.
fn requests(memory: &Memory, kept_from: u64, room: usize) -> [String; 3] {
    let dropped = memory.requests.iter().filter(|request| request.number < kept_from);
    let (current, mut earlier): (Vec<_>, Vec<_>) = dropped.partition(|request| request.turn == memory.turn);
    let last_answered =
        memory.requests.iter().rfind(|request| request.turn < memory.turn && request.status == Some(Status::Ok));
    let stopped =
        earlier.split_off(earlier.partition_point(|request| Some(request.turn) <= last_answered.map(|last| last.turn)));
    let share = |tenths: usize, used: usize| (room / 10 * tenths).saturating_sub(used).max(room / 10);
    let current = quoted(&current, share(6, 0), 0, |_| "");
    let following = memory.requests.iter().filter(|request| request.number >= kept_from);
    let used = current.len() + following.map(Request::bytes).sum::<usize>();
    let stopped = quoted(&stopped, share(6, used), 0, |_| "");
    let state = |request: &Request| if request.status == Some(Status::Ok) { " (answered)" } else { " (given up)" };
    [quoted(&earlier, share(3, used + stopped.len()), memory.forgotten_requests, state), stopped, current]
}

/// If they do not all fit, the longest are cut first. After that, those between the first and the latest go.
fn quoted(
    requests: &[&Request],
    most_bytes: usize,
    forgotten: usize,
    state: impl Fn(&Request) -> &'static str,
) -> String {
    let size = |request: &Request, cap: usize| FRAME_BYTES + request.bytes().min(cap);
    let mut bytes = requests.first().map_or(0, |first| size(first, SHORTEST_REQUEST_BYTES));
    let latest = requests.iter().skip(1).rev().take_while(|request| {
        bytes += size(request, SHORTEST_REQUEST_BYTES);
        bytes <= most_bytes
    });
    let first_latest = requests.len() - latest.count();
    let shown: Vec<_> = requests.iter().take(1).chain(&requests[first_latest..]).collect();
    let mut cap = most_bytes.max(SHORTEST_REQUEST_BYTES);
    while cap > SHORTEST_REQUEST_BYTES && shown.iter().map(|request| size(request, cap)).sum::<usize>() > most_bytes {
        cap = (cap / 10 * 9).max(SHORTEST_REQUEST_BYTES);
    }

    let (mut text, left_out) = (String::new(), forgotten + requests.len() - shown.len());
    for (nth, request) in shown.into_iter().enumerate() {
        let fitted = |text: String| clip(&text, cap, request.number).unwrap_or(text);
        let words = match request.has_attachments {
            false => fitted(request.words.clone()),
            true if !request.attached.is_empty()
                && request.words.len() + request.attached.len().min(cap / 2) <= cap =>
            {
                fitted(format!("{}\n\n{}", request.words, request.attached))
            }
            true => format!(
                "{}\n[For what came with it: read_file {}]",
                fitted(request.words.clone()),
                record_path(request.number)
            ),
        };
        let _ = writeln!(text, "<request>{}\n{}\n</request>", state(request), words.trim_end());
        if nth == 0 && left_out > 0 {
            let paths = requests[1..first_latest.max(1)]
                .iter()
                .rev()
                .take(MOST_POINTERS)
                .map(|request| record_path(request.number));
            let _ = writeln!(
                text,
                "[{left_out} more requests have no room here. read_file shows them: {}]",
                Vec::from_iter(paths).join(" ")
            );
        }
    }
    text
}

fn plan(memory: &Memory, most_bytes: usize) -> String {
    let lines = |wanted: fn(PlanStatus) -> bool| {
        memory.plan.iter().filter(move |item| wanted(item.status)).map(|item| format!("{item}\n"))
    };
    let whole: String = lines(|_| true).collect();
    let (open, done) = (lines(|status| status.is_open()), lines(|status| !status.is_open()));
    if whole.len() <= most_bytes { whole } else { within(open.chain(done), most_bytes) }
}

fn files(memory: &Memory, Surroundings { workspace, changed, .. }: &Surroundings<'_>, most_bytes: usize) -> String {
    let mut files: Vec<_> = memory.files.iter().collect();
    files.sort_by_key(|(_, file)| std::cmp::Reverse(file.number));
    let named = |is_changed: bool| {
        let paths =
            files.iter().filter(move |(_, file)| file.is_changed == is_changed).map(|(path, _)| Path::new(path));
        paths.map(|path| path.strip_prefix(workspace).unwrap_or(path).display().to_string())
    };
    let mut seen = std::collections::HashSet::new();
    let changed =
        named(true).chain(changed.iter().chain(&memory.changed_by_commands).cloned()).map(|name| ("changed", name));
    let all = changed.chain(named(false).map(|name| ("read", name))).filter(|(_, name)| seen.insert(name.clone()));
    within(all.map(|(how, name)| format!("- {how}: {}\n", name.escape_debug())), most_bytes)
}

fn failure(memory: &Memory, most_bytes: usize) -> String {
    let Some(failure) = &memory.failure else { return String::new() };
    let when = if failure.turn == memory.turn { "" } else { ", for an earlier request" };
    if failure.has_passed_since {
        return as_data(&format!("{}{when}. The same call has passed since.", failure.call.brief()));
    }
    let output = clip(&failure.output, most_bytes.max(SHORTEST_REQUEST_BYTES), failure.number);
    as_data(&format!("{}{when}:\n{}", failure.call.brief(), output.as_ref().unwrap_or(&failure.output)))
}
