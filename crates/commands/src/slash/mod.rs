//! The slash commands, for every front end. One that needs a live session ends in an [`Intent`] for it to carry out.
//!
//! A name that is not in [`all`] is tried as one of lathe's other commands, so `/doctor` and `/config show` work too.

mod choices;
mod help;
mod rewind;
mod sessions;
mod setup;

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use lathe_protocol::{ApprovalMode, Failure};
use lathe_runtime::host::Running;
use lathe_runtime::{Site, SiteOptions};

use crate::{Command, Report, User};

/// The session that a command is given in.
#[derive(Clone, Default)]
pub struct Situation {
    pub options: SiteOptions,
    /// `None` before its first turn.
    pub session_id: Option<String>,
    pub model: Option<String>,
    pub mode: Option<ApprovalMode>,
    pub background: Vec<Running>,
}

pub enum Intent {
    /// Another session, or with no id a new one. `draft` goes back to the prompt.
    Open {
        id: Option<String>,
        draft: Option<String>,
    },
    /// Watch and steer the live run with this session folder.
    Attach(PathBuf),
    /// One of the model's commands in the background.
    Stop(i32),
    SetModel(String),
    /// Settings, keys or files may have changed.
    Reload,
    ReasoningSaved,
    SetMode(ApprovalMode),
    Compact(String),
    Aside(String),
    Copy(String),
    Exit,
}

pub struct Done {
    pub report: Report,
    pub intent: Option<Intent>,
}

impl From<Report> for Done {
    fn from(report: Report) -> Self {
        Self { report, intent: None }
    }
}

impl From<Intent> for Done {
    fn from(intent: Intent) -> Self {
        Self { report: Report::written(), intent: Some(intent) }
    }
}

struct Call<'a> {
    /// All that follows the name.
    words: &'a str,
    situation: &'a Situation,
    user: &'a mut dyn User,
}

type Outcome = Result<Done, Failure>;

#[derive(Clone)]
pub struct Slash {
    pub name: String,
    /// In angle brackets if they must be given.
    pub arguments: &'static str,
    pub about: String,
    /// It need not wait for the end of a turn.
    pub is_immediate: bool,
    run: Option<fn(&mut Call<'_>) -> Outcome>,
}

const ALIASES: &[(&str, &str)] = &[("quit", "exit"), ("new", "clear"), ("login", "setup")];
const NOW: bool = true;
const IDLE: bool = false;

/// Those that are made for a session.
fn own() -> Vec<Slash> {
    let slash = |name: &str, arguments, is_immediate, run: fn(&mut Call<'_>) -> Outcome, about: &str| Slash {
        name: name.into(),
        arguments,
        about: about.into(),
        is_immediate,
        run: Some(run),
    };
    vec![
        slash("help", "", NOW, help::run, "List commands, mentions, modes and flags"),
        slash("model", "[ID]", IDLE, choices::model, "Switch the model until you quit"),
        slash("reasoning", "[LEVEL]", IDLE, choices::reasoning, "Save how much this model reasons"),
        slash("mode", "[MODE]", NOW, choices::mode, "Switch the approval mode until you quit"),
        slash("diff", "[PATH]", IDLE, |call| rewind::of_own_turns(call, "diff"), "Show what the last turn changed"),
        slash(
            "undo",
            "",
            IDLE,
            |call| rewind::of_own_turns(call, "undo"),
            "Take back the last turn's changes to files",
        ),
        slash("rewind", "[TURN]", IDLE, rewind::run, "Go back to an earlier prompt, with or without files"),
        slash("btw", "<QUESTION>", NOW, sessions::aside, "Ask a side question that stays out of the history"),
        slash("compact", "[FOCUS]", IDLE, sessions::compact, "Replace the conversation by a summary"),
        slash("context", "", NOW, sessions::context, "Show what fills the window"),
        slash("cost", "", NOW, sessions::cost, "Show what this session and today have cost"),
        slash("copy", "", NOW, sessions::copy, "Copy the last reply, as Markdown"),
        slash("export", "[FILE]", NOW, sessions::export, "Write this session to a file"),
        slash("clear", "", IDLE, sessions::clear, "Start afresh; this session stays saved"),
        slash("resume", "[ID]", IDLE, sessions::resume, "Go on with an earlier session"),
        slash("fork", "", IDLE, sessions::fork, "Go on in a copy of this session"),
        slash("history", "", IDLE, |call| call.command("history", &[]), "List the saved sessions"),
        slash("jobs", "[ID]", IDLE, sessions::jobs, "Attach to a run, or stop a command in the background"),
        slash("keys", "[add|remove]", IDLE, |call| call.command("keys", &[]), "List, add or remove providers' keys"),
        slash("setup", "", IDLE, setup::run, "Connect a provider, and choose a model"),
        slash("vim", "", NOW, choices::vim, "Turn vim's keys on or off"),
        slash("exit", "", NOW, |_| Ok(Intent::Exit.into()), "Quit"),
    ]
}

#[derive(Parser)]
#[command(name = "", no_binary_name = true, disable_help_subcommand = true)]
struct Other {
    #[command(subcommand)]
    command: Command,
}

pub fn all() -> Vec<Slash> {
    let mut all = own();
    for other in Other::command().get_subcommands() {
        if all.iter().all(|slash| slash.name != other.get_name()) {
            let about = other.get_about().map(ToString::to_string).unwrap_or_default();
            all.push(Slash { name: other.get_name().into(), arguments: "", about, is_immediate: IDLE, run: None });
        }
    }
    all
}

/// The name and the rest of `/name words`. A path such as `/etc/hosts` or `/tmp` is no command.
pub fn split(line: &str) -> Option<(String, &str)> {
    let line = line.trim();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = word.strip_prefix('/').filter(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '-'))?;
    let is_spelled_as_one = !name.contains(char::is_uppercase) && !std::path::Path::new(word).exists();
    let name = name.to_lowercase();
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| (*name).into());
    (is_spelled_as_one || all().iter().any(|slash| slash.name == name)).then_some((name, rest.trim()))
}

/// The line, without a key that has been typed after `/keys` by mistake.
pub fn without_keys(line: &str) -> String {
    let words = split(line).filter(|(name, _)| name == "keys").map_or("", |(_, words)| words).split_whitespace();
    let is_variable = |word: &str| std::env::var_os(word).is_some();
    words
        .filter(|word| crate::may_be_a_key(word) && !is_variable(word))
        .fold(line.into(), |line: String, key| line.replace(key, "[hidden]"))
}

/// Advice such as "see `lathe doctor`", as it is followed inside a session.
pub fn in_session_words(text: &str) -> String {
    let names = if text.contains("`lathe ") { all() } else { Vec::new() };
    let names = names.iter().filter(|slash| slash.name != "resume");
    names.fold(text.into(), |text: String, slash| {
        text.replace(&format!("`lathe {}", slash.name), &format!("`/{}", slash.name))
    })
}

pub fn is_immediate(line: &str) -> bool {
    split(line).is_some_and(|(name, _)| own().iter().any(|slash| slash.name == name && slash.is_immediate))
}

/// It blocks.
pub fn run(line: &str, situation: &Situation, user: &mut dyn User) -> Outcome {
    let (name, words) = split(line).ok_or_else(|| Failure::usage("that is no slash command; /help lists them"))?;
    let (mut call, all) = (Call { words, situation, user }, all());
    match all.iter().find(|slash| slash.name == name) {
        Some(slash) => {
            let Done { report, intent } =
                if let Some(run) = slash.run { run(&mut call) } else { call.command(&name, &[]) }?;
            Ok(Done { report, intent: intent.or((!slash.is_immediate).then_some(Intent::Reload)) })
        }
        None => {
            let near = lathe_config::nearest(&name, all.iter().map(|slash| &*slash.name));
            let near = near.filter(|near| strsim::damerau_levenshtein(near, &name) <= 2);
            let next = near.map_or("/help lists them.".into(), |near| format!("did you mean /{near}?"));
            Err(Failure::error(format!(
                "there is no slash command /{name}; {next} To send it as a prompt, leave out the slash"
            )))
        }
    }
}

impl Call<'_> {
    fn site(&self) -> Result<Site, Failure> {
        Site::load(self.situation.options.clone())
    }

    fn session_id(&self) -> Result<String, Failure> {
        self.situation.session_id.clone().ok_or_else(|| Failure::error("nothing has been said in this session yet"))
    }

    /// Runs `lathe NAME WORDS MORE`.
    fn command(&mut self, name: &str, more: &[&str]) -> Outcome {
        let words = shlex::split(self.words).ok_or_else(|| Failure::usage("a quote is not closed"))?;
        self.exactly(&Vec::from_iter([name].into_iter().chain(words.iter().map(String::as_str)).chain(more.to_vec())))
    }

    fn exactly(&mut self, words: &[&str]) -> Outcome {
        match Other::try_parse_from(words) {
            Ok(Other { command }) => command.run(self.situation.options.clone(), self.user).map(Done::from),
            Err(error) => {
                crate::help_or_failure(&error, words).map(|help| Report::saying(help, serde_json::json!({})).into())
            }
        }
    }
}

/// The user has closed a picker.
fn nothing() -> Outcome {
    Ok(Report::written().into())
}
