//! Renaming a symbol, and saying how far the rename reached.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::base::text::counted;
use crate::conversation::message::{Part, text_of};
use crate::interfaces::tool::ToolOutput;
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::{Change, Plan};
use crate::tools::files::searching::grep;
use crate::tools::files::text::document::Document;

const MOST_REMAINS: usize = 20;

#[derive(Clone)]
pub struct Rename {
    pub plan: Plan,
    pub old_name: String,
    pub new_name: String,
}

impl Rename {
    pub async fn propose(self, files: &FileContext) -> Result<ToolOutput> {
        files.propose(&format!("A preview; no file has changed. It renames {}.", self.extent()), self.plan).await
    }

    /// A server leaves comments, strings and other languages alone, so the project is then searched for the old name.
    pub async fn carry_out(self, files: &FileContext, cancel: &CancellationToken) -> Result<ToolOutput> {
        let extent = self.extent();
        let mut output = files.carry_out(self.plan, true, cancel).await?;
        if output.is_error {
            return Ok(output);
        }
        let request = grep::Request::for_word(&self.old_name, MOST_REMAINS);
        let remains = match files.run_blocking(cancel, move |files, cancel| grep::grep(files, &request, cancel)).await {
            Ok(found) => text_of(&found.content),
            Err(error) => format!("The search failed: {error:#}"),
        };
        if let Some(Part::Text { text }) = output.content.first_mut() {
            *text = format!("Renamed {extent}.\n\n{text}\n\nWhere the word `{}` remains:\n{remains}", self.old_name);
        }
        Ok(output)
    }

    fn extent(&self) -> String {
        let places = counted(self.plan.changes.iter().map(|change| self.places_in(change)).sum(), "place");
        let files = counted(self.plan.changes.len(), "file");
        format!("`{}` to `{}` at {places} in {files}", self.old_name, self.new_name)
    }

    /// Goes by the texts, since some servers send one edit for a whole file. An alias gains the new name without
    /// losing the old, and dropping one does the opposite.
    fn places_in(&self, change: &Change) -> usize {
        let lost = count(&change.old, &self.old_name).saturating_sub(count(&change.new, &self.old_name));
        let gained = count(&change.new, &self.new_name).saturating_sub(count(&change.old, &self.new_name));
        lost.max(gained)
    }
}

fn count(document: &Option<Document>, word: &str) -> usize {
    document.as_ref().map_or(0, |document| occurrences(&document.text, word).count())
}

/// The offsets at which `word` is not part of a longer one.
pub fn occurrences<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let stands_alone =
        move |at: &usize| !text[..*at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word);
    text.match_indices(word).map(|(at, _)| at).filter(stands_alone)
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
