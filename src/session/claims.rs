//! Notes that tell `omp gc` about sessions that it could not find by looking in the agent folder.
//!
//! A folder of sessions elsewhere may be renamed, moved or unmounted at any time, and that looks just like a deletion.
//! So the blobs that its journals use are listed in the agent folder, where they stay claimed.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Store;
use super::references::References;
use crate::base::lock::Lock;
use crate::base::paths::lexical;

const CLAIMS: &str = "blob-claims";
/// Earlier versions noted only the folder.
const FOLDER_NOTES: &str = "session-folders";
const OPEN_SESSIONS: &str = "open-sessions";

/// A folder outside the agent's in which omp has kept a session.
pub(super) struct Claim {
    /// The file that says so.
    pub note: PathBuf,
    pub folder: PathBuf,
    /// The hashes of the blobs that its sessions use. `None` if the note does not list them.
    pub blobs: Option<HashSet<String>>,
}

/// Says that a session is open, until it is dropped. If its journal is deleted meanwhile, the session goes on in a copy,
/// which needs the same blobs and artifacts.
pub(super) struct OpenMark {
    _locked: NamedTempFile,
}

impl Store {
    /// Records that `journal` uses these blobs, unless it lies where `omp gc` looks anyway.
    pub(super) fn claim(&self, journal: &Path, hashes: &[&str]) -> io::Result<()> {
        let Some(folder) = self.folder_elsewhere(journal) else { return Ok(()) };
        let name = format!("{:x}", Sha256::digest(folder.as_os_str().as_encoded_bytes()));
        let note = self.agent.join(CLAIMS).join(name);
        let known = fs::read_to_string(&note).unwrap_or_default();
        let known: HashSet<_> = known.lines().collect();
        // As JSON, a path takes one line whatever is in it.
        let heading = serde_json::to_string(&folder.to_string_lossy())?;
        let missing: Vec<_> = [&*heading].iter().chain(hashes).copied().filter(|line| !known.contains(line)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(self.agent.join(CLAIMS))?;
        // One write, since other processes append too. The first newline ends any line that a full disk has torn.
        let lines = format!("\n{}\n", missing.join("\n"));
        OpenOptions::new().append(true).create(true).open(note)?.write_all(lines.as_bytes())
    }

    /// Claims the blobs that `journal` names already: it may be a copy, or have been moved, or be omp 18's.
    pub(super) fn claim_all(&self, journal: &Path) -> io::Result<()> {
        if self.folder_elsewhere(journal).is_none() {
            return Ok(());
        }
        let hashes = References::of(journal)?.hashes;
        self.claim(journal, &Vec::from_iter(hashes.iter().map(String::as_str)))
    }

    fn folder_elsewhere(&self, journal: &Path) -> Option<PathBuf> {
        let folder = lexical(journal.parent()?);
        (!folder.starts_with(lexical(&self.root))).then_some(folder)
    }

    pub(super) fn claims(&self) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for (note, text) in notes_in(&self.agent.join(FOLDER_NOTES))? {
            claims.push(Claim { note, folder: text.into(), blobs: None });
        }
        for (note, text) in notes_in(&self.agent.join(CLAIMS))? {
            let folder = text.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default();
            claims.push(Claim { note, folder, blobs: Some(text.lines().map(str::to_owned).collect()) });
        }
        Ok(claims)
    }

    pub(super) fn mark_open(&self, journal: &Path) -> io::Result<OpenMark> {
        let folder = self.agent.join(OPEN_SESSIONS);
        fs::create_dir_all(&folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        Lock::Exclusive.take(file.as_file());
        file.write_all(journal.to_string_lossy().as_bytes())?;
        Ok(OpenMark { _locked: file })
    }

    /// The file of each [`OpenMark`], with its journal. A mark that is not locked was left by an omp that was killed.
    pub(super) fn open_marks(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let marks = notes_in(&self.agent.join(OPEN_SESSIONS))?;
        Ok(marks.into_iter().map(|(mark, journal)| (mark, journal.into())).collect())
    }
}

/// The files in a folder, each with its text.
pub(super) fn notes_in(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let failed = |path: &Path| format!("Cannot read {}", path.display());
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.with_context(|| failed(folder))?,
    };
    let mut notes = Vec::new();
    for entry in entries {
        let path = entry.with_context(|| failed(folder))?.path();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.with_context(|| failed(&path))?,
        };
        notes.push((path, String::from_utf8_lossy(&bytes).into_owned()));
    }
    Ok(notes)
}
