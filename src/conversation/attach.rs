//! Files that go with a prompt: named on the command line, or mentioned in it as `@path`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::message::Image;
use crate::base::dirs::Dirs;
use crate::base::{files, text};
use crate::conversation::image;
use crate::conversation::message::Input;

const OPENING: &str = "<file name=";
/// A mention is easily made, so it may cost only so much of the window.
const MENTION_BYTES: usize = 256 << 10;
const MOST_MENTIONED: usize = 20;
const MOST_LOOKED_FOR: usize = 1000;
const PATH_BYTES: usize = 4096;

/// The text that stands for a file in a prompt. An image goes to `images`. This may block.
pub fn file(path: &Path, text_limit: usize, images: &mut Vec<Image>) -> Result<String> {
    let bytes = files::read_bytes(path, image::FILE_LIMIT)?.context("there is no such file")?;
    if image::is_image(&bytes) {
        images.push(image::admit(&bytes)?);
        return Ok(format!("{}</file>", opening(path)));
    }
    ensure!(bytes.len() <= text_limit, "it is larger than {} KiB", text_limit >> 10);
    let text = files::decode(&bytes);
    ensure!(!text.contains('\0'), "it is neither text nor a PNG, JPEG, GIF or WebP image");
    Ok(given(path, &text))
}

/// The same for a file whose text is at hand.
pub fn given(path: &Path, text: &str) -> String {
    format!("{}\n{}\n</file>", opening(path), text.trim_end_matches('\n'))
}

fn opening(path: &Path) -> String {
    format!("{OPENING}{}>", serde_json::Value::from(path.to_string_lossy()))
}

/// Those of the files that a prompt has attached.
pub fn paths(prompt: &str) -> Vec<PathBuf> {
    let path = |rest: &str| serde_json::Deserializer::from_str(rest).into_iter().next()?.ok();
    prompt.lines().filter_map(|line| path(line.strip_prefix(OPENING)?)).collect()
}

/// The text files that a prompt has attached, each with its text.
pub fn texts(prompt: &str) -> Vec<(PathBuf, &str)> {
    let mut found = Vec::new();
    let mut rest = split(prompt).0;
    while !rest.is_empty() {
        let boundary = format!("</file>\n{OPENING}");
        let end = rest.find(&boundary).map_or(rest.len(), |at| at + "</file>\n".len());
        let (file, later) = rest.split_at(end);
        if let Some((opening, body)) = file.split_once('\n')
            && let Some(text) = body.trim_end_matches('\n').strip_suffix("\n</file>")
            && let Some(path) = paths(opening).pop()
        {
            found.push((path, text));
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
    let names =
        files.lines().filter_map(|line| line.strip_prefix(OPENING)?.rsplit_once("\">")?.0.rsplit(['/', '\\']).next());
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => prompt.into(),
        names => format!("{typed}\n[attached: {names}]").trim_start().to_owned().into(),
    }
}

pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// Each `@` that begins a word, unlike the one in an address.
pub fn mention_starts(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    let begins_word = |at: &usize| !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/._-@".contains(c));
    text.match_indices('@').map(|(at, _)| at).filter(begins_word)
}

/// Puts the files that `typed` mentions ahead of `input`, and says why if one stays a plain mention. This may block.
pub fn mentioned(typed: &str, input: &mut Input, dirs: &Dirs, check: impl Fn(&Path) -> Result<()>) -> Vec<String> {
    let typed = split(typed).1;
    let named = mention_starts(typed).take(MOST_LOOKED_FOR).filter_map(|at| {
        let rest = text::head(&typed[at + 1..], PATH_BYTES);
        let name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => rest.split(char::is_whitespace).next()?,
        };
        let in_sentence = name.split(['，', '。', '、']).next()?.trim_end_matches(|c| ".,;:!?)]}'\"`".contains(c));
        [name, in_sentence].into_iter().map(|name| (name, dirs.resolve(name))).find(|(_, path)| path.is_file())
    });
    let mut attached = String::new();
    let mut warnings = Vec::new();
    let mut seen = HashSet::new();
    for (name, path) in named {
        // Input that was taken back has its files already.
        if split(&input.text).0.contains(&opening(&path)) || !seen.insert(path.clone()) {
            continue;
        }
        if seen.len() > MOST_MENTIONED {
            warnings.push(format!("Only {MOST_MENTIONED} files are attached. From {name} on they are just mentioned."));
            break;
        }
        match check(&path).and_then(|()| file(&path, MENTION_BYTES, &mut input.images)) {
            Ok(text) => attached.extend([&text, "\n"]),
            Err(error) => warnings.push(format!("{name} is mentioned but not attached: {error:#}.")),
        }
    }
    input.text.insert_str(0, &attached);
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_attach_each_fitting_file_once() {
        let folder = tempfile::tempdir().unwrap();
        let dirs = Dirs { cwd: folder.path().into(), home: "/none".into(), agent: "/none".into() };
        let large = "x".repeat(MENTION_BYTES + 1);
        for (name, content) in [("a.rs", "see @host"), ("b c", "two"), ("host", "no"), ("bin", "\0"), ("big", &large)] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let typed = "看@a.rs，(@a.rs), @\"b c\" me@host @nobody @. @bin @big!";
        let mut input = Input { text: typed.into(), images: Vec::new() };
        let warnings = mentioned(typed, &mut input, &dirs, |_| Ok(()));
        assert!(warnings.len() == 2 && warnings[0].starts_with("bin ") && warnings[1].contains("256 KiB"));
        assert_eq!(abridged(&input.text), format!("{typed}\n[attached: a.rs, b c]"));
        assert_eq!(texts(&input.text), [(dirs.resolve("a.rs"), "see @host"), (dirs.resolve("b c"), "two")]);
        let once = input.clone();
        mentioned(&once.text, &mut input, &dirs, |_| Ok(()));
        assert!(input == once && once.text.contains(">\nsee @host\n</file>\n"));
    }
}
