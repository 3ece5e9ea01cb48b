//! The palette. It uses the terminal's own colours, so it suits a dark and a light background alike.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

/// What a piece of text is. Nothing else in the interface names a colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Plain,
    Strong,
    Dim,
    Accent,
    Selected,
    Success,
    Warning,
    Error,
    Added,
    Removed,
    Reasoning,
    Heading,
    Link,
    InlineCode,
    Comment,
    Keyword,
    Text,
    Constant,
    Name,
}

impl From<Ink> for Style {
    fn from(ink: Ink) -> Self {
        let plain = Style::new();
        match ink {
            Ink::Plain => plain,
            Ink::Strong => plain.bold(),
            Ink::Dim | Ink::Comment => plain.dim(),
            Ink::Reasoning => plain.dim().italic(),
            Ink::Accent | Ink::InlineCode | Ink::Constant => plain.cyan(),
            Ink::Selected | Ink::Heading => plain.cyan().bold(),
            Ink::Success | Ink::Added | Ink::Text => plain.green(),
            Ink::Warning => plain.yellow(),
            Ink::Error | Ink::Removed => plain.red(),
            Ink::Link => plain.underlined(),
            Ink::Keyword => plain.magenta(),
            Ink::Name => plain.blue(),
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
}
