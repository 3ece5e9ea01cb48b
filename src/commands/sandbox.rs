//! `/sandbox`, and the offer of it at the first run.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use super::caller::Caller;
use super::{lifecycle, panel, settings};
use crate::config::keys::{SANDBOX_MODE, SandboxMode};
use crate::protocol::choice::Choice;
use crate::protocol::event::Level;

pub(super) async fn run(caller: &Caller, name: &str) -> Result<()> {
    let modes = SandboxMode::value_variants();

    let mode = if name.is_empty() {
        let choices = modes.iter().map(|&mode| Choice::new(mode.name(), meaning(mode))).collect();
        let shown = caller.services.sandbox().mode as usize;
        let Some(picked) = panel::pick(caller, "Sandbox", choices, Some(shown)).await else {
            return Ok(());
        };
        modes[picked]
    } else {
        SandboxMode::from_str(name, true)
            .map_err(|_| anyhow!("There is no sandbox `{name}`. Use off, workspace or read-only."))?
    };
    let current = caller.services.sandbox().mode;
    // Headless input may be anybody's text.
    ensure!(caller.client.answers || mode >= current, "Only --sandbox can loosen the sandbox in a headless run.");
    if mode == current {
        caller
            .events
            .notice(Level::Info, format!("Sandbox: {}, as before. {}", mode.name(), caller.services.sandbox().summary));
        return Ok(());
    }
    change(caller, mode).await?;
    let events = caller.events.clone();
    let answers = [Choice::new("Yes", ""), Choice::new("No", "until you exit")];
    let keeps = name.is_empty() && events.confirm("Keep it for later sessions?".into(), answers, 0).await == Some(true);
    if keeps {
        events.notice(Level::Info, settings::save(caller, SANDBOX_MODE.into(), mode.name().into()).await?);
    }
    Ok(())
}

/// Whatever runs already was started under the earlier rules, so all is started afresh.
async fn change(caller: &Caller, mode: SandboxMode) -> Result<()> {
    let (hold, knowledge) = lifecycle::prepare_restart(caller).await?;
    let settings = &caller.services.options.settings;
    let earlier = caller.services.sandbox().mode;
    settings.pin(SANDBOX_MODE, mode);
    lifecycle::confine(caller).await.inspect_err(|_| settings.pin(SANDBOX_MODE, earlier))?;
    caller.agent().recorder.session().note_break("a change of sandbox");
    let news = format!("Sandbox: {}. {}", mode.name(), caller.services.sandbox().summary);
    caller.services.events.notice(Level::Info, news.trim_end());
    lifecycle::restart(caller, hold, knowledge).await
}

/// Once for each user, and as a line to read: a question would swallow a prompt that is typed at once.
pub(super) fn offer(caller: &Caller) {
    let options = &caller.services.options;
    let has_chosen = options.settings.origin(SANDBOX_MODE.into()).is_some() || options.sandbox.is_some();
    let remember = || {
        std::fs::create_dir_all(&options.dirs.agent)?;
        std::fs::File::create_new(options.dirs.agent.join(".sandbox-offered"))
    };
    if cfg!(unix) && caller.client.has_terminal && !has_chosen && remember().is_ok() {
        caller
            .events
            .notice(Level::Info, "Commands run with all your rights. To confine them to this folder: /sandbox");
    }
}

fn meaning(mode: SandboxMode) -> &'static str {
    match mode {
        SandboxMode::Off => "commands have all your rights",
        SandboxMode::Workspace => "writes only in this folder, and no network",
        SandboxMode::ReadOnly => "no writes, and no network",
    }
}
