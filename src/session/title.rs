//! A session's name.

use serde_json::Value;

use crate::base::text;

const MOST_BYTES: usize = 80;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Title {
    /// Empty if the session has none.
    pub text: String,
    pub is_users: bool,
}

impl Title {
    /// Keeps the start of the first line of `text`.
    pub fn new(text: &str, is_users: bool) -> Self {
        let line = text::inert(text.trim().lines().next().unwrap_or_default());
        Self { text: text::head(&line, MOST_BYTES).trim_end().into(), is_users }
    }

    /// Takes in a title line, a header or a `title_change` entry, in file order.
    pub(super) fn update(&mut self, record: &Value) {
        let is_stale_header = record["type"] == "session" && !self.text.is_empty();
        if let Some(text) = record["title"].as_str().filter(|_| !is_stale_header) {
            self.offer(Self {
                text: text.into(),
                is_users: record["source"] == "user" || record["titleSource"] == "user",
            });
        }
    }

    /// An automatic title never replaces the user's.
    pub(super) fn offer(&mut self, title: Self) {
        if !title.text.is_empty() && (title.is_users || !self.is_users) {
            *self = title;
        }
    }

    pub(super) fn source(&self) -> &'static str {
        if self.is_users { "user" } else { "auto" }
    }
}
