//! Layering the settings files over the defaults.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::document::{self, Leaf, below};
use super::keys::{
    APPROVAL_MODE, BASH_PATTERNS, DISABLED_PROVIDERS, EDIT_MODE, EDIT_MODEL_VARIANTS, ENABLED_PROVIDERS,
    SANDBOX_DENY_READ, SANDBOX_MODE, SANDBOX_NETWORK, TABLE, TOOL_APPROVAL,
};
use super::names::{Target, is_omps, suggestion};
use super::schema::{Declaration, Kind, ProjectRule};
use super::{Settings, project};
use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::text::inert;

/// Ignoring a bad value in these would leave the agent freer than the user meant.
const GUARDS: [&str; 6] = [
    APPROVAL_MODE.name,
    TOOL_APPROVAL.name,
    BASH_PATTERNS.name,
    SANDBOX_MODE.name,
    SANDBOX_NETWORK.name,
    SANDBOX_DENY_READ.name,
];
/// Edit modes of omp that we lack. They are no mistake, and the file may still serve omp.
const OMPS_EDIT_MODES: [&str; 3] = ["apply_patch", "patch", "sloppy"];
/// A file with more unknown keys than this is not full of slips.
const SUGGESTIONS_TRIED: usize = 100;

pub fn global_file(dirs: &Dirs) -> PathBuf {
    let [usual, other] = ["config.yml", "config.yaml"].map(|name| dirs.agent.join(name));
    if !usual.exists() && other.exists() { other } else { usual }
}

/// Those of `PI_CONFIG_FILES`, and then those of `--config`.
pub fn overlay_files(dirs: &Dirs, overlays: &[PathBuf]) -> Vec<PathBuf> {
    let listed = env::var_os("PI_CONFIG_FILES").unwrap_or_default();
    let listed = env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
    listed.chain(overlays.iter().cloned()).map(|path| dirs.resolve(path)).collect()
}

impl Settings {
    /// The settings for a project that is not trusted, and warnings about what was ignored.
    pub fn load(dirs: &Dirs, overlays: &[PathBuf]) -> Result<(Self, Vec<String>)> {
        Self::layer(dirs, overlays, false)
    }

    pub fn load_trusting(dirs: &Dirs, overlays: &[PathBuf]) -> Result<(Self, Vec<String>)> {
        Self::layer(dirs, overlays, true)
    }

    /// What the global file alone makes of a setting. A list is given as written, with entries for other folders.
    pub fn saved(dirs: &Dirs, target: Target) -> Result<Value> {
        let path = global_file(dirs);
        let leaves = document::parse(&path, &read_text(&path)?.unwrap_or_default())?;
        if let Some(list) = leaves.into_iter().rfind(|leaf| leaf.name() == target.name() && leaf.value.is_array()) {
            return Ok(list.value);
        }
        let mut loader = Loader { dirs, settings: Self::default(), warnings: Vec::new() };
        loader.read(&path, true)?;
        Ok(loader.settings.value(target))
    }

    fn layer(dirs: &Dirs, overlays: &[PathBuf], trusts_project: bool) -> Result<(Self, Vec<String>)> {
        let mut loader = Loader { dirs, settings: Self::default(), warnings: Vec::new() };
        let global = global_file(dirs);
        loader.read(&global, true)?;
        for path in ["settings.json", "config.yml"].map(|name| dirs.cwd.join(".omp").join(name)) {
            if path != global {
                loader.read(&path, trusts_project)?;
            }
        }
        for path in overlay_files(dirs, overlays) {
            if !loader.read(&path, true)? {
                bail!("There is no settings file {}. Check --config and PI_CONFIG_FILES", path.display());
            }
        }
        Ok((loader.settings, loader.warnings.iter().map(|warning| inert(warning).into()).collect()))
    }
}

struct Loader<'a> {
    dirs: &'a Dirs,
    settings: Settings,
    warnings: Vec<String>,
}

impl Loader<'_> {
    /// Whether the file exists.
    fn read(&mut self, path: &Path, is_trusted: bool) -> Result<bool> {
        let Some(text) = read_text(path)? else { return Ok(false) };
        let leaves = document::parse(path, &text).map_err(|error| anyhow!("{}", inert(&format!("{error:#}"))))?;
        let file = self.dirs.shorten(path);
        let (mut untrusted, mut unknown) = (Vec::new(), Vec::new());
        for leaf in &leaves {
            let name = leaf.name();
            let Some(declaration) = TABLE.iter().find(|row| below(&name, row.key).or(below(row.key, &name)).is_some())
            else {
                unknown.push(name);
                continue;
            };
            let (target, value) = match self.interpret(declaration, leaf, &name) {
                Ok(Some(setting)) => setting,
                Ok(None) => continue,
                Err(error) if GUARDS.iter().any(|key| below(&name, key).or(below(key, &name)).is_some()) => {
                    let problem = inert(&format!("{file}: {name}: {error}")).into_owned();
                    bail!("{problem}. Correct it first: without it, the agent might be freer than you meant");
                }
                Err(error) => {
                    self.warnings.push(format!("{file}: {name} is ignored. {error}"));
                    continue;
                }
            };
            let value = match (self.settings.value(target), value) {
                (Value::Array(earlier), Value::Array(mut added)) if declaration.key == SANDBOX_DENY_READ.name => {
                    added.retain(|path| !earlier.contains(path));
                    [earlier, added].concat().into()
                }
                (_, value) => value,
            };
            let wanted = value.clone();
            let (value, is_whole) = match declaration.project {
                ProjectRule::NeedsTrust if !is_trusted => project::restrict(&self.settings, target, value),
                _ => (Some(value), true),
            };
            if !is_whole {
                untrusted.push(target.name());
                self.settings.withheld.push((target.name(), wanted));
            }
            if let Some(value) = value {
                self.settings.put(target, value, path);
            }
        }
        for name in unknown.iter().filter(|name| !is_omps(name)).take(SUGGESTIONS_TRIED) {
            let warning =
                suggestion(name).map(|meant| format!("{file}: {name} is not a setting. Did you mean {meant}?"));
            self.warnings.extend(warning);
        }
        if !untrusted.is_empty() {
            self.warnings.push(format!(
                "{file}: ignored {}. A project may not run commands, redirect requests or loosen approvals; \
                 to allow it, run `omp trust`",
                untrusted.join(", ")
            ));
        }
        Ok(true)
    }

    /// `leaf` is at, above or below `declaration`. `None` if it says nothing that we can use.
    fn interpret<'a>(
        &self,
        declaration: &Declaration,
        leaf: &Leaf,
        name: &'a str,
    ) -> Result<Option<(Target<'a>, Value)>> {
        // A blank is unset, except where it stands for a choice about a guard that was never made.
        let is_choice = Target::find(name).is_some_and(|target| matches!(target.kind(), Kind::Choice(_)));
        if leaf.value.is_null() && !(is_choice && GUARDS.contains(&declaration.key)) {
            return Ok(None);
        }
        // Only a record's member may lie below a setting, and its name is one key.
        let last_key = leaf.path.last().map_or(0, String::len);
        let Some(target) =
            Target::find(name).filter(|target| target.member.is_none_or(|member| member.len() <= last_key))
        else {
            return match below(name, declaration.key) {
                Some(_) => bail!("It is nested too deeply for {}", declaration.key),
                None if leaf.is_blank() => Ok(None),
                None => bail!("It is a group of settings such as {}, but holds {}", declaration.key, leaf.value),
            };
        };
        let is_edit_mode = [EDIT_MODE.name, EDIT_MODEL_VARIANTS.name].contains(&declaration.key);
        if is_edit_mode && OMPS_EDIT_MODES.iter().any(|mode| leaf.value == *mode) {
            return Ok(None);
        }
        let value = match &leaf.value {
            Value::Array(entries) if [DISABLED_PROVIDERS.name, ENABLED_PROVIDERS.name].contains(&declaration.key) => {
                &self.in_scope(entries)?
            }
            value => value,
        };
        let value = target.kind().check(value)?;
        // An empty record adds no members to those of the layers below.
        Ok((!value.is_object()).then_some((target, value)))
    }

    /// Resolves omp's `{paths, providers}` entries, which apply only within those folders.
    fn in_scope(&self, entries: &[Value]) -> Result<Value> {
        let mut providers = Vec::new();
        for entry in entries {
            let under = |keys: &'static [&str]| {
                let values = keys.iter().filter_map(move |key| entry.get(key));
                values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            };
            if !entry.is_object() {
                providers.push(entry.clone());
                continue;
            }
            let mut folders =
                under(&["path", "paths", "pathPrefix", "pathPrefixes"]).filter_map(Value::as_str).peekable();
            folders.peek().with_context(|| format!("Invalid value: {entry}. It needs a `path`"))?;
            if folders.any(|folder| self.dirs.cwd.starts_with(self.dirs.resolve(folder))) {
                providers.extend(under(&["providers", "values", "items"]).cloned());
            }
        }
        Ok(providers.into())
    }
}
