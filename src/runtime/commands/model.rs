//! `/model` and `/thinking`.

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::{login, panel, settings};
use crate::base::text::short_count;
use crate::config::keys;
use crate::config::names::Target;
use crate::conversation::message::dollar_sign;
use crate::conversation::thinking::ThinkingLevel;
use crate::protocol::dialog::Choice;
use crate::protocol::event::Level;
use crate::provider::Model;
use crate::provider::registry::{ROLES, Selection};
use crate::runtime::{Flow, Host, Runtime};

pub(super) async fn run(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    let name_in_lower_case = name.to_lowercase();
    // The user may have written `models.yml` or `.env`, or signed in elsewhere, since the start.
    if name_in_lower_case != "next" {
        runtime.host.reload_registry()?;
    }
    match &*name_in_lower_case {
        "" => choose(runtime).await?,
        "roles" => assign_roles(runtime).await?,
        "next" => cycle(runtime).await?,
        _ => switch(runtime, name).await?,
    }
    Ok(Flow::Continue)
}

async fn choose(runtime: &mut Runtime) -> Result<()> {
    let host = runtime.host.clone();
    let models = host.registry().available().await;
    if models.is_empty() {
        return login::get_ready(runtime).await;
    }
    let current = runtime.live.ready().await.ok().map(|setup| setup.model.selector());
    match pick(&host, "Model for this session", &models, current).await {
        Some(selector) => switch(runtime, &selector).await,
        None => Ok(()),
    }
}

pub(super) async fn switch(runtime: &mut Runtime, name: &str) -> Result<()> {
    let (host, current) = (runtime.host.clone(), runtime.live.setup());
    let Selection { model, thinking } = host.registry().select(Some(name)).await?;
    let level = thinking.or(current.map(|setup| setup.thinking)).or(host.options.thinking);
    host.events.notice(Level::Info, format!("Model: {}", model.selector()));
    runtime.live.choose(model, level.unwrap_or_else(|| host.options.settings.get(keys::DEFAULT_THINKING_LEVEL)));
    Ok(())
}

/// The selector of the one that the user picks.
pub(super) async fn pick(host: &Host, title: &str, models: &[Model], current: Option<String>) -> Option<String> {
    let roles = roles(host).await;
    let describe = |model: &Model| {
        let own = roles.iter().filter(|(_, selection)| selection.model.selector() == model.selector());
        let mut facts: Vec<_> = own.map(|(role, _)| format!("@{role}")).collect();
        if model.prices.output > 0.0 {
            let sign = dollar_sign(model.prices.is_estimate);
            facts.push(format!("{sign}{} in, {sign}{} out", model.prices.input, model.prices.output));
        }
        facts.push(format!("{} tokens", short_count(model.context_window)));
        Choice::new(model.selector(), facts.join(" · "))
    };
    let current = models.iter().position(|model| Some(model.selector()) == current);
    Some(models[panel::pick(host, title, models.iter().map(describe).collect(), current).await?].selector())
}

/// The roles that are set, each with what it stands for.
async fn roles(host: &Host) -> Vec<(&'static str, Selection)> {
    let registry = host.registry();
    let selections = join_all(ROLES.map(|role| registry.role(role))).await;
    ROLES.into_iter().zip(selections).filter_map(|(role, selection)| Some((role, selection?))).collect()
}

async fn assign_roles(runtime: &mut Runtime) -> Result<()> {
    let host = runtime.host.clone();
    loop {
        let written = host.options.settings.get(keys::MODEL_ROLES);
        let unset = |role| if role == "default" { "not set: the first usable model" } else { "not set: as default" };
        let choices = ROLES.map(|role| Choice::new(role, written.get(role).map_or(unset(role), String::as_str)));
        let Some(picked) = panel::pick(&host, "Roles", choices.into(), None).await else { return Ok(()) };
        let (role, registry) = (ROLES[picked], host.registry());
        let models = registry.available().await;
        ensure!(!models.is_empty(), "There is no model to assign. Use /login.");
        let (current, level) = registry.role(role).await.map(|old| (old.model.selector(), old.thinking)).unzip();
        if let Some(selector) = pick(&host, &format!("Model for the {role} role"), &models, current).await {
            let level = level.flatten().map(|level| format!(":{level}")).unwrap_or_default();
            assign(runtime, role, &(selector + &level)).await?;
        }
    }
}

/// Saves a role's model. The default role's also becomes the session's.
pub(super) async fn assign(runtime: &mut Runtime, role: &str, pattern: &str) -> Result<()> {
    // A model that cannot be used is not saved.
    runtime.host.registry().select(Some(pattern)).await?;
    let name = format!("{}.{role}", keys::MODEL_ROLES.name);
    let target = Target::find(&name).expect("roles are a record");
    let outcome = settings::save(runtime, target, pattern.into()).await?;
    runtime.host.events.notice(Level::Info, outcome);
    if role == "default" { switch(runtime, pattern).await } else { Ok(()) }
}

async fn cycle(runtime: &mut Runtime) -> Result<()> {
    let (host, setup) = (runtime.host.clone(), runtime.live.ready().await?);
    let mut stops = roles(&host).await;
    if stops.first().is_none_or(|(role, _)| *role != "default") {
        stops.splice(..0, host.registry().select(None).await.map(|best| ("default", best)));
    }
    let usual = host.options.thinking.unwrap_or_else(|| host.options.settings.get(keys::DEFAULT_THINKING_LEVEL));
    let stops: Vec<_> =
        stops.iter().map(|(role, stop)| (role, (stop.model.selector(), stop.thinking.unwrap_or(usual)))).collect();
    let here = (setup.model.selector(), setup.thinking);
    let is_new = |&index: &usize| stops[..index].iter().all(|(_, earlier)| *earlier != stops[index].1);
    let stops: Vec<_> = (0..stops.len()).filter(is_new).map(|index| &stops[index]).collect();
    let at = stops.iter().position(|(_, stop)| *stop == here).or(stops.iter().position(|(_, stop)| stop.0 == here.0));
    let next = stops.get(at.map_or(0, |at| (at + 1) % stops.len())).filter(|_| at.is_none() || stops.len() > 1);
    let Some((role, (selector, level))) = next else {
        host.events.notice(Level::Info, "No role has another model. /model roles assigns them.");
        return Ok(());
    };
    let model = host.registry().select(Some(selector)).await?.model;
    host.events.notice(Level::Info, format!("Model: {selector} (@{role})"));
    runtime.live.choose(model, *level);
    Ok(())
}

pub(super) async fn thinking(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    let (host, setup) = (runtime.host.clone(), runtime.live.ready().await?);
    let (model, levels) = (&setup.model, setup.model.thinking_levels());
    if levels.is_empty() {
        host.events.notice(Level::Info, format!("{} has no thinking levels.", model.selector()));
        return Ok(Flow::Continue);
    }
    let current = levels.iter().position(|&level| level == model.nearest_level(setup.thinking));
    let level = match &*name.to_lowercase() {
        "next" => levels[current.map_or(0, |at| (at + 1) % levels.len())],
        "" => {
            let meaning = |level| if level == ThinkingLevel::Auto { "the provider decides" } else { "" };
            let choices = levels.iter().map(|&level| Choice::new(level.name(), meaning(level))).collect();
            let Some(picked) = panel::pick(&host, "Thinking level", choices, current).await else {
                return Ok(Flow::Continue);
            };
            levels[picked]
        }
        _ => name.parse()?,
    };
    if !levels.contains(&level) {
        let (selector, nearest) = (model.selector(), model.nearest_level(level));
        host.events.notice(Level::Info, format!("{selector} has no level {level}, so it gets {nearest}."));
    } else if !host.options.interactive {
        host.events.notice(Level::Info, format!("Thinking level: {level}"));
    }
    runtime.live.choose(model.clone(), level);
    Ok(Flow::Continue)
}
