//! From settings to rules, and making sure that this system can enforce them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ignore::{DirEntry, WalkBuilder};
use tempfile::TempDir;

use super::{Rule, Sandbox, System};
use crate::base::dirs::Dirs;
use crate::base::paths::{real_path, real_place};
use crate::base::private;
use crate::base::process::descriptors;
use crate::config::keys::{self, SandboxMode};
use crate::config::{Settings, overlay_files};
use crate::workspace::changes;

/// A submodule is kept under its path, and its own submodules below that.
const SUBMODULE_DEPTH: usize = 8;

/// What a sandbox has put on disk. Dropping it takes that away.
#[derive(Default)]
pub struct Fixtures {
    temp: Option<TempDir>,
    /// The project's `.omp`, which can be kept read-only only if it exists, with a lock that all its users share.
    settings_folder: Option<(PathBuf, File)>,
}

impl Drop for Fixtures {
    fn drop(&mut self) {
        if let Some((folder, lock)) = &self.settings_folder
            && lock.try_lock().is_ok()
        {
            // It stays if there is anything in it.
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Sandbox {
    /// Fails unless every rule can be enforced. This blocks.
    pub fn set_up(dirs: &Dirs, settings: &Settings, overlays: &[PathBuf]) -> Result<(Self, Fixtures)> {
        let mode = settings.get(keys::SANDBOX_MODE);
        let mut sandbox = Self { mode, passed: settings.get(keys::SANDBOX_PASS_ENV), ..Self::default() };
        let mut fixtures = Fixtures::default();
        let hidden = settings.paths(keys::SANDBOX_DENY_READ, dirs);
        if mode == SandboxMode::Off && hidden.is_empty() {
            return Ok((sandbox, fixtures));
        }
        let mut enforce = || {
            let system = sandbox.system.insert(Arc::new(System::probe()?)).clone();
            sandbox.is_offline = mode != SandboxMode::Off && !settings.get(keys::SANDBOX_NETWORK);
            sandbox.hide(&hidden, dirs)?;
            let added = settings.paths(keys::ADDITIONAL_DIRECTORIES, dirs);
            match mode {
                SandboxMode::Off => sandbox.add("/".into(), Rule::Write),
                SandboxMode::ReadOnly => {
                    let temp = real_path(fixtures.temp.insert(private::temporary_folder()?).path());
                    sandbox.add(temp.clone(), Rule::Write);
                    sandbox.private_temp = Some(temp);
                }
                SandboxMode::Workspace => {
                    let caches = settings.paths(keys::SANDBOX_CACHES, dirs);
                    let roots = [dirs.cwd.clone(), std::env::temp_dir()].into_iter().chain(added.clone()).chain(caches);
                    for root in roots.chain(System::temporary_folders()) {
                        sandbox.add(real_path(&root), Rule::Write);
                    }
                    sandbox.open_repository(dirs);
                    sandbox.keep_settings(dirs, overlays);
                    fixtures.settings_folder = system.makes_holes().then(|| occupy(dirs.cwd.join(".omp"))).flatten();
                }
            }
            system.check(&sandbox)?;
            let trial = descriptors::output_of(sandbox.command("/bin/sh")?.args(["-c", ":"]));
            let trial = trial.context("no command starts in it")?;
            ensure!(
                trial.status.success(),
                "no command starts in it: {}",
                String::from_utf8_lossy(&trial.stderr).trim()
            );
            sandbox.summary = sandbox.summarise(dirs, &added, &hidden, system.makes_holes());
            Ok(())
        };
        enforce().with_context(|| match mode {
            SandboxMode::Off => "sandbox.denyRead cannot be enforced here".into(),
            _ => format!("The {} sandbox cannot be enforced here", mode.name()),
        })?;
        Ok((sandbox, fixtures))
    }

    fn hide(&mut self, hidden: &[PathBuf], dirs: &Dirs) -> Result<()> {
        for path in hidden {
            let name = dirs.shorten(path);
            let real = real_path(path);
            let is_pattern = name.contains(['*', '?', '[', '{']) && !path.exists();
            ensure!(!is_pattern, "sandbox.denyRead takes paths, and {name} is a pattern. Name each file or folder");
            ensure!(!real_path(&dirs.cwd).starts_with(&real), "sandbox.denyRead hides {name}, where omp is to work");
            #[cfg(unix)]
            ensure!(
                !real.metadata().is_ok_and(|it| it.is_file() && std::os::unix::fs::MetadataExt::nlink(&it) > 1),
                "{name} has other hard links, by which it could still be read. Replace it with a copy"
            );
            self.add(real_place(path), Rule::Pin);
            self.add(real, Rule::Hide);
            // They may hold copies from before it was hidden.
            self.add(real_path(&changes::all_in(dirs)), Rule::Hide);
        }
        // A command that could reach the session's socket could approve itself. The other modes allow no such socket.
        #[cfg(unix)]
        if self.mode == SandboxMode::Off {
            private::create_folder(&dirs.sockets()).context("the folder of omp's sockets cannot be made")?;
            self.add(real_path(&dirs.sockets()), Rule::Hide);
        }
        Ok(())
    }

    /// Git writes outside the working directory when that is a part of the repository, a worktree or a submodule.
    fn open_repository(&mut self, dirs: &Dirs) {
        let Some(top) = dirs.repository().filter(|top| !dirs.home.starts_with(top) || *top == dirs.cwd) else { return };
        let entry = real_path(top).join(".git");
        let folder = if entry.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            Some(entry)
        } else {
            self.add(entry.clone(), Rule::Guard);
            linked_git_folder(&entry)
        };
        if let Some(folder) = folder {
            let is_no_store = |entry: &DirEntry| !["objects", "refs", "logs"].iter().any(|it| entry.file_name() == *it);
            let below = walk(&folder.join("modules"), SUBMODULE_DEPTH).filter_entry(is_no_store).build().flatten();
            for repository in
                below.map(DirEntry::into_path).chain([folder.clone()]).filter(|it| it.join("HEAD").exists())
            {
                // Only what exists can be kept read-only.
                let _ = fs::create_dir(repository.join("hooks"));
                for part in ["hooks", "config"].map(|name| repository.join(name)) {
                    self.add(real_path(&part), Rule::Guard);
                    self.add(part, Rule::Guard);
                }
            }
            self.add(folder, Rule::Write);
        }
    }

    fn keep_settings(&mut self, dirs: &Dirs, overlays: &[PathBuf]) {
        let _ = fs::create_dir_all(&dirs.agent);
        let owners: Vec<_> = [&*dirs.home].into_iter().chain(dirs.repository()).chain(dirs.project_folders()).collect();
        let projects = owners.iter().map(|it| it.join(".omp"));
        let folders: Vec<_> = projects.chain([dirs.agent.clone()]).collect();
        // People link their settings from a repository of dotfiles, in which they may be working.
        let parts = [("", 1), ("extensions", 2), ("hooks", 2), ("tools", 2), ("plugins/node_modules", 2)];
        let places =
            folders.iter().map(PathBuf::as_path).chain(dirs.agent.parent().filter(|it| it.join("plugins").is_dir()));
        let walks = places.flat_map(|folder| parts.map(|(part, depth)| walk(&folder.join(part), depth).build()));
        let entries = walks.flatten().flatten().map(DirEntry::into_path);
        let files = entries.filter(|path| path.is_symlink()).chain(overlay_files(dirs, overlays));
        let claudes = owners
            .iter()
            .flat_map(|it| ["settings.json", "settings.local.json"].map(|name| it.join(".claude").join(name)));
        let files = files.chain(claudes.filter(|path| path.exists()));
        for path in files.chain([dirs.home.join(".env")]).chain(folders.iter().cloned()) {
            self.add(real_place(&path), Rule::Keep);
            self.add(real_path(&path), Rule::Keep);
        }
    }

    fn summarise(&self, dirs: &Dirs, added: &[PathBuf], hidden: &[PathBuf], makes_holes: bool) -> String {
        let names = |paths: &[PathBuf]| paths.iter().map(|path| dirs.shorten(path)).collect::<Vec<_>>().join(", ");
        let writes = match self.mode {
            SandboxMode::Off => None,
            SandboxMode::ReadOnly => Some("The sandbox is read-only: nothing can be written but $TMPDIR.".into()),
            SandboxMode::Workspace => Some(format!(
                "The sandbox allows writes only in the working directory, {}$TMPDIR and package caches, and none to \
                 omp's settings{}.",
                if added.is_empty() { String::new() } else { names(added) + ", " },
                if makes_holes { " or git's hooks and config" } else { "" }
            )),
        };
        let network = self.is_offline.then(|| {
            let has_loopback = cfg!(target_os = "linux") && makes_holes;
            format!("Commands have no network{}.", if has_loopback { ", only a localhost of their own" } else { "" })
        });
        let hidden = (!hidden.is_empty()).then(|| format!("Hidden from every tool: {}.", names(hidden)));
        [writes, network, hidden].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn walk(folder: &Path, depth: usize) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).max_depth(Some(depth));
    walk
}

fn occupy(folder: PathBuf) -> Option<(PathBuf, File)> {
    let _ = fs::create_dir(&folder);
    let lock = File::open(&folder).ok()?;
    let _ = lock.try_lock_shared();
    Some((folder, lock))
}

/// Where a `.git` file leads. The agent may have written it, so the other end must vouch for it.
fn linked_git_folder(entry: &Path) -> Option<PathBuf> {
    let named = |file: &Path, prefix| {
        let text = crate::base::files::read_text(file).ok()??;
        Some(real_path(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
    };
    let own = named(entry, "gitdir:")?;
    if own.parent()?.ends_with("worktrees") && named(&own.join("gitdir"), "")? == entry {
        return own.ancestors().nth(2).filter(|common| common.join("objects").is_dir()).map(Into::into);
    }
    entry.ancestors().skip(2).any(|above| own.starts_with(above.join(".git/modules"))).then_some(own)
}
