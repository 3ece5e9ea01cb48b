//! What text is, and how that looks. Rows carry inks, which become colours only as they are written.

mod appearance;
mod background;
mod colour;
mod file;
mod ground;
mod picker;
mod sample;
mod symbols;
#[cfg(test)]
mod tests;
mod watch;

use std::borrow::Cow;

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

pub use self::appearance::Appearance;
pub use self::colour::{Depth, literal};
use self::file::Theme;
pub use self::ground::Ground;
use self::ground::{GROUNDS, Tint};
pub use self::picker::ThemePicker;
use crate::config::keys::SymbolPreset;
use crate::protocol::surface::Colours;

macro_rules! inks {
    ($($(#[$doc:meta])* $ink:ident: $token:literal, $own:literal;)*) => {
        /// What a piece of text is. Nothing else in the interface names a colour.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Ink { $($(#[$doc])* $ink),* }

        /// Each ink, its token in a theme, and its SGR parameters in the terminal's own palette.
        const INKS: &[(Ink, &str, &str)] = &[$((Ink::$ink, $token, $own)),*];
    };
}

inks! {
    Plain: "text", "";
    Strong: "text", "";
    Dim: "muted", ";2";
    Border: "dim", ";2";
    Accent: "accent", ";36";
    Selected: "accent", ";36";
    Success: "success", ";32";
    Warning: "warning", ";33";
    Error: "error", ";31";
    Output: "toolOutput", ";2";
    /// The words of an error, as opposed to its mark.
    Failure: "error", ";31";
    Added: "toolDiffAdded", ";32";
    Removed: "toolDiffRemoved", ";31";
    Unchanged: "toolDiffContext", "";
    Reasoning: "thinkingText", ";2";
    Heading: "mdHeading", ";36";
    Link: "mdLink", "";
    Address: "mdLinkUrl", ";2";
    InlineCode: "mdCode", ";36";
    Comment: "syntaxComment", ";2";
    Keyword: "syntaxKeyword", ";35";
    Text: "syntaxString", ";32";
    Constant: "syntaxNumber", ";36";
    Type: "syntaxType", ";36";
    Name: "syntaxFunction", ";34";
}

impl From<Ink> for Style {
    fn from(ink: Ink) -> Self {
        // The index is the ink's own, which only a `Palette` reads.
        let inked = Style::new().fg(Color::Indexed(ink as u8));
        match ink {
            Ink::Plain => Style::new(),
            Ink::Strong => Style::new().bold(),
            Ink::Selected | Ink::Heading => inked.bold(),
            Ink::Reasoning => inked.italic(),
            Ink::Link => inked.underlined(),
            _ => inked,
        }
    }
}

impl Ink {
    pub fn span(self, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self)
    }

    pub fn line(self, text: impl Into<String>) -> Line<'static> {
        self.span(text).into()
    }

    fn of(style: Style) -> Self {
        match style.fg {
            Some(Color::Indexed(index)) => INKS.get(usize::from(index)).map_or(Self::Plain, |(ink, ..)| *ink),
            _ => Self::Plain,
        }
    }

    /// Whether it draws the interface itself, and not what a model or a command wrote.
    fn is_furniture(self) -> bool {
        use Ink::*;
        matches!(self, Dim | Border | Accent | Selected | Success | Warning | Error)
    }
}

/// How each ink is written to this terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct Palette {
    codes: Vec<String>,
    tints: Vec<Option<Tint>>,
    depth: Depth,
    symbols: SymbolPreset,
    pub links: bool,
}

impl Default for Palette {
    fn default() -> Self {
        Self::new(&Theme::default(), Depth::Basic, false)
    }
}

impl Palette {
    /// What `theme` leaves out comes from the terminal's own palette.
    fn new(theme: &Theme, depth: Depth, colour_blind: bool) -> Self {
        let code = |&(ink, token, own): &(Ink, &str, &str)| {
            let avoids_green = colour_blind && ink == Ink::Added;
            match theme.colour(token).filter(|_| depth > Depth::Basic) {
                Some(colour) => if avoids_green { colour.towards_blue() } else { colour }.code(38, depth),
                None if depth == Depth::None && own != ";2" => String::new(),
                None => if avoids_green { ";36" } else { own }.into(),
            }
        };
        let tints = GROUNDS.iter().map(|(ground, _)| ground.tint(theme, depth, colour_blind)).collect();
        let symbols = theme.symbols.unwrap_or(SymbolPreset::Unicode);
        Self { codes: INKS.iter().map(code).collect(), tints, depth, symbols, links: false }
    }

    /// The SGR parameters of the tint that this style lies on.
    pub fn tint(&self, style: Style) -> Option<&str> {
        self.tints[Ground::of(style)? as usize].as_ref().map(|tint| &*tint.behind)
    }

    fn on_ground(&self, ink: Ink, ground: Ground) -> String {
        let own = &self.codes[ink as usize];
        match &self.tints[ground as usize] {
            // Faint colours cannot be read on the stronger tint.
            Some(tint) if own.is_empty() || ground.is_of_word() => format!("{}{}", tint.text, tint.behind),
            Some(tint) => format!("{own}{}", tint.behind),
            None => {
                let underline = if ground.is_of_word() { ";4" } else { "" };
                format!("{}{underline}", self.codes[ground.stand_in().unwrap_or(ink) as usize])
            }
        }
    }

    /// SGR parameters, each after a semicolon.
    pub fn code(&self, style: Style) -> Cow<'_, str> {
        let ink = Ink::of(style);
        let mut code = match Ground::of(style) {
            Some(ground) => Cow::Owned(self.on_ground(ink, ground)),
            None => Cow::Borrowed(&*self.codes[ink as usize]),
        };
        for (colour, plane) in [(style.fg, 38), (style.bg, 48)] {
            if let Some(literal) = colour.and_then(|colour| colour::literal_code(colour, plane, self.depth)) {
                code.to_mut().push_str(&literal);
            }
        }
        code
    }

    /// What stands for each character of text in this style.
    pub fn symbols(&self, style: Style) -> impl Fn(char) -> char {
        let preset = if Ink::of(style).is_furniture() { self.symbols } else { SymbolPreset::Unicode };
        move |character| symbols::translate(character, preset)
    }
}

/// Every colour of `theme` for extensions to paint with, over those of the terminal's own palette.
fn colours(theme: &Theme, depth: Depth) -> Colours {
    let own = INKS.iter().map(|(_, token, own)| (*token, String::from(*own)));
    let themed = theme.colours().filter(|_| depth > Depth::Basic).map(|(token, it)| (token, it.code(38, depth)));
    own.chain(themed).map(|(token, code)| (token.into(), code.trim_start_matches(';').into())).collect()
}
