//! `trust`: letting a project's own settings take effect.

use lathe_protocol::Failure;
use lathe_runtime::Site;
use serde_json::json;

use crate::{Report, User};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Stop trusting it
    #[arg(long, conflicts_with = "status")]
    revoke: bool,
    /// Only say whether it is trusted
    #[arg(long)]
    status: bool,
}

pub fn run(
    Site { home, mut project, .. }: Site,
    arguments: &Arguments,
    user: &mut dyn User,
) -> Result<Report, Failure> {
    let top = project.top().display().to_string();
    if arguments.revoke {
        project.set_trust(&home, false)?;
    } else if !arguments.status && !project.is_trusted() {
        let mut terms: String =
            project.files().map(|file| format!("{}:\n{}\n\n", file.path.display(), file.text.trim())).collect();
        let settings = if terms.is_empty() { "" } else { "these settings take effect, and " };
        terms += &format!("Trusting {top}: {settings}its builds may use the network.\n");
        if user.confirm(&terms) {
            project.set_trust(&home, true)?;
        }
    }
    let mut text = match project.is_trusted() {
        true => format!("{top} is trusted, until its settings change.\n"),
        false => format!("{top} is not trusted.\n"),
    };
    text.extend(project.notices().iter().map(|notice| format!("{notice}\n")));
    let files: Vec<_> = project.files().map(|file| file.path.to_string_lossy()).collect();
    Ok(Report::new(text, json!({"folder": top, "trusted": project.is_trusted(), "files": files})))
}
