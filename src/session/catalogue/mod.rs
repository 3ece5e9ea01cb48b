//! Every session of every project, listed and searched through an index that can always be built again.

mod gist;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use tempfile::TempDir;

pub use self::gist::own_words;
use self::gist::{Gist, USER_MARK};
use super::Store;
use crate::base::ranking::Ranker;
use crate::base::text;

pub(super) const FILE: &str = "session-index.db";
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS sessions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, size INTEGER NOT NULL,
        modified INTEGER NOT NULL, title TEXT NOT NULL, cwd TEXT NOT NULL, prompts INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, said TEXT NOT NULL);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        said, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2');";
/// How long a search reads journals before it answers with what there is.
const SLICE: Duration = Duration::from_millis(50);
const PREVIEW_LINES: usize = 20;
const PREVIEW_LINE_BYTES: usize = 150;

#[derive(Clone)]
struct File {
    path: PathBuf,
    size: i64,
    /// Nanoseconds since 1970.
    modified: i64,
    is_here: bool,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub id: usize,
    pub path: PathBuf,
    pub title: String,
    pub cwd: PathBuf,
    pub prompts: u32,
    pub modified: jiff::Timestamp,
    /// Whether it is of this project.
    pub is_here: bool,
}

pub struct Catalogue {
    store: Store,
    path: PathBuf,
    /// Holds the index when nothing may be saved.
    _temporary: Option<TempDir>,
    /// `None` until the first search.
    index: Option<Index>,
}

struct Index {
    database: Connection,
    listed: Vec<Listed>,
    /// New or changed journals, the most wanted last.
    unread: Vec<File>,
}

pub struct Found {
    /// This project's first, matches in titles before those in the text, then the newest. Loose matches come last.
    pub sessions: Vec<Listed>,
    pub total: usize,
    /// Journals that later searches will add.
    pub unread: usize,
    pub previews: Previews,
}

impl Catalogue {
    pub fn new(store: &Store) -> Result<Self> {
        let temporary = (!store.saves).then(TempDir::new).transpose().context("Cannot create a temporary folder")?;
        let path = temporary.as_ref().map_or(&*store.agent, TempDir::path).join(FILE);
        Ok(Self { store: store.clone(), path, _temporary: temporary, index: None })
    }

    /// Finds `typed` in titles, loosely, and as the starts of words in all that was said. This blocks.
    pub fn search(&mut self, typed: &str) -> Result<Found> {
        let is_busy = |error: &anyhow::Error| {
            error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) == Some(ErrorCode::DatabaseBusy)
        };
        let found = match self.search_as_it_is(typed) {
            Err(error) if !is_busy(&error) => {
                self.index = None;
                for extension in ["db", "db-wal", "db-shm"] {
                    let _ = fs::remove_file(self.path.with_extension(extension));
                }
                self.search_as_it_is(typed)
            }
            found => found,
        };
        found.with_context(|| format!("Cannot use the index {}. Try again, or use --resume ID", self.path.display()))
    }

    /// Every session in which something was said, however long indexing takes. This blocks.
    pub fn all(&mut self) -> Result<Vec<Listed>> {
        loop {
            let found = self.search("")?;
            if found.unread == 0 {
                return Ok(found.sessions);
            }
        }
    }

    fn search_as_it_is(&mut self, typed: &str) -> Result<Found> {
        let index = match &mut self.index {
            Some(index) => index,
            none => none.insert(Index::open(&self.path, &self.store)?),
        };
        index.catch_up()?;
        for session in index.listed.iter_mut().filter(|session| session.is_here) {
            session.is_here = !self.store.is_namesake(&session.cwd);
        }
        let in_text = index.containing(typed)?;
        let mut ranker = Ranker::new(typed);
        let listable = || index.listed.iter().filter(|session| session.prompts > 0);
        let ranked = listable().filter_map(|session| {
            let folder = session.cwd.file_name().filter(|_| !session.is_here).unwrap_or_default();
            let (closeness, fit) = match ranker.fit(&session.title, &folder.to_string_lossy()) {
                Some(fit) if !fit.is_scattered => (0, None),
                _ if in_text.contains(&session.id) => (1, None),
                fit => (2, Some(fit?)),
            };
            Some(((fit.is_some(), !session.is_here, closeness, fit, Reverse(session.modified)), session))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(Found {
            sessions: ranked.into_iter().map(|(_, session)| session.clone()).collect(),
            total: listable().count(),
            unread: index.unread.len(),
            previews: Previews { database: Connection::open(&self.path)?.into(), typed: typed.to_lowercase() },
        })
    }
}

impl Index {
    fn open(path: &Path, store: &Store) -> Result<Self> {
        fs::create_dir_all(path.parent().expect("it is in a folder"))?;
        // It holds what the journals do, so it is as private. An existing one is left alone: closing any handle on a
        // file drops this process's SQLite locks on it.
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let _ = options.write(true).create_new(true).open(path);
        let mut database = Connection::open(path)?;
        database.execute_batch(SCHEMA)?;

        let mut files: HashMap<_, _> = store.everywhere().filter_map(|path| File::at(path, store)).collect();
        let mut listed = Vec::new();
        let mut gone = Vec::new();
        let mut statement = database.prepare("SELECT id, path, size, modified, title, cwd, prompts FROM sessions")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (name, stamp): (String, (i64, i64)) = (row.get(1)?, (row.get(2)?, row.get(3)?));
            match files.get(&name) {
                Some(file) if stamp == (file.size, file.modified) => {
                    let gist = Gist { title: row.get(4)?, cwd: row.get(5)?, prompts: row.get(6)?, said: String::new() };
                    listed.extend(files.remove(&name).zip(row.get(0).ok()).map(|(file, id)| file.listed(id, gist)));
                }
                // One that is there but not ours to list is in some other `--session-dir`.
                None if !Path::new(&name).exists() => gone.push(name),
                _ => {}
            }
        }
        drop(rows);
        drop(statement);
        if !gone.is_empty() {
            let change = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            gone.iter().try_for_each(|name| forget(&change, name))?;
            change.commit()?;
        }
        let mut unread: Vec<_> = files.into_values().collect();
        unread.sort_by_key(|file| (file.is_here, file.modified));
        Ok(Self { database, listed, unread })
    }

    fn catch_up(&mut self) -> Result<()> {
        let started = Instant::now();
        let mut gists = Vec::new();
        // Read before the write lock is taken, so that another omp never waits for a long journal.
        while started.elapsed() < SLICE
            && let Some(file) = self.unread.pop()
        {
            gists.extend(Gist::read(&file.path).ok().map(|gist| (file, gist)));
        }
        if gists.is_empty() {
            return Ok(());
        }
        let change = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (file, gist) in gists {
            let name = file.path.to_string_lossy();
            forget(&change, &name)?;
            change.execute(
                "INSERT INTO sessions (path, size, modified, title, cwd, prompts) VALUES (?, ?, ?, ?, ?, ?)",
                params![name, file.size, file.modified, gist.title, gist.cwd, gist.prompts],
            )?;
            let id = change.last_insert_rowid();
            let words = spaced(&format!("{}\n{}", gist.title, gist.said));
            change.execute("INSERT INTO texts (id, said) VALUES (?, ?)", params![id, gist.said])?;
            change.execute("INSERT INTO words (rowid, said) VALUES (?, ?)", params![id, words])?;
            self.listed.push(file.listed(id, gist));
        }
        Ok(change.commit()?)
    }

    fn containing(&self, typed: &str) -> Result<HashSet<usize>> {
        // Each word goes in quotes with only its letters and digits, so nothing typed is syntax.
        let phrase =
            |word: &str| format!("\"{}\"*", spaced(&word.replace(|c: char| c.is_ascii() && !c.is_alphanumeric(), " ")));
        let words = typed.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
        let query = words.map(phrase).collect::<Vec<_>>().join(" ");
        if query.is_empty() {
            return Ok(HashSet::new());
        }
        let mut statement = self.database.prepare("SELECT rowid FROM words WHERE words MATCH ?")?;
        let ids = statement.query_map([query], |row| row.get(0).map(|id: i64| id as usize))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }
}

/// Forgets a journal, and merges the index of words, which until then only notes that its words are gone.
pub(super) fn erase(database: &Connection, journal: &Path) -> rusqlite::Result<()> {
    forget(database, &journal.to_string_lossy())?;
    database.execute_batch("INSERT INTO words(words) VALUES ('optimize')")
}

fn forget(database: &Connection, path: &str) -> rusqlite::Result<()> {
    // Most journals are new, and need no deletes.
    let known = database.query_row("SELECT id FROM sessions WHERE path = ?", [path], |row| row.get::<_, i64>(0));
    let Some(id) = known.optional()? else { return Ok(()) };
    for table in ["words", "texts", "sessions"] {
        database.execute(&format!("DELETE FROM {table} WHERE rowid = ?"), [id])?;
    }
    Ok(())
}

/// Chinese and Japanese have no spaces, so each character is made a word, and a search for several is a phrase.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => spaced.extend([' ', character, ' ']),
            _ => spaced.push(character),
        }
    }
    spaced
}

impl File {
    fn at(path: PathBuf, store: &Store) -> Option<(String, Self)> {
        let facts = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let modified = facts.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        let is_here = path.parent() == Some(&store.folder);
        Some((path.to_string_lossy().into(), Self { path, size: facts.len() as i64, modified, is_here }))
    }

    fn listed(self, id: i64, Gist { title, cwd, prompts, .. }: Gist) -> Listed {
        let modified = jiff::Timestamp::from_nanosecond(self.modified.into()).unwrap_or_default();
        Listed { id: id as usize, path: self.path, title, cwd: cwd.into(), prompts, modified, is_here: self.is_here }
    }
}

/// Has a connection of its own, which never waits for indexing.
pub struct Previews {
    database: Mutex<Connection>,
    typed: String,
}

impl Previews {
    /// The passages that hold a typed word; failing that, the first prompt and how the session ended.
    pub fn of(&self, id: usize) -> String {
        let database = self.database.lock();
        let said = database.query_row("SELECT said FROM texts WHERE id = ?", [id as i64], |row| row.get(0));
        let said: String = said.unwrap_or_default();
        let passage = |line: &str| {
            let lower = (!self.typed.is_empty()).then(|| line.to_lowercase())?;
            let at = self.typed.split_whitespace().find_map(|word| lower.find(word))?;
            Some(excerpt(line, at.saturating_sub(PREVIEW_LINE_BYTES / 4)))
        };
        let mut lines: Vec<_> = said.lines().filter_map(passage).take(PREVIEW_LINES).collect();
        if lines.is_empty() {
            let mut all = said.lines();
            let first = all.next();
            let last = all.next_back();
            let last_prompt = all.rfind(|line| line.starts_with(USER_MARK));
            lines.extend([first, last_prompt, last].into_iter().flatten().map(|line| excerpt(line, 0)));
        }
        lines.join("\n")
    }
}

fn excerpt(line: &str, start: usize) -> String {
    let rest = &line[line.floor_char_boundary(start)..];
    let shown = text::head(rest, PREVIEW_LINE_BYTES);
    let gap = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", gap(rest.len() < line.len()), gap(shown.len() < rest.len()))
}
