//! A compaction entry, and what a model is shown for it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::base::text::short_count;
use crate::conversation::details::SUMMARY_KIND;
use crate::conversation::message::{Dense, Image, Message, Note, Part};
use crate::conversation::tokens;

const RESPONSES: &str = "openai-responses";
const LEAD_IN: &str = include_str!("compacted.md");

/// What a model can make of compacted history. The default can read only text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reader {
    pub api: &'static str,
    pub provider: String,
    /// The most pages that a request may hold, and their most bytes of base64.
    pub pages: (usize, usize),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    /// All that is passed on as text, so that omp 18 passes it on too.
    pub summary: String,
    pub first_kept_entry_id: Option<String>,
    /// Format 1's way to say the same. The header has index 0.
    #[serde(skip_serializing)]
    pub first_kept_entry_index: Option<u32>,
    /// The last entry that `openai_remote_compaction` covers, if that is not the one before this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_replay_through_entry_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub tokens_before: u64,
    #[serde(deserialize_with = "or_default")]
    pub tokens_after: Option<u64>,
    pub method: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub details: Files,
    #[serde(deserialize_with = "or_default")]
    pub preserve_data: Preserved,
}

/// Over all the history that the compaction stands for, least recently used first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Files {
    pub read_files: Vec<String>,
    pub modified_files: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Preserved {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapcompact: Option<Pages>,
    #[serde(rename = "omp.compaction")]
    pub own: Option<Own>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub openai_remote_compaction: Option<ForeignNative>,
}

/// History drawn as pictures, between two edges that stay text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pages {
    /// Empty if any of them has been lost.
    #[serde(deserialize_with = "or_default")]
    pub frames: Vec<Frame>,
    /// The source of the edges and the frames together.
    pub text: String,
    pub text_head: String,
    pub text_tail: String,
    pub total_chars: usize,
}

/// One page. omp 18 leaves out a page that does not state its measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    #[serde(flatten)]
    pub image: Image,
    #[serde(default)]
    pub cols: usize,
    #[serde(default)]
    pub rows: usize,
    #[serde(default)]
    pub chars: usize,
}

/// What only we write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Own {
    /// The method's part of the summary, for the next pass to build on.
    pub body: String,
    /// US dollars spent on the session until now.
    pub cost: f64,
    /// What the pages or the native items cost.
    #[serde(deserialize_with = "crate::conversation::message::stored_count")]
    pub dense_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A provider's own compaction. If there is no `body` beside it, nobody else can read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub api: String,
    pub provider: String,
    pub items: Vec<Value>,
}

/// omp 18's record of OpenAI's compaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ForeignNative {
    provider: String,
    replacement_history: Vec<Value>,
    #[serde(default)]
    compaction_item: Value,
}

impl Compaction {
    /// The message that stands for everything before the first kept entry. With no reader, every form is accepted.
    pub fn message(&self, reader: Option<&Reader>) -> Message {
        let own = self.preserve_data.own.as_ref();
        let said = |summary: &str| Part::text(format!("{LEAD_IN}\n{}", summary.trim()));
        let mut note = Note {
            kind: SUMMARY_KIND.into(),
            content: vec![said(&self.summary)],
            display: true,
            details: json!({"label": self.label()}),
            ..Note::default()
        };
        if let Some(items) = self.native_for(reader) {
            let guess = || tokens::of_text(&json!(items).to_string());
            note.dense =
                Some(Dense::Native { tokens: own.map_or_else(guess, |own| own.dense_tokens), items: items.into() });
            note.content =
                vec![said(own.and_then(|own| self.summary.strip_prefix(&own.body)).unwrap_or(&self.summary))];
        } else if let Some(pages) = &self.preserve_data.snapcompact {
            let as_text = vec![said(&self.summary), Part::text(&pages.text)];
            let count = pages.frames.len();
            let bytes = pages.frames.iter().map(|frame| frame.image.data.len()).sum::<usize>();
            if count == 0 || reader.is_some_and(|reader| count > reader.pages.0 || bytes > reader.pages.1) {
                note.content = as_text;
            } else {
                note.content.push(Part::text(&pages.text_head));
                note.content.extend(pages.frames.iter().map(|frame| Part::Image(frame.image.clone())));
                note.content.push(Part::text(&pages.text_tail));
                let tokens = own.map_or(count as u64 * 2 * tokens::IMAGE, |own| own.dense_tokens);
                note.dense = Some(Dense::Pages { tokens, as_text });
            }
        }
        Message::Note(note)
    }

    /// Says the same again as omp 18 would, if this is OpenAI's result, which it could not otherwise pass on.
    pub fn share_with_omp(&mut self, last_covered: &str) {
        let native = self.preserve_data.own.as_ref().and_then(|own| own.native.as_ref());
        let Some(Native { provider, items, .. }) = native.filter(|native| native.api == RESPONSES) else { return };
        let carried =
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": self.summary}]});
        let provider = provider.clone();
        let compaction_item = items[0].clone();
        let replacement_history = [&items[..], &[carried]].concat();
        self.preserve_data.openai_remote_compaction =
            Some(ForeignNative { provider, replacement_history, compaction_item });
        self.provider_replay_through_entry_id = Some(last_covered.into());
    }

    fn is_foreign_native(&self) -> bool {
        self.preserve_data.own.is_none() && self.preserve_data.openai_remote_compaction.is_some()
    }

    /// The earlier history as the next pass can read it; `None` if only its provider can.
    pub fn readable(&self) -> Option<&str> {
        let Preserved { snapcompact, own, openai_remote_compaction } = &self.preserve_data;
        match (snapcompact, own) {
            (Some(pages), _) => Some(&pages.text),
            (_, Some(own)) => (own.native.is_none() || !own.body.is_empty()).then_some(&own.body),
            _ => openai_remote_compaction.is_none().then_some(&self.summary),
        }
    }

    pub(super) fn is_readable_by(&self, reader: Option<&Reader>) -> bool {
        self.readable().is_some() || self.native_for(reader).is_some()
    }

    pub(super) fn is_dense(&self) -> bool {
        self.preserve_data.snapcompact.is_some() || self.native_for(None).is_some()
    }

    pub(super) fn first_kept(&self) -> Option<&str> {
        self.first_kept_entry_id.as_deref().filter(|_| !self.is_foreign_native())
    }

    /// The last entry inside one of omp 18's native results, if it was made ahead of time.
    pub(super) fn replayed_through(&self) -> Option<&str> {
        self.provider_replay_through_entry_id.as_deref().filter(|_| self.is_foreign_native())
    }

    fn native_for(&self, reader: Option<&Reader>) -> Option<&[Value]> {
        let Preserved { own, openai_remote_compaction: foreign, .. } = &self.preserve_data;
        let own = own.as_ref().and_then(|own| own.native.as_ref()).map(|own| (&*own.api, &own.provider, &own.items));
        let foreign = foreign.as_ref().map(|it| (RESPONSES, &it.provider, &it.replacement_history));
        let (api, provider, items) = own.or(foreign)?;
        reader.is_none_or(|reader| reader.api == api && reader.provider == *provider).then_some(items)
    }

    /// As in `soft-compacted 256K→20K`.
    fn label(&self) -> String {
        let name = match self.method.as_deref() {
            Some("soft") => "soft-compacted",
            Some("remote") => "remote-compacted",
            Some("handoff") => "handed-off",
            Some("snapcompact") => "snap-compacted",
            Some("truncate") => "truncated",
            _ => "compacted",
        };
        match self.tokens_after {
            Some(after) => format!("{name} {}→{}", short_count(self.tokens_before), short_count(after)),
            None => name.into(),
        }
    }
}

/// Extensions put what they like in these fields, which must not cost the summary.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}
