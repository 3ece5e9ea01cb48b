//! Reading the text files that users write, and replacing files safely.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Settings and instructions are far smaller; anything past this is a mistake.
const TEXT_LIMIT: u64 = 16 << 20;

/// The file's text with `\n` line ends, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = read_bytes(path, TEXT_LIMIT)? else { return Ok(None) };
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n")))
}

/// A regular file of at most `limit` bytes, or `None` if there is no such file.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let failed = || format!("Cannot read {}", path.display());
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        other => other.with_context(failed)?,
    };
    // Opening a pipe or a device can wait forever.
    ensure!(metadata.is_file(), "{}: it is not a regular file", failed());
    ensure!(metadata.len() <= limit, "{}: it is larger than the limit of {} MiB", failed(), limit >> 20);
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).with_context(failed)?;
    Ok(Some(bytes))
}

/// Gives the file this content, or leaves it as it was. Its mode, owner and links survive, and folders are created.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_target(path, content).with_context(|| format!("Cannot write {}", path.display()))
}

fn replace_target(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            return fs::write(path, content);
        }
        other => other?,
    };
    let metadata = fs::metadata(&target)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut staged = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    staged.write_all(content)?;
    staged.as_file().set_permissions(metadata.permissions())?;
    staged.persist(&target)?;
    Ok(())
}
