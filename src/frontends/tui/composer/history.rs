//! The prompts that Up and Down walk through.

use std::collections::HashSet;

pub const LIMIT: usize = 1000;

#[derive(Default)]
pub struct History {
    /// Oldest first, each once.
    entries: Vec<String>,
    /// The entry on show, and the draft that it displaced.
    browsing: Option<(usize, String)>,
}

impl History {
    pub fn push(&mut self, text: &str) {
        self.browsing = None;
        if !text.trim().is_empty() {
            self.entries.retain(|entry| entry != text);
            if self.entries.len() >= LIMIT {
                self.entries.remove(0);
            }
            self.entries.push(text.into());
        }
    }

    pub fn put_earlier(&mut self, mut earlier: Vec<String>) {
        let known: HashSet<_> = self.entries.iter().map(|entry| entry.trim()).collect();
        earlier.retain(|entry| !known.contains(entry.trim()));
        if let Some((index, _)) = &mut self.browsing {
            *index += earlier.len();
        }
        self.entries.splice(..0, earlier);
    }

    /// An entry that has been changed is a draft, which the next entry must not overwrite.
    pub fn is_showing(&self, text: &str) -> bool {
        self.browsing.as_ref().is_some_and(|(index, _)| self.entries[*index] == text)
    }

    /// What the user was writing before they went up to the entry `shown`, or else `shown` itself.
    pub fn draft_behind<'a>(&'a self, shown: &'a str) -> &'a str {
        match &self.browsing {
            Some((_, draft)) if !draft.is_empty() && self.is_showing(shown) => draft,
            _ => shown,
        }
    }

    /// What to show in place of `text`: an earlier (-1) or later (1) entry, or the draft again.
    pub fn step(&mut self, step: isize, text: &str) -> Option<String> {
        if !self.is_showing(text) {
            self.browsing = None;
        }
        let index = self.browsing.as_ref().map_or(self.entries.len(), |(index, _)| *index).checked_add_signed(step)?;
        let draft = self.browsing.take().map(|(_, draft)| draft);
        let Some(entry) = self.entries.get(index) else { return draft };
        self.browsing = Some((index, draft.unwrap_or_else(|| text.into())));
        Some(entry.clone())
    }
}
