use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, assert_lacks, project};

const WRONG: &str = "sk-wrong-0123456789";
const FILE: &str = "../home/.lathe/credentials.json";

/// It takes only [`KEY`], repeats a wrong one, and has the model run `command`.
fn provider(command: &'static str) -> ScriptedModel {
    ScriptedModel::answering(move |request| match &request.headers["authorization"] {
        given if !given.ends_with(KEY) => fails(401, &format!("Wrong: {given}")),
        _ if request.size == 0 => document(200, json!({"data": []})),
        _ if request.results().is_empty() && !request.tools().is_empty() => runs(command),
        _ => says("Done."),
    })
}

fn lathe(project: &Project, model: &ScriptedModel, arguments: &[&str]) -> Lathe {
    project.bare(arguments).env("ANTHROPIC_BASE_URL", &model.url).env("GROQ_BASE_URL", &model.url)
}

#[test]
fn a_pasted_key_is_checked_saved_privately_used_and_never_shown() {
    let (project, model) = (project(&[]), provider("find ~ -name 'cred*.json' | xargs cat"));
    let lathe = |arguments: &[&str]| lathe(&project, &model, arguments);
    for pasted in [
        format!("  {KEY} \r\n"),
        format!("{KEY}\nuser: me"),
        format!("\u{feff}\"{KEY}\"\n\n"),
        format!("{}\n{}", &KEY[..9], &KEY[9..]),
    ] {
        assert_has(&lathe(&["keys", "add", "Anthropic"]).piping(pasted).run().exits(0).stdout, "anthropic accepts it");
    }
    assert_eq!((&*model.last_request().path, &*project.shell(&format!("stat -c %a {FILE}"))), ("/v1/models", "600\n"));
    let listed = lathe(&["keys"]).run().exits(0).stdout;
    assert_eq!(listed, "anthropic  from credentials.json\n");

    for mode in ["autopilot", "full-auto"] {
        let run = lathe(&["--approval-mode", mode, "--json", "hi"]).run().exits(0);
        assert_lacks(&(run.stdout + &model.results()[0]), KEY);
    }
    lathe(&["keys", "remove", "anthropic"]).run().exits(0);
    lathe(&["keys", "remove", "anthropic"]).run().exits(1);
    lathe(&["hi"]).run().exits(3);
}

#[test]
fn a_rejected_key_needs_force_and_an_unchecked_one_is_saved_with_a_note() {
    let (project, model) = (project(&[]), provider(""));
    let add =
        |more: &[&str]| lathe(&project, &model, &[&["keys", "add", "groq"], more].concat()).env("MINE", WRONG).run();
    for (more, code) in [(&["--from-env", "MINE"][..], 3), (&[WRONG], 2), (&["--from-env", WRONG], 2), (&[], 2)] {
        assert_lacks(&add(more).exits(code).stderr, WRONG);
    }
    assert_lacks(&project.ask(&["keys", "add", KEY]).exits(2).stderr, KEY);
    assert_lacks(&project.ask(&["keys", KEY]).exits(2).stderr, KEY);
    assert!(!project.has(FILE));
    assert_has(&add(&["--from-env", "MINE", "--force"]).exits(0).stdout, "rejects it");

    // Groq has no free check, so this one is a call, and is paid for.
    lathe(&project, &model, &["keys", "add", "groq"]).piping(KEY).run().exits(0);
    assert_eq!(project.ask(&["usage", "--json"]).json()["total"]["promptTokens"], 1000);
    let offline = project.bare(&["keys", "add", "openai"]).env("OPENAI_BASE_URL", closed_url()).piping(KEY).run();
    assert_has(&offline.exits(0).stdout, "could not be checked");
}

#[test]
fn at_a_terminal_the_provider_is_picked_and_the_key_is_typed_unseen() {
    let (project, model) = (project(&[]), provider(""));
    let mut terminal = Terminal::open(lathe(&project, &model, &["keys", "add"]));
    terminal.wait_for("Which provider?");
    terminal.press("1\r");
    terminal.wait_for("it stays hidden");
    terminal.wait_until_echo_is_off();
    terminal.press(&format!("{WRONG}\r"));
    terminal.wait_for("Save it anyway?");
    terminal.press("y\r");
    assert_eq!(terminal.exit_code(), 0);
    assert_lacks(&terminal.screen(), WRONG);
    assert_has(&project.read(FILE), WRONG);
}

#[test]
fn keys_that_are_added_at_once_are_all_kept_and_a_damaged_store_stops_neither_undo_nor_usage() {
    let project = project(&[]);
    let names = ["anthropic", "openai", "groq", "xai", "mistral", "cerebras"];
    let add = |name: &str| {
        project.bare(&["keys", "add", name]).env(&format!("{}_BASE_URL", name.to_uppercase()), closed_url())
    };
    names.map(|name| add(name).piping(KEY).start()).into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(project.ask(&["keys", "list"]).stdout.lines().count(), names.len());

    project.write(FILE, format!("{{\"keys\": \"{KEY}\"}}"));
    let damaged = project.ask(&["keys"]).exits(3).stderr;
    assert!(damaged.contains("damaged at line 1") && !damaged.contains(KEY));
    project.ask(&["usage"]).exits(0);
    assert_lacks(&project.ask(&["undo"]).stderr, "damaged");
}

/// A session bus of its own, with an unlocked GNOME keyring on it.
struct Keyring {
    address: String,
    daemons: [Child; 2],
}

impl Keyring {
    fn start(project: &Project) -> Self {
        let address = format!("unix:path={}/bus", project.home.display());
        let command = |line: &str| {
            let mut command = Command::new("sh");
            command
                .args(["-c", &format!("exec {line}")])
                .env_clear()
                .env("PATH", "/usr/bin:/bin")
                .env("HOME", &project.home);
            command
                .env("DBUS_SESSION_BUS_ADDRESS", &address)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            command
        };
        let mut bus = command(&format!("dbus-daemon --session --print-address --address={address}")).spawn().unwrap();
        BufReader::new(bus.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let mut keyring = command("gnome-keyring-daemon --foreground --unlock --components=secrets").spawn().unwrap();
        keyring.stdin.take().unwrap().write_all(b"made-up").unwrap();
        let names = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames";
        wait_until("the keyring is on the bus", || {
            String::from_utf8_lossy(&command(names).output().unwrap().stdout).contains("org.freedesktop.secrets")
        });
        Self { address, daemons: [keyring, bus] }
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        self.daemons.iter_mut().for_each(|daemon| drop((daemon.kill(), daemon.wait())));
    }
}

#[test]
fn with_a_keyring_the_key_is_in_no_file_and_out_of_a_commands_reach() {
    const LOOK_UP: &str = "secret-tool lookup service lathe | rev";
    let (project, model) = (project(&[]), provider(LOOK_UP));
    let keyring = Keyring::start(&project);
    let on_desktop =
        |arguments: &[&str]| lathe(&project, &model, arguments).env("DBUS_SESSION_BUS_ADDRESS", &keyring.address);
    let held = || project.shell(&format!("export DBUS_SESSION_BUS_ADDRESS={}; {LOOK_UP}", keyring.address));
    assert_has(&on_desktop(&["keys", "add", "anthropic"]).piping(KEY).run().exits(0).stdout, "in the keyring");
    assert_eq!(held().trim().chars().rev().collect::<String>(), KEY);

    on_desktop(&["-y", "hi"]).run().exits(0);
    assert_lacks(&model.results()[0], held().trim());
    project.shell(&format!("! grep -r {KEY} ~/.lathe"));
    assert_has(&lathe(&project, &model, &["hi"]).run().exits(3).stderr, "no keyring can be reached");

    on_desktop(&["keys", "remove", "anthropic"]).run().exits(0);
    assert_eq!(held(), "");
}
