//! Every default key binding. The one table feeds both dispatch and `/help`.

pub mod layouts;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::keymap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Submit,
    Newline,
    FollowUp,
    TakeBack,
    Interrupt,
    Clear,
    ExitOrDelete,
    Suspend,
    Detach,
    /// Lets the command that runs go on as a job.
    Background,
    Complete,
    ToggleThinking,
    Expand,
    Save,
    /// Submits a slash command and leaves the draft alone.
    Command(&'static str),
    Up,
    Down,
    PageUp,
    PageDown,
    Move(Motion),
    Delete(Motion),
    Yank,
    YankEarlier,
    Transpose,
    Undo,
    ExternalEditor,
    SearchHistory,
    PasteImage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
}

pub struct Binding {
    pub action: Action,
    pub chords: &'static [&'static str],
    pub help: &'static str,
}

const fn bind(action: Action, chords: &'static [&'static str], help: &'static str) -> Binding {
    Binding { action, chords, help }
}

/// The first chord of each works in every terminal, and is the one that hints name.
pub const BINDINGS: &[Binding] = &[
    bind(Action::Submit, &["Enter"], "Send; during a run, steer it"),
    bind(Action::Newline, &["Ctrl+J", "Alt+Enter", "Shift+Enter"], "New line"),
    bind(Action::FollowUp, &["Ctrl+Q", "Ctrl+Enter"], "Queue for when the run ends"),
    bind(Action::TakeBack, &["Alt+Up", "Shift+Up"], "Take queued input back"),
    bind(Action::Interrupt, &["Esc"], "Interrupt"),
    bind(Action::Clear, &["Ctrl+C"], "Clear the draft; twice, exit"),
    bind(Action::ExitOrDelete, &["Ctrl+D"], "Exit when the draft is empty"),
    bind(Action::Suspend, &["Ctrl+Z"], "Suspend"),
    bind(Action::Detach, &["Alt+Z"], "Detach, even from a question"),
    bind(Action::Background, &["Alt+J"], "Let the running command go on as a job"),
    bind(Action::Complete, &["Tab"], "Complete a command, argument or path"),
    bind(Action::Command("/thinking next"), &["Shift+Tab"], "Next thinking level"),
    bind(Action::ToggleThinking, &["Ctrl+T"], "Show or hide reasoning"),
    bind(Action::Expand, &["Ctrl+O"], "Expand the transcript"),
    bind(Action::Save, &["Ctrl+S"], "Save the file being edited"),
    bind(Action::Command("/model"), &["Alt+P"], "Choose a model"),
    bind(Action::Command("/model roles"), &["Alt+M"], "Assign models to roles"),
    bind(Action::Command("/model next"), &["Ctrl+P"], "Next role's model"),
    bind(Action::Command("/retry"), &["F5", "Alt+R"], "Ask for the last reply again"),
    bind(Action::Command("/omp:plan"), &["Alt+Shift+P"], "Plan mode on or off"),
    bind(Action::Command("/omp:agents"), &["Alt+A"], "Open a subagent"),
    bind(Action::Up, &["Up"], "Row above, or earlier prompt"),
    bind(Action::Down, &["Down"], "Row below, or later prompt"),
    bind(Action::PageUp, &["PageUp"], "Scroll a list or preview up"),
    bind(Action::PageDown, &["PageDown"], "Scroll a list or preview down"),
    bind(Action::Move(Motion::Left), &["Left", "Ctrl+B"], "Character left"),
    bind(Action::Move(Motion::Right), &["Right", "Ctrl+F"], "Character right"),
    bind(Action::Move(Motion::WordLeft), &["Alt+B", "Alt+Left", "Ctrl+Left"], "Word left"),
    bind(Action::Move(Motion::WordRight), &["Alt+F", "Alt+Right", "Ctrl+Right"], "Word right"),
    bind(Action::Move(Motion::LineStart), &["Ctrl+A", "Home"], "Start of line"),
    bind(Action::Move(Motion::LineEnd), &["Ctrl+E", "End"], "End of line"),
    bind(Action::Delete(Motion::Left), &["Backspace", "Ctrl+H"], "Delete character left"),
    bind(Action::Delete(Motion::Right), &["Delete"], "Delete character right"),
    bind(Action::Delete(Motion::WordLeft), &["Ctrl+W", "Alt+Backspace", "Ctrl+Backspace"], "Delete word left"),
    bind(Action::Delete(Motion::WordRight), &["Alt+D", "Alt+Delete"], "Delete word right"),
    bind(Action::Delete(Motion::LineStart), &["Ctrl+U"], "Delete to start of line"),
    bind(Action::Delete(Motion::LineEnd), &["Ctrl+K"], "Delete to end of line"),
    bind(Action::Yank, &["Ctrl+Y"], "Put back the words or line last deleted"),
    bind(Action::YankEarlier, &["Alt+Y"], "Then swap that for an earlier deletion"),
    bind(Action::Transpose, &["Alt+T"], "Swap two characters"),
    bind(Action::Undo, &["Ctrl+_"], "Undo"),
    bind(Action::ExternalEditor, &["Ctrl+G"], "Edit the draft in $VISUAL or $EDITOR"),
    bind(Action::SearchHistory, &["Ctrl+R"], "Search earlier prompts"),
    bind(Action::PasteImage, &["Ctrl+V", "Alt+V"], "Paste an image from the clipboard"),
];

/// The keys of lists, which come before those above while one is open. Each stands for the action that lists go by.
pub const LIST_BINDINGS: &[Binding] = &[
    bind(Action::Up, &["Up"], "Choice above"),
    bind(Action::Down, &["Down"], "Choice below"),
    bind(Action::PageUp, &["PageUp"], "A page of choices up"),
    bind(Action::PageDown, &["PageDown"], "A page of choices down"),
    bind(Action::Submit, &["Enter"], "Take the choice"),
    bind(Action::Interrupt, &["Esc", "Ctrl+C"], "Close the list"),
];

/// What the user did, once the bindings are applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Gesture {
    Action(Action),
    Typed(char),
    Pasted(String),
}

impl Gesture {
    pub fn of(key: KeyEvent) -> Option<Self> {
        if let Some(character) = typed(key) {
            return Some(Self::Typed(character));
        }
        let bound = |key| keymap::in_force().action(&chord(key));
        bound(key).or_else(|| bound(stand_in(key)?)).map(Self::Action)
    }
}

/// The key that was probably meant by one that has no binding.
fn stand_in(key: KeyEvent) -> Option<KeyEvent> {
    let unshifted = KeyEvent::new(key.code, key.modifiers - KeyModifiers::SHIFT);
    match (key.code, key.modifiers) {
        // Shift is often still down for a Backspace.
        (KeyCode::Backspace, _) => Some(unshifted),
        // Most terminals cannot tell Caps Lock from Shift.
        (KeyCode::Char(letter), _) if letter.is_uppercase() && unshifted.modifiers == KeyModifiers::ALT => {
            Some(unshifted)
        }
        // Most terminals send one byte for both keys of each pair.
        (KeyCode::Char('['), KeyModifiers::CONTROL) => Some(KeyCode::Esc.into()),
        (KeyCode::Char('m'), KeyModifiers::CONTROL) => Some(KeyCode::Enter.into()),
        (KeyCode::Char('i'), KeyModifiers::CONTROL) => Some(KeyCode::Tab.into()),
        _ => None,
    }
}

impl Action {
    pub fn chord(self) -> &'static str {
        keymap::in_force().chords(self).first().map_or("(no key)", String::as_str)
    }

    pub fn list_chord(self) -> &'static str {
        keymap::in_force().list_chords(self).first().map_or(Self::Clear.chord(), String::as_str)
    }
}

pub fn typed(key: KeyEvent) -> Option<char> {
    let held = key.modifiers - KeyModifiers::SHIFT;
    // Windows reports AltGr as Ctrl+Alt.
    let alt_gr = cfg!(windows) && held == KeyModifiers::CONTROL | KeyModifiers::ALT;
    key.code.as_char().filter(|_| held.is_empty() || alt_gr)
}

pub fn chord(key: KeyEvent) -> String {
    let names = [
        (KeyModifiers::CONTROL, "Ctrl+"),
        (KeyModifiers::ALT, "Alt+"),
        (KeyModifiers::SHIFT, "Shift+"),
        (KeyModifiers::SUPER, "Super+"),
    ];
    let held: String = names.iter().filter(|(flag, _)| key.modifiers.contains(*flag)).map(|(_, name)| *name).collect();
    match key.code {
        KeyCode::Char(' ') => format!("{held}Space"),
        KeyCode::F(number) => format!("{held}F{number}"),
        KeyCode::Char(character) => format!("{held}{character}"),
        KeyCode::BackTab => "Shift+Tab".into(),
        // `Display` names keys differently on each system.
        code => format!("{held}{code:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chord_is_bound_once_and_documented() {
        let manual = include_str!("../../../../docs/typing.md");
        for table in [BINDINGS, LIST_BINDINGS] {
            let mut seen = std::collections::HashSet::new();
            for binding in table {
                assert!(binding.chords.iter().all(|chord| seen.insert(chord)), "{:?}", binding.chords);
                let row = format!("| {} | {} |", binding.chords.join(", "), binding.help);
                assert!(manual.contains(&row), "docs/typing.md lacks {row}");
            }
        }
    }

    #[test]
    fn a_key_without_a_binding_means_what_it_would_in_an_older_terminal() {
        use KeyModifiers as Held;
        for (character, held, action) in [
            ('[', Held::CONTROL, Some(Action::Interrupt)),
            ('m', Held::CONTROL, Some(Action::Submit)),
            ('B', Held::ALT | Held::SHIFT, Some(Action::Move(Motion::WordLeft))),
            ('P', Held::ALT | Held::SHIFT, Some(Action::Command("/omp:plan"))),
            ('b', Held::ALT | Held::SHIFT, None),
            ('c', Held::CONTROL | Held::SHIFT, None),
        ] {
            assert_eq!(Gesture::of(KeyEvent::new(KeyCode::Char(character), held)), action.map(Gesture::Action));
        }
    }
}
