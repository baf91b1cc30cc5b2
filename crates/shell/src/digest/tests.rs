use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::capture::Capture;
use crate::log::Log;

/// The digest of output that arrives in reads of `size`, without the pointer, and the log that it points to.
fn digest_in_reads(output: &[u8], size: usize) -> (String, Option<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(Log::new(folder.path()));
    output.chunks(size).for_each(|chunk| capture.push(chunk));
    let (text, log) = capture.finish(false);
    (text.replace(&format!("\n{}", log.pointer()), ""), std::fs::read(log.path()).ok())
}

fn digest(output: &str) -> String {
    digest_in_reads(output.as_bytes(), 4096).0
}

fn numbered(range: std::ops::Range<u32>, line: impl Fn(u32) -> String) -> String {
    range.map(|number| line(number) + "\n").collect()
}

/// A word for each number, so that lines differ in more than their digits.
fn name(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(b'm' + digit - b'0')).collect()
}

#[test]
fn only_the_last_state_of_a_progress_bar_is_left() {
    let coloured =
        b"\x1b[32m1%\r\x1b[33m50%\r\x1b[1;31m100%\x1b[0m\r\n\x1b]8;;http://x\x1b\\link\x1b]0;t\x07\x1b(B ab\x08c\n";
    assert_eq!(digest_in_reads(coloured, 3), ("100%\nlink ac".into(), None));
    assert_eq!(digest("⠋ wait\x1b[2K\x1b[1Gdone\n"), "done");
}

#[test]
fn code_diffs_listings_and_tables_go_through_whole() {
    for output in [
        numbered(0..500, |n| format!("def job_{n}(value):\n    return value + {n}\n")),
        numbered(0..700, |n| format!("+    let error_{n} = fail({n});")),
        numbered(0..900, |n| format!("src/pkg{}/module{n}.py", n / 50)),
        numbered(0..900, |n| format!("{n},2027-01-04,{}.50", n * 3)),
        numbered(0..500, |n| format!("src/a.rs:{n}:    // see the note above")),
        numbered(0..100, |n| format!("test case_{n} ... ok")),
    ] {
        assert_eq!(digest_in_reads(output.as_bytes(), 4096), (output.trim_end().to_owned(), None));
    }
}

#[test]
fn a_failure_among_passes_is_kept_with_its_detail_in_each_runners_words() {
    type Pass = fn(String) -> String;
    let runners: [(Pass, &str); 6] = [
        (|n| format!("test {n}::parse_error ... ok"), "test a::b ... FAILED"),
        (|n| format!("tests/a.py::test_fail_{n} PASSED      [ 12%]"), "tests/a.py::test_b FAILED      [ 50%]"),
        (
            |n| format!("=== RUN   TestError{n}\n--- PASS: TestError{n} (0.00s)"),
            "    a_test.go:9: got 1\n--- FAIL: TestB",
        ),
        (|n| format!("    ✓ throws an error for {n} (1 ms)"), "    ✕ adds (2 ms)"),
        (
            |n| format!("[INFO] Running a.{n}\n[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0 - in a.{n}"),
            "[ERROR] Tests run: 1, Failures: 1\njava.lang.AssertionError: no\n\tat a.B.test(B.java:9)",
        ),
        (|n| format!("   Compiling {n}-error v1.0.0"), "error[E0308]: mismatched types\n --> src/a.rs:1:1"),
    ];
    for (pass, failure) in runners {
        let passes = |range| numbered(range, |n| pass(name(n)));
        let output = format!("{}{failure}\n{}the end\n", passes(0..900), passes(900..1800));
        let (text, log) = digest_in_reads(output.as_bytes(), 4096);
        assert!(text.contains(failure) && text.ends_with("the end") && text.len() < 1500, "{text}");
        assert_eq!(log.unwrap(), output.as_bytes());
    }
}

#[test]
fn repeats_are_folded_and_counted() {
    let text = digest(&format!("start\n{}end\n", "waiting for the lock\n".repeat(500)));
    assert!(text.contains("[… 487 repeats of that line (6-492) …]"), "{text}");
    assert!(digest(&numbered(0..400, |n| format!("Processing item {n} of 400"))).len() < 600);
}

#[test]
fn a_line_that_is_unlike_the_rest_is_kept_whatever_its_words() {
    let served = |range| numbered(range, |n| format!("12:00:{:02} request {:08x} served in {n}ms", n % 60, n * 7919));
    assert!(
        digest(&format!("{}the moon is missing\n{}", served(0..3000), served(0..3000))).contains("the moon is missing")
    );
}

#[test]
fn one_error_is_not_crowded_out_by_many_of_another_or_by_warnings() {
    let noise = |range| numbered(range, |n| format!("warning: {} is unused\nERROR retry {n} of the upload", name(n)));
    let text = digest(&format!("{}fatal: disk is full\n{}", noise(0..4000), noise(4000..8000)));
    assert!(text.contains("fatal: disk is full") && text.len() < 30 * 1024);
}

#[test]
fn a_flood_keeps_its_ends_its_failure_and_true_line_numbers() {
    let count = |range| numbered(range, |n| n.to_string());
    let text = digest(&format!("{}panic: at line 200000\n{}", count(1..200_000), count(200_001..400_001)));
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n400000") && text.len() < 1000, "{text}");
    assert!(text.contains("-199995) …]\n199996\n199997\n199998\n199999\npanic: at line 200000\n200001\n"), "{text}");
    assert!(text.contains("-399990) …]\n399991\n"), "{text}");
}

#[test]
fn one_endless_line_is_cut_but_shows_its_failure() {
    for half in [100_000, 3_000_000] {
        let text = digest(&format!("start{0} error: boom {0}end", "é".repeat(half)));
        assert!(text.starts_with("start") && text.ends_with("end") && text.contains("error: boom"));
        assert!(text.len() < 30 * 1024, "{}", text.len());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_output_gives_a_bounded_digest_without_control_characters(
        pieces in prop::collection::vec((prop::collection::vec(any::<u8>(), 0..40), "(error|\n|\r|é| ok\n){0,3}", 1..3000usize), 0..12),
        size in 1000..70_000usize,
    ) {
        let output: Vec<u8> = pieces.iter().flat_map(|(bytes, words, times)| [bytes, words.as_bytes()].concat().repeat(*times)).collect();
        let text = digest_in_reads(&output, size).0;
        prop_assert!(text.len() < 34 * 1024, "{}", text.len());
        prop_assert!(!text.contains(|c: char| c.is_ascii_control() && c != '\n' && c != '\t'));
    }
}
