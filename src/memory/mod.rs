//! What is remembered of a project between sessions: a summary and lessons, as Markdown in the user's folder.

mod digest;
mod learn;
mod redact;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use sha2::{Digest as _, Sha256};

pub use self::digest::Digest;
pub use self::learn::Learn;
use crate::base::dirs::Dirs;
use crate::base::files::{read_text, replace};
use crate::base::paths::fitting_name;
use crate::base::{private, text};
use crate::conversation::message::Message;
use crate::interfaces::url::{Resource, UrlResolver};
use crate::session::Store;

const NOTE: &str = "omp.memory";
/// The names of the journals that have been dealt with, one a line.
const LEDGER: &str = "digested.txt";
/// Holds the path of the project that the folder is for.
const OWNER: &str = ".project";

/// A file of the memory, under omp's name for it.
#[derive(Clone, Copy)]
pub struct Page {
    name: &'static str,
    title: &'static str,
    /// The most bytes of it that a session is told.
    pub budget: usize,
}

pub const SUMMARY: Page = Page { name: "memory_summary.md", title: "Summary", budget: 12_000 };
pub const LESSONS: Page = Page { name: "learned.md", title: "Lessons", budget: 8_000 };
const PAGES: [Page; 2] = [SUMMARY, LESSONS];

pub struct Memory {
    folder: PathBuf,
    project: String,
}

impl Memory {
    pub fn of(dirs: &Dirs) -> Self {
        let project = dirs.cwd.to_string_lossy().into_owned();
        let name = format!("--{}--", project.trim_start_matches('/').replace(['/', '\\', ':'], "-"));
        let named = |name| dirs.agent.join("memories").join(fitting_name(name));
        // `shop-api` and `shop/api` come to the same name, which the first to write keeps.
        let owner = fs::read_to_string(named(name.clone()).join(OWNER)).ok();
        let is_taken = owner.is_some_and(|owner| !owner.is_empty() && owner != project);
        let suffix = if is_taken { format!("{:.8x}", Sha256::digest(&project)) } else { String::new() };
        Self { folder: named(name + &suffix), project }
    }

    pub fn path(&self, page: Page) -> PathBuf {
        self.folder.join(page.name)
    }

    pub fn read(&self, page: Page) -> Result<String> {
        Ok(read_text(&self.path(page))?.unwrap_or_default())
    }

    /// Both pages in full; empty if nothing is remembered.
    pub fn text(&self) -> Result<String> {
        self.render(|_| usize::MAX)
    }

    /// What a conversation begins with, unless it has already begun.
    pub fn opening_note(&self, messages: &[Arc<Message>]) -> Result<Option<Message>> {
        let has_begun = messages.iter().any(|message| match &**message {
            Message::Note(note) => [NOTE, "compactionSummary"].contains(&&*note.kind),
            other => !matches!(other, Message::Shell(_)),
        });
        let text = if has_begun { String::new() } else { self.render(|page| page.budget)? };
        let text = text.replace("</memory", "<\\/memory");
        let note = || Message::note(NOTE, format!("{}<memory>\n{text}\n</memory>", include_str!("opening.md")));
        Ok((!text.is_empty()).then(note))
    }

    fn render(&self, budget: impl Fn(Page) -> usize) -> Result<String> {
        let mut sections = Vec::new();
        for page in PAGES {
            let whole = self.read(page)?;
            let whole = whole.trim();
            let title = page.title;
            if whole.len() > budget(page) {
                let start = text::head(whole, budget(page));
                let start = start.rfind('\n').filter(|&end| end > start.len() / 2).map_or(start, |end| &start[..end]);
                sections.push(format!("# {title}\n\n{start}\n[The rest is at memory://root/{}]", page.name));
            } else if !whole.is_empty() {
                sections.push(format!("# {title}\n\n{whole}"));
            }
        }
        Ok(sections.join("\n\n"))
    }

    /// Saves the user's edit of `original`. If the page has changed since, returns where that version is kept.
    pub fn save(&self, page: Page, original: &str, edited: &str) -> Result<Option<PathBuf>> {
        let _writing = self.writing()?;
        let current = self.read(page)?;
        let backup = (current != original).then(|| self.backup(page));
        if let Some(backup) = &backup {
            replace(backup, current.as_bytes())?;
        }
        replace(&self.path(page), edited.as_bytes())?;
        Ok(backup)
    }

    /// The sessions so far count as dealt with, or the next start would bring it all back.
    pub fn clear(&self, store: &Store) -> Result<()> {
        let _writing = self.writing()?;
        self.mark_digested(&Vec::from_iter(store.recent()))?;
        for path in PAGES.into_iter().flat_map(|page| [self.path(page), self.backup(page)]) {
            if let Err(error) = fs::remove_file(&path)
                && error.kind() != ErrorKind::NotFound
            {
                bail!("Cannot delete {}: {error}", path.display());
            }
        }
        Ok(())
    }

    fn backup(&self, page: Page) -> PathBuf {
        self.path(page).with_extension("md.bak")
    }

    fn digested(&self) -> Result<HashSet<String>> {
        Ok(read_text(&self.folder.join(LEDGER))?.unwrap_or_default().lines().map(str::to_owned).collect())
    }

    fn mark_digested(&self, journals: &[PathBuf]) -> Result<()> {
        let mut names = self.digested()?;
        names.extend(journals.iter().map(|path| digest::name_of(path)));
        let mut lines: Vec<_> = names.into_iter().map(|name| name + "\n").collect();
        lines.sort();
        replace(&self.folder.join(LEDGER), lines.concat().as_bytes())
    }

    /// Keeps other processes from writing until it is dropped. Nobody holds it while waiting for a model or a person.
    fn writing(&self) -> Result<File> {
        let lock = self.lock_file(".write.lock")?;
        // A file system without locks is no reason to refuse.
        let _ = lock.lock();
        Ok(lock)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let created = private::create_folder(&self.folder)
            .and_then(|()| fs::write(self.folder.join(OWNER), &self.project))
            .and_then(|()| File::create(self.folder.join(name)));
        created.with_context(|| format!("Cannot write in {}", self.folder.display()))
    }
}

impl UrlResolver for Memory {
    fn scheme(&self) -> &str {
        "memory"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let named = |name| PAGES.into_iter().find(|page| page.name == name);
        let text = match target.trim_end_matches('/') {
            "" | "root" => self.text()?,
            other if let Some(page) = other.strip_prefix("root/").and_then(named) => self.read(page)?,
            _ => bail!("There is no memory://{target}. All that is remembered is at memory://root."),
        };
        Ok(Resource::Text(if text.is_empty() { "Nothing is remembered yet.".into() } else { text }))
    }
}
