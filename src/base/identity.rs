//! Telling whether two names, or a name and an open file, are one file.

use std::fs::File;
use std::io;
use std::path::Path;

/// A volume, and a file's number on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64);

#[cfg(unix)]
impl FileId {
    pub fn at(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::described)
    }

    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::described)
    }

    fn described(metadata: std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(metadata.dev(), metadata.ino())
    }
}

#[cfg(windows)]
impl FileId {
    pub fn at(path: &Path) -> io::Result<Self> {
        Self::of(winapi_util::Handle::from_path_any(path)?.as_file())
    }

    pub fn of(file: &File) -> io::Result<Self> {
        winapi_util::file::information(file).map(|it| Self(it.volume_serial_number(), it.file_index()))
    }
}
