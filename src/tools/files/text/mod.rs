//! Text files as the model sees them: decoding, editing in memory, diffs and headers.

pub mod diff;
pub mod document;
pub mod encoding;
pub mod header;
pub mod lsp_edits;
