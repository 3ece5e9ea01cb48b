//! The menu under the draft: commands, their arguments, and `@` paths.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::mpsc;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::{MENU_ROWS, Reporter, menu_rows, paths};
use crate::base::dirs::Dirs;
use crate::base::text;
use crate::conversation::attach;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::Lines;
use crate::protocol::choice::Choice;
use crate::protocol::event::CommandInfo;

pub const MOST_MATCHES: usize = 100;
/// Nothing longer is a command or a path in the making.
const QUERY_BYTES: usize = 500;

#[derive(PartialEq)]
pub enum Handling {
    /// The gesture keeps its usual meaning.
    Passed,
    Used,
    /// The draft has changed.
    Completed,
}

struct Item {
    choice: Choice,
    text: String,
    /// Whether Enter sends the draft once this is in it.
    sends: bool,
}

#[derive(Default)]
struct Menu {
    /// What an item replaces.
    range: Range<usize>,
    items: Vec<Item>,
    selected: Option<usize>,
    /// The path that is looked for.
    query: Option<String>,
    /// The items are those of an earlier query, left up so that the menu does not flicker.
    is_stale: bool,
    /// Tab was pressed before there was anything to complete to.
    is_awaited: bool,
}

pub struct Completion {
    menu: Menu,
    dirs: Dirs,
    reporter: Reporter,
    path_queries: Option<mpsc::Sender<String>>,
}

impl Completion {
    pub fn new(dirs: Dirs, reporter: Reporter) -> Self {
        Self { menu: Menu::default(), dirs, reporter, path_queries: None }
    }

    pub fn close(&mut self) {
        self.menu = Menu::default();
    }

    pub fn update(&mut self, editor: &Editor, commands: &[CommandInfo]) {
        let old = std::mem::take(&mut self.menu);
        let draft = editor.text();
        let caret = editor.caret();
        let recent = text::tail(&draft[..caret], QUERY_BYTES);
        if let Some(line) = draft.strip_prefix('/').filter(|_| recent == draft && !draft.contains('\n')) {
            let (start, items, selected) = match line.split_once(' ') {
                None => (0, command_items(line, commands), Some(0)),
                // An argument may be free text, so none is chosen unasked.
                Some((name, typed)) => (name.len() + 2, argument_items(name, typed, commands), None),
            };
            self.menu = Menu { range: start..caret, items, selected, ..Menu::default() };
        }
        let at_word_end = draft[caret..].chars().next().is_none_or(char::is_whitespace);
        if let Some((start, query)) = open_mention(recent).filter(|_| at_word_end && self.menu.items.is_empty()) {
            let queries =
                self.path_queries.get_or_insert_with(|| paths::start(self.dirs.clone(), self.reporter.clone()));
            let _ = queries.send(query.into());
            let range = caret - recent.len() + start..caret;
            let items = old.query.map(|_| old.items).unwrap_or_default();
            // A folder is a whole mention, so Enter sends it unless something in it has been chosen.
            let selected = (!query.ends_with('/')).then_some(0);
            self.menu = Menu { range, items, query: Some(query.into()), selected, is_stale: true, is_awaited: false };
        }
    }

    /// Returns whether a Tab has been waiting for these.
    pub fn show_paths(&mut self, query: &str, found: Vec<String>) -> bool {
        let menu = &mut self.menu;
        if menu.query.as_deref() != Some(query) {
            return false;
        }
        let item = |path: String| {
            let mention = attach::mention(&path);
            // A folder's quote stays open, for the name that follows.
            let text = if path.ends_with('/') { mention.trim_end_matches('"').into() } else { mention + " " };
            Item { sends: path == query, choice: Choice::new(path, ""), text }
        };
        menu.items = found.into_iter().map(item).collect();
        menu.selected = menu.selected.map(|selected| selected.min(menu.items.len().saturating_sub(1)));
        menu.is_stale = false;
        !menu.items.is_empty() && std::mem::take(&mut menu.is_awaited)
    }

    /// Whether [`Self::handle`] has a use for one of the actions of lists.
    pub fn takes(&self, action: Action) -> bool {
        let has_choice = !self.menu.is_stale && self.menu.selected.is_some();
        !self.menu.items.is_empty() && (action != Action::Submit || has_choice)
    }

    pub fn handle(&mut self, gesture: &Gesture, editor: &mut Editor) -> Handling {
        let Gesture::Action(action) = gesture else { return Handling::Passed };
        let is_taken = self.takes(*action);
        let menu = &mut self.menu;
        let count = menu.items.len();
        match action {
            Action::Complete if menu.query.is_some() && (menu.is_stale || count == 0) => menu.is_awaited = true,
            _ if !is_taken => return Handling::Passed,
            Action::Up => menu.selected = Some((menu.selected.unwrap_or(0) + count - 1) % count),
            Action::Down => menu.selected = Some(menu.selected.map_or(0, |selected| (selected + 1) % count)),
            Action::PageUp => menu.selected = Some(menu.selected.unwrap_or(0).saturating_sub(MENU_ROWS)),
            Action::PageDown => menu.selected = Some((menu.selected.unwrap_or(0) + MENU_ROWS).min(count - 1)),
            Action::Interrupt => self.close(),
            Action::Submit | Action::Complete => {
                let item = &menu.items[menu.selected.unwrap_or(0)];
                let sends = *action == Action::Submit && item.sends;
                editor.splice(menu.range.clone(), if sends { item.text.trim_end() } else { &item.text });
                self.close();
                return if sends { Handling::Passed } else { Handling::Completed };
            }
            _ => return Handling::Passed,
        }
        Handling::Used
    }

    pub fn rows(&self, height: usize) -> Lines {
        menu_rows(self.menu.items.iter().map(|item| &item.choice), self.menu.selected, height)
    }
}

/// Where the mention that `text` ends in starts, and the path so far.
fn open_mention(text: &str) -> Option<(usize, &str)> {
    attach::mention_starts(text).rev().find_map(|start| {
        let rest = &text[start + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => (!quoted.contains(['"', '\n'])).then_some((start, quoted)),
            None => (!rest.contains(char::is_whitespace)).then_some((start, rest)),
        }
    })
}

fn command_items(typed: &str, commands: &[CommandInfo]) -> Vec<Item> {
    let begins = |command: &CommandInfo| text::head(&command.name, typed.len()).eq_ignore_ascii_case(typed);
    let mut matches: Vec<_> = commands.iter().filter(|command| command.is_called(typed) || begins(command)).collect();
    matches.sort_by_key(|command| !command.is_called(typed));
    let others = commands.iter().filter(|command| !command.is_called(typed) && !begins(command));
    matches.extend(rank(typed, others, |command| &command.name, Config::DEFAULT));
    let item = |command: &CommandInfo| Item {
        choice: Choice::new(usage(command), &command.summary),
        text: format!("/{} ", if command.is_called(typed) { typed } else { &command.name }),
        // Scattered letters are too weak a reason to run something.
        sends: command.is_called(typed) || (begins(command) && !command.arguments.starts_with('<')),
    };
    matches.into_iter().map(item).collect()
}

fn argument_items(name: &str, typed: &str, commands: &[CommandInfo]) -> Vec<Item> {
    let Some(command) = commands.iter().find(|command| command.is_called(name)) else { return Vec::new() };
    let fixed = fixed_words(&command.arguments);
    let words = fixed.iter().chain(&command.values).filter(|word| typed.strip_suffix(' ') != Some(word));
    let matches = if typed.is_empty() { words.collect() } else { rank(typed, words, |word| word, Config::DEFAULT) };
    matches
        .into_iter()
        .map(|word| Item { choice: Choice::new(word, ""), text: format!("{word} "), sends: true })
        .collect()
}

/// `view`, `edit` and `edit lessons` for `[view|edit [lessons]|<text>] [focus]`.
fn fixed_words(arguments: &str) -> Vec<String> {
    let mut depth = 0;
    let end = arguments.find(|c| {
        depth += i32::from("[<".contains(c)) - i32::from("]>".contains(c));
        depth == 0 && c == ' '
    });
    let group = &arguments[..end.unwrap_or(arguments.len())];
    let inner = group.strip_prefix(['[', '<']).and_then(|rest| rest.strip_suffix([']', '>'])).unwrap_or(group);
    let mut words = Vec::new();
    let mut parent = None;
    for alternative in inner.split('|').map(str::trim).filter(|_| inner.contains('|')) {
        let mut last = alternative;
        if let Some((word, optional)) = alternative.split_once(" [") {
            words.push(word.to_owned());
            parent = Some(word);
            last = optional;
        }
        let word = last.trim_end_matches(']').split(' ').next().filter(|word| !word.starts_with('<'));
        words.extend(word.map(|word| parent.map_or(word.into(), |parent| format!("{parent} {word}"))));
        parent = parent.filter(|_| !last.ends_with(']'));
    }
    words
}

/// The best of the candidates that have the letters of `query` in order. What is typed in full comes first.
pub fn rank<'a, T>(
    query: &str,
    candidates: impl Iterator<Item = &'a T>,
    name: impl Fn(&'a T) -> &'a str,
    config: Config,
) -> Vec<&'a T> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(config);
    let mut buffer = Vec::new();
    let scored = candidates.filter_map(|candidate| {
        let name = name(candidate);
        let score = pattern.score(Utf32Str::new(name, &mut buffer), &mut matcher)?;
        Some(((name != query, Reverse(score), name.len(), name), candidate))
    });
    let mut scored: Vec<_> = scored.collect();
    if scored.len() > MOST_MATCHES {
        scored.select_nth_unstable_by_key(MOST_MATCHES, |(order, _)| *order);
        scored.truncate(MOST_MATCHES);
    }
    scored.sort_unstable_by_key(|(order, _)| *order);
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

pub fn usage(command: &CommandInfo) -> String {
    format!("/{} {}", command.name, command.arguments).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_alternatives_are_fixed_words() {
        for (arguments, words) in [
            ("[soft|remote] [focus]", "soft,remote"),
            ("[view|edit [lessons|notes]|clear]", "view,edit,edit lessons,edit notes,clear"),
            ("[<text>|clear]", "clear"),
            ("<on|add <name>>", "on,add"),
            ("[name or role]", ""),
        ] {
            assert_eq!(fixed_words(arguments).join(","), words);
        }
    }
}
