//! The tools that look at files and change them: `read`, `write`, `edit`, `grep`, `glob`, `lsp` and the `ast` tools.
//!
//! Imports run one way. From the bottom: `output` and `text`; `formats`, `plan` and `seen`; `diagnostics`; `context`;
//! `paths`; `reading`, `searching` and `editing`; `ast` and `lsp`; `file_tools`; `conversation`.

mod ast;
mod context;
mod conversation;
mod diagnostics;
mod editing;
mod file_tools;
mod formats;
mod lsp;
mod output;
mod paths;
mod plan;
mod reading;
mod searching;
mod seen;
#[cfg(test)]
mod tests;
mod text;

pub use self::context::authors::Authors;
pub use self::file_tools::FileTools;
pub use self::formats::extractor_main::serve as serve_extractor;
pub use self::text::header::parse_header as patch_header;
