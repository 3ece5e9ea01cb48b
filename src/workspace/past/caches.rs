//! The build caches that go by file times. One that a run in the past has filled would pass old code off as today's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::dirs::Dirs;
use crate::base::files;
use crate::base::paths::real_path;
use crate::checks::is_in_output_folder;
use crate::shell::Line;

/// All but the last name a cache.
pub const CACHE_VARIABLES: [&str; 4] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CARGO_HOME"];
const SIGNS_OF_A_BUILD: [&str; 5] = ["CACHEDIR.TAG", "CMakeCache.txt", "Makefile", "build.ninja", "config.status"];

/// The repository or the Cargo workspace that the working directory is part of, whose builds it shares.
pub fn top_of(dirs: &Dirs) -> PathBuf {
    let project = dirs.project_root();
    let above = project.ancestors().take_while(|folder| !dirs.home.starts_with(folder));
    real_path(above.filter(|folder| folder.join("Cargo.toml").exists()).last().unwrap_or(project))
}

/// `variables` holds those of [`CACHE_VARIABLES`] that the command would get.
pub fn caches_outside(top: &Path, line: &Line, variables: &BTreeMap<String, String>, dirs: &Dirs) -> Vec<PathBuf> {
    let mut caches = Vec::new();
    let runs_cargo = line.commands.iter().any(|command| command.program() == Some("cargo"));
    if runs_cargo || dirs.cwd.ancestors().any(|folder| folder.join("Cargo.toml").exists()) {
        caches = cargo_caches(line, variables, dirs);
        // Only what exists can be overlaid.
        caches.retain(|cache| real_path(cache).starts_with(top) || fs::create_dir_all(cache).is_ok());
    }
    for command in &line.commands {
        let named = command.arguments().iter().filter_map(|word| command.paths(word)).flatten();
        caches.extend(named.filter(|folder| SIGNS_OF_A_BUILD.iter().any(|sign| folder.join(sign).exists())));
    }
    for entry in [top, &dirs.cwd].into_iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten() {
        if entry.path().is_symlink() && is_in_output_folder(entry.file_name().as_ref(), top) {
            caches.push(entry.path());
        }
    }
    let mut caches: Vec<_> = caches.iter().map(|cache| real_path(cache)).filter(|cache| cache.is_dir()).collect();
    caches.retain(|cache| !cache.starts_with(top) && !top.starts_with(cache) && !dirs.agent.starts_with(cache));
    caches.sort();
    caches.dedup_by(|inner, outer| inner.starts_with(outer));
    caches
}

fn cargo_caches(line: &Line, variables: &BTreeMap<String, String>, dirs: &Dirs) -> Vec<PathBuf> {
    let [names @ .., home] = CACHE_VARIABLES;
    let home = variables.get(home).map_or_else(|| dirs.home.join(".cargo"), PathBuf::from);
    let mut caches: Vec<_> = names.iter().filter_map(|name| Some(dirs.resolve(variables.get(*name)?))).collect();
    for command in &line.commands {
        let assignments = command.assignments.iter().map(|assignment| &assignment.written);
        let mut is_value = false;
        for word in assignments.chain(command.words.iter().map(|word| &word.text)) {
            let setting = word.split_once('=').filter(|(name, _)| names.contains(name) || *name == "--target-dir");
            let value = setting.map(|(_, value)| value).or(is_value.then_some(word));
            caches.extend(value.map(|value| dirs.resolve(value.trim_matches(['"', '\'']).replace("$HOME", "~"))));
            is_value = word == "--target-dir";
        }
    }
    for folder in dirs.cwd.ancestors().map(|folder| folder.join(".cargo")).chain([home.clone()]) {
        let text = files::read_text(&folder.join("config.toml")).ok().flatten().unwrap_or_default();
        let settings: toml::Table = toml::from_str(&text).unwrap_or_default();
        for key in ["target-dir", "build-dir"] {
            let Some(value) = settings.get("build").and_then(|build| build.get(key)?.as_str()) else { continue };
            let value = value.replace("{cargo-cache-home}", &home.to_string_lossy());
            let fixed = value.split('{').next().unwrap_or_default();
            caches.extend(folder.parent().filter(|_| !fixed.is_empty()).map(|base| base.join(fixed)));
        }
    }
    caches
}
