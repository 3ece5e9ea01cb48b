//! Slash commands. Each is declared once here, for parsing, completion and help alike.

mod absent;
mod agents;
mod approval;
mod computer;
mod context;
mod export;
mod extensions;
mod instructions;
mod login;
mod mcp;
mod memory;
mod model;
mod panel;
mod plan;
mod recognition;
mod reports;
mod resume;
mod sandbox;
mod session;
mod settings;
mod tree;
mod undo;

use anyhow::Result;
use futures::future::BoxFuture;

pub(super) use self::context::compact;
pub(super) use self::export::export_page;
pub(super) use self::login::get_ready;
pub use self::recognition::built_in_names;
pub(super) use self::recognition::{Entered, completable, list, recognise};
pub(super) use self::tree::{Aim, branch_from, navigate};
use super::{Flow, Runtime};
use crate::hub::Events;
use crate::protocol::dialog::Document;
use crate::protocol::event::Event;
use crate::session::Session;

pub(super) const BUSY: &str = "The agent is at work. Wait for it, or press Esc first.";

pub(super) struct Command {
    /// The first is the one shown.
    names: &'static [&'static str],
    arguments: &'static str,
    summary: &'static str,
    pub run: for<'a> fn(&'a mut Runtime, &'a str) -> BoxFuture<'a, Result<Flow>>,
}

static COMMANDS: &[Command] = &[
    Command {
        names: &["help"],
        arguments: "",
        summary: "Show the commands and keys",
        run: |runtime, _| Box::pin(help(runtime)),
    },
    Command {
        names: &["new"],
        arguments: "",
        summary: "Start a new session",
        run: |runtime, _| Box::pin(new(runtime)),
    },
    Command {
        names: &["resume"],
        arguments: "[words|id]",
        summary: "Search all sessions and change to one",
        run: |runtime, wanted| Box::pin(resume::resume(runtime, wanted)),
    },
    Command {
        names: &["tree"],
        arguments: "",
        summary: "Go to an earlier point or another branch",
        run: |runtime, _| Box::pin(tree::tree(runtime)),
    },
    Command {
        names: &["undo"],
        arguments: "",
        summary: "Take back the last turn, and what it did to the files",
        run: |runtime, _| Box::pin(undo::undo(runtime)),
    },
    Command {
        names: &["redo"],
        arguments: "",
        summary: "Reverse the last undo",
        run: |runtime, _| Box::pin(undo::redo(runtime)),
    },
    Command {
        names: &["diff"],
        arguments: "[turn|session]",
        summary: "Show what the last turn, or the session, did to the files",
        run: |runtime, scope| Box::pin(undo::diff(runtime, scope)),
    },
    Command {
        names: &["branch"],
        arguments: "",
        summary: "Start a new session from an earlier message",
        run: |runtime, _| Box::pin(tree::branch(runtime)),
    },
    Command {
        names: &["fork"],
        arguments: "",
        summary: "Go on in a copy of this session",
        run: |runtime, _| Box::pin(session::fork(runtime)),
    },
    Command {
        names: &["rename"],
        arguments: "<title>",
        summary: "Name this session",
        run: |runtime, title| Box::pin(session::rename(runtime, title)),
    },
    Command {
        names: &["clear"],
        arguments: "",
        summary: "Empty the context and stay in this session",
        run: |runtime, _| Box::pin(session::clear(runtime)),
    },
    Command {
        names: &["session"],
        arguments: "",
        summary: "Show this session's id, file and size",
        run: |runtime, _| Box::pin(session::describe(runtime)),
    },
    Command {
        names: &["retry"],
        arguments: "",
        summary: "Ask for the last reply again",
        run: |runtime, _| Box::pin(session::retry(runtime)),
    },
    Command {
        names: &["copy"],
        arguments: "[code]",
        summary: "Copy the last answer, or its last code block",
        run: |runtime, what| Box::pin(session::copy(runtime, what)),
    },
    Command {
        names: &["model", "models"],
        arguments: "[<name>|roles|next]",
        summary: "Change this session's model, or assign the roles",
        run: |runtime, name| Box::pin(model::run(runtime, name)),
    },
    Command {
        names: &["thinking"],
        arguments: "[level]",
        summary: "Set how hard the model thinks",
        run: |runtime, level| Box::pin(model::thinking(runtime, level)),
    },
    Command {
        names: &["approval"],
        arguments: "[always-ask|write|yolo|allowed|forget]",
        summary: "Set what runs without asking",
        run: |runtime, mode| Box::pin(approval::run(runtime, mode)),
    },
    Command {
        names: &["sandbox"],
        arguments: "[off|workspace|read-only]",
        summary: "Set where the agent may write",
        run: |runtime, mode| Box::pin(sandbox::run(runtime, mode)),
    },
    Command {
        names: &["plan"],
        arguments: "[<task>|on|off|review|approve|fresh]",
        summary: "Plan without changing anything, then approve the plan",
        run: |runtime, words| Box::pin(plan::run(runtime, words)),
    },
    Command {
        names: &["review"],
        arguments: "[branch|commit]",
        summary: "Have reviewers look for faults in the changes",
        run: |runtime, since| Box::pin(agents::review(runtime, since)),
    },
    Command {
        names: &["agents"],
        arguments: "",
        summary: "Read, steer or stop a subagent",
        run: |runtime, _| Box::pin(agents::agents(runtime)),
    },
    Command {
        names: &["jobs"],
        arguments: "",
        summary: "List background commands and agents",
        run: |runtime, _| Box::pin(agents::jobs(runtime)),
    },
    Command {
        names: &["computer"],
        arguments: "[on|off|status]",
        summary: "Let the model see and control the desktop",
        run: |runtime, word| Box::pin(computer::run(runtime, word)),
    },
    Command {
        names: &["settings"],
        arguments: "[key [value]]",
        summary: "Search and change the settings",
        run: |runtime, arguments| Box::pin(settings::run(runtime, arguments)),
    },
    Command {
        names: &["usage"],
        arguments: "",
        summary: "Show this session's tokens, cost and cache hits",
        run: |runtime, _| Box::pin(reports::usage(runtime)),
    },
    Command {
        names: &["context"],
        arguments: "",
        summary: "Show how the window is used",
        run: |runtime, _| Box::pin(context::show(runtime)),
    },
    Command {
        names: &["compact"],
        arguments: "[soft|remote|snapcompact] [focus]",
        summary: "Compact the older history now",
        run: |runtime, arguments| Box::pin(context::compact(runtime, arguments)),
    },
    Command {
        names: &["handoff"],
        arguments: "[focus]",
        summary: "Replace the older history with the model's own notes",
        run: |runtime, focus| Box::pin(context::handoff(runtime, focus)),
    },
    Command {
        names: &["shake"],
        arguments: "[elide|images|thinking]",
        summary: "Take bulk out of the context, with no summary",
        run: |runtime, what| Box::pin(context::shake(runtime, what)),
    },
    Command {
        names: &["keep"],
        arguments: "[<text>|clear]",
        summary: "Pin a note, or the last answer, across every compaction",
        run: |runtime, text| Box::pin(context::keep(runtime, text)),
    },
    Command {
        names: &["export"],
        arguments: "[file]",
        summary: "Write this conversation as an HTML page",
        run: |runtime, file| Box::pin(export::run(runtime, file)),
    },
    Command {
        names: &["instructions"],
        arguments: "",
        summary: "Read and edit the instruction files that the model gets",
        run: |runtime, _| Box::pin(instructions::inspect(runtime)),
    },
    Command {
        names: &["extensions"],
        arguments: "",
        summary: "See everything that was found, and switch it on or off",
        run: |runtime, _| Box::pin(extensions::inspect(runtime)),
    },
    Command {
        names: &["mcp"],
        arguments: "[list|add|remove|enable|disable|test|login|logout|reload]",
        summary: "See and manage the MCP servers",
        run: |runtime, arguments| Box::pin(mcp::run(runtime, arguments)),
    },
    Command {
        names: &["reload-plugins"],
        arguments: "",
        summary: "Read extensions, plugins and instructions from disk again",
        run: |runtime, _| Box::pin(async { runtime.ask_for_reload() }),
    },
    Command {
        names: &["memory"],
        arguments: "[view|edit [lessons]|clear]",
        summary: "Show or change what is remembered of this project",
        run: |runtime, arguments| Box::pin(memory::run(runtime, arguments)),
    },
    Command {
        names: &["tools"],
        arguments: "",
        summary: "List the model's tools",
        run: |runtime, _| Box::pin(reports::tools(runtime)),
    },
    Command {
        names: &["hotkeys"],
        arguments: "",
        summary: "Show the keys",
        run: |runtime, _| Box::pin(reports::hotkeys(runtime)),
    },
    Command {
        names: &["login"],
        arguments: "[provider]",
        summary: "Set up a provider or a local server",
        run: |runtime, provider| Box::pin(login::login(runtime, provider)),
    },
    Command {
        names: &["logout"],
        arguments: "[provider]",
        summary: "Delete a key or sign-in that /login stored",
        run: |runtime, provider| Box::pin(login::logout(runtime, provider)),
    },
    Command {
        names: &["exit", "quit"],
        arguments: "",
        summary: "Leave omp",
        run: |_, _| Box::pin(async { Ok(Flow::Exit) }),
    },
];

pub(super) async fn run_built_in(runtime: &mut Runtime, name: &str, argument: &str) -> Result<()> {
    let command = COMMANDS.iter().find(|command| command.names[0] == name).expect("front ends name real commands");
    (command.run)(runtime, argument).await.map(drop)
}

/// Shows a text without waiting for it to be read.
fn show(events: &Events, text: String) -> Flow {
    let document = Document { title: String::new(), text: text.trim_end().into(), ..Document::default() };
    events.send(Event::Read(document, tokio::sync::oneshot::channel().0));
    Flow::Continue
}

async fn help(runtime: &mut Runtime) -> Result<Flow> {
    runtime.host.events.send(Event::Help);
    Ok(Flow::Continue)
}

pub(super) async fn new(runtime: &mut Runtime) -> Result<Flow> {
    let setup = runtime.live.setup();
    runtime.switch_to(Session::new(&runtime.host.options.store)?).await?;
    if let Some(setup) = setup {
        runtime.live.choose(setup.model.clone(), setup.thinking);
    }
    Ok(Flow::Continue)
}
