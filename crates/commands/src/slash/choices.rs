//! The model, its reasoning, the mode and the keys of the prompt.

use lathe_protocol::{ApprovalMode, Failure, Reasoning};
use lathe_providers::Model;
use serde_json::json;

use super::{Call, Done, Intent, Outcome, nothing};
use crate::config::MODES;
use crate::{Choice, Report, User, models};

pub fn model(call: &mut Call<'_>) -> Outcome {
    let site = call.site()?;
    let (name, caveat) = match call.words {
        "" if !call.user.is_present() => return call.exactly(&["models"]),
        "" => {
            let usable = models::usable(&site)?;
            let Some(name) = pick_model(&usable, call.situation.model.as_deref(), call.user) else { return nothing() };
            (name, None)
        }
        written => {
            let model = site.providers.choose(Some(written), None)?;
            model.provider.check_set_up()?;
            let near = site.providers.meant_by(&model);
            (model.to_string(), near.map(|near| format!(" The catalogue lacks it; did you mean {near}?")))
        }
    };
    let message =
        format!("The model is now {name}, until you quit; /config set-model saves one.{}", caveat.unwrap_or_default());
    Ok(Done { report: Report::saying(message, json!({"model": name})), intent: Some(Intent::SetModel(name)) })
}

pub fn pick_model(models: &[Model], current: Option<&str>, user: &mut dyn User) -> Option<String> {
    let choice = |model: &Model| {
        let window = model.context_window().map(|tokens| format!("{}k", tokens / 1000));
        let price = model.price(0).map(|price| format!("${} in, ${} out", price.input, price.output));
        Choice::new(model, Vec::from_iter(window.into_iter().chain(price)).join(" · "))
    };
    let mut choices = Vec::from_iter(models.iter().map(choice));
    if let Some(unlisted) = current.filter(|name| choices.iter().all(|choice| choice.label != *name)) {
        choices.insert(0, Choice::new(unlisted, ""));
    }
    let current = choices.iter().position(|choice| Some(&*choice.label) == current);
    user.pick("Which model?", &choices, current.unwrap_or(0)).map(|at| choices.swap_remove(at).label)
}

pub fn reasoning(call: &mut Call<'_>) -> Outcome {
    let site = call.site()?;
    let model = site.providers.choose(call.situation.model.as_deref().or(site.settings.model.as_deref()), None)?;
    let unknown = vec![Reasoning::None, Reasoning::Low, Reasoning::Medium, Reasoning::High];
    let mut levels = model.facts().map_or(unknown, |facts| facts.levels.to_vec());
    if levels.is_empty() {
        return Err(Failure::error(format!("{model} does not reason; /model chooses another")));
    }
    levels.insert(0, Reasoning::Default);
    let present = site.reasoning_of(&model);
    let level = match call.words {
        "" => {
            let meaning = |level| if level == Reasoning::Default { "the model's own" } else { "" };
            let choices = Vec::from_iter(levels.iter().map(|level| Choice::new(level, meaning(*level))));
            let current = levels.iter().position(|level| *level == present).unwrap_or(0);
            match call.user.pick(&format!("How much should {model} reason?"), &choices, current) {
                Some(at) => levels[at],
                None => {
                    return Ok(Report::saying(
                        format!("{model} reasons at: {present}."),
                        json!({"reasoning": present}),
                    )
                    .into());
                }
            }
        }
        written => written.parse().map_err(Failure::usage)?,
    };
    call.exactly(&["config", "set", &format!("models.{model}.reasoning"), &level.to_string()])?;
    let sent = model.level_for(level).filter(|sent| *sent != level);
    let nearest = sent.map(|sent| format!(", which for it is {sent}")).unwrap_or_default();
    let report = Report::saying(format!("Saved: {model} reasons at {level}{nearest}."), json!({"reasoning": level}));
    Ok(Done { report, intent: Some(Intent::ReasoningSaved) })
}

pub fn mode(call: &mut Call<'_>) -> Outcome {
    let mode: ApprovalMode = match call.words {
        "" if !call.user.is_present() => return call.exactly(&["mode"]),
        "" => {
            let choices = MODES.map(|(mode, meaning)| Choice::new(mode, meaning));
            let current = MODES.iter().position(|(mode, _)| Some(*mode) == call.situation.mode).unwrap_or(0);
            let Some(at) = call.user.pick("Which approval mode?", &choices, current) else { return nothing() };
            MODES[at].0
        }
        written => written.parse().map_err(Failure::usage)?,
    };
    let report = Report::saying(format!("The mode is now {mode}, until you quit."), json!({"approvalMode": mode}));
    Ok(Done { report, intent: Some(Intent::SetMode(mode)) })
}

pub fn vim(call: &mut Call<'_>) -> Outcome {
    let state = if call.site()?.settings.vim_keys == Some(true) { "off" } else { "on" };
    call.exactly(&["config", "set", "vim_keys", state])?;
    let report = Report::saying(format!("Vim's keys are now {state}."), json!({"vimKeys": state == "on"}));
    Ok(Done { report, intent: Some(Intent::Reload) })
}
