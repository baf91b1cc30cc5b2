//! Prices a session of 300 steps in a real repository: `long_session LATHE REPOSITORY EXTENSION "BUILD COMMAND"`.
//! See `docs/performance.md`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use lathe_testkit::{Project, Reply, Request, ScriptedModel, calls, edits, reads, runs, says};
use serde_json::json;

const STEPS: usize = 300;
const BYTES_PER_TOKEN: f64 = 4.0;
/// Dollars for a million tokens, as for the default model.
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 2.5;
/// What a call and its result take besides the arguments and the output, at the least.
const FRAME_BYTES: usize = 180;
const REREAD_ONE_IN: usize = 10;

/// Rounds of searching, reading, breaking a file, building, mending it and building again.
fn script(project: &Project, extension: &str, build: &str) -> Vec<Reply> {
    let listed = project.shell(&format!("git ls-files '*.{extension}'"));
    let files: Vec<_> = listed.lines().filter(|file| project.read(file).len() > 500).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let round = |_| {
        let [edited, second, third, fourth] = [(); 4].map(|()| files[random.usize(..files.len())]);
        let text = project.read(edited);
        let unique = text.lines().find(|line| line.len() > 12 && text.matches(line).count() == 1).unwrap_or_default();
        let word = text
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| word.len() > 8)
            .nth(random.usize(..5));
        let broken = format!("{unique}\n)(");
        let search = calls("search_files", json!({"pattern": word.unwrap_or("test")}));
        let repair =
            [edits(edited, unique, &broken), runs(build), reads(third), edits(edited, &broken, unique), runs(build)];
        [search, reads(second), reads(edited)]
            .into_iter()
            .chain(repair)
            .chain([reads(fourth), runs("git log -3 --stat")])
    };
    (0..STEPS / 10).flat_map(round).collect()
}

/// For each request, the bytes that are read from the cache and those that are written to it.
fn dollars(requests: impl Iterator<Item = (usize, usize)>) -> f64 {
    requests
        .map(|(read, written)| (read as f64 * CACHE_READ + written as f64 * CACHE_WRITE) / BYTES_PER_TOKEN / 1e6)
        .sum()
}

/// After any change to earlier messages, only the tools and the system prompt count as cached.
fn as_sent(requests: &[Request]) -> f64 {
    let (mut before, bytes) = (Vec::new(), |parts: &[String]| parts.iter().map(String::len).sum::<usize>());
    dollars(requests.iter().map(|request| {
        let parts = request.parts();
        let shared =
            [before.len(), 2].into_iter().find(|count| before.get(..*count) == parts.get(..*count)).unwrap_or(0);
        before = parts;
        (bytes(&before[..shared]), bytes(&before[shared..]))
    }))
}

fn main() {
    let [program, repository, extension, build]: [String; 4] = Vec::from_iter(std::env::args().skip(1))
        .try_into()
        .expect("usage: long_session LATHE REPOSITORY EXTENSION COMMAND");
    let [program, repository] = [program, repository].map(|path| std::fs::canonicalize(path).unwrap());
    let project = Project::new(program);
    project.shell(&format!("git clone -q {repository:?} ."));

    let (mut steps, masked) = (script(&project, &extension, &build).into_iter(), Arc::new(Mutex::new(HashSet::new())));
    let seen = masked.clone();
    let model = ScriptedModel::answering(move |request| {
        let mut seen = seen.lock().unwrap();
        let is_drawn =
            |stub: &String| stub.starts_with("[Masked") && seen.insert(stub.clone()) && seen.len() % REREAD_ONE_IN == 0;
        let reply = match request.results().into_iter().find(is_drawn) {
            _ if request.tools().is_empty() => says(&"A line of the summary.\n".repeat(150)),
            Some(stub) => reads(stub.rsplit(' ').next().unwrap().trim_end_matches(']')),
            None => steps.next().unwrap_or_else(|| says("Done.")),
        };
        Reply { tokens: Some([(request.size as f64 / BYTES_PER_TOKEN) as u64, 0, 50]), ..reply }
    });
    let mut lathe = project.lathe(&model, &["--approval-mode=full-auto", "--json", "Do the task."]);
    lathe.command.envs(std::env::home_dir().map(|home| ("HOME", home))).env("LATHE_HOME", project.home.join(".lathe"));
    let run = lathe.run().exits(0);

    let exported = project.ask(&["history", "export", "--json"]).json();
    let of_kind =
        |kind: &'static str| exported["entries"].as_array().unwrap().iter().filter(move |entry| entry["kind"] == kind);
    let scripted =
        of_kind("call").zip(of_kind("result")).filter(|(call, _)| !call["arguments"].to_string().contains("\"record:"));
    let growth: Vec<_> = scripted
        .map(|(call, result)| FRAME_BYTES + call["arguments"].to_string().len() + result["output"].to_string().len())
        .collect();
    let (requests, mut size) = (model.requests(), 0);
    let kept = dollars([requests[0].size].into_iter().chain(growth.iter().copied()).map(|more| {
        size += more;
        (size - more, more)
    }));

    let (sent, batches) =
        (as_sent(&requests), run.lines().iter().filter(|line| line["kind"] == "context-masked").count());
    println!(
        "steps: {}, results masked: {} in {batches} batches, read again: {}",
        growth.len(),
        masked.lock().unwrap().len(),
        requests.len() - growth.len() - 1
    );
    println!(
        "largest request: {} KiB, against {} KiB with every result kept",
        requests.iter().map(|request| request.size).max().unwrap() / 1024,
        size / 1024
    );
    println!(
        "priced input: ${sent:.2}, against ${kept:.2} with every result kept and ideal caching: {:.0}%",
        sent / kept * 100.0
    );
}
