//! The limits that the file tools share, and small pieces of their results.

use anyhow::anyhow;

/// The most text in one result, footers aside. Just under the size at which output becomes an artifact.
pub const OUTPUT_LIMIT: usize = 48_000;
/// The most of one line that is shown among others.
pub const LINE_BYTES: usize = 4000;
/// The largest PDF, notebook or member of an archive.
pub const FILE_LIMIT: u64 = 64 << 20;
/// The most paths or globs in a list separated by semicolons.
pub const MOST_ENTRIES: usize = 1000;

pub fn cancelled() -> anyhow::Error {
    anyhow!("Cancelled.")
}

pub fn size(bytes: u64) -> String {
    format!("{}B", crate::base::text::short_count(bytes))
}
