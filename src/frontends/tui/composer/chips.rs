//! Short labels that stand in the draft for large pastes and for images.

use std::ffi::OsStr;

use crate::base::escape::Escape;
use crate::base::event::Input;
use crate::base::message::Image;
use crate::base::{attach, text};

const LARGE_LINES: usize = 10;
const LARGE_BYTES: usize = 4000;
/// Chips outlive their draft, so that the history, undo and the kill ring can bring them back.
const KEPT_CHIPS: usize = 100;
const KEPT_BYTES: usize = 32 << 20;
const NAME_BYTES: usize = 40;

#[derive(PartialEq)]
pub enum Content {
    Loading,
    Text(String),
    Image(Image),
}

#[derive(Default)]
pub struct Chips {
    /// Oldest first.
    chips: Vec<(String, Content)>,
    pastes: usize,
    images: usize,
}

pub fn is_large(text: &str) -> bool {
    text.len() > LARGE_BYTES || text.lines().count() > LARGE_LINES
}

impl Chips {
    /// `text` itself, or a label for it if it is large. What could run as a command or as code is never hidden.
    pub fn fold(&mut self, text: &str) -> String {
        if is_large(text) && Escape::parse(text).is_none() { self.add_text("Paste", text) } else { text.into() }
    }

    /// A draft that expands to `input`, give or take labels for its images.
    pub fn fold_input(&mut self, input: Input) -> String {
        let (files, typed) = attach::split(&input.text);
        let mut draft = if files.is_empty() { String::new() } else { self.add_text("Files", files) };
        let pastes = self.chips.iter().rev().filter_map(|(label, content)| match content {
            Content::Text(text) if is_large(text.trim_end()) => Some((label, text)),
            _ => None,
        });
        draft += &pastes.fold(typed.to_owned(), |typed, (label, text)| match typed.strip_suffix(text.trim_end()) {
            Some(before) => format!("{before}{label}"),
            None => typed.replace(text, label),
        });
        for image in input.images.into_iter().map(Content::Image) {
            if !self.chips.iter().any(|(label, content)| draft.contains(label) && *content == image) {
                draft += &self.add_image(None, image);
            }
        }
        draft
    }

    fn add_text(&mut self, kind: &str, text: &str) -> String {
        self.pastes += 1;
        let size = match text.lines().count() {
            1 => format!("{} characters", text.chars().count()),
            lines => format!("{lines} lines"),
        };
        let label = format!("[{kind} #{}, {size}]", self.pastes);
        self.chips.push((label.clone(), Content::Text(text.into())));
        label
    }

    pub fn add_image(&mut self, name: Option<&OsStr>, content: Content) -> String {
        self.images += 1;
        let name = name.map(|name| format!(", {}", text::tail(&name.to_string_lossy(), NAME_BYTES)));
        let label = format!("[Image #{}{}]", self.images, name.unwrap_or_default());
        self.chips.push((label.clone(), content));
        label
    }

    pub fn fill(&mut self, label: &str, content: Content) {
        if let Some(chip) = self.chips.iter_mut().find(|(own, _)| own == label) {
            chip.1 = content;
        }
    }

    pub fn is_loading(&self, draft: &str) -> bool {
        self.chips.iter().any(|(label, content)| *content == Content::Loading && draft.contains(label))
    }

    /// Forgets the oldest chips that are not in `draft`, and returns the labels of the rest.
    pub fn prune(&mut self, draft: &str) -> Vec<String> {
        let size = |content: &Content| match content {
            Content::Loading => 0,
            Content::Text(text) => text.len(),
            Content::Image(image) => image.data.len(),
        };
        let (mut count, mut bytes) = (self.chips.len(), self.chips.iter().map(|chip| size(&chip.1)).sum::<usize>());
        self.chips.retain(|(label, content)| {
            let stays = (count <= KEPT_CHIPS && bytes <= KEPT_BYTES) || draft.contains(label);
            if !stays {
                (count, bytes) = (count - 1, bytes - size(content));
            }
            stays
        });
        self.chips.iter().map(|(label, _)| label.clone()).collect()
    }

    /// An image's label stays in the text, which can then refer to it. A label within a paste is only text.
    pub fn expand(&self, draft: &str) -> Input {
        let (mut input, mut copied) = (Input::default(), 0);
        for (at, _) in draft.match_indices('[') {
            match self.chips.iter().find(|(label, _)| at >= copied && draft[at..].starts_with(label)) {
                Some((label, Content::Text(text))) => {
                    input.text.extend([&draft[copied..at], text]);
                    copied = at + label.len();
                }
                Some((_, Content::Image(image))) if !input.images.contains(image) => input.images.push(image.clone()),
                _ => {}
            }
        }
        input.text += &draft[copied..];
        input
    }
}
