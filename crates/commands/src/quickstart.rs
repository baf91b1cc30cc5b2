//! `quickstart`: from nothing to a working chain of models.

use std::time::Duration;

use lathe_config::SettingsFile;
use lathe_protocol::{Exit, Failure};
use lathe_providers::ErrorKind;
use lathe_runtime::Site;
use serde_json::json;

use crate::probe::{Depth, Probe, Tried, try_all, usable};
use crate::report::columns;
use crate::{Report, User, doctor};

const WAYS: &str = "Nothing usable was found. Do one of these, and run `lathe quickstart` again:
  - save a provider's key: lathe keys add
  - sign in to a ChatGPT plan: lathe auth login codex --device
  - start Ollama, llama.cpp, LM Studio or vLLM on its usual port, or name its address in OLLAMA_HOST,
    LLAMACPP_BASE_URL, LMSTUDIO_BASE_URL or VLLM_BASE_URL
";

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Save the chain without asking
    #[arg(long)]
    save: bool,
    /// Take every key that is found, untested
    #[arg(long)]
    skip_tests: bool,
    /// How long to wait for each provider
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Only show a checklist of the set-up, without the network
    #[arg(long, conflicts_with = "save")]
    check: bool,
}

pub fn run(site: &Site, arguments: &Arguments, user: &mut dyn User) -> Result<Report, Failure> {
    if arguments.check {
        return Ok(doctor::checklist(site));
    }
    let depth = if arguments.skip_tests { Depth::Name } else { Depth::Cheapest };
    // What the user has saved stays, in its place, also if it cannot be used just now.
    let saved = site.layers.of_user();
    let mut models: Vec<_> = saved.model.into_iter().chain(saved.fallback.into_iter().flatten()).collect();
    let (mut probes, mut rows) = (Vec::new(), Vec::new());
    for name in &models {
        match usable(site, Some(name)) {
            Ok(model) => probes.push(Probe::of_model(model, depth)),
            Err(failure) => rows.push(["failed".into(), name.clone(), failure.message]),
        }
    }
    let kept = probes.len();
    for provider in site.providers.all().iter().filter(|provider| provider.is_set_up() || provider.is_local()) {
        if probes.iter().all(|probe| probe.provider.name != provider.name) {
            probes.push(Probe::of(provider, depth));
        }
    }
    let mut tried = try_all(site, &probes, Duration::from_millis(arguments.timeout))?;
    let added: Vec<_> = tried[kept..].iter().flat_map(|tried| &tried.outcome).map(ToString::to_string).collect();
    let (has_saved, works) = (!models.is_empty(), tried.iter().any(|tried| tried.outcome.is_ok()));
    models.extend_from_slice(&added);
    let is_absent = |tried: &Tried| {
        !tried.provider.is_set_up() && tried.outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unreachable)
    };
    let others = tried.split_off(kept);
    tried.extend(others.into_iter().filter(|tried| !is_absent(tried)));

    let mut text = columns(rows.into_iter().chain(tried.iter().map(|tried| row(tried, arguments.skip_tests))));
    let mut is_saved = false;
    if let ([first, fallback @ ..], true) = (&models[..], works) {
        text += &format!("\nModel: {first}\n");
        text.extend(
            (!fallback.is_empty())
                .then(|| format!("If it is down or out of quota, your code goes to: {}\n", fallback.join(", then "))),
        );
        text.extend(
            (has_saved && !added.is_empty())
                .then(|| format!("What you had saved stays, and this is new: {}\n", added.join(", "))),
        );
        let file = site.home.settings_file.display();
        let is_asked = !arguments.save && user.is_present();
        is_saved =
            arguments.save || (is_asked && user.agrees(&format!("{}Save this in {file}?", std::mem::take(&mut text))));
        if is_saved {
            let mut settings = SettingsFile::open(&site.home)?;
            settings.set("model", first);
            settings.set_list("fallback", fallback);
            settings.save()?;
            text += &format!("Saved in {file}. Try: lathe \"explain this project\"\n");
        } else {
            text += "Nothing is saved. `lathe quickstart --save` saves this, and `lathe config set-model MODEL` one model.\n";
        }
    } else {
        text += WAYS;
    }
    let found = tried.iter().map(|Tried { provider, outcome, took }| {
        let (model, error) = (outcome.as_ref().ok().map(ToString::to_string), outcome.as_ref().err().map(ToString::to_string));
        json!({"provider": provider.name, "ok": outcome.is_ok(), "model": model, "error": error, "ms": took.as_millis()})
    });
    let json = json!({"providers": Vec::from_iter(found), "tested": !arguments.skip_tests, "chain": models, "saved": is_saved});
    Ok(Report { exit: if works { Exit::Ok } else { Exit::Credentials }, ..Report::new(text, json) })
}

fn row(Tried { provider, outcome, took }: &Tried, is_untested: bool) -> [String; 3] {
    let source = provider
        .key_source()
        .map_or_else(|| format!("at {}", provider.origin().unwrap_or_default()), |source| format!("with {source}"));
    match outcome {
        Ok(model) if is_untested => ["found".into(), model.to_string(), source],
        Ok(model) => {
            let window =
                model.context_window().map(|tokens| format!(", {tokens} tokens of context")).unwrap_or_default();
            ["ok".into(), model.to_string(), format!("{source}, {} ms{window}", took.as_millis())]
        }
        Err(error) => ["failed".into(), provider.name.clone(), format!("{source}: {error}")],
    }
}
