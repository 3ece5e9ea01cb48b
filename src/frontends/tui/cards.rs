//! How a tool call looks, running and finished. Commands, output and diffs have no margin, so they copy cleanly.

use std::time::Duration;

use ratatui::text::{Line, Span};

use super::keys::Action;
use super::layout::{Lines, slice};
use super::status::elapsed;
use super::theme::Ink;
use super::{diff, todo};
use crate::base::dirs::Dirs;
use crate::base::text::head;
use crate::conversation::details::{Diagnostics, exit_remark};
use crate::conversation::message::{Arguments, Part, ShellRun, ToolResult, text_of};
use crate::frontends::subject;

const COMMAND_LINES: usize = 12;
const OUTPUT_LINES: usize = 6;
/// The user ran the command in order to read this.
const OWN_OUTPUT_LINES: usize = 200;
const DIFF_LINES: usize = 80;
const LONGEST_LINE: usize = 1000;

/// How much of a long text is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Folded,
    Whole,
}

/// A tool's name and what it works on.
#[derive(Clone)]
pub struct Title {
    name: String,
    subject: String,
}

impl Title {
    pub fn of_call(name: &str, arguments: &Arguments, dirs: &Dirs) -> Self {
        let (name, subject) = subject::of_call(name, arguments, dirs);
        Self { name, subject }
    }

    pub fn of_shell(command: &str, is_python: bool) -> Self {
        Self { name: if is_python { "$" } else { "!" }.into(), subject: command.into() }
    }

    /// `facts` follow a subject of one line, and precede a longer one.
    fn lines(&self, mark: Span<'static>, facts: &[String], extent: Extent) -> Lines {
        let mut first = Line::from(vec![mark, " ".into(), Ink::Strong.span(&self.name)]);
        let subject = self.subject.trim();
        let mut rows = Vec::new();
        if subject.contains('\n') {
            rows = extent.first_lines(subject.lines().map(|line| Ink::Plain.line(line)), COMMAND_LINES);
        } else if !subject.is_empty() {
            first.extend(extent.shorten(format!(" {subject}").into()));
        }
        first.extend(facts.iter().map(|fact| Ink::Dim.span(format!(" · {fact}"))));
        rows.insert(0, first);
        rows
    }
}

/// Unfinished, so each line is cut to a row.
pub fn running(title: &Title, output: &str, time: Duration, width: usize) -> Lines {
    let time = Vec::from_iter((time.as_secs() > 0).then(|| elapsed(time)));
    let room = width.saturating_sub(title.name.len() + 13);
    let subject = super::layout::clip(&Ink::Plain.line(head(&title.subject, LONGEST_LINE)), room).to_string();
    let mut rows = Title { name: title.name.clone(), subject }.lines(Ink::Accent.span("○"), &time, Extent::Folded);
    let latest: Vec<_> = output.trim_end().lines().rev().take(OUTPUT_LINES).collect();
    rows.extend(latest.into_iter().rev().map(|line| Extent::Folded.shorten(output_line(line, Ink::Output))));
    rows
}

pub fn finished(title: &Title, result: &ToolResult, time: Option<Duration>, extent: Extent) -> Lines {
    let details = result.details();
    let summary = details.summary();
    let code = details.exit_code().filter(|_| result.tool_name == "bash");
    let mut facts = Vec::from_iter(match code {
        Some(0) => None,
        Some(code) => Some(format!("exit {code}")),
        None => summary.map(str::to_owned),
    });
    let own_time = details.wall_time();
    // The summary of a command that did not exit says how long it ran.
    let time = if own_time.is_some() { code.and(own_time) } else { time };
    facts.extend(time.filter(|time| time.as_secs() > 0).map(elapsed));
    let text = text_of(&result.content);
    let is_quiet = summary.is_some() || matches!(&*result.tool_name, "read" | "grep" | "glob");
    let body = if let Some(changes) = result.diff() {
        extent.first_lines(diff::rows(changes, false).into_iter(), DIFF_LINES)
    } else if let Some(phases) = details.phases().filter(|_| !result.is_error) {
        todo::whole(&phases)
    } else if matches!(&*result.tool_name, "bash" | "eval" | "jobs") {
        // The title says this already.
        let output = code.and_then(|code| text.strip_suffix(&exit_remark(code)));
        extent.last_lines(output.unwrap_or(&text), OUTPUT_LINES, Ink::Output)
    } else if result.is_error || !is_quiet || extent == Extent::Whole {
        let ink = if result.is_error { Ink::Failure } else { Ink::Output };
        extent.first_lines(text.trim_end().lines().map(|line| output_line(line, ink)), OUTPUT_LINES)
    } else {
        facts.extend(text.trim().contains('\n').then(|| Action::Expand.chord().into()));
        Vec::new()
    };
    let mut rows = title.lines(outcome(result.is_error || code.is_some_and(|code| code != 0)), &facts, extent);
    rows.extend(body);
    if let Some(Diagnostics::Report(report)) = details.diagnostics() {
        rows.extend(extent.first_lines(report.lines().map(|line| Ink::Output.line(line)), OUTPUT_LINES));
    }
    let images = result.content.iter().filter(|part| matches!(part, Part::Image(_)));
    rows.extend(images.map(|_| Ink::Dim.line("[image]")));
    rows
}

pub fn shell(run: &ShellRun, extent: Extent) -> Lines {
    let ending = match run.exit_code {
        _ if run.cancelled => Some("interrupted".to_owned()),
        Some(0) => None,
        _ if run.is_python => Some("failed".into()),
        Some(code) => Some(format!("exit {code}")),
        None => Some("no exit code".into()),
    };
    let mark = outcome(ending.is_some());
    let facts: Vec<_> = ending.into_iter().chain(run.exclude_from_context.then(|| "not in context".into())).collect();
    let mut rows = Title::of_shell(&run.command, run.is_python).lines(mark, &facts, extent);
    rows.extend(extent.last_lines(&run.output, OWN_OUTPUT_LINES, Ink::Plain));
    rows
}

fn outcome(failed: bool) -> Span<'static> {
    if failed { Ink::Error.span("✗") } else { Ink::Success.span("●") }
}

/// Stands for `count` lines that are left out, which are the `earlier` ones or `more`.
pub fn fold_mark(count: usize, which: &str) -> Line<'static> {
    Ink::Dim.line(format!("… {count} {which} lines · {}", Action::Expand.chord()))
}

impl Extent {
    pub fn first_lines(self, mut lines: impl Iterator<Item = Line<'static>>, limit: usize) -> Lines {
        if self == Self::Whole {
            return lines.collect();
        }
        let mut rows: Lines = lines.by_ref().take(limit + 1).map(|line| self.shorten(line)).collect();
        // One more line takes no more room than saying that it was left out.
        if let more @ 1.. = lines.count() {
            rows[limit] = fold_mark(more + 1, "more");
        }
        rows
    }

    fn last_lines(self, text: &str, limit: usize, ink: Ink) -> Lines {
        let lines = text.trim_end().lines();
        let excess = lines.clone().count().saturating_sub(limit);
        let skipped = (excess > 1 && self == Self::Folded).then_some(excess);
        let shown = lines.skip(skipped.unwrap_or(0)).map(|line| self.shorten(output_line(line, ink)));
        skipped.map(|count| fold_mark(count, "earlier")).into_iter().chain(shown).collect()
    }

    fn shorten(self, line: Line<'static>) -> Line<'static> {
        if self == Self::Whole || line.iter().map(|span| span.content.len()).sum::<usize>() <= LONGEST_LINE {
            return line;
        }
        let mut start = slice(&line, 0..head(&line.to_string(), LONGEST_LINE).len());
        start.push_span(Ink::Dim.span(format!("… {}", Action::Expand.chord())));
        start
    }
}

/// A progress bar redraws itself after a carriage return; its last state is the one to show.
fn output_line(line: &str, ink: Ink) -> Line<'static> {
    ink.line(line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default())
}
