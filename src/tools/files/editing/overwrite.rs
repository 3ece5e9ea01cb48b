//! Whether `write` may replace a file: it must not destroy what the model has not seen.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::format::Refused;
use crate::base::paths::real_path;
use crate::base::text::counted;
use crate::secrets;
use crate::tools::files::context::FileContext;
use crate::tools::files::context::lookalike::DIFFERENCES;
use crate::tools::files::output::{OUTPUT_LIMIT, size};
use crate::tools::files::seen::known_files::{State, Summary};
use crate::tools::files::seen::snapshots::Snapshot;
use crate::tools::files::text::diff::clipped;
use crate::tools::files::text::document::{Content, Document};

/// Rows on each side of a fresh line.
const MARGIN: usize = 2;

impl FileContext {
    /// A model that means to create a file must not replace one of another name, which it has never met.
    pub fn check_replaces_no_lookalike(&self, written: &str) -> Result<()> {
        let Some(path) = self.lookalike(written) else { return Ok(()) };
        ensure!(
            self.state.known.lock().summary(&path).is_some(),
            Refused(format!(
                "{:?} exists, and differs from that name only in {DIFFERENCES}. To replace it, read \
                 it first. To have both, use bash.",
                self.name(&path)
            ))
        );
        Ok(())
    }

    /// Whether the file's present content could be had back after a tool has replaced it.
    pub fn can_be_restored(&self, path: &Path) -> bool {
        // What a worktree started with is in git, and the rest is the agent's own work.
        if let Some(isolation) = &self.workspace.isolation {
            return real_path(path).starts_with(real_path(&isolation.copy));
        }
        self.workspace.changes.as_ref().is_some_and(|changes| changes.can_restore(&real_path(path)))
    }
}

/// A refusal shows the lines that the model lacks, so the same call succeeds once the model has had it.
pub fn check_text(files: &FileContext, path: &Path, old: &Document, new: &Document) -> Result<()> {
    if old.text == new.text {
        return Ok(());
    }
    let current = Snapshot::of(&old.text);
    recognise_masked(files, path, old, &current);
    let states = files.state.known.lock().meet(path, &current).to_vec();
    let Some((reason, lacking)) = objection(files, path, &states) else { return Ok(()) };
    let name = files.name(path);
    let workspace = &files.workspace;
    let is_restricted = workspace.sandbox.check_read(path).is_err()
        || workspace.rules.check_reading(path).is_err()
        || workspace.rules.hide_from_search(path, &workspace.dirs.cwd);
    if is_restricted {
        bail!(Refused(format!("{reason}. Read it first. If you may not, tell the user.")));
    }
    secrets::learn_file(path);
    let lines = old.lines();
    let mut fresh: Vec<_> = (0..lines.len()).filter(|&line| states[line] >= lacking).collect();
    let mut shown = rows(&lines, &fresh);
    if shown.first_left_out.is_some() {
        // Lines that the new content repeats are in no danger.
        let endangered = Snapshot::of(&new.text).compare(&current).differing(lines.len());
        fresh.retain(|line| endangered.contains(line));
        shown = rows(&lines, &fresh);
    }
    let footer = match shown.first_left_out {
        _ if lines.is_empty() => "\n[Empty.]".into(),
        Some(line) => {
            let rest = counted(fresh.iter().filter(|&&fresh| fresh >= line).count(), "more line");
            format!("\n[Showing only the first. For {rest} that you would replace unseen, read {name}:{}]", line + 1)
        }
        None => String::new(),
    };
    files.state.known.lock().show_all(path, &current);
    bail!(Refused(format!(
        "{reason}. Keep what should stay of these lines, then write again or use edit.\n{}{}{footer}",
        files.header(path, &old.text),
        shown.text
    )))
}

/// For a file that is binary or too large to hold, whose lines cannot be shown here.
pub fn check_opaque(files: &FileContext, path: &Path, content: &Content) -> Result<()> {
    let states = files.state.known.lock().meet(path, &Snapshot::of_opaque(path)).to_vec();
    if matches!(content, Content::Binary(_)) && states != [State::Seen] {
        bail!(Refused(format!(
            "{} is a binary file of {}, and write would leave only your text in it. Change it \
             with a program that knows its format. If it is meant to go, delete it with bash first.",
            files.name(path),
            size(path.metadata()?.len())
        )));
    }
    match objection(files, path, &states) {
        Some((reason, _)) => bail!(Refused(format!("{reason}. Read it first."))),
        None => Ok(()),
    }
}

/// Why the file may not be replaced yet, and from which state on its lines must be shown.
fn objection(files: &FileContext, path: &Path, states: &[State]) -> Option<(String, State)> {
    let worst = states.iter().copied().max().filter(|state| *state != State::Seen)?;
    let name = files.name(path);
    if files.workspace.authors.lock(&files.state).has_other_author(path) {
        return Some((format!("another agent has changed {name}"), State::Unread));
    }
    // The session's notes are the model's own.
    let is_expendable = files.can_be_restored(path) || files.is_note(path);
    let lacking = if is_expendable { State::Changed } else { State::Unread };
    match worst {
        State::Changed => Some((format!("{name} has changed since you last saw it"), lacking)),
        _ if is_expendable => None,
        _ => Some((format!("you have not read all of {name}, and undo could not bring it back"), lacking)),
    }
}

/// An attached file is known by its text in the conversation, where its secrets are masked.
fn recognise_masked(files: &FileContext, path: &Path, old: &Document, current: &Snapshot) {
    let Some(summary) = files.state.known.lock().summary(path).cloned() else { return };
    if summary.digest != current.digest() && summary.digest == Snapshot::of(&secrets::masked(&old.text)).digest() {
        files.state.known.lock().recall(path, Summary { digest: current.digest(), ..summary });
    }
}

struct Rows {
    /// Each after a line break.
    text: String,
    first_left_out: Option<usize>,
}

/// The lines with these indexes and their neighbours, as far as they fit in a result.
fn rows(lines: &[&str], fresh: &[usize]) -> Rows {
    let around = |line: &usize| line.saturating_sub(MARGIN)..lines.len().min(line + MARGIN + 1);
    let wanted: BTreeSet<_> = fresh.iter().flat_map(around).collect();
    let mut text = String::new();
    for &index in &wanted {
        if text.len() > OUTPUT_LIMIT / 2 {
            return Rows { text, first_left_out: fresh.iter().copied().find(|line| *line >= index) };
        }
        if !text.is_empty() && !wanted.contains(&(index - 1)) {
            text += "\n…";
        }
        text += &format!("\n{}:{}", index + 1, clipped(lines[index]));
    }
    Rows { text, first_left_out: None }
}
