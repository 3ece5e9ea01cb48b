//! What the catalogue keeps of one journal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;

use crate::base::text;
use crate::conversation::message::{Message, text_of};
use crate::session::index::LINE_LIMIT;
use crate::session::{Title, record};

/// Of one message, which may be a pasted log.
const MESSAGE_BYTES: usize = 16 << 10;
/// Begins each line of the user's in [`Gist::said`].
pub const USER_MARK: &str = "❯ ";

#[derive(Default)]
pub struct Gist {
    pub title: String,
    pub cwd: String,
    pub prompts: u32,
    /// What the user and the model said on every branch, one message a line.
    pub said: String,
}

impl Gist {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut reader = BufReader::with_capacity(64 << 10, File::open(path)?);
        let mut gist = Self::default();
        let mut title = Title::default();
        let mut line = Vec::new();
        let mut opening = None;
        while reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? > 0 {
            // Results are most of a journal.
            let is_result = memmem::find(&line[..line.len().min(256)], br#""role":"toolResult""#).is_some();
            let record: Value = if is_result { None } else { record::decode(&line) }.unwrap_or_default();
            line.clear();
            match record["type"].as_str().unwrap_or_default() {
                "title" | "title_change" => title.update(&record),
                "session" => {
                    title.update(&record);
                    gist.cwd = record["cwd"].as_str().unwrap_or_default().into();
                }
                "message" => match Message::deserialize(&record["message"]) {
                    Ok(Message::User(user)) => {
                        let text = text_of(&user.content);
                        opening.get_or_insert_with(|| Title::new(own_words(&text), false).text);
                        gist.prompts += 1;
                        gist.add(USER_MARK, own_words(&text));
                    }
                    Ok(Message::Assistant(reply)) => gist.add("  ", &reply.text()),
                    _ => {}
                },
                _ => {}
            }
        }
        gist.title = if title.text.is_empty() { opening.unwrap_or_default() } else { title.text };
        Ok(gist)
    }

    fn add(&mut self, mark: &str, text: &str) {
        let words: Vec<_> = text::head(text, MESSAGE_BYTES).split_whitespace().collect();
        if !words.is_empty() {
            self.said.extend([mark, &words.join(" "), "\n"]);
        }
    }
}

/// The user's own words in a prompt, which come after any attached files.
pub fn own_words(prompt: &str) -> &str {
    prompt.rsplit("</file>").next().unwrap_or(prompt)
}
