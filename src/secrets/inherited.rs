//! The credentials in omp 18's `agent.db`, read without leaving a trace beside it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::base::private;

const QUERY: &str = "SELECT provider, credential_type = 'api_key' AND disabled_cause IS NULL, data \
    FROM auth_credentials ORDER BY id";
/// omp 18 may be writing at this moment.
const ATTEMPTS: usize = 3;

pub struct Credential {
    pub provider: String,
    /// False for a sign-in, and for a key that omp 18 has stopped using.
    pub is_usable_key: bool,
    pub data: Value,
}

/// Oldest first. A database that cannot be read holds none.
pub fn credentials(path: &Path) -> Vec<Credential> {
    (0..ATTEMPTS).take_while(|_| path.exists()).find_map(|_| read(path).ok()).unwrap_or_default()
}

/// Even a read-only connection creates `-wal` and `-shm`. An immutable one does not, but is blind to the log, so a
/// database with a log is read from a copy.
fn read(path: &Path) -> Result<Vec<Credential>> {
    let path = &path.canonicalize()?;
    let changed_at = fs::metadata(path)?.modified()?;
    let mut log = path.clone().into_os_string();
    log.push("-wal");
    let credentials = if fs::metadata(&log).is_ok_and(|log| log.len() > 0) {
        let folder = private::temporary_folder()?;
        fs::copy(path, folder.path().join("copy"))?;
        fs::copy(&log, folder.path().join("copy-wal"))?;
        query(&Connection::open(folder.path().join("copy"))?)?
    } else {
        let url = Url::from_file_path(path).ok().context("the path is not absolute")?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        query(&Connection::open_with_flags(format!("{url}?immutable=1"), flags)?)?
    };
    ensure!(fs::metadata(path)?.modified()? == changed_at, "it changed while it was read");
    Ok(credentials)
}

fn query(database: &Connection) -> Result<Vec<Credential>> {
    let mut statement = database.prepare(QUERY)?;
    let rows = statement.query_map([], |row| {
        let data = serde_json::from_str(&row.get::<_, String>(2)?).unwrap_or_default();
        Ok(Credential { provider: row.get(0)?, is_usable_key: row.get(1)?, data })
    })?;
    Ok(rows.flatten().collect())
}
