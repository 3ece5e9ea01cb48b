//! `/settings`.

mod asking;
mod groups;
mod layers;
mod menu;
mod saving;

use anyhow::{Result, ensure};

pub(super) use self::saving::save;
use super::caller::Caller;
use super::panel;
use crate::config::names::{Target, suggestion};
use crate::config::{Settings, shown};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Picker;
use crate::protocol::event::Level;

pub(super) async fn run(caller: &Caller, arguments: &str) -> Result<()> {
    let (name, text) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let (target, value) = match Target::find(name) {
        Some(target) if !text.is_empty() => (target, Some(target.kind().parse(text)?)),
        Some(target) if caller.client.answers => (target, asking::ask(caller, target).await?),
        _ => {
            let targets = matching(arguments)?;
            return if caller.client.has_terminal {
                menu::open(caller, arguments).await
            } else {
                list(caller, &targets).await
            };
        }
    };
    if let Some(value) = value {
        caller.events.notice(Level::Info, save(caller, target, value).await?);
    }
    Ok(())
}

/// The setting that `search` names, or else those that mention every word of it. To find none is an error.
fn matching(search: &str) -> Result<Vec<Target<'_>>> {
    if let Some(target) = Target::find(search) {
        return Ok(vec![target]);
    }
    let is_wanted = |Target { declaration, .. }: &Target| {
        let text = [declaration.key, declaration.label, declaration.description].join(" ").to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    };
    let targets: Vec<_> = Target::all().filter(is_wanted).collect();
    let hint = || suggestion(search.split(' ').next()?).map(|meant| format!(" Did you mean {meant}?"));
    ensure!(!targets.is_empty(), "No setting matches `{search}`.{}", hint().unwrap_or_default());
    Ok(targets)
}

/// For a client without the terminal's menus: one list by key, until the user has no more to change.
async fn list(caller: &Caller, targets: &[Target<'_>]) -> Result<()> {
    let mut title = "Settings".to_owned();
    let mut last = None;
    loop {
        let saved = layers::load(caller).await?;
        let choices = targets.iter().map(|&target| describe(caller, &saved, target)).collect();
        last = panel::offer(caller, Picker { title: title.clone(), choices, current: None, cursor: last }).await;
        let Some(target) = last.map(|picked| targets[picked]) else { return Ok(()) };
        if let Some(value) = asking::ask(caller, target).await? {
            title = save(caller, target, value).await?;
            caller.events.notice(Level::Info, &title);
        }
    }
}

fn describe(caller: &Caller, saved: &Settings, target: Target) -> Choice {
    let state = layers::State::of(caller, saved, target);
    let value = match (shown(&state.value), state.layer) {
        (value, layer) if state.waits => format!("{value} from /new ({layer})"),
        _ if state.value.is_null() => "not set".into(),
        (value, layer) => format!("{value} ({layer})"),
    };
    Choice::new(target.name(), format!("{value} · {}", target.declaration.description))
}
