//! `/settings`.

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::caller::Caller;
use super::panel;
use crate::config::keys::{self, TABLE};
use crate::config::names::{Target, suggestion};
use crate::config::{self, Kind, Settings, global_file, plain, shown};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Field, Picker};
use crate::protocol::event::Level;
use crate::provider::registry::Registry;
use crate::runtime::project;

pub(super) async fn run(caller: &Caller, arguments: &str) -> Result<()> {
    let (name, text) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let (target, value) = match Target::find(name) {
        Some(target) if !text.is_empty() => (target, Some(target.kind().parse(text)?)),
        Some(target) if caller.client.answers => (target, ask(caller, target).await?),
        _ => return browse(caller, arguments).await,
    };
    if let Some(value) = value {
        caller.events.notice(Level::Info, save(caller, target, value).await?);
    }
    Ok(())
}

/// Lists the settings that mention every word of `search`, until the user has no more to change.
async fn browse(caller: &Caller, search: &str) -> Result<()> {
    let is_wanted = |target: &Target| {
        let text = format!("{} {}", target.declaration.key, target.declaration.description).to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    };
    let all = TABLE.iter().map(|declaration| Target { declaration, member: None });
    let targets: Vec<_> = Target::find(search).map_or_else(|| all.filter(is_wanted).collect(), |one| vec![one]);
    let hint = || suggestion(search.split(' ').next()?).map(|meant| format!(" Did you mean {meant}?"));
    ensure!(!targets.is_empty(), "No setting matches `{search}`.{}", hint().unwrap_or_default());

    let mut title = "Settings".to_owned();
    let mut last = None;
    loop {
        let saved = load(caller).await?;
        let choices = targets.iter().map(|&target| describe(caller, &saved, target)).collect();
        last = panel::offer(caller, Picker { title: title.clone(), choices, current: None, cursor: last }).await;
        let Some(target) = last.map(|picked| targets[picked]) else { return Ok(()) };
        if let Some(value) = ask(caller, target).await? {
            title = save(caller, target, value).await?;
            caller.events.notice(Level::Info, &title);
        }
    }
}

async fn load(caller: &Caller) -> Result<Settings> {
    let load = project::settings_loader(&caller.services.options);
    Ok(spawn_blocking(load).await??.0)
}

fn describe(caller: &Caller, saved: &Settings, target: Target) -> Choice {
    let live = &*caller.services.options.settings;
    let value = live.value(target);
    let later = saved.value(target);
    let state = if value.is_null() && later.is_null() {
        "not set".into()
    } else if value == later || live.is_pinned(target) {
        format!("{} ({})", shown(&value), layer(caller, live, target))
    } else {
        format!("{} from /new ({})", shown(&later), layer(caller, saved, target))
    };
    Choice::new(target.name(), format!("{state} · {}", target.declaration.description))
}

fn layer(caller: &Caller, settings: &Settings, target: Target) -> String {
    let dirs = &caller.services.options.dirs;
    match settings.origin(target) {
        _ if settings.is_pinned(target) => "a flag or command".into(),
        None => "default".into(),
        Some(path) if path == global_file(dirs) => "global".into(),
        Some(path) if path.starts_with(dirs.cwd.join(".omp")) => "project".into(),
        Some(path) => format!("overlay {}", dirs.shorten(&path)),
    }
}

/// The new value for the global file, starting from the one that is there. `null` removes it.
async fn ask(caller: &Caller, target: Target<'_>) -> Result<Option<Value>> {
    let saved = Settings::saved(&caller.services.options.dirs, target)?;
    let kind = target.kind();
    let default = Settings::default().value(target);
    let form = match kind {
        Kind::Bool => return Ok(Some((saved != true).into())),
        Kind::Choice(names) => {
            let unset = default.is_null().then_some(Value::Null);
            let values: Vec<_> = names.iter().map(|&name| name.into()).chain(unset).collect();
            let choice = |value| Choice::new(shown(value), if *value == default { "default" } else { "" });
            let current = values.iter().position(|value| *value == saved);
            let picked = panel::pick(caller, &target.name(), values.iter().map(choice).collect(), current).await;
            return Ok(picked.map(|picked| values[picked].clone()));
        }
        Kind::Int(least, most) => format!("A whole number from {least} to {most}"),
        Kind::Amount => "A number above 0".into(),
        Kind::Number(least, most) => format!("A number from {least} to {most}"),
        Kind::Text | Kind::Pattern => "Text".into(),
        Kind::List(_) => "A JSON list".into(),
        Kind::Record(_) | Kind::Fields(_) => "A JSON object".into(),
    };
    let help = format!("{}\n{form}, or nothing for the default: {}", target.declaration.description, shown(&default));
    let text = if saved.is_null() { String::new() } else { plain(&saved) };
    let mut field = Field { title: target.name(), help, text, ..Field::default() };
    while let Some(text) = caller.events.ask(field.clone()).await {
        match if text.trim().is_empty() { Ok(Value::Null) } else { kind.parse(&text) } {
            Ok(value) => return Ok(Some(value)),
            Err(error) => (field.text, field.problem) = (text, format!("{error:#}")),
        }
    }
    Ok(None)
}

/// Whether a setting shapes the system prompt or the tools, which are fixed for a session, or is read only at its start.
fn waits_for_new_session(target: Target) -> bool {
    let at_start = [
        keys::EDIT_MODE.name,
        keys::EDIT_MODEL_VARIANTS.name,
        keys::EAGER_TOOLS.name,
        keys::MEMORY_BACKEND.name,
        keys::TTSR_ENABLED.name,
        keys::ASK_ENABLED.name,
        keys::ASYNC_ENABLED.name,
        keys::BASH_ENABLED.name,
        keys::GLOB_ENABLED.name,
        keys::GREP_ENABLED.name,
        keys::PLAN_AT_START.name,
        keys::TODO_ENABLED.name,
    ];
    let key = target.declaration.key;
    matches!(target.declaration.group, "knowledge" | "sandbox" | "undo")
        || key.starts_with("computer.")
        || at_start.contains(&key)
        || (Registry::SETTINGS.contains(&key) && key != keys::MODEL_ROLES.name)
}

/// Writes a value to the global file, puts it into force if that can be done now, and says what came of it.
pub(super) async fn save(caller: &Caller, target: Target<'_>, value: Value) -> Result<String> {
    let name = target.name();
    // Headless input may be anybody's text.
    ensure!(caller.client.answers, "A headless run changes no settings. Use: omp config set {name} VALUE");
    let dirs = caller.services.options.dirs.clone();
    let key = name.clone();
    let written = value.clone();
    spawn_blocking(move || config::save(&dirs, &key, written)).await??;

    let fresh = load(caller).await?;
    let waits = waits_for_new_session(target) && fresh.value(target) != caller.services.options.settings.value(target);
    if !waits {
        let is_it = |key: &str| key == target.declaration.key;
        caller.services.adopt(&fresh, is_it);
        caller.agent().knowledge.settings.adopt(&fresh, is_it);
        if let Some(setup) = caller.agent().setup().filter(|_| is_it(keys::DEFAULT_THINKING_LEVEL.name)) {
            caller.agent().choose(setup.model.clone(), fresh.get(keys::DEFAULT_THINKING_LEVEL));
        }
        caller.agent().show_status();
    }
    let settings = if waits { &fresh } else { &*caller.services.options.settings };
    let value = if value.is_null() { Settings::default().value(target) } else { value };
    let saved = format!("Saved {name} = {}", shown(&value));
    let in_force = settings.value(target);
    let is_higher = settings.is_pinned(target)
        || settings.origin(target).is_some_and(|path| path != global_file(&caller.services.options.dirs));
    Ok(if is_higher && in_force != value {
        format!("{saved}, but here it is {} ({}).", shown(&in_force), layer(caller, settings, target))
    } else if waits {
        format!("{saved}. It applies from /new.")
    } else {
        format!("{saved}.")
    })
}
