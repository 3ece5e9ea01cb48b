//! `/approval`.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use super::caller::Caller;
use super::panel;
use crate::config::keys::{APPROVAL_MODE, ApprovalMode};
use crate::protocol::choice::Choice;
use crate::protocol::event::Level;

pub(super) async fn run(caller: &Caller, name: &str) -> Result<()> {
    let grants = &caller.agent().features.grants;
    if name.eq_ignore_ascii_case("allowed") {
        let news = match Vec::from_iter(grants.saved()?).join("`, `") {
            none if none.is_empty() => "No command is saved as allowed in this project.".into(),
            prefixes => format!("Allowed in this project: `{prefixes}`. /approval forget takes that back."),
        };
        caller.events.notice(Level::Info, news);
        return Ok(());
    }
    if name.eq_ignore_ascii_case("forget") {
        grants.forget()?;
        caller.events.notice(Level::Info, "What you allowed for this session or this project will be asked again.");
        return Ok(());
    }
    let modes = ApprovalMode::value_variants();
    let current = caller.services.options.settings.get(APPROVAL_MODE);
    let mode = if name.is_empty() {
        let choices = modes.iter().map(|&mode| Choice::new(mode.name(), meaning(mode))).collect();
        let Some(picked) = panel::pick(caller, "Approval mode", choices, Some(current as usize)).await else {
            return Ok(());
        };
        modes[picked]
    } else {
        ApprovalMode::from_str(name, true)
            .map_err(|_| anyhow!("There is no approval mode `{name}`. Use always-ask, write or yolo."))?
    };
    // Headless input may be anybody's text. Choosing yolo is looser than having chosen nothing.
    let lifts_hazards = mode == ApprovalMode::Yolo && !caller.services.options.settings.is_set(APPROVAL_MODE.into());
    ensure!(
        caller.client.answers || (mode <= current && !lifts_hazards),
        "Only --approval-mode can loosen approvals in a headless run."
    );
    caller.services.options.settings.pin(APPROVAL_MODE, mode);
    caller.events.notice(Level::Info, format!("Approval mode: {}, until you exit: {}.", mode.name(), meaning(mode)));
    caller.agent().show_status();
    Ok(())
}

fn meaning(mode: ApprovalMode) -> &'static str {
    match mode {
        ApprovalMode::AlwaysAsk => "edits, commands and web requests need your approval",
        ApprovalMode::Write => "commands that do more than read need your approval",
        ApprovalMode::Yolo => "everything runs unasked",
    }
}
