//! Images and very long text, stored once under their hash and referred to from journals.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::base::disk;
use crate::base::files;

pub const PREFIX: &str = "blob:sha256:";
pub const HASH_LENGTH: usize = 64;
/// omp 18 cuts longer text whenever it rewrites a journal, so the whole goes to a blob. This much stays in the journal
/// too, since omp 18 does not follow `textBlob`. It counts as JavaScript does, in units of UTF-16.
const INLINE_TEXT_UNITS: usize = 500_000;
const BLOB_LIMIT: u64 = 1 << 30;

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    /// Moves the bulk of one content block into the store, and has its hash `claim`ed. If either fails, the block
    /// stays whole.
    pub fn move_out(&self, block: &mut Value, claim: impl Fn(&str) -> io::Result<()>) {
        let put = |bytes: &[u8]| -> Result<String> {
            let hash = self.put(bytes)?;
            claim(&hash)?;
            Ok(hash)
        };
        if let Some(text) = block["text"].as_str()
            && let Some(start) = start_if_too_long(text)
        {
            if let Ok(hash) = put(text.as_bytes()) {
                block["text"] = format!("{start}\n[The whole text is in {}]", self.0.join(&hash).display()).into();
                block["textBlob"] = format!("{PREFIX}{hash}").into();
            }
        } else if block["mimeType"].is_string()
            && let Some(bytes) = block["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok())
            && let Ok(hash) = put(&bytes)
        {
            block["data"] = format!("{PREFIX}{hash}").into();
        }
    }

    /// Undoes [`Self::move_out`]. When the blob is gone, text keeps its start and an image becomes a remark.
    pub fn bring_back(&self, block: &mut Value) -> Result<()> {
        if let Some(hash) = hash_in(&block["textBlob"]) {
            block["text"] = String::from_utf8(self.get(hash)?)?.into();
        } else if let Some(hash) = hash_in(&block["data"]) {
            match self.get(hash) {
                Ok(bytes) => block["data"] = BASE64_STANDARD.encode(bytes).into(),
                Err(error) => {
                    *block = json!({"type": "text", "text": "[An image was here; its file is gone.]"});
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn put(&self, bytes: &[u8]) -> Result<String> {
        let hash = format!("{:x}", Sha256::digest(bytes));
        let path = self.0.join(&hash);
        if fs::metadata(&path).is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            // In use again, so `omp gc` must not take it for an old one.
            // Windows sets times only through a handle that can write.
            fs::File::options()
                .read(true)
                .write(cfg!(windows))
                .open(path)?
                .set_modified(std::time::SystemTime::now())?;
        } else {
            fs::create_dir_all(&self.0)?;
            let mut staged = tempfile::NamedTempFile::new_in(&self.0)?;
            staged.write_all(bytes)?;
            disk::sync_data(staged.as_file())?;
            staged.persist(path)?;
        }
        Ok(hash)
    }

    fn get(&self, hash: &str) -> Result<Vec<u8>> {
        let path = self.0.join(hash);
        files::read_bytes(&path, BLOB_LIMIT)?.with_context(|| format!("{} is missing", path.display()))
    }
}

/// The part of `text` that stays in the journal, unless that is all of it.
fn start_if_too_long(text: &str) -> Option<&str> {
    // No character has more units than bytes.
    if text.len() <= INLINE_TEXT_UNITS {
        return None;
    }
    let mut units = 0;
    for (offset, character) in text.char_indices() {
        units += character.len_utf16();
        if units > INLINE_TEXT_UNITS {
            return Some(&text[..offset]);
        }
    }
    None
}

pub fn is_hash(text: &str) -> bool {
    text.len() == HASH_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn hash_in(reference: &Value) -> Option<&str> {
    reference.as_str()?.strip_prefix(PREFIX).filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
