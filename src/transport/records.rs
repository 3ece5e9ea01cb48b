//! The files by which sessions are found: one for each that runs, and one for each that needs more than its journal to go on.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::socket::Listener;
use crate::base::dirs::Dirs;
use crate::base::lock::Lock;
use crate::base::private;
use crate::conversation::message::Input;
use crate::protocol::event::Status;
use crate::protocol::greeting::Summary;

/// Where a running session can be reached. Every version of omp reads these, so add only fields that have a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: String,
    /// Those that it had before it moved to another folder. A script may still hold one.
    pub former_ids: Vec<String>,
    pub pid: u32,
    /// Machines may share a home folder, and a socket can be reached only on its own.
    pub host: String,
    pub address: PathBuf,
    pub journal: Option<String>,
    pub cwd: String,
}

/// A session's record. Its file is locked for as long as the process lives, which tells it from one that a kill has left.
pub struct Registration {
    path: PathBuf,
    file: File,
    record: Record,
}

impl Registration {
    pub fn begin(dirs: &Dirs) -> Result<(Self, Listener)> {
        let folder = dirs.running();
        let failed = || format!("Cannot listen for other terminals in {}", folder.display());
        private::create_folder(&folder).with_context(failed)?;
        let name = format!("{:016x}", fastrand::u64(..));
        let (listener, address) = Listener::bind(dirs, &name).with_context(failed)?;
        let path = folder.join(name + ".json");
        let file = private::create_file(&path).with_context(failed)?;
        // It is still empty, and readers lock only a record that they have understood.
        Lock::Exclusive.take(&file);
        let record = Record { pid: std::process::id(), host: host(), address, ..Record::default() };
        Ok((Self { path, file, record }, listener))
    }

    /// The id changes with `/new`, `/resume` and `/fork`.
    pub fn follow(&mut self, status: &Status) -> Result<()> {
        if self.record.id == status.session_id && self.record.cwd == status.cwd {
            return Ok(());
        }
        if self.record.cwd == status.cwd {
            self.record.former_ids.clear();
        } else if !self.record.id.is_empty() {
            self.record.former_ids.push(self.record.id.clone());
        }
        self.record.id.clone_from(&status.session_id);
        self.record.journal.clone_from(&status.journal);
        self.record.cwd.clone_from(&status.cwd);
        // In one write over the earlier text, since replacing the file would lose its lock.
        let mut text = serde_json::to_vec(&self.record)?;
        text.resize(text.len().max(self.file.stream_position()? as usize), b' ');
        self.file.rewind()?;
        self.file.write_all(&text).with_context(|| format!("Cannot write {}", self.path.display()))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.record.remove(&self.path);
    }
}

impl Record {
    pub fn is_on_this_machine(&self) -> bool {
        self.host == host()
    }

    fn remove(&self, path: &Path) {
        let _ = fs::remove_file(path);
        if self.address.file_stem() == path.file_stem() {
            let _ = fs::remove_file(&self.address);
        }
    }
}

/// The sessions that are running. The records of those that were killed are cleared away.
pub fn running(dirs: &Dirs) -> Vec<Record> {
    let mut records = Vec::new();
    for path in json_files(&dirs.running()) {
        let Ok(file) = File::open(&path) else { continue };
        let Ok(record) = serde_json::from_reader::<_, Record>(std::io::BufReader::new(&file)) else { continue };
        // Without locks, as on some network disks, nothing is known of it but what its socket says.
        let is_left_over = if cfg!(unix) { file.try_lock_shared().is_ok() } else { Lock::Shared.take(&file) };
        if !is_left_over {
            records.push(record);
        } else if record.is_on_this_machine() {
            record.remove(&path);
        }
    }
    records
}

/// What a session leaves beside its journal, so that it is resumed as it was and can be found outside the usual folder.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResumeRecord {
    pub journal: PathBuf,
    /// The flags that shaped and restricted it.
    pub flags: Vec<String>,
    /// Prompts that it had accepted and never got to, while nobody was attached to take them back.
    pub unsent: Vec<Input>,
    pub summary: Summary,
}

impl ResumeRecord {
    pub fn of(id: &str, dirs: &Dirs) -> Option<Self> {
        Self::read(Self::path(id, dirs))
    }

    /// Those whose journals exist.
    pub fn all(dirs: &Dirs) -> Vec<Self> {
        json_files(&Self::folder(dirs)).filter_map(Self::read).filter(|it| it.journal.is_file()).collect()
    }

    pub fn save(&self, dirs: &Dirs) -> Result<()> {
        let path = Self::path(&self.summary.id, dirs);
        private::replace(&path, &serde_json::to_string(self)?)
            .with_context(|| format!("Cannot write {}", path.display()))
    }

    pub fn remove(id: &str, dirs: &Dirs) -> Result<()> {
        let path = Self::path(id, dirs);
        if path.exists() {
            fs::remove_file(&path).with_context(|| format!("Cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    fn read(path: PathBuf) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn path(id: &str, dirs: &Dirs) -> PathBuf {
        Self::folder(dirs).join(id.replace(|c: char| !c.is_ascii_alphanumeric(), "-") + ".json")
    }

    fn folder(dirs: &Dirs) -> PathBuf {
        dirs.agent.join("resume")
    }
}

fn json_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "json"))
}

fn host() -> String {
    gethostname::gethostname().to_string_lossy().into()
}
