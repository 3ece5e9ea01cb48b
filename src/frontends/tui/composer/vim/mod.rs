//! Vim's modes and keys, over the draft's editor.
//!
//! [`Vim`] collects the keys of normal and visual mode until they make a command, and runs it. In insert mode it takes
//! only Esc, and the draft works as it does without it.

mod command;
mod insertion;
mod motion;
mod object;
mod operator;
mod selection;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashMap;
use std::ops::Range;

use self::command::{BACKSPACE, Case, Command, Motion, NoCommand, Operator, Place, Shape, Side, Target, Verb};
use self::insertion::Typed;
use self::operator::Register;
use self::selection::{Extent, Selection};
use self::text::{Region, Text};
use crate::base::text::inert;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{self, Action, Gesture, layouts};

const UNNAMED: char = '"';
const LAST_YANK: char = '0';
const BLACK_HOLE: char = '_';
const CLIPBOARDS: [char; 2] = ['+', '*'];
const INSERT: Command = Command { register: None, count: None, verb: Verb::Insert(Place::Caret(Side::Before)) };

enum Mode {
    /// With the change that has opened it.
    Insert(Change, insertion::Start),
    Normal,
    Visual(Selection),
}

/// What `.` does again.
#[derive(Clone)]
struct Change {
    command: Command,
    /// The size of the selection, if it was made in visual mode.
    selected: Option<Extent>,
    typed: Typed,
}

pub struct Vim {
    mode: Mode,
    /// The keys of a command that is not yet whole.
    pending: String,
    /// Whether the last keys made no command that we have.
    is_puzzled: bool,
    registers: HashMap<char, Register>,
    memory: motion::Memory,
    last_change: Option<Change>,
    /// What has been yanked for the system's clipboard, until it is taken.
    pub copied: Option<String>,
}

impl Vim {
    pub fn new(editor: &Editor) -> Self {
        let mut vim = Self {
            mode: Mode::Normal,
            pending: String::new(),
            is_puzzled: false,
            registers: HashMap::new(),
            memory: motion::Memory::default(),
            last_change: None,
            copied: None,
        };
        vim.start_inserting(editor);
        vim
    }

    pub fn is_inserting(&self) -> bool {
        matches!(self.mode, Mode::Insert(..))
    }

    /// Whether it is in normal mode, with no command under way.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.mode, Mode::Normal) && self.pending.is_empty()
    }

    /// The mode, or the keys of a command under way, in three cells.
    pub fn label(&self) -> String {
        let last_keys: Vec<_> = self.pending.chars().rev().take(3).collect();
        match self.mode {
            _ if !last_keys.is_empty() => format!("{:>3}", inert(&last_keys.iter().rev().collect::<String>())),
            _ if self.is_puzzled => "  ?".into(),
            Mode::Insert(..) => "INS".into(),
            Mode::Normal => "NOR".into(),
            Mode::Visual(Selection { shape: Shape::Characters, .. }) => "VIS".into(),
            Mode::Visual(Selection { shape: Shape::Lines, .. }) => "V-L".into(),
        }
    }

    /// The bytes to show as selected.
    pub fn highlight(&self, editor: &Editor) -> Range<usize> {
        self.selection().map_or(0..0, |selection| Text(editor).bytes(&selection.region(editor)))
    }

    pub fn start_inserting(&mut self, editor: &Editor) {
        self.pending.clear();
        self.is_puzzled = false;
        let change = Change { command: INSERT, selected: None, typed: Typed::default() };
        self.mode = Mode::Insert(change, insertion::Start::of(editor));
    }

    /// Something else has changed the draft, so a selection or a command under way no longer applies.
    pub fn settle(&mut self, editor: &mut Editor) {
        if !self.is_inserting() {
            self.pending.clear();
            self.memory.column = None;
            self.mode = Mode::Normal;
            self.rest(editor);
        }
    }

    /// Returns whether Esc had anything to leave or to cancel.
    pub fn escape(&mut self, editor: &mut Editor) -> bool {
        self.is_puzzled = false;
        if !self.pending.is_empty() {
            self.pending.clear();
            return true;
        }
        match std::mem::replace(&mut self.mode, Mode::Normal) {
            Mode::Normal => return false,
            Mode::Visual(_) => {}
            Mode::Insert(change, start) => {
                self.memory.column = None;
                self.last_change = start.typed_since(editor).map(|typed| Change { typed, ..change });
                if let Some(change) = &self.last_change {
                    type_for_count(editor, change);
                }
                step_back(editor);
            }
        }
        self.rest(editor);
        true
    }

    /// Ctrl+R. Returns false in insert mode, where the key keeps its usual meaning.
    pub fn redo(&mut self, editor: &mut Editor) -> bool {
        if self.is_inserting() {
            return false;
        }
        for _ in 0..command::parse(&format!("{}u", self.pending), false).map_or(1, |it| it.count.unwrap_or(1)) {
            editor.redo_step();
        }
        self.settle(editor);
        true
    }

    /// Whether the next key is the one that `r` puts in, which may be Enter.
    pub fn awaits_replacement(&self) -> bool {
        matches!(self.mode, Mode::Normal) && self.pending.trim_start_matches(|key: char| key.is_ascii_digit()) == "r"
    }

    /// Returns whether the gesture was Vim's. If not, the editor is ready for it, and [`Self::settle`] is due after it.
    pub fn handle(&mut self, gesture: &Gesture, editor: &mut Editor) -> bool {
        if self.is_inserting() {
            return false;
        }
        let awaits_character = self.pending.ends_with(['f', 'F', 't', 'T', 'r']);
        match gesture {
            Gesture::Typed(key) if awaits_character => self.press(*key, editor),
            Gesture::Typed(key) => self.press(layouts::latin(*key), editor),
            Gesture::Action(action) if let Some(key) = key_for(*action) => {
                if self.pending.is_empty() || self.pending.ends_with(|key| "0123456789dcy<>".contains(key)) {
                    self.press(key, editor);
                } else {
                    self.pending.clear();
                }
            }
            Gesture::Pasted(_) | Gesture::Action(Action::PasteImage) => {
                insertion::go_to(editor, Place::Caret(Side::After));
                return false;
            }
            Gesture::Action(_) => return false,
        }
        true
    }

    fn press(&mut self, key: char, editor: &mut Editor) {
        self.pending.push(key);
        let parsed = command::parse(&self.pending, self.selection().is_some());
        self.is_puzzled = matches!(parsed, Err(NoCommand::Unknown));
        if !matches!(parsed, Err(NoCommand::Unfinished)) {
            self.pending.clear();
        }
        if let Ok(command) = parsed {
            self.run(command, editor);
            self.rest(editor);
        }
    }

    /// Ends a command. Whatever changes next in normal mode is undone by itself.
    fn rest(&self, editor: &mut Editor) {
        if matches!(self.mode, Mode::Normal) {
            let on_character = Text(editor).on_character(editor.caret());
            // Setting the caret would end a run of `gj`, which keeps its column.
            if on_character != editor.caret() {
                editor.set_caret(on_character);
            }
            editor.start_step();
        }
    }

    /// `None` if it has failed, as a motion does that has nowhere to go.
    fn run(&mut self, command: Command, editor: &mut Editor) -> Option<()> {
        let count = command.count.unwrap_or(1);
        if !matches!(command.verb, Verb::Move(_) | Verb::Visual(_)) {
            self.memory.column = None;
        }
        let is_change = matches!(command.verb, Verb::Operate(..) | Verb::Put(_));
        let selected = self.selection().filter(|_| is_change).map(|selection| selection.extent(editor));
        let change = Change { command, selected, typed: Typed::default() };
        match command.verb {
            Verb::Move(Motion::Row(side)) => {
                self.memory.column = None;
                for _ in 0..count {
                    editor.move_rows(if side == Side::After { 1 } else { -1 });
                }
            }
            Verb::Move(motion) => {
                editor.set_caret(motion::destination(Text(editor), motion, command.count, &mut self.memory)?)
            }
            Verb::Undo => {
                for _ in 0..count {
                    editor.undo_step();
                }
            }
            Verb::Repeat => self.repeat(command.count, editor)?,
            Verb::Visual(shape) => self.toggle_visual(shape, editor),
            Verb::Select(object) => self.mode = Mode::Visual(self.selection()?.take_in(object, count, editor)?),
            Verb::SwapEnds => {
                if let Mode::Visual(Selection { anchor, .. }) = &mut self.mode {
                    let other_end = std::mem::replace(anchor, editor.caret());
                    editor.set_caret(other_end);
                }
            }
            Verb::Insert(place) => {
                insertion::go_to(editor, place);
                self.mode = Mode::Insert(change, insertion::Start::of(editor));
            }
            Verb::Operate(operator, target) => {
                self.operate(operator, target, command, editor)?;
                match operator {
                    Operator::Yank => {}
                    Operator::Change => self.mode = Mode::Insert(change, insertion::Start::of(editor)),
                    _ => self.last_change = Some(change),
                }
            }
            Verb::Put(side) => {
                self.put(side, command, editor)?;
                self.last_change = Some(change);
            }
            Verb::SwapCaseAndAdvance => {
                let end = Text(editor).walk_line(editor.caret(), Side::After).take(count).last()?;
                operator::rewrite(editor, editor.caret()..end, |character| operator::with_case(character, Case::Swap));
                self.last_change = Some(change);
            }
        }
        Some(())
    }

    fn operate(&mut self, operator: Operator, target: Target, command: Command, editor: &mut Editor) -> Option<()> {
        let count = command.count.unwrap_or(1);
        let is_visual = self.selection().is_some();
        let takes_lines = matches!(operator, Operator::Indent | Operator::Outdent | Operator::Join { .. });
        let region = match self.selection() {
            Some(selection) if takes_lines || target == Target::Lines => selection.lines(editor),
            Some(selection) => selection.region(editor),
            None if let Operator::Replace(replacement) = operator => return replace(editor, replacement, count),
            None => self.region(operator, target, command.count, Text(editor))?,
        };
        self.memory.column = None;
        self.mode = Mode::Normal;
        if matches!(operator, Operator::Delete | Operator::Change | Operator::Yank) {
            let text = editor.text()[Text(editor).bytes(&region)].to_owned();
            let is_for_clipboard = command.register.map_or(is_visual, |name| CLIPBOARDS.contains(&name));
            if operator == Operator::Yank && is_for_clipboard {
                self.copied = Some(if region.shape == Shape::Lines { format!("{text}\n") } else { text.clone() });
            }
            self.store(Register { text, shape: region.shape }, command.register, operator);
        }
        operator::apply(editor, operator, &region);
        Some(())
    }

    /// What an operator takes in normal mode.
    fn region(&mut self, operator: Operator, target: Target, count: Option<usize>, text: Text) -> Option<Region> {
        let caret = text.0.caret();
        let times = count.unwrap_or(1);
        let region = match target {
            Target::Motion(Motion::WordStart(Side::After, word))
                if operator == Operator::Change && !text.is_blank(caret) =>
            {
                motion::changed_words(text, word, times)
            }
            Target::Motion(motion) => motion::region(text, motion, count, &mut self.memory)?,
            Target::Object(object) => object::region(text, caret, object, times)?,
            Target::Lines | Target::Selection => {
                let further = if matches!(operator, Operator::Join { .. }) { times.max(2) - 1 } else { times - 1 };
                Region::lines(caret..text.line_away(caret, Side::After, further)?.max(caret))
            }
        };
        // A deletion over several lines that would leave only blanks takes the lines as well.
        let Range { start, end } = region.range;
        let leaves_blanks = operator == Operator::Delete
            && text.line_end(start) < end
            && start <= text.first_non_blank(start)
            && text.slice(end..text.line_end(end)).trim().is_empty();
        Some(if leaves_blanks { Region::lines(start..end) } else { region })
    }

    fn store(&mut self, register: Register, name: Option<char>, operator: Operator) {
        if name == Some(BLACK_HOLE) || (register.text.is_empty() && register.shape == Shape::Characters) {
            return;
        }
        if let Some(name) = name.or((operator == Operator::Yank).then_some(LAST_YANK)) {
            self.registers.insert(name, register.clone());
        }
        self.registers.insert(UNNAMED, register);
    }

    fn put(&mut self, side: Side, command: Command, editor: &mut Editor) -> Option<()> {
        let count = command.count.unwrap_or(1);
        let register = self.registers.get(&command.register.unwrap_or(UNNAMED))?.clone();
        let Some(selection) = self.selection().map(|selection| selection.region(editor)) else {
            operator::put(editor, &register, side, count);
            return Some(());
        };
        if side == Side::After {
            let text = editor.text()[Text(editor).bytes(&selection)].to_owned();
            self.store(Register { text, shape: selection.shape }, None, Operator::Delete);
        }
        self.mode = Mode::Normal;
        operator::put_over(editor, &register, &selection, count);
        Some(())
    }

    fn repeat(&mut self, count: Option<usize>, editor: &mut Editor) -> Option<()> {
        let Change { mut command, selected, typed } = self.last_change.clone()?;
        command.count = count.or(command.count);
        if let Some(extent) = selected {
            self.mode = Mode::Visual(Selection::of_extent(extent, editor));
        }
        let outcome = self.run(command, editor);
        if self.is_inserting() {
            typed.type_again(editor);
        }
        self.escape(editor);
        outcome
    }

    fn toggle_visual(&mut self, shape: Shape, editor: &Editor) {
        self.mode = match self.mode {
            Mode::Visual(selection) if selection.shape == shape => Mode::Normal,
            Mode::Visual(selection) => Mode::Visual(Selection { shape, ..selection }),
            _ => Mode::Visual(Selection { anchor: editor.caret(), shape }),
        };
    }

    fn selection(&self) -> Option<Selection> {
        match self.mode {
            Mode::Visual(selection) => Some(selection),
            _ => None,
        }
    }
}

/// The key that does in normal mode what an arrow or the like does in the draft.
fn key_for(action: Action) -> Option<char> {
    Some(match action {
        Action::Up => 'k',
        Action::Down => 'j',
        Action::Move(keys::Motion::Left) => 'h',
        Action::Move(keys::Motion::Right) => 'l',
        Action::Move(keys::Motion::WordLeft) => 'b',
        Action::Move(keys::Motion::WordRight) => 'w',
        Action::Move(keys::Motion::LineStart) => '|',
        Action::Move(keys::Motion::LineEnd) => '$',
        Action::Delete(keys::Motion::Left) => BACKSPACE,
        Action::Delete(keys::Motion::Right) => 'x',
        _ => return None,
    })
}

/// `3a` types its text three times, and `3o` opens three lines with it.
fn type_for_count(editor: &mut Editor, Change { command, typed, .. }: &Change) {
    if let (Verb::Insert(place), Some(count @ 2..)) = (command.verb, command.count) {
        let line_break = if matches!(place, Place::NewLine(_)) { "\n" } else { "" };
        editor.insert(&operator::repeated(&[line_break, &typed.text].concat(), count - 1));
    }
}

fn step_back(editor: &mut Editor) {
    let previous = Text(editor).walk_line(editor.caret(), Side::Before).next();
    editor.set_caret(previous.unwrap_or(editor.caret()));
}

/// `r` in normal mode, which fails unless the line has `count` characters left.
fn replace(editor: &mut Editor, replacement: char, count: usize) -> Option<()> {
    let range = editor.caret()..Text(editor).walk_line(editor.caret(), Side::After).nth(count - 1)?;
    if replacement == '\n' {
        editor.splice(range, "\n");
    } else {
        operator::rewrite(editor, range, |_| replacement.into());
        step_back(editor);
    }
    Some(())
}
