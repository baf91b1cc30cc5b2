//! What the loop needs for a turn, as the settings and the flags now have it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lathe_agent::{AnswerCheck, Offer, Setup};
use lathe_protocol::{Brief, Failure};
use lathe_providers::Chain;
use lathe_tools::{AskUser, Context};

use crate::briefing::SessionBriefing;
use crate::disk::RealDisk;
use crate::keeper::SessionKeeper;
use crate::output_schema::OutputSchema;
use crate::terms::Terms;
use crate::{Options, PromptBuilder, Site, models};

/// `earlier_models` are those of the session's last turn, and `news` is for the model.
pub async fn build(
    site: &Site,
    options: &Options,
    context: &Arc<Context>,
    earlier_models: &[String],
    news: Vec<Brief>,
    notices: &mut Vec<String>,
) -> Result<(Setup, PromptBuilder), Failure> {
    let answer_check = options.output_schema.as_deref().map(OutputSchema::load).transpose()?;
    let (model, mut fallback) = models::choose(site, options.provider.as_deref(), earlier_models, notices).await?;
    if options.limits.cost_usd.is_some() {
        models::keep_countable(&model, &mut fallback, notices);
    }
    let projects = if options.tools.none { Vec::new() } else { lathe_index::find_projects(site.root()) };
    let mut tools = lathe_tools::all(context, model.knows_apply_patch(), &projects);
    let can_choose = options.is_watched && options.can_ask();
    tools.extend(can_choose.then(|| (Box::new(AskUser) as _, Offer::OnDemand)));
    let toolbox = options.tools.apply(tools, notices)?;
    context.takes_images.store(model.takes_images(), Ordering::Relaxed);
    let (prompts, reasoning) = (PromptBuilder::new(context.clone(), &model), site.reasoning_of(&model));
    let setup = Setup {
        models: Chain::new(site.providers.clone(), model, fallback).into(),
        toolbox,
        disk: Box::new(RealDisk { context: context.clone(), policy: site.policy.clone() }),
        policy: context.policy.clone(),
        briefing: Box::new(SessionBriefing::new(site, options, context.policy.clone(), news, projects)),
        keeper: Box::new(SessionKeeper { context: context.clone(), is_single_turn: options.is_single_turn }),
        benchmark_profile: site.benchmark_profile,
        answer_check: answer_check.map(|check| Box::new(check) as Box<dyn AnswerCheck>),
        reasoning,
        limits: options.limits,
        can_ask: options.can_ask(),
        is_watched: options.is_watched,
        is_single_turn: options.is_single_turn,
        is_job: options.is_job,
        terms: serde_json::to_value(Terms::of(site, options, reasoning)).unwrap_or_default(),
    };
    Ok((setup, prompts))
}
