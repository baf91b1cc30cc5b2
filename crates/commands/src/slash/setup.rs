//! From no key to a model that answers.

use super::choices::pick_model;
use super::{Call, Done, Intent, Outcome, nothing};
use crate::Choice;

pub fn run(call: &mut Call<'_>) -> Outcome {
    let ways = [
        Choice::new("An API key", "Anthropic, OpenAI, Google, OpenRouter and others"),
        Choice::new("A ChatGPT plan", "sign in with a code, in any browser"),
        Choice::new("A model on this machine", "Ollama, llama.cpp, LM Studio or vLLM"),
    ];
    let saved = call.site()?.settings.model;
    let done = match call.user.pick("How should lathe reach a model?", &ways, 0) {
        Some(0) => with_a_key(call),
        Some(1) => call.exactly(&["auth", "login", "codex", "--device"]),
        Some(_) => call.exactly(&["quickstart"]),
        None if call.user.is_present() => nothing(),
        None => call.exactly(&["quickstart", "--check"]),
    }?;
    // A session that has a model would otherwise keep it.
    let chosen =
        call.site()?.settings.model.filter(|model| call.situation.model.is_some() && Some(model) != saved.as_ref());
    Ok(Done { intent: chosen.map(Intent::SetModel), ..done })
}

fn with_a_key(call: &mut Call<'_>) -> Outcome {
    let saved = call.exactly(&["keys", "add"])?.report;
    call.user.tell(&saved.text);
    let (site, provider) = (call.site()?, saved.json["provider"].as_str().unwrap_or_default());
    let Ok(usual) = site.providers.choose(None, Some(provider)) else { return call.exactly(&["quickstart"]) };
    let mut models = site.providers.catalogued();
    models.retain(|model| model.provider.name == provider);
    let usual = usual.to_string();
    let chosen = pick_model(&models, Some(&usual), call.user).unwrap_or(usual);
    call.exactly(&["config", "set-model", &chosen])
}
