//! A folder of installed plugins, laid out as Oh My Pi 18 has it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::manifest::{self, Manifest};
use crate::base::dirs::{Dirs, variable};
use crate::base::files;

/// It holds `node_modules`, a `package.json` for the package manager, and a record of each plugin's state.
pub struct PluginFolder(pub PathBuf);

#[derive(Clone)]
pub struct Plugin {
    pub name: String,
    pub root: PathBuf,
    pub is_enabled: bool,
    /// `None` for the default ones.
    pub features: Option<Vec<String>>,
    /// What the package manager was asked for. A linked plugin has none.
    pub source: Option<String>,
}

impl PluginFolder {
    pub fn of_user(dirs: &Dirs) -> Self {
        let root = dirs.home.join(variable("PI_CONFIG_DIR").unwrap_or_else(|| ".omp".into()));
        if dirs.agent.starts_with(root.join("profiles")) {
            return Self(dirs.agent.with_file_name("plugins"));
        }
        let moved = variable("XDG_DATA_HOME").map(|data| dirs.resolve(data).join("omp/plugins"));
        Self(moved.filter(|folder| folder.is_dir()).unwrap_or_else(|| root.join("plugins")))
    }

    pub fn record_path(&self) -> PathBuf {
        self.0.join("omp-plugins.lock.json")
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.0.join(manifest::FILE)
    }

    pub fn root_of(&self, name: &str) -> PathBuf {
        self.0.join("node_modules").join(name)
    }

    pub fn plugins(&self) -> Result<Vec<Plugin>> {
        let manifest = read_object(&self.manifest_path())?;
        let record = read_object(&self.record_path())?;
        let sources = &manifest["dependencies"];
        let states = &record["plugins"];
        let installed = sources.as_object().into_iter().flat_map(Map::keys);
        let linked = states.as_object().into_iter().flat_map(Map::keys).filter(|name| sources[name].is_null());
        let plugin = |name: &String| Plugin {
            name: name.clone(),
            root: self.root_of(name),
            is_enabled: states[name]["enabled"] != false,
            features: names(&states[name]["enabledFeatures"]),
            source: sources[name].as_str().map(str::to_owned),
        };
        Ok(installed.chain(linked).filter(|name| is_package_name(name)).map(plugin).collect())
    }
}

impl Plugin {
    pub fn at(name: &str, root: PathBuf) -> Self {
        Self { name: name.into(), root, is_enabled: true, features: None, source: None }
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let manifest = Manifest::read(&self.root).context("its package.json cannot be used")?;
        // What Oh My Pi took from a marketplace is a plugin whatever its package.json says, if it has one at all.
        let real = self.root.canonicalize().unwrap_or_default();
        if real.parent().is_some_and(|folder| folder.ends_with("plugins/cache/plugins")) {
            return Ok(manifest.filter(|it| it.section().is_some()).unwrap_or(Manifest(json!({"omp": {}}))));
        }
        manifest.context("its folder or its package.json is gone")
    }

    /// Follows a project's `plugin-overrides.json`.
    pub(super) fn overridden(mut self, overrides: &Value) -> Self {
        self.is_enabled &= !names(&overrides["disabled"]).is_some_and(|off| off.contains(&self.name));
        self.features = names(&overrides["features"][&self.name]).or(self.features);
        self
    }
}

/// `name` or `@scope/name`, which cannot lead out of `node_modules`.
pub fn is_package_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
    };
    match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| is_part(scope) && is_part(name)),
        None => is_part(name),
    }
}

/// An empty object if the file is missing or blank.
pub fn read_object(path: &Path) -> Result<Value> {
    let text = files::read_text(path)?.filter(|text| !text.trim().is_empty());
    let failed = || format!("Correct or delete {}", path.display());
    let value: Value = serde_json::from_str(text.as_deref().unwrap_or("{}")).with_context(failed)?;
    ensure!(value.is_object(), "{}: it must hold an object", failed());
    Ok(value)
}

fn names(list: &Value) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}
