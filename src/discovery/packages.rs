//! What is named rather than found in a usual folder: installed plugins, and the paths in flags and settings.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::Choices;
use super::finder::{Finder, entries};
use super::found::Scope;
use super::manifest::{self, Manifest};
use super::plugins::{Plugin, PluginFolder, read_object};
use super::sources::{Kind, OVERRIDES, Place};
use crate::base::dirs::Dirs;
use crate::config::{ProjectValue, Settings, keys};

/// More places to look in. Each path is a folder of such things, or one of them.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Resources {
    pub skills: Vec<PathBuf>,
    pub prompts: Vec<PathBuf>,
    pub themes: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Packages {
    pub roots: Vec<Root>,
    /// In load order.
    pub modules: Vec<Named>,
    pub resources: Resources,
    pub warnings: Vec<String>,
}

pub struct Root {
    pub path: PathBuf,
    pub scope: Scope,
    /// False for one that lies in an `extensions` folder, whose `tools` and `hooks` are its own source code.
    pub is_named: bool,
}

pub struct Named {
    pub kind: Kind,
    pub path: PathBuf,
    pub scope: Scope,
    pub provider: &'static str,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Ambient,
    ExtensionFlag,
    HookFlag,
}

pub const PROVIDER: &str = "omp-plugins";
/// Any of these makes a folder a package, though it has no module.
const PARTS: &[&str] =
    &[manifest::FILE, "agents", "commands", "hooks", "prompts", "rules", "skills", "themes", "tools"];

impl Packages {
    pub fn find(finder: &Finder, choices: &Choices) -> Self {
        let dirs = finder.dirs;
        let mut packages = Self::default();
        if choices.extensions {
            packages.add_unnamed(finder);
            packages.add_plugins(finder);
        }
        for (paths, origin) in
            [(&choices.extension_paths, Origin::ExtensionFlag), (&choices.hook_paths, Origin::HookFlag)]
        {
            for path in paths {
                packages.add_named(dirs, dirs.resolve(path), Scope::User, origin);
            }
        }
        if choices.extensions {
            let origin = finder.settings.origin(keys::EXTENSIONS.into());
            let owner =
                finder.project.iter().find(|it| origin.as_ref().is_some_and(|file| file.starts_with(it.join(".omp"))));
            for written in configured(dirs, finder.settings) {
                let path = resolve(&written, dirs);
                let is_trusted = finder.trust.covers(owner.unwrap_or(&&*dirs.cwd));
                match owner.is_some() || (!finder.project.is_empty() && is_relative(&written)) {
                    // The user's setting may name a file that only some projects have.
                    true if !is_trusted || !(owner.is_some() || path.exists()) => {}
                    true => packages.add_named(dirs, path, Scope::Project, Origin::Ambient),
                    false => packages.add_named(dirs, path, Scope::User, Origin::Ambient),
                }
            }
        }
        packages.add_resources(&choices.resources.lock());
        packages
    }

    fn add_unnamed(&mut self, finder: &Finder) {
        let project = finder.project.iter().filter(|folder| finder.trust.covers(folder));
        let project = project.map(|folder| (folder.join(".omp"), Scope::Project));
        for (base, scope) in project.chain([(finder.dirs.agent.clone(), Scope::User)]) {
            for (_, path, ..) in entries(&base.join("extensions")) {
                if let Ok(Some(manifest)) = Manifest::read(&path)
                    && manifest.section().is_some()
                    && finder.may_follow(&base, &path)
                {
                    self.add_root(Root { path, scope, is_named: false }, &manifest, None);
                }
            }
        }
    }

    fn add_plugins(&mut self, finder: &Finder) {
        let trusted = finder.project.iter().filter(|folder| finder.trust.covers(folder));
        let overrides = trusted.map(|folder| folder.join(OVERRIDES)).find(|path| path.exists());
        let overrides = overrides.map_or(Ok(Value::Null), |path| read_object(&path)).unwrap_or_else(|error| {
            self.warnings.push(format!("The project's choices about plugins are ignored. {error:#}"));
            Value::Null
        });
        let project = project_plugins(finder).filter(|folder| finder.trust.covers_program(&folder.0));
        let project = project.map(|folder| (folder, Scope::Project));
        let mut seen = Vec::new();
        for (folder, scope) in project.into_iter().chain([(PluginFolder::of_user(finder.dirs), Scope::User)]) {
            let plugins = folder.plugins().unwrap_or_else(|error| {
                self.warnings.push(format!("No plugin of {} is loaded. {error:#}", finder.dirs.shorten(&folder.0)));
                Vec::new()
            });
            for plugin in plugins.into_iter().map(|plugin| plugin.overridden(&overrides)) {
                if plugin.is_enabled && !seen.contains(&plugin.name) {
                    self.add_plugin(&plugin, scope);
                    seen.push(plugin.name);
                }
            }
        }
    }

    fn add_plugin(&mut self, plugin: &Plugin, scope: Scope) {
        let manifest = match plugin.manifest() {
            Ok(manifest) if manifest.section().is_some() => manifest,
            Ok(_) => return,
            Err(error) => {
                let name = &plugin.name;
                return self
                    .warnings
                    .push(format!("The plugin {name} is not loaded: {error}. Run `omp plugin doctor`."));
            }
        };
        let path = fs::canonicalize(&plugin.root).unwrap_or(plugin.root.clone());
        let features = plugin.features.as_deref();
        for (kind, key) in [(Kind::Extension, "extensions"), (Kind::Tool, "tools")] {
            let named = |path| Named { kind, path, scope, provider: PROVIDER, origin: Origin::Ambient };
            self.modules.extend(manifest.modules(&path, key, features).into_iter().map(named));
        }
        self.add_root(Root { path, scope, is_named: true }, &manifest, features);
    }

    fn add_named(&mut self, dirs: &Dirs, path: PathBuf, scope: Scope, origin: Origin) {
        let named = |path| Named { kind: Kind::Extension, path, scope, provider: "native", origin };
        let modules = manifest::named(&path);
        if modules.is_empty() && !PARTS.iter().any(|part| path.join(part).exists()) {
            let folder = dirs.shorten(&path);
            self.warnings.push(format!("{folder} holds no extension. Name a module, or a folder with one in it."));
        }
        self.modules.extend(modules.into_iter().map(named));
        if path.is_dir() {
            let manifest = Manifest::read(&path).ok().flatten().unwrap_or_default();
            self.add_root(Root { path, scope, is_named: true }, &manifest, None);
        }
    }

    fn add_root(&mut self, root: Root, manifest: &Manifest, features: Option<&[String]>) {
        let [skills, prompts, themes] =
            ["skills", "prompts", "themes"].map(|key| manifest.paths(&root.path, key, features));
        match self.roots.iter_mut().find(|known| is_same(&known.path, &root.path)) {
            Some(known) => known.is_named |= root.is_named,
            None => self.roots.push(root),
        }
        self.add_resources(&Resources { skills, prompts, themes });
    }

    /// Those that lie where a package's are looked for anyway are left out.
    fn add_resources(&mut self, more: &Resources) {
        let Resources { skills, prompts, themes } = &mut self.resources;
        for (usual, known, more) in
            [("skills", skills, &more.skills), ("prompts", prompts, &more.prompts), ("themes", themes, &more.themes)]
        {
            for path in more {
                let mut searched = self.roots.iter().map(|root| root.path.join(usual)).chain(known.iter().cloned());
                if !searched.any(|other| is_same(&other, path)) {
                    known.push(path.clone());
                }
            }
        }
    }
}

/// The files and folders that the project would have us load because something names them.
pub fn named_by_project(finder: &Finder, settings: &Settings) -> Vec<PathBuf> {
    let is_own =
        |it: &&ProjectValue| it.needs_trust && it.name == keys::EXTENSIONS.name && it.folder == finder.dirs.cwd;
    let withheld = settings.project_values().iter().filter(is_own);
    let withheld = withheld.flat_map(|paths| Vec::<String>::deserialize(&paths.value).unwrap_or_default());
    let relative = configured(finder.dirs, settings).into_iter().filter(|written| is_relative(written));
    let paths = withheld.chain(relative).map(|written| resolve(&written, finder.dirs));
    let plugins = project_plugins(finder).map(|folder| folder.0);
    paths.chain(plugins).filter(|path| !finder.project.is_empty() && path.exists()).collect()
}

fn project_plugins(finder: &Finder) -> Option<PluginFolder> {
    finder.bases(Place::NearestOmp).pop().map(|base| PluginFolder(base.join(".omp/plugins")))
}

/// The `extensions` setting, after that of the user's older `settings.json`.
fn configured(dirs: &Dirs, settings: &Settings) -> Vec<String> {
    let older = read_object(&dirs.agent.join("settings.json")).unwrap_or_default();
    let mut paths = Vec::<String>::deserialize(&older["extensions"]).unwrap_or_default();
    paths.extend(settings.get(keys::EXTENSIONS));
    paths.retain(|path| !path.trim().is_empty());
    paths
}

fn bare(written: &str) -> &Path {
    Path::new(written.trim().trim_start_matches("file://"))
}

fn resolve(written: &str, dirs: &Dirs) -> PathBuf {
    dirs.resolve(bare(written))
}

/// Such a path leads into whichever project omp is started in, whoever wrote it.
fn is_relative(written: &str) -> bool {
    bare(written).is_relative() && !bare(written).starts_with("~")
}

fn is_same(a: &Path, b: &Path) -> bool {
    a == b || fs::canonicalize(a).is_ok_and(|real| fs::canonicalize(b).is_ok_and(|other| real == other))
}
