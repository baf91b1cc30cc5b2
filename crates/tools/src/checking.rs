//! What `run_tests` and `get_diagnostics` share: running a check, and reading its output as it comes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lathe_agent::Grant;
use lathe_policy::Effect;
use lathe_shell::{End, Job, Ran, Tap, clean_line};

use crate::Context;
use crate::run_command::report;

pub const TIMEOUT: Duration = Duration::from_secs(600);
/// Jest's whole report is one line.
const LONGEST_LINE: usize = 32 << 20;

pub struct Checked {
    pub end: End,
    /// What `run_command` would have answered.
    pub plainly: String,
    /// Says where the whole output is.
    pub pointer: String,
    pub notices: Vec<String>,
}

/// The gate judges them as one command line.
pub fn effect<'a>(lines: impl Iterator<Item = &'a String>, folder: &Path) -> Effect {
    let line = Vec::from_iter(lines.map(String::as_str)).join("; ");
    Effect::Command { line, folder: folder.into(), outside_sandbox: false }
}

impl Context {
    /// The whole workspace if nothing is written.
    pub(crate) fn checked_path(&self, written: Option<&str>) -> Result<PathBuf, String> {
        let path = self.resolve(written.unwrap_or_default());
        let is_usable = path.starts_with(self.workspace.root()) && path.exists() && !self.is_secret(&path);
        is_usable.then_some(path).ok_or(format!("`path`: the workspace has no {}.", written.unwrap_or_default()))
    }

    /// `read` gets each line, with secrets masked, since a line that has been cut could not be masked any more.
    pub(crate) async fn check(
        self: &Arc<Self>,
        grant: &Grant,
        line: &str,
        folder: &Path,
        mut read: impl FnMut(&str) + Send,
    ) -> Result<Checked, String> {
        let mut open = Vec::new();
        let mut pass_on = |lines: &[u8]| {
            let lines = lines.strip_suffix(b"\n").unwrap_or(lines).split(|byte| *byte == b'\n').map(clean_line);
            self.secrets.mask(Vec::from_iter(lines).join("\n")).lines().for_each(&mut read);
        };
        let mut output = |bytes: &[u8]| {
            open.extend_from_slice(bytes);
            match bytes.iter().rev().position(|byte| *byte == b'\n') {
                Some(rest) => pass_on(open.drain(..open.len() - rest).as_slice()),
                None => open.truncate(LONGEST_LINE),
            }
        };
        let tap = Some(Tap { output: &mut output, input: None });
        let job = Job { tap, ..Job::new(line, folder, grant.decision.confinement, TIMEOUT) };
        let (ran, notices) = self.run_as_granted(job, grant, &grant.cancel).await?;
        pass_on(&open);
        let (Ran { end, .. }, pointer) = (&ran, ran.pointer.clone().unwrap_or_default());
        let end = *end;
        Ok(Checked {
            end,
            pointer,
            notices,
            plainly: report(ran, TIMEOUT.as_secs_f64(), grant.decision.confinement, false).text,
        })
    }
}
