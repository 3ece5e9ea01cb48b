//! A file of lines that every omp process appends to, and that keeps the newest.
//!
//! The crates for this assume one writer, or rotate only by date.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::base::lock::Lock;
use crate::base::private;

/// When it is full it becomes `<name>.old.log`, in place of the one before. It is opened for each line, so no process
/// goes on writing to a file that another has moved or the user has deleted.
pub struct LogFile {
    path: PathBuf,
    limit: u64,
}

impl LogFile {
    pub fn new(path: PathBuf, limit: u64) -> Self {
        Self { path, limit }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append(&self, line: &str) -> io::Result<()> {
        let mut file = self.open()?;
        let is_full = |size: u64| size + line.len() as u64 > self.limit;
        // Whoever holds the lock is moving it at this moment, and a line more does no harm.
        if is_full(file.metadata()?.len()) && Lock::Exclusive.take(&file) {
            // Another process may have moved it since it was opened here. The lock is no right to move its successor.
            let locked = Handle::from_file(file)?;
            if Handle::from_path(&self.path).is_ok_and(|current| current == locked) {
                fs::rename(&self.path, self.path.with_extension("old.log"))?;
            }
            file = self.open()?;
        }
        file.write_all(line.as_bytes())
    }

    /// Whether a line could be written now.
    pub fn check(&self) -> io::Result<()> {
        self.open()?;
        tempfile::tempfile_in(self.folder())?.write_all(b"?")
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("it lies in the folder of logs")
    }

    fn open(&self) -> io::Result<File> {
        // Windows locks only a file that is open for reading or for any writing.
        let open = || private::file_options().read(true).append(true).create(true).open(&self.path);
        let file = match open() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                private::create_folder(self.folder())?;
                open()?
            }
            opened => opened?,
        };
        // A pipe would fill up, and then hold up the session.
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_share_the_cap_and_the_newest_lines_stay() {
        let folder = tempfile::tempdir().unwrap();
        let log = LogFile::new(folder.path().join("logs/omp.log"), 10_000);
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let log = &log;
                scope.spawn(move || {
                    for number in 0..2000 {
                        log.append(&format!("{writer} {number:07}\n")).unwrap();
                    }
                });
            }
        });
        log.append("9 the end\n").unwrap();

        let older = fs::read_to_string(folder.path().join("logs/omp.old.log")).unwrap();
        let newer = fs::read_to_string(log.path()).unwrap();
        assert!(older.len() >= 10_000 && newer.len() <= 10_000, "{} and {}", older.len(), newer.len());
        assert!(newer.ends_with("9 the end\n") && older.lines().chain(newer.lines()).all(|line| line.len() == 9));
        assert_eq!(folder.path().join("logs").read_dir().unwrap().count(), 2);
    }
}
