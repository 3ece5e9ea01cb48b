//! `/approval`.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use super::panel;
use crate::config::keys::{APPROVAL_MODE, ApprovalMode};
use crate::protocol::dialog::Choice;
use crate::protocol::event::Level;
use crate::runtime::{Flow, Runtime};

pub(super) async fn run(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    let host = &*runtime.host;
    let grants = &runtime.live.member.team.grants;
    if name.eq_ignore_ascii_case("allowed") {
        let news = match Vec::from_iter(grants.saved()?).join("`, `") {
            none if none.is_empty() => "No command is saved as allowed in this project.".into(),
            prefixes => format!("Allowed in this project: `{prefixes}`. /approval forget takes that back."),
        };
        host.events.notice(Level::Info, news);
        return Ok(Flow::Continue);
    }
    if name.eq_ignore_ascii_case("forget") {
        grants.forget()?;
        host.events.notice(Level::Info, "What you allowed for this session or this project will be asked again.");
        return Ok(Flow::Continue);
    }
    let (modes, current) = (ApprovalMode::value_variants(), host.options.settings.get(APPROVAL_MODE));
    let mode = if name.is_empty() {
        let choices = modes.iter().map(|&mode| Choice::new(mode.name(), meaning(mode))).collect();
        let Some(picked) = panel::pick(host, "Approval mode", choices, Some(current as usize)).await else {
            return Ok(Flow::Continue);
        };
        modes[picked]
    } else {
        ApprovalMode::from_str(name, true)
            .map_err(|_| anyhow!("There is no approval mode `{name}`. Use always-ask, write or yolo."))?
    };
    // Headless input may be anybody's text. Choosing yolo is looser than having chosen nothing.
    let lifts_hazards = mode == ApprovalMode::Yolo && !host.options.settings.is_set(APPROVAL_MODE.into());
    ensure!(
        host.options.interactive || (mode <= current && !lifts_hazards),
        "Only --approval-mode can loosen approvals in a headless run."
    );
    host.options.settings.pin(APPROVAL_MODE, mode);
    host.events.notice(Level::Info, format!("Approval mode: {}, until you exit: {}.", mode.name(), meaning(mode)));
    runtime.live.show_status();
    Ok(Flow::Continue)
}

fn meaning(mode: ApprovalMode) -> &'static str {
    match mode {
        ApprovalMode::AlwaysAsk => "edits, commands and web requests need your approval",
        ApprovalMode::Write => "commands that do more than read need your approval",
        ApprovalMode::Yolo => "everything runs unasked",
    }
}
