//! A server's prompts as `/<server>:<prompt>` commands.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::base::text::words;
use crate::clients::mcp::{Pool, Prompt};
use crate::conversation::message::Input;
use crate::discovery::Knowledge;
use crate::protocol::event::CommandInfo;
use crate::runtime::Services;
use crate::tools::parts_of;

pub fn commands(pool: &Pool) -> Vec<CommandInfo> {
    let mut commands = Vec::new();
    for server in pool.servers() {
        commands.extend(server.offer().unwrap_or_default().prompts.iter().map(|prompt| CommandInfo {
            name: command_name(server.name(), prompt),
            arguments: usage(prompt),
            summary: prompt.description.iter().flat_map(|text| text.lines()).next().unwrap_or_default().into(),
            ..CommandInfo::default()
        }));
    }
    commands
}

/// What to send in place of `typed`, if that calls for a server's prompt.
pub async fn expand(services: &Services, knowledge: &Knowledge, typed: &str) -> Result<Option<Input>> {
    let Some(line) = typed.trim().strip_prefix('/') else { return Ok(None) };
    let (name, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_taken = name.starts_with("omp:") || name.starts_with("skill:") || knowledge.command(name).is_some();
    let is_its = |server: &str| name.to_lowercase().starts_with(&format!("{}:", one_word(server).to_lowercase()));
    let servers = services.mcp.servers().into_iter().filter(|server| !is_taken && is_its(server.name()));
    let Some(server) = servers.max_by_key(|server| server.name().len()) else { return Ok(None) };

    server.connect().await?;
    let offer = server.offer().unwrap_or_default();
    let prompt = offer.prompts.iter().find(|prompt| command_name(server.name(), prompt).eq_ignore_ascii_case(name));
    let prompt = prompt.with_context(|| format!("There is no command /{name}. /mcp lists the servers' prompts."))?;
    let arguments =
        arguments(prompt, words).map_err(|problem| anyhow::anyhow!("{problem}. Use /{name} {}", usage(prompt)))?;
    let result = server.request("prompts/get", json!({"name": prompt.name, "arguments": arguments}), &drop).await?;
    let mut blocks = Vec::new();
    for message in result["messages"].as_array().into_iter().flatten() {
        let is_example = message["role"] == "assistant";
        blocks.extend(is_example.then(|| json!({"text": "<assistant>"})));
        blocks.push(message["content"].clone());
        blocks.extend(is_example.then(|| json!({"text": "</assistant>"})));
    }
    let (text, images) = tokio::task::spawn_blocking(move || parts_of(server.name(), &blocks)).await?;
    ensure!(!text.is_empty() || !images.is_empty(), "/{name} gave an empty prompt.");
    Ok(Some(Input { text, images }))
}

pub(super) fn command_name(server: &str, prompt: &Prompt) -> String {
    format!("{}:{}", one_word(server), one_word(&prompt.name))
}

fn one_word(name: &str) -> String {
    name.replace(char::is_whitespace, "-")
}

fn usage(prompt: &Prompt) -> String {
    let words =
        prompt.arguments.iter().map(|it| if it.required { format!("<{}>", it.name) } else { format!("[{}]", it.name) });
    words.collect::<Vec<_>>().join(" ")
}

/// `name=value` sets that argument. Other words fill the rest in order, and the last takes what is left over.
fn arguments(prompt: &Prompt, typed: &str) -> Result<Map<String, Value>> {
    let words = words(typed);
    let mut given = Map::new();
    let mut loose = Vec::new();
    for word in &words {
        match word.split_once('=').filter(|(name, _)| prompt.arguments.iter().any(|it| it.name == *name)) {
            Some((name, value)) => _ = given.insert(name.into(), value.into()),
            None => loose.push(word.as_str()),
        }
    }
    let open: Vec<_> = prompt.arguments.iter().filter(|argument| !given.contains_key(&argument.name)).collect();
    ensure!(loose.is_empty() || !open.is_empty(), "There is no argument for `{}`", loose.join(" "));
    for (index, argument) in open.iter().enumerate() {
        let end = if index + 1 == open.len() { loose.len() } else { index + 1 };
        match loose.get(index..end).filter(|words| !words.is_empty()) {
            Some(words) => _ = given.insert(argument.name.clone(), words.join(" ").into()),
            None => ensure!(!argument.required, "`{}` is missing", argument.name),
        }
    }
    Ok(given)
}
