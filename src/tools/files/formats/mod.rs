//! Files that are not plain text, turned into text.

pub mod archive;
mod extractor;
pub mod extractor_main;
pub mod html;
pub mod notebook;
pub mod pdf;
pub mod sqlite;
