//! Which parts of the installed plugins do not work, judged from their files. Nothing of theirs is run.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::built_in::BuiltIn;
use super::summary::{relative, summary};
use crate::base::dirs::Dirs;
use crate::base::process::programs;
use crate::base::text;
use crate::clients::mcp::Definition;
use crate::config::Settings;
use crate::discovery::manifest::{self, Manifest};
use crate::discovery::plugins::{Contents, Installed, Origin, Plugin, PluginFolder, State, Survey};
use crate::discovery::{ClaudeHook, Trust};
use crate::interfaces::health::{Check, Health};

/// The starts of the names of the packages that the extension host supplies.
const SUPPLIED: [&str; 5] = ["@oh-my-pi/", "@mariozechner/", "@earendil-works/", "typebox", "@sinclair/typebox"];
/// A hook that begins with one of these cannot run without it.
const INTERPRETERS: [&str; 11] = ["bun", "bunx", "deno", "jq", "node", "npx", "python", "python3", "ruby", "uv", "uvx"];

pub fn examine(dirs: &Dirs, settings: &Settings, trust: &Trust) -> Vec<Check> {
    let folder = PluginFolder::of_user(dirs);
    let (all, warnings) = Installed::all(dirs, settings, trust);
    let mut checks = vec![Check::new("plugins_directory", Health::Ok, dirs.shorten(&folder.path))];
    checks.extend(warnings.into_iter().map(|warning| Check::new("plugins_directory", Health::Error, warning)));
    let mut needs_bun = false;
    for installed @ Installed { plugin, state } in &all {
        let name = format!("plugin:{}", plugin.id());
        if *state == State::Untrusted || (plugin.is_claude_codes() && *state != State::On) {
            checks.push(Check::new(name, Health::Absent, format!("not used {}", installed.remarks())));
            continue;
        }
        let survey = Survey::of(plugin, dirs);
        needs_bun |= *state == State::On && !survey.knowledge.modules().is_empty();
        let mut findings = findings(plugin, &survey, dirs);
        findings.extend(missing_plugins(&survey, &all).into_iter().map(|message| (Health::Warning, message)));
        if findings.is_empty() {
            findings.push((Health::Ok, format!("{} can load {}", plugin.version(), installed.remarks()).trim().into()));
        }
        checks.extend(findings.into_iter().map(|(status, message)| Check::new(&name, status, message)));
    }
    let bun = match programs::find("bun", &folder.path, false) {
        Some(bun) => Check::new("bun", Health::Ok, dirs.shorten(&bun)),
        None if needs_bun => {
            Check::new("bun", Health::Error, "not on PATH, so no extension can load. Install it from https://bun.sh")
        }
        None => Check::new("bun", Health::Absent, "not on PATH, and no plugin needs it"),
    };
    checks.insert(1, bun);
    checks
}

/// An error means that the plugin cannot be used at all, and a warning that one part of it cannot.
pub fn findings(plugin: &Plugin, survey: &Survey, dirs: &Dirs) -> Vec<(Health, String)> {
    let shortened = format!("{}/", dirs.shorten(&plugin.root));
    let shown = |fault: &str| relative(fault, plugin).replace(&shortened, "./");
    let mut faults = match of_package(plugin, survey, dirs) {
        Ok(faults) => faults,
        Err(error) => return vec![(Health::Error, shown(&format!("{error:#}")))],
    };
    if BuiltIn::behind(plugin).is_some_and(|built_in| !built_in.is_current_in(&plugin.root)) {
        faults.push(format!(
            "its files differ from this omp's. `omp plugin upgrade {}` replaces them, edits and all",
            plugin.id()
        ));
    }
    let knowledge = &survey.knowledge;
    // So that each file is named from the plugin's folder.
    let root = plugin.root.canonicalize().unwrap_or_default();
    faults.extend(knowledge.warnings(&Dirs { cwd: root, ..dirs.clone() }));
    faults.extend(knowledge.claude.unused.iter().map(|it| format!("`{}` has no effect, in {}", it.key, it.file)));
    if let Some(contents) = &survey.contents {
        faults.extend(contents.faults.iter().cloned());
        let buried = contents.skills.iter().flat_map(|folder| buried_skills(folder, &contents.skills));
        faults.extend(buried);
        if faults.is_empty() && contents.dependencies.is_empty() && summary(plugin, survey).is_empty() {
            faults.push("it has no command, skill, agent, hook or server".into());
        }
        faults.extend(knowledge.claude.hooks.iter().filter_map(|hook| of_hook(hook, contents, dirs)));
    }
    let mut needed = Vec::new();
    for found in &knowledge.mcp_servers {
        let Some(server) = &found.value else { continue };
        let name = format!("the MCP server {}", found.listing.name);
        match Definition::parse(&server.fields) {
            Ok(_) => needed.push((name, &server.fields)),
            Err(error) => faults.push(format!("{name} cannot start: {error:#}")),
        }
    }
    let others = knowledge.servers.language.iter().chain(&knowledge.servers.debug);
    needed.extend(others.map(|(name, fields)| (format!("the server {name}"), fields)));
    for (name, fields) in needed {
        let command = fields.get("command").and_then(|command| command.as_str());
        let absent = command.filter(|command| !command.contains('$') && !is_installed(command, dirs));
        faults.extend(absent.map(|command| format!("{name} needs `{command}`, which is not installed")));
    }
    let mut findings: Vec<_> = faults.iter().map(|fault| (Health::Warning, shown(fault))).collect();
    findings.dedup();
    findings
}

/// Fails if it cannot be loaded.
fn of_package(plugin: &Plugin, survey: &Survey, dirs: &Dirs) -> Result<Vec<String>> {
    let remedy = match plugin.origin {
        _ if BuiltIn::behind(plugin).is_some() => "`omp plugin doctor --fix` unpacks it again",
        Origin::Link | Origin::Flag => "`omp plugin doctor --fix` forgets it",
        Origin::ClaudeCode(_) => "Install it again in Claude Code",
        Origin::Package(_) | Origin::Marketplace(_) => "`omp plugin doctor --fix` installs it again",
    };
    ensure!(plugin.root.exists(), "its folder is gone. {remedy}");
    let manifest = plugin.manifest()?;
    if plugin.has_claude_format() {
        Contents::read(plugin, dirs)?;
        survey.knowledge.claude.check()?;
    } else if manifest.section().is_none() {
        return Ok(vec!["its package.json has no `omp` or `pi` section, so nothing of it loads".into()]);
    }
    let offered: Vec<_> = manifest.features().map(|(name, _)| &**name).collect();
    if let Some(unknown) = plugin.features.iter().flatten().find(|name| !offered.contains(&name.as_str())) {
        bail!(
            "it has no feature `{unknown}`. It has: {}",
            if offered.is_empty() { "none".into() } else { offered.join(", ") }
        );
    }
    let modules = modules(plugin, &manifest);
    if plugin.is_claude_codes() {
        let fault = "its modules do not run, since Claude Code installed it. Install it with `omp plugin install`";
        return Ok(Vec::from_iter((!modules.is_empty()).then(|| fault.into())));
    }
    for module in &modules {
        if let Some(problem) = manifest::problem(module) {
            bail!(
                "its package.json names {}, but {problem}",
                module.strip_prefix(&plugin.root).unwrap_or(module).display()
            );
        }
    }
    let root = plugin.root.canonicalize()?;
    let names = ["dependencies", "peerDependencies"].map(|list| missing(&root, &manifest, list)).concat().join(" ");
    Ok(match plugin.origin {
        _ if names.is_empty() => Vec::new(),
        Origin::Package(_) => vec![format!("it needs more. Run `omp plugin install {names}`")],
        _ => {
            let folder = dirs.shorten(&root);
            vec![format!("it needs {names}. Run `bun install` in {folder}")]
        }
    })
}

/// Only what is sure from its words: a script of the plugin's that it begins with or hands to an interpreter.
fn of_hook(hook: &ClaudeHook, contents: &Contents, dirs: &Dirs) -> Option<String> {
    let words = match &hook.args {
        Some(args) => [&hook.command].into_iter().chain(args).cloned().collect(),
        None => text::words(&hook.command.replace("\"${CLAUDE_PLUGIN_ROOT}\"/", "${CLAUDE_PLUGIN_ROOT}/")),
    };
    let words: Vec<_> = words.iter().map(|word| contents.fill_argument(word.trim_end_matches(';'))).collect();
    let program = words.first()?;
    let is_own = |word: &&String| contents.holds(Path::new(word));
    let problem = if let Some(gone) = words.iter().take(2).filter(is_own).find(|word| !Path::new(word).exists()) {
        format!("{gone} does not exist")
    } else if is_own(&program) && !is_installed(program, dirs) {
        format!("{program} is not executable")
    } else if INTERPRETERS.contains(&&**program) && !is_installed(program, dirs) {
        format!("`{program}` is not installed")
    } else {
        return None;
    };
    Some(format!("its {} hook cannot run: {problem}", hook.event.name()))
}

/// A skill must lie right in its folder of skills, as in Claude Code.
fn buried_skills(folder: &Path, named: &[PathBuf]) -> Vec<String> {
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_skill = |folder: &Path| folder.join("SKILL.md").is_file();
    let groups = inside(folder).filter(|group| !is_skill(folder) && !is_skill(group));
    let groups = groups.filter(|group| !named.iter().any(|path| path.starts_with(group)));
    let with_skills = groups.filter(|group| inside(group).any(|below| is_skill(&below)));
    with_skills.map(|group| format!("the skills in {} lie too deep to be found", group.display())).collect()
}

fn is_installed(program: &str, dirs: &Dirs) -> bool {
    which::which_in(program, std::env::var_os("PATH"), &dirs.home).is_ok()
}

/// A message for each plugin that it needs and that is not on.
pub fn missing_plugins(survey: &Survey, all: &[Installed]) -> Vec<String> {
    let is_on = |id: &str| all.iter().any(|it| it.state == State::On && id.split('@').next() == Some(&it.plugin.name));
    let needed = survey.contents.iter().flat_map(|contents| &contents.dependencies);
    needed.filter(|id| !is_on(id)).map(|id| format!("it needs the plugin {id}. Install that too")).collect()
}

fn modules(plugin: &Plugin, manifest: &Manifest) -> Vec<PathBuf> {
    ["extensions", "tools"].map(|key| manifest.modules(&plugin.root, key, plugin.features.as_deref())).concat()
}

fn missing<'a>(root: &Path, manifest: &'a Manifest, list: &str) -> Vec<&'a str> {
    let is_missing = |name: &&str| {
        manifest.0["peerDependenciesMeta"][name]["optional"] != true
            && !SUPPLIED.iter().any(|start| name.starts_with(start))
            && !root.ancestors().any(|folder| folder.join("node_modules").join(name).exists())
    };
    manifest.0[list].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).filter(is_missing).collect()
}
