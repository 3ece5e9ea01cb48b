//! The marks at the start of a line that open or continue a quote, a list item or a code block.

use ratatui::text::Span;

use crate::frontends::tui::layout::cells;
use crate::frontends::tui::theme::Ink;

#[derive(Clone)]
pub struct Container {
    kind: Kind,
    /// Whether a row has been printed in it.
    shown: bool,
}

#[derive(Clone)]
enum Kind {
    Quote,
    /// The columns in the source of the item's marker and of its text.
    Item {
        bullet: String,
        marker_at: usize,
        text_at: usize,
    },
}

impl Container {
    /// The container that `line` opens, and the rest of the line.
    pub fn open(line: &str, nested: bool) -> Option<(Self, &str)> {
        let marker_at = indentation(line);
        let text = line.trim_start_matches([' ', '\t']);
        if (marker_at >= 4 && !nested) || is_rule(text) {
            return None;
        }
        if let Some(rest) = text.strip_prefix('>') {
            return Some((Self { kind: Kind::Quote, shown: false }, unindent(rest, 1)));
        }
        let (marker, rest) = text.split_once([' ', '\t'])?;
        let number = marker.strip_suffix(['.', ')']).filter(|digits| (1..10).contains(&digits.len()));
        let is_numbered = number.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        if !is_numbered && !matches!(marker, "-" | "*" | "+") {
            return None;
        }
        let text_at = marker_at + marker.len() + 1 + indentation(rest);
        let (bullet, rest) = match rest.trim_start().split_at_checked(4) {
            _ if is_numbered => (marker, rest),
            Some(("[ ] ", task)) => ("☐", task),
            Some(("[x] " | "[X] ", task)) => ("☑", task),
            // The further states of a todo list.
            Some(("[/] ", task)) => ("▸", task),
            Some(("[-] ", task)) => ("☒", task),
            Some(("[!] ", task)) => ("!", task),
            _ => ("•", rest),
        };
        let kind = Kind::Item { bullet: format!("{bullet} "), marker_at, text_at };
        Some((Self { kind, shown: false }, rest.trim_start()))
    }

    /// The rest of `line`, if it continues this container.
    pub fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        match self.kind {
            Kind::Quote => line.trim_start().strip_prefix('>').map(|rest| unindent(rest, 1)),
            // Models nest by two spaces even under `1. `.
            Kind::Item { marker_at, text_at, .. } => {
                (line.trim().is_empty() || indentation(line) >= marker_at + 2).then(|| unindent(line, text_at))
            }
        }
    }

    pub fn is_quote(&self) -> bool {
        matches!(self.kind, Kind::Quote)
    }

    pub fn is_shown_quote(&self) -> bool {
        self.is_quote() && self.shown
    }

    pub fn is_empty_item(&self) -> bool {
        !self.is_quote() && !self.shown
    }

    pub fn width(&self) -> usize {
        match &self.kind {
            Kind::Quote => 2,
            Kind::Item { bullet, .. } => cells(bullet),
        }
    }

    /// What goes before the next row.
    pub fn margin(&mut self) -> Span<'static> {
        match (&self.kind, std::mem::replace(&mut self.shown, true)) {
            (Kind::Quote, _) => Ink::Border.span("│ "),
            (Kind::Item { bullet, .. }, false) => Ink::Dim.span(bullet),
            (Kind::Item { .. }, true) => " ".repeat(self.width()).into(),
        }
    }
}

#[derive(Clone)]
pub struct Fence {
    mark: String,
    pub indent: usize,
    pub language: String,
    /// Whether no line of code has followed yet.
    pub is_new: bool,
}

impl Fence {
    pub fn open(line: &str) -> Option<Self> {
        let text = line.trim_start();
        let character = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = text.trim_start_matches(character);
        let mark = &text[..text.len() - info.len()];
        let language = info.trim().split([' ', ',', ':', '{']).next().unwrap_or_default().into();
        let is_fence = mark.len() >= 3 && !info.contains('`');
        is_fence.then(|| Self { mark: mark.into(), indent: indentation(line), language, is_new: true })
    }

    pub fn is_closed_by(&self, line: &str) -> bool {
        let rest = line.trim().strip_prefix(&self.mark).filter(|_| indentation(line) < self.indent + 4);
        rest.is_some_and(|rest| rest.chars().all(|c| self.mark.starts_with(c)))
    }
}

fn is_rule(text: &str) -> bool {
    ['-', '*'].iter().any(|&mark| text.chars().all(|c| c == mark || c == ' ') && text.matches(mark).count() >= 3)
}

fn columns(character: char) -> Option<usize> {
    match character {
        ' ' => Some(1),
        '\t' => Some(4),
        _ => None,
    }
}

pub fn indentation(line: &str) -> usize {
    line.chars().map_while(columns).sum()
}

/// `line` without up to `limit` columns of its indentation.
pub fn unindent(line: &str, limit: usize) -> &str {
    let mut used = 0;
    let taken = line.chars().map_while(columns).take_while(|size| {
        used += size;
        used <= limit
    });
    &line[taken.count()..]
}
