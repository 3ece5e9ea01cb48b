//! A call whose arguments are still arriving: the file that it is for, and the last lines of its code.
//!
//! A JSON parser would read all of the text again for each frame. This only notes where strings and their lines end,
//! and keeps a bounded part of them.

use std::collections::VecDeque;

use ratatui::text::Line;
use serde_json::json;

use crate::base::dirs::Dirs;
use crate::base::text::counted;
use crate::conversation::message::Arguments;
use crate::frontends::subject::patched_path;
use crate::frontends::tui::cards::Title;
use crate::frontends::tui::diff::Marks;
use crate::frontends::tui::layout::{Lines, clip};
use crate::frontends::tui::theme::{Ground, Ink};

const SHOWN_LINES: usize = 8;
const LONGEST_LINE: usize = 1000;
/// The most that can be left of a character: a surrogate pair, less its last digit.
const LONGEST_ESCAPE: usize = 11;

/// What the string that is being read stands for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Field {
    #[default]
    Other,
    Path,
    /// A whole file, whose lines have numbers.
    Content,
    Replacement,
    /// Its lines have their own signs, and some of them name files.
    Patch,
    Script,
}

impl Field {
    /// Other agents' names for the arguments count too.
    fn named(key: &str) -> Self {
        match &*key.to_lowercase().replace('_', "") {
            "path" | "filepath" => Self::Path,
            "content" | "contents" | "filetext" => Self::Content,
            "newstring" | "newstr" | "newtext" => Self::Replacement,
            "input" | "patch" | "patchtext" => Self::Patch,
            "command" | "cmd" | "code" => Self::Script,
            _ => Self::Other,
        }
    }

    fn is_code(self) -> bool {
        !matches!(self, Self::Other | Self::Path)
    }
}

#[derive(Default)]
pub struct Writing {
    tool: String,
    /// As much as tells the title.
    arguments: Arguments,
    is_in_string: bool,
    is_escaped: bool,
    /// The unfinished line of a string, as JSON has it. Between strings it is the last one, which may be a key.
    raw: String,
    field: Field,
    /// The kind of the code, and its last lines.
    kind: Field,
    lines: VecDeque<String>,
    count: usize,
    has_line_break: bool,
}

impl Writing {
    pub fn new(tool: &str) -> Self {
        Self { tool: tool.into(), ..Self::default() }
    }

    pub fn push(&mut self, json: &str) {
        for character in json.chars() {
            if self.is_in_string {
                self.read_in_string(character);
            } else if character == ':' {
                self.field = Field::named(&self.raw);
            } else if character == '"' {
                self.is_in_string = true;
                self.raw.clear();
            } else if !character.is_whitespace() {
                self.field = Field::Other;
            }
        }
    }

    fn read_in_string(&mut self, character: char) {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        match (was_escaped, character) {
            (false, '\\') => self.is_escaped = true,
            (true, 'n') if self.field.is_code() => {
                self.has_line_break = true;
                self.end_line();
            }
            (false, '"') => self.end_string(),
            _ if self.raw.len() >= LONGEST_LINE => {}
            _ => self.raw.extend(was_escaped.then_some('\\').into_iter().chain([character])),
        }
    }

    fn end_string(&mut self) {
        if self.field == Field::Path {
            self.arguments.insert("path".into(), json!(decoded(&self.raw)));
        } else if self.field.is_code() && !self.raw.is_empty() {
            self.end_line();
        }
        self.is_in_string = false;
        self.field = Field::Other;
    }

    fn end_line(&mut self) {
        let line = decoded(&std::mem::take(&mut self.raw));
        if self.field == Field::Patch && patched_path(&line).is_some() {
            self.arguments.insert("input".into(), json!(line));
        }
        self.kind = self.field;
        self.count += 1;
        self.lines.drain(..self.lines.len().saturating_sub(SHOWN_LINES - 1));
        self.lines.push_back(line);
    }

    /// Code of one line without a file is a command or a task, and is over too soon to be worth showing.
    fn is_shown(&self) -> bool {
        let has_code = self.count > 0 || self.field.is_code();
        self.has_line_break || (has_code && !self.arguments.is_empty())
    }

    pub fn title(&self, dirs: &Dirs, width: usize) -> Option<Line<'static>> {
        let title = || Title::of_call(&self.tool, &self.arguments, dirs);
        self.is_shown().then(|| title().row(&[counted(self.count, "line")], width))
    }

    pub fn code(&self, width: usize) -> Lines {
        if !self.is_shown() {
            return Lines::new();
        }
        let unfinished = (self.is_in_string && self.field.is_code()).then(|| decoded(&self.raw));
        let kind = if unfinished.is_some() { self.field } else { self.kind };
        let numbers = self.count + 1 - self.lines.len()..;
        let digits = (self.count + 1).to_string().len();
        let row = |(number, text): (usize, &String)| {
            let code = Ink::Plain.line(text.trim_end_matches('\r'));
            let row = match kind {
                Field::Content => Marks::added(Some(number), digits).line(&code),
                Field::Replacement => Marks::added(None, 0).line(&code),
                Field::Patch if text.starts_with('+') => Ground::Added.under(code),
                Field::Patch if text.starts_with('-') => Ground::Removed.under(code),
                _ => Ink::Output.line(text),
            };
            clip(&row, width)
        };
        numbers.zip(self.lines.iter().chain(&unfinished)).map(row).collect()
    }
}

/// The text may end in the middle of an escape.
fn decoded(raw: &str) -> String {
    let ends = (raw.len().saturating_sub(LONGEST_ESCAPE)..=raw.len()).rev();
    let mut starts = ends.filter_map(|end| raw.get(..end));
    starts.find_map(|start| serde_json::from_str(&format!("\"{start}\"")).ok()).unwrap_or_else(|| raw.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(tool: &str, json: &str, piece: usize) -> Vec<String> {
        let dirs = Dirs { cwd: "/app".into(), home: "/none".into(), agent: "/none".into() };
        let mut call = Writing::new(tool);
        for piece in json.chars().collect::<Vec<_>>().chunks(piece) {
            call.push(&String::from_iter(piece));
            call.code(40);
        }
        call.title(&dirs, 40).into_iter().chain(call.code(40)).map(|row| row.to_string()).collect()
    }

    #[test]
    fn the_path_and_the_code_are_the_same_however_the_text_is_cut() {
        let cases: [(&str, &str, &[&str]); 6] = [
            (
                "write",
                r#"{"path": "/app/a.py", "content": "x = \"\\n\"\n\t\u754c\ud83d\ude00\nhalf \ud83d\ude"#,
                &["○ write a.py · 2 lines", " 1 + x = \"\\n\"", " 2 +     界😀", " 3 + half "],
            ),
            (
                "edit",
                r#"{"input":"[a.rs#12AB]\nPUT 1:\n+one\n[b.rs#34CD]\nCUT"#,
                &["○ edit b.rs · 4 lines", "[a.rs#12AB]", "PUT 1:", "+one", "[b.rs#34CD]", "CUT"],
            ),
            (
                "Edit",
                r#"{"old_string":"\"path\": \"no\"","file_path":"c","new_string":"new"}"#,
                &["○ Edit c · 1 line", "  + new"],
            ),
            ("read", r#"{"path":"a.rs"}"#, &[]),
            ("bash", r#"{"command":"ls"}"#, &[]),
            ("TodoWrite", r#"{"todos":[{"content":"a"},{"content":"b"},{"content":"c"}]}"#, &[]),
        ];
        for (tool, json, expected) in cases {
            for piece in [1, 2, 7, 1000] {
                assert_eq!(shown(tool, json, piece), expected);
            }
        }
    }

    #[test]
    fn only_the_last_lines_are_kept() {
        let json = format!(r#"{{"content":"{}{}"#, r"line\n".repeat(5000), "x".repeat(100_000));
        let rows = shown("write", &json, 10_000);
        assert_eq!((&*rows[0], &*rows[1], rows.len()), ("○ write · 5000 lines", " 4993 + line", 10));
    }
}
