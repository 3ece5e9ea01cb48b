//! Rules about what a call may do, and matching calls against them. Asking the user is the loop's business.

mod call;
mod command;
mod ignore_file;
mod path;
mod rule;
mod saved;
#[cfg(test)]
mod tests;

pub use self::call::{CLAUDE_TOOLS, Call, ClaudeCall, our_name};
pub use self::command::{CommandPattern, Fit};
pub use self::ignore_file::{AIEXCLUDE, IgnoreFile, Ignored, NestedIgnoreFiles};
pub use self::rule::{Anchors, Rule, Rules};
pub use self::saved::SavedPrefixes;

/// Whether `text` is `pattern`, in which `*` stands for any text.
pub fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}
