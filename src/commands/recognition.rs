//! What can be entered: the built-in commands beside command files and skills, and which of them a text is.

use anyhow::{Context, Result, bail, ensure};

use super::table::{COMMANDS, Command};
use super::template::Call;
use crate::base::text;
use crate::config::keys::SKILL_COMMANDS;
use crate::conversation::thinking::ThinkingLevel;
use crate::discovery::{Knowledge, Status};
use crate::prompt;
use crate::protocol::capabilities::Capabilities;
use crate::protocol::escape::Escape;
use crate::protocol::event::{CommandInfo, CommandSource};
use crate::provider::registry::Registry;

/// Built in, yet a command file of that name takes its place.
const INIT: &str = "init";
/// So are these, which `/omp:<name>` still reaches then.
const GIVE_WAY: &[&str] = &[
    "plan",
    "review",
    "agents",
    "jobs",
    "computer",
    "reload-plugins",
    "plugins",
    "plugin",
    "marketplace",
    "undo",
    "redo",
    "diff",
    "prove",
    "bisect",
    "goal",
    "btw",
    "todo",
    "sandbox",
    "detach",
    "wt",
    "worktree",
];

pub fn built_in_names() -> Vec<&'static str> {
    COMMANDS.iter().flat_map(|command| command.names).copied().filter(|name| !GIVE_WAY.contains(name)).collect()
}

fn is_taken(name: &str, knowledge: &Knowledge) -> bool {
    GIVE_WAY.iter().any(|own| own.eq_ignore_ascii_case(name)) && knowledge.has_own_command(name)
}

fn list(knowledge: &Knowledge) -> Vec<CommandInfo> {
    let info = |source, name: &str, arguments: &str, summary: &str| CommandInfo {
        name: name.into(),
        arguments: arguments.into(),
        summary: summary.into(),
        source,
        ..CommandInfo::default()
    };
    let built_in =
        COMMANDS.iter().filter(|command| !is_taken(command.names[0], knowledge)).map(|command| CommandInfo {
            aliases: command.names[1..].iter().map(|&alias| alias.into()).collect(),
            ..info(CommandSource::Builtin, command.names[0], command.arguments, command.summary)
        });
    let init = (!knowledge.has_own_command(INIT))
        .then(|| info(CommandSource::Builtin, INIT, "[wishes]", "Draft an AGENTS.md for this project"));
    let templates = knowledge
        .commands()
        .map(|command| info(CommandSource::File, &command.name, &command.argument_hint, &command.description));
    let skills = knowledge.skills().filter(|skill| skill.is_in_menu && knowledge.settings.get(SKILL_COMMANDS));
    let skills = skills.map(|skill| {
        info(CommandSource::Skill, &format!("skill:{}", skill.name), &skill.argument_hint, &skill.description)
    });
    built_in.chain(init).chain(templates).chain(skills).collect()
}

/// The list, with what each argument may be completed to.
pub fn completable(knowledge: &Knowledge, registry: &Registry) -> Vec<CommandInfo> {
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
    Escape,
    Prompt,
    /// A text to send in place of what was typed.
    Expanded(String),
    /// A command file or a skill.
    Template(Call<'a>),
}

/// A script's input may be anybody's text, of which only a lone line can be a command.
pub(super) fn may_be_command(text: &str, client: Capabilities) -> bool {
    client.answers || !text.trim().contains('\n')
}

/// Only what is typed in the terminal can be a shell's command.
pub(super) fn recognise<'a>(text: &'a str, client: Capabilities, knowledge: &'a Knowledge) -> Result<Entered<'a>> {
    let text = text.trim();
    if let Some(escape) = Escape::parse(text).filter(|_| client.has_terminal) {
        ensure!(!escape.source.is_empty(), "Put a command after `!`, or after `!!` to keep it from the model.");
        return Ok(Entered::Escape);
    }
    let Some(line) = text.strip_prefix('/').filter(|_| may_be_command(text, client)) else {
        return Ok(Entered::Prompt);
    };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_it =
        |command: &&Command| command.names.iter().any(|own| own.eq_ignore_ascii_case(name.trim_start_matches("omp:")));
    if let Some(command) = COMMANDS.iter().find(is_it).filter(|_| !is_taken(name, knowledge)) {
        ensure!(arguments.is_empty() || !command.arguments.is_empty(), "/{name} takes no arguments.");
        return Ok(Entered::Command(command, arguments.trim()));
    }
    let call =
        |template, skill| Entered::Template(Call { template, skill, name, arguments: arguments.trim(), lead: "" });
    if name.eq_ignore_ascii_case(INIT) && !knowledge.has_own_command(INIT) {
        return Ok(Entered::Expanded(format!("{}\n{arguments}", prompt::INIT).trim_end().into()));
    }
    if let Some(command) = knowledge.command(name) {
        return Ok(call(&command.template, None));
    }
    if let Some(name) = name.strip_prefix("skill:") {
        ensure!(knowledge.settings.get(SKILL_COMMANDS), "/skill: is switched off by {}.", SKILL_COMMANDS.name);
        let skill =
            knowledge.skill(name).with_context(|| format!("There is no skill `{name}`. /extensions lists them"))?;
        return Ok(call(&skill.template, Some(skill)));
    }
    if let Some(Status::Disabled(by)) = knowledge.command_status(name) {
        bail!("/{name} is switched off by {by}.");
    }
    let is_path = name.contains(['/', '.']) || std::path::Path::new("/").join(name).exists();
    // POM's skill has the name of its command, and cannot do that command's work.
    let skill = knowledge.skill(name).filter(|skill| !skill.folder().ends_with("pom/skills/pom"));
    if let Some(skill) = skill.filter(|_| !is_path && knowledge.settings.get(SKILL_COMMANDS)) {
        return Ok(call(&skill.template, Some(skill)));
    }
    super::absent::check(name)?;
    if is_path || !client.lists_commands {
        return Ok(Entered::Prompt);
    }
    let commands = list(knowledge);
    let near = text::closest(name, commands.iter().map(|command| &*command.name));
    match near {
        _ if is_pasted_text(line, near.is_some()) => Ok(Entered::Prompt),
        Some(near) => bail!("There is no command /{name}. Did you mean /{near}?"),
        None => bail!("There is no command /{name}. /help lists them."),
    }
}

/// Whether what follows a slash, and names no command, is code or a log and not a slip of the finger.
fn is_pasted_text(line: &str, is_near_a_command: bool) -> bool {
    let name = line.split(char::is_whitespace).next().unwrap_or_default();
    let is_word = name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    let may_be_mistyped = is_near_a_command || (is_word && !line.contains('\n'));
    !name.starts_with(char::is_alphanumeric) || !may_be_mistyped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_told_from_a_mistyped_command() {
        for (text, is_near_a_command, is_pasted) in [
            ("/* x */", false, true),
            ("/**\n * doc\n */", false, true),
            ("/*plan", true, true),
            ("/^re$", false, true),
            ("/a|b+", false, true),
            ("/srv-data\n  a\n  b", false, true),
            ("/nonsense now", false, false),
            ("/help?", true, false),
            ("/plna this\nand that", true, false),
        ] {
            assert_eq!(is_pasted_text(&text[1..], is_near_a_command), is_pasted, "{text}");
        }
    }
}
