//! What counts as a check, what it says, and which code it speaks for. Nothing here runs anything.
//!
//! The shell tool asks this which commands to watch, and contracts, `/prove` and `/bisect` ask it what they have shown.

mod declarations;
mod finder;
mod line;
mod outcome;
mod outline;
mod programs;
mod reach;
mod scripts;
mod selection;
mod services;
mod source;
pub mod summary;
#[cfg(test)]
mod tests;

pub use self::declarations::{Test, names_test, with_inline_tests_of};
pub use self::line::{Check, checks_in, makes_files};
pub use self::outcome::{outcome_of_line, with_their_runs};
pub use self::outline::{MarkKind, Outline};
pub use self::programs::Scope;
pub use self::scripts::package_script_of;
pub use self::selection::Selection;
pub use self::services::{ServiceUse, service_use_in};
pub use self::source::{
    Language, Role, is_built, is_cache, is_in_output_folder, is_made_by_tools, is_settings, is_test_support,
};

fn regex(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("it is valid")
}

/// `list` is words with spaces between them.
fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}
