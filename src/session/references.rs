//! The blobs that a journal names. Its bytes are searched, so that a reference on a damaged line counts too.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use memchr::memmem;

use super::blobs::{HASH_LENGTH, PREFIX, is_hash};
use super::record;

const CHUNK_BYTES: u64 = 1 << 20;

pub(super) struct References {
    pub hashes: HashSet<String>,
    /// False if part of the file is not a journal's text, so that it may have named more blobs.
    pub is_complete: bool,
}

impl References {
    pub fn of(journal: &Path) -> io::Result<Self> {
        let mut reader = record::open(journal)?;
        let mut hashes = HashSet::new();
        let mut has_header = false;
        let mut is_damaged = false;
        let mut window = Vec::new();
        while reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
            for start in memmem::find_iter(&window, PREFIX) {
                let hash = window[start + PREFIX.len()..].get(..HASH_LENGTH).and_then(|hash| str::from_utf8(hash).ok());
                hashes.extend(hash.filter(|hash| is_hash(hash)).map(str::to_owned));
            }
            has_header = has_header || memmem::find(&window, br#""session""#).is_some();
            is_damaged = is_damaged || has_foreign_bytes(&window);
            // A reference may lie across two chunks.
            window.drain(..window.len().saturating_sub(PREFIX.len() + HASH_LENGTH));
        }
        Ok(Self { hashes, is_complete: has_header && !is_damaged })
    }
}

/// A line that a kill has torn is not foreign: its rest was never written, so no repair could bring it back.
fn has_foreign_bytes(text: &[u8]) -> bool {
    let mut first_bytes = memchr::memchr_iter(b'\n', text).filter_map(|end| text.get(end + 1));
    memchr::memchr(0, text).is_some() || first_bytes.any(|first| !b"{\r\n".contains(first))
}
