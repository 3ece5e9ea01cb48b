//! Picking a model, switching to it and saving it for a role, as `/model` and `/login` both do.

use anyhow::Result;
use futures::future::join_all;

use super::caller::Caller;
use super::{panel, settings};
use crate::base::text::short_count;
use crate::config::keys;
use crate::config::names::Target;
use crate::conversation::message::dollar_sign;
use crate::protocol::choice::Choice;
use crate::protocol::event::Level;
use crate::provider::Model;
use crate::provider::registry::{ROLES, Selection};

pub(super) async fn switch(caller: &Caller, name: &str) -> Result<()> {
    let current = caller.agent().setup();
    let Selection { model, thinking } = caller.services.registry().select(Some(name)).await?;
    let level = thinking.or(current.map(|setup| setup.thinking)).or(caller.services.options.thinking);
    caller.events.notice(Level::Info, format!("Model: {}", model.selector()));
    caller
        .agent()
        .choose(model, level.unwrap_or_else(|| caller.services.options.settings.get(keys::DEFAULT_THINKING_LEVEL)));
    Ok(())
}

/// The selector of the one that the user picks.
pub(super) async fn pick(caller: &Caller, title: &str, models: &[Model], current: Option<String>) -> Option<String> {
    let roles = roles(caller).await;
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
    Some(models[panel::pick(caller, title, models.iter().map(describe).collect(), current).await?].selector())
}

/// The roles that are set, each with what it stands for.
pub(super) async fn roles(caller: &Caller) -> Vec<(&'static str, Selection)> {
    let registry = caller.services.registry();
    let selections = join_all(ROLES.map(|role| registry.role(role))).await;
    ROLES.into_iter().zip(selections).filter_map(|(role, selection)| Some((role, selection?))).collect()
}

/// Saves a role's model. The default role's also becomes the session's.
pub(super) async fn assign(caller: &Caller, role: &str, pattern: &str) -> Result<()> {
    // A model that cannot be used is not saved.
    caller.services.registry().select(Some(pattern)).await?;
    let name = format!("{}.{role}", keys::MODEL_ROLES.name);
    let target = Target::find(&name).expect("roles are a record");
    let outcome = settings::save(caller, target, pattern.into()).await?;
    caller.events.notice(Level::Info, outcome);
    if role == "default" { switch(caller, pattern).await } else { Ok(()) }
}
