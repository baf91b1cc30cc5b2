use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use lathe_testkit::keys::*;
use lathe_testkit::*;

use super::{leave, open, ready};
use crate::{PNG, assert_has, assert_lacks, project};

#[test]
fn f40_a_paste_is_one_draft_with_or_without_brackets() {
    for pasted in [paste("one\r\ntwo\rthree"), "one\rtwo\rthree".into(), "one\rtwo\rthree\r".into()] {
        let (project, model) = (project(&[]), ScriptedModel::start([]));
        let mut terminal = open(&project, &model, &[]);
        terminal.press_for(&pasted, "❯ one\n  two\n  three");
        assert!(model.requests().is_empty());
        terminal.press_for(ENTER, "Done.");
        assert_has(&model.last_request().text(), "one\ntwo\nthree");
    }
}

#[test]
fn f41_each_spelling_of_shift_enter_is_a_new_line() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let (mut terminal, mut expected) = (open(&project, &model, &[]), "❯ x".to_owned());
    terminal.press_for("x", &expected);
    for key in ["\x1b[13;2u", "\x1b\r", "\n", "\x1b[27;2;13~", "\\\r"] {
        terminal.press(key);
        wait_until("there is a new row", || terminal.cursor_row().trim().is_empty());
        expected += "\n  x";
        terminal.press_for("x", &expected);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn f43_the_cursor_is_at_the_caret_and_moves_by_whole_characters() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let mut terminal = open(&project, &model, &[]);
    let caret = |terminal: &Terminal| terminal.look(|screen| (screen.cursor_position().1, screen.hide_cursor()));
    let (start, _) = caret(&terminal);
    for (keys, cells) in [("你好", 4), ("e\u{301}", 5), (LEFT, 4), (BACKSPACE, 2)] {
        terminal.press(keys);
        wait_until("the cursor is there", || caret(&terminal) == (start + cells, false));
    }
    assert_eq!(terminal.cursor_row().trim_end(), "❯ 你e\u{301}");
}

#[test]
fn the_keys_of_emacs_and_of_vim_edit_the_draft() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let mut terminal = open(&project, &model, &[]);
    terminal.press_for(&format!("one two three{}{}{} ", ctrl('w'), ctrl('a'), ctrl('y')), "❯ three one two");
    terminal.press_for(&format!("\x1bf{}!", ctrl('k')), "❯ three one!");
    terminal.press_for(&ctrl('_').repeat(2), "❯ three one two");
    terminal.press_for(&ctrl('c'), "Describe a task");

    terminal.exchange("/vim", "INSERT");
    leave(terminal);
    let mut terminal = open(&project, &model, &[]);
    terminal.press_for(&format!("one two three{ESC}"), "NORMAL");
    terminal.press_for("0dwwcwfour", "❯ two four");
}

#[test]
fn history_lasts_across_sessions_and_can_be_searched() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("A."), says("B."), says("C.")]));
    let mut terminal = open(&project, &model, &[]);
    [("fix the Parser", "A."), ("add docs", "B."), (" private", "C.")]
        .iter()
        .for_each(|(words, reply)| terminal.exchange(words, reply));
    leave(terminal);

    let mut terminal = open(&project, &model, &[]);
    terminal.press_for(&format!("mine{UP}"), "❯ add docs");
    terminal.press_for(DOWN, "❯ mine");
    terminal.press_for(&format!("{}pars", ctrl('r')), "❯ fix the Parser\n  search: pars");
    terminal.press_for("x", "no match");
    terminal.press_for(ESC, "❯ mine");
    assert_eq!(project.shell("stat -c %a ~/.lathe/prompts.jsonl"), "600\n");
}

#[test]
fn the_editor_gets_the_whole_draft_and_a_failure_loses_nothing() {
    let (project, model) = (
        project(&[("editor", "test -t 0 && stty -a | grep -q ' icanon' && sed -i 's/old/new/' \"$2\"")]),
        ScriptedModel::start([]),
    );
    let mut terminal = ready(project.lathe(&model, &[]).env("EDITOR", "sh editor --wait"));
    terminal.press_for(&format!("the old words{}", ctrl('g')), "❯ the new words");
    project.write("editor", "exit 1");
    terminal.press_for(&ctrl('g'), "has failed");
    terminal.wait_for("❯ the new words");
}

#[test]
fn a_large_paste_is_folded_sent_whole_and_attaches_nothing() {
    let (project, model) = (project(&[("private.txt", "not for the model")]), ScriptedModel::start([]));
    let log: String = (0..50_000).map(|number| format!("{number} @private.txt\n")).collect();
    let mut terminal = open(&project, &model, &[]);
    terminal.press_for(&format!("see {}", paste(&log)), "❯ see [pasted 50000 lines #1]");
    terminal.press_for(&paste(&"x\n".repeat(9)), "#1][pasted 9 lines #2]");
    terminal.press_for("\t", "#1]x\n  x");
    terminal.press_for(&format!("{}{BACKSPACE}.", ctrl('_')), "#1].");
    terminal.press_for(ENTER, "Done.");
    let sent = model.last_request().text();
    assert!(sent.contains(&format!("see {log}.")) && !sent.contains("not for the model"));
    assert_lacks(&terminal.everything(), "@private");
}

#[test]
fn images_come_by_path_and_from_the_clipboard() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("A."), says("**B**.")]));
    project.write("my shot.png", PNG);
    let mut desktop = Command::new("Xvfb")
        .args(["-displayfd", "1", "-nolisten", "tcp", "-terminate", "30"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let display = format!(":{}", BufReader::new(desktop.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    let xclip = format!("DISPLAY={display} xclip -selection clipboard");
    project
        .shell(&format!("{xclip} -t image/png 'my shot.png' >/dev/null 2>&1; until {xclip} -o -t TARGETS; do :; done"));

    let mut terminal = ready(project.lathe(&model, &[]).env("DISPLAY", &display));
    terminal.press_for(&paste(&format!("'{}/my shot.png' ", project.root.display())), "[image #1]");
    terminal.press_for(&ctrl('v'), "[image #2]");
    terminal.press_for(ENTER, "A.");
    assert_eq!(model.last_request().body.to_string().matches("image/png").count(), 2);

    terminal.exchange("more", "B.");
    terminal.exchange("/copy", "Copied the last reply");
    wait_until("the clipboard has the Markdown", || project.shell(&format!("{xclip} -o || true")) == "**B**.");
    assert_has(&terminal.received(), "\x1b]52;c;KipCKiou\x07");
    rustix::process::kill_process(rustix::process::Pid::from_child(&desktop), rustix::process::Signal::TERM).unwrap();
    desktop.wait().unwrap();
}

#[test]
fn commands_and_files_are_completed() {
    let files =
        [(".gitignore", "order_log*"), ("order_log", ""), ("src/my orders.rs", "fn total() {}"), ("src/other.rs", "")];
    let (project, model) = (project(&files), ScriptedModel::start([]));
    let mut terminal = open(&project, &model, &[]);
    terminal.press_for("/cntx", "❯ /context");
    terminal.press_for(ENTER, "tool definitions");
    terminal.wait_until_idle();
    terminal.press_for("explain @ordr", "❯ src/my orders.rs");
    assert_lacks(&terminal.screen(), "order_log");
    terminal.press_for("\t", "explain @\"src/my orders.rs\"");
    terminal.press_for(ENTER, "Done.");
    assert_has(&model.last_request().text(), "fn total() {}");
}

#[test]
fn a_users_command_runs_unasked_and_goes_in_front_of_the_next_message() {
    let (project, model) = (project(&[("notes", "")]), ScriptedModel::start([]));
    let mut terminal = open(&project, &model, &["--approval-mode", "read-only"]);
    terminal.exchange("!rm notes; echo $((6*7)) $OPENAI_API_KEY; exit 3", "[exit code 3]");
    terminal.submit("!sleep 600 & echo $! > pid; printf 'wor%s' king; wait");
    terminal.wait_for("working");
    terminal.press_for(&ctrl('c'), "interrupted and stopped");
    terminal.wait_until_idle();
    assert!(!project.has("notes") && !is_alive(&project.read("pid")) && model.requests().is_empty());

    terminal.exchange("what happened?", "Done.");
    let sent = model.last_request().text();
    assert!(sent.find("42 <secret:").unwrap() < sent.find("what happened?").unwrap() && !sent.contains(KEY));
    assert_has(&project.ask(&["history"]).stdout, "what happened?");
}

#[test]
fn keys_that_are_typed_during_the_start_are_kept() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let late = ["sh", "-c", "until [ -e go ]; do sleep 0.01; done; exec \"$@\"", "sh"];
    for (typed, shown) in [("half a tho", "❯ half a tho"), ("a whole thought\r", "Done.")] {
        project.shell("rm -f go");
        let mut terminal = Terminal::open(project.lathe(&model, &[]).inside(&late));
        terminal.press_for(typed, typed.trim());
        project.write("go", "");
        terminal.wait_for(shown);
    }
    assert_has(&model.last_request().text(), "a whole thought");
}

#[test]
fn a_pasted_log_is_never_run_and_a_mistyped_key_is_never_kept() {
    let (project, model) = (project(&[]), ScriptedModel::start([says("A."), says("B.")]));
    let mut terminal = ready(project.lathe(&model, &[]).env("EDITOR", "true"));
    terminal.press_for(&paste("! Undefined control sequence.\ntouch ran\n"), "[pasted 2 lines");
    terminal.press_for(&format!("{} why?", ctrl('g')), "#1] why?");
    terminal.press_for(ENTER, "A.");
    terminal.exchange("![logo](a.png) is broken; touch ran", "B.");
    terminal.exchange(&format!("/keys  add openai {KEY}"), "never an argument");
    assert!(!project.has("ran"));
    assert_lacks(&(terminal.everything() + &project.read(project.home.join(".lathe/prompts.jsonl"))), KEY);
}
