//! Sessions on disk: the journal, and the blobs and artifacts beside it.

mod artifacts;

pub use artifacts::Artifacts;
