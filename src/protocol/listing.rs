//! Lists that are too long, or too slow to search, to hand to a front end whole. The session keeps the list, and the
//! front end asks for the rows that it shows.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Matcher, Utf32Str};
use tokio::sync::{mpsc, watch};

use super::dialog::Choice;

/// A row is named by an id, which stays the same from one search to the next. Reading one must be quick.
pub trait Rows: Send + Sync {
    fn row(&self, id: usize) -> Choice;

    /// Shown under the list for the row at the cursor.
    fn preview(&self, id: usize) -> String;
}

/// The result of one search.
#[derive(Clone)]
pub struct Listing {
    pub rows: Arc<dyn Rows>,
    /// In the order to show them.
    pub ids: Arc<[usize]>,
    /// The row that the cursor starts on, if not the first.
    pub cursor: Option<usize>,
    /// As in `12 of 340`.
    pub status: String,
    /// Whether searching again would find more.
    pub is_partial: bool,
}

impl fmt::Debug for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.status)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    pub text: String,
    /// How often [`Key::Cycle`] was pressed.
    pub view: usize,
}

/// The front end decides which chord each is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Choose,
    /// Chooses, with a variation.
    Alternate,
    Label,
    /// Changes the search's `view`. Every other key closes the list.
    Cycle,
}

#[derive(Debug, PartialEq)]
pub enum Signal {
    Search(Search),
    /// With no id if the key came before the latest search's result, and so means the row that this starts on.
    Pressed(Key, Option<usize>),
}

#[derive(Clone, Debug, Default)]
pub struct Heading {
    pub title: &'static str,
    pub placeholder: &'static str,
    /// Those that work, and what each does.
    pub keys: &'static [(Key, &'static str)],
    /// To begin with.
    pub search: Search,
}

/// A front end's end of a list. Dropping it declines.
#[derive(Debug)]
pub struct Feed {
    pub heading: Heading,
    pub signals: mpsc::UnboundedSender<Signal>,
    /// The latest result, and the search that it answers.
    pub results: watch::Receiver<Option<(Search, Listing)>>,
}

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
            let (label, description) = (label.to_lowercase(), description.to_lowercase());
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
