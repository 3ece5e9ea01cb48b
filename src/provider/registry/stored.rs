//! The keys that `/login` has stored.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::base::dirs::Dirs;
use crate::base::files::read_text;

pub struct StoredKeys {
    pub path: PathBuf,
}

impl StoredKeys {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("keys.json") }
    }

    /// By provider.
    pub fn read(&self) -> Result<BTreeMap<String, String>> {
        let Some(text) = read_text(&self.path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(BTreeMap::new());
        };
        // The parser's own message may quote a key.
        serde_json::from_str(&text).map_err(|error| {
            let (path, line) = (self.path.display(), error.line());
            anyhow!("{path}, line {line}: it is not a JSON object of providers and keys. Correct or delete it")
        })
    }

    /// `None` deletes the provider's key.
    pub fn write(&self, provider: &str, key: Option<&str>) -> Result<()> {
        let folder = self.path.parent().expect("it is in the agent folder");
        let cannot = || format!("Cannot write {}", self.path.display());
        fs::create_dir_all(folder).with_context(cannot)?;
        let lock = File::create(folder.join(".keys.lock")).with_context(cannot)?;
        lock.lock().with_context(cannot)?;

        let mut keys = self.read()?;
        match key {
            Some(key) => keys.insert(provider.into(), key.into()),
            None => keys.remove(provider),
        };
        let save = || -> Result<()> {
            // A temporary file is the user's alone from its creation.
            let mut staged = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(staged, "{}", serde_json::to_string_pretty(&keys)?)?;
            staged.as_file().sync_all()?;
            staged.persist(&self.path)?;
            Ok(())
        };
        save().with_context(cannot)
    }
}
