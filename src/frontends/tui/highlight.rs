//! The queue of finished rows, in which code waits for its colours and an image for its encoding.
//!
//! Loading a grammar and compiling its patterns takes long enough to be felt, and a printed row cannot be changed. So
//! the transcript is highlighted on another thread, and its rows keep their order until that is done.

use std::collections::VecDeque;
use std::sync::{LazyLock, mpsc};

use ratatui::text::Line;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};
use tokio::sync::oneshot;

use super::diff::{Change, Marks};
use super::extension::card::Card;
use super::layout::Lines;
use super::picture::Picture;
use super::theme::Ink;

/// Minified code takes a grammar seconds a line, and gains nothing from colour.
const LONGEST_LINE: usize = 1000;
const BATCH: usize = 200;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static INKS: LazyLock<Vec<(Scope, Ink)>> = LazyLock::new(|| {
    let inks = [
        ("comment", Ink::Comment),
        ("string", Ink::Text),
        ("constant", Ink::Constant),
        ("keyword.operator", Ink::Plain),
        ("keyword", Ink::Keyword),
        ("storage", Ink::Keyword),
        ("entity.name.function", Ink::Name),
        ("entity.name.tag", Ink::Name),
        ("entity.name", Ink::Type),
        ("variable.function", Ink::Name),
        ("support.function", Ink::Name),
        ("support.type", Ink::Type),
        ("markup.heading", Ink::Heading),
        ("markup.inserted", Ink::Added),
        ("markup.deleted", Ink::Removed),
    ];
    inks.into_iter().filter_map(|(name, ink)| Some((Scope::new(name).ok()?, ink))).collect()
});

#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    Ready(Line<'static>),
    Code(CodeLine),
    Picture(Picture),
    /// The escapes that draw a picture.
    Graphic(String),
    /// It leaves the transcript as the rows that it stands for.
    Card(Box<Card>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CodeLine {
    pub text: String,
    pub language: String,
    /// Whether it does not follow on from the line before.
    pub opens_block: bool,
    /// Of a line in a diff.
    pub marks: Option<Box<Marks>>,
}

impl CodeLine {
    /// `text` is its own, in colour or not.
    fn dress(&self, text: Line<'static>) -> Line<'static> {
        match &self.marks {
            Some(marks) => marks.line(&text),
            None => text,
        }
    }
}

pub fn ready(lines: Lines) -> Vec<Row> {
    lines.into_iter().map(Row::Ready).collect()
}

impl Row {
    pub fn uncoloured(&self) -> Line<'static> {
        match self {
            Self::Ready(line) => line.clone(),
            Self::Code(code) => code.dress(Ink::Plain.line(&code.text)),
            Self::Picture(_) | Self::Graphic(_) | Self::Card(_) => Line::default(),
        }
    }

    fn waits(&self) -> bool {
        matches!(self, Self::Code(_) | Self::Picture(_))
    }
}

#[derive(Default)]
pub struct Backlog {
    pub rows: VecDeque<Row>,
    worker: Option<mpsc::Sender<Job>>,
    job: Option<oneshot::Receiver<Vec<Row>>>,
}

type Job = (Vec<Row>, oneshot::Sender<Vec<Row>>);

impl Backlog {
    /// The rows up to the first that still waits.
    pub fn take_ready(&mut self) -> Lines {
        let count = self.rows.iter().take_while(|row| matches!(row, Row::Ready(_))).count();
        let ready =
            self.rows.drain(..count).filter_map(|row| if let Row::Ready(line) = row { Some(line) } else { None });
        ready.collect()
    }

    /// The escapes of the picture that is next, if one is.
    pub fn take_graphic(&mut self) -> Option<String> {
        match self.rows.pop_front_if(|row| matches!(row, Row::Graphic(_)))? {
            Row::Graphic(escapes) => Some(escapes),
            _ => None,
        }
    }

    pub fn is_working(&self) -> bool {
        self.job.is_some()
    }

    /// Colours the next batch of code, if there is one. Cancelling this leaves the work running.
    pub async fn colour(&mut self) {
        if self.job.is_none() {
            let batch: Vec<_> = self.rows.iter().filter(|row| row.waits()).take(BATCH).cloned().collect();
            if batch.is_empty() {
                return;
            }
            let (sender, job) = oneshot::channel();
            // A failure to send drops the sender, which is seen below.
            let _ = self.worker.get_or_insert_with(start_worker).send((batch, sender));
            self.job = Some(job);
        }
        let Some(job) = &mut self.job else { return };
        let outcome = job.await;
        self.job = None;
        let waiting = self.rows.iter_mut().filter(|row| row.waits());
        match outcome {
            Ok(rows) => {
                for (row, ready) in waiting.zip(rows) {
                    *row = ready;
                }
            }
            Err(_) => {
                for row in waiting {
                    *row = Row::Ready(row.uncoloured());
                }
                self.worker = None;
            }
        }
    }
}

/// A thread of its own, because Oniguruma's state cannot move between those of a pool.
fn start_worker() -> mpsc::Sender<Job> {
    let (worker, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || {
        let mut highlighter = Highlighter::default();
        for (batch, sender) in jobs {
            let rows = batch.into_iter().map(|row| match row {
                Row::Code(code) => Row::Ready(code.dress(highlighter.line(&code))),
                Row::Picture(picture) => picture.escapes().map_or(Row::Ready(Line::default()), Row::Graphic),
                ready => ready,
            });
            let _ = sender.send(rows.collect());
        }
    });
    worker
}

/// The parser's place in a block.
type Place = (ParseState, ScopeStack);

#[derive(Default)]
pub struct Highlighter {
    has_begun: bool,
    /// `None` if the language is unknown.
    place: Option<Place>,
    /// Removed lines go their own way, so that a comment which they open does not swallow the added ones.
    among_removed: Option<Place>,
}

impl Highlighter {
    /// Without a diff's marks.
    pub fn line(&mut self, code: &CodeLine) -> Line<'static> {
        if !std::mem::replace(&mut self.has_begun, true) || code.opens_block {
            self.place = start_of(&code.language);
            self.among_removed = None;
        }
        let place = if code.marks.as_ref().is_some_and(|marks| marks.change == Change::Removed) {
            self.among_removed = self.among_removed.take().or_else(|| self.place.clone());
            &mut self.among_removed
        } else {
            self.among_removed = None;
            &mut self.place
        };
        place.as_mut().and_then(|place| parse(&code.text, place)).unwrap_or_else(|| Ink::Plain.line(&code.text))
    }
}

/// `language` is a name, or the ending of a file's name.
fn start_of(language: &str) -> Option<Place> {
    let token = match language.to_lowercase().as_str() {
        "" => return None,
        "shell" | "console" => "bash",
        "jsx" => "tsx",
        "mjs" | "cjs" => "js",
        "jsonc" | "jsonl" => "json",
        "golang" => "go",
        "csharp" => "cs",
        _ => language,
    };
    SYNTAXES.find_syntax_by_token(token).map(|syntax| (ParseState::new(syntax), ScopeStack::new()))
}

fn parse(text: &str, (state, scopes): &mut Place) -> Option<Line<'static>> {
    if text.len() > LONGEST_LINE {
        return None;
    }
    let source = format!("{text}\n");
    let changes = state.parse_line(&source, &SYNTAXES).ok()?;
    let mut line = Line::default();
    for (range, change) in ScopeRangeIterator::new(&changes, &source) {
        scopes.apply(change).ok()?;
        let part = source[range].trim_end_matches('\n');
        if !part.is_empty() {
            let ink = |scope: &Scope| INKS.iter().find(|(kind, _)| kind.is_prefix_of(*scope)).map(|(_, ink)| *ink);
            let ink = scopes.as_slice().iter().rev().find_map(ink).unwrap_or(Ink::Plain);
            match line.spans.last_mut().filter(|last| last.style == ink.into()) {
                Some(last) => last.content.to_mut().push_str(part),
                None => line.push_span(ink.span(part)),
            }
        }
    }
    Some(line)
}
