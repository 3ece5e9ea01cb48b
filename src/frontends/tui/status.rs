//! The rows around the draft: what the agent is doing, what waits for it, and the status line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ratatui::text::Line;
use tokio::time::Instant;

use super::keys::Action;
use super::layout::{Lines, Size, cells, clip};
use super::theme::Ink;
use crate::base::text::{elapsed, head, short_count};
use crate::conversation::message::dollar_sign;
use crate::protocol::event::{Delivery, Status};
use crate::protocol::report::AgentRow;

pub const SPINNER_STEP: Duration = Duration::from_millis(125);
const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];
const QUEUE_ROWS: usize = 5;

/// What a run is waiting for.
pub enum Activity {
    Working,
    Thinking,
    /// The tool's name, and the bytes of its arguments so far.
    Calling(String, usize),
    Retrying(Instant),
    Maintaining(String),
}

impl Activity {
    /// `working` is what an extension would have it say.
    pub fn line(&self, working: Option<&Line<'static>>, started: Instant, now: Instant) -> Line<'static> {
        let time = now - started;
        let spinner = SPINNER[(time.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len()];
        let spinner = Ink::Accent.span(format!("{spinner} "));
        let hint = |clock| Ink::Dim.span(format!(" {} · {} interrupts", elapsed(clock), Action::Interrupt.chord()));
        let (label, clock) = match self {
            Self::Maintaining(status) => {
                return vec![
                    spinner,
                    status.clone().into(),
                    Ink::Dim.span(format!(" (esc to cancel) {}", elapsed(time))),
                ]
                .into();
            }
            Self::Working | Self::Thinking if let Some(working) = working => {
                return [spinner].into_iter().chain(working.clone()).chain([hint(time)]).collect();
            }
            Self::Thinking => ("Thinking".into(), time),
            Self::Calling(name, ..1000) => (format!("Preparing {name}"), time),
            Self::Calling(name, bytes) => (format!("Preparing {name} ({}B)", short_count(*bytes as u64)), time),
            Self::Retrying(at) if *at > now => ("Retrying in".into(), *at - now + Duration::from_millis(999)),
            Self::Working | Self::Retrying(_) => ("Working".into(), time),
        };
        vec![spinner, label.into(), hint(clock)].into()
    }
}

/// A row for each, in up to a third of the window.
pub fn agents(agents: &[AgentRow], size: Size) -> Lines {
    let row = |agent: &AgentRow| {
        let mark = Ink::Accent.span(format!("  {}○ ", "  ".repeat(agent.depth)));
        clip(
            &vec![mark, Ink::Strong.span(&agent.name), Ink::Dim.span(format!(" · {}", agent.facts()))].into(),
            size.width,
        )
    };
    let shown = agents.len().min(size.height / 3);
    let chord = Action::Command("/omp:agents").chord();
    let more =
        Some(agents.len() - shown).filter(|more| *more > 0).map(|more| format!("{more} more · ")).unwrap_or_default();
    let hint = (!agents.is_empty()).then(|| Ink::Dim.line(format!("  {more}{chord} opens an agent")));
    agents[..shown].iter().map(row).chain(hint).collect()
}

pub fn queue(waiting: &[(Delivery, String)]) -> Lines {
    let rows = waiting.iter().take(QUEUE_ROWS).map(|(delivery, text)| {
        let label = if *delivery == Delivery::Steer { "  steering: " } else { "  follow-up: " };
        Line::from(vec![Ink::Dim.span(label), Ink::Plain.span(head(text, 1000))])
    });
    let mut rows: Lines = rows.collect();
    let more = waiting.len() - rows.len();
    if !rows.is_empty() {
        let more = if more > 0 { format!("and {more} more · ") } else { String::new() };
        rows.push(Ink::Dim.line(format!("  {more}{} takes it back", Action::TakeBack.chord())));
    }
    rows
}

/// As the window narrows, the folder loses its parents and the model its provider, and then the folder goes.
pub fn line(status: &Status, workers: &[String], home: &Path, width: usize) -> Line<'static> {
    let path = from_home(&status.cwd, home);
    let folder = path.file_name().map_or(&*path, Path::new);
    let model = status.model.as_deref().unwrap_or("no model");
    let short_model = model.rsplit('/').next().unwrap_or(model);
    let used = (status.context_tokens * 100).checked_div(status.context_window);

    let compose = |model: &str, folder: Option<&Path>| {
        let branch = status.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
        let context_ink = if used >= Some(85) { Ink::Error } else { Ink::Dim };
        let parts = [
            status.thinking.map(|level| Ink::Dim.span(level.name())),
            (!workers.is_empty()).then(|| Ink::Accent.span(workers.join(", "))),
            status.is_planning.then(|| Ink::Accent.span("plan")),
            status.goal.as_ref().map(|goal| Ink::Accent.span(goal)),
            status.sandbox.as_ref().map(|mode| Ink::Accent.span(format!("sandbox: {mode}"))),
            status.approval.as_ref().map(|mode| Ink::Warning.span(mode)),
            folder.map(|folder| Ink::Dim.span(format!("{}{branch}", folder.display()))),
            used.map(|used| context_ink.span(format!("{used}% of {}", short_count(status.context_window)))),
            (status.cost > 0.0).then(|| {
                let decimals = if status.cost < 0.1 { 3 } else { 2 };
                Ink::Dim.span(format!("{}{:.decimals$}", dollar_sign(status.is_cost_estimated), status.cost))
            }),
        ];
        let mut line = Ink::Dim.line(format!("  {model}"));
        line.extend(parts.into_iter().flatten().flat_map(|part| [Ink::Dim.span(" · "), part]));
        line
    };
    let forms = [(model, &*path), (model, folder), (short_model, folder)];
    let mut forms = forms.into_iter().map(|(model, folder)| compose(model, Some(folder)));
    forms.find(|line| cells(&line.to_string()) <= width).unwrap_or_else(|| compose(short_model, None))
}

pub fn from_home(folder: &str, home: &Path) -> PathBuf {
    let folder = Path::new(folder);
    folder.strip_prefix(home).map_or(folder.into(), |inside| Path::new("~").join(inside)).components().collect()
}
