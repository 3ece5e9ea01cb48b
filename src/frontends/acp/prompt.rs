//! An editor's prompt as our input.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Embedded};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;

use crate::base::dirs::Dirs;
use crate::base::files;
use crate::conversation::message::Input;
use crate::conversation::{attach, image};

pub async fn input(blocks: Vec<ContentBlock>, dirs: &Dirs) -> Result<Input> {
    let mut attached = String::new();
    let mut words = String::new();
    let mut images = Vec::new();
    let mut add = |text: &str| {
        let is_apart =
            words.is_empty() || words.ends_with(char::is_whitespace) || text.starts_with(char::is_whitespace);
        words.extend([if is_apart { "" } else { " " }, text]);
    };
    for block in blocks {
        match block {
            ContentBlock::Text(block) => add(&block.text),
            ContentBlock::Image(image) => images.push(image.data),
            // The session attaches a file that is mentioned.
            ContentBlock::ResourceLink(link) => match file(&link.uri, dirs) {
                Some((path, None)) => add(&attach::mention(&path)),
                _ => add(&name(&link.uri, dirs)),
            },
            ContentBlock::Resource(block) => match block.resource {
                Embedded::TextResourceContents(resource) => {
                    let name = name(&resource.uri, dirs);
                    attached.extend([&attach::given(name.as_ref(), &resource.text), "\n"]);
                    add(&name);
                }
                Embedded::BlobResourceContents(resource) => {
                    let name = name(&resource.uri, dirs);
                    let bytes = BASE64_STANDARD.decode(resource.blob.trim()).context("A blob is not base64")?;
                    match files::decode(&bytes) {
                        _ if image::is_image(&bytes) => images.push(resource.blob),
                        text if text.contains('\0') => add(&format!("{name} (binary, so not attached)")),
                        text => {
                            attached.extend([&attach::given(name.as_ref(), &text), "\n"]);
                            add(&name);
                        }
                    }
                }
                _ => bail!("A resource in a prompt must be text or a blob"),
            },
            _ => bail!("A prompt can hold text, images and resources, but no audio"),
        }
    }
    // A command has to come first.
    let text =
        if words.starts_with('/') { format!("{words}\n{attached}").trim_end().into() } else { attached + &words };
    ensure!(!text.trim().is_empty() || !images.is_empty(), "The prompt is empty");
    Ok(Input { text, images: image::admit_base64(images).await? })
}

/// The path in a `file:` URL, and the lines that it names, if any.
fn file(uri: &str, dirs: &Dirs) -> Option<(String, Option<String>)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some((dirs.shorten(&url.to_file_path().ok()?), url.fragment().map(Into::into)))
}

fn name(uri: &str, dirs: &Dirs) -> String {
    match file(uri, dirs) {
        Some((path, Some(lines))) => format!("{path}#{lines}"),
        Some((path, None)) => path,
        None => uri.into(),
    }
}
