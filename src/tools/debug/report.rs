//! Stops, frames, variables and breakpoints as the model reads them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::dirs::Dirs;
use crate::base::{files, text};
use crate::clients::dap::{Breakpoints, Frame, Place, Session, Stop, Variable};
use crate::tools::Workspace;
use crate::workspace::sandbox::Veil;

const LINES_AROUND: usize = 3;
const FRAMES_SEARCHED: usize = 30;
const CALLERS: usize = 3;
const LOCALS: usize = 30;
/// The most bytes of a line of source, a name or a value.
const WIDTH: usize = 200;

/// The report, and the frame that it shows.
pub async fn stop(
    session: &Session,
    stop: &Stop,
    Workspace { dirs, sandbox, .. }: &Workspace,
) -> Result<(String, Option<i64>)> {
    let thread = session.thread(stop.thread_id).await?;
    let mut reason = stop.reason.clone();
    if reason == "exception" {
        let told = || [&*stop.text, &*stop.description].join(" ");
        reason = match session.exception(thread).await.unwrap_or_else(told).trim() {
            // That is how LLDB pauses.
            "signal SIGSTOP" => "pause".into(),
            exception => format!("exception, {}", text::head(exception, 1000)),
        };
    }
    // At its entry, a program may have no stack yet.
    let frames = session.stack(thread, FRAMES_SEARCHED).await.unwrap_or_default();
    let Some(top) = frames.first() else { return Ok((format!("Stopped ({reason}), thread {thread}."), None)) };
    let mut lines = vec![format!("Stopped ({reason}) in {}, thread {thread}", location(top, dirs))];

    // A crash or a pause tends to land deep in a library, while its cause is in the project.
    let project = matches!(&*stop.reason, "exception" | "pause").then(|| dirs.cwd.clone());
    let places = frames.iter().map(|frame| (session.cwd.join(&frame.source.path), frame.line)).collect();
    let veil = sandbox.veil();
    let (index, source) =
        tokio::task::spawn_blocking(move || nearest_source(places, project.as_deref(), &veil)).await?;
    let shown = &frames[index];
    if index > 0 {
        lines.push(format!("Showing frame {}: {}", shown.id, location(shown, dirs)));
    }
    lines.extend(source);
    // What lies below the project's outermost frame is the language's start-up code.
    let outermost = frames.iter().rposition(|frame| Path::new(&frame.source.path).starts_with(&dirs.cwd));
    let callers = frames.iter().take(outermost.map_or(frames.len(), |last| last + 1)).skip(index + 1);
    let callers: Vec<_> = callers.take(CALLERS).map(|frame| location(frame, dirs)).collect();
    lines.extend((!callers.is_empty()).then(|| format!("Called from {}", callers.join(" < "))));
    match session.locals(shown.id).await {
        Ok(locals) if locals.is_empty() => {}
        Ok(locals) => {
            lines.push("Locals:".into());
            lines.extend(locals.iter().take(LOCALS).map(|local| format!("  {}", variable(local))));
            lines.extend(
                (locals.len() > LOCALS).then(|| format!("  [{} more: see `variables`]", locals.len() - LOCALS)),
            );
        }
        Err(error) => lines.push(format!("The locals cannot be shown: {error:#}")),
    }
    Ok((lines.join("\n"), Some(shown.id)))
}

/// The first of the frames whose source is on disk, preferably `within` a folder, and its lines.
fn nearest_source(places: Vec<(PathBuf, usize)>, within: Option<&Path>, veil: &Veil) -> (usize, Vec<String>) {
    let preferred =
        places.iter().position(|(path, _)| within.is_some_and(|root| path.starts_with(root)) && path.is_file());
    let index = preferred.or_else(|| places.iter().position(|(path, _)| path.is_file())).unwrap_or(0);
    let (path, at) = &places[index];
    let source = files::read_text(path).ok().flatten().filter(|_| !veil.covers(path)).unwrap_or_default();
    let near = source.lines().zip(1usize..).filter(|(_, number)| number.abs_diff(*at) <= LINES_AROUND);
    let rows = near.map(|(line, number)| format!("{}{number}| {}", if number == *at { '>' } else { ' ' }, short(line)));
    (index, rows.collect())
}

pub fn location(frame: &Frame, dirs: &Dirs) -> String {
    match &*frame.source.path {
        "" => short(&frame.name),
        path => format!("{} at {}:{}", short(&frame.name), dirs.shorten(Path::new(path)), frame.line),
    }
}

pub fn variable(variable: &Variable) -> String {
    let kind = if variable.kind.is_empty() { String::new() } else { format!(": {}", short(&variable.kind)) };
    format!("{}{kind} = {}{}", short(&variable.name), short(&variable.value), reference(variable))
}

pub fn reference(variable: &Variable) -> String {
    if variable.variables_reference > 0 { format!(" [ref {}]", variable.variables_reference) } else { String::new() }
}

fn short(whole: &str) -> String {
    let start = text::head(whole, WIDTH);
    format!("{}{}", start.replace('\n', "\\n"), if start.len() < whole.len() { "…" } else { "" })
}

/// A line for each, and whether the adapter has taken it other than as asked.
pub fn breakpoints(all: &Breakpoints, session: Option<&Session>, dirs: &Dirs) -> Vec<(String, bool)> {
    let mut lines = Vec::new();
    for (place, breakpoints) in all {
        for (index, breakpoint) in breakpoints.iter().enumerate() {
            let mut line = match place {
                Place::File(path) => format!("{}:{}", dirs.shorten(path), breakpoint.line.unwrap_or_default()),
                Place::Functions => format!("function {}", breakpoint.function.as_deref().unwrap_or_default()),
            };
            line.extend(breakpoint.condition.iter().map(|condition| format!(" if {condition}")));
            line.extend(breakpoint.hit_condition.iter().map(|hits| format!(" on hit {hits}")));
            let remark = session.and_then(|session| session.verdict(place, index)).and_then(|verdict| {
                let moved = verdict.line.filter(|line| breakpoint.line.is_some_and(|asked| asked != *line));
                match verdict.message.trim() {
                    _ if verdict.verified => moved.map(|line| format!(" (moved to line {line})")),
                    "" => Some(" (unverified: no loaded code is there, or it has no debug information)".into()),
                    message => Some(format!(" (unverified: {})", short(message))),
                }
            });
            lines.push((line + remark.as_deref().unwrap_or_default(), remark.is_some()));
        }
    }
    lines
}
