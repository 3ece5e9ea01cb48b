//! `/plan`.

use anyhow::{Context, Result, ensure};

use super::BUSY;
use crate::base::files;
use crate::config::keys::PLAN_ENABLED;
use crate::conversation::message::Input;
use crate::protocol::dialog::{Document, Draft, Field};
use crate::protocol::event::{Delivery, Event, Level};
use crate::runtime::{Flow, Runtime};

const LARGEST_PLAN: usize = 1 << 20;

pub(super) async fn run(runtime: &mut Runtime, words: &str) -> Result<Flow> {
    let is_on = runtime.live.member.team.plan.is_on();
    match &*words.to_lowercase() {
        "" => switch(runtime, !is_on)?,
        "on" => switch(runtime, true)?,
        "off" => switch(runtime, false)?,
        "review" => review(runtime).await?,
        "approve" => approve(runtime, false).await?,
        "fresh" => approve(runtime, true).await?,
        _ => {
            switch(runtime, true)?;
            say(runtime, words.into()).await?;
        }
    }
    Ok(Flow::Continue)
}

fn switch(runtime: &Runtime, on: bool) -> Result<()> {
    let plan = &runtime.live.member.team.plan;
    ensure!(!on || runtime.host.options.settings.get(PLAN_ENABLED), "Plan mode is switched off by plan.enabled.");
    if plan.is_on() != on {
        let note = if on { plan.begin() } else { plan.abandon() };
        match runtime.work {
            Some(_) => runtime.live.inbox.push_news(note),
            None => runtime.tell_model(note)?,
        }
    }
    runtime
        .host
        .events
        .notice(Level::Info, if on { "Plan mode: nothing in the workspace will change." } else { "Plan mode is off." });
    runtime.live.show_status();
    Ok(())
}

async fn say(runtime: &mut Runtime, text: String) -> Result<()> {
    runtime.prompt(None, Input { text, images: Vec::new() }, None, Delivery::Steer).await
}

/// The plan's file, its URL and its text.
fn draft(runtime: &Runtime) -> Result<(std::path::PathBuf, String, String)> {
    let path =
        runtime.live.member.team.plan.draft().context("No plan has been written. Use /plan, and say what to plan")?;
    let url = runtime.live.recorder.session().artifacts().local_url(&path).unwrap_or_default();
    let text = files::read_text(&path)?.with_context(|| format!("{url} is gone"))?;
    Ok((path, url, text))
}

async fn review(runtime: &mut Runtime) -> Result<()> {
    let events = runtime.host.events.clone();
    loop {
        let (path, title, text) = draft(runtime)?;
        let actions = vec![('a', "approves"), ('f', "approves, in a fresh context"), ('e', "edits"), ('r', "rejects")];
        let document = Document { title: title.clone(), text: text.clone(), actions, ..Document::default() };
        match events.ask(|answer| Event::Read(document, answer)).await {
            Some('e') => {
                let edited = events
                    .ask(|answer| Event::Edit(Draft { title, text, limit: LARGEST_PLAN, budget: None }, answer))
                    .await;
                edited.map(|text| files::replace(&path, text.as_bytes())).transpose()?;
            }
            Some('r') => {
                let field = Field {
                    title: "What should change?".into(),
                    help: "Leave it empty to end plan mode.".into(),
                    ..Field::default()
                };
                match events.ask(|answer| Event::Input(field, answer)).await {
                    Some(why) if why.trim().is_empty() => return switch(runtime, false),
                    Some(why) => return say(runtime, format!("I reject this plan. {why}")).await,
                    None => {}
                }
            }
            Some(key) => return approve(runtime, key == 'f').await,
            None => {
                events.notice(
                    Level::Info,
                    "The plan waits: say what to change, or use /plan review, approve, fresh or off.",
                );
                return Ok(());
            }
        }
    }
}

async fn approve(runtime: &mut Runtime, is_fresh: bool) -> Result<()> {
    ensure!(runtime.work.is_none(), BUSY);
    let (_, url, text) = draft(runtime)?;
    runtime.live.ready().await?;
    let approval = runtime.live.member.team.plan.approve(&url, &text);
    if is_fresh {
        super::session::clear(runtime).await?;
    }
    runtime.tell_model(approval)?;
    runtime.live.show_status();
    say(runtime, format!("Carry out the plan in {url}.")).await
}
