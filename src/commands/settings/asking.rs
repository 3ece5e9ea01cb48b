//! Asking the user for a setting's new value.

use anyhow::Result;
use serde_json::Value;

use crate::commands::caller::Caller;
use crate::commands::panel;
use crate::config::names::Target;
use crate::config::{Kind, Settings, plain, shown, themes};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Field;
use crate::protocol::surface::{ThemeAnswer, ThemeRequest};

/// The new value for the global file, starting from the one that is there. `null` removes it.
pub(super) async fn ask(caller: &Caller, target: Target<'_>) -> Result<Option<Value>> {
    let saved = Settings::saved(&caller.services.options.dirs, target)?;
    if let Some(shade) = themes::shade_of(target).filter(|_| caller.client.has_terminal) {
        return Ok(match caller.events.ask(ThemeRequest::Pick(shade, plain(&saved))).await {
            Some(ThemeAnswer::Picked(name)) => Some(name.into()),
            _ => None,
        });
    }
    let form = match target.kind() {
        Kind::Bool => return Ok(Some((saved != true).into())),
        Kind::Choice(names) => return Ok(pick(caller, target, names, &saved).await),
        Kind::Int(least, most) if most == i64::from(i32::MAX) => format!("A whole number from {least} up"),
        Kind::Int(least, most) => format!("A whole number from {least} to {most}"),
        Kind::Amount => "A number above 0".into(),
        Kind::Number(least, most) => format!("A number from {least} to {most}"),
        Kind::Text | Kind::Pattern => "Text".into(),
        Kind::List(_) => "A JSON list".into(),
        Kind::Record(_) | Kind::Fields(_) => "A JSON object".into(),
    };
    Ok(have_typed(caller, target, &form, &saved).await)
}

fn title(target: Target) -> String {
    if target.member.is_some() { target.name() } else { target.declaration.label.into() }
}

async fn pick(caller: &Caller, target: Target<'_>, names: &[&str], saved: &Value) -> Option<Value> {
    let default = Settings::default().value(target);
    let mut values: Vec<Value> = names.iter().map(|&name| name.into()).collect();
    if default.is_null() {
        values.push(Value::Null);
    }
    let choice = |value: &Value| {
        let words = target.declaration.in_words(value);
        // The name is what files, flags and the docs use.
        let name = value.as_str().filter(|name| !words.to_lowercase().starts_with(name));
        let remarks: Vec<_> = name.into_iter().chain((*value == default).then_some("default")).collect();
        Choice::new(words, remarks.join(" · "))
    };
    let current = values.iter().position(|value| value == saved);
    let picked = panel::pick(caller, &title(target), values.iter().map(choice).collect(), current).await?;
    Some(values.swap_remove(picked))
}

/// Asks again until the answer is valid. `form` says what would be.
async fn have_typed(caller: &Caller, target: Target<'_>, form: &str, saved: &Value) -> Option<Value> {
    let default = shown(&Settings::default().value(target));
    let help = format!("{}\n{form}, or nothing for the default: {default}", target.declaration.description);
    let text = if saved.is_null() { String::new() } else { plain(saved) };
    let mut field = Field { title: title(target), help, text, ..Field::default() };
    loop {
        let text = caller.events.ask(field.clone()).await?;
        if text.trim().is_empty() {
            return Some(Value::Null);
        }
        match target.kind().parse(&text) {
            Ok(value) => return Some(value),
            Err(error) => field = Field { text, problem: format!("{error:#}"), ..field },
        }
    }
}
