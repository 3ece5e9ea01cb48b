//! A compaction entry, and what the model is shown for it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::message::{Image, Message, Note, Part};
use crate::base::text::short_count;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    pub summary: String,
    pub first_kept_entry_id: Option<String>,
    /// Format 1's way to say the same. The header has index 0.
    #[serde(skip_serializing)]
    pub first_kept_entry_index: Option<u32>,
    pub tokens_before: u64,
    pub tokens_after: Option<u64>,
    pub method: Option<String>,
    pub preserve_data: Value,
}

impl Compaction {
    /// The message that stands for everything before the first kept entry.
    pub fn message(&self) -> Message {
        let archive = &self.preserve_data["snapcompact"];
        let content = if archive.is_object() {
            let edge = |name: &str| archive[name].as_str().filter(|text| !text.is_empty()).map(Part::text);
            let frames = archive["frames"].as_array().into_iter().flatten();
            let pages: Option<Vec<_>> = frames.map(|frame| Image::deserialize(frame).ok().map(Part::Image)).collect();
            let history = match pages.filter(|pages| !pages.is_empty()) {
                Some(pages) => edge("textHead").into_iter().chain(pages).chain(edge("textTail")).collect(),
                None => Vec::from_iter(edge("text")),
            };
            [vec![Part::text(&self.summary)], history].concat()
        } else {
            vec![Part::text(format!("This summary replaces the earlier conversation.\n\n{}", self.summary))]
        };
        let details = json!({"label": self.label()});
        Message::Note(Note { kind: "compactionSummary".into(), content, display: true, details, timestamp: 0 })
    }

    /// As in `soft-compacted 256K→20K`.
    fn label(&self) -> String {
        let name = match self.method.as_deref() {
            Some("soft") => "soft-compacted",
            Some("remote") => "remote-compacted",
            Some("handoff") => "handed-off",
            Some("snapcompact") => "snap-compacted",
            _ => "compacted",
        };
        match self.tokens_after {
            Some(after) => format!("{name} {}→{}", short_count(self.tokens_before), short_count(after)),
            None => name.into(),
        }
    }
}
