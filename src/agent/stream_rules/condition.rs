//! A rule's `condition`: a regular expression as JavaScript reads it.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

/// How far before new text a match may begin and still be found while the reply streams.
const REACH: usize = 1024;

pub enum Condition {
    Linear(Regex),
    /// Has look-around or a back-reference. Text yet to come could undo its match, so it waits for the whole reply.
    Backtracking(fancy_regex::Regex),
}

impl Condition {
    pub fn new(source: &str) -> Result<Self> {
        let source = translate(source);
        Ok(match Regex::new(&source) {
            Ok(linear) => Self::Linear(linear),
            Err(_) => Self::Backtracking(fancy_regex::Regex::new(&source)?),
        })
    }

    /// Fails if it has to backtrack too often.
    pub fn matches(&self, text: &str) -> Result<bool> {
        Ok(match self {
            Self::Linear(regex) => regex.is_match(text),
            Self::Backtracking(regex) => regex.is_match(text)?,
        })
    }

    /// Whether `text`, which is new from `fresh` on, matches however it goes on.
    pub fn matches_already(&self, text: &str, fresh: usize) -> bool {
        let Self::Linear(regex) = self else { return false };
        let start = text.floor_char_boundary(fresh.saturating_sub(REACH));
        // At the very end, `\b` and `$` hold only until the next character arrives.
        regex.shortest_match_at(text, start).is_some_and(|end| end < text.len())
    }
}

/// Escapes what JavaScript takes literally and Rust does not.
fn translate(source: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|\{").expect("it is valid")
    });
    static IN_CLASS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\[wdsWDS]-|-\\[wdsWDS]|\\.|[\[&~]").expect("it is valid"));
    let in_class = |found: &Captures| match &found[0] {
        special @ ("[" | "&" | "~") => format!(r"\{special}"),
        angle @ (r"\<" | r"\>") => angle[1..].into(),
        no_range if no_range.len() == 3 => no_range.replace('-', r"\-"),
        escape => escape.into(),
    };
    let token = |found: &Captures| match &found[0] {
        "[^]" => r"[\s\S]".into(),
        "{" => r"\{".into(),
        angle @ (r"\<" | r"\>") => angle[1..].into(),
        class if class.starts_with('[') => format!("[{}", IN_CLASS.replace_all(&class[1..], in_class)),
        other => other.to_owned(),
    };
    TOKEN.replace_all(source, token).into()
}
