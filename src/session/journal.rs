//! A journal's file: locked, only ever appended to, and created when there is something worth keeping.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::index::Scan;
use crate::base::identity::FileId;
use crate::base::lock::Lock;

#[derive(Debug, thiserror::Error)]
#[error("{} is open in another omp. Close it there, or continue in a copy with --fork", .0.display())]
pub struct InUse(pub PathBuf);

/// Whether a running omp holds the file's lock. Ours is let go at once, so that resuming does not have to wait.
pub fn is_open(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| !Lock::Shared.take(&file))
}

pub struct Journal {
    /// `None` for a session that is not saved, whose file has no name.
    path: Option<PathBuf>,
    file: Option<File>,
    /// What `path` led to when the file was opened or got that name.
    identity: Option<FileId>,
    /// The part of the file after its header.
    body: Range<u64>,
    /// What belongs after `body` and is not yet written. A full disk leaves it here for the next attempt.
    pending: Vec<u8>,
    unsynced: bool,
}

impl Journal {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, file: None, identity: None, body: 0..0, pending: Vec::new(), unsynced: false }
    }

    /// Opens a journal to continue it in place or, if not `exclusive`, only to read and copy it.
    pub fn open(path: &Path, exclusive: bool) -> Result<(Self, Scan)> {
        let failed = || format!("Cannot open the session {}", path.display());
        ensure!(fs::metadata(path).with_context(failed)?.is_file(), "{}: it is not a regular file", failed());
        let file = File::open(path).with_context(failed)?;
        let writable = || OpenOptions::new().read(true).append(true).open(path).with_context(|| cannot_save(path));
        let file = if exclusive { writable()? } else { file };
        // A file system without locks is no reason to refuse; `is_ours` still notices a second writer.
        if exclusive && !Lock::Exclusive.take(&file) {
            return Err(InUse(path.into()).into());
        }
        let scan = Scan::of(BufReader::with_capacity(256 << 10, &file)).with_context(failed)?;
        let pending = if scan.ends_mid_line { b"\n".to_vec() } else { Vec::new() };
        let identity = FileId::of(&file).ok();
        let body = scan.body.clone();
        Ok((Self { path: Some(path.into()), file: Some(file), identity, body, pending, unsynced: false }, scan))
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_staged(&self) -> bool {
        !self.pending.is_empty()
    }

    /// False once another program has appended to the file, replaced it or removed it.
    pub fn is_ours(&self) -> bool {
        let (Some(path), Some(file)) = (&self.path, &self.file) else { return true };
        let (Ok(named), Ok(held)) = (fs::metadata(path), file.metadata()) else { return false };
        FileId::at(path).ok() == self.identity && named.len() == self.body.end && held.len() == self.body.end
    }

    /// Queues a line for the next [`Self::flush`], and returns its offset in the body.
    pub fn stage(&mut self, line: &[u8]) -> u64 {
        let offset = self.written() + self.pending.len() as u64;
        self.pending.extend(line);
        self.pending.push(b'\n');
        offset
    }

    /// Starts the file at `path` with `preamble` and all that was written so far. Any earlier file is left as it is.
    pub fn start_file(&mut self, path: Option<PathBuf>, preamble: &str) -> Result<()> {
        let file = match &path {
            Some(path) => self.create(path, preamble).with_context(|| cannot_save(path))?,
            None => self.fill(tempfile::tempfile()?, preamble).context("Cannot write a temporary file")?,
        };
        let start = preamble.len() as u64;
        self.body = start..start + self.written();
        // By name, since under Wine a file that was renamed while open no longer knows its volume.
        self.identity = path.as_deref().and_then(|path| FileId::at(path).ok());
        self.path = path;
        self.file = Some(file);
        Ok(())
    }

    fn create(&self, path: &Path, preamble: &str) -> io::Result<File> {
        let folder = path.parent().expect("a journal is in a folder");
        fs::create_dir_all(folder)?;
        // Filled under another name, so that no journal is ever seen with half a header. Only the user can read it.
        let (file, staged) = tempfile::Builder::new().append(true).tempfile_in(folder)?.into_parts();
        Lock::Exclusive.take(&file);
        let file = self.fill(file, preamble)?;
        // Some disks, such as exFAT, cannot refuse to overwrite as they rename.
        staged.persist_noclobber(path).or_else(|refusal| match path.symlink_metadata() {
            Ok(_) => Err(refusal),
            Err(_) => refusal.path.persist(path),
        })?;
        Ok(file)
    }

    fn fill(&self, mut file: File, preamble: &str) -> io::Result<File> {
        file.write_all(preamble.as_bytes())?;
        if let Some(mut earlier) = self.file.as_ref() {
            earlier.seek(SeekFrom::Start(self.body.start))?;
            if io::copy(&mut earlier.take(self.written()), &mut file)? < self.written() {
                return Err(io::Error::other("another program has cut the original short"));
            }
        }
        Ok(file)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.write_pending().with_context(|| cannot_save(self.path().unwrap_or(&std::env::temp_dir())))
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let Some(mut file) = self.file.as_ref() else { return Ok(()) };
        file.seek(SeekFrom::End(0))?;
        while !self.pending.is_empty() {
            let count = file.write(&self.pending)?;
            self.pending.drain(..count);
            self.body.end += count as u64;
            self.unsynced = true;
        }
        self.pending.shrink_to(64 << 10);
        Ok(())
    }

    /// A handle on which to wait for the disk without holding the session.
    pub fn take_unsynced(&mut self) -> Option<File> {
        let is_due = std::mem::take(&mut self.unsynced) && self.path.is_some();
        self.file.as_ref().filter(|_| is_due)?.try_clone().ok()
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let written = self.written();
        let mut bytes = vec![0; (range.end.min(written) - range.start.min(written)) as usize];
        if let Some(mut file) = self.file.as_ref() {
            file.seek(SeekFrom::Start(self.body.start + range.start))?;
            file.read_exact(&mut bytes)?;
        }
        let in_pending = |offset: u64| offset.saturating_sub(written) as usize;
        bytes.extend(&self.pending[in_pending(range.start)..in_pending(range.end)]);
        Ok(bytes)
    }

    fn written(&self) -> u64 {
        self.body.end - self.body.start
    }
}

fn cannot_save(path: &Path) -> String {
    let cure = "Free some space or mend its permissions, then go on. Or start with --no-session";
    format!("Cannot save the session in {}. {cure}", path.display())
}
