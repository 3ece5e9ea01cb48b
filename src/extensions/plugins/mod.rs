//! Changing the user's folder of plugins.

mod doctor;
mod manager;
mod source;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::doctor::{examine, examine_plugin};
use self::manager::Manager;
use self::source::{Request, Source};
use crate::base::dirs::Dirs;
use crate::base::lock::Lock;
use crate::base::{files, text};
use crate::discovery::manifest::{self, Manifest};
use crate::discovery::plugins::{Plugin, PluginFolder, is_package_name, read_object};
use crate::interfaces::health::Health;

/// Copies of tarballs. The package manager reads them again at every change.
const ARCHIVES: &str = "archives";
/// Where the user may have told a package manager which registry to use.
const MANAGER_SETTINGS: [&str; 2] = [".npmrc", "bunfig.toml"];

/// Sole use of the folder, for as long as it lives.
pub struct Installer {
    folder: PluginFolder,
    dirs: Dirs,
    _lock: File,
}

impl Installer {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        let folder = PluginFolder::of_user(dirs);
        let lock = fs::create_dir_all(&folder.0).and_then(|()| File::create(folder.0.join(".lock")));
        let lock = lock.with_context(|| format!("Cannot write in {}", folder.0.display()))?;
        ensure!(Lock::Exclusive.take(&lock), "Another omp is changing the plugins. Try again when it has finished");
        // A damaged record must stop us before anything has changed.
        folder.plugins()?;
        Ok(Self { folder, dirs: dirs.clone(), _lock: lock })
    }

    /// A package is tried in a scratch folder first, so one that is unfit leaves the plugins as they were.
    pub async fn install(&self, written: &str) -> Result<Plugin> {
        let request = Request::parse(written, &self.dirs)?;
        let wanted = match &request.source {
            Source::Folder(folder) => return self.link_with(folder, request.features),
            Source::Archive(file) => file.to_str().context("The path is not Unicode")?,
            Source::Registry(wanted) | Source::Address(wanted) => wanted,
        };
        let manager = Manager::find(&self.folder.0)?;
        let scratch = tempfile::Builder::new().prefix(".trial-").tempdir_in(&self.folder.0)?;
        let trial = PluginFolder(scratch.path().into());
        for file in MANAGER_SETTINGS.into_iter().filter(|file| self.folder.0.join(file).is_file()) {
            fs::copy(self.folder.0.join(file), trial.0.join(file))?;
        }
        manager.run(&trial, &["add", wanted]).await?;
        let tried = trial.plugins()?.pop().context("The package manager installed nothing")?;
        let features = fit(&tried, request.features.clone())?;

        let name = &tried.name;
        let wanted = match &request.source {
            Source::Archive(file) => format!("{name}@file:{}", self.keep(file)?),
            Source::Address(address) => format!("{name}@{address}"),
            _ => wanted.into(),
        };
        let earlier = self.folder.plugins()?.into_iter().find(|plugin| plugin.name == *name);
        self.with_links_kept(Some(name), async {
            manager.run(&self.folder, &["add", &wanted]).await?;
            // The lockfile holds a repository at the commit that it had when it was first added.
            if matches!(request.source, Source::Address(_)) && earlier.is_some_and(|it| it.source.is_some()) {
                manager.run(&self.folder, &["update", name]).await?;
            }
            Ok(())
        })
        .await?;
        self.record(name, features)
    }

    pub fn link(&self, written: &str) -> Result<Plugin> {
        let folder = self.dirs.resolve(written);
        ensure!(folder.is_dir(), "There is no folder {written}");
        self.link_with(&folder, None)
    }

    fn link_with(&self, folder: &Path, features: Option<Vec<String>>) -> Result<Plugin> {
        let root = fs::canonicalize(folder)?;
        let file = self.dirs.shorten(&folder.join(manifest::FILE));
        let manifest = Manifest::read(&root).with_context(|| format!("Cannot use {file}"))?;
        let name = manifest.with_context(|| format!("There is no {file}. A plugin needs one"))?.text("name").to_owned();
        ensure!(is_package_name(&name), "{file} needs a `name` such as my-plugin or @me/my-plugin");
        ensure!(
            !root.starts_with(fs::canonicalize(&self.folder.0)?.join("node_modules")),
            "That folder is among the installed plugins. Move it elsewhere to link it"
        );
        let features = fit(&Plugin::at(&name, root.clone()), features)?;
        // Made aside, so that a system that refuses links costs no installed plugin.
        let staged = tempfile::Builder::new().prefix(".link-").make_in(&self.folder.0, |path| link(&root, path));
        let staged = staged.context("Cannot make a symbolic link. On Windows, that needs Developer Mode")?;
        let place = self.folder.root_of(&name);
        self.forget_source(&name)?;
        clear(&place).and_then(|()| fs::create_dir_all(place.parent().unwrap_or(&place)))?;
        fs::rename(staged.path(), &place)?;
        self.record(&name, features)
    }

    /// A linked plugin's own folder stays.
    pub async fn remove(&self, name: &str) -> Result<()> {
        let plugin = self.find(name)?;
        if plugin.source.is_some()
            && let Ok(manager) = Manager::find(&self.folder.0)
        {
            self.with_links_kept(Some(name), manager.run(&self.folder, &["remove", name])).await?;
        }
        self.forget_source(name)?;
        clear(&plugin.root).with_context(|| format!("Cannot remove {}", plugin.root.display()))?;
        edit(&self.folder.record_path(), |record| {
            for part in ["plugins", "settings"] {
                object(&mut record[part]).shift_remove(name);
            }
        })?;
        self.drop_unused_archives()
    }

    pub fn switch(&self, name: &str, is_enabled: bool) -> Result<()> {
        self.find(name)?;
        self.edit_state(name, |state| state["enabled"] = is_enabled.into())
    }

    /// Installs again what has gone missing, and forgets the links that lead nowhere.
    pub async fn repair(&self) -> Result<()> {
        let plugins = self.folder.plugins()?;
        let (installed, linked): (Vec<_>, Vec<_>) =
            plugins.iter().filter(|plugin| !plugin.root.exists()).partition(|plugin| plugin.source.is_some());
        for plugin in linked {
            self.remove(&plugin.name).await?;
        }
        if !installed.is_empty() {
            self.with_links_kept(None, Manager::find(&self.folder.0)?.run(&self.folder, &["install"])).await?;
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Plugin> {
        let mut plugins = self.folder.plugins()?;
        if let Some(index) = plugins.iter().position(|plugin| plugin.name == name) {
            return Ok(plugins.swap_remove(index));
        }
        match text::closest(name, plugins.iter().map(|plugin| &*plugin.name)) {
            Some(near) => bail!("There is no plugin {name}. Did you mean {near}?"),
            None => bail!("There is no plugin {name}. `omp plugin list` shows those that there are"),
        }
    }

    /// npm deletes links that it did not make, and either manager might write through the one that it is to replace.
    async fn with_links_kept(&self, replaced: Option<&str>, change: impl Future<Output = Result<()>>) -> Result<()> {
        let plugins = self.folder.plugins()?;
        let links: Vec<_> = plugins.iter().filter_map(|it| Some((it, fs::read_link(&it.root).ok()?))).collect();
        let is_replaced = |plugin: &Plugin| replaced == Some(&*plugin.name);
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

    fn record(&self, name: &str, features: Option<Vec<String>>) -> Result<Plugin> {
        let manifest = Plugin::at(name, self.folder.root_of(name)).manifest()?;
        let state = json!({"version": manifest.text("version"), "enabledFeatures": features, "enabled": true});
        self.edit_state(name, |old| *old = state)?;
        self.drop_unused_archives()?;
        self.find(name)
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
        if self.folder.plugins()?.iter().all(|plugin| plugin.name != name || plugin.source.is_none()) {
            return Ok(());
        }
        edit(&self.folder.manifest_path(), |manifest| _ = object(&mut manifest["dependencies"]).shift_remove(name))
    }

    /// The copy's path within the folder. It is named by its content, since the managers' caches go by the name.
    fn keep(&self, archive: &Path) -> Result<String> {
        let bytes = fs::read(archive).with_context(|| format!("Cannot read {}", archive.display()))?;
        let path = format!("{ARCHIVES}/{:.16x}.tgz", Sha256::digest(&bytes));
        files::replace(&self.folder.0.join(&path), &bytes)?;
        Ok(path)
    }

    fn drop_unused_archives(&self) -> Result<()> {
        let sources: Vec<_> = self.folder.plugins()?.into_iter().filter_map(|plugin| plugin.source).collect();
        for archive in self.folder.0.join(ARCHIVES).read_dir().into_iter().flatten().flatten() {
            if !sources.iter().any(|source| source.ends_with(&*archive.file_name().to_string_lossy())) {
                fs::remove_file(archive.path())?;
            }
        }
        Ok(())
    }
}

/// The features to switch on, if the package would load with them.
fn fit(plugin: &Plugin, mut features: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
    let refusal = || format!("{} is not installed", plugin.name);
    if features.as_ref().is_some_and(|names| names == &["*"]) {
        features = Some(plugin.manifest().with_context(refusal)?.features().map(|(name, _)| name.clone()).collect());
    }
    let check = examine_plugin(&Plugin { features: features.clone(), ..plugin.clone() });
    ensure!(check.status != Health::Error, "{}: {}", refusal(), check.message);
    Ok(features)
}

fn edit(path: &Path, change: impl FnOnce(&mut Value)) -> Result<()> {
    let mut value = read_object(path)?;
    change(&mut value);
    files::replace(path, format!("{value:#}\n").as_bytes())
}

/// Makes it one if it is not.
fn object(value: &mut Value) -> &mut serde_json::Map<String, Value> {
    if !value.is_object() {
        *value = json!({});
    }
    value.as_object_mut().expect("it is an object now")
}

/// Removes a folder, or a link but not what it leads to.
fn clear(place: &Path) -> io::Result<()> {
    match fs::remove_dir_all(place) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_dir(target, place);
}
