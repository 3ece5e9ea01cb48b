//! Layering the settings files over the defaults.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::document::{self, Leaf, below};
use super::keys::{
    BASH_PATTERNS, CONTRACTS_TODOS, DISABLED_PROVIDERS, EDIT_MODE, EDIT_MODEL_VARIANTS, ENABLED_MODELS,
    ENABLED_PROVIDERS, EXA_ENABLED, GLOB_ENABLED, GREP_ENABLED, SANDBOX_DENY_READ, TABLE,
};
use super::names::{Target, is_omps, misplaced_rule, suggestion};
use super::project::ProjectValue;
use super::schema::{Declaration, Kind, ProjectRule};
use super::{Settings, Unused, project};
use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::text::inert;

const OMPS_EDIT_MODES: &[&str] = &["patch", "sloppy"];
/// Values of omp's that we lack. They are no mistake, and the file may still serve omp.
const LACKING: [(&str, &[&str]); 2] = [(EDIT_MODE.name, OMPS_EDIT_MODES), (EDIT_MODEL_VARIANTS.name, OMPS_EDIT_MODES)];
/// Other names that omp reads for a setting.
const ALIASES: [(&str, &str); 4] = [
    ("exa.enableSearch", EXA_ENABLED.name),
    ("find.enabled", GLOB_ENABLED.name),
    ("search.enabled", GREP_ENABLED.name),
    ("todo.reminders", CONTRACTS_TODOS.name),
];
/// Their entries may be limited to some folders.
const SCOPED: [&str; 3] = [DISABLED_PROVIDERS.name, ENABLED_MODELS.name, ENABLED_PROVIDERS.name];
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

/// Whether the user has agreed to what a project's file asks for.
pub type Consent<'a> = &'a dyn Fn(&ProjectValue) -> bool;

impl Settings {
    /// The settings for a project that is not trusted, and warnings about what was ignored.
    pub fn load(dirs: &Dirs, overlays: &[PathBuf]) -> Result<(Self, Vec<String>)> {
        Self::load_trusting(dirs, overlays, &|_| false)
    }

    /// The project's folders lie over the user's file, each over the one above it.
    pub fn load_trusting(dirs: &Dirs, overlays: &[PathBuf], consent: Consent) -> Result<(Self, Vec<String>)> {
        let mut loader = Loader::new(dirs, consent);
        loader.read(&global_file(dirs), None)?;
        let folders = dirs.project_folders();
        for folder in folders.iter().copied().rev().chain(folders.is_empty().then_some(&*dirs.cwd)) {
            loader.read_project(folder)?;
        }
        for path in overlay_files(dirs, overlays) {
            if !loader.read(&path, None)? {
                bail!("There is no settings file {}. Check --config and PI_CONFIG_FILES", path.display());
            }
        }
        Ok((loader.settings, loader.warnings.iter().map(|warning| inert(warning).into()).collect()))
    }

    /// What the working directory's own files ask for, with nothing but the user's file below them.
    pub fn project_values_alone(dirs: &Dirs) -> Result<Vec<ProjectValue>> {
        let mut loader = Loader::new(dirs, &|_| false);
        loader.read(&global_file(dirs), None)?;
        loader.read_project(&dirs.cwd)?;
        Ok(loader.settings.project_values)
    }

    /// What the global file alone makes of a setting. A list is given as written, with entries for other folders.
    pub fn saved(dirs: &Dirs, target: Target) -> Result<Value> {
        let path = global_file(dirs);
        let leaves = document::parse(&path, &read_text(&path)?.unwrap_or_default())?;
        if let Some(list) = leaves.into_iter().rfind(|leaf| leaf.name() == target.name() && leaf.value.is_array()) {
            return Ok(list.value);
        }
        let mut loader = Loader::new(dirs, &|_| false);
        loader.read(&path, None)?;
        Ok(loader.settings.value(target))
    }
}

struct Loader<'a> {
    dirs: &'a Dirs,
    consent: Consent<'a>,
    settings: Settings,
    warnings: Vec<String>,
}

impl<'l> Loader<'l> {
    fn new(dirs: &'l Dirs, consent: Consent<'l>) -> Self {
        Self { dirs, consent, settings: Settings::default(), warnings: Vec::new() }
    }

    fn read_project(&mut self, folder: &Path) -> Result<()> {
        for path in ["settings.json", "config.yml"].map(|name| folder.join(".omp").join(name)) {
            if path != self.dirs.agent.join("config.yml") {
                self.read(&path, Some(folder))?;
            }
        }
        Ok(())
    }

    /// Whether the file exists. `project` is the folder that it belongs to, unless it is the user's own.
    fn read(&mut self, path: &Path, project: Option<&Path>) -> Result<bool> {
        let Some(text) = read_text(path)? else { return Ok(false) };
        let leaves = document::parse(path, &text).map_err(|error| anyhow!("{}", inert(&format!("{error:#}"))))?;
        let file = self.dirs.shorten(path);
        let mut withheld = Vec::new();
        let mut unknown = Vec::new();
        for leaf in &leaves {
            let written = leaf.name();
            let name =
                ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(&written)).map_or(&*written, |it| it.1);
            let is_near = |row: &&Declaration| below(name, row.key).or(below(row.key, name)).is_some();
            let Some(declaration) = TABLE.iter().find(is_near) else {
                unknown.push(leaf);
                continue;
            };
            if LACKING.iter().any(|(key, values)| *key == declaration.key && values.iter().any(|it| leaf.value == *it))
            {
                self.settings
                    .unused
                    .push(Unused { file: file.clone(), key: format!("{name}: {}", super::plain(&leaf.value)) });
                continue;
            }
            let (target, value) = match self.interpret(declaration, leaf, name) {
                Ok(Some(setting)) => setting,
                Ok(None) => continue,
                Err(error) if TABLE.iter().filter(is_near).any(Declaration::is_guard) => {
                    let problem = inert(&format!("{file}: {written}: {error}")).into_owned();
                    bail!("{problem}. Correct it first: without it, the agent might be freer than you meant");
                }
                Err(error) => {
                    self.warnings.push(format!("{file}: {written} is ignored. {error}"));
                    continue;
                }
            };
            let value = match project {
                Some(folder) => self.admit(target, value, folder, &mut withheld),
                None => Some(self.with_earlier(target, value)),
            };
            if let Some(value) = value {
                self.settings.put(target, value, path);
            }
        }
        self.note_unknown(&unknown, &file);
        if !withheld.is_empty() {
            let warning = format!(
                "{file}: ignored {}. A project may not run commands, redirect requests or loosen approvals; \
                 to allow it, run `omp trust`",
                withheld.join(", ")
            );
            self.settings.trust_warnings.push(inert(&warning).into());
            self.warnings.push(warning);
        }
        Ok(true)
    }

    /// No file takes away what another has hidden.
    fn with_earlier(&self, target: Target, value: Value) -> Value {
        let adds = target.declaration.key == SANDBOX_DENY_READ.name;
        if adds { project::union(&self.settings.value(target), &value) } else { value }
    }

    /// As much of a project's value as it may have. The name of one that it may not have whole joins `withheld`.
    fn admit(&mut self, target: Target, written: Value, folder: &Path, withheld: &mut Vec<String>) -> Option<Value> {
        let value = if folder == self.dirs.cwd {
            written.clone()
        } else {
            project::from_folder(target, written.clone(), folder)
        };
        let wanted = self.with_earlier(target, value);
        if target.declaration.project == ProjectRule::Free {
            return Some(wanted);
        }
        let current = self.settings.value(target);
        let (restricted, is_whole) = project::restrict(&self.settings, target, wanted.clone());
        let is_change = current != wanted;
        let asked = ProjectValue {
            folder: folder.into(),
            name: target.name(),
            value: written,
            is_change,
            needs_trust: !is_whole,
        };
        let is_granted = !is_whole && (self.consent)(&asked);
        withheld.extend((!is_whole && !is_granted).then(|| target.name()));
        self.settings.project_values.push(asked);
        match is_granted {
            // Its rules come first, and those of the user and of the folders above still hold behind them.
            true if target.declaration.key == BASH_PATTERNS.name => Some(project::union(&wanted, &current)),
            true => Some(wanted),
            false => restricted,
        }
    }

    fn note_unknown(&mut self, leaves: &[&Leaf], file: &str) {
        for (index, leaf) in leaves.iter().enumerate() {
            let name = leaf.name();
            let is_slip = index < SUGGESTIONS_TRIED && !is_omps(&name);
            let meant = || suggestion(&name).map(|meant| format!("Did you mean {meant}?"));
            match is_slip.then(|| misplaced_rule(leaf).or_else(meant)).flatten() {
                Some(advice) => self.warnings.push(format!("{file}: {name} is not a setting. {advice}")),
                None if leaf.is_blank() => {}
                None => self.settings.unused.push(Unused { file: file.into(), key: name }),
            }
        }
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
        if leaf.value.is_null() && !(is_choice && declaration.is_guard()) {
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
        let value = match &leaf.value {
            Value::Array(entries) if SCOPED.contains(&declaration.key) => &self.in_scope(entries)?,
            value => value,
        };
        let value = target.kind().check(value)?;
        // An empty record adds no members to those of the layers below.
        Ok((!value.is_object()).then_some((target, value)))
    }

    /// Resolves omp's `{paths, providers}` and `{paths, models}` entries, which apply only within those folders.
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
                providers.extend(under(&["providers", "models", "values", "items"]).cloned());
            }
        }
        Ok(providers.into())
    }
}
