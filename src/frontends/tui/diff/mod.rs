//! A diff as rows of code, each with its number, its sign and its tint.

mod docstring;
mod parse;
#[cfg(test)]
mod tests;
mod words;

use ratatui::text::{Line, Span};

use self::parse::DiffLine;
pub use self::parse::{File, Part, parts};
use self::words::{Pairing, Words};
use super::highlight::{CodeLine, Row};
use super::layout::{Lines, fold, restyle, visible};
use super::theme::{Ground, Ink};

/// Leaving out this many unchanged lines between two changes would save no row.
const LONGEST_BRIDGE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Same,
    Removed,
    Added,
}

/// The file whose numbers are shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Old,
    New,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// One unchanged line on each side of a change.
    Short,
    Whole,
}

/// What a diff says of one line.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    pub change: Change,
    numbers: [Option<usize>; 2],
    /// Of the file's highest number.
    digits: usize,
    words: Words,
}

impl Marks {
    pub fn added(number: Option<usize>, digits: usize) -> Self {
        Self { change: Change::Added, numbers: [None, number], digits, words: Words::new() }
    }

    pub fn own_side(&self) -> Side {
        if self.change == Change::Removed { Side::Old } else { Side::New }
    }

    /// One line, for the terminal to wrap.
    pub fn line(&self, code: &Line) -> Line<'static> {
        self.tinted(self.margin(self.own_side()), self.with_words(code))
    }

    /// Rows that wrap beside the numbers.
    pub fn rows(&self, code: &Line, side: Side, width: usize) -> Lines {
        let margin = self.margin(side);
        let indent = margin.content.len();
        if width < 2 * indent {
            return fold(&self.line(code), width);
        }
        let mut margin = Some(margin);
        let rows = fold(&self.with_words(code), width - indent).into_iter();
        rows.map(|row| self.tinted(margin.take().unwrap_or_else(|| " ".repeat(indent).into()), row)).collect()
    }

    fn margin(&self, side: Side) -> Span<'static> {
        let (sign, ink) = match self.change {
            Change::Same => (' ', Ink::Unchanged),
            Change::Removed => ('-', Ink::Removed),
            Change::Added => ('+', Ink::Added),
        };
        let number = self.numbers[side as usize].map(|number| number.to_string()).unwrap_or_default();
        ink.span(format!("{number:>0$} {sign} ", self.digits + 1))
    }

    fn with_words(&self, code: &Line) -> Line<'static> {
        let ground = if self.change == Change::Removed { Ground::RemovedWord } else { Ground::AddedWord };
        restyle(code, self.words.iter().cloned(), ground.style())
    }

    fn tinted(&self, margin: Span<'static>, code: Line<'static>) -> Line<'static> {
        let line = [margin].into_iter().chain(code).collect();
        match self.change {
            Change::Same => line,
            Change::Removed => Ground::Removed.under(line),
            Change::Added => Ground::Added.under(line),
        }
    }
}

/// Every file under its name.
pub fn rows(diff: &str) -> Vec<Row> {
    rows_of(&parts(diff), None, Context::Whole)
}

/// If the title names a file as `titled`, a lone file goes without a heading.
pub fn rows_of(parts: &[Part], titled: Option<&str>, context: Context) -> Vec<Row> {
    let files = parts.iter().filter(|part| matches!(part, Part::File(_))).count();
    let mut rows = Vec::new();
    for part in parts {
        match part {
            Part::Remark(text) => rows.push(Row::Ready(Ink::Plain.line(*text))),
            Part::File(file) => {
                if !file.path().is_empty() && (titled.is_none() || files > 1) {
                    rows.push(Row::Ready(Ink::Strong.line(file.heading())));
                }
                let path = Some(file.path()).filter(|path| !path.is_empty()).or(titled).unwrap_or_default();
                rows.extend(file_rows(file, path, context));
            }
        }
    }
    rows
}

/// `path` tells the language.
pub fn file_rows(file: &File, path: &str, context: Context) -> Vec<Row> {
    let language = path.rsplit(['/', '\\', '.']).next().unwrap_or_default();
    let highest = file.hunks.iter().flatten().flat_map(|line| line.numbers).max().flatten();
    let digits = highest.map_or(0, |number| number.to_string().len());
    let mut pairing = Pairing::default();
    let mut rows = Vec::new();
    for stretch in file.hunks.iter().flat_map(|hunk| stretches(hunk, context)) {
        if !rows.is_empty() {
            rows.push(Row::Ready(Ink::Border.line(format!("{:>1$}", "…", digits + 1))));
        }
        let texts: Vec<_> = stretch.iter().map(|line| visible(line.text)).collect();
        let texts: Vec<_> = texts.iter().map(|text| &**text).collect();
        let words = changed_words(stretch, &texts, &mut pairing);
        let code_start = if matches!(language, "py" | "pyi") { docstring::rest(&texts) } else { 0 };
        for (index, (line, words)) in stretch.iter().zip(words).enumerate() {
            rows.push(match line.change {
                Some(change) => Row::Code(CodeLine {
                    text: texts[index].into(),
                    language: if index < code_start { "" } else { language }.into(),
                    opens_block: index == 0 || index == code_start,
                    marks: Some(Marks { change, numbers: line.numbers, digits, words }.into()),
                }),
                None => Row::Ready(Ink::Dim.line(line.text)),
            });
        }
    }
    rows
}

/// The runs of neighbouring lines that are shown of a hunk.
fn stretches<'a, 'b>(hunk: &'b [DiffLine<'a>], context: Context) -> Vec<&'b [DiffLine<'a>]> {
    if context == Context::Whole {
        return vec![hunk];
    }
    let changed: Vec<_> = (0..hunk.len()).filter(|&index| hunk[index].change != Some(Change::Same)).collect();
    // A blank line tells nothing of where a change is.
    let says_something = |index: &usize| hunk.get(*index).is_some_and(|line| !line.text.trim().is_empty());
    let stretch = |run: &[usize]| {
        let (first, last) = (run[0], run[run.len() - 1]);
        let start = first.checked_sub(1).filter(says_something).unwrap_or(first);
        &hunk[start..=Some(last + 1).filter(says_something).unwrap_or(last)]
    };
    changed.chunk_by(|one, next| next - one <= LONGEST_BRIDGE + 1).map(stretch).collect()
}

fn changed_words(lines: &[DiffLine], mut texts: &[&str], pairing: &mut Pairing) -> Vec<Words> {
    let is_one_edit = |one: &DiffLine, next: &DiffLine| {
        one.change == next.change || (one.change, next.change) == (Some(Change::Removed), Some(Change::Added))
    };
    let mut words = Vec::new();
    for edit in lines.chunk_by(is_one_edit) {
        let own;
        (own, texts) = texts.split_at(edit.len());
        let (removed, added) =
            own.split_at(edit.iter().take_while(|line| line.change == Some(Change::Removed)).count());
        words.extend(pairing.words(removed, added));
    }
    words
}

/// As in `+12 -3`.
pub fn totals(added: usize, removed: usize) -> Line<'static> {
    vec![Ink::Added.span(format!("+{added}")), Ink::Removed.span(format!(" -{removed}"))].into()
}
