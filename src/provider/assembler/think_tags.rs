//! Reasoning that arrives as text, between `<think>` and `</think>` at the start of a reply.
//!
//! Servers of open models send that when they have no parser for the model's reasoning.

pub const OPENING: &str = "<think>";
pub const CLOSING: &str = "</think>";
/// Of white space before the opening tag, in bytes.
const MOST_HELD: usize = 64;

/// Splits the first text of a reply as it streams. It holds back only what may yet turn out to be part of a tag.
#[derive(Default)]
pub struct ThinkTags {
    stage: Stage,
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Undecided,
    BeforeReasoning,
    Reasoning,
    BeforeAnswer,
    Answer,
}

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    pub reasoning: String,
    pub answer: String,
}

impl ThinkTags {
    pub fn feed(&mut self, text: &str) -> Split {
        self.held.push_str(text);
        let mut split = Split::default();
        while let Some(next) = self.advance(&mut split) {
            self.stage = next;
        }
        split
    }

    pub fn is_inside(&self) -> bool {
        matches!(self.stage, Stage::BeforeReasoning | Stage::Reasoning)
    }

    /// What was held back, now that no more text follows.
    pub fn finish(&mut self) -> Split {
        let held = std::mem::take(&mut self.held);
        match std::mem::replace(&mut self.stage, Stage::Answer) {
            Stage::Reasoning => Split { reasoning: held.trim_end().into(), ..Split::default() },
            _ => Split { answer: held, ..Split::default() },
        }
    }

    /// Hands on what it can at this stage, and returns the next stage once this one is over.
    fn advance(&mut self, split: &mut Split) -> Option<Stage> {
        match self.stage {
            Stage::Undecided => {
                let start = self.held.trim_start();
                if let Some(rest) = start.strip_prefix(OPENING) {
                    self.held = rest.into();
                    return Some(Stage::BeforeReasoning);
                }
                (!OPENING.starts_with(start) || self.held.len() > MOST_HELD).then_some(Stage::Answer)
            }
            Stage::BeforeReasoning | Stage::BeforeAnswer => {
                // The answer's first line keeps its indentation.
                self.held = self.held.trim_start_matches(['\r', '\n']).into();
                let next = if self.stage == Stage::BeforeAnswer { Stage::Answer } else { Stage::Reasoning };
                (!self.held.is_empty()).then_some(next)
            }
            Stage::Reasoning => {
                if let Some((reasoning, rest)) = self.held.split_once(CLOSING) {
                    split.reasoning.push_str(reasoning.trim_end_matches('\n'));
                    self.held = rest.into();
                    return Some(Stage::BeforeAnswer);
                }
                let tag = self.held.rfind('<').filter(|at| CLOSING.starts_with(&self.held[*at..]));
                let before_tag = &self.held[..tag.unwrap_or(self.held.len())];
                let certain = before_tag.strip_suffix('\n').unwrap_or(before_tag).len();
                split.reasoning.extend(self.held.drain(..certain));
                None
            }
            Stage::Answer => {
                split.answer = std::mem::take(&mut self.held);
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_does_not_depend_on_the_pieces() {
        for (text, reasoning, answer) in [
            ("<think>\nIs a < b?\n</think>\n\n  Yes, é.", "Is a < b?", "  Yes, é."),
            ("\n <think>a</think>b<think>c</think>", "a", "b<think>c</think>"),
            ("<think>\n\n</think>\n\nNo.", "", "No."),
            ("<think>never closed </thi", "never closed </thi", ""),
            ("Write <think>a</think>.", "", "Write <think>a</think>."),
            ("<thinker>", "", "<thinker>"),
            (" <th", "", " <th"),
        ] {
            let chars: Vec<_> = text.chars().collect();
            for size in 1..=chars.len() {
                let mut tags = ThinkTags::default();
                let mut splits: Vec<_> = chars.chunks(size).map(|piece| tags.feed(&String::from_iter(piece))).collect();
                splits.push(tags.finish());
                assert_eq!(String::from_iter(splits.iter().map(|it| &*it.reasoning)), reasoning, "{text:?} by {size}");
                assert_eq!(String::from_iter(splits.iter().map(|it| &*it.answer)), answer, "{text:?} by {size}");
            }
        }
    }
}
