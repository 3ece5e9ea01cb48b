//! The keys in force: the defaults, and over them omp's `keybindings` file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::keys::{Action, BINDINGS, Motion};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::config::document;

const FILES: [&str; 3] = ["keybindings.yml", "keybindings.yaml", "keybindings.json"];
const NAMED_KEYS: &str = "Enter Esc Tab Space Backspace Delete Insert Home End PageUp PageDown Up Down Left Right";

/// omp's id for each action. Its older name is the last part of that, unless `OLDER_NAMES` has another.
const IDS: &[(&str, Action)] = &[
    ("tui.input.submit", Action::Submit),
    ("tui.input.newLine", Action::Newline),
    ("tui.input.tab", Action::Complete),
    ("app.message.followUp", Action::FollowUp),
    ("app.message.dequeue", Action::TakeBack),
    ("app.interrupt", Action::Interrupt),
    ("app.clear", Action::Clear),
    ("app.exit", Action::ExitOrDelete),
    ("app.suspend", Action::Suspend),
    ("app.session.detach", Action::Detach),
    ("app.command.background", Action::Background),
    ("app.thinking.cycle", Action::Command("/thinking next")),
    ("app.thinking.toggle", Action::ToggleThinking),
    ("app.tools.expand", Action::Expand),
    ("app.model.selectTemporary", Action::Command("/model")),
    ("app.model.select", Action::Command("/model roles")),
    ("app.model.cycleForward", Action::Command("/model next")),
    ("app.retry", Action::Command("/retry")),
    ("app.plan.toggle", Action::Command("/omp:plan")),
    ("app.agents.hub", Action::Command("/omp:agents")),
    ("app.editor.external", Action::ExternalEditor),
    ("app.history.search", Action::SearchHistory),
    ("app.clipboard.pasteImage", Action::PasteImage),
    ("tui.editor.save", Action::Save),
    ("tui.editor.cursorUp", Action::Up),
    ("tui.editor.cursorDown", Action::Down),
    ("tui.editor.pageUp", Action::PageUp),
    ("tui.editor.pageDown", Action::PageDown),
    ("tui.editor.cursorLeft", Action::Move(Motion::Left)),
    ("tui.editor.cursorRight", Action::Move(Motion::Right)),
    ("tui.editor.cursorWordLeft", Action::Move(Motion::WordLeft)),
    ("tui.editor.cursorWordRight", Action::Move(Motion::WordRight)),
    ("tui.editor.cursorLineStart", Action::Move(Motion::LineStart)),
    ("tui.editor.cursorLineEnd", Action::Move(Motion::LineEnd)),
    ("tui.editor.deleteCharBackward", Action::Delete(Motion::Left)),
    ("tui.editor.deleteCharForward", Action::Delete(Motion::Right)),
    ("tui.editor.deleteWordBackward", Action::Delete(Motion::WordLeft)),
    ("tui.editor.deleteWordForward", Action::Delete(Motion::WordRight)),
    ("tui.editor.deleteToLineStart", Action::Delete(Motion::LineStart)),
    ("tui.editor.deleteToLineEnd", Action::Delete(Motion::LineEnd)),
    ("tui.editor.yank", Action::Yank),
    ("tui.editor.yankPop", Action::YankEarlier),
    ("tui.editor.transpose", Action::Transpose),
    ("tui.editor.undo", Action::Undo),
];
const OLDER_NAMES: &[(&str, &str)] = &[
    ("cycleThinkingLevel", "app.thinking.cycle"),
    ("selectModel", "app.model.select"),
    ("cycleModelForward", "app.model.cycleForward"),
    ("toggleThinking", "app.thinking.toggle"),
    ("expandTools", "app.tools.expand"),
    ("externalEditor", "app.editor.external"),
    ("historySearch", "app.history.search"),
];

/// Hints all over the interface, and the thread that reads keys, go by the same map.
static IN_FORCE: OnceLock<Keymap> = OnceLock::new();

pub fn in_force() -> &'static Keymap {
    IN_FORCE.get_or_init(Keymap::default)
}

/// Puts the user's keys in force, and returns one warning for each file with mistakes.
pub fn load(dirs: &Dirs) -> Vec<String> {
    // A profile's folder is `profiles/<name>/agent`, and it inherits from the `agent` beside `profiles`.
    let profiles = dirs.agent.ancestors().nth(2).filter(|folder| folder.ends_with("profiles"));
    let folders = profiles.map(|folder| folder.with_file_name("agent")).into_iter().chain([dirs.agent.clone()]);
    let paths = folders.filter_map(|folder| FILES.iter().map(|name| folder.join(name)).find(|path| path.exists()));
    let mut keymap = Keymap::default();
    let warnings = paths.filter_map(|path| keymap.read(&path).err()).map(|error| format!("{error:#}")).collect();
    let _ = IN_FORCE.set(keymap);
    warnings
}

pub struct Keymap(Vec<(Action, Vec<String>)>);

impl Default for Keymap {
    fn default() -> Self {
        let owned = |chords: &[&str]| chords.iter().map(|&chord| chord.into()).collect();
        Self(BINDINGS.iter().map(|binding| (binding.action, owned(binding.chords))).collect())
    }
}

impl Keymap {
    pub fn chords(&self, action: Action) -> &[String] {
        self.0.iter().find(|(own, _)| *own == action).map_or(&[], |(_, chords)| chords)
    }

    pub fn by_id(&self) -> BTreeMap<String, Vec<String>> {
        IDS.iter().map(|(id, action)| (id.to_string(), self.chords(*action).to_vec())).collect()
    }

    pub fn action(&self, chord: &str) -> Option<Action> {
        let chord = spell(chord)?;
        self.0.iter().find(|(_, chords)| chords.contains(&chord)).map(|(action, _)| *action)
    }

    /// Takes what is right even from a file with mistakes.
    fn read(&mut self, path: &Path) -> Result<()> {
        let leaves = document::parse(path, &files::read_text(path)?.unwrap_or_default())?;
        let mistakes = leaves.iter().filter(|leaf| !leaf.is_blank()).filter_map(|leaf| {
            self.rebind(leaf.name().trim(), &leaf.value).err().map(|error| format!("{}: {error}", leaf.name()))
        });
        let mistakes: Vec<_> = mistakes.collect();
        ensure!(mistakes.is_empty(), "Left out of {}: {}", path.display(), mistakes.join("; "));
        Ok(())
    }

    fn rebind(&mut self, name: &str, value: &Value) -> Result<()> {
        let Some(action) = action_named(name)? else { return Ok(()) };
        let written = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let chord = |value: &Value| {
            let chord =
                value.as_str().and_then(spell).with_context(|| format!("{value} is not a key such as Ctrl+P"))?;
            let key = chord.trim_start_matches("Shift+");
            ensure!(key.chars().count() > 1 && key != "Space", "{value} types text, so add Ctrl or Alt");
            Ok(chord)
        };
        let wanted = written.iter().map(chord).collect::<Result<Vec<_>>>()?;
        let sending = self.chords(Action::Submit);
        let can_send = match action {
            Action::Submit => !wanted.is_empty(),
            _ => sending.iter().any(|chord| !wanted.contains(chord)) || action == Action::Newline,
        };
        ensure!(can_send, "it would leave no key to send with");
        for (own, chords) in &mut self.0 {
            if *own == action {
                chords.clone_from(&wanted);
            } else {
                chords.retain(|chord| !wanted.contains(chord));
            }
        }
        Ok(())
    }
}

/// `None` for what may be an action that only omp 18 has.
fn action_named(name: &str) -> Result<Option<Action>> {
    let name = OLDER_NAMES.iter().find(|(older, _)| older.eq_ignore_ascii_case(name)).map_or(name, |(_, id)| id);
    let distance = |id: &str| {
        let id = if name.contains('.') { id } else { id.rsplit('.').next().unwrap_or(id) };
        strsim::damerau_levenshtein(&id.to_lowercase(), &name.to_lowercase())
    };
    let is_omps = name.split_once('.').is_none_or(|(family, _)| ["app", "tui"].contains(&&*family.to_lowercase()));
    match IDS.iter().map(|(id, action)| (distance(id), id, action)).min_by_key(|(distance, ..)| *distance) {
        Some((0, _, action)) => Ok(Some(*action)),
        Some((1 | 2, id, _)) if name.contains('.') => bail!("there is no such action, but there is {id}"),
        _ if is_omps => Ok(None),
        _ => bail!("there is no such action"),
    }
}

/// A chord's one spelling, as in `Ctrl+Alt+Shift+PageUp`.
pub fn spell(chord: &str) -> Option<String> {
    let chord = chord.to_lowercase().replace(' ', "");
    let (held, key) = match chord.strip_suffix("++") {
        Some(held) => (held, "+"),
        None => chord.rsplit_once('+').unwrap_or(("", &chord)),
    };
    let mut modifiers = [("Ctrl+", false), ("Alt+", false), ("Shift+", false), ("Super+", false)];
    for name in held.split_terminator('+') {
        let names = ["ctrl control", "alt option meta", "shift", "super cmd command"];
        modifiers[names.iter().position(|names| names.split(' ').any(|own| own == name))?].1 = true;
    }
    let key = match key {
        "escape" => "Esc".into(),
        "return" => "Enter".into(),
        // Most terminals send one byte for all of these.
        "-" | "_" | "7" | "/" if modifiers[0].1 => {
            modifiers[2].1 = false;
            "_".into()
        }
        "4" | "5" | "6" if modifiers[0].1 => ["\\", "]", "^"][key.parse::<usize>().ok()? - 4].into(),
        _ if key.chars().count() == 1 => key.to_uppercase(),
        _ => match key.strip_prefix('f').and_then(|number| number.parse().ok()) {
            Some(number @ 1..=24_u8) => format!("F{number}"),
            _ => NAMED_KEYS.split(' ').find(|name| name.eq_ignore_ascii_case(key))?.into(),
        },
    };
    Some(modifiers.iter().filter(|(_, is_held)| *is_held).map(|(name, _)| *name).chain([&*key]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, content: &str) -> (Keymap, String) {
        let folder = tempfile::tempdir().unwrap();
        let mut keymap = Keymap::default();
        std::fs::write(folder.path().join(name), content).unwrap();
        let warning = keymap.read(&folder.path().join(name)).err().map(|error| format!("{error:#}"));
        (keymap, warning.unwrap_or_default())
    }

    #[test]
    fn defaults_have_the_one_spelling_and_ids_are_documented() {
        for chord in BINDINGS.iter().flat_map(|binding| binding.chords) {
            assert_eq!(spell(chord).as_deref(), Some(*chord));
        }
        let manual = include_str!("../../../docs/typing.md");
        for (id, action) in IDS {
            let binding = BINDINGS.iter().find(|binding| binding.action == *action).unwrap();
            assert!(manual.contains(&format!("| {} | `{id}` |", binding.help)), "docs/typing.md lacks {id}");
        }
    }

    #[test]
    fn a_file_moves_takes_and_disables_keys_however_it_is_written() {
        for (name, content) in [
            (FILES[0], "app.editor.external: [ctrl+q, shift+CTRL+f5]\napp.history.search: []\napp.stt.toggle: f2"),
            (
                FILES[1],
                "\u{feff}App:\r\n  editor.External: [Ctrl + Q, Control+Shift+F5]\r\n\r\n  history.search: []\r\n",
            ),
            (FILES[2], r#"{"externalEditor": ["ctrl+q", "ctrl+shift+f5"], "historySearch": [], "selectUp": "up"}"#),
        ] {
            let (keymap, warning) = read(name, content);
            assert_eq!(warning, "");
            assert_eq!(keymap.chords(Action::ExternalEditor), ["Ctrl+Q", "Ctrl+Shift+F5"]);
            assert_eq!(keymap.chords(Action::FollowUp), ["Ctrl+Enter"]);
            assert_eq!((keymap.action("ctrl+r"), keymap.action("ctrl+g")), (None, None));
        }
    }

    #[test]
    fn mistakes_share_one_warning_and_cost_only_their_own_lines() {
        let (keymap, warning) =
            read(FILES[0], "app.exti: f1\napp.clear: Ctlr+X\napp.suspend: z\nsubmit: []\napp.interrupt: F9");
        for part in ["there is app.exit", "\"Ctlr+X\" is not a key", "\"z\" types text", "no key to send with"] {
            assert!(warning.contains(part), "{warning}");
        }
        assert_eq!([keymap.action("f9"), keymap.action("ctrl+c")], [Some(Action::Interrupt), Some(Action::Clear)]);
        assert!(read(FILES[0], "a: 'open").1.contains("line 1"));
    }
}
