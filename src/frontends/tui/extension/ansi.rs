//! An extension's text as styled rows. Of all its escape sequences, only colours and styles are kept.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::base::text::head;
use crate::frontends::tui::layout::{View, line_cells};
use crate::frontends::tui::theme::literal;

/// Enough for a colour in each cell of a wide window.
const LONGEST_ROW: usize = 32 << 10;
/// The OSC that is `CURSOR_MARKER` in the sidecar.
const CARET: &[u8] = b"omp:caret";
/// Each attribute, with the parameters that turn it on and off.
const ATTRIBUTES: [(Modifier, u16, u16); 6] = [
    (Modifier::BOLD, 1, 22),
    (Modifier::DIM, 2, 22),
    (Modifier::ITALIC, 3, 23),
    (Modifier::UNDERLINED, 4, 24),
    (Modifier::REVERSED, 7, 27),
    (Modifier::CROSSED_OUT, 9, 29),
];

/// Each row starts plain, so a style or a sequence that is left open harms no other.
pub fn view(rows: &[String]) -> View {
    let mut view = View::default();
    for row in rows {
        view.append(read(row));
    }
    view
}

pub fn line(text: &str) -> Line<'static> {
    read(text).rows.remove(0)
}

fn read(text: &str) -> View {
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    let mut row = Row::default();
    for byte in head(text, LONGEST_ROW).bytes() {
        parser.advance(&mut row, byte);
    }
    // Components pad their rows, and the padding would wrap in a window that has narrowed.
    let shows_spaces = |style: Style| style.bg.is_some() || style.add_modifier.contains(Modifier::REVERSED);
    while let Some(last) = row.line.spans.last_mut().filter(|span| !shows_spaces(span.style)) {
        let length = last.content.trim_end_matches(' ').len();
        if length > 0 {
            last.content.to_mut().truncate(length);
            break;
        }
        row.line.spans.pop();
    }
    View { rows: vec![row.line], caret: row.caret.map(|column| (0, column)) }
}

#[derive(Default)]
struct Row {
    line: Line<'static>,
    style: Style,
    caret: Option<usize>,
}

impl Perform for Row {
    fn print(&mut self, character: char) {
        match self.line.spans.last_mut().filter(|span| span.style == self.style) {
            Some(span) => span.content.to_mut().push(character),
            None => self.line.push_span(Span::styled(character.to_string(), self.style)),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => {
                for space in "    ".chars() {
                    self.print(space);
                }
            }
            b'\n' => self.print(' '),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], _: bool) {
        if params == [CARET] {
            self.caret = Some(line_cells(&self.line));
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
        if action != b'm' || ignore || !intermediates.is_empty() {
            return;
        }
        let mut params = params.iter();
        let style = &mut self.style;
        while let Some(&[code, ref parts @ ..]) = params.next() {
            let mut mixed = || match *parts {
                [] => colour(params.by_ref().flatten().copied()),
                // The form with colons may name a colour space.
                [2, _, red, green, blue] => colour([2, red, green, blue].into_iter()),
                _ => colour(parts.iter().copied()),
            };
            match code {
                0 => *style = Style::new(),
                4 if parts == [0] => style.add_modifier -= Modifier::UNDERLINED,
                30..=37 => style.fg = Some(literal(code as u8 - 30)),
                90..=97 => style.fg = Some(literal(code as u8 - 82)),
                40..=47 => style.bg = Some(literal(code as u8 - 40)),
                100..=107 => style.bg = Some(literal(code as u8 - 92)),
                38 => style.fg = mixed(),
                48 => style.bg = mixed(),
                58 => _ = mixed(),
                39 => style.fg = None,
                49 => style.bg = None,
                _ => {
                    for (attribute, on, _) in ATTRIBUTES.iter().filter(|(_, on, off)| [*on, *off].contains(&code)) {
                        style.add_modifier.set(*attribute, code == *on);
                    }
                }
            }
        }
    }
}

fn colour(mut parts: impl Iterator<Item = u16>) -> Option<Color> {
    let mut next = || parts.next().map(|part| part.min(255) as u8);
    match next()? {
        5 => Some(literal(next()?)),
        2 => Some(Color::Rgb(next()?, next()?, next()?)),
        _ => None,
    }
}
