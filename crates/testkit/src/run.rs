//! One run of the binary.

use std::env;
use std::ffi::OsStr;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub fn test_tools() -> std::path::PathBuf {
    env::home_dir().expect("there is a home folder").join(".cache/lathe-test-tools")
}

pub struct Lathe {
    pub command: Command,
    input: Option<Vec<u8>>,
}

impl Lathe {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: None }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn with_cargo(self) -> Self {
        self.env(
            "RUSTUP_HOME",
            env::var_os("RUSTUP_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".rustup").into()),
        )
    }

    /// With cargo and what `scripts/test-tools` installs.
    pub fn with_toolchains(self) -> Self {
        let own = ["conda/bin", "conda/lib/dotnet", "node/node_modules/.bin"].map(|folder| test_tools().join(folder));
        assert!(test_tools().join("installed").exists(), "run scripts/test-tools first");
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        self.with_cargo()
            .env("PATH", path)
            .env("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
            .env("npm_config_update_notifier", "false")
    }

    /// Run by another program, which gets lathe's path and arguments after its own.
    pub fn inside(self, outer: &[&str]) -> Self {
        let (inner, mut command) = (self.command, Command::new(outer[0]));
        command.args(&outer[1..]).arg(inner.get_program()).args(inner.get_args()).stdin(Stdio::null());
        command.current_dir(inner.get_current_dir().unwrap()).env_clear();
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Self::new(command)
    }

    pub fn piping(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(input.into());
        self
    }

    pub fn start(mut self) -> Running {
        let mut child = self.command.spawn().unwrap();
        if let Some(input) = self.input {
            let mut stdin = child.stdin.take().unwrap();
            std::thread::spawn(move || stdin.write_all(&input).is_ok());
        }
        Running { child }
    }

    pub fn run(self) -> Run {
        self.start().finish()
    }
}

pub struct Running {
    pub child: Child,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(self) -> Run {
        let output = self.child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("lathe prints UTF-8");
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[derive(Debug)]
pub struct Run {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// The one object of a command's `--json`.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }

    /// The lines of `--json`.
    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        let last = self.lines().pop().unwrap_or_default();
        assert_eq!((&last["kind"], &last["exitCode"]), (&"result".into(), &self.code.into()), "{self:?}");
        last
    }
}
