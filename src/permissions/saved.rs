//! The prefixes of commands that the user has allowed for good. They are kept with the user, where no project can add any.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::dirs::Dirs;
use crate::base::files;
use crate::base::paths::real_path;

/// By project.
type Saved = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone)]
pub struct SavedPrefixes {
    pub path: PathBuf,
    project: PathBuf,
}

impl SavedPrefixes {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("allowed-commands.json"), project: dirs.project_root().into() }
    }

    pub fn read(&self) -> Result<BTreeSet<String>> {
        Ok(self.all()?.remove(&self.key()).unwrap_or_default())
    }

    pub fn update(&self, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
        // The file itself is replaced, so a lock on it would not hold.
        let lock = fs::create_dir_all(self.path.with_file_name(""))
            .and_then(|()| File::create(self.path.with_file_name(".allowed-commands.lock")))
            .and_then(|file| file.lock().map(|()| file));
        let _lock = lock.with_context(|| format!("Cannot write {}", self.path.display()))?;
        let mut all = self.all()?;
        change(all.entry(self.key()).or_default());
        all.retain(|_, prefixes| !prefixes.is_empty());
        files::replace(&self.path, format!("{:#}\n", serde_json::json!(all)).as_bytes())
    }

    fn key(&self) -> String {
        real_path(&self.project).to_string_lossy().into()
    }

    fn all(&self) -> Result<Saved> {
        let Some(text) = files::read_text(&self.path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(Saved::new());
        };
        serde_json::from_str(&text)
            .with_context(|| format!("Cannot read {}. Correct or delete it", self.path.display()))
    }
}
