//! `auth` and `logout`: the ChatGPT sign-in. No token is ever printed.

use lathe_config::{Home, SettingsFile, Vault};
use lathe_protocol::Failure;
use lathe_providers::{DeviceLogin, is_fresh, provider_name};
use lathe_runtime::{Site, SiteOptions};
use serde_json::json;

use crate::report::local_time;
use crate::{Report, User, block_on};

const PROVIDER: &str = "codex";
const LOGIN: &str = "lathe auth login codex --device";
pub const HELP: &str = "Providers:
  codex  a ChatGPT plan. Every other provider takes a key: see `lathe keys --help`

Examples:
  lathe auth login codex --device
  lathe auth status";

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Sign in with a code that you enter in any browser
    #[command(after_help = HELP)]
    Login {
        /// codex
        provider: Option<String>,
        /// Use a device code, which also works over SSH
        #[arg(long)]
        device: bool,
    },
    /// Show whether you are signed in
    Status,
}

pub fn run(action: Action, options: SiteOptions, user: &mut dyn User) -> Result<Report, Failure> {
    match action {
        Action::Status => status(&Home::locate(options.config.as_deref())?),
        Action::Login { provider: Some(name), device: true } if provider_name(&name) == PROVIDER => {
            login(&Site::load(options)?, user)
        }
        Action::Login { .. } => Err(Failure::usage(format!(
            "lathe signs in to one provider, codex (a ChatGPT plan), with a device code:\n  {LOGIN}\n\
             Others take a key, through `lathe keys add`. For more: lathe auth login --help"
        ))),
    }
}

fn login(site: &Site, user: &mut dyn User) -> Result<Report, Failure> {
    block_on(async {
        let login = DeviceLogin::begin().await?;
        user.tell(&format!(
            "Open {} in any browser and enter this code:\n\n    {}\n\nIt expires in {} minutes. Enter it only if you began \
             this sign-in yourself: a code that somebody sends you is phishing, and gives them your account.\n",
            login.page,
            login.code,
            login.life.as_secs().div_ceil(60)
        ));
        login.finish(&site.home).await
    })??;
    let model = site.providers.choose(None, Some(PROVIDER))?.to_string();
    let next = if site.settings.model.is_none() {
        let mut file = SettingsFile::open(&site.home)?;
        file.set("model", &model);
        file.save()?;
        format!("Your model is now {model}; `lathe models codex` lists the others.")
    } else {
        format!("To use it by default: lathe config set-model {model}")
    };
    Ok(Report::saying(format!("You are signed in. {next}"), json!({"provider": PROVIDER, "model": model})))
}

fn status(home: &Home) -> Result<Report, Failure> {
    let (tokens, store) = (Vault::read(home)?.chatgpt, Vault::path(home));
    let can_refresh = tokens.as_ref().is_some_and(|tokens| tokens.refresh_token.is_some());
    let end = tokens.as_ref().and_then(|tokens| jiff::Timestamp::from_second(tokens.expires_at).ok());
    let (state, words) = match &tokens {
        None => ("signed-out", format!("not signed in; run `{LOGIN}`")),
        Some(tokens) if is_fresh(tokens) => {
            ("signed-in", format!("signed in; the access token lasts until {}", local_time(end.unwrap_or_default())))
        }
        Some(_) if can_refresh => {
            ("needs-refresh", "signed in; the access token needs a refresh, which the next run makes".into())
        }
        Some(_) => ("needs-login", format!("the sign-in has ended; run `{LOGIN}`")),
    };
    let held = |is_held| if is_held { "stored" } else { "none" };
    let text = format!(
        "Store: {}\n{PROVIDER}: {words}\n  access token: {}\n  refresh token: {}\n",
        store.display(),
        held(tokens.is_some()),
        held(can_refresh)
    );
    let codex = json!({"state": state, "hasAccessToken": tokens.is_some(), "hasRefreshToken": can_refresh, "expiresAt": end.map(|end| end.to_string())});
    Ok(Report::new(text, json!({"store": store.to_string_lossy(), "providers": {PROVIDER: codex}})))
}

pub fn logout(home: &Home) -> Result<Report, Failure> {
    let was_signed_in = Vault::read(home)?.chatgpt.is_some();
    if was_signed_in {
        let mut locked = Vault::lock(home)?;
        locked.vault.chatgpt = None;
        locked.save()?;
    }
    let state = if was_signed_in { "You are signed out of ChatGPT." } else { "You were not signed in." };
    Ok(Report::saying(
        format!("{state} Saved keys stay; `lathe keys remove` forgets one."),
        json!({"wasSignedIn": was_signed_in}),
    ))
}
