//! `doctor` and `config test`: checks, each of which says how to fix it when it fails.

use std::path::Path;
use std::time::Duration;

use lathe_config::{Home, Vault, find_program, repository_top, variable};
use lathe_protocol::Failure;
use lathe_providers::{ErrorKind, Model};
use lathe_runtime::{Site, SiteOptions, check_sandbox};
use lathe_store::Store;
use serde_json::json;

use crate::probe::{Depth, Probe, USUAL_TIMEOUT, chain, try_all, usable};
use crate::report::columns;
use crate::{Report, sandbox};

/// A local server may have to load the model first.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const LEAST_FREE_MIB: u64 = 200;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Contact no provider, and need no key
    #[arg(long, visible_alias = "no-network")]
    offline: bool,
    /// Start no MCP server
    #[arg(long)]
    skip_mcp: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Ok,
    Warn,
    Fail,
}

struct Check {
    grade: Grade,
    name: &'static str,
    /// Unless it passed, this ends with the fix.
    detail: String,
}

impl Grade {
    fn on(self, name: &'static str, detail: impl ToString) -> Check {
        Check { grade: self, name, detail: detail.to_string() }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

pub fn run(options: SiteOptions, arguments: &Arguments) -> Result<Report, Failure> {
    let home = Home::locate(options.config.as_deref())?;
    let mut checks = vec![state_folder(&home)];
    match Site::load(options) {
        Ok(site) => {
            checks.extend(of_machine(&site));
            let depth = (!arguments.offline).then_some(Depth::Cheapest);
            checks.extend(of_models(&site, chain(&site), depth)?);
        }
        Err(failure) => {
            checks.push(Grade::Fail.on("settings", format!("{failure} — correct that, and run this again.")))
        }
    }
    Ok(report(checks))
}

/// The same without the network, where a model is a must.
pub fn checklist(site: &Site) -> Report {
    let models = chain(site).into_iter().map(|model| match model {
        Ok(model) => Grade::Ok.on("model", model),
        Err(failure) => Grade::Fail.on("model", failure),
    });
    report(of_machine(site).into_iter().chain(models).collect())
}

/// A real call to one model, or to each of the chain.
pub fn test(site: &Site, model: Option<&str>) -> Result<Report, Failure> {
    of_models(site, model.map_or_else(|| chain(site), |name| vec![usable(site, Some(name))]), Some(Depth::Call))
        .map(report)
}

fn report(checks: Vec<Check>) -> Report {
    let line = |check: &Check| [check.grade.word().to_owned(), check.name.into(), check.detail.clone()];
    let rows =
        checks.iter().map(|check| json!({"name": check.name, "status": check.grade.word(), "detail": check.detail}));
    let has_failed = checks.iter().any(|check| check.grade == Grade::Fail);
    Report::new(columns(checks.iter().map(line)), json!({"ok": !has_failed, "checks": Vec::from_iter(rows)}))
        .failing_if(has_failed)
}

fn state_folder(home: &Home) -> Check {
    use std::os::unix::fs::PermissionsExt;

    let (folder, vault) = (home.folder.display(), Vault::path(home));
    let free_mib = rustix::fs::statvfs(&home.folder).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20);
    match Store::open(&home.folder).and_then(|store| store.check()) {
        Err(error) => Grade::Fail.on("state", error),
        _ if vault.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) => {
            Grade::Fail.on("state", format!("others can read your keys; run: chmod 600 {}", vault.display()))
        }
        _ if free_mib.is_ok_and(|free| free < LEAST_FREE_MIB) => Grade::Warn
            .on("state", format!("{folder} has under {LEAST_FREE_MIB} MiB free; make room, or set LATHE_HOME")),
        Ok(()) => Grade::Ok.on("state", folder),
    }
}

fn of_machine(site: &Site) -> Vec<Check> {
    let mut checks = vec![Grade::Ok.on("settings", "valid")];
    checks.extend(site.project.notices().into_iter().map(|notice| Grade::Warn.on("settings", notice)));
    checks.push(workspace(site.root()));
    for (program, grade) in [("bash", Grade::Fail), ("git", Grade::Warn)] {
        let missing = || grade.on(program, format!("it is not on PATH; install it, as with `apt install {program}`"));
        checks.push(find_program(program).map_or_else(missing, |path| Grade::Ok.on(program, path.display())));
    }
    checks.push(match (check_sandbox(&site.policy), sandbox::weaknesses().first()) {
        (Err(failure), _) => {
            Grade::Fail.on("sandbox", format!("{failure}, and `lathe config set-sandbox auto` saves that"))
        }
        (_, Some(weakness)) => Grade::Warn.on("sandbox", format!("{weakness} See `lathe sandbox status`.")),
        (_, None) => Grade::Ok.on("sandbox", "it limits files, the network and sockets"),
    });
    if let Some(file) = variable("SSL_CERT_FILE").filter(|file| !Path::new(file).is_file()) {
        checks.push(
            Grade::Fail
                .on("certificates", format!("SSL_CERT_FILE names {file}, which is no file; correct or unset it")),
        );
    }
    checks.push(
        Grade::Ok.on(
            "catalogue",
            format!("{} models; `lathe models --refresh` updates it", site.providers.catalogued().len()),
        ),
    );
    checks
}

fn workspace(root: &Path) -> Check {
    let kind = if repository_top(root).is_some() { "in a git repository" } else { "not under git" };
    match rustix::fs::access(root, rustix::fs::Access::WRITE_OK) {
        Ok(()) => Grade::Ok.on("workspace", format!("{} ({kind})", root.display())),
        Err(_) => {
            Grade::Warn.on("workspace", format!("you cannot write to {}; work in a folder of your own", root.display()))
        }
    }
}

/// With no `depth`, nothing is contacted.
fn of_models(site: &Site, models: Vec<Result<Model, Failure>>, depth: Option<Depth>) -> Result<Vec<Check>, Failure> {
    let probes: Vec<_> =
        models.iter().flatten().map(|model| Probe::of_model(model.clone(), depth.unwrap_or(Depth::Name))).collect();
    let mut tried =
        try_all(site, &probes, if depth == Some(Depth::Call) { CALL_TIMEOUT } else { USUAL_TIMEOUT })?.into_iter();
    let check = |(place, model): (usize, Result<Model, Failure>)| {
        let name = if place == 0 { "model" } else { "fallback" };
        let (model, tried) = match model {
            Ok(model) => (model, tried.next()?),
            Err(failure) if depth.is_none() && failure.exit == lathe_protocol::Exit::Credentials => {
                return Some(Grade::Warn.on(name, failure));
            }
            Err(failure) => return Some(Grade::Fail.on(name, failure)),
        };
        let outcome = depth
            .map_or("is set up; it was not contacted".into(), |_| format!("answered in {} ms", tried.took.as_millis()));
        Some(match (tried.outcome, site.providers.meant_by(&model)) {
            (Err(error), _) => {
                let fix = match error.kind {
                    ErrorKind::Credentials | ErrorKind::Unreachable => "",
                    ErrorKind::Quota => "; add credit there, or wait for the limit to reset",
                    ErrorKind::Transient => "; try again later, and add a fallback with `lathe quickstart`",
                    _ => "; choose another with `lathe config set-model`",
                };
                Grade::Fail.on(name, format!("{model}: {error}{fix}"))
            }
            (_, Some(near)) if depth != Some(Depth::Call) => Grade::Warn.on(
                name,
                format!("{model} is not in the catalogue; if you meant {near}, run `lathe config set-model {near}`"),
            ),
            _ => Grade::Ok.on(name, format!("{model} {outcome}")),
        })
    };
    Ok(models.into_iter().enumerate().filter_map(check).collect())
}
