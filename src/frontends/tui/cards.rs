//! How a tool call looks, running and finished. Commands, output and diffs have no margin, so they copy cleanly.

use std::time::Duration;

use ratatui::text::{Line, Span};
use serde_json::Value;

use super::layout::Lines;
use super::status::elapsed;
use super::theme::Ink;
use crate::base::dirs::Dirs;
use crate::base::message::{Arguments, ShellRun, ToolResult, text_of};
use crate::base::text::head;
use crate::base::todo::{Phase, TaskStatus, phases_in};

const COMMAND_LINES: usize = 12;
const OUTPUT_LINES: usize = 6;
/// The user ran the command in order to read this.
const OWN_OUTPUT_LINES: usize = 200;
const DIFF_LINES: usize = 80;
const LONGEST_LINE: usize = 1000;

/// A tool's name and what it works on.
#[derive(Clone)]
pub struct Title {
    name: String,
    subject: String,
}

impl Title {
    pub fn of_call(name: &str, arguments: &Arguments, dirs: &Dirs) -> Self {
        let text = |key| arguments.get(key).and_then(Value::as_str);
        // A patch names its file in a `[path#TAG]` header.
        let patched = || text("input")?.lines().find_map(|line| Some(line.strip_prefix('[')?.rsplit_once('#')?.0));
        let path = text("path").or_else(patched).map(|path| dirs.shorten(path.as_ref()));
        let question = || arguments.get("questions")?.get(0)?.get("question")?.as_str();
        let subject = match (text("pattern"), path) {
            (Some(pattern), Some(path)) => format!("{pattern} in {path}"),
            (None, Some(path)) => path,
            (pattern, None) => pattern.or(text("command")).or_else(question).or(text("i")).unwrap_or_default().into(),
        };
        Self { name: name.into(), subject }
    }

    pub fn of_shell(command: &str) -> Self {
        Self { name: "!".into(), subject: command.into() }
    }

    /// `facts` follow a subject of one line, and precede a longer one.
    fn lines(&self, mark: Span<'static>, facts: &[String]) -> Lines {
        let mut first = Line::from(vec![mark, " ".into(), Ink::Strong.span(&self.name)]);
        let subject = self.subject.trim();
        let mut rows = Vec::new();
        if subject.contains('\n') {
            rows = first_lines(subject.lines().map(|line| Ink::Plain.line(shortened(line))), COMMAND_LINES);
        } else if !subject.is_empty() {
            first.push_span(format!(" {}", shortened(subject)));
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
    let mut rows = Title { name: title.name.clone(), subject }.lines(Ink::Accent.span("○"), &time);
    let latest: Vec<_> = output.trim_end().lines().rev().take(OUTPUT_LINES).collect();
    rows.extend(latest.into_iter().rev().map(|line| output_line(line, Ink::Dim)));
    rows
}

pub fn finished(title: &Title, result: &ToolResult, time: Option<Duration>) -> Lines {
    let detail = |key| result.details.get(key);
    let summary = detail("summary").and_then(Value::as_str);
    let code = detail("exitCode").and_then(Value::as_i64).filter(|_| result.tool_name == "bash");
    let mut facts = Vec::from_iter(match code {
        Some(0) => None,
        Some(code) => Some(format!("exit {code}")),
        None => summary.map(str::to_owned),
    });
    let own_time = detail("wallTimeMs").and_then(Value::as_u64).map(Duration::from_millis);
    // The summary of a command that did not exit says how long it ran.
    let time = if own_time.is_some() { code.and(own_time) } else { time };
    facts.extend(time.filter(|time| time.as_secs() > 0).map(elapsed));
    let mut rows = title.lines(outcome(result.is_error || code.is_some_and(|code| code != 0)), &facts);
    let text = text_of(&result.content);
    if let Some(changes) = detail("diff").and_then(Value::as_str) {
        rows.extend(first_lines(diff(changes, false).into_iter(), DIFF_LINES));
    } else if let Some(phases) = phases_in(&result.details).filter(|_| !result.is_error) {
        rows.extend(todo(&phases));
    } else if result.tool_name == "bash" {
        // The title has said this already.
        let output = code.and_then(|code| text.strip_suffix(&format!("Command exited with code {code}.")));
        rows.extend(last_lines(output.unwrap_or(&text), OUTPUT_LINES, Ink::Dim));
    } else if result.is_error || (summary.is_none() && !matches!(&*result.tool_name, "read" | "grep" | "glob")) {
        let ink = if result.is_error { Ink::Error } else { Ink::Dim };
        rows.extend(first_lines(text.trim_end().lines().map(|line| output_line(line, ink)), OUTPUT_LINES));
    }
    rows
}

pub fn shell(run: &ShellRun) -> Lines {
    let ending = match run.exit_code {
        _ if run.cancelled => Some("interrupted".to_owned()),
        Some(0) => None,
        Some(code) => Some(format!("exit {code}")),
        None => Some("no exit code".into()),
    };
    let mark = outcome(ending.is_some());
    let facts: Vec<_> = ending.into_iter().chain(run.exclude_from_context.then(|| "not in context".into())).collect();
    let mut rows = Title::of_shell(&run.command).lines(mark, &facts);
    rows.extend(last_lines(&run.output, OWN_OUTPUT_LINES, Ink::Plain));
    rows
}

/// A unified diff, or the ` 1|text` rows of omp 18. Unless `whole`, a lone file's name and long lines are left out.
pub fn diff(text: &str, whole: bool) -> Lines {
    let lines: Vec<_> = text.lines().collect();
    let starts = |index: usize, mark| lines.get(index).is_some_and(|line| line.starts_with(mark));
    // A removed `-- comment` looks like a header too, but no hunk begins two lines after it.
    let is_header = |index| starts(index, "--- ") && starts(index + 1, "+++ ") && starts(index + 2, "@@");
    let names_files = whole || (0..lines.len()).filter(|&index| is_header(index)).count() > 1;
    let rows = lines.iter().enumerate().filter_map(|(index, line)| {
        let ink = match line.chars().next() {
            _ if is_header(index) || (index > 0 && is_header(index - 1)) => names_files.then_some(Ink::Strong)?,
            Some('+') => Ink::Added,
            Some('-') => Ink::Removed,
            Some('@' | '\\') => Ink::Dim,
            _ => Ink::Plain,
        };
        Some(ink.line(if whole { (*line).into() } else { shortened(line) }))
    });
    rows.collect()
}

fn todo(phases: &[Phase]) -> Lines {
    let mut rows = Vec::new();
    for phase in phases {
        if phases.len() > 1 {
            rows.push(Ink::Strong.line(format!("  {}", phase.name)));
        }
        rows.extend(phase.tasks.iter().map(|task| {
            let (mark, ink) = match task.status {
                TaskStatus::Pending => ('☐', Ink::Plain),
                TaskStatus::InProgress => ('▸', Ink::Accent),
                TaskStatus::Completed => ('☑', Ink::Dim),
                TaskStatus::Abandoned => ('☒', Ink::Dim),
                TaskStatus::Blocked => ('!', Ink::Error),
            };
            let blocker = task.blocker.as_ref().map(|blocker| format!(" ({blocker})")).unwrap_or_default();
            ink.line(format!("  {mark} {}{blocker}", task.content))
        }));
    }
    rows
}

fn outcome(failed: bool) -> Span<'static> {
    if failed { Ink::Error.span("✗") } else { Ink::Success.span("●") }
}

pub fn first_lines(mut lines: impl Iterator<Item = Line<'static>>, limit: usize) -> Lines {
    let mut rows: Lines = lines.by_ref().take(limit + 1).collect();
    // One more line takes no more room than saying that it was left out.
    if let more @ 1.. = lines.count() {
        rows[limit] = Ink::Dim.line(format!("… {} more lines", more + 1));
    }
    rows
}

fn last_lines(text: &str, limit: usize, ink: Ink) -> Lines {
    let lines = text.trim_end().lines();
    let skipped = Some(lines.clone().count().saturating_sub(limit)).filter(|&count| count > 1);
    let note = skipped.map(|count| Ink::Dim.line(format!("… {count} earlier lines")));
    note.into_iter().chain(lines.skip(skipped.unwrap_or(0)).map(|line| output_line(line, ink))).collect()
}

/// A progress bar redraws itself after a carriage return; its last state is the one to show.
fn output_line(line: &str, ink: Ink) -> Line<'static> {
    ink.line(shortened(line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default()))
}

fn shortened(line: &str) -> String {
    if line.len() > LONGEST_LINE { format!("{}…", head(line, LONGEST_LINE)) } else { line.into() }
}
