//! Renames and code actions.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::edits;
use super::rename::Rename;
use super::request::{Answer, OpenFile, Request};
use crate::clients::lsp::position::{Lines, url_of};
use crate::clients::lsp::types::{Diagnostic, Range, request as method};
use crate::interfaces::tool::BadArguments;
use crate::tools::files::context::FileContext;
use crate::tools::files::diagnostics::server_sync::catch_up;
use crate::tools::files::plan::Plan;

const ROUNDS: usize = 4;

pub async fn rename(files: &FileContext, file: &OpenFile, request: &Request) -> Result<Rename> {
    let mut params = file.place(request)?;
    let new_name = new_name(request)?;
    params["newName"] = new_name.into();
    let plan = plan(files, settled::<method::Rename>(file, params).await?).await?;
    Ok(Rename { plan, old_name: file.name(request)?, new_name: new_name.into() })
}

pub async fn rename_file(files: &FileContext, file: &OpenFile, request: &Request) -> Result<Plan> {
    let destination = files.move_target(&file.path, new_name(request)?)?;
    let moved = json!({"oldUri": url_of(&file.path), "newUri": url_of(&destination)});
    let mends_imports = file.client.capability("/workspace/fileOperations/willRename").is_some();
    let mut steps = if mends_imports {
        settled::<method::WillRenameFiles>(file, json!({"files": [moved]})).await?
    } else {
        Vec::new()
    };
    steps.push(json!({"kind": "rename", "oldUri": moved["oldUri"], "newUri": moved["newUri"]}));
    let mut plan = plan(files, steps).await?;
    plan.notes.extend(
        (!mends_imports).then(|| format!("{} does not mend imports. Find them with grep.", file.client.name())),
    );
    Ok(plan)
}

pub async fn code_actions(files: &FileContext, file: &OpenFile, request: &Request) -> Result<Answer> {
    let client = &file.client;
    let start = file.position(request)?;
    let lines = Lines::of(&file.text);
    let end = if request.symbol.is_empty() {
        lines.position(start.line, lines.line(start.line).map_or(0, str::len))
    } else {
        start
    };
    let is_here =
        |diagnostic: &Diagnostic| (diagnostic.range.start.line..=diagnostic.range.end.line).contains(&start.line);
    let known = tokio::time::timeout(request.time() / 4, client.diagnostics(&file.path)).await;
    let here: Vec<_> = known.into_iter().flatten().flatten().filter(is_here).collect();
    let params = json!({"textDocument": file.id(), "range": Range { start, end }, "context": {"diagnostics": here}});
    let offered = client.request::<method::CodeActionRequest>(params).await?;
    let offered: Vec<_> =
        offered.as_array().into_iter().flatten().filter(|action| action["disabled"].is_null()).collect();
    let title = |action: &Value| action["title"].as_str().unwrap_or_default().to_owned();
    let list: Vec<_> = offered.iter().zip(1..).map(|(action, number)| format!("{number}. {}", title(action))).collect();
    let list = if list.is_empty() { "There are no actions here.".into() } else { list.join("\n") };
    if !request.changes_files() {
        return Ok(Answer::Text(list));
    }
    let query = request.query().to_lowercase();
    let is_meant = |(action, number): &(&&Value, usize)| match query.parse::<usize>() {
        Ok(wanted) => wanted == *number,
        Err(_) => title(action).to_lowercase().contains(&query),
    };
    let mut action = match offered.iter().zip(1..).filter(is_meant).collect::<Vec<_>>()[..] {
        [(action, _)] => (*action).clone(),
        _ => bail!("`query` must pick one action, by its number or a part of its title.\n{list}"),
    };
    if action["edit"].is_null()
        && !action["command"].is_string()
        && client.capability("/codeActionProvider/resolveProvider").is_some()
    {
        action = client.request::<method::CodeActionResolveRequest>(action).await?;
    }
    let mut steps = edits::steps(&action["edit"]);
    let command = if action["command"].is_object() { &action["command"] } else { &action };
    let skips_command = !steps.is_empty() && action["command"].is_object();
    ensure!(!steps.is_empty() || command["command"].is_string(), "That action has neither an edit nor a command.");
    if steps.is_empty() && request.is_preview {
        return Ok(Answer::Text(format!(
            "Have {} run {:?}, and make the edits that come of it.",
            client.name(),
            title(&action)
        )));
    } else if steps.is_empty() {
        steps = client.execute(command).await?.iter().flat_map(edits::steps).collect();
        if steps.is_empty() {
            return Ok(Answer::Text("The server has run that command, and asked for no edit.".into()));
        }
    }
    let mut plan = plan(files, steps).await?;
    plan.notes
        .extend(skips_command.then(|| format!("The command that goes with it, {}, was not run.", command["command"])));
    Ok(Answer::Changes(plan))
}

fn new_name(request: &Request) -> Result<&str, BadArguments> {
    Some(request.new_name.trim())
        .filter(|name| !name.is_empty())
        .ok_or(BadArguments("this action needs `new_name`".into()))
}

/// A server's idea of a file that it was not shown may be old. So it is shown all that it would edit, and asked again.
async fn settled<R: method::Request>(file: &OpenFile, params: Value) -> Result<Vec<Value>> {
    ensure!(file.is_indexed, "It is still indexing, and could miss uses. Try again with a longer `timeout`.");
    for _ in 0..ROUNDS {
        let steps = edits::steps(&file.client.request::<R>(params.clone()).await?);
        let mut paths = edits::edited_files(&steps);
        paths.push(file.path.clone());
        if !catch_up(&file.client, &paths).await {
            return Ok(steps);
        }
    }
    None.context("The files keep changing, so nothing was renamed")
}

async fn plan(files: &FileContext, steps: Vec<Value>) -> Result<Plan> {
    let files = files.clone();
    tokio::task::spawn_blocking(move || edits::plan(&files, &steps)).await?
}
