//! Measures how lathe's speed holds as a session and a history grow: `growth PATH-TO-LATHE`.
//! See `docs/performance.md`.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use lathe_testkit::{Project, Reply, Request, ScriptedModel, calls, median_ms, peak_mib, says};
use serde_json::json;

const SESSIONS: usize = 10_000;
const REPEATS: usize = 21;

/// Each step reads three other lines. Such results are too short to mask, so the conversation grows the most.
fn stepping(steps: usize) -> ScriptedModel {
    let mut step = 0;
    ScriptedModel::skimming(move |request| {
        let is_for_a_summary = request.body.as_str().is_some_and(|start| start.contains("hand-over note"));
        step += usize::from(!is_for_a_summary);
        let reply = if is_for_a_summary || step > steps {
            says("Done.")
        } else {
            calls("read_file", json!({"path": "lines", "offset": step, "limit": 3}))
        };
        Reply { tokens: Some([request.size as u64 / 4, 0, 30]), ..reply }
    })
}

fn step_ms(requests: &[Request]) -> f64 {
    median_ms(requests.windows(2).map(|pair| pair[1].arrived - pair[0].answered))
}

/// To the first request, with that request's size and the peak memory.
fn start(project: &Project, arguments: &[&str]) -> (f64, usize, f64) {
    let runs = [(); REPEATS].map(|()| {
        let (pid, peak) = (Arc::new(OnceLock::<u32>::new()), Arc::new(OnceLock::new()));
        let (known_pid, found_peak) = (pid.clone(), peak.clone());
        let model = ScriptedModel::skimming(move |_| {
            found_peak.get_or_init(|| peak_mib(*known_pid.wait()));
            says("Done.")
        });
        let started = Instant::now();
        let running = project.lathe(&model, arguments).start();
        pid.get_or_init(|| running.child.id());
        running.finish().exits(0);
        (model.requests()[0].arrived - started, model.requests()[0].size, *peak.wait())
    });
    (median_ms(runs.iter().map(|run| run.0)), runs[0].1, runs[0].2)
}

fn command_ms(project: &Project, arguments: &[&str]) -> f64 {
    median_ms((0..REPEATS).map(|_| {
        let started = Instant::now();
        project.ask(arguments).exits(0);
        started.elapsed()
    }))
}

fn main() {
    let program =
        std::env::args().nth(1).and_then(|path| std::fs::canonicalize(path).ok()).expect("usage: growth LATHE");
    let new_project = || {
        let project = Project::new(&program);
        project.write("lines", String::from_iter((0..20_000).map(|line| format!("line {line}\n"))));
        project
    };
    let (project, model) = (new_project(), stepping(10_000));
    project.lathe(&model, &["Do the task."]).run().exits(0);
    let requests = model.requests();
    let (fresh, same_size) = (new_project(), stepping(40));
    fresh.write("prompt", "word ".repeat((requests[2000].size - requests[0].size) / 5));
    fresh.lathe(&same_size, &["--prompt-file", "prompt"]).run().exits(0);
    let (late, new, kib) = (step_ms(&requests[1980..2020]), step_ms(&same_size.requests()), requests[2000].size / 1024);
    println!("step 2,000: {late:.2} ms; a new session's step, also of {kib} KiB: {new:.2} ms");

    let largest = requests.iter().enumerate().max_by_key(|(_, request)| request.size).map_or(0, |(step, _)| step);
    let nearly_full = new_project();
    nearly_full.lathe(&stepping(largest.min(2500) - 60), &["Do the task."]).run().exits(0);
    println!("a fresh start: {:.1} ms", start(&fresh, &["Do the task."]).0);
    for (name, project) in [("10,000 steps", &project), ("just short of a compaction", &nearly_full)] {
        let (ms, size, peak) = start(project, &["-c", "Go on."]);
        fresh.write("prompt", "word ".repeat(size / 5));
        let upload = start(&fresh, &["--prompt-file", "prompt"]).0;
        println!(
            "continuing, {name}: {ms:.1} ms and {peak:.0} MiB, for {} KiB; a fresh start with as much: {upload:.1} ms",
            size / 1024
        );
    }

    let (project, model) = (new_project(), ScriptedModel::skimming(|_| says("Done.")));
    for session in 1..=SESSIONS {
        project.lathe(&model, &[&format!("Do task number {session}.")]).run().exits(0);
        if [10, SESSIONS].contains(&session) {
            let commands = [
                &["history"][..],
                &["history", "--all"],
                &["history", "search", "nowhere"],
                &["jobs"],
                &["budget"],
                &["checkpoint"],
            ];
            let times = commands.map(|command| format!("{} {:.1}", command.join(" "), command_ms(&project, command)));
            println!("{session} sessions, ms: {}; start {:.1}", times.join(", "), start(&project, &["Do the task."]).0);
        }
    }
}
