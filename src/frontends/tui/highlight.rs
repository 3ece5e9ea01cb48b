//! The queue of finished rows, in which code waits for its colours and an image for its encoding.
//!
//! Loading a grammar and compiling its patterns takes long enough to be felt, and a printed row cannot be changed. So
//! all highlighting happens on another thread, and rows keep their order until it is done.

use std::collections::VecDeque;
use std::sync::{LazyLock, mpsc};

use ratatui::text::Line;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};
use tokio::sync::oneshot;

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
    /// Set on the first line of a block.
    pub language: Option<String>,
}

impl Row {
    pub fn uncoloured(&self) -> Line<'static> {
        match self {
            Self::Ready(line) => line.clone(),
            Self::Code(code) => Ink::Plain.line(&code.text),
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
                Row::Code(code) => Row::Ready(highlighter.line(&code)),
                Row::Picture(picture) => picture.escapes().map_or(Row::Ready(Line::default()), Row::Graphic),
                ready => ready,
            });
            let _ = sender.send(rows.collect());
        }
    });
    worker
}

/// The parser's place in the current block, if its language is known.
#[derive(Default)]
struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    fn line(&mut self, code: &CodeLine) -> Line<'static> {
        if let Some(language) = &code.language {
            let token = match language.to_lowercase().as_str() {
                "shell" | "console" => "bash",
                "jsx" => "tsx",
                "jsonc" | "jsonl" => "json",
                "golang" => "go",
                "csharp" => "cs",
                _ => language,
            };
            self.0 = SYNTAXES.find_syntax_by_token(token).map(|syntax| (ParseState::new(syntax), ScopeStack::new()));
        }
        self.parse(&code.text).unwrap_or_else(|| Ink::Plain.line(&code.text))
    }

    fn parse(&mut self, text: &str) -> Option<Line<'static>> {
        let (state, scopes) = self.0.as_mut().filter(|_| text.len() <= LONGEST_LINE)?;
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
}
