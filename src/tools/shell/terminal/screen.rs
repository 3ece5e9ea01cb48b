//! Turning what a program draws into text, and answering what it asks of its terminal.

use std::collections::VecDeque;
use std::num::NonZeroU16;

use unicode_width::UnicodeWidthStr;
use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

pub const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
pub const COLUMNS: NonZeroU16 = NonZeroU16::new(160).unwrap();

/// An emulated screen that yields a transcript.
///
/// A row joins the transcript when it scrolls away, or when somebody wants the output so far. A line that is redrawn
/// therefore counts once, in its last state, and a prompt comes again together with what was typed behind it.
pub struct Screen {
    parser: vt100::Parser<Listener>,
    /// The last full screen that was transcribed.
    last_picture: String,
    /// How many bytes have been drawn.
    pub drawn: u64,
}

#[derive(Default)]
struct Listener {
    /// The top rows as they were last transcribed.
    transcribed: VecDeque<String>,
    scrolled: String,
    answers: String,
}

/// What came of some output.
pub struct Effects {
    /// For the transcript.
    pub scrolled: String,
    /// For the program.
    pub answers: String,
}

impl Default for Screen {
    fn default() -> Self {
        let parser = vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 0, Listener::default());
        Self { parser, last_picture: String::new(), drawn: 0 }
    }
}

impl Screen {
    pub fn draw(&mut self, output: &[u8]) -> Effects {
        self.drawn += output.len() as u64;
        self.parser.process(output);
        let listener = self.parser.callbacks_mut();
        Effects { scrolled: std::mem::take(&mut listener.scrolled), answers: std::mem::take(&mut listener.answers) }
    }

    /// Whether a program has taken the whole screen. `top` does so without switching to the second one.
    pub fn is_full(&self) -> bool {
        let screen = self.parser.screen();
        screen.alternate_screen() || (screen.application_keypad() && screen.hide_cursor())
    }

    /// Whether it looks as if something is being asked. Menus hide the cursor.
    pub fn shows_prompt(&self) -> bool {
        let screen = self.parser.screen();
        screen.cursor_position().1 > 0 || screen.hide_cursor() || self.is_full()
    }

    pub fn has_application_cursor(&self) -> bool {
        self.parser.screen().application_cursor()
    }

    pub fn before_cursor(&self) -> String {
        let screen = self.parser.screen();
        let (row, column) = screen.cursor_position();
        let text = screen.rows(0, column).nth(row.into()).unwrap_or_default();
        let blanks = usize::from(column).saturating_sub(text.width());
        text + &" ".repeat(blanks)
    }

    /// What is on the screen and not yet in the transcript.
    pub fn news(&self) -> String {
        if self.is_full() {
            return Some(self.picture()).filter(|picture| *picture != self.last_picture).unwrap_or_default();
        }
        let rows = self.rows();
        let transcribed = &self.parser.callbacks().transcribed;
        let is_known = |(row, known): &(&String, &String)| row.trim_end() == known.trim_end();
        let mut first = rows.iter().zip(transcribed).take_while(is_known).count();
        while (1..rows.len()).contains(&first) && self.wraps(first - 1) {
            first -= 1;
        }
        self.joined(&rows, first)
    }

    /// Moves [`Self::news`] to the transcript. `repeats_picture` gives a full screen even if it has not changed.
    pub fn transcribe(&mut self, repeats_picture: bool) -> String {
        if repeats_picture {
            self.last_picture.clear();
        }
        let news = self.news();
        if self.is_full() {
            self.last_picture = self.picture();
        }
        if !self.parser.screen().alternate_screen() {
            self.parser.callbacks_mut().transcribed = self.rows().into();
        }
        news
    }

    fn picture(&self) -> String {
        let (row, column) = cursor(self.parser.screen());
        format!("[Screen, with the cursor at row {row}, column {column}]\n{}", self.joined(&self.rows(), 0))
    }

    /// Down to the last one that is not blank.
    fn rows(&self) -> Vec<String> {
        let mut rows: Vec<_> = self.parser.screen().rows(0, COLUMNS.get()).collect();
        while rows.pop_if(|row| row.trim().is_empty()).is_some() {}
        rows
    }

    fn wraps(&self, row: usize) -> bool {
        self.parser.screen().row_wrapped(row as u16)
    }

    fn joined(&self, rows: &[String], first: usize) -> String {
        let cursor_row = usize::from(self.parser.screen().cursor_position().0);
        let prompt = self.before_cursor();
        let mut text = String::new();
        for (index, row) in rows.iter().enumerate().skip(first) {
            let is_last = index + 1 == rows.len();
            if is_last && index == cursor_row && prompt.trim_end() == row.trim_end() {
                // A pattern may expect the space that ends a prompt.
                text += &format!("{prompt}\n");
            } else {
                push_row(&mut text, row, self.wraps(index) && !is_last);
            }
        }
        text
    }
}

/// Its row and column, counted from 1.
fn cursor(screen: &vt100::Screen) -> (u16, u16) {
    let (row, column) = screen.cursor_position();
    (row + 1, (column + 1).min(COLUMNS.get()))
}

/// A line that the terminal wrapped is made whole again, or a secret in it would not be recognised.
fn push_row(text: &mut String, row: &str, wraps: bool) {
    if wraps {
        text.push_str(row);
    } else {
        text.push_str(row.trim_end());
        text.push('\n');
    }
}

impl vt100::Callbacks for Listener {
    fn on_scroll(&mut self, contents: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        // Whether a row wraps shows only in what is written between it and the next, so it is written twice.
        let mut state = BasicFormattedCaptureState::new();
        let [formatted, next] = [(); 2].map(|()| {
            let mut text = String::new();
            contents.write_formatted_basic(&mut text, &mut state).expect("a string takes any text");
            text
        });
        let row: String = basic_formatted_to_plain(&formatted).collect();
        if self.transcribed.pop_front().is_none_or(|known| known.trim_end() != row.trim_end()) {
            self.transcribed.clear();
            push_row(&mut self.scrolled, &row, !next.starts_with('\n'));
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        first: Option<u8>,
        second: Option<u8>,
        parameters: &[&[u16]],
        letter: char,
    ) {
        let number = parameters.first().and_then(|parameter| parameter.first()).copied().unwrap_or(0);
        let (row, column) = cursor(screen);
        let answer = match (first, second, number, letter) {
            (None, None, 5, 'n') => "0n".into(),
            (None, None, 6, 'n') => format!("{row};{column}R"),
            (Some(b'?'), None, 6, 'n') => format!("?{row};{column}R"),
            // A VT100 with advanced video, so that nobody expects more.
            (None, None, 0, 'c') => "?1;2c".into(),
            (Some(b'>'), None, 0, 'c') => ">0;0;0c".into(),
            (None, None, 18, 't') => format!("8;{ROWS};{COLUMNS}t"),
            // The mode that it asks about is unknown.
            (Some(b'?'), Some(b'$'), mode, 'p') => format!("?{mode};0$y"),
            _ => return,
        };
        self.answers += &format!("\x1b[{answer}");
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, parameters: &[&[u8]]) {
        self.answers += match parameters {
            [b"10", b"?"] => "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            [b"11", b"?"] => "\x1b]11;rgb:0000/0000/0000\x1b\\",
            _ => "",
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(screen: &mut Screen, output: &str) -> String {
        screen.draw(output.as_bytes()).scrolled + &screen.transcribe(false)
    }

    #[test]
    fn each_line_comes_once_and_whole_in_its_last_state() {
        let mut screen = Screen::default();
        assert_eq!(shown(&mut screen, "10%\r\x1b[32m100%\x1b[m\r\n> "), "100%\n> \n");
        assert_eq!(shown(&mut screen, ""), "");
        let lines: Vec<_> = (0..100).map(|n| format!("{n:03} {}", "界 x".repeat(n))).collect();
        let expected: String = lines.iter().map(|line| format!("{}\n", line.trim_end())).collect();
        let output = format!("lx\x08s\r\n{}\r\n> ", lines.join("\r\n"));
        assert_eq!(shown(&mut screen, &output), format!("> ls\n{expected}> \n"));
        assert_eq!(shown(&mut screen, "a\r\n\r\nb\r\n"), "> a\n\nb\n");
    }

    #[test]
    fn a_full_screen_is_a_picture() {
        let mut screen = Screen::default();
        let picture = shown(&mut screen, "\x1b[?1049h\x1b[3;3Hlow\x1b[Htop");
        assert_eq!(picture, "[Screen, with the cursor at row 1, column 4]\ntop\n\n  low\n");
        assert_eq!(screen.transcribe(false), "");
        assert_eq!(screen.transcribe(true), picture);
        assert_eq!(shown(&mut screen, "\x1b[?1049lbye\r\n"), "bye\n");
    }

    #[test]
    fn questions_are_answered() {
        let answers = Screen::default().draw(b"\r\nab\x1b[6n\x1b[c\x1b[?2026$p\x1b]11;?\x07").answers;
        assert_eq!(answers, "\x1b[2;3R\x1b[?1;2c\x1b[?2026;0$y\x1b]11;rgb:0000/0000/0000\x1b\\");
    }
}
