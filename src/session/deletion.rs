//! Deleting a session for good. Its blobs and checkpoints may be shared with a fork, so they are left to `omp gc`.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::partial;
use super::store::{header_of, id_of};
use crate::base::lock::Lock;

/// This blocks.
pub fn delete(journal: &Path) -> Result<()> {
    let cannot = |path: &Path| format!("Cannot delete {}", path.display());
    // Held to the end, so that nobody resumes it meanwhile.
    let file = File::open(journal).with_context(|| cannot(journal))?;
    ensure!(Lock::Exclusive.take(&file), "That session is open in another omp. End it there, and then delete it.");
    let artifacts = journal.with_extension("");
    // Beside a journal that the user has renamed, a folder of that name may be anything.
    let has_our_name = id_of(journal).zip(header_of(journal)).is_some_and(|(id, header)| header["id"] == id);
    if has_our_name && artifacts.is_dir() {
        fs::remove_dir_all(&artifacts).with_context(|| cannot(&artifacts))?;
    }
    // The journal goes last, so that a failure leaves something to try again with.
    for path in [partial::path_beside(journal), journal.into()].iter().filter(|path| path.exists()) {
        fs::remove_file(path).with_context(|| cannot(path))?;
    }
    Ok(())
}
