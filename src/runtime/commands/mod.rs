//! Slash commands. Each is declared once here, for parsing, completion and help alike.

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
mod reports;
mod resume;
mod sandbox;
mod session;
mod settings;
mod tree;
mod undo;

use anyhow::{Context, Result, bail, ensure};
use futures::future::BoxFuture;

pub(super) use self::context::compact;
pub(super) use self::export::export_page;
pub(super) use self::login::get_ready;
pub(super) use self::tree::{Aim, branch_from, navigate};
use super::{Flow, Runtime};
use crate::base::dialog::Document;
use crate::base::escape::Escape;
use crate::base::event::{CommandInfo, Event, Events, Mode};
use crate::base::text;
use crate::base::thinking::ThinkingLevel;
use crate::discovery::Knowledge;
use crate::prompt;
use crate::provider::registry::Registry;
use crate::session::Session;

/// Built in, yet a command file of that name takes its place.
const INIT: &str = "init";
/// So are these, which `/omp:<name>` still reaches then.
const GIVE_WAY: &[&str] =
    &["plan", "review", "agents", "jobs", "computer", "reload-plugins", "undo", "redo", "diff", "sandbox"];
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
        arguments: "[always-ask|write|yolo]",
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
        summary: "Delete a key that /login stored",
        run: |runtime, provider| Box::pin(login::logout(runtime, provider)),
    },
    Command {
        names: &["exit", "quit"],
        arguments: "",
        summary: "Leave omp",
        run: |_, _| Box::pin(async { Ok(Flow::Exit) }),
    },
];

pub fn built_in_names() -> Vec<&'static str> {
    COMMANDS.iter().flat_map(|command| command.names).copied().filter(|name| !GIVE_WAY.contains(name)).collect()
}

pub(super) async fn run_built_in(runtime: &mut Runtime, name: &str, argument: &str) -> Result<()> {
    let command = COMMANDS.iter().find(|command| command.names[0] == name).expect("front ends name real commands");
    (command.run)(runtime, argument).await.map(drop)
}

fn is_taken(name: &str, knowledge: &Knowledge) -> bool {
    GIVE_WAY.iter().any(|own| own.eq_ignore_ascii_case(name)) && knowledge.command(name).is_some()
}

pub(super) fn list(knowledge: &Knowledge) -> Vec<CommandInfo> {
    let info = |source, name: &str, arguments: &str, summary: &str| CommandInfo {
        name: name.into(),
        arguments: arguments.into(),
        summary: summary.into(),
        source: Some(source),
        ..CommandInfo::default()
    };
    let built_in =
        COMMANDS.iter().filter(|command| !is_taken(command.names[0], knowledge)).map(|command| CommandInfo {
            aliases: &command.names[1..],
            ..info("builtin", command.names[0], command.arguments, command.summary)
        });
    let init = knowledge
        .command(INIT)
        .is_none()
        .then(|| info("builtin", INIT, "[wishes]", "Draft an AGENTS.md for this project"));
    let templates =
        knowledge.commands().map(|command| info("file", &command.name, &command.argument_hint, &command.description));
    let skills =
        knowledge.skills().map(|skill| info("skill", &format!("skill:{}", skill.name), "", &skill.description));
    built_in.chain(init).chain(templates).chain(skills).collect()
}

/// The list, with what each argument may be completed to.
pub(super) fn completable(knowledge: &Knowledge, registry: &Registry) -> Vec<CommandInfo> {
    let with_values = |command: CommandInfo| {
        let values = match &*command.name {
            "model" => registry.known_names(),
            "thinking" => ThinkingLevel::NAMES.iter().map(|&name| name.into()).collect(),
            _ => Vec::new(),
        };
        CommandInfo { values, ..command }
    };
    list(knowledge).into_iter().map(with_values).collect()
}

pub(super) enum Entered<'a> {
    Command(&'static Command, &'a str),
    Escape(Escape<'a>),
    Prompt,
    /// A command file's text, to send in place of what was typed.
    Expanded(String),
    /// A skill's text, to send ahead of what was typed.
    Skill(String),
}

/// Outside the terminal, input may be anybody's text: it is never a shell's command, and headless only a lone line
/// can be a command at all.
pub(super) fn recognise<'a>(text: &'a str, mode: Mode, knowledge: &Knowledge) -> Result<Entered<'a>> {
    let (text, is_headless) = (text.trim(), matches!(mode, Mode::Print | Mode::Json));
    if let Some(escape) = Escape::parse(text).filter(|_| mode == Mode::Terminal) {
        ensure!(!escape.source.is_empty(), "Put a command after `!`, or after `!!` to keep it from the model.");
        return Ok(Entered::Escape(escape));
    }
    let Some(line) = text.strip_prefix('/').filter(|line| !is_headless || !line.contains('\n')) else {
        return Ok(Entered::Prompt);
    };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_it =
        |command: &&Command| command.names.iter().any(|own| own.eq_ignore_ascii_case(name.trim_start_matches("omp:")));
    if let Some(command) = COMMANDS.iter().find(is_it).filter(|_| !is_taken(name, knowledge)) {
        ensure!(arguments.is_empty() || !command.arguments.is_empty(), "/{name} takes no arguments.");
        return Ok(Entered::Command(command, arguments.trim()));
    }
    if let Some(template) = knowledge.command(name) {
        return Ok(Entered::Expanded(template.expand(arguments.trim())));
    }
    if name.eq_ignore_ascii_case(INIT) {
        return Ok(Entered::Expanded(format!("{}\n{arguments}", prompt::INIT).trim_end().into()));
    }
    if let Some(name) = name.strip_prefix("skill:") {
        let skill =
            knowledge.skill(name).with_context(|| format!("There is no skill `{name}`. /extensions lists them"))?;
        let text = format!("The user calls for this skill. Follow it.\n{}", prompt::skill(skill));
        return Ok(Entered::Skill(text));
    }
    let is_path = name.contains(['/', '.']) || std::path::Path::new("/").join(name).exists();
    if is_path || !matches!(mode, Mode::Terminal | Mode::Acp) {
        return Ok(Entered::Prompt);
    }
    match text::closest(name, list(knowledge).iter().map(|command| &*command.name)) {
        Some(near) => bail!("There is no command /{name}. Did you mean /{near}?"),
        None => bail!("There is no command /{name}. /help lists them."),
    }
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
