//! What other sessions' file tools write while one of our commands runs.
//!
//! A session that follows commands keeps a mailbox for the turn. Each file tool, in any process, tells all other
//! mailboxes before it writes and after.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::lock::Lock;
use crate::base::private;
use crate::workspace::changes::store::{Change, Difference, Repository, is_like};

const FOLDER: &str = "listening";

#[derive(Serialize, Deserialize)]
struct Letter {
    change: Change,
    /// Until it is, `change.to` is not known.
    is_written: bool,
    /// It came before the present look at the workspace began.
    #[serde(skip)]
    is_early: bool,
}

/// It is locked for as long as somebody reads it.
pub struct Mailbox {
    path: PathBuf,
    file: File,
    unread: Vec<u8>,
    /// For each path, oldest first.
    letters: HashMap<PathBuf, Vec<Letter>>,
}

fn folder_of(repository: &Repository) -> PathBuf {
    repository.folder.with_file_name(FOLDER)
}

/// A failure costs only another session the means to tell these changes from its own.
pub fn tell(repository: &Repository, own: Option<&Mailbox>, changes: &[Change], is_written: bool) {
    let mailboxes = fs::read_dir(folder_of(repository)).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_ready = |path: &PathBuf| path.extension().is_none();
    for path in mailboxes.filter(is_ready).filter(|path| own.is_none_or(|own| own.path != *path)) {
        let Ok(mut file) = File::options().read(true).append(true).open(&path) else { continue };
        if Lock::Shared.take(&file) {
            let _ = fs::remove_file(path);
            continue;
        }
        let letters = changes.iter().map(|change| Letter { change: change.clone(), is_written, is_early: false });
        let text: String = letters.filter_map(|letter| Some(serde_json::to_string(&letter).ok()? + "\n")).collect();
        let _ = file.write_all(text.as_bytes());
    }
}

impl Mailbox {
    pub fn open(repository: &Repository, id: &str) -> Result<Self> {
        private::create_folder(&folder_of(repository))?;
        let path = folder_of(repository).join(id);
        // Until it is locked, a writer would take it for a dead session's.
        let staged = path.with_extension("new");
        let file = File::options().read(true).write(true).create_new(true).open(&staged)?;
        Lock::Exclusive.take(&file);
        fs::rename(staged, &path)?;
        Ok(Self { path, file, unread: Vec::new(), letters: HashMap::new() })
    }

    /// Comes before a look at the whole workspace, which will see all that has been written by now.
    pub fn before_look(&mut self) {
        self.read();
        for letter in self.letters.values_mut().flatten() {
            letter.is_early = true;
        }
    }

    /// Takes others' writes out of what a look has found.
    pub fn after_look(&mut self, differences: &mut Vec<Difference>) {
        self.read();
        for Difference { change, old_identity } in std::mem::take(differences) {
            let Some(theirs) = self.their_part(&change) else {
                differences.push(Difference { change, old_identity });
                continue;
            };
            for (from, to) in [(change.from, theirs.from), (theirs.to, change.to)] {
                if !is_like(from, to) {
                    differences.push(Difference { change: Change::new(&change.path, from, to), old_identity });
                }
            }
        }
        // A write that had not ended before this look may show only in the next.
        self.letters.retain(|_, letters| {
            let done = letters.iter().rposition(|letter| letter.is_early && letter.is_written);
            letters.drain(..done.map_or(0, |index| index + 1));
            !letters.is_empty()
        });
    }

    /// From what others found at the path to what they left there, within a change that was seen.
    fn their_part(&self, seen: &Change) -> Option<Change> {
        let left = |letter: &Letter, version| letter.is_written && is_like(letter.change.to, version);
        let letters = self.letters.get(&seen.path)?;
        let seen_before = letters.iter().rposition(|letter| left(letter, seen.from));
        let letters = &letters[seen_before.map_or(0, |index| index + 1)..];
        // One that found what we see came after the look.
        let first = letters.first().filter(|first| !is_like(first.change.from, seen.to))?;
        let last = letters.last()?;
        let is_theirs_now = !last.is_written || letters.iter().any(|letter| left(letter, seen.to));
        Some(Change::new(&seen.path, first.change.from, if is_theirs_now { seen.to } else { last.change.to }))
    }

    fn read(&mut self) {
        let _ = self.file.read_to_end(&mut self.unread);
        let whole = self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<_> = self.unread.drain(..whole).collect();
        for letter in serde_json::Deserializer::from_slice(&lines).into_iter::<Letter>().map_while(Result::ok) {
            self.letters.entry(letter.change.path.clone()).or_default().push(letter);
        }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
