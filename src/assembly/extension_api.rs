//! What modules ask of their agent. Reading and setting are answered at once, whatever the session is busy with.
//! Sending, stopping and moving become requests of the protocol.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use futures::FutureExt;
use serde_json::{Value, json};

use super::agent::Agent;
use super::{extension_journal as journal, extension_models as models, extension_requests};
use crate::conversation::message::{ToolSpec, now_ms};
use crate::extensions::{Admission, AgentApi, Answering, Extensions, Manifest};
use crate::features::extensions::commands;
use crate::protocol::event::{CommandInfo, CommandSource};
use crate::secrets;
use crate::tools::canonical_name;

/// A subagent needs these to report.
const ALWAYS_ACTIVE: &[&str] = &["yield"];

struct ExtensionApi(Weak<Agent>);

impl Agent {
    /// From now on, the calls of this agent's extensions come here.
    pub(super) fn answer_extensions(self: &Arc<Self>) {
        if let Some(extensions) = self.services.extensions() {
            extensions.attach(Arc::new(ExtensionApi(Arc::downgrade(self))));
        }
    }
}

impl AgentApi for ExtensionApi {
    fn serve(&self, method: &str, params: Value) -> Answering {
        let agent = self.0.upgrade();
        let method = method.to_owned();
        async move {
            let agent = agent.context("that session has ended")?;
            let extensions = agent.services.extensions().context("that extension has been unloaded")?;
            match extension_requests::Call::parse(&method, &params)? {
                Some(call) => call.carry_out(agent, extensions).await,
                None => answer(&agent, &extensions, &method, params).await,
            }
        }
        .boxed()
    }

    fn registered(&self, earlier: &Manifest) {
        let Some((extensions, agent)) = self.0.upgrade().and_then(|agent| Some((agent.services.extensions()?, agent)))
        else {
            return;
        };
        let now = extensions.manifest();
        if now.tools != earlier.tools {
            retool(&agent);
        }
        if now.providers != earlier.providers {
            agent.services.adopt_providers();
        }
        if now.commands != earlier.commands {
            agent.show_commands();
        }
    }

    fn note_break(&self, cause: &'static str) {
        if let Some(agent) = self.0.upgrade() {
            agent.recorder.session().note_break(cause);
        }
    }

    fn awaits_reports(&self) -> bool {
        self.0.upgrade().is_some_and(|agent| agent.member.team.owes_reports())
    }

    fn admission(&self) -> Option<Admission> {
        self.0.upgrade().map(|agent| agent.surroundings.admission.clone())
    }
}

async fn answer(agent: &Agent, extensions: &Extensions, method: &str, mut params: Value) -> Result<Value> {
    Ok(match method {
        "state" => json!({
            "isIdle": !extensions.is_running(), "hasPending": agent.inbox.has_input(),
            "isTrusted": agent.knowledge.trust.is_granted(),
        }),
        "systemPrompt" => agent.system().into(),
        "contextUsage" => {
            let Some(setup) = agent.setup() else { return Ok(Value::Null) };
            let tokens = agent.recorder.session().context().tokens(setup.preamble);
            let window = setup.model.context_window;
            json!({"tokens": tokens, "contextWindow": window, "percent": tokens as f64 * 100.0 / window.max(1) as f64})
        }
        "commands" => {
            let built_in = (agent.features.list_commands)(&agent.knowledge, &agent.services.registry());
            let all = commands(&agent.services).into_iter().chain(built_in);
            let describe = |command: CommandInfo| {
                let source =
                    if command.source == CommandSource::File { json!("prompt") } else { json!(command.source) };
                json!({"name": command.name, "description": command.summary, "source": source})
            };
            all.map(describe).collect()
        }
        "tools" => {
            let describe = |(ToolSpec { name, description, parameters }, is_on)| {
                let is_active = is_on && extensions.is_active(&name);
                json!({"name": name, "description": description, "parameters": parameters, "isActive": is_active})
            };
            tools(agent).await.into_iter().map(describe).collect()
        }
        "setActiveTools" => {
            let names: Vec<String> = serde_json::from_value(params["names"].take())?;
            let wanted: Vec<_> = names.iter().map(|name| canonical_name(name)).collect();
            for (tool, _) in tools(agent).await.iter().filter(|(_, is_on)| *is_on) {
                let name = &*tool.name;
                extensions.set_active(name, wanted.contains(&canonical_name(name)) || ALWAYS_ACTIVE.contains(&name));
            }
            retool(agent);
            Value::Null
        }
        "jobs" => jobs(agent),
        _ => match journal::answer(agent, extensions, method, &params).await? {
            Some(answer) => answer,
            None => {
                let answer = models::answer(agent, method, params).await?;
                answer.with_context(|| format!("{method} is not supported by this omp"))?
            }
        },
    })
}

/// Each with whether the user has it on.
async fn tools(agent: &Agent) -> Vec<(ToolSpec, bool)> {
    let fixed = agent.tools_for(&agent.ready().await.map(|setup| setup.model.selector()).unwrap_or_default());
    let served = agent.mcp_tools.iter().flat_map(|mcp| mcp.specs()).map(|spec| (spec, true));
    fixed.iter().map(|tool| (ToolSpec::of(&**tool), tool.is_on())).chain(served).collect()
}

fn retool(agent: &Agent) {
    if let Some(old) = agent.setup()
        && agent.choose(old.model.clone(), old.thinking).toolbox.declared() != old.toolbox.declared()
    {
        agent.recorder.session().note_break("an extension's change to the tools");
    }
}

/// The commands and the subagents in the background.
fn jobs(agent: &Agent) -> Value {
    let commands = agent.builtins.shell.jobs.all().into_iter().map(|job| {
        let status = match job.result().map(|result| result.ending) {
            None => "running",
            Some(_) if job.cancel.is_cancelled() => "cancelled",
            Some(ending) if ending.failed() => "failed",
            Some(_) => "completed",
        };
        let start = now_ms() - job.started.elapsed().as_millis() as i64;
        let label = secrets::masked(&job.title);
        json!({"id": job.id.to_string(), "type": "bash", "status": status, "label": label, "startTime": start})
    });
    let children = if agent.member.is_main() { agent.features.team.children() } else { Vec::new() };
    let children = children.into_iter().map(|child| {
        let status = match child.outcome() {
            None => "running",
            Some(outcome) if outcome.was_stopped => "cancelled",
            Some(outcome) if outcome.failure.is_some() => "failed",
            Some(_) => "completed",
        };
        json!({"id": child.name, "type": "task", "status": status, "label": child.name, "agentId": child.name})
    });
    let (running, recent): (Vec<_>, Vec<_>) = commands.chain(children).partition(|job| job["status"] == "running");
    let queued = agent.finished_jobs.lock().len() + agent.reports.lock().len();
    json!({"running": running, "recent": recent, "delivery": {"queued": queued, "delivering": false, "pendingJobIds": []}})
}
