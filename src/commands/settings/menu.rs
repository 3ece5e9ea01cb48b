//! The terminal's menus: a screen of groups from which every setting can be searched, and a screen for each group.

use std::sync::Arc;

use anyhow::Result;

use super::asking::ask;
use super::groups::{GROUPS, Group};
use super::layers::{Layer, State, load};
use super::saving::save;
use crate::base::ranking::{Fit, Ranker};
use crate::commands::browse::{Rows, Searcher, browse};
use crate::commands::caller::Caller;
use crate::config::Settings;
use crate::config::names::Target;
use crate::protocol::choice::Choice;
use crate::protocol::event::Level;
use crate::protocol::listing::{Heading, Key, Listing, Search};

/// Shows the first screen with `words` typed already, until the user leaves it.
pub(super) async fn open(caller: &Caller, words: &str) -> Result<()> {
    let items = GROUPS.iter().map(Item::Group).chain(Target::all().map(Item::Setting));
    let mut first = Screen::new("Settings", "type to search every setting", items.collect());
    first.search.text = words.into();
    while let Some(group) = first.run(caller).await? {
        let items = group.settings().into_iter().map(Item::Setting);
        Screen { is_nested: true, ..Screen::new(group.title, "type to filter", items.collect()) }.run(caller).await?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Item {
    Group(&'static Group),
    Setting(Target<'static>),
}

impl Item {
    fn label(self) -> &'static str {
        match self {
            Self::Group(group) => group.title,
            Self::Setting(target) => target.declaration.label,
        }
    }

    /// How well it matches the typed words. Only settings are searched.
    fn fit(self, ranker: &mut Ranker) -> Option<Fit> {
        let Self::Setting(Target { declaration, .. }) = self else { return None };
        let by_label = ranker.fit(declaration.label, &format!("{} {}", declaration.key, declaration.description));
        let by_key = ranker.fit(declaration.key, "");
        by_label.into_iter().chain(by_key).min()
    }
}

/// One list, which remembers its search and its cursor while the user is in a deeper one.
struct Screen {
    title: &'static str,
    placeholder: &'static str,
    items: Vec<Item>,
    search: Search,
    cursor: Option<usize>,
    is_nested: bool,
}

impl Screen {
    fn new(title: &'static str, placeholder: &'static str, items: Vec<Item>) -> Self {
        Self { title, placeholder, items, search: Search::default(), cursor: None, is_nested: false }
    }

    /// Lets the user change settings until they open a group, which is returned, or go back.
    async fn run(&mut self, caller: &Caller) -> Result<Option<&'static Group>> {
        // What came of the change that was just made to the setting at the cursor.
        let mut outcome: Option<String> = None;
        loop {
            let saved = load(caller).await?;
            let mut entries: Vec<_> = self.items.iter().map(|&item| Entry::new(caller, &saved, item)).collect();
            let mut heading = Heading::new(self.title, self.placeholder, &[(Key::Choose, "chooses")]);
            heading.search = self.search.clone();
            heading.is_nested = self.is_nested;
            if let (Some(id), Some(outcome)) = (self.cursor, outcome.take()) {
                // A tiny window shows neither the value nor the preview.
                heading.title = format!("Now {}: {}", entries[id].value, self.items[id].label());
                entries[id].preview = format!("{outcome}\n{}", entries[id].preview);
            }
            let list = List { entries: entries.into(), opening_search: self.search.clone(), cursor: self.cursor };
            let Some(picked) = browse(&caller.events, heading, list).await? else { return Ok(None) };
            self.search = picked.search;
            self.cursor = Some(picked.id);
            let target = match self.items[picked.id] {
                Item::Group(group) => return Ok(Some(group)),
                Item::Setting(target) => target,
            };
            if let Some(value) = ask(caller, target).await? {
                let report = save(caller, target, value).await?;
                caller.events.notice(Level::Info, &report);
                outcome = Some(report);
            }
        }
    }
}

/// An item as it is shown.
struct Entry {
    item: Item,
    /// Beside the label: a setting's value, or what a group holds.
    value: String,
    /// At the right edge: why a change here would not show at once.
    remark: String,
    preview: String,
}

impl Entry {
    fn new(caller: &Caller, saved: &Settings, item: Item) -> Self {
        match item {
            Item::Group(group) => {
                let labels: Vec<_> = group.settings().iter().map(|target| target.declaration.label).collect();
                Self { item, value: group.summary.into(), remark: String::new(), preview: labels.join(" · ") }
            }
            Item::Setting(target) => Self::of_setting(target, &State::of(caller, saved, target)),
        }
    }

    fn of_setting(target: Target<'static>, state: &State) -> Self {
        let declaration = target.declaration;
        let remark = match &state.layer {
            _ if state.waits => "from /new".into(),
            layer if layer.is_above_global() => layer.to_string(),
            _ => String::new(),
        };
        let origin = match &state.layer {
            Layer::Default => "at its default".into(),
            layer => format!("changed ({layer}); the default is {}", declaration.in_words(&declaration.default())),
        };
        let preview = format!("{}\n{} · {origin}", declaration.description, declaration.key);
        Self { item: Item::Setting(target), value: declaration.in_words(&state.value), remark, preview }
    }
}

/// A screen's entries, whose ids are their places among its items.
struct List {
    entries: Arc<[Entry]>,
    opening_search: Search,
    /// For the opening search. Any other starts on its best match.
    cursor: Option<usize>,
}

impl List {
    /// The groups, or the settings if there are none.
    fn unsearched(&self) -> (Vec<usize>, String) {
        let groups = self.entries.iter().filter(|entry| matches!(entry.item, Item::Group(_))).count();
        match groups {
            0 => ((0..self.entries.len()).collect(), format!("{} settings", self.entries.len())),
            _ => ((0..groups).collect(), format!("in {groups} groups")),
        }
    }

    fn ranked(&self, words: &str) -> (Vec<usize>, String) {
        let mut ranker = Ranker::new(words);
        let rank = |(id, entry): (usize, &Entry)| Some((entry.item.fit(&mut ranker)?, id));
        let mut ranked: Vec<_> = self.entries.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        // Among so many settings, scattered letters match a great deal that was not meant.
        if ranked.iter().any(|(fit, _)| !fit.is_scattered) {
            ranked.retain(|(fit, _)| !fit.is_scattered);
        }
        let status = format!("{} found", ranked.len());
        (ranked.into_iter().map(|(_, id)| id).collect(), status)
    }
}

impl Searcher for List {
    fn search(&mut self, search: &Search) -> Result<(Listing, Box<dyn Rows>)> {
        let (ids, status) = if search.text.trim().is_empty() { self.unsearched() } else { self.ranked(&search.text) };
        let widest_label = ids.iter().map(|&id| self.entries[id].item.label().len()).max().unwrap_or(0);
        let cursor = self.cursor.filter(|_| *search == self.opening_search);
        let rows = Columns { entries: self.entries.clone(), widest_label };
        Ok((Listing { ids, cursor, status, is_partial: false }, Box::new(rows)))
    }
}

struct Columns {
    entries: Arc<[Entry]>,
    widest_label: usize,
}

impl Rows for Columns {
    fn row(&self, id: usize) -> Choice {
        let Entry { item, value, remark, .. } = &self.entries[id];
        Choice::new(format!("{:width$}   {value}", item.label(), width = self.widest_label), remark)
    }

    fn preview(&self, id: usize) -> String {
        self.entries[id].preview.clone()
    }
}
