//! Whether the installed plugins can load, judged from their files. Nothing of theirs is run.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::base::dirs::Dirs;
use crate::base::process::programs;
use crate::discovery::manifest::{self, Manifest};
use crate::discovery::plugins::{Plugin, PluginFolder};
use crate::interfaces::health::{Check, Health};

/// The starts of the names of the packages that the extension host supplies.
const SUPPLIED: [&str; 5] = ["@oh-my-pi/", "@mariozechner/", "@earendil-works/", "typebox", "@sinclair/typebox"];

pub fn examine(dirs: &Dirs) -> Vec<Check> {
    let folder = PluginFolder::of_user(dirs);
    let plugins = match folder.plugins() {
        Ok(plugins) => plugins,
        Err(error) => return vec![Check::new("plugins_directory", Health::Error, format!("{error:#}"))],
    };
    let has_modules =
        |plugin: &Plugin| plugin.is_enabled && plugin.manifest().is_ok_and(|it| !modules(plugin, &it).is_empty());
    let bun = match programs::find("bun", &folder.0, false) {
        Some(bun) => Check::new("bun", Health::Ok, dirs.shorten(&bun)),
        None => {
            let status = if plugins.iter().any(has_modules) { Health::Error } else { Health::Warning };
            Check::new("bun", status, "not on PATH, so no extension can load. Install it from https://bun.sh")
        }
    };
    let general = [Check::new("plugins_directory", Health::Ok, dirs.shorten(&folder.0)), bun];
    general.into_iter().chain(plugins.iter().map(examine_plugin)).collect()
}

pub fn examine_plugin(plugin: &Plugin) -> Check {
    let (status, message) = findings(plugin).unwrap_or_else(|error| (Health::Error, format!("{error:#}")));
    Check { name: format!("plugin:{}", plugin.name), status, message }
}

fn findings(plugin: &Plugin) -> Result<(Health, String)> {
    let remedy = if plugin.source.is_some() { "installs it again" } else { "forgets it" };
    ensure!(plugin.root.exists(), "its folder is gone. `omp plugin doctor --fix` {remedy}");
    let manifest = plugin.manifest()?;
    if manifest.section().is_none() {
        return Ok((Health::Warning, "its package.json has no `omp` or `pi` section, so nothing of it loads".into()));
    }
    let offered: Vec<_> = manifest.features().map(|(name, _)| &**name).collect();
    if let Some(unknown) = plugin.features.iter().flatten().find(|name| !offered.contains(&name.as_str())) {
        bail!(
            "it has no feature `{unknown}`. It has: {}",
            if offered.is_empty() { "none".into() } else { offered.join(", ") }
        );
    }
    for module in modules(plugin, &manifest) {
        if let Some(problem) = manifest::problem(&module) {
            bail!(
                "its package.json names {}, but {problem}",
                module.strip_prefix(&plugin.root).unwrap_or(&module).display()
            );
        }
    }
    let root = plugin.root.canonicalize()?;
    let own = missing(&root, &manifest, "dependencies");
    let peers = missing(&root, &manifest, "peerDependencies");
    Ok(match [own, peers].concat().join(" ") {
        names if names.is_empty() => (Health::Ok, format!("{} can load", manifest.text("version")).trim().into()),
        names if plugin.source.is_some() => {
            (Health::Warning, format!("it needs more. Run `omp plugin install {names}`"))
        }
        names => (Health::Warning, format!("it needs {names}. Run `bun install` in {}", root.display())),
    })
}

fn modules(plugin: &Plugin, manifest: &Manifest) -> Vec<std::path::PathBuf> {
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
