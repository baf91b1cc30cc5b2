//! A project's own settings, and whether the user trusts them.
//!
//! Trust is given to a folder together with the text of its settings, so it ends when they change. Until then only
//! the rules that forbid take effect.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lathe_protocol::Failure;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::mistake::{invalid, read_settings};
use crate::{Home, Settings};

const TRUST_FOLDER: &str = "trusted";
const COMMANDS_FILE: &str = ".agentcommands.json";
const SETTINGS_FILE: &str = ".lathe/config.toml";

#[derive(Clone)]
pub struct Project {
    /// The repository's root or the workspace, and then each folder down to the workspace that has settings.
    folders: Vec<Folder>,
}

#[derive(Clone)]
struct Folder {
    path: PathBuf,
    files: Vec<ProjectFile>,
    /// What the record of its trust says.
    approved: Option<String>,
}

#[derive(Clone)]
pub struct ProjectFile {
    pub path: PathBuf,
    pub text: String,
    /// If the file has a mistake, only its rules that forbid.
    settings: Settings,
    mistake: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Commands {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    #[serde(alias = "allowedCommands", alias = "allowCommands")]
    allow: Vec<String>,
    disallow: Vec<String>,
    #[serde(alias = "deniedCommands", alias = "denyCommands")]
    deny: Vec<String>,
}

impl Project {
    pub fn load(home: &Home, workspace: &Path) -> Result<Self, Failure> {
        let top = top_of(workspace);
        let mut folders = Vec::new();
        for path in workspace.ancestors().take_while(|folder| folder.starts_with(top)) {
            let mut files = Vec::new();
            for file in [SETTINGS_FILE, COMMANDS_FILE].map(|name| path.join(name)) {
                // In the home folder, `.lathe` is the user's own.
                if file.is_file() && file.canonicalize().ok() != home.settings_file.canonicalize().ok() {
                    files.push(ProjectFile::read(file)?);
                }
            }
            if !files.is_empty() || path == top {
                let approved = fs::read_to_string(home.entry_for(TRUST_FOLDER, path)).ok();
                folders.insert(0, Folder { path: path.to_owned(), files, approved });
            }
        }
        Ok(Self { folders })
    }

    pub fn without_settings(workspace: &Path) -> Self {
        Self { folders: vec![Folder { path: top_of(workspace).to_owned(), files: Vec::new(), approved: None }] }
    }

    pub fn top(&self) -> &Path {
        &self.folders[0].path
    }

    pub fn files(&self) -> impl Iterator<Item = &ProjectFile> {
        self.folders.iter().flat_map(|folder| &folder.files)
    }

    pub fn is_trusted(&self) -> bool {
        self.folders.iter().all(Folder::is_trusted)
    }

    /// What each file has a say in.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&Path, Settings)> {
        self.folders.iter().flat_map(|folder| {
            let is_trusted = folder.is_trusted();
            folder.files.iter().map(move |ProjectFile { path, settings, .. }| {
                (&**path, if is_trusted { settings.clone() } else { settings.restrictions() })
            })
        })
    }

    /// Says which settings are being ignored.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for folder in self.folders.iter().filter(|folder| !folder.is_trusted()) {
            let state = if folder.approved.is_some() { "has changed since you trusted it" } else { "is not trusted" };
            let ignored = folder
                .files
                .iter()
                .filter(|file| file.mistake.is_some() || file.settings != file.settings.restrictions());
            notices.extend(ignored.map(|file| {
                let next = if file.mistake.is_some() {
                    "it also has a mistake, which `lathe trust` shows"
                } else {
                    "read it, then run `lathe trust`"
                };
                format!("{} {state}, so only its rules that forbid apply; {next}", file.path.display())
            }));
        }
        notices
    }

    pub fn set_trust(&mut self, home: &Home, trusted: bool) -> Result<(), Failure> {
        if let Some(mistake) = self.files().find_map(|file| file.mistake.clone()).filter(|_| trusted) {
            return Err(mistake);
        }
        home.create(TRUST_FOLDER)?;
        for folder in &mut self.folders {
            let record = home.entry_for(TRUST_FOLDER, &folder.path);
            folder.approved = trusted.then(|| folder.fingerprint());
            match folder.approved.as_ref().map_or_else(|| fs::remove_file(&record), |text| fs::write(&record, text)) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(Failure::error(format!("cannot write {}: {error}", record.display())));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn repository_top(workspace: &Path) -> Option<&Path> {
    workspace.ancestors().find(|folder| folder.join(".git").exists())
}

fn top_of(workspace: &Path) -> &Path {
    repository_top(workspace).unwrap_or(workspace)
}

impl Folder {
    fn is_trusted(&self) -> bool {
        self.approved.as_ref().is_some_and(|approved| *approved == self.fingerprint())
    }

    fn fingerprint(&self) -> String {
        let files =
            self.files.iter().map(|file| format!("{} {}\n", blake3::hash(file.text.as_bytes()), file.path.display()));
        [format!("{}\n", self.path.display())].into_iter().chain(files).collect()
    }
}

impl ProjectFile {
    /// A mistake in a stranger's file is no reason not to work, unless a rule that forbids could be lost with it.
    fn read(path: PathBuf) -> Result<Self, Failure> {
        let text = read_settings(&path)?.unwrap_or_default();
        let mistake = match parse(&path, &text) {
            Ok(settings) => return Ok(Self { path, text, settings, mistake: None }),
            Err(mistake) => mistake,
        };
        let is_commands = path.ends_with(COMMANDS_FILE);
        let fields = if is_commands { serde_json::from_str(&text).ok() } else { toml_edit::de::from_str(&text).ok() };
        let may_forbid = |field: &(String, Value)| {
            ["den", "dis", "block", "forbid"].iter().any(|word| {
                field.0.to_lowercase().contains(word)
                    || (field.1.is_object() && field.1.to_string().to_lowercase().contains(&format!("\"{word}")))
            })
        };
        let forbidding =
            fields.map(|fields: Map<String, Value>| fields.into_iter().filter(may_forbid).collect::<Value>());
        let settings = forbidding.and_then(|fields| match is_commands {
            true => serde_json::from_value::<Commands>(fields).ok().map(Settings::from),
            false => serde_json::from_value(fields).ok(),
        });
        Ok(Self { path, text, settings: settings.ok_or(mistake.clone())?, mistake: Some(mistake) })
    }
}

fn parse(path: &Path, text: &str) -> Result<Settings, Failure> {
    if !path.ends_with(COMMANDS_FILE) || text.trim().is_empty() {
        let settings = Settings::from_toml(text, path)?;
        // It could send the user's saved keys to another address.
        let misplaced = || invalid(path, "a project cannot set [providers]; move that to your own config.toml");
        return if settings.providers.is_empty() { Ok(settings) } else { Err(misplaced()) };
    }
    let parsed = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text).map(|allow| Commands { allow, ..Commands::default() }),
        false => serde_json::from_str(text),
    };
    let shape = r#"its form is {"allow": ["npm run lint"], "deny": ["git push"]}"#;
    parsed.map(Settings::from).map_err(|error| invalid(path, format!("{error}; {shape}")))
}

impl From<Commands> for Settings {
    fn from(Commands { allow, disallow, deny, .. }: Commands) -> Self {
        Self { allow_commands: allow, disallow_commands: disallow, deny_commands: deny, ..Self::default() }
    }
}
