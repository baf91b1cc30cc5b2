//! A temporary workspace with an empty home beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Lathe, Run, ScriptedModel, closed_url};

pub const KEY: &str = "sk-scripted-0123456789abcdef";

pub struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    program: PathBuf,
    _folder: TempDir,
}

impl Project {
    /// `program` is the `lathe` to run.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        // Not in the temp folder, where the sandbox lets commands write.
        let cache = std::env::home_dir().expect("there is a home folder").join(".cache");
        fs::create_dir_all(&cache).unwrap();
        let folder = tempfile::Builder::new().prefix("lathe-test-").tempdir_in(cache.canonicalize().unwrap()).unwrap();
        let [root, home] = ["work", "home"].map(|name| folder.path().join(name));
        [&root, &home].into_iter().try_for_each(fs::create_dir).unwrap();
        Self { root, home, program: program.into(), _folder: folder }
    }

    /// `path` is relative to the workspace, or absolute.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Runs a command of the test's own in the workspace, and returns its output.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let output = self.command("bash").args(["-ec", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn commit_all(&self) {
        self.shell("git init -q && git add -A && git -c gc.auto=0 commit -qm start --allow-empty");
    }

    /// lathe, with every provider pointed at `model`.
    pub fn lathe(&self, model: &ScriptedModel, arguments: &[&str]) -> Lathe {
        let mut command = self.command(&self.program);
        let with_version = format!("{}/v1", model.url);
        command.args(arguments).envs([
            ("ANTHROPIC_BASE_URL", &*model.url),
            ("ANTHROPIC_API_KEY", KEY),
            ("OPENAI_BASE_URL", &with_version),
            ("OPENAI_API_KEY", KEY),
            ("LATHE_COMPATIBLE_BASE_URL", &with_version),
        ]);
        Lathe::new(command)
    }

    /// The same with the model `name`, which may be of any format.
    pub fn lathe_on(&self, model: &ScriptedModel, name: &str, arguments: &[&str]) -> Lathe {
        let mut lathe = self.lathe(model, &[&["-m", name], arguments].concat());
        lathe.command.envs(
            ["GEMINI_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "OLLAMA_HOST"].map(|address| (address, &model.url)),
        );
        lathe.env("GEMINI_API_KEY", KEY).env("AWS_BEARER_TOKEN_BEDROCK", KEY)
    }

    /// lathe, with no provider set up.
    pub fn bare(&self, arguments: &[&str]) -> Lathe {
        let mut command = self.command(&self.program);
        command.args(arguments);
        Lathe::new(command)
    }

    /// Runs one of lathe's commands, which need no model.
    pub fn ask(&self, arguments: &[&str]) -> Run {
        self.bare(arguments).run()
    }

    /// Takes nothing from the caller's environment but PATH, so no real key or setting can be used.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", &self.home)
            .env("LANG", "C.UTF-8");
        // Nor may a test reach a server or a keyring that happens to run on this machine.
        command.envs(
            ["OLLAMA_HOST", "LLAMACPP_BASE_URL", "LMSTUDIO_BASE_URL", "VLLM_BASE_URL"].map(|name| (name, closed_url())),
        );
        command.env("LATHE_EMBEDDING_MODEL", "off").env("HF_ENDPOINT", closed_url());
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/no-bus", self.home.display()));
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }
}
