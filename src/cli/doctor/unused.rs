//! What the user has written that has no effect here.

use std::path::Path;

use crate::agent::stray_policies;
use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::config::{Unused, document, keys};
use crate::discovery::{FrontMatter, Kind, Knowledge, Status};
use crate::interfaces::health::{Check, Health};
use crate::provider::registry;

/// Other tools' files of guards. Where a file has other jobs too, it counts if it holds one of the words.
const FOREIGN_GUARDS: &[(&str, &[&str])] = &[
    (".aiderignore", &[]),
    (".codex/config.toml", &["approval_policy", "sandbox_mode"]),
    (".codex/hooks.json", &[]),
    (".codex/rules", &[]),
    (".config/opencode/opencode.json", &["\"permission\""]),
    (".cursor/cli-config.json", &["\"deny\""]),
    (".cursor/cli.json", &["\"deny\""]),
    (".cursor/hooks.json", &[]),
    (".gemini/policies", &[]),
    (".gemini/settings.json", &["\"exclude\"", "\"coreTools\"", "\"hooks\""]),
    ("opencode.json", &["\"permission\""]),
];

/// Fields of an agent's file that only Oh My Pi knows.
const OMPS_AGENT_FIELDS: [&str; 6] = ["advisor", "autoloadSkills", "blocking", "output", "prewalk", "readSummarize"];
/// The same for a language server.
const OMPS_SERVER_FIELDS: [&str; 3] = ["capabilities", "warmupTimeoutMs", "workspaceReadyTimings"];

pub fn examine(dirs: &Dirs, knowledge: &Knowledge) -> Vec<Check> {
    let mut unused = [knowledge.settings.unused(), &older_settings(dirs), &registry::unused_keys(dirs)].concat();
    unused.extend(knowledge.claude.unused.iter().cloned());
    unused.extend(agents_fields(dirs, knowledge));
    unused.extend(language_servers_fields(knowledge));
    unused.sort_by(|one, other| one.file.cmp(&other.file));
    let of_file = |keys: &[Unused]| {
        let names: Vec<_> = keys.iter().map(|unused| &*unused.key).collect();
        Check::new("no effect", Health::Warning, format!("{}: {}", keys[0].file, names.join(", ")))
    };
    let mut checks: Vec<_> = unused.chunk_by(|one, other| one.file == other.file).map(of_file).collect();
    checks.extend(strays(knowledge).into_iter().map(|warning| Check::new("settings", Health::Warning, warning)));
    checks.extend(hooks_that_are_off(dirs, knowledge));
    checks.extend(foreign_guards(dirs));
    checks
}

/// Oh My Pi moved these into `config.yml`, and reads only `extensions` from here.
fn older_settings(dirs: &Dirs) -> Vec<Unused> {
    let path = dirs.agent.join("settings.json");
    let leaves = read_text(&path).ok().flatten().and_then(|text| document::parse(&path, &text).ok());
    let keys = leaves.into_iter().flatten().map(|leaf| leaf.name()).filter(|key| key != keys::EXTENSIONS.name);
    keys.map(|key| Unused { file: dirs.shorten(&path), key }).collect()
}

fn agents_fields(dirs: &Dirs, knowledge: &Knowledge) -> Vec<Unused> {
    let mut unused = Vec::new();
    for agent in knowledge.listings().iter().filter(|it| it.kind == Kind::Agent && it.status == Status::Loaded) {
        let Ok(Some(text)) = read_text(&agent.path) else { continue };
        let matter = FrontMatter::split(text);
        let written = OMPS_AGENT_FIELDS.iter().filter(|field| matter.has(&field.to_lowercase()));
        unused.extend(written.map(|&field| Unused { file: dirs.shorten(&agent.path), key: field.into() }));
    }
    unused
}

/// The files have been merged by now, so none can be singled out.
fn language_servers_fields(knowledge: &Knowledge) -> Vec<Unused> {
    let mut unused = Vec::new();
    for (server, fields) in &knowledge.servers.language {
        let written = OMPS_SERVER_FIELDS.iter().filter(|field| fields.contains_key(**field));
        unused.extend(written.map(|field| Unused { file: "lsp.json".into(), key: format!("{server}.{field}") }));
    }
    unused
}

/// Only a session knows the tools of modules.
fn strays(knowledge: &Knowledge) -> Vec<String> {
    if !knowledge.modules().is_empty() {
        return Vec::new();
    }
    let tools: Vec<_> = knowledge.script_tools().map(|tool| tool.name.clone()).collect();
    let servers: Vec<_> = knowledge.mcp_servers.iter().map(|server| server.listing.name.clone()).collect();
    stray_policies(&knowledge.settings.get(keys::TOOL_APPROVAL), &tools, &servers)
}

fn hooks_that_are_off(dirs: &Dirs, knowledge: &Knowledge) -> Vec<Check> {
    let mut checks = Vec::new();
    for hook in knowledge.listings().iter().filter(|it| matches!(it.kind, Kind::ClaudeHook | Kind::Hook)) {
        let cure = match hook.status {
            Status::Disabled(by) if by == keys::ENABLED_PROVIDERS.name => {
                format!("Add {} to {by} to run it", hook.provider)
            }
            Status::Disabled(by) => format!("It is switched off by {by}"),
            _ => continue,
        };
        let message = format!("{} in {} does not run. {cure}.", hook.name, dirs.shorten(&hook.path));
        checks.push(Check::new("hook", Health::Warning, message));
    }
    checks
}

fn foreign_guards(dirs: &Dirs) -> Option<Check> {
    let holds = |path: &Path, words: &[&str]| match words {
        [] => path.exists(),
        _ => read_text(path).ok().flatten().is_some_and(|text| words.iter().any(|word| text.contains(word))),
    };
    let mut found = Vec::new();
    for folder in dirs.project_folders().into_iter().chain([&*dirs.home]) {
        let paths = FOREIGN_GUARDS.iter().map(|(name, words)| (folder.join(name), words));
        found.extend(paths.filter(|(path, words)| holds(path, words)).map(|(path, _)| dirs.shorten(&path)));
    }
    let cure = "For omp, use sandbox.denyRead, tools.approval and bash.patterns.";
    let message = format!("The guards in {} bind only their own tools. {cure}", found.join(", "));
    (!found.is_empty()).then(|| Check::new("no effect", Health::Warning, message))
}
