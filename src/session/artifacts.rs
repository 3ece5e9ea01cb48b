//! Output too long for the model, kept whole beside the journal and read as `artifact://N`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use crate::base::url::{Resource, UrlResolver};

pub struct Artifacts {
    folder: Folder,
    /// Found by listing the folder when the first artifact is made.
    next_id: Mutex<Option<u64>>,
}

enum Folder {
    Kept(PathBuf),
    Temporary(TempDir),
}

impl Artifacts {
    /// The folder is created with the first artifact.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder: Folder::Kept(folder), next_id: Mutex::default() }
    }

    /// For a session that is not saved.
    pub fn temporary() -> Result<Self> {
        let folder = TempDir::with_prefix("omp-").context("Cannot create a temporary folder. Check TMPDIR")?;
        Ok(Self { folder: Folder::Temporary(folder), next_id: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        match &self.folder {
            Folder::Kept(path) => path,
            Folder::Temporary(folder) => folder.path(),
        }
    }

    /// A new, empty artifact and its URL.
    pub fn create(&self, tool: &str) -> Result<(String, File)> {
        let mut next_id = self.next_id.lock().expect("no panic while numbering");
        let id = next_id.unwrap_or_else(|| self.list().map(|(id, _)| id + 1).max().unwrap_or(0));
        let path = self.folder().join(format!("{id}.{tool}.log"));
        let file = fs::create_dir_all(self.folder()).and_then(|()| File::create_new(&path));
        *next_id = Some(id + 1);
        Ok((format!("artifact://{id}"), file.with_context(|| format!("Cannot create {}", path.display()))?))
    }

    fn list(&self) -> impl Iterator<Item = (u64, PathBuf)> {
        fs::read_dir(self.folder()).into_iter().flatten().flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(".log")?.split('.').next()?.parse().ok()?;
            Some((id, entry.path()))
        })
    }
}

impl UrlResolver for Artifacts {
    fn scheme(&self) -> &str {
        "artifact"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let wanted = target.trim_end_matches('/').parse().ok();
        let found = self.list().find(|(id, _)| Some(*id) == wanted);
        found.map(|(_, path)| Resource::File(path)).ok_or_else(|| match self.list().map(|(id, _)| id).max() {
            Some(last) => anyhow!("There is no artifact://{target}. This session's run from 0 to {last}."),
            None => anyhow!("There is no artifact://{target}. This session has no artifacts."),
        })
    }
}
