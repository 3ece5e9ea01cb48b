//! Frames as bytes. None is longer than the limit: protocol 2 splits a larger one, and protocol 1 cuts it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::base::text::head;

const FRAME_LIMIT: usize = 1 << 20;
const REASSEMBLED_LIMIT: usize = 64 << 20;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Frames {
    pub unwritten: Vec<u8>,
    pub may_split: bool,
    split_so_far: u64,
}

pub fn ready() -> Value {
    json!({
        "type": "ready", "protocolVersion": 1, "supportedProtocolVersions": [1, 2], "maxFrameBytes": FRAME_LIMIT,
        "maxReassembledFrameBytes": REASSEMBLED_LIMIT,
    })
}

/// Clients test for absent fields, which they tell from `null`.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

impl Frames {
    pub fn push(&mut self, frame: Value) {
        let line = frame.to_string();
        if line.len() < FRAME_LIMIT {
            self.unwritten.extend(line.bytes().chain([b'\n']));
        } else if self.may_split && line.len() <= REASSEMBLED_LIMIT {
            self.split(line.as_bytes());
        } else {
            self.push(cut(frame, line.len()));
        }
    }

    fn split(&mut self, bytes: &[u8]) {
        self.split_so_far += 1;
        let id = format!("rpc-{}", self.split_so_far);
        let count = bytes.len().div_ceil(CHUNK_BYTES);
        for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
            self.push(json!({
                "type": "rpc_chunk", "chunkId": id, "index": index, "count": count, "byteLength": bytes.len(),
                "data": BASE64_STANDARD.encode(chunk),
            }));
        }
    }
}

/// An event still arrives, shortened. A response fails instead.
fn cut(mut frame: Value, size: usize) -> Value {
    if frame["type"] == "response" {
        let error = format!(
            "The response has {size} bytes, and a frame may have {} MiB, or {} under protocol 2. Use get_messages_page",
            FRAME_LIMIT >> 20,
            REASSEMBLED_LIMIT >> 20
        );
        let id = frame["id"].take();
        frame = json!({"id": id, "type": "response", "command": frame["command"], "success": false, "error": error});
    }
    frame["truncated"] = true.into();
    for (bytes, items) in [(64 << 10, 512), (4 << 10, 64), (256, 8)] {
        shorten(&mut frame, bytes, items);
        if frame.to_string().len() < FRAME_LIMIT {
            return without_nulls(frame);
        }
    }
    json!({"type": frame["type"], "truncated": true})
}

fn shorten(value: &mut Value, bytes: usize, items: usize) {
    match value {
        Value::String(text) if text.len() > bytes => *text = format!("{}…", head(text, bytes)),
        Value::Array(all) => {
            all.drain(..all.len().saturating_sub(items));
            for item in all {
                shorten(item, bytes, items);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                shorten(field, bytes, items);
            }
        }
        _ => {}
    }
}

/// Whether a request to the host would arrive whole.
pub fn fits(frame: &Value, may_split: bool) -> bool {
    frame.to_string().len() < if may_split { REASSEMBLED_LIMIT } else { FRAME_LIMIT }
}
