//! The plugins that Claude Code has installed. We read its files, and never write them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::{REGISTRY, releases_in};
use super::{Origin, Plugin, read_object};
use crate::base::dirs::Dirs;
use crate::config::claude;
use crate::discovery::found::Scope;

const SWITCHES: &str = "enabledPlugins";

/// Those for all projects and for this one, on or off as the user's own settings there have them.
pub fn installed_by_claude_code(dirs: &Dirs) -> Result<Vec<Plugin>> {
    let home = claude::user_folder(dirs);
    let folder = home.join("plugins");
    let registry = read_object(&folder.join(REGISTRY))?;
    let main_checkout = dirs.main_checkout();
    let is_here = |project: &str| {
        let mut folders = dirs.project_folders().into_iter().chain(main_checkout.as_deref());
        folders.any(|folder| same_file::is_same_file(folder, project).unwrap_or(false))
    };
    // A broken file of settings is reported along with its rules.
    let settings = read_object(&home.join("settings.json")).unwrap_or_default();
    let mut plugins: Vec<Plugin> = Vec::new();
    for (name, release, entry) in releases_in(&registry, &folder) {
        let mut plugin = Plugin::new(name, release.folder.clone(), Origin::ClaudeCode(release));
        if entry["scope"] == "project" || entry["scope"] == "local" {
            if !entry["projectPath"].as_str().is_some_and(is_here) {
                continue;
            }
            plugin.scope = Scope::Project;
            plugins.retain(|other| other.id() != plugin.id());
        } else {
            plugin.is_enabled = entry["enabled"] != false && settings[SWITCHES][plugin.id()] != false;
        }
        if plugins.iter().all(|other| other.id() != plugin.id()) {
            plugins.push(plugin);
        }
    }
    Ok(plugins)
}

/// Each plugin's id that the project's settings for Claude Code switch, with its state and the folder that says so.
/// The first for an id holds.
pub fn project_switches(folders: &[&Path]) -> Vec<(String, bool, PathBuf)> {
    let mut switches = Vec::new();
    for folder in folders {
        for file in ["settings.local.json", "settings.json"] {
            let settings = read_object(&folder.join(".claude").join(file)).unwrap_or_default();
            for (id, state) in settings[SWITCHES].as_object().into_iter().flatten() {
                switches.extend(state.as_bool().map(|is_on| (id.clone(), is_on, folder.to_path_buf())));
            }
        }
    }
    switches
}
