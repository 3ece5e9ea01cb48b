//! `mcp://`: the servers' resources. Lists are fetched when they are read, so they are never stale.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::content::{decode, parts_of};
use crate::clients::mcp::{Pool, Server};
use crate::interfaces::url::{Resource, UrlResolver};

pub struct McpUrl(pub Arc<Pool>);

impl UrlResolver for McpUrl {
    fn scheme(&self) -> &str {
        "mcp"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let servers = self.0.servers();
        let target = target.to_owned();
        futures::executor::block_on(Handle::try_current()?.spawn(read(servers, target)))?
    }
}

async fn read(mut servers: Vec<Arc<Server>>, target: String) -> Result<Resource> {
    let (first, rest) = target.split_once('/').unwrap_or((&target, ""));
    let mut uri = &*target;
    if let Some(named) = servers.iter().find(|server| server.name().eq_ignore_ascii_case(first)) {
        servers = vec![named.clone()];
        uri = rest;
    }
    if uri.is_empty() {
        return Ok(Resource::Text(index(&servers).await));
    }
    let server =
        owner(servers, uri).await.with_context(|| format!("No MCP server has {uri}. mcp:// lists what they have"))?;
    let result = server.request("resources/read", json!({"uri": uri}), &drop).await?;
    match result["contents"].as_array().map_or(&[][..], Vec::as_slice) {
        [] => bail!("MCP server {} has nothing at {uri}.", server.name()),
        [only] if let Some(text) = only["text"].as_str() => Ok(Resource::Text(text.into())),
        [only] => Ok(Resource::Bytes(decode(&only["blob"])?)),
        several => {
            let without_data = |entry: &Value| json!({"uri": entry["uri"], "text": entry["text"]});
            Ok(Resource::Text(parts_of(server.name(), &Vec::from_iter(several.iter().map(without_data))).0))
        }
    }
}

/// Its resources, then its templates.
async fn entries(server: &Arc<Server>) -> Result<Vec<Value>> {
    let connection = server.settled().await?;
    if !server.offer().is_some_and(|offer| offer.has_resources) {
        return Ok(Vec::new());
    }
    let (resources, templates) = tokio::join!(
        connection.list("resources/list", "resources"),
        connection.list("resources/templates/list", "resourceTemplates"),
    );
    // Servers that have no templates refuse with all kinds of errors.
    Ok([resources?, templates.unwrap_or_default()].concat())
}

async fn index(servers: &[Arc<Server>]) -> String {
    // Only a read that means one server waits for it.
    let (starting, servers): (Vec<_>, Vec<_>) =
        servers.iter().cloned().partition(|it| servers.len() > 1 && it.is_starting());
    let mut lines =
        Vec::from_iter(starting.iter().map(|it| format!("{0} is still starting. Read mcp://{0} to wait.", it.name())));
    for (server, entries) in servers.iter().zip(join_all(servers.iter().map(entries)).await) {
        let line = |entry: &Value| {
            let uri = entry["uri"].as_str().or(entry["uriTemplate"].as_str()).unwrap_or_default();
            let about = entry["description"].as_str().or(entry["name"].as_str()).and_then(|it| it.lines().next());
            format!("- mcp://{}/{uri} {}", server.name(), about.unwrap_or_default())
        };
        match entries {
            Ok(entries) if entries.is_empty() => lines.push(format!("{} has no resources.", server.name())),
            Ok(entries) => lines.extend(entries.iter().map(line)),
            Err(error) => lines.push(format!("{}: {error:#}", server.name())),
        }
    }
    if lines.is_empty() { "There are no MCP servers.".into() } else { lines.join("\n") }
}

/// The server that lists `uri`, or else the one whose template fits best.
async fn owner(mut servers: Vec<Arc<Server>>, uri: &str) -> Option<Arc<Server>> {
    if servers.len() > 1 {
        servers.retain(|server| server.offer().is_some_and(|offer| offer.has_resources));
    }
    if servers.len() <= 1 {
        return servers.pop();
    }
    let fit = |entry: &Value| match entry["uriTemplate"].as_str().and_then(|template| template.split('{').next()) {
        Some(start) => uri.starts_with(start).then_some(start.len()),
        None => (entry["uri"] == uri).then_some(usize::MAX),
    };
    let lists = join_all(servers.iter().map(entries)).await;
    let fits = servers
        .into_iter()
        .zip(lists)
        .filter_map(|(server, list)| Some((list.ok()?.iter().filter_map(fit).max()?, server)));
    fits.rev().max_by_key(|(fit, _)| *fit).map(|(_, server)| server)
}
