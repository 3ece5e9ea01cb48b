//! What the model has been shown of each file.

pub mod known_files;
pub mod sent;
pub mod shown_lines;
pub mod snapshots;
