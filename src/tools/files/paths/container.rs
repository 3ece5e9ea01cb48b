//! Paths that lead into an archive or a database.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::tools::files::context::FileContext;
use crate::tools::files::formats::archive;

/// Linux opens no longer one. What follows the path, such as a query, may be of any length.
const LONGEST_PATH: usize = 4096;

/// A file with parts that a path can name.
#[derive(Clone, Copy)]
pub enum Container {
    Archive(archive::Kind),
    Database,
}

impl Container {
    /// Finds the file that `written` starts with, and what follows its name from the `:` or `?` on.
    pub fn split<'a>(files: &FileContext, written: &'a str) -> Option<(Self, PathBuf, &'a str)> {
        // The longest name that exists wins, so a file with a colon in its name is still that file.
        let mut ends = std::iter::once(written.len()).chain(written.rmatch_indices([':', '?']).map(|(at, _)| at));
        // A `file://` URL would swallow a query.
        let is_name = |name: &str| !(name.starts_with("file:") && name.contains('?')) && files.locate(name).exists();
        let end = ends.find(|end| *end <= LONGEST_PATH && is_name(&written[..*end]))?;
        let path = files.locate(&written[..end]);
        files.workspace.sandbox.check_read(&path).ok()?;
        Some((Self::of(&path)?, path, &written[end..]))
    }

    fn of(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        path.is_file().then(|| File::open(path))?.ok()?.take(512).read_to_end(&mut start).ok()?;
        if start.starts_with(b"SQLite format 3\0") {
            return Some(Self::Database);
        }
        archive::Kind::of(&start).map(Self::Archive)
    }
}
