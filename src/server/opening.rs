//! Opening a session with all that it needs, and closing it again.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::assembly::Agent;
use crate::commands::{self, Caller, Control};
use crate::features::{extensions, sandbox};
use crate::hub::Events;
use crate::runtime::{Activity, Handle, Options, OwnRequest, OwnRequests, Services, Spending, open, project};

/// `launcher` leads to the client that is asked about trust, and about a session that is in use.
pub async fn open(
    mut options: Options,
    launcher: Events,
    spending: Arc<Spending>,
    closing: CancellationToken,
) -> Result<(Caller, mpsc::UnboundedReceiver<OwnRequest>)> {
    // Sessions may begin from copies of the same options.
    options.choices.resources = Arc::default();
    let knowledge = project::open(&options, &launcher).await?;
    let events = launcher.for_everyone();
    let activity = Activity::default();
    let (requests, own_requests) = OwnRequests::new(activity.clone());
    let settings = knowledge.settings.clone();
    // Both this and `Agent::new` read files, and the session's thread must stay free for its clients.
    let services = spawn_blocking(move || Services::new(options, &settings, events, activity, requests, spending));
    let services = Arc::new(services.await??);
    let fixtures = sandbox::confine(&services).await?;
    let session = open::open(&services.options, &launcher).await?;
    let knowledge = extensions::load(&services, knowledge, "startup").await;
    let source = if session.has_begun() { "resume" } else { "startup" };
    let for_agent = services.clone();
    let assemble = move || Agent::new(for_agent, session, knowledge, commands::completable);
    // Modules that have loaded may call at any moment, and must find the agent.
    let agent = if services.extensions().is_some() { assemble() } else { spawn_blocking(assemble).await? };
    agent.claude_hooks.start(source).await;
    let caller = Caller {
        handle: Handle::new(agent, services.events.clone(), services.activity.clone()),
        control: Arc::new(Control::new(closing, fixtures)),
        events: services.events.clone(),
        client: services.options.launcher,
        ops: None,
        services,
    };
    Ok((caller, own_requests))
}

/// Stops the work and stores all that was said. The session's loop must still be running.
pub async fn close(caller: &Caller) -> Result<()> {
    let services = &caller.services;
    caller.control.closing.cancel();
    let _hold = caller.handle.take_over().await;
    caller.handle.give_back();
    let agent = caller.agent();
    agent.features.team.wind_down().await;
    if let Some(extensions) = services.extensions() {
        extensions.close().await;
    }
    agent.close().await?;
    agent.claude_hooks.end(if caller.client.has_terminal { "prompt_input_exit" } else { "other" }).await;
    services.mcp.close().await;
    Ok(())
}
