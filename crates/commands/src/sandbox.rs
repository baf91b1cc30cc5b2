//! `sandbox status`: which mechanisms work here, and what is weaker for those that do not.

use std::fmt::Write;

use lathe_policy::Confinement;
use lathe_runtime::Site;
use lathe_shell::{Sandbox, Support};
use serde_json::json;

use crate::Report;

const PROFILES: [Confinement; 4] =
    [Confinement::ReadOnly, Confinement::Workspace { network: false }, Confinement::None, Confinement::Hardened];

pub fn status(site: &Site) -> Report {
    let support = Sandbox::support();
    let (is_available, confinement) = (Sandbox::works(), site.policy.confinement());
    let mechanisms = [
        ("landlock", is_available, format!("ABI {}; limits reading and writing", support.landlock_abi)),
        ("seccomp", is_available, "cuts the network and guards sockets".into()),
        ("mounts", is_available && support.mounts.is_ok(), "read-only and hiding mounts, in a namespace".into()),
        ("socket-supervisor", support.supervises_sockets, "lets commands use Unix sockets of their own".into()),
    ];
    let mut text = match is_available {
        true => "The sandbox is available.\n\nMechanisms:\n".to_owned(),
        false => "The sandbox is not available.\n\nMechanisms:\n".to_owned(),
    };
    for (name, works, job) in &mechanisms {
        let _ = writeln!(text, "  {name:18} {:4} {job}", if *works { "yes" } else { "no" });
    }
    text += "\nProfiles for commands (--sandbox=PROFILE, or `lathe config set-sandbox PROFILE`):\n";
    for profile in PROFILES {
        let _ = writeln!(text, "  {:18} {}", profile.profile(), profile.limits().unwrap_or("no sandbox"));
    }
    let (mode, setting) = (site.policy.mode, site.policy.sandbox);
    let network = if confinement.has_network() { "on" } else { "cut" };
    let _ = writeln!(
        text,
        "\nIn {mode} mode with sandbox = {setting}, what runs unasked gets {}, network {network}.",
        confinement.profile()
    );
    let weaker = weaker(&support);
    if !weaker.is_empty() {
        let _ = writeln!(text, "\nWeaker on this machine:\n  - {}", weaker.join("\n  - "));
    }
    let json = json!({
        "available": is_available,
        "landlockAbi": support.landlock_abi,
        "mechanisms": Vec::from_iter(mechanisms.iter().filter(|(_, works, _)| *works).map(|(name, ..)| name)),
        "profiles": PROFILES.map(Confinement::profile),
        "setting": setting.to_string(),
        "profile": confinement.profile(),
        "network": confinement.has_network(),
        "weaker": weaker,
    });
    Report::new(text, json)
}

pub fn weaknesses() -> Vec<String> {
    weaker(&Sandbox::support())
}

fn weaker(Support { landlock_abi, mounts, supervises_sockets }: &Support) -> Vec<String> {
    if *landlock_abi == 0 {
        return vec![
            "The kernel lacks Landlock (Linux 5.13 or later), so only allow-listed commands run unasked.".into(),
        ];
    }
    let mut weaker = Vec::new();
    if let Err(error) = mounts {
        weaker.extend([
            format!("There are no user namespaces ({error}), so a command can change the mode and times of your files outside the workspace."),
            "The names of files in hidden folders can be listed, though not their contents.".into(),
            "A change to a git hook is put back when the command ends, instead of being blocked.".into(),
            "A provider's key in the workspace's own .env is masked in output, but commands can read it.".into(),
        ]);
        weaker.extend((*landlock_abi == 1).then(|| {
            "Before Linux 5.19, a file cannot be renamed into another folder, which breaks some builds.".into()
        }));
    }
    weaker.extend(
        (*landlock_abi < 6).then(|| {
            "Before Linux 6.12, a command can send signals to your other programs, though not to lathe.".into()
        }),
    );
    weaker.extend((!supervises_sockets).then(|| {
        "lathe may not inspect its children here, so commands cannot use Unix sockets even among themselves.".into()
    }));
    weaker
}
