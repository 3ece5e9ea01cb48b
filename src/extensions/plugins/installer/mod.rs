//! Changing a folder of plugins.

mod copies;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::built_in::BuiltIn;
use super::doctor;
use super::manager::Manager;
use super::records::{clear, edit, link, object, swap_in};
use super::release;
use super::source::{Request, Source};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::base::lock::Lock;
use crate::base::paths::real_path;
use crate::discovery::manifest::{self, Manifest};
use crate::discovery::plugins::{CATALOGUES, Origin, Plugin, PluginFolder, Survey, is_package_name, manifest_of};
use crate::discovery::{Scope, Trust};
use crate::interfaces::health::Health;

/// Copies of tarballs. The package manager reads them again at every change.
const ARCHIVES: &str = "archives";
/// Copies of what came from marketplaces. A project's are in the user's folder too.
const COPIES: &str = "cache/plugins";

/// Sole use of the user's plugins and marketplaces, for as long as it lives.
///
/// It changes one folder: the user's or the project's. Whatever it installs is first fetched and judged elsewhere, so
/// one that is unfit leaves the plugins as they were.
pub struct Installer {
    folder: PluginFolder,
    copies: PathBuf,
    dirs: Dirs,
    _lock: File,
}

impl Installer {
    pub fn open(dirs: &Dirs, scope: Scope) -> Result<Self> {
        let users = PluginFolder::of_user(dirs);
        let lock = fs::create_dir_all(&users.path).and_then(|()| File::create(users.path.join(".lock")));
        let lock = lock.with_context(|| format!("Cannot write in {}", users.path.display()))?;
        ensure!(Lock::Exclusive.take(&lock), "Another omp is changing the plugins. Try again when it has finished");
        let copies = users.path.join(COPIES);
        let folder = match scope {
            Scope::User => users,
            Scope::Project => PluginFolder::of_project(dirs).context("Your home is no project. Leave out --scope")?,
        };
        // A damaged record must stop us before anything has changed.
        let plugins = folder.plugins()?;
        if scope == Scope::Project {
            check_contained(&folder, &plugins, dirs)?;
        }
        Ok(Self { folder, copies, dirs: dirs.clone(), _lock: lock })
    }

    pub async fn install(&self, request: Request, warnings: &mut Vec<String>) -> Result<Plugin> {
        let wanted = match &request.source {
            Source::Marketplace { name, marketplace } => {
                let mut staged = release::stage(name, marketplace, &self.dirs).await?;
                warnings.append(&mut staged.warnings);
                if self.earlier(&staged.plugin).is_err() {
                    // Many a plugin's package.json is only for its scripts, and has a name such as `scripts`.
                    staged.plugin.package = staged.plugin.name.clone();
                }
                return self.keeping_trust(|| self.adopt(&staged, request.features.clone()));
            }
            _ if self.folder.scope == Scope::Project => bail!("--scope project is only for NAME@MARKETPLACE"),
            Source::BuiltIn(built_in) => return self.unpack(built_in, request.features),
            Source::Folder(folder) => return self.link_with(folder, request.features),
            Source::Archive(file) => file.to_str().context("The path is not Unicode")?,
            Source::Registry(wanted) | Source::Address(wanted) => wanted,
        };
        let scratch = tempfile::Builder::new().prefix(".trial-").tempdir_in(&self.folder.path)?;
        let explained = |error| with_advice_on_marketplaces(error, &request.source);
        let manager = Manager::find(&self.folder.path).map_err(explained)?;
        let trial = manager.try_in(scratch.path(), &self.folder, &["add", wanted]).await.map_err(explained)?;
        let tried = trial.plugins()?.pop().context("The package manager installed nothing")?;
        let features = self.fit(&tried, request.features.clone())?;

        let name = &tried.name;
        let wanted = match &request.source {
            Source::Archive(file) => format!("{name}@file:{}", self.keep(file)?),
            Source::Address(address) => format!("{name}@{address}"),
            _ => wanted.into(),
        };
        let earlier = self.earlier(&tried)?;
        self.with_links_kept(Some(name), async {
            manager.run(&self.folder, &["add", &wanted]).await?;
            // The lockfile holds a repository at the commit that it had when it was first added.
            if matches!(request.source, Source::Address(_)) && earlier.is_some_and(|it| it.is_from_package_manager()) {
                manager.run(&self.folder, &["update", name]).await?;
            }
            Ok(())
        })
        .await?;
        self.record(name, &tried.version(), features, true)
    }

    /// What the user asks of us here must not cost them their trust in the project's programs.
    fn keeping_trust<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.folder.scope == Scope::User {
            return change();
        }
        let trust = || Trust::load(&self.dirs, &[], false).map(|(.., trust)| trust).unwrap_or_default();
        let before = trust();
        let outcome = change()?;
        trust().carry_over(&before, &self.dirs)?;
        Ok(outcome)
    }

    /// What `new` would replace. It fails if that is another plugin of the same name.
    fn earlier(&self, new: &Plugin) -> Result<Option<Plugin>> {
        let mut plugins = self.folder.plugins()?;
        let is_rival = |other: &&Plugin| other.package.eq_ignore_ascii_case(&new.package) && other.id() != new.id();
        if let Some(rival) = plugins.iter().find(is_rival).map(Plugin::id) {
            bail!("{} is not installed: {rival} has its name. Run `omp plugin remove {rival}` first", new.id());
        }
        plugins.retain(|other| other.id() == new.id());
        Ok(plugins.pop())
    }

    /// Replaces the copy of a built-in plugin with what this binary has. One that was switched off stays so.
    fn unpack(&self, built_in: &BuiltIn, features: Option<Vec<String>>) -> Result<Plugin> {
        let copy = built_in.copy_in(&self.folder.path);
        let earlier = self.earlier(&Plugin::new(built_in.name, copy.clone(), Origin::Link))?;
        if let Some(other) = earlier.as_ref().filter(|it| BuiltIn::behind(it).is_none()).map(Plugin::id) {
            bail!("{} is not installed: another {other} is. Run `omp plugin remove {other}` first", built_in.id());
        }
        let scratch = tempfile::Builder::new().prefix(".trial-").tempdir_in(&self.folder.path)?;
        let unpacked = scratch.path().join(built_in.name);
        fs::create_dir(&unpacked)
            .and_then(|()| built_in.files.extract(&unpacked))
            .and_then(|()| swap_in(&unpacked, &copy))
            .with_context(|| format!("Cannot write {}", copy.display()))?;
        let plugin = self.link_with(&copy, features)?;
        self.record_switch(&plugin, earlier.is_none_or(|it| it.is_enabled))?;
        Ok(plugin)
    }

    pub fn link(&self, written: &str) -> Result<Plugin> {
        let folder = self.dirs.resolve(written);
        ensure!(folder.is_dir(), "There is no folder {written}");
        self.link_with(&folder, None)
    }

    fn link_with(&self, folder: &Path, features: Option<Vec<String>>) -> Result<Plugin> {
        let root = fs::canonicalize(folder)?;
        let mut plugin = Plugin::in_folder(root.clone(), Origin::Link);
        let mut file = manifest_of(folder).map(|file| self.dirs.shorten(&file)).unwrap_or_default();
        if !plugin.has_claude_format() {
            let is_marketplace = CATALOGUES.iter().any(|file| root.join(file).exists());
            ensure!(
                !is_marketplace || root.join(manifest::FILE).exists(),
                "That is a marketplace. Run `omp plugin marketplace add {}`",
                self.dirs.shorten(folder)
            );
            file = self.dirs.shorten(&folder.join(manifest::FILE));
            let manifest = Manifest::read(&root).with_context(|| format!("Cannot use {file}"))?;
            let needed = || format!("There is no {file}. A plugin needs that, or .claude-plugin/plugin.json");
            plugin = Plugin::new(manifest.with_context(needed)?.text("name"), root.clone(), Origin::Link);
        }
        let name = &plugin.name;
        ensure!(is_package_name(name), "{file} needs a `name` such as my-plugin or @me/my-plugin");
        ensure!(
            !root.starts_with(fs::canonicalize(&self.folder.path)?.join("node_modules")),
            "That folder is among the installed plugins. Move it elsewhere to link it"
        );
        let features = self.fit(&plugin, features)?;
        self.earlier(&plugin)?;
        let staged = self.staged_link(&root)?;
        self.forget_source(name)?;
        self.put_link(staged.path(), name)?;
        self.record(name, &plugin.version(), features, true)
    }

    /// Made aside, so that a system that refuses links costs no installed plugin.
    fn staged_link(&self, target: &Path) -> Result<tempfile::NamedTempFile<()>> {
        fs::create_dir_all(&self.folder.path)?;
        let staged = tempfile::Builder::new().prefix(".link-").make_in(&self.folder.path, |path| link(target, path));
        staged.context("Cannot make a symbolic link. On Windows, that needs Developer Mode")
    }

    fn put_link(&self, staged: &Path, package: &str) -> Result<()> {
        let place = self.folder.root_of(package);
        clear(&place).and_then(|()| fs::create_dir_all(place.parent().unwrap_or(&place)))?;
        Ok(fs::rename(staged, &place)?)
    }

    /// A linked plugin's own folder stays, and so does any plugin's data.
    pub async fn remove(&self, plugin: &Plugin) -> Result<()> {
        let package = &plugin.package;
        // A project's own settings for a package manager must not be obeyed.
        if plugin.is_from_package_manager()
            && self.folder.scope == Scope::User
            && let Ok(manager) = Manager::find(&self.folder.path)
        {
            self.with_links_kept(Some(package), manager.run(&self.folder, &["remove", package])).await?;
        }
        self.keeping_trust(|| self.forget(plugin))
    }

    fn forget(&self, plugin: &Plugin) -> Result<()> {
        let package = &plugin.package;
        if plugin.release().is_some() {
            edit(&self.folder.registry_path(), |registry| {
                object(&mut registry["plugins"]).shift_remove(&plugin.id());
            })?;
        }
        let built_in = BuiltIn::behind(plugin);
        self.forget_source(package)?;
        self.forget_package(package)?;
        if let Some(built_in) = built_in {
            clear(&built_in.copy_in(&self.folder.path))?;
        }
        self.drop_copy(plugin)?;
        self.drop_unused_archives()
    }

    fn forget_package(&self, package: &str) -> Result<()> {
        let place = self.folder.root_of(package);
        clear(&place).with_context(|| format!("Cannot remove {}", place.display()))?;
        edit(&self.folder.record_path(), |record| {
            for part in ["plugins", "settings"] {
                object(&mut record[part]).shift_remove(package);
            }
        })
    }

    pub fn switch(&self, plugin: &Plugin, is_enabled: bool) -> Result<()> {
        self.keeping_trust(|| self.record_switch(plugin, is_enabled))
    }

    fn record_switch(&self, plugin: &Plugin, is_enabled: bool) -> Result<()> {
        if plugin.release().is_some() {
            edit(&self.folder.registry_path(), |registry| {
                for entry in registry["plugins"][plugin.id()].as_array_mut().into_iter().flatten() {
                    object(entry).insert("enabled".into(), is_enabled.into());
                }
            })?;
        }
        self.edit_state(&plugin.package, |state| state["enabled"] = is_enabled.into())
    }

    /// Installs again what has gone missing, and forgets the links that lead nowhere.
    pub async fn repair(&self, warnings: &mut Vec<String>) -> Result<()> {
        let mut lacks_packages = false;
        for plugin in self.folder.plugins()?.iter().filter(|plugin| !plugin.root.exists()) {
            match &plugin.origin {
                Origin::Package(_) => lacks_packages = true,
                Origin::Marketplace(release) => {
                    if let Err(error) = self.install(Request::again(plugin, release), warnings).await {
                        warnings.push(format!("{error:#}"));
                    }
                }
                _ if let Some(built_in) = BuiltIn::behind(plugin) => _ = self.unpack(built_in, None)?,
                _ => self.remove(plugin).await?,
            }
        }
        if lacks_packages && self.folder.scope == Scope::User {
            self.with_links_kept(None, Manager::find(&self.folder.path)?.run(&self.folder, &["install"])).await?;
        }
        Ok(())
    }

    /// The features to switch on, if the plugin would load with them.
    fn fit(&self, plugin: &Plugin, mut features: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
        let refusal = || format!("{} is not installed", plugin.id());
        if features.as_ref().is_some_and(|names| names == &["*"]) {
            features =
                Some(plugin.manifest().with_context(refusal)?.features().map(|(name, _)| name.clone()).collect());
        }
        let chosen = Plugin { features: features.clone(), ..plugin.clone() };
        let findings = doctor::findings(&chosen, &Survey::of(&chosen, &self.dirs), &self.dirs);
        if let Some((_, message)) = findings.iter().find(|(health, _)| *health == Health::Error) {
            bail!("{}: {message}", refusal());
        }
        Ok(features)
    }

    /// npm deletes links that it did not make, and either manager might write through the one that it is to replace.
    async fn with_links_kept(&self, replaced: Option<&str>, change: impl Future<Output = Result<()>>) -> Result<()> {
        let plugins = self.folder.plugins()?;
        let links: Vec<_> = plugins.iter().filter_map(|it| Some((it, fs::read_link(&it.root).ok()?))).collect();
        let is_replaced = |plugin: &Plugin| replaced == Some(&*plugin.package);
        for (plugin, _) in links.iter().filter(|(plugin, _)| is_replaced(plugin)) {
            clear(&plugin.root)?;
        }
        let outcome = change.await;
        for (plugin, target) in links.iter().filter(|(plugin, _)| !is_replaced(plugin) || outcome.is_err()) {
            if fs::symlink_metadata(&plugin.root).is_err() {
                fs::create_dir_all(plugin.root.parent().unwrap_or(&plugin.root))?;
                link(target, &plugin.root)?;
            }
        }
        outcome
    }

    fn record(&self, package: &str, version: &str, features: Option<Vec<String>>, is_enabled: bool) -> Result<Plugin> {
        let state = json!({"version": version, "enabledFeatures": features, "enabled": is_enabled});
        self.edit_state(package, |old| *old = state)?;
        self.drop_unused_archives()?;
        let plugin = self.folder.plugins()?.into_iter().find(|plugin| plugin.package == package);
        plugin.with_context(|| format!("{package} was installed, and is gone again"))
    }

    fn edit_state(&self, name: &str, change: impl FnOnce(&mut Value)) -> Result<()> {
        edit(&self.folder.record_path(), |record| {
            let state = object(&mut record["plugins"]).entry(name).or_insert(json!({"enabledFeatures": null}));
            object(state);
            change(state);
            object(&mut record["settings"]);
        })
    }

    fn forget_source(&self, name: &str) -> Result<()> {
        if self.folder.plugins()?.iter().all(|plugin| plugin.package != name || !plugin.is_from_package_manager()) {
            return Ok(());
        }
        edit(&self.folder.manifest_path(), |manifest| _ = object(&mut manifest["dependencies"]).shift_remove(name))
    }

    /// The copy's path within the folder. It is named by its content, since the managers' caches go by the name.
    fn keep(&self, archive: &Path) -> Result<String> {
        let bytes = fs::read(archive).with_context(|| format!("Cannot read {}", archive.display()))?;
        let path = format!("{ARCHIVES}/{:.16x}.tgz", Sha256::digest(&bytes));
        files::replace(&self.folder.path.join(&path), &bytes)?;
        Ok(path)
    }

    fn drop_unused_archives(&self) -> Result<()> {
        let plugins = self.folder.plugins()?;
        for archive in self.folder.path.join(ARCHIVES).read_dir().into_iter().flatten().flatten() {
            let name = archive.file_name();
            let uses_it = |it: &Plugin| matches!(&it.origin, Origin::Package(source) if source.ends_with(&*name.to_string_lossy()));
            if self.folder.scope == Scope::User && !plugins.iter().any(uses_it) {
                fs::remove_file(archive.path())?;
            }
        }
        Ok(())
    }
}

/// A project's folder came with the project, and its links must not get us to write or delete elsewhere.
fn check_contained(folder: &PluginFolder, plugins: &[Plugin], dirs: &Dirs) -> Result<()> {
    let project = real_path(dirs.project_root());
    let own = [folder.registry_path(), folder.record_path(), folder.manifest_path(), folder.root_of("")];
    let scopes = plugins.iter().filter_map(|plugin| folder.root_of(&plugin.package).parent().map(PathBuf::from));
    for path in own.into_iter().chain(scopes) {
        let shown = dirs.shorten(&path);
        ensure!(real_path(&path).starts_with(&project), "{shown} leads out of the project. Remove that link first");
    }
    Ok(())
}

/// What was taken for a package, or for a tag on npm, may have been meant as a marketplace.
fn with_advice_on_marketplaces(error: anyhow::Error, source: &Source) -> anyhow::Error {
    if matches!(source, Source::Address(_)) && error.to_string().contains("package.json") {
        return error
            .context("That is no npm package. For a plugin of Claude Code's, use `omp plugin marketplace add`");
    }
    let Source::Registry(wanted) = source else { return error };
    match wanted.split_once('@') {
        Some((name, tag)) if !name.is_empty() && tag != "latest" && tag.starts_with(char::is_alphabetic) => error
            .context(format!(
                "There is no marketplace {tag}; `omp plugin marketplace add SOURCE` adds one. As a tag on npm"
            )),
        _ => error,
    }
}
