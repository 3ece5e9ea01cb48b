//! `/agents`, `/jobs` and `/review`. A client without a terminal gets lists and texts in place of the live view.

use std::sync::Arc;

use anyhow::Result;

use super::caller::Caller;
use super::monitor::{self, Scope};
use super::panel;
use crate::agent::History;
use crate::conversation::message::Message;
use crate::features::subagents::{as_text, review};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Document, Field};
use crate::protocol::event::{Level, REVIEW_NOTE};
use crate::runtime::Work;

pub(super) async fn agents(caller: &Caller) -> Result<()> {
    if caller.client.has_terminal {
        return monitor::run(caller, Scope::Agents).await;
    }
    let records = caller.agent().features.team.records.clone();
    let mut children = caller.agent().features.team.children();
    children.sort_by_key(|child| child.outcome().is_some());
    let mut choices: Vec<_> = children.iter().map(|child| Choice::new(&child.name, child.standing())).collect();
    let earlier = records.names().into_iter().filter(|name| children.iter().all(|child| child.name != *name));
    choices.extend(earlier.map(|name| Choice::new(name, "from before")));
    if choices.is_empty() {
        caller.events.notice(Level::Info, "This session has started no agents.");
        return Ok(());
    }
    let Some(index) = panel::pick(caller, "Agents", choices.clone(), None).await else { return Ok(()) };
    let name = &choices[index].label;
    let child = children.get(index);
    loop {
        let records = records.clone();
        let own = name.clone();
        let text = match child.and_then(|child| child.messages()) {
            Some(messages) => as_text(&messages),
            None => tokio::task::spawn_blocking(move || records.transcript(&own))
                .await?
                .unwrap_or_else(|error| error.to_string()),
        };
        let live = child.filter(|child| child.outcome().is_none());
        let actions = live.map_or(Vec::new(), |_| vec![('s', "steers"), ('x', "stops"), ('r', "refreshes")]);
        let document =
            Document { title: name.clone(), text, opens_at_end: true, ..Document::default() }.with_actions(&actions);
        match (caller.events.ask(document).await, live) {
            (Some('r'), _) => continue,
            (Some('x'), Some(child)) => child.stop(),
            (Some('s'), Some(child)) => {
                let field = Field { title: format!("Tell {name}"), ..Field::default() };
                if let Some(text) = caller.events.ask(field).await.filter(|text| !text.trim().is_empty()) {
                    child.steer(text)?;
                    caller.events.notice(Level::Info, format!("{name} reads that before its next step."));
                }
            }
            _ => {}
        }
        return Ok(());
    }
}

pub(super) async fn jobs(caller: &Caller) -> Result<()> {
    if caller.client.has_terminal {
        return monitor::run(caller, Scope::JobsAndAgents).await;
    }
    let agents = caller
        .agent()
        .features
        .team
        .children()
        .into_iter()
        .map(|child| format!("Agent {}: {}", child.name, child.standing()));
    let lines: Vec<_> = caller.agent().builtins.shell.jobs.headlines().into_iter().chain(agents).collect();
    panel::read(
        caller,
        "Jobs",
        if lines.is_empty() { "Nothing runs in the background.".into() } else { lines.join("\n") },
    )
    .await;
    Ok(())
}

pub(super) async fn review(caller: &Caller, words: &str) -> Result<()> {
    let agent = caller.ready_agent().await?;
    let hold = caller.handle.hold()?;
    let recorder = agent.recorder.clone();
    let own = caller.clone();
    let findings = review::review(caller.agent().member.clone(), words.into());
    let pass = async move {
        let text = findings.await?;
        if !own.client.answers {
            panel::show(&own, text.clone());
        }
        recorder.record(Arc::new(Message::shown_note(REVIEW_NOTE, text)))
    };
    hold.start(Work::of_pass("The review", &caller.services.events, pass));
    Ok(())
}
