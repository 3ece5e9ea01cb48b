//! The git worktrees that sessions work in: making them, merging them and removing them without losing work.

mod checkout;
mod confinement;
mod edits;
mod include;
mod inspection;
mod merge;
mod name;
mod record;
mod registry;
mod removal;
mod status;
pub mod unpatched;
mod work;

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::confinement::Confinement;
pub use self::edits::note_edits;
use self::record::Record;
pub use self::registry::Worktrees;
use crate::base::dirs::Dirs;
use crate::base::lock::Lock;
use crate::base::paths::real_path;
use crate::base::private;
use crate::config::{Settings, keys};

const BRANCH_PREFIX: &str = "omp/";

/// A linked git worktree that omp made for sessions to work in, on a branch of its own. It outlasts any session, and
/// is removed only by [`Self::merge`] and [`Self::discard`], once all the work in it is stored somewhere else.
#[derive(Clone, Debug)]
pub struct Worktree {
    pub name: String,
    pub folder: PathBuf,
    pub branch: String,
    /// The checkout that it came from.
    pub origin: PathBuf,
    record: Record,
    confinement: Confinement,
}

/// The mark of a session on the worktree that it works in. It lasts until it is dropped or the process dies.
pub struct Occupation(File);

impl Drop for Occupation {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the file.
        let _ = self.0.unlock();
    }
}

impl Worktree {
    /// The one that holds the working directory. This starts no program.
    pub fn around(dirs: &Dirs, settings: &Settings) -> Option<Self> {
        let store = store(dirs, settings);
        let cwd = real_path(&dirs.cwd);
        let mut parts = cwd.strip_prefix(&store).ok()?.iter();
        let repository = parts.next()?;
        let name = parts.next()?;
        let folder = store.join(repository).join(name);
        let record = Record::read(&folder).ok()??;
        Some(Self::new(folder, record, Confinement::of(dirs, settings)))
    }

    fn new(folder: PathBuf, record: Record, confinement: Confinement) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let branch = format!("{BRANCH_PREFIX}{name}");
        let confinement = confinement.mirrored(&[&record.origin, &folder]);
        Self { name, folder, branch, origin: record.origin.clone(), record, confinement }
    }

    /// The branch that it came from and is merged into. There is none if HEAD was detached.
    pub fn base(&self) -> Option<&str> {
        self.record.base.as_deref()
    }

    /// The folder of the original checkout that stands for `cwd`, or the nearest above it that exists.
    pub fn cwd_in_origin(&self, cwd: &Path) -> PathBuf {
        let cwd = real_path(cwd);
        let same = self.origin.join(cwd.strip_prefix(&self.folder).unwrap_or(Path::new("")));
        same.ancestors().find(|folder| folder.is_dir()).unwrap_or(&self.origin).components().collect()
    }

    /// The paths of `sandbox.denyRead`, with those in a checkout named both in the origin and here.
    pub fn hidden(&self, dirs: &Dirs, settings: &Settings) -> Vec<PathBuf> {
        Confinement::of(dirs, settings).mirrored(&[&self.origin, &self.folder]).hidden
    }

    /// Marks it as in use, so that nothing removes it. `None` if it is being removed, or cannot be marked.
    pub fn occupy(&self) -> Option<Occupation> {
        let file = open_lock(&self.folder).ok()?;
        Lock::Shared.take(&file).then(|| Occupation(file))
    }

    pub fn is_in_use(&self) -> bool {
        open_lock(&self.folder).is_ok_and(|file| !Lock::Exclusive.take(&file))
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}

/// Keeps every session out of the worktree at `folder` while it is made, merged or removed.
fn reserve(folder: &Path) -> Result<Occupation> {
    let file = open_lock(folder)?;
    ensure!(
        Lock::Exclusive.take(&file),
        "The worktree {} is in use by another omp. End that session, and try again",
        folder.file_name().unwrap_or_default().display()
    );
    Ok(Occupation(file))
}

fn open_lock(folder: &Path) -> Result<File> {
    let path = beside(folder, "lock");
    let file = private::file_options().read(true).write(true).create(true).truncate(false).open(&path);
    file.with_context(|| format!("Cannot open {}", path.display()))
}

/// A file about a worktree. It lies outside, out of the reach of a sandboxed agent, under a name that no worktree has.
fn beside(folder: &Path, extension: &str) -> PathBuf {
    folder.with_file_name(format!(".{}.{extension}", folder.file_name().unwrap_or_default().display()))
}

/// Holds a folder for each repository. Subagents' copies lie beside it.
fn store(dirs: &Dirs, settings: &Settings) -> PathBuf {
    let base = match settings.get(keys::WORKTREE_BASE).filter(|folder| !folder.is_empty()) {
        Some(chosen) => {
            // A relative path must mean the same from every worktree.
            let top = dirs.main_checkout().unwrap_or_else(|| dirs.project_root().into());
            Dirs { cwd: top, ..dirs.clone() }.resolve(chosen)
        }
        None => dirs.agent.join("worktrees"),
    };
    real_path(&base.join("sessions"))
}

/// As many as suit a report.
fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 12;
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        format!("{} and {} more", items[..MOST].join(", "), items.len() - MOST)
    } else {
        items.join(", ")
    }
}
