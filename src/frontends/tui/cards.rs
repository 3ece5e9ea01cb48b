//! How a tool call looks, running and finished. Commands and output have no margin, so they copy cleanly.

use std::time::Duration;

use ratatui::text::{Line, Span};

use super::diff::{self, Context};
use super::highlight::{Row, ready};
use super::keys::Action;
use super::layout::{Lines, cells, clip, slice};
use super::theme::{Ground, Ink};
use super::todo;
use crate::base::dirs::Dirs;
use crate::base::text::{elapsed, head};
use crate::conversation::details::{Diagnostics, exit_remark};
use crate::conversation::message::{Arguments, Note, Part, ShellRun, ToolResult, text_of};
use crate::frontends::subject;

const COMMAND_LINES: usize = 12;
const OUTPUT_LINES: usize = 6;
/// What has gone well ends in its result, and what has failed needs its cause too.
const SUCCESS_LINES: usize = 3;
const FAILURE_LINES: usize = 8;
/// The user ran the command in order to read this.
const OWN_OUTPUT_LINES: usize = 200;
const DIFF_LINES: usize = 60;
/// Of a file that is created or deleted, which has no old lines to read the new ones against.
const FILE_LINES: usize = 10;
/// A command that has run this long says how not to wait for it.
const LONG_COMMAND: Duration = Duration::from_secs(2);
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
    pub name: String,
    pub subject: String,
}

impl Title {
    pub fn of_call(name: &str, arguments: &Arguments, dirs: &Dirs) -> Self {
        let (name, subject) = subject::of_call(name, arguments, dirs);
        Self { name, subject }
    }

    pub fn of_shell(command: &str, is_python: bool) -> Self {
        Self { name: if is_python { "$" } else { "!" }.into(), subject: command.into() }
    }

    /// Whether the call would return at once if the user did not want to wait.
    pub fn can_go_on_as_job(&self) -> bool {
        matches!(&*self.name, "bash" | "jobs")
    }

    /// `facts` follow a subject of one line, and precede a longer one.
    pub fn lines(&self, state: State, facts: &[String], extent: Extent) -> Lines {
        let mut first = Line::from(vec![state.mark(), " ".into(), Ink::Strong.span(&self.name)]);
        let subject = self.subject.trim();
        let mut rows = Vec::new();
        if subject.contains('\n') {
            rows = extent.first_lines(subject.lines().map(|line| Ink::Plain.line(line)), COMMAND_LINES);
        } else if !subject.is_empty() {
            first.extend(extent.shorten(format!(" {subject}").into()));
        }
        let ink = if state == State::Failed { Ink::Error } else { Ink::Dim };
        first.extend(facts.iter().map(|fact| ink.span(format!(" · {fact}"))));
        rows.insert(0, if state == State::Failed { Ground::Failure.under(first) } else { first });
        rows
    }

    /// One row, for a call that is not finished.
    pub fn row(&self, facts: &[String], width: usize) -> Line<'static> {
        let beside = cells(&self.name) + 3 + facts.iter().map(|fact| cells(fact) + 3).sum::<usize>();
        let room = width.saturating_sub(beside).max(width / 2);
        let subject = clip(&Ink::Plain.line(head(&self.subject, LONGEST_LINE)), room).to_string();
        clip(&Self { name: self.name.clone(), subject }.lines(State::Running, facts, Extent::Folded)[0], width)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    Done,
    Failed,
}

impl State {
    fn ended(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Done }
    }

    pub fn mark(self) -> Span<'static> {
        match self {
            Self::Running => Ink::Accent.span("○"),
            Self::Done => Ink::Success.span("●"),
            Self::Failed => Ink::Error.span("✗"),
        }
    }
}

pub fn running(title: &Title, output: &str, time: Duration, width: usize) -> Lines {
    let mut facts = Vec::from_iter((time.as_secs() > 0).then(|| elapsed(time)));
    if title.can_go_on_as_job() && time >= LONG_COMMAND {
        facts.push(format!("{} backgrounds", Action::Background.chord()));
    }
    let latest: Vec<_> = output.trim_end().lines().rev().take(OUTPUT_LINES).collect();
    let latest = latest.into_iter().rev().map(|line| Extent::Folded.shorten(output_line(line, Ink::Output)));
    [title.row(&facts, width)].into_iter().chain(latest).collect()
}

pub fn finished(title: &Title, result: &ToolResult, time: Option<Duration>, extent: Extent) -> Vec<Row> {
    let details = result.details();
    let summary = details.summary();
    let code = details.exit_code().filter(|_| result.tool_name == "bash");
    let state = State::ended(result.is_error || code.is_some_and(|code| code != 0));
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
    let has_left_job = result.tool_name == "bash" && details.job_id().is_some() && code.is_none();
    let body = if let Some(changes) = result.diff() {
        changes_of(changes, &title.subject, extent)
    } else if let Some(phases) = details.phases().filter(|_| !result.is_error) {
        ready(if extent == Extent::Whole { todo::whole(&phases) } else { Lines::new() })
    } else if has_left_job && extent == Extent::Folded {
        // Its text ends by telling the model how to wait.
        facts.push("/jobs".into());
        Vec::new()
    } else if matches!(&*result.tool_name, "bash" | "eval" | "jobs") {
        // The title says this already.
        let output = code.and_then(|code| text.strip_suffix(&exit_remark(code)));
        ready(output_of(output.unwrap_or(&text), state, extent, &mut facts))
    } else if result.is_error || !is_quiet || extent == Extent::Whole {
        let ink = if result.is_error { Ink::Failure } else { Ink::Output };
        ready(extent.first_lines(text.trim_end().lines().map(|line| output_line(line, ink)), OUTPUT_LINES))
    } else {
        facts.extend(text.trim().contains('\n').then(|| Action::Expand.chord().into()));
        Vec::new()
    };
    let mut rows = ready(title.lines(state, &facts, extent));
    rows.extend(body);
    if let Some(Diagnostics::Report(report)) = details.diagnostics() {
        rows.extend(ready(extent.first_lines(report.lines().map(|line| Ink::Output.line(line)), OUTPUT_LINES)));
    }
    let images = result.content.iter().filter(|part| matches!(part, Part::Image(_)));
    rows.extend(images.map(|_| Row::Ready(Ink::Dim.line("[image]"))));
    rows
}

/// What is left out of a command that went well is told among the `facts` of its title.
fn output_of(text: &str, state: State, extent: Extent, facts: &mut Vec<String>) -> Lines {
    if state == State::Failed {
        return extent.last_lines(text, FAILURE_LINES, Ink::Plain);
    }
    let count = text.trim_end().lines().count();
    if extent == Extent::Whole || count <= SUCCESS_LINES + 1 {
        return extent.last_lines(text, count, Ink::Output);
    }
    facts.extend([format!("{count} lines"), Action::Expand.chord().into()]);
    let latest: Vec<_> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(SUCCESS_LINES).collect();
    latest.into_iter().rev().map(|line| extent.shorten(output_line(line, Ink::Output))).collect()
}

fn changes_of(diff: &str, path: &str, extent: Extent) -> Vec<Row> {
    let parts = diff::parts(diff);
    if extent == Extent::Whole {
        return diff::rows_of(&parts, Some(path), Context::Whole);
    }
    let is_one_sided = matches!(&parts[..], [diff::Part::File(file)] if file.is_created() || file.is_deleted());
    let limit = if is_one_sided { FILE_LINES } else { DIFF_LINES };
    let mut rows = diff::rows_of(&parts, Some(path), Context::Short);
    if let more @ 2.. = rows.len().saturating_sub(limit) {
        rows.truncate(limit);
        rows.push(Row::Ready(fold_mark(more, "more")));
    }
    let shorten = |row: Row| match &row {
        Row::Code(code) if code.text.len() <= LONGEST_LINE => row,
        _ => Row::Ready(extent.shorten(row.uncoloured())),
    };
    rows.into_iter().map(shorten).collect()
}

/// The report of a job that has ended by itself.
pub fn job(note: &Note, extent: Extent) -> Lines {
    let text = text_of(&note.content);
    let (headline, output) = text.split_once('\n').unwrap_or((&text, ""));
    let (name, subject) = headline.split_once(' ').unwrap_or((headline, ""));
    let state = State::ended(note.details().exit_code().is_some_and(|code| code != 0));
    let mut facts = Vec::new();
    let output = output_of(output, state, extent, &mut facts);
    [Title { name: name.into(), subject: subject.into() }.lines(state, &facts, extent), output].concat()
}

pub fn shell(run: &ShellRun, extent: Extent) -> Lines {
    let ending = match run.exit_code {
        _ if run.cancelled => Some("interrupted".to_owned()),
        Some(0) => None,
        _ if run.is_python => Some("failed".into()),
        Some(code) => Some(format!("exit {code}")),
        None => Some("no exit code".into()),
    };
    let state = State::ended(ending.is_some());
    let facts: Vec<_> = ending.into_iter().chain(run.exclude_from_context.then(|| "not in context".into())).collect();
    let mut rows = Title::of_shell(&run.command, run.is_python).lines(state, &facts, extent);
    rows.extend(extent.last_lines(&run.output, OWN_OUTPUT_LINES, Ink::Plain));
    rows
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
