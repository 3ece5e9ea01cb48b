//! The system prompt. It is fixed for a session, so that each request extends the last; later news is a message.

use std::fmt::Write;
use std::sync::Arc;

use jiff::civil::Date;

use crate::base::dirs::Dirs;
use crate::base::message::{Message, text_of};
use crate::discovery::Instructions;

const DATE_NOTE: &str = "omp.date";

#[derive(Clone, Default)]
pub struct Overrides {
    /// Takes the place of the built-in text. The environment and the project's instructions still follow.
    pub replace: Option<String>,
    pub append: Option<String>,
}

pub fn system(overrides: &Overrides, dirs: &Dirs, started: Date, instructions: &[Instructions]) -> String {
    let mut prompt = overrides.replace.as_deref().unwrap_or(include_str!("system.md")).trim().to_owned();
    let (cwd, os) = (dirs.cwd.display(), std::env::consts::OS);
    let _ = write!(prompt, "\n\nWorking directory: {cwd} ({os})\nDate: {started}");
    if !instructions.is_empty() {
        prompt.push_str("\n\nFollow these instructions. Where they disagree, the later file wins.");
    }
    for Instructions { path, text } in instructions {
        let _ = write!(prompt, "\n\n<instructions file={:?}>\n{text}\n</instructions>", dirs.shorten(path));
    }
    if let Some(extra) = &overrides.append {
        let _ = write!(prompt, "\n\n{}", extra.trim());
    }
    prompt
}

/// Tells the model today's date, unless the system prompt or an earlier note already does.
pub fn date_note(started: Date, today: Date, messages: &[Arc<Message>]) -> Option<Message> {
    let news = format!("The date is now {today}.");
    let says_it = |message: &Arc<Message>| matches!(&**message, Message::Note(note) if note.kind == DATE_NOTE && text_of(&note.content) == news);
    (today != started && !messages.iter().any(says_it)).then(|| Message::note(DATE_NOTE, &news))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_new_day_is_announced_once() {
        let (started, today) = (date(2026, 1, 1), date(2026, 1, 2));
        assert_eq!(date_note(started, started, &[]), None);
        let note = date_note(started, today, &[]).unwrap();
        assert_eq!(date_note(started, today, &[note.into()]), None);
    }
}
