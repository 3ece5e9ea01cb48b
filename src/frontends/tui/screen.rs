//! Turning frames into escape sequences.
//!
//! Finished lines are printed once and left to the terminal, which wraps and scrolls them. Below them lies the live
//! region. It is found by moving relative to the cursor, so the terminal is never asked where anything is.

use std::borrow::Cow;
use std::cmp::Ordering;

use ratatui::style::Modifier;
use ratatui::text::Line;

use super::layout::{LINKED, Lines, Size, View, clip, fold, line_cells};
use super::theme::Palette;
use crate::base::dirs::variable;
use crate::base::text::inert;

const BEGIN: &str = "\x1b[?2026h\x1b[?25l";
const END: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const ERASE_ROW: &str = "\x1b[2K";
/// The step to the right keeps tmux from taking an erase at its top left for `clear` and saving the rows to history.
const ERASE_DOWN: &str = "\x1b[2K\x1b[C\x1b[J\r";

#[derive(Clone, Copy)]
pub struct Abilities {
    /// Whether rows are wrapped again when the window narrows, instead of being cut.
    pub rewraps: bool,
}

impl Abilities {
    pub fn from_environment() -> Self {
        let term = variable("TERM").unwrap_or_default();
        let is_xterm = variable("XTERM_VERSION").is_some() && term.starts_with("xterm") && variable("TMUX").is_none();
        Self { rewraps: !is_xterm && term != "linux" }
    }
}

pub struct Screen {
    abilities: Abilities,
    palette: Palette,
    size: Option<Size>,
    live: Lines,
    /// The row and column of the terminal's cursor within the live region.
    cursor: (usize, usize),
    caret_shown: bool,
    alternate: bool,
}

impl Screen {
    pub fn new(abilities: Abilities) -> Self {
        Self {
            abilities,
            palette: Palette::default(),
            size: None,
            live: Vec::new(),
            cursor: (0, 0),
            caret_shown: false,
            alternate: false,
        }
    }

    /// Starts a new live region wherever the cursor is.
    pub fn forget(&mut self) {
        *self = Self { palette: self.palette.clone(), ..Self::new(self.abilities) };
    }

    /// Applies to the live region and to all that is printed from now on.
    pub fn restyle(&mut self, palette: Palette) {
        if self.palette != palette {
            self.palette = palette;
            self.size = None;
        }
    }

    /// What prints `finished` and shows `view` below it; empty if that is what the terminal shows already.
    pub fn inline(&mut self, finished: &[Line], mut view: View, size: Size) -> String {
        view.limit(size.height);
        let rows: Lines = view.rows.iter().map(|row| clip(row, size.width)).collect();
        let caret = view.caret.map(|(row, column)| (row, column.min(size.width - 1)));
        let cursor = caret.unwrap_or((rows.len().saturating_sub(1), 0));
        let in_place = finished.is_empty() && self.size == Some(size) && !self.alternate;
        if in_place && rows == self.live && cursor == self.cursor && caret.is_some() == self.caret_shown {
            return String::new();
        }

        let mut out = String::from(BEGIN);
        if std::mem::take(&mut self.alternate) {
            out.push_str("\x1b[?1049l");
        }
        if !in_place || rows.len() < self.live.len() {
            self.erase(size, &mut out);
        }
        for line in finished {
            self.encode(line, self.palette.links, &mut out);
            if ends_within_later_row(line, size.width) {
                self.fill_row(line, &mut out);
            }
            out.push_str("\r\n");
        }
        for (index, row) in rows.iter().enumerate() {
            if self.live.get(index) != Some(row) {
                self.go_to(index, &mut out);
                out.push_str(ERASE_ROW);
                self.encode(row, false, &mut out);
            }
        }
        self.go_to(cursor.0, &mut out);
        if caret.is_some() {
            out += &format!("\x1b[{}G{SHOW_CURSOR}", cursor.1 + 1);
        }
        self.live = rows;
        self.cursor = cursor;
        self.caret_shown = caret.is_some();
        self.size = Some(size);
        out + END
    }

    /// What shows `view` on the alternate screen.
    pub fn fullscreen(&mut self, view: &View, size: Size) -> String {
        let mut out = String::from(BEGIN);
        if !std::mem::replace(&mut self.alternate, true) {
            // With the live region gone, a resize meanwhile leaves nothing to repair.
            self.erase(size, &mut out);
            out.push_str("\x1b[?1049h");
        }
        for index in 0..size.height {
            out += &format!("\x1b[{};1H{ERASE_ROW}", index + 1);
            if let Some(row) = view.rows.get(index) {
                self.encode(&clip(row, size.width), false, &mut out);
            }
        }
        if let Some((row, column)) = view.caret {
            out += &format!("\x1b[{};{}H{SHOW_CURSOR}", row + 1, column + 1);
        }
        out + END
    }

    fn erase(&mut self, size: Size, out: &mut String) {
        if self.abilities.rewraps && self.size.is_some_and(|old| size.width < old.width) {
            self.cursor.0 = self.rewrapped_cursor_row(size.width);
        }
        self.go_to(0, out);
        out.push_str(ERASE_DOWN);
        self.live.clear();
    }

    fn rewrapped_cursor_row(&self, width: usize) -> usize {
        let (row, mut column) = self.cursor;
        let Some(own) = self.live.get(row) else { return 0 };
        let above: usize = self.live[..row].iter().map(|line| fold(line, width).len()).sum();
        let parts = fold(own, width);
        let within =
            parts.iter().position(|part| column.checked_sub(line_cells(part)).map(|rest| column = rest).is_none());
        above + within.unwrap_or(parts.len() - 1)
    }

    /// Moves to the start of a live row. Going down by line feeds makes room at the bottom of the screen.
    fn go_to(&mut self, row: usize, out: &mut String) {
        out.push('\r');
        match row.cmp(&self.cursor.0) {
            Ordering::Less => *out += &format!("\x1b[{}A", self.cursor.0 - row),
            Ordering::Greater => *out += &"\n".repeat(row - self.cursor.0),
            Ordering::Equal => {}
        }
        self.cursor = (row, 0);
    }

    /// All text passes through here, so no caller can let an escape slip. A row that was cut to fit gets no `links`.
    fn encode(&self, line: &Line, links: bool, out: &mut String) {
        self.fill_row(line, out);
        let plain = (Modifier::empty(), Cow::Borrowed(""));
        let mut current = plain.clone();
        for span in line.iter().filter(|span| !span.content.is_empty()) {
            let look = (span.style.add_modifier, self.palette.code(span.style));
            if look != current {
                Self::select(look.0, &look.1, out);
                current = look;
            }
            let text = inert(&span.content);
            let symbol = self.palette.symbols(span.style);
            if links && span.style.add_modifier.contains(LINKED) {
                *out += &format!("\x1b]8;;{text}\x1b\\{text}\x1b]8;;\x1b\\");
            } else {
                out.extend(text.chars().map(|c| if c == '\n' { ' ' } else { symbol(c) }));
            }
        }
        if current != plain {
            out.push_str("\x1b[m");
        }
    }

    /// Tints the rest of the cursor's row by erasing it, which leaves no spaces to be copied.
    fn fill_row(&self, line: &Line, out: &mut String) {
        if let Some(tint) = line.spans.first().and_then(|span| self.palette.tint(span.style)) {
            *out += &format!("\x1b[0{tint}m\x1b[K\x1b[m");
        }
    }

    fn select(modifiers: Modifier, colour: &str, out: &mut String) {
        const MODIFIERS: [(Modifier, &str); 6] = [
            (Modifier::BOLD, ";1"),
            (Modifier::DIM, ";2"),
            (Modifier::ITALIC, ";3"),
            (Modifier::UNDERLINED, ";4"),
            (Modifier::REVERSED, ";7"),
            (Modifier::CROSSED_OUT, ";9"),
        ];
        out.push_str("\x1b[0");
        out.extend(MODIFIERS.iter().filter(|(flag, _)| modifiers.contains(*flag)).map(|(_, code)| *code));
        out.push_str(colour);
        out.push('m');
    }
}

/// In a row that is full the cursor stays on the last character, which an erase would take. Tabs leave that unknown.
fn ends_within_later_row(line: &Line, width: usize) -> bool {
    let is_tinted = line.spans.first().is_some_and(|span| span.style.bg.is_some());
    let is_measurable = || line.iter().all(|span| !span.content.contains('\t'));
    is_tinted && is_measurable() && matches!(&fold(line, width)[..], [_, .., last] if line_cells(last) < width)
}
