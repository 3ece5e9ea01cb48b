//! `/sandbox`, and the offer of it at the first run.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use super::{BUSY, panel, settings};
use crate::config::keys::{SANDBOX_MODE, SandboxMode};
use crate::protocol::dialog::Choice;
use crate::protocol::event::{Level, Mode};
use crate::runtime::{Flow, Host, Runtime, confinement, project};

pub(super) async fn run(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    let (host, modes) = (&*runtime.host, SandboxMode::value_variants());
    let current = host.sandbox().mode;
    let mode = if name.is_empty() {
        let choices = modes.iter().map(|&mode| Choice::new(mode.name(), meaning(mode))).collect();
        let Some(picked) = panel::pick(host, "Sandbox", choices, Some(current as usize)).await else {
            return Ok(Flow::Continue);
        };
        modes[picked]
    } else {
        SandboxMode::from_str(name, true)
            .map_err(|_| anyhow!("There is no sandbox `{name}`. Use off, workspace or read-only."))?
    };
    // Headless input may be anybody's text.
    ensure!(host.options.interactive || mode >= current, "Only --sandbox can loosen the sandbox in a headless run.");
    if mode == current {
        host.events.notice(Level::Info, format!("Sandbox: {}, as before. {}", mode.name(), host.sandbox().summary));
        return Ok(Flow::Continue);
    }
    change(runtime, mode).await?;
    let (events, answers) =
        (runtime.host.events.clone(), [Choice::new("Yes", ""), Choice::new("No", "until you exit")]);
    let keeps = name.is_empty() && events.confirm("Keep it for later sessions?".into(), answers, 0).await == Some(true);
    if keeps {
        events.notice(Level::Info, settings::save(runtime, SANDBOX_MODE.into(), mode.name().into()).await?);
    }
    Ok(Flow::Continue)
}

/// Whatever runs already was started under the earlier rules, so all is started afresh.
async fn change(runtime: &mut Runtime, mode: SandboxMode) -> Result<()> {
    ensure!(runtime.work.is_none() && !runtime.live.member.team.owes_reports(), BUSY);
    let (host, earlier) = (runtime.host.clone(), runtime.host.sandbox().mode);
    // Modules are read from disk again, so one that has changed needs trust again.
    let knowledge = project::open(&host.options, &host.events).await?;
    host.options.settings.pin(SANDBOX_MODE, mode);
    let fixtures = confinement::confine(&host).await;
    runtime.fixtures = fixtures.inspect_err(|_| host.options.settings.pin(SANDBOX_MODE, earlier))?;
    runtime.errands.wants_restart = Some(knowledge);
    runtime.live.recorder.session().note_break("a change of sandbox");
    host.events.notice(Level::Info, format!("Sandbox: {}. {}", mode.name(), host.sandbox().summary).trim_end());
    Ok(())
}

/// Once for each user, and as a line to read: a question would swallow a prompt that is typed at once.
pub(super) fn offer(Host { options, events, .. }: &Host) {
    let has_chosen = options.settings.origin(SANDBOX_MODE.into()).is_some() || options.sandbox.is_some();
    let remember = || {
        std::fs::create_dir_all(&options.dirs.agent)?;
        std::fs::File::create_new(options.dirs.agent.join(".sandbox-offered"))
    };
    if cfg!(unix) && options.mode == Mode::Terminal && !has_chosen && remember().is_ok() {
        events.notice(Level::Info, "Commands run with all your rights. To confine them to this folder: /sandbox");
    }
}

fn meaning(mode: SandboxMode) -> &'static str {
    match mode {
        SandboxMode::Off => "commands have all your rights",
        SandboxMode::Workspace => "writes only in this folder, and no network",
        SandboxMode::ReadOnly => "no writes, and no network",
    }
}
