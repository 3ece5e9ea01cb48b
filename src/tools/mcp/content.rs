//! A server's blocks of content as text and images that every provider takes.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::conversation::image;
use crate::conversation::message::Image;

const MOST_IMAGES: usize = 20;

/// What cannot be passed on is named in its place. This may block.
pub fn parts_of(server: &str, blocks: &[Value]) -> (String, Vec<Image>) {
    let mut lines = Vec::new();
    let mut images = Vec::new();
    for block in blocks {
        let inner = block.get("resource").unwrap_or(block);
        let [text, media] = ["text", "mimeType"].map(|key| inner[key].as_str());
        let url = inner["uri"].as_str().map(|uri| format!("mcp://{server}/{uri}"));
        let data = inner.get("data").or(inner.get("blob"));
        let is_image = block["type"] == "image" || media.is_some_and(|media| media.starts_with("image/"));
        lines.push(match (text, data, url) {
            (Some(text), _, Some(url)) => format!("[{url}]\n{text}"),
            (Some(text), _, None) => text.into(),
            (_, Some(_), _) if is_image && images.len() == MOST_IMAGES => {
                format!("[An image is left out: only {MOST_IMAGES} are passed on]")
            }
            (_, Some(data), _) if is_image => match decode(data).and_then(|bytes| image::admit(&bytes)) {
                Ok(image) => {
                    images.push(image);
                    continue;
                }
                Err(error) => format!("[An image is left out. {error}]"),
            },
            (_, _, Some(url)) => {
                let about = ["name", "description"].map(|key| inner[key].as_str()).into_iter().flatten();
                format!("[{url}] {}", about.collect::<Vec<_>>().join(": ")).trim_end().into()
            }
            _ => format!("[Content of type {} is left out]", media.or(block["type"].as_str()).unwrap_or("unknown")),
        });
    }
    (lines.join("\n").trim_end().into(), images)
}

pub(super) fn decode(data: &Value) -> Result<Vec<u8>> {
    let compact = data.as_str().unwrap_or_default().replace(['\n', '\r'], "");
    BASE64_STANDARD.decode(compact).context("It is not valid base64")
}
