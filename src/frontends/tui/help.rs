//! The text of `/help`.

use super::composer::usage;
use super::extension::Shortcut;
use super::keymap;
use super::keys::{BINDINGS, LIST_BINDINGS};
use super::layout::{Lines, cells, hang};
use super::theme::Ink;
use crate::protocol::event::CommandInfo;

pub fn help(commands: &[CommandInfo], shortcuts: &[Shortcut], width: usize) -> Lines {
    let shell = [
        ("!command", "Run a shell command"),
        ("!!command", "Run it without telling the model"),
        ("$ code", "Run Python; $$ does not tell the model"),
    ];
    let commands = commands.iter().map(|command| (usage(command), &*command.summary));
    let commands = commands.chain(shell.map(|(usage, summary)| (usage.into(), summary)));
    // Commands come last, where a short window still shows them.
    [keys(shortcuts, width), vec![Default::default()], section("Commands", commands.collect(), width)].concat()
}

pub fn keys(shortcuts: &[Shortcut], width: usize) -> Lines {
    let is_free = |chord: &&String| shortcuts.iter().all(|shortcut| shortcut.chord != **chord);
    let chords = |action| keymap::in_force().chords(action).iter().filter(is_free).cloned().collect::<Vec<_>>();
    let keys = BINDINGS.iter().map(|binding| (chords(binding.action).join(", "), binding.help));
    let keys = keys.chain(shortcuts.iter().map(|shortcut| (shortcut.chord.clone(), &*shortcut.help)));
    // The usual keys of lists need no explaining, so only those that the user has changed are named.
    let list_keys = LIST_BINDINGS.iter().filter_map(|binding| {
        let chords = keymap::in_force().list_chords(binding.action);
        (chords != binding.chords).then(|| (chords.join(", "), binding.help))
    });
    section("Keys", keys.chain(list_keys).filter(|(chords, _)| !chords.is_empty()).collect(), width)
}

/// The keys as plain text, for a headless run.
pub fn hotkeys() -> String {
    keys(&[], 120).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn section(title: &str, entries: Vec<(String, &str)>, width: usize) -> Lines {
    let column = entries.iter().map(|(name, _)| cells(name)).max().unwrap_or(0).min(width / 2);
    let rows = entries
        .iter()
        .flat_map(|(name, text)| hang(Ink::Accent.span(format!("  {name:column$}  ")), text, Ink::Plain, width));
    [Ink::Strong.line(title)].into_iter().chain(rows).collect()
}
