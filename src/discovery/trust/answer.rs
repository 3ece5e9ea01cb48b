//! The user's answer for one folder, as it is stored.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Verb, Wish, seal};
use crate::base::dirs::Dirs;
use crate::base::files;

pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Absent in format 1.
    #[serde(default)]
    pub format: u32,
    pub folder: PathBuf,
    pub trusted: bool,
    /// Of the folder's programs.
    pub fingerprint: String,
    /// The files and folders outside the project that the answer covers.
    pub outside: BTreeSet<PathBuf>,
    /// The seals of the wishes that the user said yes to.
    #[serde(default)]
    pub granted: BTreeSet<String>,
    #[serde(default)]
    pub declined: BTreeSet<String>,
}

impl Answer {
    /// A damaged record is no answer, so the user is asked again.
    pub fn load(dirs: &Dirs, folder: &Path) -> Option<Self> {
        let text = files::read_text(&record_path(dirs, folder)).ok()??;
        Some(Self { folder: folder.into(), ..serde_json::from_str(&text).ok()? })
    }

    pub fn exists(dirs: &Dirs, folder: &Path) -> bool {
        record_path(dirs, folder).exists()
    }

    pub fn save(&self, dirs: &Dirs) -> Result<()> {
        let text = serde_json::to_vec_pretty(self).context("A path is not Unicode")?;
        files::replace(&record_path(dirs, &self.folder), &text)
    }

    pub fn grant<'a>(&mut self, wishes: impl Iterator<Item = &'a Wish>) {
        for wish in wishes {
            self.declined.remove(&seal_of(wish));
            match wish {
                Wish::Read(path) => self.outside.insert(path.clone()),
                Wish::Line { seal, .. } => self.granted.insert(seal.clone()),
            };
        }
    }

    pub fn decline<'a>(&mut self, wishes: impl Iterator<Item = &'a Wish>) {
        self.declined.extend(wishes.map(seal_of));
    }

    pub fn declines(&self, wish: &Wish) -> bool {
        self.declined.contains(&seal_of(wish))
    }
}

fn seal_of(wish: &Wish) -> String {
    match wish {
        Wish::Read(path) => seal(Verb::Read, &path.to_string_lossy(), ""),
        Wish::Line { seal, .. } => seal.clone(),
    }
}

/// One file a folder, so that two processes never write the same one.
fn record_path(dirs: &Dirs, folder: &Path) -> PathBuf {
    let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
    dirs.agent.join("trust").join(format!("{:x}.json", Sha256::digest(folder.as_os_str().as_encoded_bytes())))
}
