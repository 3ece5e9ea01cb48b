//! Which lines the model has been shown, for `edit.enforceSeenLines`.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// The lines shown, by the tag of a file's version. It goes by the text of results, so it cannot disagree with what was shown.
#[derive(Default)]
pub struct ShownLines(HashMap<u16, BTreeSet<usize>>);

impl ShownLines {
    /// Takes in the `N:` rows under each `[path#TAG]` or `## name#TAG`.
    pub fn note(&mut self, shown: &str) {
        let mut tag = None;
        for row in shown.lines() {
            let number =
                row.trim_start_matches(['*', '+', ' ']).split_once(':').and_then(|(number, _)| number.parse().ok());
            match (number, tag) {
                (Some(number), Some(tag)) => _ = self.0.entry(tag).or_default().insert(number),
                _ if row.starts_with(['[', '#']) => tag = tag_in(row).or(tag),
                _ => {}
            }
        }
    }

    /// The first of these lines, counted from 0, that was not shown. The answer counts from 1.
    pub fn first_unseen(&self, tag: u16, lines: Range<usize>) -> Option<usize> {
        lines.map(|index| index + 1).find(|number| self.0.get(&tag).is_none_or(|seen| !seen.contains(number)))
    }
}

fn tag_in(header: &str) -> Option<u16> {
    let (_, tag) = header.trim_end_matches(']').rsplit_once('#')?;
    u16::from_str_radix(tag, 16).ok().filter(|_| tag.len() == 4)
}
