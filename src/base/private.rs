//! Files and folders that only the user can open. What lies in such a folder is theirs alone, whatever its own mode.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;

#[cfg(unix)]
const MODE: u32 = 0o700;

/// With the folders above it that are missing.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, MODE);
    builder.recursive(true).create(path)
}

/// For a file that only the user can read, if these options create it.
pub fn file_options() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// A new file that only the user can read, in place of any file or link of that name.
pub fn create_file(path: &Path) -> io::Result<File> {
    // If this fails, so does the creation, which says why.
    let _ = std::fs::remove_file(path);
    file_options().write(true).create_new(true).open(path)
}

/// Writes a file that only the user can read, whole or not at all.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A temporary file is the user's alone from its creation.
    let mut staged = tempfile::NamedTempFile::new_in(folder_of(path)?)?;
    staged.write_all(text.as_bytes())?;
    super::disk::sync_all(staged.as_file())?;
    staged.persist(path)?;
    Ok(())
}

/// Waits for this process's turn to change `path`. The file itself gets replaced, so a lock on it would not hold.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    let name = format!(".{}.lock", path.file_stem().unwrap_or_default().display());
    let lock = File::create(folder_of(path)?.join(name))?;
    lock.lock()?;
    Ok(lock)
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_folder(folder)?;
    Ok(folder)
}

pub fn temporary_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(MODE));
    builder.prefix("omp-").tempdir()
}

/// Takes away what the group and others may do with a folder. One that is sticky, as `/tmp` is, is meant to be shared.
#[cfg(unix)]
pub fn close_folder(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = path.metadata()?.permissions().mode();
    if mode & 0o077 == 0 || mode & 0o1000 != 0 {
        return Ok(());
    }
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o077))
}

/// A profile's access list already keeps other users out.
#[cfg(windows)]
pub fn close_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

#[cfg(unix)]
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}
