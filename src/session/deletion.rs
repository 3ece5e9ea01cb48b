//! Deleting a session for good. Its blobs and checkpoints may be shared with a fork, so they are left to `omp gc`.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

use super::store::{header_of, id_of};
use super::{Store, catalogue, partial};
use crate::base::lock::Lock;

/// Deletes the session's own files, and returns its id. This blocks.
pub fn delete(journal: &Path) -> Result<Option<String>> {
    let cannot = |path: &Path| format!("Cannot delete {}", path.display());
    // Held to the end, so that nobody resumes it meanwhile.
    let file = File::open(journal).with_context(|| cannot(journal))?;
    ensure!(Lock::Exclusive.take(&file), "That session is open in another omp. End it there, and then delete it.");
    let id = header_of(journal).and_then(|header| Some(header["id"].as_str()?.to_owned()));
    let artifacts = journal.with_extension("");
    // Beside a journal that the user has renamed, a folder of that name may be anything.
    let has_our_name = id.is_some() && id == id_of(journal);
    if has_our_name && artifacts.is_dir() {
        fs::remove_dir_all(&artifacts).with_context(|| cannot(&artifacts))?;
    }
    // The journal goes last, so that a failure leaves something to try again with.
    for path in [partial::path_beside(journal), journal.into()].iter().filter(|path| path.exists()) {
        fs::remove_file(path).with_context(|| cannot(path))?;
    }
    Ok(id.or_else(|| id_of(journal)))
}

/// Takes what was said in a deleted session out of the prompt history and the search index. This blocks.
pub fn erase_words(store: &Store, journal: &Path, id: Option<&str>) -> Result<()> {
    let from_history = erase(&store.agent.join("history.db"), |history| {
        if history.table_exists(None, "history")? {
            history.execute("DELETE FROM history WHERE session_id = ?", [id])?;
        }
        if history.table_exists(None, "history_fts")? {
            history.execute("INSERT INTO history_fts(history_fts) VALUES ('rebuild')", [])?;
        }
        Ok(())
    });
    let from_index = erase(&store.agent.join(catalogue::FILE), |index| catalogue::erase(index, journal));
    from_history.and(from_index)
}

/// SQLite keeps the bytes of deleted rows in free pages and in its log, so both are cleared afterwards.
fn erase(path: &Path, delete_rows: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
    let attempt = || {
        let mut database = Connection::open(path)?;
        let change = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        delete_rows(&change)?;
        change.commit()?;
        database.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
    };
    if !path.exists() {
        return Ok(());
    }
    attempt().with_context(|| {
        format!("The session is deleted, but its words may still be in {}. Remove that file to be sure", path.display())
    })
}
