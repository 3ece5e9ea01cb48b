//! A source file with its bodies folded.

use std::path::Path;

use crate::base::text::counted;
use crate::tools::files::output::OUTPUT_LIMIT;
use crate::tools::files::text::diff::clipped;
use crate::workspace::syntax;

/// The rows with a footer, and a summary. Unless it `is_wanted`, `None` where folding would hide little.
pub fn outline(path: &Path, name: &str, text: &str, is_wanted: bool) -> Option<(String, String)> {
    let folds = syntax::folds(path, text);
    let total = text.lines().count();
    let first = folds.first()?;
    if !is_wanted && folds.iter().map(|fold| fold.len()).sum::<usize>() < total / 3 {
        return None;
    }
    let mut footer =
        format!("[An outline of {total} lines. Read the folded ones as in {name}:{}-{}]", first.start + 1, first.end);
    let mut rows = String::new();
    let mut folds = folds.iter().peekable();
    for (index, line) in text.lines().enumerate() {
        folds.next_if(|fold| fold.end <= index);
        match folds.peek() {
            Some(fold) if fold.start < index => {}
            _ if rows.len() > OUTPUT_LIMIT / 2 => {
                footer += &format!("\n[It stops here. Continue with {name}:{}, or grep.]", index + 1);
                break;
            }
            Some(fold) if fold.start == index => rows += &format!("… {}-{}\n", index + 1, fold.end),
            _ if line.trim().is_empty() => {}
            _ => rows += &format!("{}:{}\n", index + 1, clipped(line)),
        }
    }
    Some((format!("{rows}\n{footer}"), format!("outline of {}", counted(total, "line"))))
}
