//! The `<file>` elements that attachments are wrapped in at the start of a prompt: writing them, and finding them again.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::files;
use crate::conversation::image;
use crate::conversation::message::Image;

const OPENING: &str = "<file name=";
const LINES: &str = " lines=";
const ENTRIES: &str = " entries=";

/// What an element holds, if not the whole of a file.
pub enum Part {
    /// The first and the last.
    Lines(usize, usize),
    /// The names in a folder, which has this many.
    Entries(usize),
}

/// The text that stands for a file in a prompt. An image goes to `images`. This may block.
pub fn file(path: &Path, text_limit: usize, images: &mut Vec<Image>) -> Result<String> {
    let bytes = files::read_bytes(path, image::FILE_LIMIT)?.context("there is no such file")?;
    if image::is_image(&bytes) {
        images.push(image::admit(&bytes)?);
        return Ok(format!("{}</file>", opening(path, None)));
    }
    ensure!(bytes.len() <= text_limit, "it is larger than {} KiB", text_limit >> 10);
    Ok(given(path, &as_text(&bytes)?))
}

pub fn as_text(bytes: &[u8]) -> Result<String> {
    let text = files::decode(bytes);
    ensure!(!text.contains('\0'), "it is neither text nor a PNG, JPEG, GIF or WebP image");
    Ok(text)
}

/// The text that stands for a file whose own text is at hand.
pub fn given(path: &Path, text: &str) -> String {
    element(path, None, text)
}

pub fn element(path: &Path, part: Option<Part>, text: &str) -> String {
    format!("{}\n{}\n</file>", opening(path, part), text.trim_end_matches('\n'))
}

fn opening(path: &Path, part: Option<Part>) -> String {
    let attribute = match part {
        Some(Part::Lines(first, last)) if first == last => format!("{LINES}\"{first}\""),
        Some(Part::Lines(first, last)) => format!("{LINES}\"{first}-{last}\""),
        Some(Part::Entries(count)) => format!("{ENTRIES}\"{count}\""),
        None => String::new(),
    };
    format!("{OPENING}{}{attribute}>", serde_json::Value::from(path.to_string_lossy()))
}

/// The name in a line that opens an element, and what follows the name.
fn read_opening(line: &str) -> Option<(String, &str)> {
    let rest = line.strip_prefix(OPENING)?;
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let name = values.next()?.ok()?;
    Some((name, &rest[values.byte_offset()..]))
}

/// Those of the files and folders that a prompt has attached, in whole or in part.
pub fn paths(prompt: &str) -> Vec<PathBuf> {
    prompt.lines().filter_map(read_opening).map(|(name, _)| name.into()).collect()
}

/// The text files that a prompt has attached in whole, each with its text.
pub fn texts(prompt: &str) -> Vec<(PathBuf, &str)> {
    let mut found = Vec::new();
    let mut rest = split(prompt).0;
    while !rest.is_empty() {
        let boundary = format!("</file>\n{OPENING}");
        let end = rest.find(&boundary).map_or(rest.len(), |at| at + "</file>\n".len());
        let (file, later) = rest.split_at(end);
        if let Some((opening, body)) = file.split_once('\n')
            && let Some(text) = body.trim_end_matches('\n').strip_suffix("\n</file>")
            && let Some((name, ">")) = read_opening(opening)
        {
            found.push((name.into(), text));
        }
        rest = later;
    }
    found
}

/// A prompt's attached files, and the words after them.
pub fn split(prompt: &str) -> (&str, &str) {
    let end = prompt.starts_with(OPENING).then(|| prompt.rfind("</file>")).flatten().map(|at| at + "</file>".len());
    prompt.split_at(end.map_or(0, |end| end + usize::from(prompt[end..].starts_with('\n'))))
}

/// A prompt as it is shown, with its files named but left out.
pub fn abridged(prompt: &str) -> Cow<'_, str> {
    let (files, typed) = split(prompt);
    let names = files.lines().filter_map(read_opening).map(|(path, rest)| {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        match rest.strip_prefix(LINES) {
            Some(lines) => format!("{name}:{}", lines.trim_matches(['"', '>'])),
            None if rest.starts_with(ENTRIES) => format!("{name}/"),
            None => name.into(),
        }
    });
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => prompt.into(),
        names => format!("{typed}\n[attached: {names}]").trim_start().to_owned().into(),
    }
}
