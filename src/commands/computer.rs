//! `/computer`.

use anyhow::{Result, bail, ensure};

use super::caller::Caller;
use super::panel;
use crate::config::keys::{self, Policy};
use crate::protocol::event::Level;
use crate::tools::{COMPUTER, canonical_name};

pub(super) async fn run(caller: &Caller, word: &str) -> Result<()> {
    let options = &caller.services.options;

    let on = match &*word.to_lowercase() {
        "" => !caller.agent().builtins.computer.is_on(),
        "on" => true,
        "off" => false,
        "status" => {
            panel::read(caller, "Computer control", status(caller).await).await;
            return Ok(());
        }
        _ => bail!("Use /computer on, off or status."),
    };
    if on {
        ensure!(policy(caller) != Some(Policy::Deny), "Computer control stays off: tools.approval.computer is deny.");
        let is_listed = |tools: &Vec<String>| tools.iter().any(|name| canonical_name(name) == COMPUTER);
        ensure!(options.tools.as_ref().is_none_or(is_listed), "Computer control stays off: --tools leaves it out.");
    }
    caller.agent().builtins.computer.switch(on);
    caller
        .events
        .notice(Level::Info, format!("Computer control is {} for this session.", if on { "on" } else { "off" }));
    Ok(())
}

fn policy(caller: &Caller) -> Option<Policy> {
    let policies = caller.services.options.settings.get(keys::TOOL_APPROVAL).into_iter();
    policies.filter(|(name, _)| canonical_name(name) == COMPUTER).map(|(_, policy)| policy).min()
}

async fn status(caller: &Caller) -> String {
    let settings = &caller.services.options.settings;

    let model = caller.agent().setup().map(|setup| setup.model.selector());
    let computer = caller.agent().builtins.computer.clone();
    let limits = computer.limits(model.as_deref().unwrap_or_default());
    let state = match policy(caller) {
        Some(Policy::Deny) => "denied by tools.approval.computer",
        _ if computer.is_on() => "on",
        _ => "off",
    };
    let mut lines = vec![
        format!("Computer control: {state}"),
        format!(
            "Screenshots: display {}, at most {}x{}; {}x{} for {}",
            limits.display.as_deref().unwrap_or("all"),
            settings.get(keys::COMPUTER_MAX_WIDTH),
            settings.get(keys::COMPUTER_MAX_HEIGHT),
            limits.width,
            limits.height,
            model.as_deref().unwrap_or("any model"),
        ),
    ];
    match computer.probe().await {
        Ok(facts) => lines.extend(facts.into_iter().map(|(name, fact)| match fact {
            Ok(how) => format!("{name}: {how}"),
            Err(why) => format!("{name}: unavailable: {why:#}"),
        })),
        Err(why) => {
            lines.extend(
                ["Capture", "Input", "Accessibility", "Background input"].map(|name| format!("{name}: unavailable")),
            );
            lines.push(format!("{why:#}"));
        }
    }
    lines.join("\n")
}
