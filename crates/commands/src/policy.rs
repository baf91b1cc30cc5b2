//! `policy check`: what the gate would say.

use lathe_policy::{Effect, Verdict};
use lathe_protocol::Failure;
use lathe_runtime::Site;
use serde_json::json;

use crate::Report;

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Print allow, ask or refuse, and why. It takes a run's flags, such as -y
    Check {
        /// The command line, as one argument
        #[arg(value_name = "COMMAND")]
        line: String,
    },
}

pub fn run(site: &Site, Action::Check { line }: Action) -> Result<Report, Failure> {
    if line.trim().is_empty() {
        return Err(Failure::usage("the command is empty; give one as in: lathe policy check \"git push\""));
    }
    let decision =
        site.judge(&Effect::Command { line: line.clone(), folder: site.root().into(), outside_sandbox: false });
    let verdict = match decision.verdict {
        Verdict::Allow | Verdict::AutoApprove => "allow",
        Verdict::Ask => "ask",
        Verdict::Refuse => "refuse",
    };
    let reason = decision.reason + if decision.verdict == Verdict::AutoApprove { ", and is auto-approved" } else { "" };
    let confinement = (decision.verdict != Verdict::Refuse).then_some(decision.confinement);
    let (profile, network) = confinement.map(|confinement| (confinement.profile(), confinement.has_network())).unzip();
    let mut text = format!("{verdict}: {reason}\nmode: {}\n", site.policy.mode);
    text.extend(
        profile.map(|profile| {
            format!("sandbox: {profile}, network {}\n", if network == Some(true) { "on" } else { "cut" })
        }),
    );
    text.extend(site.project.notices().iter().map(|notice| format!("note: {notice}\n")));
    let json = json!({
        "command": line, "decision": verdict, "reason": reason, "approvalMode": site.policy.mode,
        "sandbox": profile, "network": network,
    });
    Ok(Report::new(text, json))
}
