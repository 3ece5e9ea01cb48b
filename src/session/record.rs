//! One line of a journal, to and from JSON.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Title;
use crate::base::text::{self, without_lone_surrogates};
use crate::protocol::event::SessionHeader;

/// omp 18 keeps a session's title in a first line of exactly this length, so that it can rewrite it in place.
const TITLE_LINE_BYTES: usize = 256;

/// The lines of a journal, which omp 18 may have compressed.
pub fn open(journal: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(journal)?;
    let is_compressed = journal.extension().is_some_and(|extension| extension == "gz");
    Ok(if is_compressed { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// `None` for a damaged line.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let text = encoding_rs::UTF_8.decode_with_bom_removal(line).0;
    serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_lone_surrogates(&text))).ok()
}

pub fn timestamp(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}

/// The title line and the header that begin a journal.
pub fn preamble(header: &SessionHeader, title: &Title) -> String {
    let source = title.source();
    let title = &title.text;
    let line = |title: &str, pad: usize| {
        let pad = " ".repeat(pad);
        json!({"type": "title", "v": 1, "title": title, "source": source, "updatedAt": header.timestamp, "pad": pad})
            .to_string()
    };
    let mut titles = (0..=title.len().min(TITLE_LINE_BYTES)).rev().map(|bytes| text::head(title, bytes));
    let title = titles.find(|title| line(title, 0).len() < TITLE_LINE_BYTES).unwrap_or_default();
    let pad = (TITLE_LINE_BYTES - 1).saturating_sub(line(title, 0).len());
    format!("{}\n{}\n", line(title, pad), merged(json!({"type": "session"}), json!(header)))
}

/// The fields of `first`, then those of `second` that it lacks.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        for (name, value) in more {
            fields.entry(name).or_insert(value);
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_costs_one_character() {
        let text: String = decode(br#""a\ud83d \ud83d\ude00 \\ud83d \ude00""#).unwrap();
        assert_eq!(text, "a\u{fffd} 😀 \\ud83d \u{fffd}");
    }

    #[test]
    fn the_title_line_has_a_fixed_length() {
        let header = decode(br#"{"id":"x","timestamp":"2026-01-01T00:00:00.000Z"}"#).unwrap();
        for title in ["", "Short", &"界\"".repeat(200)] {
            assert_eq!(
                preamble(&header, &Title { text: title.into(), is_users: true }).find('\n'),
                Some(TITLE_LINE_BYTES - 1)
            );
        }
    }
}
