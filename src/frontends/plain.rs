//! The reports that a front end without a screen gives as text.

use crate::base::text::short_count;
use crate::protocol::dialog::{Asked, Dialog, Document};
use crate::protocol::event::{CommandInfo, Event};
use crate::protocol::receipt::Inquiry;

pub fn report(event: &Event, commands: &[CommandInfo]) -> Option<String> {
    Some(match event {
        Event::Context(report) => {
            let sizes = report.categories.iter().map(|(name, tokens)| (&**name, short_count(*tokens)));
            let rows = sizes.chain(report.facts()).map(|(name, value)| format!("\n{name:18}{value}"));
            report.headline() + &rows.collect::<String>()
        }
        Event::Show(text) | Event::Asked(Asked { dialog: Dialog::Read(Document { text, .. }), .. }) => text.clone(),
        Event::Verdict(verdict) if verdict.of != Inquiry::Goal => verdict.text.clone(),
        Event::Hotkeys => super::tui::hotkeys(),
        Event::Help => {
            let line = |command: &CommandInfo| format!("/{} {}: {}", command.name, command.arguments, command.summary);
            commands.iter().map(line).collect::<Vec<_>>().join("\n")
        }
        _ => return None,
    })
}
