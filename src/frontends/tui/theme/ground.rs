//! The tints behind text.

use ratatui::style::{Color, Style};
use ratatui::text::Line;

use super::Ink;
use super::colour::{Colour, Depth, Rgb, luminance, rgb_of};
use super::file::Theme;

/// Why a row or a word is tinted. A row that begins on a ground is filled with it to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {
    Added,
    Removed,
    AddedWord,
    RemovedWord,
    Prompt,
    Failure,
}

/// Each ground, and its token in a theme.
pub(super) const GROUNDS: [(Ground, &str); 6] = [
    (Ground::Added, "toolSuccessBg"),
    (Ground::Removed, "toolErrorBg"),
    (Ground::AddedWord, "toolSuccessBg"),
    (Ground::RemovedWord, "toolErrorBg"),
    (Ground::Prompt, "userMessageBg"),
    (Ground::Failure, "toolErrorBg"),
];
/// How much of the diff's own colour goes into the tint of a word, in percent.
const WORD_STRENGTH: u16 = 22;

/// SGR parameters.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tint {
    pub behind: String,
    /// For text without a colour, since the terminal's own may not suit the theme.
    pub text: String,
}

impl Ground {
    pub fn style(self) -> Style {
        // The index is the ground's own, which only a `Palette` reads.
        Style::new().bg(Color::Indexed(self as u8))
    }

    /// Spans that have a ground keep it.
    pub fn under(self, line: Line<'static>) -> Line<'static> {
        line.into_iter()
            .map(|span| if span.style.bg.is_some() { span } else { span.patch_style(self.style()) })
            .collect()
    }

    pub(super) fn of(style: Style) -> Option<Self> {
        let Color::Indexed(index) = style.bg? else { return None };
        GROUNDS.get(usize::from(index)).map(|(ground, _)| *ground)
    }

    /// What tells the same where there are no tints.
    pub(super) fn stand_in(self) -> Option<Ink> {
        match self {
            Self::Added | Self::AddedWord => Some(Ink::Added),
            Self::Removed | Self::RemovedWord => Some(Ink::Removed),
            Self::Prompt | Self::Failure => None,
        }
    }

    pub(super) fn is_of_word(self) -> bool {
        matches!(self, Self::AddedWord | Self::RemovedWord)
    }

    /// `None` if the theme or the terminal has no such colour.
    pub(super) fn tint(self, theme: &Theme, depth: Depth, colour_blind: bool) -> Option<Tint> {
        let avoids_green = colour_blind && self.stand_in() == Some(Ink::Added);
        let colour = |token| {
            let colour = theme.colour(token).filter(|_| depth > Depth::Basic)?;
            rgb(if avoids_green { colour.towards_blue() } else { colour })
        };
        let row = colour(GROUNDS[self as usize].1)?;
        let is_light = luminance(row) > 0.3;
        let behind = match (self, depth) {
            (Self::AddedWord, Depth::True) => Colour::Rgb(mix(row, colour("toolDiffAdded")?)),
            (Self::RemovedWord, Depth::True) => Colour::Rgb(mix(row, colour("toolDiffRemoved")?)),
            (Self::Prompt, _) | (_, Depth::True) => Colour::Rgb(row),
            _ => Colour::Indexed(self.among_256(avoids_green)[usize::from(is_light)]),
        };
        let text = Colour::Indexed(if is_light { 235 } else { 253 });
        Some(Tint { behind: behind.code(48, depth), text: text.code(38, depth) })
    }

    /// For a dark and a light theme. The colour nearest to a faint tint would be a grey.
    fn among_256(self, avoids_green: bool) -> [u8; 2] {
        match self {
            Self::Added if avoids_green => [17, 195],
            Self::AddedWord if avoids_green => [24, 153],
            Self::Added => [22, 194],
            Self::AddedWord => [28, 157],
            Self::RemovedWord => [88, 217],
            Self::Removed | Self::Failure | Self::Prompt => [52, 224],
        }
    }
}

/// Each terminal has its own first sixteen colours, so they cannot be mixed.
fn rgb(colour: Colour) -> Option<Rgb> {
    match colour {
        Colour::Rgb(rgb) => Some(rgb),
        Colour::Indexed(index @ 16..) => Some(rgb_of(index)),
        Colour::Indexed(_) | Colour::Default => None,
    }
}

fn mix(row: Rgb, strong: Rgb) -> Rgb {
    [0, 1, 2].map(|channel| {
        let sum = u16::from(row[channel]) * (100 - WORD_STRENGTH) + u16::from(strong[channel]) * WORD_STRENGTH;
        (sum / 100) as u8
    })
}
