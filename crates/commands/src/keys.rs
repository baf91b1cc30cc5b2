//! `keys`: providers' keys. No key, nor any part of one, is ever printed.

use std::sync::Arc;

use lathe_config::{SavedKey, Vault, variable};
use lathe_protocol::{Exit, Failure};
use lathe_providers::{ErrorKind, KeySource, Provider, provider_name};
use lathe_runtime::Site;
use serde_json::json;

use crate::probe::{Depth, Probe, USUAL_TIMEOUT, try_all};
use crate::report::columns;
use crate::{Choice, Report, User};

const LONGEST_KEY: usize = 8192;

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Show which providers have a key, and where it comes from
    List,
    /// Check a key with its provider and save it. Type it at a hidden prompt, or pipe it in
    Add(Add),
    /// Forget a saved key
    #[command(alias = "rm")]
    Remove { provider: String },
}

#[derive(Debug, clap::Args)]
pub struct Add {
    /// Without it, you choose from a list
    provider: Option<String>,
    /// Taken only so that the parser's complaint does not repeat it.
    #[arg(hide = true)]
    misplaced_key: Vec<String>,
    /// Read the key from this environment variable
    #[arg(long, value_name = "VARIABLE")]
    from_env: Option<String>,
    /// Save it even if the provider rejects it
    #[arg(long)]
    force: bool,
}

pub fn run(site: &Site, action: Action, user: &mut dyn User) -> Result<Report, Failure> {
    match action {
        Action::List => Ok(list(site)),
        Action::Add(arguments) => add(site, &arguments, user),
        Action::Remove { provider } => remove(site, &provider),
    }
}

fn list(site: &Site) -> Report {
    let keyed = || site.providers.all().iter().filter_map(|provider| Some((provider, provider.key_source()?)));
    let mut text = columns(keyed().map(|(provider, source)| {
        let hides_saved = matches!(source, KeySource::Variable(_)) && provider.saved_key().is_some();
        [
            provider.name.clone(),
            format!("from {source}{}", if hides_saved { ", which goes over the saved key" } else { "" }),
        ]
    }));
    if text.is_empty() {
        text = "No provider has a key. `lathe keys add` saves one.\n".into();
    }
    let rows = keyed().map(|(provider, source)| json!({"provider": provider.name, "source": source.to_string(), "saved": provider.saved_key().is_some()}));
    Report::new(text, json!({"keys": Vec::from_iter(rows)}))
}

fn add(site: &Site, arguments: &Add, user: &mut dyn User) -> Result<Report, Failure> {
    if !arguments.misplaced_key.is_empty() {
        return Err(Failure::usage(
            "a key is never an argument, since your shell's history keeps those; type it at the prompt, pipe it in, or use --from-env",
        ));
    }
    let provider = match &arguments.provider {
        Some(name) => site.providers.named(name)?.clone(),
        None => pick(site, user)?,
    };
    let name = &provider.name;
    if !provider.takes_key() {
        return Err(Failure::usage(format!("{name} takes no key; {}", provider.how_to_set_up())));
    }
    let key = clean(&match &arguments.from_env {
        // The name is not repeated, since `--from-env $KEY` is an easy slip.
        Some(holder) => variable(holder).ok_or_else(|| {
            Failure::usage("--from-env: that variable is empty or not exported; give its name, with no $")
        })?,
        None => user.secret(&format!("Key for {name} (it stays hidden): "))?,
    })?;

    let probe = Probe { key: Some(&key), ..Probe::of(&provider, Depth::Cheapest) };
    let problem = try_all(site, &[probe], USUAL_TIMEOUT)?.remove(0).outcome.err();
    let verdict = match &problem {
        None => format!("{name} accepts it."),
        Some(error) if error.kind != ErrorKind::Credentials => format!("It could not be checked: {error}."),
        Some(error)
            if arguments.force || user.agrees(&format!("{name} rejects this key: {error}\nSave it anyway?")) =>
        {
            format!("{name} rejects it.")
        }
        Some(error) => {
            let message = format!("{name} rejects this key, so it is not saved ({error}); check it, or pass --force");
            return Err(Failure::new(Exit::Credentials, message));
        }
    };
    let (store, place) = match Vault::lock(&site.home)?.add_key(name, &key)? {
        SavedKey::Keyring(_) => ("keyring", "the keyring".into()),
        SavedKey::File(_) => ("file", format!("{}, which only you can read", Vault::path(&site.home).display())),
    };
    let rival = provider.key_variables().find(|holder| variable(holder).is_some_and(|other| other != key));
    let rival = rival.map(|holder| format!(" While {holder} is set, it goes over the saved key.")).unwrap_or_default();
    let fields = json!({"provider": name, "store": store, "checked": problem.is_none()});
    Ok(Report::saying(format!("The key is saved in {place}. {verdict}{rival}"), fields))
}

fn pick(site: &Site, user: &mut dyn User) -> Result<Arc<Provider>, Failure> {
    let choices: Vec<_> = site.providers.all().iter().filter(|provider| provider.takes_key()).collect();
    let menu = Vec::from_iter(choices.iter().map(|provider| Choice::new(&provider.name, "")));
    let chosen = user.pick("Which provider?", &menu, 0).map(|at| choices[at].clone());
    chosen.ok_or_else(|| Failure::usage("name the provider, as in: lathe keys add anthropic"))
}

/// A pasted key often brings blanks, quotes, invisible marks, or the line ends of a narrow window.
fn clean(pasted: &str) -> Result<String, Failure> {
    let pasted = pasted.replace("\x1b[200~", "").replace("\x1b[201~", "").replace(['\u{feff}', '\u{200b}'], "");
    // A password manager prints notes below the key.
    let has_notes = pasted.trim().lines().skip(1).any(|line| line.contains(':') || line.trim().contains(' '));
    let pasted = if has_notes { pasted.trim().lines().next().unwrap_or_default() } else { &pasted };
    let key: String =
        pasted.trim().trim_matches(['"', '\'']).trim_start_matches("Bearer ").split_whitespace().collect();
    match key.len() {
        0 => Err(Failure::usage("there was no key; type it at the prompt, pipe it in, or use --from-env")),
        ..=LONGEST_KEY if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key),
        _ => Err(Failure::usage("that is not a key: it is too long, or has characters that no key has; copy it again")),
    }
}

fn remove(site: &Site, written: &str) -> Result<Report, Failure> {
    // An endpoint that has left the settings can still have a key.
    let name = provider_name(written);
    let was_saved = site.providers.vault.keys.contains_key(&name) && Vault::lock(&site.home)?.remove_key(&name)?;
    let provider = site.providers.named(&name);
    let holder =
        provider.as_ref().ok().and_then(|provider| provider.key_variables().find(|holder| variable(holder).is_some()));
    let rest = holder.map(|holder| format!(" {holder} is set; unset it to stop using that key.")).unwrap_or_default();
    match was_saved {
        false if name == "codex" => Err(Failure::error("codex has a sign-in, not a key; `lathe logout` forgets it")),
        true => Ok(Report::saying(format!("The key for {name} is removed.{rest}"), json!({"provider": name}))),
        false => {
            provider.and(Err(Failure::error(format!("no key is saved for {name}; `lathe keys` lists them.{rest}"))))
        }
    }
}
