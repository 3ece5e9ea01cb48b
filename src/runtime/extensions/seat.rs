//! What modules read from their agent and set in it. It is answered at once, whatever the session is busy with.

use std::sync::Weak;

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use serde_json::{Value, json};

use super::orders::Order;
use super::{commands, models};
use crate::conversation::message::ToolSpec;
use crate::extensions::{Admission, Answering, Guest, Manifest, Steward};
use crate::runtime::live::Live;
use crate::runtime::{commands as built_in, file_of};
use crate::session::{Entry, Title};
use crate::tools::canonical_name;

/// A subagent needs these to report.
const ALWAYS_ACTIVE: &[&str] = &["yield"];

pub(in crate::runtime) struct Seat(pub Weak<Live>);

impl Steward for Seat {
    fn serve(&self, method: &str, params: Value) -> Answering {
        let (live, method) = (self.0.upgrade(), method.to_owned());
        async move {
            let live = live.context("that session has ended")?;
            let guest = live.host.guest().context("that extension has been unloaded")?;
            match Order::parse(&method, &params)? {
                Some(order) => order.submit(live, guest).await,
                None => answer(&live, &guest, &method, params).await,
            }
        }
        .boxed()
    }

    fn registered(&self, earlier: &Manifest) {
        let Some((guest, live)) = self.0.upgrade().and_then(|live| Some((live.host.guest()?, live))) else { return };
        let now = guest.manifest();
        if now.tools != earlier.tools {
            retool(&live);
        }
        if now.providers != earlier.providers {
            live.host.adopt_providers();
        }
        if now.commands != earlier.commands {
            live.show_commands();
        }
    }

    fn note_break(&self, cause: &'static str) {
        self.0.upgrade().inspect(|live| live.recorder.session().note_break(cause));
    }

    fn awaits_reports(&self) -> bool {
        self.0.upgrade().is_some_and(|live| live.member.team.owes_reports())
    }

    fn admission(&self) -> Option<Admission> {
        self.0.upgrade().map(|live| live.surroundings.admission.clone())
    }
}

async fn answer(live: &Live, guest: &Guest, method: &str, mut params: Value) -> Result<Value> {
    let text =
        |name: &str| params[name].as_str().map(str::to_owned).with_context(|| format!("{method} needs a string"));
    Ok(match method {
        "state" => json!({
            "isIdle": !guest.is_running(), "hasPending": live.inbox.has_input(),
            "isTrusted": live.knowledge.trust.is_granted(),
        }),
        "session" => {
            let session = live.recorder.session();
            let leaf = session.leaf_id();
            let file = file_of(&session);
            json!({"header": session.header(), "name": session.title().text, "file": file, "leaf": leaf})
        }
        "entries" => {
            let session = live.recorder.session();
            let (id, all) = (&session.header().id, session.all_positions());
            let known = params["known"].as_u64().filter(|_| params["id"] == *id).unwrap_or(0);
            let entries: Vec<_> = all.clone().skip(known as usize).filter_map(|at| session.entry_at(at)).collect();
            json!({"id": id, "count": all.end, "entries": entries})
        }
        "appendEntry" => {
            let kind = text("customType")?;
            ensure!(!kind.starts_with("omp."), "the entry type {kind} is omp's own. Give yours another prefix");
            store(live, Entry::Custom { kind, data: params["data"].take() })?
        }
        "setLabel" => store(live, Entry::Label { target: text("target")?, label: text("label")? })?,
        "setSessionName" => store(live, Entry::Title(Title::new(&text("name")?, true)))?,
        "systemPrompt" => live.system().into(),
        "contextUsage" => {
            let Some(setup) = live.setup() else { return Ok(Value::Null) };
            let (tokens, window) =
                (live.recorder.session().context().tokens(setup.preamble), setup.model.context_window);
            json!({"tokens": tokens, "contextWindow": window, "percent": tokens as f64 * 100.0 / window.max(1) as f64})
        }
        "commands" => {
            let all = commands(&live.host).into_iter().chain(built_in::list(&live.knowledge));
            all.map(|command| json!({"name": command.name, "description": command.summary})).collect()
        }
        "tools" => {
            let describe = |(ToolSpec { name, description, parameters }, is_on)| {
                let is_active = is_on && guest.is_active(&name);
                json!({"name": name, "description": description, "parameters": parameters, "isActive": is_active})
            };
            tools(live).await.into_iter().map(describe).collect()
        }
        "setActiveTools" => {
            let names: Vec<String> = serde_json::from_value(params["names"].take())?;
            let wanted: Vec<_> = names.iter().map(|name| canonical_name(name)).collect();
            for (tool, _) in tools(live).await.iter().filter(|(_, is_on)| *is_on) {
                let name = &*tool.name;
                guest.set_active(name, wanted.contains(&name.to_lowercase()) || ALWAYS_ACTIVE.contains(&name));
            }
            retool(live);
            Value::Null
        }
        _ => match models::answer(live, method, params).await? {
            Some(answer) => answer,
            None => bail!("{method} is not supported by this omp"),
        },
    })
}

/// Each with whether the user has it on.
async fn tools(live: &Live) -> Vec<(ToolSpec, bool)> {
    let fixed = live.tools_for(&live.ready().await.map(|setup| setup.model.selector()).unwrap_or_default());
    let served = live.mcp_tools.iter().flat_map(|mcp| mcp.specs()).map(|spec| (spec, true));
    fixed.iter().map(|tool| (ToolSpec::of(&**tool), tool.is_on())).chain(served).collect()
}

fn retool(live: &Live) {
    if let Some(old) = live.setup()
        && live.choose(old.model.clone(), old.thinking).toolbox.declared() != old.toolbox.declared()
    {
        live.recorder.session().note_break("an extension's change to the tools");
    }
}

fn store(live: &Live, entry: Entry) -> Result<Value> {
    live.recorder.append_once_begun(entry).map(|()| Value::Null)
}
