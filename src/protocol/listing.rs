//! Lists that are too long, or too slow to search, to hand to a client whole. The session keeps the list, and the
//! client asks for the rows that it shows.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::choice::Choice;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub title: String,
    pub placeholder: String,
    /// Those that work, and what each does.
    pub keys: Vec<(Key, String)>,
    /// To begin with.
    pub search: Search,
    /// Whether Esc leads back to the list that this one was opened from.
    pub is_nested: bool,
}

impl Heading {
    pub fn new(title: &str, placeholder: &str, keys: &[(Key, &str)]) -> Self {
        let keys = keys.iter().map(|&(key, does)| (key, does.into())).collect();
        Self { title: title.into(), placeholder: placeholder.into(), keys, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub text: String,
    /// How often [`Key::Cycle`] was pressed.
    pub view: usize,
}

/// The client decides which chord each is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Key {
    Choose,
    /// Chooses, with a variation.
    Alternate,
    Label,
    Delete,
    /// Changes the search's `view`. Every other key closes the list.
    Cycle,
}

/// From the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    Search(Search),
    /// Asks for the rows at these places of the latest result, and for the preview of the one at `selected`.
    Fetch {
        places: Range<usize>,
        selected: usize,
    },
    /// With no id if the key came before the latest search's result, and so means the row that this starts on.
    Pressed(Key, Option<usize>),
}

/// From the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Update {
    /// A result, with the rows around its cursor.
    Found(Search, Listing, Page),
    Fetched(Page),
}

/// The result of one search. A row is named by an id, which stays the same from one search to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// In the order to show them.
    pub ids: Vec<usize>,
    /// The row that the cursor starts on, if not the first.
    pub cursor: Option<usize>,
    /// As in `12 of 340`.
    pub status: String,
    /// Whether searching again would find more.
    pub is_partial: bool,
}

impl Listing {
    /// The place of the row that the cursor starts on.
    pub fn start(&self) -> usize {
        self.ids.iter().position(|&id| Some(id) == self.cursor).unwrap_or(0)
    }
}

/// Some rows with their ids, and the preview of the one at the cursor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub rows: Vec<(usize, Choice)>,
    pub preview: Option<String>,
}
