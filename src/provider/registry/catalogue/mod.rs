//! The limits, prices, thinking levels and retirement dates of hosted models.

mod entry;
mod relatives;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

pub use self::entry::Entry;
pub use self::relatives::Likeness;
use self::table::{Table, id_of};
use crate::base::dirs::Dirs;
use crate::base::files::{read_bytes, replace};

const BUNDLED: Table = Table(include_str!("models.tsv"));
const FILE_LIMIT: u64 = 16 << 20;

/// The bundled table, under the rows that `omp models refresh` has stored in the user's folder.
///
/// Both are sorted, so a question touches and parses only the rows that answer it. The user's file is read when the
/// first question comes. A row of it counts only if it is no older than the bundled table, so an upgrade always wins
/// over an earlier refresh.
pub struct Catalogue {
    path: PathBuf,
    refreshed: OnceLock<Result<String>>,
    /// In UTC. Retirement is judged against it.
    pub today: Date,
}

impl Catalogue {
    pub fn of(dirs: &Dirs) -> Self {
        Self::new(dirs.agent.join("catalogue.tsv"), Offset::UTC.to_datetime(Timestamp::now()).date())
    }

    fn new(path: PathBuf, today: Date) -> Self {
        Self { path, refreshed: OnceLock::new(), today }
    }

    /// Why the user's file is not used.
    pub fn fault(&self) -> Option<&anyhow::Error> {
        self.refreshed.get()?.as_ref().err()
    }

    pub fn get(&self, provider: &str, id: &str) -> Option<Entry> {
        let bundled = BUNDLED.row(provider, id).and_then(Entry::parse);
        match (self.refreshed().row(provider, id).and_then(current), bundled) {
            (Some(refreshed), Some(bundled)) => Some(refreshed.over(bundled)),
            (refreshed, bundled) => refreshed.or(bundled),
        }
    }

    /// The provider's models that are in service, by id.
    pub fn offered(&self, provider: &str) -> Vec<Entry> {
        let mut entries = self.all(provider);
        entries.retain(|entry| entry.is_offered(self.today));
        entries
    }

    pub fn all(&self, provider: &str) -> Vec<Entry> {
        let mut entries: Vec<_> = BUNDLED.rows_of(provider).filter_map(Entry::parse).collect();
        for entry in self.refreshed().rows_of(provider).filter_map(current) {
            match entries.binary_search_by(|bundled| bundled.id.cmp(&entry.id)) {
                Ok(at) => entries[at] = entry.over(entries[at].clone()),
                Err(at) => entries.insert(at, entry),
            }
        }
        entries
    }

    /// May name a model twice, or one whose row no longer counts.
    fn ids(&self, provider: &str) -> impl Iterator<Item = &str> {
        BUNDLED.rows_of(provider).map(id_of).chain(self.refreshed().rows_of(provider).map(id_of))
    }

    fn refreshed(&self) -> Table<'_> {
        Table(self.refreshed.get_or_init(|| read(&self.path)).as_deref().unwrap_or_default())
    }

    /// The stored rows that still count, to be added to and saved.
    pub fn revision(&self) -> Revision<'_> {
        let rows = self.refreshed().rows().filter_map(current);
        let rows = rows.map(|entry| ((entry.provider.clone(), entry.id.clone()), entry)).collect();
        Revision { catalogue: self, rows }
    }
}

fn read(path: &Path) -> Result<String> {
    let Some(bytes) = read_bytes(path, FILE_LIMIT)? else { return Ok(String::new()) };
    let text = String::from_utf8(bytes).ok().filter(|text| Table(text).date().is_some());
    text.with_context(|| format!("{} is damaged", path.display()))
}

fn current(row: &str) -> Option<Entry> {
    Entry::parse(row).filter(|entry| entry.refreshed >= BUNDLED.date())
}

/// The next version of the user's file. It holds only what the sources said, so the bundled table fills its gaps.
pub struct Revision<'a> {
    catalogue: &'a Catalogue,
    rows: BTreeMap<(String, String), Entry>,
}

impl Revision<'_> {
    pub fn add(&mut self, news: Entry) {
        let date = self.date();
        let row = self.row(&news.provider, &news.id);
        // A price keeps the date on which it was learnt.
        let refreshed = if news.prices.is_some() || row.prices.is_none() { Some(date) } else { row.refreshed };
        // The bundled table's levels stand against a refresh, but an earlier refresh's do not.
        if !news.levels.is_empty() {
            row.levels.clear();
        }
        *row = Entry { refreshed, ..news.over(row.clone()) };
    }

    pub fn set_hidden(&mut self, provider: &str, id: &str, is_hidden: bool) {
        if is_hidden || self.rows.contains_key(&(provider.into(), id.into())) {
            self.row(provider, id).is_hidden = is_hidden;
        }
    }

    /// The ids of the provider's rows, bundled and new.
    pub fn ids(&self, provider: &str) -> Vec<String> {
        let added = self.rows.values().filter(|entry| entry.provider == provider).map(|entry| entry.id.clone());
        BUNDLED.rows_of(provider).map(|row| id_of(row).to_owned()).chain(added).collect()
    }

    pub fn save(&self) -> Result<()> {
        let mut text = format!("# {} Written by `omp models refresh`. It is safe to delete.\n", self.date());
        for entry in self.rows.values() {
            text += &format!("{entry}\n");
        }
        ensure!(text.len() as u64 <= FILE_LIMIT, "The sources list more than {} MiB of models", FILE_LIMIT >> 20);
        replace(&self.catalogue.path, text.as_bytes())
    }

    fn row(&mut self, provider: &str, id: &str) -> &mut Entry {
        let refreshed = Some(self.date());
        let key = (provider.to_owned(), id.to_owned());
        self.rows.entry(key).or_insert_with(|| Entry { refreshed, ..Entry::new(provider, id) })
    }

    /// A clock that is behind must not make a refresh count for nothing.
    fn date(&self) -> Date {
        self.catalogue.today.max(BUNDLED.date().unwrap_or_default())
    }
}
