//! Finding the words that differ between a removed and an added line.

use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

/// Comparing takes time by the square of a line's length, so longer lines and later pairs are tinted whole.
const LONGEST_COMPARED: usize = 500;
const MOST_PAIRS: usize = 400;

/// The bytes of a line that have changed.
pub type Words = Vec<Range<usize>>;

/// It counts its comparisons, over all the changes of a file.
pub struct Pairing {
    budget: usize,
}

impl Default for Pairing {
    fn default() -> Self {
        Self { budget: MOST_PAIRS }
    }
}

impl Pairing {
    /// The words of each removed line, and then of each added one.
    pub fn words(&mut self, removed: &[&str], added: &[&str]) -> Vec<Words> {
        let mut words = vec![Words::new(); removed.len() + added.len()];
        let mut unpaired = 0;
        for (old, text) in removed.iter().enumerate() {
            // A line may have been inserted ahead of the one that replaces this.
            let found = (unpaired..added.len()).take(self.budget.min(3)).find_map(|new| {
                self.budget -= 1;
                Some((new, compare(text, added[new])?))
            });
            if let Some((new, [before, after])) = found {
                words[old] = before;
                words[removed.len() + new] = after;
                unpaired = new + 1;
            }
        }
        words
    }
}

/// `None` if the lines have too little in common for the difference to be of help.
fn compare(old: &str, new: &str) -> Option<[Words; 2]> {
    if old.len().max(new.len()) > LONGEST_COMPARED {
        return None;
    }
    let sides = [split(old), split(new)];
    let mut changed = [Words::new(), Words::new()];
    let mut ends = [0; 2];
    let mut common = 0;
    for step in capture_diff_slices(Algorithm::Myers, &sides[0], &sides[1]) {
        let is_equal = matches!(step, DiffOp::Equal { .. });
        for (side, range) in [step.old_range(), step.new_range()].into_iter().enumerate() {
            let text = sides[side][range].concat();
            let start = ends[side];
            ends[side] += text.len();
            if is_equal {
                common += text.trim().len();
            } else if !text.is_empty() {
                changed[side].push(start..ends[side]);
            }
        }
    }
    (common > 0 && common * 5 >= 2 * (old.trim().len() + new.trim().len())).then_some(changed)
}

/// Unicode keeps `a.b` and `a:b` together, which in code are two names.
fn split(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut word in line.split_word_bounds() {
        while let Some(at) = word.find(['.', ':', ',']).filter(|_| word.len() > 1) {
            words.extend([&word[..at], &word[at..=at]]);
            word = &word[at + 1..];
        }
        words.push(word);
    }
    words
}
