//! The API keys in omp 18's `agent.db`, read without leaving a trace beside it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use rusqlite::{Connection, OpenFlags};

use crate::base::dirs::Dirs;
use crate::base::masking;

/// Oldest first, so that a provider's newest key wins.
const QUERY: &str = "SELECT provider, trim(json_extract(data, '$.key')) FROM auth_credentials \
    WHERE credential_type = 'api_key' AND disabled_cause IS NULL AND json_valid(data) ORDER BY id";
/// omp 18 may be writing at this moment.
const ATTEMPTS: usize = 3;

pub struct Inherited {
    path: PathBuf,
    keys: OnceLock<HashMap<String, String>>,
}

impl Inherited {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("agent.db"), keys: OnceLock::new() }
    }

    /// A database that cannot be read holds no keys.
    pub fn key(&self, provider: &str) -> Option<&str> {
        let keys = self.keys.get_or_init(|| (0..ATTEMPTS).find_map(|_| read(&self.path).ok()).unwrap_or_default());
        keys.get(provider).map(String::as_str)
    }
}

/// Even a read-only connection creates `-wal` and `-shm`. An immutable one does not, but is blind to the log, so a
/// database with a log is read from a copy.
fn read(path: &Path) -> Result<HashMap<String, String>> {
    let path = &path.canonicalize()?;
    let (changed_at, mut log) = (fs::metadata(path)?.modified()?, path.clone().into_os_string());
    log.push("-wal");
    let keys = if fs::metadata(&log).is_ok_and(|log| log.len() > 0) {
        #[cfg_attr(windows, allow(unused_mut))]
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir()?;
        fs::copy(path, folder.path().join("copy"))?;
        fs::copy(&log, folder.path().join("copy-wal"))?;
        query(&Connection::open(folder.path().join("copy"))?)?
    } else {
        let url = Url::from_file_path(path).ok().context("the path is not absolute")?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        query(&Connection::open_with_flags(format!("{url}?immutable=1"), flags)?)?
    };
    ensure!(fs::metadata(path)?.modified()? == changed_at, "it changed while it was read");
    Ok(keys)
}

fn query(database: &Connection) -> Result<HashMap<String, String>> {
    let mut statement = database.prepare(QUERY)?;
    let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
    Ok(rows.flatten().filter(|(_, key)| !key.is_empty()).inspect(|(_, key)| masking::remember_key(key)).collect())
}
