//! Measures the interactive session in a pseudo-terminal: `terminal PATH-TO-LATHE`. See `docs/performance.md`.

use std::time::{Duration, Instant};

use lathe_testkit::keys::{BACKSPACE, ctrl};
use lathe_testkit::{Project, Reply, ScriptedModel, Terminal, median_ms, peak_mib, says};

const SECTION: &str = "## A heading\n\nSome **bold** prose with `code` and a [link](https://example.com), long enough to \
    be wrapped once or twice in a window of the usual width, as real answers are.\n\n- one item\n- another\n\n```rust\n\
    fn total(items: &[Item]) -> u64 {\n    items.iter().map(|item| item.price).sum() // in cents\n}\n```\n\n\
    | name | size |\n|---|--:|\n| one | 1 |\n| two | 22 |\n\n";

/// Looks without a pause, since the times are shorter than any.
fn time_until(terminal: &mut Terminal, keys: &str, is_shown: impl Fn(&Terminal) -> bool) -> Duration {
    let pressed = Instant::now();
    terminal.press(keys);
    while !is_shown(terminal) {
        std::thread::yield_now();
    }
    pressed.elapsed()
}

fn key_ms(terminal: &mut Terminal) -> f64 {
    median_ms((0..201).map(|_| {
        let took = time_until(terminal, "§", |terminal| terminal.cursor_row().contains('§'));
        time_until(terminal, BACKSPACE, |terminal| !terminal.cursor_row().contains('§'));
        took
    }))
}

/// Of the threads that are alive.
fn cpu_ms(terminal: &Terminal) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.pid())).unwrap().flatten();
    let stats = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")));
    stats.filter_map(|stat| stat.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e6
}

fn main() {
    let program =
        std::env::args().nth(1).and_then(|path| std::fs::canonicalize(path).ok()).expect("usage: terminal LATHE");
    let project = Project::new(program);
    let open = |model: &ScriptedModel| {
        let terminal = Terminal::sized(project.lathe(model, &[]), 100, 30);
        terminal.wait_until_idle();
        terminal
    };
    let row = |name: &str, result: String| println!("| {name} | {result} |");

    let quiet = ScriptedModel::start([]);
    let starts = (0..31).map(|_| {
        let started = Instant::now();
        let mut terminal = Terminal::sized(project.lathe(&quiet, &[]), 100, 30);
        time_until(&mut terminal, "§", |terminal| terminal.cursor_row().contains("❯ §"));
        started.elapsed()
    });
    row("start to a prompt that echoes", format!("{:.1} ms", median_ms(starts)));

    let paced = Some(Duration::from_millis(2));
    for (name, text, pace) in [
        ("60 KB of Markdown, over 10 s", SECTION.repeat(170), paced),
        ("600 KB of it, at once", SECTION.repeat(1700), None),
        ("600 KB on one line, at once", "A long **paragraph** with no end. ".repeat(17_700), None),
    ] {
        let model = ScriptedModel::start([Reply {
            text: text + "\n\nThe end.",
            delta_size: Some(12),
            pace,
            ..Reply::default()
        }]);
        let mut terminal = open(&model);
        terminal.exchange("go", "The end.");
        row(name, format!("{:.0} ms of CPU, {:.1} MiB", cpu_ms(&terminal), peak_mib(terminal.pid())));
    }

    let mut turn = 0;
    let model = ScriptedModel::skimming(move |_| {
        turn += 1;
        says(&format!("This is reply {turn}."))
    });
    let mut terminal = open(&model);
    for turn in 1..=2500 {
        terminal.exchange("and next", &format!("reply {turn}."));
        if [1, 2500].contains(&turn) {
            let result = format!("{:.2} ms, {:.1} MiB", key_ms(&mut terminal), peak_mib(terminal.pid()));
            row(&format!("key to screen after {} messages", 2 * turn), result);
        }
    }
    std::thread::sleep(Duration::from_secs(1));
    let before = cpu_ms(&terminal);
    std::thread::sleep(Duration::from_secs(10));
    row("10 s idle", format!("{:.2} ms of CPU", cpu_ms(&terminal) - before));

    (0..100_000).for_each(|nth| project.write(format!("src/package{}/handlers/module_{nth}.py", nth / 50), ""));
    let mut terminal = open(&quiet);
    let listed = time_until(&mut terminal, "@", |terminal| terminal.screen().contains("❯ src/"));
    let mut times = Vec::new();
    for query in ["module_73915", "srcpkghandmod", "package1999/h", "sp1hm9py"] {
        time_until(&mut terminal, &format!("{}@", ctrl('u')), |terminal| {
            terminal.cursor_row().trim_end().ends_with('@')
        });
        for end in 1..=query.len() {
            let is_shown = |terminal: &Terminal| terminal.cursor_row().contains(&format!("@{}", &query[..end]));
            times.push(time_until(&mut terminal, &query[end - 1..end], is_shown));
        }
    }
    let (slowest, median) = (times.iter().max().copied().unwrap_or_default(), median_ms(times.into_iter()));
    row("`@` in 100,000 files: the first list", format!("{listed:.0?}"));
    row(
        "then a key, with its new list",
        format!("{median:.1} ms, at worst {slowest:.1?}; {:.1} MiB", peak_mib(terminal.pid())),
    );
}
