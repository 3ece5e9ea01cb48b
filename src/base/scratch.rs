//! What unit tests need to run alike on every system.

use std::env;
use std::ffi::OsString;

use tempfile::TempDir;

/// Its path is real, as a working directory's is. On macOS a link leads to the temporary folder.
pub fn folder() -> TempDir {
    TempDir::new_in(dunce::canonicalize(env::temp_dir()).unwrap()).unwrap()
}

/// A `PATH` on which `sed -i` works as GNU's does.
#[cfg_attr(windows, allow(dead_code))]
pub fn search_path() -> OsString {
    let adapters = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/macos:");
    let mut path = OsString::from(if cfg!(target_os = "macos") { adapters } else { "" });
    path.push(env::var_os("PATH").unwrap());
    path
}
