//! The sidecar's own code, which bun needs on disk.

use std::fs;
use std::io;

use include_dir::{Dir, include_dir};
use tempfile::TempDir;

static HOST: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/extensions/host");

/// Into a folder that only the user can enter, and that goes when it is dropped.
pub(super) fn unpack() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("omp-host-").tempdir()?;
    // In place of the project's, whose `preload` would run.
    fs::write(folder.path().join("bunfig.toml"), "")?;
    HOST.extract(&folder)?;
    Ok(folder)
}
