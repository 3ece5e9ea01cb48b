//! What omp remembers of a worktree, in a file beside its folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::beside;
use crate::base::paths::real_path;
use crate::base::{files, private};

/// A folder without a record is not ours, and is never changed or removed. The record is written before the worktree
/// is made and removed after it, so one may be left over with no folder and no branch.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The `.git` folder that all the worktrees share.
    pub git_folder: PathBuf,
    pub origin: PathBuf,
    /// The branch that `origin` was on.
    pub base: Option<String>,
    /// The commit that it started from.
    pub start: String,
    /// When its files had been checked out.
    pub began: SystemTime,
    /// The ignored files that were copied in, from the top of the checkout, each with its [`digest`].
    pub copied: BTreeMap<PathBuf, String>,
}

impl Record {
    /// Of the worktree at `folder`.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = beside(folder, "json");
        let Some(text) = files::read_text(&path)? else { return Ok(None) };
        serde_json::from_str(&text).with_context(|| {
            format!("{} is damaged. Delete it, and manage that worktree with `git worktree`", path.display())
        })
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = beside(folder, "json");
        private::replace(&path, &serde_json::to_string_pretty(self)?)
            .with_context(|| format!("Cannot write {}", path.display()))
    }

    pub fn remove(folder: &Path) -> Result<()> {
        let path = beside(folder, "json");
        fs::remove_file(&path).with_context(|| format!("Cannot remove {}", path.display()))?;
        let _ = fs::remove_file(beside(folder, "lock"));
        let _ = fs::remove_file(beside(folder, super::edits::LIST));
        Ok(())
    }

    /// The folders of the worktrees in `parent` that have a record, in order.
    pub fn folders_in(parent: &Path) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(parent) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("Cannot read {}", parent.display()))?,
        };
        let mut folders = Vec::new();
        for entry in entries {
            let file = entry?.file_name();
            if let Some(name) = file.to_str().and_then(|file| file.strip_prefix('.')?.strip_suffix(".json")) {
                folders.push(parent.join(name));
            }
        }
        folders.sort();
        Ok(folders)
    }

    /// Where git keeps the HEAD and index of the worktree at `folder`, if it still knows of it.
    pub fn own_git_folder(&self, folder: &Path) -> Option<PathBuf> {
        let entries = fs::read_dir(self.git_folder.join("worktrees")).ok()?;
        entries.flatten().map(|entry| entry.path()).find(|own| {
            let link = files::read_text(&own.join("gitdir")).ok().flatten();
            link.is_some_and(|link| real_path(&own.join(link.trim())) == folder.join(".git"))
        })
    }
}

/// Of a file's content. This blocks.
pub fn digest(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
