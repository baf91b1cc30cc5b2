//! Measures what lathe costs around the model: `bench PATH-TO-LATHE [FILES]`. See `docs/performance.md`.

use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use lathe_testkit::{Project, Reply, Request, ScriptedModel, calls, edits, median_ms, peak_mib, reads, runs, says};
use serde_json::json;

const STEP: &str = "echo step | tee -a notes.txt";
const FLOOD: &str = "seq 1 25000000";
const NOISY_LOG: &str =
    "seq -f 'test case_%g ... ok' 2000; echo 'test middle ... FAILED'; seq -f 'test case_%g ... ok' 2000";

struct Measured {
    requests: Vec<Request>,
    started: Instant,
    ended: Instant,
    peak_mib: f64,
}

impl Measured {
    /// The median time from a reply leaving the model to the next request reaching it.
    fn step_ms(&self) -> f64 {
        median_ms(self.requests.windows(2).map(|pair| pair[1].arrived - pair[0].answered))
    }
}

/// Runs lathe unattended, with the journal and the sandbox on, through `script` and then a short answer.
fn measure(project: &Project, script: impl IntoIterator<Item = Reply>) -> Measured {
    let (pid, peak) = (Arc::new(OnceLock::<u32>::new()), Arc::new(OnceLock::new()));
    let (known_pid, found_peak) = (pid.clone(), peak.clone());
    let last = says("Done.").after(move || _ = found_peak.set(peak_mib(*known_pid.wait())));
    let model = ScriptedModel::start(script.into_iter().chain([last]));
    let started = Instant::now();
    let running = project.lathe(&model, &["-y", "--json", "Do the task."]).start();
    pid.get_or_init(|| running.child.id());
    let run = running.finish();
    let ended = Instant::now();
    run.exits(0);
    Measured { requests: model.requests(), started, ended, peak_mib: *peak.wait() }
}

/// The same command with no agent around it.
fn bare_ms(project: &Project, line: &str, times: usize) -> f64 {
    median_ms((0..times).map(|_| {
        let started = Instant::now();
        Command::new("bash").args(["-c", line]).current_dir(&project.root).stdout(Stdio::null()).status().unwrap();
        started.elapsed()
    }))
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let program =
        arguments.next().and_then(|path| std::fs::canonicalize(path).ok()).expect("usage: bench LATHE [FILES]");
    let files: usize = arguments.next().map_or(2000, |count| count.parse().expect("FILES is a number"));
    let project = Project::new(program);
    let module = |n: usize| format!("src/package{}/module{n}.py", n / 50);
    for n in 0..files {
        project.write(
            module(n),
            (0..40).map(|k| format!("def job_{n}_{k}(value):\n    return value + {k}\n\n")).collect::<String>(),
        );
    }
    project.commit_all();
    project.shell("sync");
    measure(&project, []);

    println!("| {files} files | result | peak MiB |\n|---|---|---|");
    let row = |name: &str, result: String, run: &Measured| println!("| {name} | {result} | {:.1} |", run.peak_mib);
    let answers: Vec<_> = (0..31).map(|_| measure(&project, [])).collect();
    let over_answers = |time: fn(&Measured) -> Instant| median_ms(answers.iter().map(|run| time(run) - run.started));
    row("start to first request", format!("{:.1} ms", over_answers(|run| run.requests[0].arrived)), &answers[0]);
    row("one answer, whole run", format!("{:.1} ms", over_answers(|run| run.ended)), &answers[0]);
    row("first request", format!("{:.1} KiB", answers[0].requests[0].size as f64 / 1024.0), &answers[0]);

    let steps = |name: &str, times: usize, bare: Option<&str>, step: &dyn Fn(usize) -> Reply| {
        let run = measure(&project, (0..times).map(step));
        let bare = bare.map(|line| format!(" (bare: {:.1})", bare_ms(&project, line, times))).unwrap_or_default();
        row(name, format!("{:.1} ms{bare}", run.step_ms()), &run);
    };
    steps("a step that runs a command", 50, Some(STEP), &|_| runs(STEP));
    steps("a step that reads a file", 50, None, &|n| reads(&module(n % files)));
    steps("a step that edits a file", 39, None, &|k| edits(&module(0), &format!("job_0_{k}("), &format!("task_{k}(")));
    steps("a step that searches every file", 9, None, &|k| {
        calls("search_files", json!({"pattern": format!("job_7_{k}\\b")}))
    });
    steps("204 MiB of output", 5, Some(&format!("{FLOOD} | cat")), &|_| runs(FLOOD));
    let long_reply =
        |_| Reply { text: "A line of a long answer.\n".repeat(4000), delta_size: Some(4), ..reads("notes.txt") };
    steps("a reply of 25,000 deltas", 5, None, &long_reply);

    // A turn's first command waits for the snapshot, and its end compares the tree with that.
    let one_command = |_| measure(&project, [runs(STEP)]);
    let turns: Vec<_> = (0..5).map(one_command).collect();
    let undo_ms = median_ms(turns.iter().map(|run| run.ended - run.requests[0].answered));
    row(
        "a turn of one command, with its snapshot",
        format!("{undo_ms:.1} ms (git status: {:.1})", bare_ms(&project, "git status", 5)),
        &turns[0],
    );

    let noisy = measure(&project, [runs(NOISY_LOG)]);
    let digest = noisy.requests[1].results().remove(0);
    assert!(digest.contains("test middle ... FAILED"));
    row("a log of 4,000 tests, as sent", format!("{:.1} KiB", digest.len() as f64 / 1024.0), &noisy);
}
