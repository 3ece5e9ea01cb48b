//! Images and very long text, stored once under their hash and referred to from journals.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::base::{files, text};

const PREFIX: &str = "blob:sha256:";
/// omp 18 cuts longer text whenever it rewrites a journal.
const INLINE_TEXT_BYTES: usize = 500_000;
/// What stays in the journal of such a text, for readers that do not follow `textBlob`.
const PREVIEW_BYTES: usize = 50_000;
const BLOB_LIMIT: u64 = 1 << 30;

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    /// Moves the bulk of one content block into the store. If the store cannot be written, the block stays whole.
    pub fn move_out(&self, block: &mut Value) {
        if let Some(text) = block["text"].as_str().filter(|text| text.len() > INLINE_TEXT_BYTES) {
            if let Ok(hash) = self.put(text.as_bytes()) {
                let path = self.0.join(&hash);
                let preview = format!("{}\n[The whole text is in {}]", text::head(text, PREVIEW_BYTES), path.display());
                (block["text"], block["textBlob"]) = (preview.into(), format!("{PREFIX}{hash}").into());
            }
        } else if block["mimeType"].is_string()
            && let Some(bytes) = block["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok())
            && let Ok(hash) = self.put(&bytes)
        {
            block["data"] = format!("{PREFIX}{hash}").into();
        }
    }

    /// Undoes [`Self::move_out`]. When the blob is gone, text keeps its preview and an image becomes a remark.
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
            staged.as_file().sync_data()?;
            staged.persist(path)?;
        }
        Ok(hash)
    }

    fn get(&self, hash: &str) -> Result<Vec<u8>> {
        let path = self.0.join(hash);
        files::read_bytes(&path, BLOB_LIMIT)?.with_context(|| format!("{} is missing", path.display()))
    }
}

fn hash_in(reference: &Value) -> Option<&str> {
    reference.as_str()?.strip_prefix(PREFIX).filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
