use std::time::Duration;

use lathe_testkit::keys::*;
use lathe_testkit::*;
use serde_json::json;

use super::{open, ready, waits};
use crate::{assert_has, assert_lacks, project};

/// Each number on a line, and long enough to be rewrapped at 40 columns.
fn counts_slowly(to: usize) -> Reply {
    let text = (1..=to).map(|number| format!("n{number}. {}\n", "word ".repeat(10))).collect();
    Reply { text, delta_size: Some(30), pace: Some(Duration::from_millis(8)), ..Reply::default() }
}

#[track_caller]
fn assert_counted_once(text: &str, to: usize) {
    let numbers = text.split_whitespace().filter_map(|word| word.strip_prefix('n')?.strip_suffix('.')?.parse().ok());
    assert_eq!(Vec::<usize>::from_iter(numbers), Vec::from_iter(1..=to), "{text}");
    for (live, times) in [("Working", 0), ("Enter steers", 0), ("Describe a task", 1), ("sandbox", 1)] {
        assert_eq!(text.matches(live).count(), times, "{live} in:\n{text}");
    }
}

#[test]
fn f38_a_long_answer_is_written_once_and_the_screen_is_never_cleared() {
    let (project, model) = (project(&[]), ScriptedModel::start([counts_slowly(200), waits()]));
    let mut terminal = Terminal::sized(project.lathe(&model, &["-y"]), 80, 24);
    terminal.wait_until_idle();
    terminal.exchange("count", "n200.");
    assert_counted_once(&terminal.everything(), 200);
    let received = terminal.received();
    ["\x1b[2J", "\x1b[3J", "\x1b[H", "\x1b[?1049h"].iter().for_each(|clears| assert_lacks(&received, clears));
    assert_eq!(received.matches("\x1b[?2026h").count(), received.matches("\x1b[?2026l").count());

    terminal.submit("wait");
    terminal.wait_for("waiting");
    let before = terminal.received().len();
    wait_until("the spinner has turned", || terminal.received()[before..].matches("Working").count() > 3);
    ["sandbox", "waiting", "Enter steers"].iter().for_each(|still| assert_lacks(&terminal.received()[before..], still));
}

#[test]
fn f39_resizing_leaves_each_line_once_where_lines_are_cut() {
    let (project, model) = (project(&[]), ScriptedModel::start([counts_slowly(100)]));
    let terminal = Terminal::sized(project.lathe(&model, &["-i", "count"]), 120, 24);
    for (number, columns) in [("n20.", 40), ("n60.", 120), ("n100.", 120)] {
        wait_until(number, || terminal.everything().contains(number));
        terminal.resize(columns, 24);
    }
    terminal.wait_until_idle();
    assert_counted_once(&terminal.everything(), 100);
}

#[test]
fn f39_resizing_leaves_each_line_once_where_lines_are_rewrapped() {
    let (project, model) = (project(&[]), ScriptedModel::start([counts_slowly(100)]));
    let tmux = Tmux::open(project.lathe(&model, &["-i", "count"]), 120, 24);
    for (number, columns, rows) in [("n20.", 40, 24), ("n50.", 120, 15), ("n70.", 60, 30), ("n100.", 120, 24)] {
        tmux.wait_for(number);
        tmux.resize(columns, rows);
    }
    tmux.wait_for("Describe a task");
    assert_counted_once(&tmux.everything(), 100);

    tmux.command(&["send-keys", "-l", &format!("first {}last", "draft ".repeat(30))]);
    tmux.wait_for("last");
    tmux.resize(40, 24);
    wait_until("the draft is laid out anew", || {
        tmux.everything().lines().all(|line| !line.contains("draft") || line.len() < 50)
    });
    let all = tmux.everything();
    assert_eq!([all.matches("first").count(), all.matches("draft").count(), all.matches("n100.").count()], [1, 30, 1]);
}

#[test]
fn f42_wide_characters_wrap_whole_down_to_one_column() {
    for columns in [1, 2, 3, 7] {
        let (project, model) =
            (project(&[]), ScriptedModel::start([says("日本語✅ e\u{301}\n\n| 日 | 本 |\n|-|-|\n| 語 | ✅ |\n\nΩ")]));
        let tmux = Tmux::open(project.lathe(&model, &["-i", "日本語✅"]), columns, 30);
        tmux.wait_for("Ω");
        tmux.command(&["send-keys", "-l", "日本語✅Ψ"]);
        tmux.wait_for("Ψ");
        let letters: String = tmux.everything().split_whitespace().collect();
        assert!(columns == 1 || letters.contains("日本語✅e\u{301}"), "{letters}");
    }
    let (project, model) = (project(&[]), ScriptedModel::start([says("日本語✅日本語✅")]));
    Terminal::sized(project.lathe(&model, &["-i", "go"]), 9, 24).wait_for("  日本語\n  ✅日本\n  語✅");
}

#[test]
fn markdown_code_tables_diffs_and_the_plan_are_drawn() {
    let project = project(&[("a.py", &format!("{}limit = 10\n", "\n".repeat(40)))]);
    let plan = |second| {
        calls("todo", json!({"items": [{"text": "Look", "status": "done"}, {"text": "Fix", "status": second}]}))
    };
    let answer = "## Done\n- a **bold** `name`\n```rust\nlet x = \"text\";\n```\n| k | value |\n|---|--:|\n| 日 | 1 |";
    let script = [plan("in_progress"), edits("a.py", "10", "20"), waits(), plan("done")];
    let model =
        ScriptedModel::start(script.into_iter().chain([Reply { tokens: Some([1000, 99_000, 20]), ..says(answer) }]));
    let mut terminal = ready(project.lathe(&model, &["-y"]).env("LATHE_THEME", "light"));
    terminal.submit("work");
    terminal.wait_for("✓ Look\n  ▸ Fix");
    terminal.wait_for("└ waiting");
    project.write("go", "");
    terminal.wait_for("✓ Look\n  ✓ Fix");
    terminal.wait_until_idle();

    let screen = terminal.screen();
    assert_has(&screen, "Edited a.py +1 -1");
    assert_has(&screen, "  Done\n  • a bold name\n\n  let x = \"text\";\n\n  k  │ value\n  ───┼──────\n  日 │     1");
    assert_has(&screen, "autopilot · sandbox+net · claude-");
    assert_has(&screen, "% context · $0.");
    assert_has(&screen, "95% cached");
    let [line, word] = ["41 + limit", "20"].map(|text| format!("{:?}", terminal.cell_of(text).bgcolor()));
    assert_eq!([line, word], ["Idx(194)", "Idx(157)"]);
    assert!(
        terminal.cell_of("bold").bold() && terminal.cell_of("let x").fgcolor() != terminal.cell_of("\"text").fgcolor()
    );
}

#[test]
fn a_call_is_one_line_and_ctrl_o_shows_all_of_it() {
    let project = project(&[("a", "first\nsecond\n")]);
    let model = ScriptedModel::start([reads("a").and(runs("seq -f 'row %g.' 300"))]);
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.exchange("work", "Done.");
    let before = terminal.screen();
    assert_has(&before, "● Read a · 2 lines\n\n● Ran seq -f 'row %g.' 300\n  └ row 300.  (+299 lines, ctrl+o)");
    terminal.press_for(&ctrl('o'), "│ row 299.");
    terminal.press_for("g", "second");
    terminal.press("q");
    wait_until("the screen is as it was", || terminal.screen() == before);
}

#[test]
fn escapes_from_the_model_a_command_or_a_file_stay_text() {
    let hostile = "\x1b]52;c;eA==\x07\x1b[2J\u{9b}2J\u{202e}";
    let project = project(&[]);
    let script = [
        runs(&format!("printf '%s' '{hostile}'")),
        writes(&format!("a{hostile}"), hostile),
        calls("todo", json!({"items": [{"text": hostile}]})),
        calls(hostile, json!({})),
        says(&format!("{hostile} &#27;[2J\n```sh\n{hostile}\n```\nThe end.")),
    ];
    let model = ScriptedModel::start(script);
    let mut terminal = open(&project, &model, &["-y"]);
    terminal.exchange("work", "The end.");
    terminal.exchange("!printf '\\33]52;c;eA==\\7\\33[2J%s\\n' $((6*7))", "42");
    terminal.exchange("/diff", "new file");
    terminal.press_for(&ctrl('o'), "q closes");
    ["\x1b]52", "\x1b[2J", "\u{9b}", "\u{202e}", "\x07"]
        .iter()
        .for_each(|escape| assert_lacks(&terminal.received(), escape));
}

#[test]
fn the_theme_follows_the_terminal_and_no_color_has_no_colour() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("# One `two`")]));
    let mut plain = ready(project.lathe(&model, &[]).env("NO_COLOR", "1"));
    plain.exchange("go", "One two");
    let is_coloured =
        |text| format!("{:?}{:?}", plain.cell_of(text).fgcolor(), plain.cell_of(text).bgcolor()) != "DefaultDefault";
    assert!(plain.cell_of("One").bold() && !["One", "two", "❯ go"].into_iter().any(is_coloured));

    let mut terminal = open(&project, &model, &[]);
    let band = |terminal: &Terminal| format!("{:?}", terminal.cell_of("❯").bgcolor());
    assert_eq!(band(&terminal), "Idx(236)");
    terminal.press_for("\x1b]11;rgb:ffff/ffff/ffff\x1b\\\x1b[?0u\x1bP>|kitty(0.40)\x1b\\\x1b[?62;cx", "❯ x");
    assert_eq!(band(&terminal), "Idx(255)");

    let mut wrong = Terminal::open(project.lathe(&model, &[]).env("LATHE_THEME", "pink"));
    assert_eq!(wrong.exit_code(), 2);
    assert_has(&wrong.screen(), "use auto, dark, light");
}

#[test]
fn plain_mode_has_no_escapes_and_does_all_in_lines() {
    for (name, value) in [("TERM", "dumb"), ("LATHE_THEME", "Plain")] {
        let (project, model) = (project(&[("a", "old\n")]), ScriptedModel::start([edits("a", "old", "new")]));
        let mut terminal = Terminal::open(project.lathe(&model, &[]).env(name, value));
        terminal.wait_for("\n> ");
        terminal.press_for("one \\\n", "\\\n> ");
        terminal.press_for("two\n", "5. No, and say why...\n  Type a number.");
        wait_until("it is approved", || {
            let before = terminal.screen().matches("no answer").count();
            terminal.press("y\n");
            wait_until("the line is taken", || {
                terminal.screen().matches("no answer").count() > before || project.read("a") == "new\n"
            });
            std::thread::sleep(Duration::from_millis(100));
            project.read("a") == "new\n"
        });
        terminal.wait_for("Done.");
        terminal.press("exit\n");
        assert_eq!(terminal.exit_code(), 0);
        assert!(terminal.received().is_ascii() && !terminal.received().contains('\x1b'));
        assert_has(&model.last_request().text(), "one \ntwo");
    }
}
