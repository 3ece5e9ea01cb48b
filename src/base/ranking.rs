//! Ordering rows by how well they match what the user has typed.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Matcher, Utf32Str};

/// How well a row matches. The lower is the better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// Some word is there only as letters in order.
    pub is_scattered: bool,
    distance: usize,
    score: Reverse<u32>,
}

/// Matches rows against typed words, none of which is syntax.
pub struct Ranker {
    words: Vec<(String, Atom)>,
    matcher: Matcher,
    buffer: Vec<char>,
}

impl Ranker {
    pub fn new(typed: &str) -> Self {
        let atom = |word| Atom::new(word, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false);
        let words = typed.split_whitespace().map(|word| (word.to_lowercase(), atom(word))).collect();
        Self { words, matcher: Matcher::default(), buffer: Vec::new() }
    }

    /// Every word must match: as part of the label, else of the description, else as letters of the label in order.
    pub fn fit(&mut self, label: &str, description: &str) -> Option<Fit> {
        let mut fit = Fit::default();
        for (word, atom) in &self.words {
            let score = atom.score(Utf32Str::new(label, &mut self.buffer), &mut self.matcher);
            let label = label.to_lowercase();
            let description = description.to_lowercase();
            let is_name = label.rsplit('/').next() == Some(word) || label == *word;
            let ways = [is_name, label.contains(word), description.contains(word), score.is_some()];
            let distance = ways.iter().position(|&fits| fits)?;
            fit.is_scattered |= distance == ways.len() - 1;
            fit.distance += distance;
            fit.score.0 += u32::from(score.unwrap_or(0));
        }
        Some(fit)
    }
}
