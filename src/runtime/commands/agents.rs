//! `/agents`, `/jobs` and `/review`.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{BUSY, panel};
use crate::conversation::message::Message;
use crate::protocol::dialog::{Choice, Document, Field};
use crate::protocol::event::{Event, Level};
use crate::runtime::team::{Child, as_text, review};
use crate::runtime::{Flow, Runtime};

fn standing(child: &Child) -> String {
    format!("{} · {}", child.kind, child.row().facts())
}

pub(super) async fn agents(runtime: &mut Runtime) -> Result<Flow> {
    let (host, team) = (&runtime.host, &runtime.live.member.team);
    let mut children = team.children();
    children.sort_by_key(|child| child.outcome().is_some());
    let mut choices: Vec<_> = children.iter().map(|child| Choice::new(&child.name, standing(child))).collect();
    let earlier = team.records.names().into_iter().filter(|name| children.iter().all(|child| child.name != *name));
    choices.extend(earlier.map(|name| Choice::new(name, "from before")));
    if choices.is_empty() {
        host.events.notice(Level::Info, "This session has started no agents.");
        return Ok(Flow::Continue);
    }
    let Some(index) = panel::pick(host, "Agents", choices.clone(), None).await else { return Ok(Flow::Continue) };
    let (name, child) = (&choices[index].label, children.get(index));
    loop {
        let (records, own) = (team.records.clone(), name.clone());
        let text = match child.and_then(|child| child.messages()) {
            Some(messages) => as_text(&messages),
            None => tokio::task::spawn_blocking(move || records.transcript(&own))
                .await?
                .unwrap_or_else(|error| error.to_string()),
        };
        let live = child.filter(|child| child.outcome().is_none());
        let actions = live.map_or(Vec::new(), |_| vec![('s', "steers"), ('x', "stops"), ('r', "refreshes")]);
        let document = Document { title: name.clone(), text, actions, opens_at_end: true, is_diff: false };
        match (host.events.ask(|answer| Event::Read(document, answer)).await, live) {
            (Some('r'), _) => continue,
            (Some('x'), Some(child)) => child.stop(),
            (Some('s'), Some(child)) => {
                let field = Field { title: format!("Tell {name}"), ..Field::default() };
                if let Some(text) =
                    host.events.ask(|answer| Event::Input(field, answer)).await.filter(|text| !text.trim().is_empty())
                {
                    child.steer(text)?;
                    host.events.notice(Level::Info, format!("{name} reads that before its next step."));
                }
            }
            _ => {}
        }
        return Ok(Flow::Continue);
    }
}

pub(super) async fn jobs(runtime: &mut Runtime) -> Result<Flow> {
    let agents = runtime
        .live
        .member
        .team
        .children()
        .into_iter()
        .map(|child| format!("Agent {}: {}", child.name, standing(&child)));
    let lines: Vec<_> = runtime.live.builtins.shell.job_list().into_iter().chain(agents).collect();
    panel::read(
        &runtime.host,
        "Jobs",
        if lines.is_empty() { "Nothing runs in the background.".into() } else { lines.join("\n") },
    )
    .await;
    Ok(Flow::Continue)
}

pub(super) async fn review(runtime: &mut Runtime, since: &str) -> Result<Flow> {
    ensure!(runtime.work.is_none(), BUSY);
    runtime.live.ready().await?;
    let (host, recorder) = (runtime.host.clone(), runtime.live.recorder.clone());
    let findings = review::review(runtime.live.member.clone(), since.into());
    let pass = async move {
        let text = findings.await?;
        if !host.options.interactive {
            super::show(&host.events, text.clone());
        }
        crate::agent::History::record(&*recorder, Arc::new(Message::shown_note("omp.review", text)))
    };
    runtime.work = Some(runtime.live.maintain("The review", pass));
    Ok(Flow::Continue)
}
