//! The MCP servers that the user's and a trusted project's files define, in omp's form or another tool's.

pub mod edit;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::finder::Finder;
use super::found::{Found, Listing, Scope, Status};
use super::sources::{self, Kind};
use crate::base::files;
use crate::config::document::{field, is_same_key};
use crate::config::keys;

const SERVERS: &str = "mcpServers";
const DISABLED: &str = "disabledServers";
const ENABLED: &str = "enabledServers";
/// Claude Code's state, which holds much else and has servers for each folder.
const CLAUDE_STATE: &str = ".claude.json";

pub type Fields = Map<String, Value>;

#[derive(Default)]
struct File {
    servers: Vec<(String, Value)>,
    disabled: Vec<String>,
    enabled: Vec<String>,
}

/// An entry for each server, and for each file that cannot be used. The first of a name wins.
pub(super) fn find(finder: &Finder, is_trusted: bool) -> Vec<Found<Fields>> {
    let (mut found, mut files) = (Vec::<Found<Fields>>::new(), Vec::new());
    for candidate in finder.candidates(Kind::McpServer) {
        let mut listing = candidate.listing;
        if listing.status == Status::Untrusted {
            continue;
        }
        if listing.scope == Scope::Project && listing.status == Status::Loaded {
            if !finder.settings.get(keys::MCP_PROJECT_CONFIG) {
                listing.status = Status::Disabled(keys::MCP_PROJECT_CONFIG.name);
            } else if !is_trusted {
                listing.status = Status::Untrusted;
            }
        }
        match read(&listing.path, &finder.dirs.cwd) {
            Ok(file) => files.push((listing, file)),
            Err(error) if listing.status == Status::Loaded => {
                files.push((listing.clone(), File { disabled: disabled_in_broken(&listing.path), ..File::default() }));
                let status = Status::NotInjected(format!("{error:#}"));
                found.push(Found { listing: Listing { status, ..listing }, value: None });
            }
            Err(_) => {}
        }
    }
    let in_force = || files.iter().filter(|(listing, _)| listing.status == Status::Loaded);
    let disabled: Vec<_> = in_force().flat_map(|(_, file)| &file.disabled).collect();
    let enabled: Vec<_> = in_force().flat_map(|(_, file)| &file.enabled).collect();
    let mut winners = HashMap::new();
    for (of_file, file) in &files {
        for (name, fields) in &file.servers {
            let mut listing = Listing { name: name.clone(), ..of_file.clone() };
            let is_in = |names: &[&String]| names.iter().any(|listed| listed.eq_ignore_ascii_case(name));
            let mut judge = || {
                if listing.status != Status::Loaded {
                    return Err(listing.status.clone());
                }
                if let Some(&winner) = winners.get(&name.to_lowercase()) {
                    return Err(Status::Shadowed(Path::to_owned(winner)));
                }
                winners.insert(name.to_lowercase(), of_file.path.as_path());
                let none = Fields::new();
                let fields = fields.as_object().unwrap_or(&none);
                let is_twin = |other: &&Found<Fields>| other.value.as_ref().is_some_and(|it| is_alike(it, fields));
                match () {
                    () if is_in(&disabled) => Err(Status::Disabled(DISABLED)),
                    () if is_off(fields) && !is_in(&enabled) => Err(Status::Disabled("its entry")),
                    () if let Some(off) = finder.switch(&listing) => Err(off),
                    () if let Some(twin) = found.iter().filter(|it| it.listing.path != listing.path).find(is_twin) => {
                        Err(Status::Repeated(twin.listing.path.clone()))
                    }
                    () => Ok(fields.clone()),
                }
            };
            let value = judge().map_err(|status| listing.status = status).ok();
            found.push(Found { listing, value });
        }
    }
    found
}

/// Whether a project's file is one that servers are read from.
pub(super) fn is_source(path: &Path) -> bool {
    sources::of(Kind::McpServer).iter().any(|source| source.place.is_project() && path.ends_with(source.path))
}

fn is_off(fields: &Fields) -> bool {
    let says = |name, word: &str| {
        field(fields, name).is_some_and(|value| value.to_string().trim_matches('"').eq_ignore_ascii_case(word))
    };
    says("enabled", "false") || says("disabled", "true")
}

/// People set up one server in several tools, under several names.
fn is_alike(one: &Fields, other: &Fields) -> bool {
    let telling = |fields: &Fields| -> Fields {
        let tells = |(name, value): &(&String, &Value)| *name != "type" && !matches!(&*value.to_string(), "{}" | "[]");
        fields.iter().filter(tells).map(|(name, value)| (name.clone(), value.clone())).collect()
    };
    telling(one) == telling(other)
}

fn read(path: &Path, cwd: &Path) -> Result<File> {
    let text = files::read_text(path)?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(File::default());
    }
    let root: Fields = if path.ends_with(CLAUDE_STATE) {
        claude_state(&text, cwd)?
    } else if path.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(&text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            anyhow::anyhow!("{} at line {line}", error.message())
        })?
    } else {
        serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_comments(&text)))?
    };
    let names = |key| -> Result<Vec<String>> {
        let list = field(&root, key).filter(|list| !list.is_null()).cloned().map(serde_json::from_value).transpose();
        Ok(list.ok().with_context(|| format!("`{key}` must be a list of names"))?.unwrap_or_default())
    };
    let is_only_for_servers = path.to_string_lossy().ends_with("mcp.json");
    let servers = match field(&root, SERVERS).or_else(|| field(&root, "servers").filter(|_| is_only_for_servers)) {
        Some(Value::Object(servers)) => servers.clone().into_iter().collect(),
        Some(Value::Null) => Vec::new(),
        Some(_) => bail!("`{SERVERS}` must map each name to its fields"),
        None => {
            let is_known = |key: &String| ["$schema", DISABLED, ENABLED].iter().any(|known| is_same_key(key, known));
            if let Some(key) = root.keys().find(|key| is_only_for_servers && !is_known(key)) {
                bail!("it has `{key}` but no `{SERVERS}`. Put the servers inside `{SERVERS}`");
            }
            Vec::new()
        }
    };
    Ok(File { servers, disabled: names(DISABLED)?, enabled: names(ENABLED)? })
}

/// A slip elsewhere in a file must not start what it switches off.
fn disabled_in_broken(path: &Path) -> Vec<String> {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i)disabled_?servers"?\s*:([^\]{}]*)"#).expect("it is valid"));
    let text = without_comments(&files::read_text(path).ok().flatten().unwrap_or_default());
    let list = LIST.captures(&text).and_then(|found| found.get(1)).map_or("", |list| list.as_str());
    list.split('"').skip(1).step_by(2).map(String::from).collect()
}

/// The file may have megabytes of history, which are only skimmed.
fn claude_state(text: &str, cwd: &Path) -> Result<Fields> {
    #[derive(Default, serde::Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Level<'a> {
        mcp_servers: Fields,
        disabled_mcp_servers: Vec<String>,
        #[serde(borrow)]
        projects: HashMap<String, &'a RawValue>,
    }
    let mut user: Level = serde_json::from_str(text)?;
    let here = user.projects.iter().find(|(folder, _)| Path::new(folder) == cwd);
    let here: Level = here.map(|(_, project)| serde_json::from_str(project.get())).transpose()?.unwrap_or_default();
    user.mcp_servers.extend(here.mcp_servers);
    for name in &here.disabled_mcp_servers {
        if let Some(Value::Object(fields)) = user.mcp_servers.get_mut(name) {
            fields.insert("enabled".into(), false.into());
        }
    }
    Ok(Fields::from_iter([(SERVERS.into(), user.mcp_servers.into())]))
}

/// Editors allow comments and trailing commas in these files. Lines keep their numbers.
fn without_comments(text: &str) -> String {
    const STRING: &str = r#"("(?:\\.|[^"\\])*")"#;
    static PASSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"//[^\n]*|/\*(?s:.)*?\*/", r",(\s*[}\]])"]
            .map(|extra| Regex::new(&format!("{STRING}|{extra}")).expect("it is valid"))
    });
    let kept = |found: &Captures| match found.get(1).or(found.get(2)) {
        Some(kept) => kept.as_str().to_owned(),
        None => found[0].matches('\n').collect(),
    };
    PASSES.iter().fold(text.into(), |text, pass| pass.replace_all(&text, kept).into_owned())
}
