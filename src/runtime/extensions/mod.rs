//! Loading users' modules into a session, and what the session tells them and asks of them.

mod models;
mod orders;
mod seat;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::orders::{Errands, Orders};
pub(super) use self::seat::Seat;
use super::commands::BUSY;
use super::live::Live;
use super::{Flow, Host, Runtime, built_in_commands, confinement, project};
use crate::compaction::{Job, Outcome};
use crate::conversation::message::{Image, Input, Part};
use crate::discovery::{Knowledge, Resources};
use crate::extensions::{Guest, Launch};
use crate::hub::Events;
use crate::protocol::event::{CommandInfo, Level, Mode};

/// Before the name of a command that a built-in one has taken.
const PREFIX: &str = "ext:";

#[derive(Debug, thiserror::Error)]
#[error("An extension cancelled that.")]
pub(super) struct Vetoed;

pub(super) fn launch(host: &Host) -> Launch {
    let Host { options, events, .. } = host;
    Launch {
        sandbox: host.sandbox().for_helpers(),
        dirs: options.dirs.clone(),
        settings: options.settings.clone(),
        events: events.clone(),
        mode: options.mode,
        interactive: options.interactive,
        flags: options.extension_flags.clone(),
    }
}

/// Starts the modules, if there are any. Returns what is known once they have added their resources.
pub(super) async fn load(host: &Host, knowledge: Arc<Knowledge>, reason: &str) -> Arc<Knowledge> {
    let (modules, options) = (knowledge.modules(), &host.options);
    let guest = match modules.is_empty() {
        true => None,
        false => Some(Guest::start(&launch(host), modules).await),
    };
    host.set_guest(guest.clone());
    host.adopt_providers();
    let event = || json!({"cwd": options.dirs.cwd.to_string_lossy(), "reason": reason});
    let found: Resources = match guest {
        Some(guest) => guest.ask("resources_discover", event).await.unwrap_or_default(),
        None => Resources::default(),
    };
    let earlier = std::mem::replace(&mut *options.choices.resources.lock(), found.clone());
    if found == earlier { knowledge } else { project::gather(options).await.map_or(knowledge, |(fuller, _)| fuller) }
}

/// Lets modules cancel a compaction, write its summary or say what it must keep. `None` leaves the rest to us.
pub(super) async fn before_compaction(
    guest: &Guest,
    job: &mut Job,
    announce: impl Fn(),
    events: &Events,
) -> Option<Outcome> {
    let is_watched = guest.handles("session_before_compact") || guest.handles("session.compacting");
    let preparation = is_watched.then(|| job.preparation())??;
    announce();
    let event = || json!({"preparation": preparation, "customInstructions": job.focus()});
    let answer: Value = guest.ask("session_before_compact", event).await.unwrap_or_default();
    if answer["cancel"] == true {
        return Some(Outcome::Failed("An extension cancelled it".into()));
    }
    match answer["compaction"]["summary"].as_str().map(|summary| job.accept_summary(summary.into())) {
        Some(Ok(reduction)) => return Some(Outcome::Reduced(reduction)),
        Some(Err(error)) => events.notice(Level::Warning, format!("An extension's summary was not used: {error:#}.")),
        None => {}
    }
    let event = || json!({"messages": preparation["messagesToSummarize"]});
    job.add_focus(&guest.ask::<String>("session.compacting", event).await?);
    None
}

/// The modules' commands, each under the name that reaches it.
pub(super) fn commands(host: &Host) -> Vec<CommandInfo> {
    let manifest = host.guest().map(|guest| guest.manifest()).unwrap_or_default();
    let info = manifest.commands.iter().map(|command| CommandInfo {
        name: format!("{}{}", if is_built_in(&command.name) { PREFIX } else { "" }, command.name),
        arguments: "[…]".into(),
        values: command.values.clone(),
        summary: command.summary.clone(),
        ..CommandInfo::default()
    });
    info.collect()
}

fn is_built_in(name: &str) -> bool {
    built_in_commands().iter().any(|own| own.eq_ignore_ascii_case(name))
}

impl Runtime {
    pub(super) async fn begin_extensions(&mut self) {
        self.notify(json!({"type": "session_start"}));
        if let Some(settled) = self.host.guest().and_then(|guest| guest.settle()) {
            self.obey_until(settled).await;
        }
    }

    pub(super) async fn end_extensions(&mut self) {
        self.errands.tasks.abort_all();
        if let Some(guest) = self.host.guest() {
            guest.close().await;
        }
    }

    /// The session's loop does it, since Esc must not leave it half done.
    pub(super) fn ask_for_reload(&mut self) -> Result<Flow> {
        ensure!(self.work.is_none() && !self.live.member.team.owes_reports(), BUSY);
        self.errands.wants_reload = true;
        Ok(Flow::Continue)
    }

    /// The conversation and its model stay. All that was read from disk is read again.
    pub(super) async fn reload(&mut self) -> Result<()> {
        let host = self.host.clone();
        let knowledge = project::open(&host.options, &host.events).await?;
        host.adopt(&knowledge.settings, |_| true);
        self.fixtures = confinement::confine(&host).await?;
        self.restart(knowledge).await;
        let count = host.guest().map_or(0, |guest| guest.loaded().len());
        host.events.notice(Level::Info, format!("Reloaded. Modules running: {count}."));
        Ok(())
    }

    /// Ends the modules, jobs, kernels and language servers, and goes on with new ones.
    pub(super) async fn restart(&mut self, knowledge: Arc<Knowledge>) {
        let host = self.host.clone();
        self.end_extensions().await;
        self.close().await.unwrap_or_else(|error| self.report(&error));
        let (knowledge, setup) = (load(&host, knowledge, "reload").await, self.live.setup());
        self.live = Live::over(host.clone(), self.live.recorder.clone(), knowledge);
        if let Some(setup) = setup {
            self.live.choose(setup.model.clone(), setup.thinking);
        }
        self.begin_extensions().await;
    }

    pub(super) fn notify(&self, event: Value) {
        self.host.guest().inspect(|guest| guest.notify(event));
    }

    /// What the handlers of a `session_before_…` event answer, unless one of them cancels.
    pub(super) async fn ask_leave(&self, name: &str, fields: Value) -> Result<Value> {
        let Some(guest) = self.host.guest() else { return Ok(Value::Null) };
        let answer: Value = guest.ask(name, || fields).await.unwrap_or_default();
        ensure!(answer["cancel"] != true, Vetoed);
        Ok(answer)
    }

    /// The name and the words, if `text` calls for a module's command.
    pub(super) fn module_command<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let line =
            text.trim().strip_prefix('/').filter(|line| self.host.options.interactive || !line.contains('\n'))?;
        let (typed, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let name = typed.strip_prefix(PREFIX).or((!is_built_in(typed)).then_some(typed))?;
        let manifest = self.host.guest()?.manifest();
        let command = manifest.commands.iter().find(|command| command.name.eq_ignore_ascii_case(name))?;
        Some((command.name.clone(), words.trim()))
    }

    /// The input as handlers leave it; `None` if one of them has dealt with it.
    pub(super) async fn revise_input(&mut self, input: Input) -> Option<Input> {
        #[derive(Deserialize)]
        struct Revision {
            text: Option<String>,
            #[serde(default)]
            images: Vec<Image>,
        }
        let Some(guest) = self.host.guest() else { return Some(input) };
        let source = if matches!(self.host.options.mode, Mode::Rpc | Mode::Acp) { "rpc" } else { "interactive" };
        let images = || input.images.iter().cloned().map(Part::Image).collect::<Vec<_>>();
        let event = || json!({"text": input.text, "images": images(), "source": source});
        let revision = self.obey_until(guest.ask("input", event)).await;
        // What they sent meanwhile comes first.
        self.obey_waiting().await;
        let Some(Revision { text, images }) = revision else { return Some(input) };
        Some(Input { text: text?, images })
    }
}
