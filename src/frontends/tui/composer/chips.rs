//! Short labels that stand in the draft for large pastes and for images.

use std::ffi::OsStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::conversation::attach;
use crate::conversation::message::{Image, Input};
use crate::protocol::escape::Escape;

const LARGE_LINES: usize = 10;
const LARGE_BYTES: usize = 4000;
/// Chips outlive their draft, so that the history, undo and the kill ring can bring them back.
const KEPT_CHIPS: usize = 100;
const KEPT_BYTES: usize = 32 << 20;
const NAME_BYTES: usize = 40;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Loading,
    Text(String),
    Image(Image),
}

#[derive(Clone)]
pub struct Chip {
    pub label: String,
    pub content: Arc<Content>,
}

impl Chip {
    /// Tells chips apart without comparing their content.
    pub fn identity(&self) -> *const Content {
        Arc::as_ptr(&self.content)
    }
}

/// A stretch of a draft.
pub enum Segment {
    Typed(String),
    Chip(Chip),
}

#[derive(Default)]
pub struct Chips {
    /// Oldest first.
    chips: Vec<Chip>,
    pastes: usize,
    images: usize,
}

pub fn is_large(text: &str) -> bool {
    text.len() > LARGE_BYTES || text.lines().count() > LARGE_LINES
}

/// `draft`, taken apart at the labels of its chips. One that is still loading stands for nothing yet.
pub fn segments(draft: &str, chips: &[Chip]) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut taken = 0;
    for (at, _) in draft.match_indices('[') {
        let is_here = |chip: &&Chip| at >= taken && draft[at..].starts_with(&chip.label);
        if let Some(chip) = chips.iter().find(is_here).filter(|chip| *chip.content != Content::Loading) {
            segments.push(Segment::Typed(draft[taken..at].into()));
            segments.push(Segment::Chip(chip.clone()));
            taken = at + chip.label.len();
        }
    }
    segments.push(Segment::Typed(draft[taken..].into()));
    segments
}

impl Chips {
    pub fn all(&self) -> &[Chip] {
        &self.chips
    }

    /// The text of another omp's draft, whose chips are numbered anew among these.
    pub fn adopt(&mut self, segments: Vec<Segment>) -> String {
        let mut draft = String::new();
        for segment in segments {
            match segment {
                Segment::Typed(text) => draft += &text,
                Segment::Chip(Chip { label, content }) => {
                    let count = if matches!(*content, Content::Text(_)) { &mut self.pastes } else { &mut self.images };
                    *count += 1;
                    let (kind, rest) = label.split_once('#').unwrap_or(("[Paste ", "]"));
                    let label = format!("{kind}#{count}{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()));
                    draft += &label;
                    self.chips.push(Chip { label, content });
                }
            }
        }
        draft
    }

    /// `text` itself, or a label for it if it is large. What could run as a command or as code is never hidden.
    pub fn fold(&mut self, text: &str) -> String {
        if is_large(text) && Escape::parse(text).is_none() { self.add_text("Paste", text) } else { text.into() }
    }

    /// A draft that expands to `input`, give or take labels for its images.
    pub fn fold_input(&mut self, input: Input) -> String {
        let (files, typed) = attach::split(&input.text);
        let mut draft = if files.is_empty() { String::new() } else { self.add_text("Files", files) };
        draft += &self.fold_pastes(typed);
        for image in input.images.into_iter().map(Content::Image) {
            if !self.chips.iter().any(|chip| draft.contains(&chip.label) && *chip.content == image) {
                draft += &self.add_image(None, image);
            }
        }
        draft
    }

    /// `text` with a label in place of each paste that has one. A paste at the very end has lost its last line break.
    pub fn fold_pastes(&self, text: &str) -> String {
        let pastes = self.chips.iter().rev().filter_map(|Chip { label, content }| match &**content {
            Content::Text(paste) if is_large(paste.trim_end()) => Some((label, paste)),
            _ => None,
        });
        pastes.fold(text.to_owned(), |text, (label, paste)| match text.strip_suffix(paste.trim_end()) {
            Some(before) => format!("{before}{label}"),
            None => text.replace(paste, label),
        })
    }

    fn add_text(&mut self, kind: &str, text: &str) -> String {
        self.pastes += 1;
        let size = match text.lines().count() {
            1 => format!("{} characters", text.chars().count()),
            lines => format!("{lines} lines"),
        };
        let label = format!("[{kind} #{}, {size}]", self.pastes);
        self.chips.push(Chip { label: label.clone(), content: Content::Text(text.into()).into() });
        label
    }

    pub fn add_image(&mut self, name: Option<&OsStr>, content: Content) -> String {
        self.images += 1;
        let name = name.map(|name| format!(", {}", text::tail(&name.to_string_lossy(), NAME_BYTES)));
        let label = format!("[Image #{}{}]", self.images, name.unwrap_or_default());
        self.chips.push(Chip { label: label.clone(), content: content.into() });
        label
    }

    pub fn fill(&mut self, label: &str, content: Content) {
        if let Some(chip) = self.chips.iter_mut().find(|chip| chip.label == label) {
            chip.content = content.into();
        }
    }

    pub fn is_loading(&self, draft: &str) -> bool {
        self.chips.iter().any(|chip| *chip.content == Content::Loading && draft.contains(&chip.label))
    }

    /// Forgets the oldest chips that are not in `draft`, and returns the labels of the rest.
    pub fn prune(&mut self, draft: &str) -> Vec<String> {
        let size = |content: &Content| match content {
            Content::Loading => 0,
            Content::Text(text) => text.len(),
            Content::Image(image) => image.data.len(),
        };
        let mut count = self.chips.len();
        let mut bytes: usize = self.chips.iter().map(|chip| size(&chip.content)).sum();
        self.chips.retain(|Chip { label, content }| {
            let stays = (count <= KEPT_CHIPS && bytes <= KEPT_BYTES) || draft.contains(label);
            if !stays {
                count -= 1;
                bytes -= size(content);
            }
            stays
        });
        self.chips.iter().map(|chip| chip.label.clone()).collect()
    }

    /// An image's label stays in the text, which can then refer to it. A label within a paste is only text.
    pub fn expand(&self, draft: &str) -> Input {
        let mut input = Input::default();
        for segment in segments(draft, &self.chips) {
            match segment {
                Segment::Typed(text) => input.text += &text,
                Segment::Chip(chip) => match &*chip.content {
                    Content::Text(text) => input.text += text,
                    Content::Image(image) => {
                        input.text += &chip.label;
                        if !input.images.contains(image) {
                            input.images.push(image.clone());
                        }
                    }
                    Content::Loading => input.text += &chip.label,
                },
            }
        }
        input
    }
}
